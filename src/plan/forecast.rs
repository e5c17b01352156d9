//! The planner, run to its end against what Hub is expected to answer.

use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::json;

use super::{Input, Read, Step, Write, answer, diff, minimums::BY_STAGE_EDIT, plan, timing::after};
use crate::{
    api::{
        ConditionType, FINALIZER, RolloutAction, SequenceSpec, SequenceStatus, UpgradeType, Version,
        records::{FailureKind, Verb},
    },
    hub::{
        ClusterSummary, Config, HubError, Mutation, Operation, Rollout, RolloutStage, Sequence, Snapshot,
        UpgradeRequest, VersionUpgrade,
    },
};

/// This many passes without a write, a second apart, outlast a first back-off.
const QUIET_PASSES: u32 = 3;
/// Far more than 32 live rollouts and 100 actions take.
const MAX_PASSES: usize = 2000;

/// What the operator would do, and where it would come to rest.
#[derive(Clone, Debug, Default)]
pub struct Forecast {
    pub effects: Vec<Effect>,
    /// `Reconciling` here means that the end depends on a real write that is still under way.
    pub status: SequenceStatus,
    pub actions: Vec<RolloutAction>,
}

/// A write that Hub would accept.
#[derive(Clone, Debug)]
pub struct Effect {
    pub write: Write,
    /// For an update, each difference that it removes.
    pub changes: Vec<String>,
    /// The rollouts that it cancels, as they were before.
    pub cancelled: Vec<Rollout>,
}

/// Gives the forecast, or the reads of Hub to make before asking again.
///
/// `neighbour` is the id of another sequence in the host project, which Hub allows only one of.
pub fn forecast(input: &Input<'_>, neighbour: Option<&str>) -> Result<Forecast, Vec<Read>> {
    let (mut object, mut actions) = (input.object.clone(), input.actions.to_vec());
    let (mut observed, mut memory, mut now) = (input.observed.clone(), input.memory.clone(), input.now);
    observed.teardown = Some(false);
    let mut effects: Vec<Effect> = Vec::new();
    let (mut quiet, mut just_updated) = (0, false);
    for _ in 0..MAX_PASSES {
        let step =
            plan(&Input { object: &object, actions: &actions, observed: &observed, memory: &memory, now, ..*input });
        let plan = match step {
            Step::Act(plan) => *plan,
            Step::Finalizer(false) if object.metadata.deletion_timestamp.is_some() => break,
            Step::Finalizer(hold) => {
                object.metadata.finalizers = hold.then(|| vec![FINALIZER.into()]);
                continue;
            }
            Step::Read(mut reads) => {
                // Clusters are only reported. No write depends on them.
                for read in reads.extract_if(.., |read| matches!(read, Read::Clusters(_))) {
                    if let Read::Clusters(id) = read {
                        observed.clusters.insert(id, Ok(ClusterSummary::default()));
                    }
                }
                if reads.is_empty() {
                    continue;
                }
                return Err(reads);
            }
        };
        let mut status = plan.status;
        memory = plan.memory;
        for update in plan.actions.updates {
            if let Some(action) = actions.iter_mut().find(|action| action.name_any() == update.name) {
                action.status = Some(update.status);
            }
        }
        if let Some(update) = effects.last_mut().filter(|_| std::mem::take(&mut just_updated)) {
            update.changes.retain(|change| !status.pending_changes.contains(change));
        }
        match (plan.write, &mut observed.hub) {
            (Some(write), Some(Ok(snapshot))) => {
                let cancelled = snapshot.rollouts.iter().filter(|r| write.cancels.iter().any(|id| id == r.id()));
                let cancelled = cancelled.cloned().collect();
                let mut hub = ExpectedHub { snapshot, neighbour, spec: &object.spec, now };
                let reply = refused_before(&status, &write).map_or_else(|| hub.take(&write), Err);
                if let Some(answer) = answer(&status, &write, &reply, &mut memory, input.settings, now) {
                    status = answer.put_into(status);
                }
                if reply.is_ok() {
                    just_updated = write.verb == Verb::Update;
                    let changes = if just_updated { status.pending_changes.clone() } else { Vec::new() };
                    effects.push(Effect { write, changes, cancelled });
                }
                quiet = 0;
            }
            (_, hub) => {
                if let Some(Ok(Snapshot { sequence: Some(sequence), .. })) = hub {
                    finish_initializing(sequence, &status);
                }
                (quiet, now) = (quiet + 1, after(now, Duration::from_secs(1)));
            }
        }
        object.status = Some(status);
        if quiet == QUIET_PASSES {
            break;
        }
    }
    Ok(Forecast { effects, status: object.status.unwrap_or_default(), actions })
}

/// Hub is expected to refuse again what it has refused the operator.
fn refused_before(status: &SequenceStatus, write: &Write) -> Option<HubError> {
    let records = &status.records;
    let record = records.writes.iter().find(|record| record.verb == write.verb && record.subject == write.subject)?;
    let failure = record.failure.as_ref()?;
    let passes = failure.kind.is_transient() || failure.kind == FailureKind::ActiveRolloutExists;
    (!passes).then(|| HubError::refused(failure.kind, &failure.message))
}

fn finish_initializing(sequence: &mut Sequence, status: &SequenceStatus) {
    let stuck =
        |stalled: &crate::api::Condition| stalled.is_true() && stalled.reason == crate::api::Reason::Initializing;
    if sequence.is_initializing() && !status.condition(ConditionType::Stalled).is_some_and(stuck) {
        sequence.operational_state.state = "ACTIVE".into();
    }
}

