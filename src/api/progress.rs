//! A rollout as status shows it: its stages, clusters, holds and gates.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schema;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RolloutStatus {
    /// The last part of its name on Hub. Actions name it by this.
    pub id: String,

    /// CONTROL_PLANE or NODE.
    #[serde(rename = "type")]
    pub kind: String,

    /// The version that it rolls out.
    pub version: String,

    /// RUNNING, PAUSED, COMPLETED or CANCELLED.
    pub state: String,

    /// Hub's reason for the state, such as PAUSED_BY_USER.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,

    /// Hub's reason, in words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,

    /// USER or GKE.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trigger: Option<String>,

    /// REGULAR_UPGRADE, PARTIAL_PATCH, or one of the mandatory kinds, which end in ENFORCEMENT.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub intent: Option<String>,

    /// Whether it goes ahead of other rollouts.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub prioritized: bool,

    /// When it started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<schema::Timestamp>")]
    pub create_time: Option<Timestamp>,

    /// When it ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<schema::Timestamp>")]
    pub complete_time: Option<Timestamp>,

    /// When the operator first saw this pause. Hub cancels a rollout paused for 90 days.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<schema::Timestamp>")]
    pub paused_since: Option<Timestamp>,

    /// The ids of the rollouts in its way, while GKE keeps it waiting for a stage.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waits_for: Vec<String>,

    /// Everything that holds it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holds: Vec<HoldStatus>,

    /// Its stages, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stages: Vec<StageStatus>,
}

impl RolloutStatus {
    pub fn is_live(&self) -> bool {
        is_live(&self.state)
    }

    /// The first stage that is not completed.
    pub fn current_stage(&self) -> Option<&StageStatus> {
        self.stages.iter().find(|stage| stage.state != "COMPLETED")
    }
}

/// Whether a rollout in this state can still move. A state that we do not know counts as live.
pub fn is_live(state: &str) -> bool {
    !matches!(state, "COMPLETED" | "CANCELLED")
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HoldStatus {
    /// One of the reasons of the Held condition.
    #[schemars(with = "String")]
    pub reason: super::Reason,

    /// Who holds it, and what lifts the hold.
    pub message: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StageStatus {
    /// Counted from 1.
    pub number: i32,

    /// From the spec.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,

    /// PENDING, RUNNING, SOAKING, PAUSED or COMPLETED.
    pub state: String,

    /// When its clusters began to upgrade.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<schema::Timestamp>")]
    pub start_time: Option<Timestamp>,

    /// When its declared soak ends, unless it is paused before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<schema::Timestamp>")]
    pub soak_end_time: Option<Timestamp>,

    /// Its clusters, by state. Absent until they have been read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clusters: Option<ClusterCounts>,

    /// Up to 10 clusters that failed or wait, failures first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<ClusterProblem>,

    /// Its exit gate, until the rollout has passed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gate: Option<GateStatus>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClusterCounts {
    /// All clusters of the stage.
    pub total: i32,

    /// Upgraded.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub succeeded: i32,

    /// Being upgraded.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub running: i32,

    /// Waiting for their turn, a maintenance window or a resume.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub pending: i32,

    /// Failed. Hub tries these again while the stage runs.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub failed: i32,

    /// Skipped, ineligible or removed.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub skipped: i32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClusterProblem {
    /// The membership, as project/location/name.
    pub cluster: String,

    /// FAILED, PENDING or PAUSED.
    pub state: String,

    /// Hub's reason.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GateStatus {
    /// Open, or why it is closed.
    pub state: GateState,

    /// The same, in words.
    pub message: String,

    /// Whether it needs an approve action that has not come yet.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub needs_approval: bool,

    /// Who approved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approved_by: Option<String>,

    /// The earliest time at which Hub would promote the version by itself, were the operator down.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<schema::Timestamp>")]
    pub lapse_time: Option<Timestamp>,

    /// Its checks, once the stage has begun.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<CheckStatus>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
pub enum GateState {
    Open,
    Waiting,
    AwaitingApproval,
    CheckFailed,
    NoData,
    NextStageTaken,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CheckStatus {
    /// From the spec.
    pub name: String,

    /// What its last query showed.
    pub state: CheckState,

    /// The last value: of several series, the one nearest to or furthest past a limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,

    /// The range that passes, such as "at most 1".
    pub limit: String,

    /// Breaches in a row.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub breaches: i32,

    /// Why there is no data.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
pub enum CheckState {
    Waiting,
    Passed,
    Breached,
    NoData,
}
