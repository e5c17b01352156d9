//! What GKE does unasked: it publishes versions, and starts, pauses and cancels rollouts.

use std::sync::Arc;

use serde::Deserialize;

use super::{
    hub::Hub,
    rollout::{CancelReason, Component, Intent, Pause, Start},
    sequence::{Health, Sequence, UpgradeType},
    version::{Channel, Version},
};

const MAX_HISTORY: usize = 1000;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Publication {
    pub version: Version,
    #[serde(default)]
    pub channel: Channel,
    /// Starts automatic rollouts in this host project alone.
    pub project: Option<String>,
    /// Makes the version available, and starts no rollout.
    #[serde(default)]
    pub offer_only: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mandatory {
    pub project: String,
    pub version: Version,
    /// The control plane when absent.
    #[serde(rename = "type")]
    pub component: Option<Component>,
    /// End of support when absent.
    pub intent: Option<Intent>,
}

impl Hub {
    /// Adds a version to a channel. Each sequence on it rolls the version out as its scope allows,
    /// once its first stage is free.
    pub fn publish(&mut self, publication: &Publication) -> Result<(), String> {
        let hosts = match &publication.project {
            Some(name) => self.require(name).map(|host| host..host + 1)?,
            None => 0..self.projects.len(),
        };
        let (channel, version) = (publication.channel, publication.version);
        self.channels.entry(channel).or_default().insert(version);
        for host in hosts.filter(|_| !publication.offer_only) {
            for component in [Component::ControlPlane, Component::Node] {
                if self.wants(host, component, version)
                    && let Some(sequence) = self.sequence_mut(host).filter(|s| s.channel == channel)
                {
                    let offered = &mut sequence.offered[component as usize];
                    *offered = Some(version).max(*offered);
                }
            }
            self.settle(host);
        }
        Ok(())
    }

    /// Whether the version is a step up that the sequence's scope allows, and is new to it.
    fn wants(&self, host: usize, component: Component, version: Version) -> bool {
        let project = &self.projects[host];
        let (Some(sequence), Some(level)) = (&project.sequence, self.level(host, component)) else {
            return false;
        };
        let kind = match (component, version.minor().saturating_sub(level.minor())) {
            (Component::ControlPlane, 0) => UpgradeType::ControlPlanePatch,
            (Component::ControlPlane, 1) => UpgradeType::ControlPlaneMinor,
            (Component::ControlPlane, _) => return false,
            (Component::Node, 0) => UpgradeType::NodePatch,
            (Component::Node, _) => UpgradeType::NodeMinor,
        };
        let tried = project
            .rollouts
            .iter()
            .any(|r| (r.sequence_serial, r.component, r.version) == (sequence.serial, component, version));
        version > level && !tried && sequence.spec.automatic_types().contains(&kind)
    }

    pub(super) fn start_automatic_rollout(&mut self, host: usize) -> bool {
        let working = |s: &&Arc<Sequence>| matches!(s.health, Health::Active | Health::Warning);
        let Some(sequence) = self.projects[host].sequence.as_ref().filter(working) else {
            return false;
        };
        let mut components = [Component::ControlPlane, Component::Node].into_iter();
        let ready = components.find_map(|component| {
            let version = sequence.offered[component as usize]?;
            let start = Start::by_gke(component, version, Intent::RegularUpgrade);
            let in_order =
                component == Component::ControlPlane || Some(version) <= self.level(host, Component::ControlPlane);
            (in_order && self.displaced_by(host, &start, false).is_ok()).then_some((component, version, start))
        });
        let Some((component, version, start)) = ready else {
            return false;
        };
        if self.wants(host, component, version) {
            self.start_rollout(host, &sequence.clone(), &start);
        }
        if let Some(sequence) = self.sequence_mut(host) {
            sequence.offered[component as usize] = None;
        }
        true
    }

    /// Starts a rollout that goes before all others and cannot be stopped. Returns its id.
    pub fn start_mandatory(&mut self, mandatory: &Mandatory) -> Result<String, String> {
        let (host, sequence) = self.require_sequence(&mandatory.project)?;
        let intent = mandatory.intent.unwrap_or(Intent::EndOfSupportEnforcement);
        if !intent.is_mandatory() {
            return Err("intent must be END_OF_SUPPORT_ENFORCEMENT or CONTROL_PLANE_PATCH_ENFORCEMENT".into());
        }
        let component = mandatory.component.unwrap_or(Component::ControlPlane);
        let start = Start::by_gke(component, mandatory.version, intent);
        let id = self.start_rollout(host, &sequence, &start);
        self.settle(host);
        Ok(id)
    }

    /// Pauses one running rollout of a host project, or all that can be paused.
    pub fn gke_pause(&mut self, project: &str, rollout: Option<&str>) -> Result<(), String> {
        self.each_optional(project, rollout, |hub, host, index| {
            if hub.projects[host].rollouts[index].pause.is_none() {
                hub.set_pause(host, index, Some(Pause::Gke));
            }
        })
    }

    /// Ends GKE's own pauses, and no others.
    pub fn gke_resume(&mut self, project: &str, rollout: Option<&str>) -> Result<(), String> {
        self.each_optional(project, rollout, |hub, host, index| {
            if let Some((Pause::Gke, _)) = hub.projects[host].rollouts[index].pause {
                hub.set_pause(host, index, None);
            }
        })
    }

    /// Cancels as GKE does when a version has become too old.
    pub fn gke_cancel(&mut self, project: &str, rollout: Option<&str>) -> Result<(), String> {
        self.each_optional(project, rollout, |hub, host, index| {
            hub.cancel(host, index, CancelReason::Superseded);
        })
    }

    /// Acts on the active rollouts that are not mandatory.
    fn each_optional(
        &mut self,
        project: &str,
        id: Option<&str>,
        act: impl Fn(&mut Self, usize, usize),
    ) -> Result<(), String> {
        let host = self.require(project)?;
        let chosen: Vec<usize> = (self.projects[host].rollouts.iter().enumerate())
            .filter(|(_, r)| r.is_active() && !r.intent.is_mandatory())
            .filter(|(_, r)| id.is_none_or(|id| *r.id == *id))
            .map(|(index, _)| index)
            .collect();
        if chosen.is_empty() {
            return Err(format!("{project} has no such active, optional rollout"));
        }
        for index in chosen {
            act(self, host, index);
        }
        self.settle(host);
        Ok(())
    }

    /// Adds finished rollouts of the version that the sequence's lowest node runs.
    pub fn add_history(&mut self, project: &str, count: usize) -> Result<(), String> {
        let (host, sequence) = self.require_sequence(project)?;
        if count > MAX_HISTORY {
            return Err(format!("count is at most {MAX_HISTORY}"));
        }
        let nodes = (sequence.assignment.iter()).map(|&(c, _)| self.clusters[c].node_version);
        let version = nodes.min().ok_or("the sequence has no clusters")?;
        let components = [Component::ControlPlane, Component::Node];
        for component in components.into_iter().cycle().take(count) {
            let start = Start::by_gke(component, version, Intent::RegularUpgrade);
            let rollout = self.past_rollout(&sequence, &start);
            self.projects[host].rollouts.push(Arc::new(rollout));
        }
        Ok(())
    }

    fn require_sequence(&self, project: &str) -> Result<(usize, Arc<Sequence>), String> {
        let host = self.require(project)?;
        let sequence = self.projects[host].sequence.clone();
        Ok((host, sequence.ok_or_else(|| format!("{project} has no sequence"))?))
    }
}
