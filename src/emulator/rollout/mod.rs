//! Rollouts: one version of one component on its way through the stages.

mod clusters;
mod progress;
mod start;
mod steer;

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use start::{Start, Upgrade};
pub use steer::Steering;

use super::{duration::DAY, sequence::Stage, version::Version};

/// A stage whose clusters are not done by then soaks all the same.
const MAX_UPGRADING: Duration = DAY.saturating_mul(30);
const MAX_PAUSE: Duration = DAY.saturating_mul(90);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Component {
    ControlPlane,
    Node,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Intent {
    RegularUpgrade,
    PartialPatch,
    ControlPlanePatchEnforcement,
    EndOfSupportEnforcement,
}

impl Intent {
    pub fn is_mandatory(self) -> bool {
        !matches!(self, Self::RegularUpgrade | Self::PartialPatch)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Trigger {
    User,
    Gke,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Pause {
    User,
    Gke,
    /// Its stage is done, and another rollout has the next.
    NextStageTaken,
    /// A rollout that goes first is on its stage.
    Overtaken,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum CancelReason {
    User,
    /// By an upgrade with `force` or `prioritized`.
    Forced,
    SequenceEdited,
    SequenceDeleted,
    PausedTooLong,
    /// By GKE, because the version is too old.
    Superseded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Completed,
    Cancelled(CancelReason),
}

/// How far a stage is. A pause does not change it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Pending,
    Running,
    Soaking,
    Completed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum MemberState {
    Pending,
    Running,
    Failed,
    Succeeded,
    Removed,
    Ineligible,
    Skipped,
}

#[derive(Clone, Debug)]
pub struct RolloutStage {
    /// From the sequence, with the soak that is in force.
    pub declared: Stage,
    pub soak_overridden: bool,
    pub phase: Phase,
    pub start_time: Option<Timestamp>,
    /// The end of upgrading, where the soak starts.
    pub end_time: Option<Timestamp>,
    /// How long pauses stopped the clock in this phase.
    stopped_for: Duration,
}

/// One cluster in one rollout.
#[derive(Clone, Debug)]
pub struct Member {
    /// A position in [`super::Hub::clusters`].
    pub cluster: usize,
    /// Counted from 0.
    pub stage: usize,
    pub state: MemberState,
    pub reason: Option<Arc<str>>,
    pub update_time: Timestamp,
}

#[derive(Clone, Debug)]
pub struct Rollout {
    pub id: String,
    pub serial: u64,
    pub sequence_id: String,
    pub sequence_serial: u64,
    pub component: Component,
    pub version: Version,
    pub intent: Intent,
    pub trigger: Trigger,
    pub prioritized: bool,
    pub ignores_maintenance: bool,
    pub ignores_disruption_budgets: bool,
    pub create_time: Timestamp,
    pub update_time: Timestamp,
    pub stages: Vec<RolloutStage>,
    /// The stage that it is on, counted from 0.
    pub current: usize,
    /// Shared, so that a snapshot of a rollout does not copy thousands of clusters.
    pub members: Arc<Vec<Member>>,
    /// Why, and since when.
    pub pause: Option<(Pause, Timestamp)>,
    pub outcome: Option<(Outcome, Timestamp)>,
    /// Upgrades under way: when each ends, and its position in `members`.
    upgrading: Vec<(Timestamp, usize)>,
    /// Whether its version became the sequence's target.
    set_target: bool,
}

impl Rollout {
    pub fn is_active(&self) -> bool {
        self.outcome.is_none()
    }

    pub fn end_time(&self) -> Option<Timestamp> {
        self.outcome.map(|(_, time)| time)
    }

    pub fn stage(&self) -> &RolloutStage {
        &self.stages[self.current]
    }

    /// When the current phase, or the pause, runs out.
    pub fn deadline(&self) -> Option<Timestamp> {
        let stage = self.stage();
        match (self.outcome, self.pause, stage.phase) {
            (Some(_), ..) => None,
            (_, Some((_, since)), _) => Some(since + MAX_PAUSE),
            (.., Phase::Running) => Some(stage.start_time? + MAX_UPGRADING + stage.stopped_for),
            (.., Phase::Soaking) => Some(stage.end_time? + stage.declared.soak + stage.stopped_for),
            _ => None,
        }
    }

    pub(super) fn next_event(&self) -> Option<Timestamp> {
        let upgrades = self.upgrading.iter().map(|(end, _)| *end);
        upgrades.chain(self.deadline()).min()
    }

    /// A rollout passes those of a lower rank.
    fn rank(&self) -> (bool, bool) {
        (self.intent.is_mandatory(), self.prioritized)
    }
}