/// A Hub that carries out each write at once, as Google documents it.
struct ExpectedHub<'a> {
    snapshot: &'a mut Snapshot,
    neighbour: Option<&'a str>,
    spec: &'a SequenceSpec,
    now: Timestamp,
}

impl ExpectedHub<'_> {
    fn take(&mut self, write: &Write) -> Result<Operation, HubError> {
        let name = format!("expected-{}", self.snapshot.operations.len());
        let mut operation = Operation { name: name.clone(), done: true, ..Operation::default() };
        match &write.mutation {
            Mutation::Create(config) => self.create(config)?,
            Mutation::Update { config, mask, .. } => self.update(config, mask),
            Mutation::Delete => self.snapshot.sequence = None,
            Mutation::Upgrade(request) => operation.response = json!({"rollout": self.upgrade(request)?}),
            Mutation::Cancel { .. } => {}
            Mutation::Pause { rollout } => self.set_state(rollout, "PAUSED", "PAUSED_BY_USER"),
            Mutation::Resume { rollout } => self.set_state(rollout, "RUNNING", ""),
            Mutation::ForceCompleteStage { rollout, stage } => self.complete_stage(rollout, *stage),
        }
        for id in &write.cancels {
            self.set_state(id, "CANCELLED", if write.verb == Verb::Update { BY_STAGE_EDIT } else { "" });
        }
        self.snapshot.operations.insert(name, Ok(operation.clone()));
        Ok(operation)
    }

    fn create(&mut self, config: &Config) -> Result<(), HubError> {
        if let Some(other) = self.neighbour {
            let message = format!("Hub allows one sequence in a host project, and {} has {other}", self.spec.project);
            return Err(HubError::refused(FailureKind::Refused, &message));
        }
        let mut sequence = Sequence { uid: "expected".into(), config: config.clone(), ..Sequence::default() };
        sequence.operational_state.state = "ACTIVE".into();
        self.snapshot.sequence = Some(sequence);
        Ok(())
    }

    fn update(&mut self, sent: &Config, mask: &[&str]) {
        let Some(Sequence { config, .. }) = &mut self.snapshot.sequence else { return };
        for field in mask {
            match *field {
                diff::DISPLAY_NAME => config.display_name.clone_from(&sent.display_name),
                diff::LABELS => config.labels.clone_from(&sent.labels),
                diff::STAGES => config.stages.clone_from(&sent.stages),
                diff::IGNORED => config.ignored_clusters_selector.clone_from(&sent.ignored_clusters_selector),
                _ => config.auto_upgrade_config.clone_from(&sent.auto_upgrade_config),
            }
        }
    }

    /// Gives the new rollout's id.
    fn upgrade(&mut self, request: &UpgradeRequest) -> Result<String, HubError> {
        let kind = request.upgrade_type;
        let occupies = |rollout: &Rollout| rollout.is_live() && super::request::on_first_stage(rollout, kind);
        if !request.force && !request.prioritized && self.snapshot.rollouts.iter().any(occupies) {
            return Err(HubError::refused(FailureKind::ActiveRolloutExists, "another rollout is on stage 1"));
        }
        let version = self.resolve(&request.version);
        let sequence = self.snapshot.sequence.get_or_insert_default();
        let (target, wire_kind) = match kind {
            UpgradeType::ControlPlane => (&mut sequence.target_control_plane_version, "TYPE_CONTROL_PLANE"),
            UpgradeType::Node => (&mut sequence.target_node_version, "TYPE_NODE_POOL"),
        };
        if !request.patch_only {
            target.clone_from(&version);
        }
        let stages = (1..).take(sequence.config.stages.len()).map(|stage_number| RolloutStage {
            stage_number,
            state: if stage_number == 1 { "RUNNING" } else { "PENDING" }.into(),
            ..RolloutStage::default()
        });
        let id = format!("(new {})", self.snapshot.operations.len() + 1);
        self.snapshot.rollouts.push(Rollout {
            name: id.clone(),
            version_upgrade: VersionUpgrade { kind: wire_kind.into(), desired_version: version },
            state: "RUNNING".into(),
            trigger: "USER".into(),
            intent: if request.patch_only { "PARTIAL_PATCH" } else { "REGULAR_UPGRADE" }.into(),
            prioritized: request.prioritized,
            create_time: Some(self.now),
            stages: stages.collect(),
            ..Rollout::default()
        });
        Ok(id)
    }

    /// Hub takes the highest match, which only it knows. That is at least a node minimum that exists.
    fn resolve(&self, alias: &str) -> String {
        let finer = self.spec.minimum(UpgradeType::Node).zip(Version::parse(alias));
        finer.filter(|(node, alias)| node.matches(alias)).map_or(alias.into(), |(node, _)| node.to_string())
    }

    fn rollout(&mut self, id: &str) -> Option<&mut Rollout> {
        self.snapshot.rollouts.iter_mut().find(|rollout| rollout.id() == id)
    }

    fn set_state(&mut self, id: &str, state: &str, reason: &str) {
        if let Some(rollout) = self.rollout(id) {
            (rollout.state, rollout.state_reason_type) = (state.into(), reason.into());
        }
    }

    fn complete_stage(&mut self, id: &str, number: i32) {
        let Some(rollout) = self.rollout(id) else { return };
        for stage in &mut rollout.stages {
            match stage.stage_number - number {
                0 => stage.state = "COMPLETED".into(),
                1 => stage.state = "RUNNING".into(),
                _ => {}
            }
        }
        if rollout.current_stage().is_none() {
            rollout.state = "COMPLETED".into();
        }
    }
}
