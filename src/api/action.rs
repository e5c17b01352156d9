//! `RolloutAction`: a one-time act on a sequence's rollouts.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Condition, ConditionType, UpgradeType, schema};

/// What to do, once. It cannot be changed.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "rollseq.dev",
    version = "v1alpha1",
    kind = "RolloutAction",
    doc = "A one-time act on the rollouts of a RolloutSequence. It is deleted 7 days after it ends.",
    namespaced,
    shortname = "ract",
    category = "rollseq",
    status = "ActionStatus",
    derive = "PartialEq",
    printcolumn(name = "Sequence", type_ = "string", json_path = ".spec.sequence"),
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].reason"),
    printcolumn(name = "Requested by", type_ = "string", json_path = ".spec.requestedBy"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(
        name = "Message",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].message",
        priority = "1"
    )
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "self == oldSelf", "message": "an action cannot be changed; create a new one"},
    {
        "rule": "[has(self.cancel), has(self.pause), has(self.resume), has(self.forceCompleteStage), has(self.approve), has(self.upgrade)].exists_one(given, given)",
        "message": "needs exactly one of cancel, pause, resume, forceCompleteStage, approve and upgrade, such as cancel: {rollout: ID}",
    },
    {
        "rule": "has(self.expiresAt) || !(has(self.pause) || has(self.resume) || has(self.upgrade))",
        "message": "pause, resume and upgrade need expiresAt, such as \"2027-01-08T18:00:00Z\"",
    },
]))]
pub struct ActionSpec {
    /// The RolloutSequence in this namespace.
    #[schemars(with = "schema::ObjectName")]
    pub sequence: String,

    /// Why. It goes into the Event.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512))]
    pub reason: Option<String>,

    /// Who asks. The admission policy checks that it is the caller.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512))]
    pub requested_by: Option<String>,

    /// The action is not begun after this time, so that a restore does not replay it. What it did
    /// does not end then. Required for pause, resume and upgrade.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<schema::Timestamp>")]
    pub expires_at: Option<Timestamp>,

    /// Cancels a rollout. Clusters that it has upgraded stay upgraded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cancel: Option<RolloutRef>,

    /// Holds a rollout until a resume action.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pause: Option<RolloutRef>,

    /// Lifts the holds of pause actions, failed checks and pauses made outside the operator.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resume: Option<RolloutRef>,

    /// Ends the current stage now. It drops clusters not yet upgraded, and skips the soak and gate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub force_complete_stage: Option<StageRef>,

    /// Gives the approval that a stage's exitGate asks for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approve: Option<StageRef>,

    /// Starts a rollout of an exact version: the emergency path, and the way to retry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub upgrade: Option<UpgradeAction>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RolloutRef {
    /// The rollout's id, from the sequence's status.rollouts.
    #[schemars(with = "schema::RolloutId")]
    pub rollout: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StageRef {
    /// The rollout's id, from the sequence's status.rollouts.
    #[schemars(with = "schema::RolloutId")]
    pub rollout: String,

    /// The stage's number, counted from 1.
    #[schemars(range(min = 1, max = 15))]
    pub stage: i32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!(has(self.soakDuration) && has(self.stageSoakDurations))",
    "message": "takes soakDuration or stageSoakDurations, not both",
}]))]
pub struct UpgradeAction {
    /// What to upgrade.
    #[serde(rename = "type")]
    pub kind: UpgradeType,

    /// An exact version, such as 1.34.9-gke.2100.
    #[schemars(with = "schema::ExactVersion")]
    pub version: String,

    /// The cancelled rollout of this type and version that this one replaces.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<schema::RolloutId>")]
    pub retry_of: Option<String>,

    /// Upgrade only the clusters that are on this minor version already.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub patch_only: bool,

    /// Go ahead of other rollouts: Hub cancels the one on stage 1, and pauses others in the way.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub prioritized: bool,

    /// Upgrade outside maintenance windows, and during exclusions.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub ignore_maintenance_policies: bool,

    /// Upgrade regardless of the clusters' disruption budgets.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub ignore_cluster_disruption_budgets: bool,

    /// Exempt this rollout from pauseRollouts and from gates, but not from blockedVersions.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub bypass_holds: bool,

    /// The soak of every stage, for this rollout, such as 1h.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<schema::Duration>")]
    pub soak_duration: Option<String>,

    /// The soak of single stages, for this rollout, such as {"1": 10m}.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, schema::Duration>", extend(
        "maxProperties" = 15,
        "x-kubernetes-validations" = [{
            "rule": "self.all(key, key.matches('^([1-9]|1[0-5])$'))",
            "message": "keys must be stage numbers, such as \"1\"",
        }],
    ))]
    pub stage_soak_durations: BTreeMap<String, String>,
}

/// How the action went.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ActionStatus {
    /// The generation that the operator has seen; -1 before it has.
    #[serde(default)]
    pub observed_generation: i64,

    /// Ready when it was carried out, Stalled when it was not. Both are final.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,

    /// The rollout that it acted on or started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollout: Option<String>,
}

/// The one thing that an action asks for.
#[derive(Clone, Copy, Debug)]
pub enum Act<'a> {
    Cancel(&'a str),
    Pause(&'a str),
    Resume(&'a str),
    ForceCompleteStage(&'a StageRef),
    Approve(&'a StageRef),
    Upgrade(&'a UpgradeAction),
}

impl ActionSpec {
    /// `None` unless exactly one is given.
    pub fn act(&self) -> Option<Act<'_>> {
        let acts = [
            self.cancel.as_ref().map(|target| Act::Cancel(&target.rollout)),
            self.pause.as_ref().map(|target| Act::Pause(&target.rollout)),
            self.resume.as_ref().map(|target| Act::Resume(&target.rollout)),
            self.force_complete_stage.as_ref().map(Act::ForceCompleteStage),
            self.approve.as_ref().map(Act::Approve),
            self.upgrade.as_ref().map(Act::Upgrade),
        ];
        let mut given = acts.into_iter().flatten();
        given.next().filter(|_| given.next().is_none())
    }
}

impl<'a> Act<'a> {
    /// The existing rollout that it is about.
    pub fn rollout(self) -> Option<&'a str> {
        match self {
            Self::Cancel(id) | Self::Pause(id) | Self::Resume(id) => Some(id),
            Self::ForceCompleteStage(target) | Self::Approve(target) => Some(&target.rollout),
            Self::Upgrade(_) => None,
        }
    }
}

impl RolloutAction {
    /// The true `Ready` or `Stalled` condition, once there is one.
    pub fn outcome(&self) -> Option<&Condition> {
        let conditions = &self.status.as_ref()?.conditions;
        conditions.iter().find(|c| c.is_true() && matches!(c.kind, ConditionType::Ready | ConditionType::Stalled))
    }
}
