//! `:upgrade`, and how any rollout comes to be.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use serde::Deserialize;
use serde_json::json;

use super::{CancelReason, Component, Intent, Member, MemberState, Outcome, Phase, Rollout, RolloutStage, Trigger};
use crate::emulator::{
    hub::{Hub, scramble},
    journal::Change,
    sequence::{Health, Sequence, check_total_soak},
    settings::{NodeAhead, TargetSet},
    status::Status,
    version::{self, Version},
    wire,
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct UpgradeBody {
    upgrade_type: Option<Component>,
    version: String,
    force: bool,
    patch_only: bool,
    prioritized: bool,
    ignore_maintenance_policies: bool,
    ignore_cluster_disruption_budgets: bool,
    soak_duration_override_all_stages: Option<String>,
    soak_duration_override_per_stage: Option<PerStageBody>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PerStageBody {
    stage_overrides: BTreeMap<String, String>,
}

/// A well-formed upgrade request, whose version may still be an alias.
#[derive(Clone, Debug)]
pub struct Upgrade {
    component: Component,
    version: String,
    pub force: bool,
    patch_only: bool,
    options: Options,
}

#[derive(Clone, Debug, Default)]
struct Options {
    prioritized: bool,
    ignores_maintenance: bool,
    ignores_disruption_budgets: bool,
    soak: Option<Duration>,
    /// By stage number.
    stage_soaks: BTreeMap<usize, Duration>,
}

impl Options {
    fn soak_override(&self, stage: usize) -> Option<Duration> {
        self.soak.or(self.stage_soaks.get(&(stage + 1)).copied())
    }
}

/// A rollout to be.
pub struct Start {
    component: Component,
    version: Version,
    intent: Intent,
    trigger: Trigger,
    options: Options,
}

impl Start {
    pub fn by_gke(component: Component, version: Version, intent: Intent) -> Self {
        let options = Options {
            ignores_maintenance: intent.is_mandatory(),
            ignores_disruption_budgets: intent.is_mandatory(),
            ..Options::default()
        };
        Self { component, version, intent, trigger: Trigger::Gke, options }
    }
}

const PER_STAGE: &str = "soak_duration_override_per_stage";

impl Upgrade {
    pub fn read(body: UpgradeBody) -> Result<Self, Status> {
        let required = |field| Status::bad_field(field, "it is required");
        if body.version.is_empty() {
            return Err(required("version"));
        }
        let soak = (body.soak_duration_override_all_stages.as_deref())
            .map(|text| wire::soak("soak_duration_override_all_stages", text))
            .transpose()?;
        if soak.is_some() && body.soak_duration_override_per_stage.is_some() {
            return Err(Status::bad_field(PER_STAGE, "give only one kind of override"));
        }
        let mut stage_soaks = BTreeMap::new();
        let per_stage = body.soak_duration_override_per_stage.unwrap_or_default();
        for (stage, text) in per_stage.stage_overrides {
            let not_number = |_| Status::bad_field(PER_STAGE, "its keys are stage numbers");
            stage_soaks.insert(stage.parse().map_err(not_number)?, wire::soak(PER_STAGE, &text)?);
        }
        Ok(Self {
            component: body.upgrade_type.ok_or_else(|| required("upgrade_type"))?,
            version: body.version,
            force: body.force,
            patch_only: body.patch_only,
            options: Options {
                prioritized: body.prioritized,
                ignores_maintenance: body.ignore_maintenance_policies,
                ignores_disruption_budgets: body.ignore_cluster_disruption_budgets,
                soak,
                stage_soaks,
            },
        })
    }
}

impl Hub {
    /// The version that a sequence has reached or is on its way to.
    pub(in crate::emulator) fn level(&self, host: usize, component: Component) -> Option<Version> {
        let project = &self.projects[host];
        let sequence = project.sequence.as_ref()?;
        let clusters = sequence.assignment.iter();
        let lowest = clusters.map(|&(c, _)| self.clusters[c].version_of(component)).min();
        let under_way = (project.rollouts.iter())
            .filter(|r| r.is_active() && r.component == component)
            .filter(|r| r.intent == Intent::RegularUpgrade)
            .map(|r| r.version);
        under_way.chain(lowest).chain(sequence.last_qualified(component)).max()
    }

    pub(in crate::emulator) fn check_upgrade(&self, host: usize, id: &str, upgrade: &Upgrade) -> Result<Start, Status> {
        let sequence = self.sequence_named(host, id)?;
        if sequence.health == Health::Error {
            return Err(Status::precondition("the rollout sequence is in state ERROR"));
        }
        let (stages, options) = (&sequence.spec.stages, &upgrade.options);
        if let Some(stage) = (options.stage_soaks.keys()).find(|n| !(1..=stages.len()).contains(n)) {
            return Err(Status::bad_field(PER_STAGE, &format!("there is no stage {stage}")));
        }
        let soaks = stages.iter().enumerate();
        check_total_soak(soaks.map(|(n, stage)| options.soak_override(n).unwrap_or(stage.soak)))?;
        let wanted = &upgrade.version;
        let version = version::resolve(&self.channels, sequence.channel, wanted).ok_or_else(|| {
            let problem = format!("{wanted:?} is not available in the sequence's release channel");
            Status::bad_field("version", &problem)
        })?;
        if !upgrade.patch_only {
            self.check_step(host, sequence, upgrade.component, version)?;
        }
        Ok(Start {
            component: upgrade.component,
            version,
            intent: if upgrade.patch_only { Intent::PartialPatch } else { Intent::RegularUpgrade },
            trigger: Trigger::User,
            options: options.clone(),
        })
    }

    fn check_step(
        &self,
        host: usize,
        sequence: &Sequence,
        component: Component,
        version: Version,
    ) -> Result<(), Status> {
        let switches = &self.switches;
        let refuse = |problem| Err(Status::precondition(format!("version {version} {problem}")));
        match (component, self.level(host, Component::ControlPlane)) {
            _ if switches.lower_version_refused
                && Some(version) < sequence.target(component).max(self.level(host, component)) =>
            {
                refuse("is lower than the sequence's".to_owned())
            }
            (Component::ControlPlane, Some(level))
                if version.minor() > level.minor() + 1 && !switches.skipped_minor_accepted =>
            {
                refuse(format!("is more than one minor after {level}"))
            }
            (Component::Node, Some(level)) if version > level && switches.node_ahead == NodeAhead::Refused => {
                refuse(format!("is ahead of the control plane's {level}"))
            }
            _ => Ok(()),
        }
    }

    /// The rollouts on the first stage that a new one would cancel, or the refusal to do so.
    pub(in crate::emulator) fn displaced_by(
        &self,
        host: usize,
        start: &Start,
        force: bool,
    ) -> Result<Vec<usize>, Status> {
        let mut displaced = Vec::new();
        for (index, other) in self.holders(host, start.component, 0) {
            if other.pause.is_some() && self.switches.paused_frees_first_stage {
                continue;
            }
            let name = self.name(host, "rollouts", &other.id);
            if !force && !start.options.prioritized {
                let message = format!("rollout {name} is active on the first stage");
                let violation = json!({"type": "active_rollout_exists", "subject": name, "description": message});
                let mut refusal =
                    Status::precondition(message).detail("PreconditionFailure", json!({"violations": [violation]}));
                if self.switches.active_rollout_exists_is_409 {
                    refusal.code.http = 409;
                }
                return Err(refusal);
            }
            if other.intent.is_mandatory() {
                let message = format!("rollout {name} is mandatory and cannot be cancelled");
                return Err(Status::precondition(message));
            }
            displaced.push(index);
        }
        Ok(displaced)
    }

    pub(in crate::emulator) fn upgrade(&mut self, host: usize, id: &str, upgrade: &Upgrade) -> Result<String, Status> {
        let start = self.check_upgrade(host, id, upgrade)?;
        for index in self.displaced_by(host, &start, upgrade.force)? {
            self.cancel(host, index, CancelReason::Forced);
        }
        let sequence = self.sequence_named(host, id)?.clone();
        Ok(self.start_rollout(host, &sequence, &start))
    }

    pub(in crate::emulator) fn start_rollout(&mut self, host: usize, sequence: &Sequence, start: &Start) -> String {
        let rollout = self.new_rollout(sequence, start);
        let (id, index) = (rollout.id.clone(), self.projects[host].rollouts.len());
        self.projects[host].rollouts.push(Arc::new(rollout));
        let created = Change::RolloutCreated {
            rollout: id.clone(),
            component: start.component,
            version: start.version,
            intent: start.intent,
            trigger: start.trigger,
        };
        self.record(host, created);
        if self.switches.target_set == TargetSet::AtCreation {
            self.set_target(host, index);
        }
        id
    }

    /// A rollout that is already over and changed nothing: bulk for a list.
    pub(in crate::emulator) fn past_rollout(&mut self, sequence: &Sequence, start: &Start) -> Rollout {
        let mut rollout = self.new_rollout(sequence, start);
        for stage in &mut rollout.stages {
            stage.phase = Phase::Completed;
            (stage.start_time, stage.end_time) = (Some(self.now), Some(self.now));
        }
        for member in Arc::make_mut(&mut rollout.members) {
            member.state = MemberState::Succeeded;
        }
        rollout.current = rollout.stages.len() - 1;
        rollout.outcome = Some((Outcome::Completed, self.now));
        rollout
    }

    fn new_rollout(&mut self, sequence: &Sequence, start: &Start) -> Rollout {
        let (serial, options) = (self.next_serial(), &start.options);
        let stages = sequence.spec.stages.iter().enumerate().map(|(n, stage)| {
            let mut declared = stage.clone();
            declared.soak = options.soak_override(n).unwrap_or(stage.soak);
            RolloutStage {
                declared,
                soak_overridden: options.soak_override(n).is_some(),
                phase: Phase::Pending,
                start_time: None,
                end_time: None,
                stopped_for: Duration::ZERO,
            }
        });
        let members = sequence.assignment.iter().map(|&(cluster, stage)| Member {
            cluster,
            stage,
            state: MemberState::Pending,
            reason: None,
            update_time: self.now,
        });
        let prefix = ["cp", "node"][start.component as usize];
        let version = start.version.to_string().replace('.', "-");
        Rollout {
            id: format!("{prefix}-{version}-{:06x}", scramble(serial) & 0xff_ffff),
            serial,
            sequence_id: sequence.id.clone(),
            sequence_serial: sequence.serial,
            component: start.component,
            version: start.version,
            intent: start.intent,
            trigger: start.trigger,
            prioritized: options.prioritized,
            ignores_maintenance: options.ignores_maintenance,
            ignores_disruption_budgets: options.ignores_disruption_budgets,
            create_time: self.now,
            update_time: self.now,
            stages: stages.collect(),
            current: 0,
            members: Arc::new(members.collect()),
            pause: None,
            outcome: None,
            upgrading: Vec::new(),
            set_target: false,
        }
    }
}
