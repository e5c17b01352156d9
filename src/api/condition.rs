//! Conditions as kstatus reads them, with the closed list of reasons.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schema;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// Ready, Reconciling, Stalled, Held or RolledOut.
    #[serde(rename = "type")]
    #[schemars(with = "String")]
    pub kind: ConditionType,

    /// Whether it holds.
    pub status: Truth,

    /// The cause, in one word.
    #[schemars(with = "String")]
    pub reason: Reason,

    /// What is so, and what to do about it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,

    /// The generation that it is about.
    pub observed_generation: i64,

    /// When status last changed.
    #[schemars(with = "schema::Timestamp")]
    pub last_transition_time: Timestamp,
}

impl Condition {
    pub fn is_true(&self) -> bool {
        self.status == Truth::True
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
pub enum ConditionType {
    Ready,
    Reconciling,
    Stalled,
    Held,
    RolledOut,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Truth {
    True,
    False,
    Unknown,
}

impl From<bool> for Truth {
    fn from(holds: bool) -> Self {
        if holds { Self::True } else { Self::False }
    }
}

/// Every reason that a condition can give. `docs/reference.md` explains each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::VariantArray)]
pub enum Reason {
    // Ready
    InSync,
    // Reconciling
    Creating,
    Updating,
    Deleting,
    Initializing,
    RequestingUpgrade,
    Steering,
    HubBusy,
    HubUnavailable,
    RateLimited,
    // Stalled
    InvalidSpec,
    Undecodable,
    NamespaceNotServed,
    ProjectNotAllowed,
    NoCredentials,
    PermissionDenied,
    ApiDisabled,
    HubRefused,
    HubError,
    NotOwned,
    OwnedByOther,
    AdoptionBlocked,
    ObserveOnly,
    StageEditWaiting,
    RolloutCancelled,
    MinimumLowered,
    WaitingForControlPlane,
    FirstStageOccupied,
    UpgradeUnconfirmed,
    VersionBlocked,
    MandatoryRollout,
    // Held
    NotHeld,
    AwaitingApproval,
    CheckFailed,
    NoData,
    NextStageTaken,
    PausedBySpec,
    PausedByUser,
    PausedByGKE,
    // RolledOut
    Completed,
    ClustersLeftBehind,
    InProgress,
    NotStarted,
    NotRead,
    // Actions
    Done,
    AlreadyDone,
    Expired,
    Restored,
    UnknownSequence,
    UnknownRollout,
    NotApplicable,
    /// Written by a later release. Read, so that a downgrade can still open the object.
    #[serde(other)]
    Unknown,
}
