//! Rollout sequences: what one holds, and its life from create to delete.

mod edit;

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use edit::{Edit, MAX_STAGE_SOAK, check_total_soak, is_dns_label};

use super::{
    hub::Hub,
    journal::Change,
    rollout::{CancelReason, Component},
    selector::{Labels, Selector},
    status::Status,
    version::{Channel, Version},
};

/// What callers write.
#[derive(Clone, Debug, Default)]
pub struct Spec {
    pub display_name: String,
    pub labels: Labels,
    pub stages: Vec<Stage>,
    pub ignored: Option<Selector>,
    pub auto_upgrade: Option<AutoUpgrade>,
}

#[derive(Clone, Debug)]
pub struct Stage {
    /// Each fleet's position in [`Hub::projects`], and its name as it was sent.
    pub fleets: Vec<(usize, String)>,
    pub selector: Option<Selector>,
    pub soak: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AutoUpgrade {
    /// Absent means every type, and empty means none.
    pub scope: Option<Vec<UpgradeType>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum UpgradeType {
    ControlPlaneMinor,
    ControlPlanePatch,
    NodeMinor,
    NodePatch,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Health {
    Initializing,
    Active,
    Warning,
    Error,
}

#[derive(Clone, Debug)]
pub struct Sequence {
    pub id: String,
    /// Unique in a Hub; the uid comes from it.
    pub serial: u64,
    /// Rises with each edit; the etag comes from it.
    pub revision: u64,
    pub spec: Spec,
    pub create_time: Timestamp,
    pub update_time: Timestamp,
    pub health: Health,
    pub health_time: Timestamp,
    pub reasons: Vec<&'static str>,
    pub channel: Channel,
    /// Each cluster's position in [`Hub::clusters`] and its stage, counted from 0, by cluster.
    pub assignment: Arc<[(usize, usize)]>,
    pub(super) targets: [Option<Version>; 2],
    pub(super) qualified: [Option<Version>; 2],
    /// Published versions that GKE will roll out when it can.
    pub(super) offered: [Option<Version>; 2],
    pub(super) ready_at: Option<Timestamp>,
    pub(super) locked_until: Timestamp,
    /// Its create failed, and it will never work.
    broken: bool,
}

impl Spec {
    fn fleets(&self) -> impl Iterator<Item = usize> {
        let fleets = self.stages.iter().flat_map(|stage| &stage.fleets);
        fleets.map(|(project, _)| *project)
    }

    pub fn automatic_types(&self) -> &[UpgradeType] {
        use UpgradeType::{ControlPlaneMinor, ControlPlanePatch, NodeMinor, NodePatch};
        let scope = self.auto_upgrade.as_ref().and_then(|a| a.scope.as_deref());
        scope.unwrap_or(&[ControlPlaneMinor, ControlPlanePatch, NodeMinor, NodePatch])
    }

    fn stage_of(&self, project: usize, labels: &Labels) -> Option<usize> {
        if self.ignored.as_ref().is_some_and(|s| s.matches(labels)) {
            return None;
        }
        self.stages
            .iter()
            .position(|stage| stage.has(project) && stage.selector.as_ref().is_none_or(|s| s.matches(labels)))
    }

    fn has_same_stages(&self, other: &Self) -> bool {
        self.stages.len() == other.stages.len()
            && self.stages.iter().zip(&other.stages).all(|(a, b)| {
                a.selector == b.selector
                    && a.fleets.len() == b.fleets.len()
                    && a.fleets.iter().all(|(project, _)| b.has(*project))
            })
    }
}

impl Stage {
    fn has(&self, project: usize) -> bool {
        self.fleets.iter().any(|(fleet, _)| *fleet == project)
    }
}

impl Sequence {
    pub fn target(&self, component: Component) -> Option<Version> {
        self.targets[component as usize]
    }

    pub fn last_qualified(&self, component: Component) -> Option<Version> {
        self.qualified[component as usize]
    }

    pub fn etag(&self) -> String {
        let mixed = super::hub::scramble((self.serial << 24) + self.revision);
        format!("{mixed:016x}")
    }

    fn set_health(&mut self, health: Health, now: Timestamp) {
        if self.health != health {
            (self.health, self.health_time) = (health, now);
        }
    }

    fn health_from_reasons(&self) -> Health {
        if self.reasons.iter().any(|reason| reason.ends_with("ERROR")) {
            Health::Error
        } else if self.reasons.is_empty() {
            Health::Active
        } else {
            Health::Warning
        }
    }
}

impl Hub {
    pub(super) fn sequence_named(&self, host: usize, id: &str) -> Result<&Arc<Sequence>, Status> {
        let sequence = self.projects[host].sequence.as_ref();
        sequence
            .filter(|sequence| *sequence.id == *id)
            .ok_or_else(|| Status::not_found(&self.name(host, "rolloutSequences", id)))
    }

    pub(super) fn authorize_fleets(&self, caller: &str, spec: &Spec) -> Result<(), Status> {
        spec.fleets().try_for_each(|fleet| self.authorize(caller, fleet))
    }

    pub(super) fn create_sequence(&mut self, host: usize, id: String, spec: Spec) {
        self.claim_fleets(&spec, Some(host));
        self.projects[host].sequence = Some(Arc::new(Sequence {
            id: id.clone(),
            serial: self.next_serial(),
            revision: 0,
            spec,
            create_time: self.now,
            update_time: self.now,
            health: Health::Initializing,
            health_time: self.now,
            reasons: Vec::new(),
            channel: Channel::default(),
            assignment: Arc::default(),
            targets: [None; 2],
            qualified: [None; 2],
            offered: [None; 2],
            ready_at: None,
            locked_until: self.now,
            broken: false,
        }));
        self.assign_clusters(host);
        self.record(host, Change::SequenceCreated { sequence: id });
    }

    pub(super) fn fail_create(&mut self, host: usize, stays: bool) {
        let now = self.now;
        match self.sequence_mut(host) {
            Some(sequence) if stays => {
                sequence.broken = true;
                sequence.set_health(Health::Error, now);
                self.assign_clusters(host);
            }
            _ => self.delete_sequence(host),
        }
    }

    pub(super) fn update_sequence(&mut self, host: usize, spec: Spec) {
        let now = self.now;
        let Some(sequence) = self.sequence_mut(host) else {
            return;
        };
        let old = std::mem::replace(&mut sequence.spec, spec.clone());
        sequence.revision += 1;
        sequence.update_time = now;
        let sequence = sequence.id.clone();
        let restaged = !old.has_same_stages(&spec);
        self.record(host, Change::SequenceEdited { sequence, restaged });
        self.claim_fleets(&old, None);
        self.claim_fleets(&spec, Some(host));
        if restaged || (self.switches.ignored_selector_edit_cancels && old.ignored != spec.ignored) {
            self.cancel_all(host, CancelReason::SequenceEdited);
        }
        self.apply_soaks(host, &spec.stages);
        self.assign_clusters(host);
        if restaged || !self.switches.only_stage_edits_initialize {
            self.initialize(host);
        }
    }

    pub(super) fn delete_sequence(&mut self, host: usize) {
        self.cancel_all(host, CancelReason::SequenceDeleted);
        if self.switches.delete_removes_rollouts {
            self.projects[host].rollouts.clear();
        }
        if let Some(old) = self.projects[host].sequence.take() {
            self.claim_fleets(&old.spec, None);
            let sequence = old.id.clone();
            self.record(host, Change::SequenceDeleted { sequence });
        }
    }

    fn claim_fleets(&mut self, spec: &Spec, host: Option<usize>) {
        for fleet in spec.fleets() {
            self.projects[fleet].sequenced_by = host;
        }
    }

    pub(super) fn initialize(&mut self, host: usize) {
        let (now, lock) = (self.now, self.timings.lock);
        let ready_at = now + self.timings.initializing;
        if let Some(sequence) = self.sequence_mut(host) {
            sequence.set_health(Health::Initializing, now);
            sequence.ready_at = Some(ready_at);
            sequence.locked_until = ready_at + lock;
        }
    }

    pub(super) fn finish_initializing(&mut self, host: usize) -> bool {
        let now = self.now;
        let sequence = self.projects[host].sequence.as_mut();
        let Some(sequence) = sequence.filter(|s| s.ready_at.is_some_and(|time| time <= now)) else {
            return false;
        };
        let sequence = Arc::make_mut(sequence);
        sequence.ready_at = None;
        sequence.set_health(sequence.health_from_reasons(), now);
        true
    }

    /// Runs the selectors. Only an edit or a change in a fleet needs it; reads never do.
    pub(super) fn assign_clusters(&mut self, host: usize) {
        let Some(sequence) = &self.projects[host].sequence else {
            return;
        };
        let spec = &sequence.spec;
        let fleets: std::collections::BTreeSet<usize> = spec.fleets().collect();
        let mut assignment = Vec::new();
        for &fleet in fleets.iter().filter(|&&f| self.projects[f].has_fleet) {
            let labels = |cluster: usize| &self.clusters[cluster].labels;
            let alike = |a: &usize, b: &usize| Arc::ptr_eq(labels(*a), labels(*b));
            for group in self.projects[fleet].clusters.chunk_by(alike) {
                if let Some(stage) = spec.stage_of(fleet, labels(group[0])) {
                    assignment.extend(group.iter().map(|&cluster| (cluster, stage)));
                }
            }
        }
        assignment.sort_unstable();

        let channels = || assignment.iter().map(|&(c, _)| self.clusters[c].channel);
        let is_empty = |stage| !assignment.iter().any(|&(_, assigned)| assigned == stage);
        let findings = [
            (sequence.broken, "INTERNAL_ERROR"),
            (fleets.iter().any(|&f| !self.projects[f].has_fleet), "FLEET_DELETED_ERROR"),
            ((0..spec.stages.len()).any(is_empty), "EMPTY_STAGE_WARNING"),
            (channels().min() != channels().max(), "MIXED_RELEASE_CHANNELS_WARNING"),
            (assignment.is_empty(), "NO_CLUSTERS_IN_SEQUENCE"),
        ];
        let (now, channel) = (self.now, channels().max().unwrap_or_default());
        self.remove_unassigned(host, &assignment);
        if let Some(sequence) = self.sequence_mut(host) {
            let found = findings.into_iter().filter(|(holds, _)| *holds);
            sequence.reasons = found.map(|(_, reason)| reason).collect();
            sequence.channel = channel;
            sequence.assignment = assignment.into();
            if sequence.health != Health::Initializing {
                sequence.set_health(sequence.health_from_reasons(), now);
            }
        }
    }
}
