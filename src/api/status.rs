//! The status of a `RolloutSequence`: what Hub is doing.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Condition, ConditionType, RolloutStatus, records::Records, schema};

/// What Hub showed when it was last read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SequenceStatus {
    /// The generation that this status is about; -1 before the operator has seen the object.
    #[serde(default)]
    pub observed_generation: i64,

    /// Ready, Reconciling, Stalled, Held and, with a minimum, RolledOut.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,

    /// The versions that Hub is taking the fleets to.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub target_versions: Versions,

    /// The newest versions that finished every stage.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub last_qualified_versions: Versions,

    /// Hub's own view of the sequence's health.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operational_state: Option<OperationalState>,

    /// The sequence on Hub.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hub: Option<HubStatus>,

    /// What the spec asks for and Hub does not have yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pending_changes: Vec<String>,

    /// Every active rollout, and the last finished one of each type.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rollouts: Vec<RolloutStatus>,

    /// The operator's memory of what it sent and what it holds. Not for people to edit.
    #[serde(default, skip_serializing_if = "super::is_default")]
    #[schemars(schema_with = "schema::open_object")]
    pub records: Records,
}

impl SequenceStatus {
    /// Whether a check has reached its failure limit, so that it takes a resume action.
    pub fn has_failed_check(&self, rollout: &RolloutStatus) -> bool {
        self.records.rollouts.get(&rollout.id).is_some_and(|record| record.failed_check.is_some())
    }

    /// The rollouts that may move up a stage when this one leaves its own, nearest first.
    pub fn queued_behind<'a>(&'a self, id: &'a str) -> Vec<&'a RolloutStatus> {
        let (mut queue, mut ahead) = (Vec::<&RolloutStatus>::new(), vec![id]);
        while let Some(id) = ahead.pop() {
            for rollout in self.rollouts.iter().filter(|rollout| rollout.waits_for.iter().any(|it| it == id)) {
                if queue.iter().all(|known| known.id != rollout.id) {
                    queue.push(rollout);
                    ahead.push(&rollout.id);
                }
            }
        }
        queue
    }

    pub fn only_its_gate_holds(&self, rollout: &RolloutStatus) -> bool {
        let gated = self.records.rollouts.get(&rollout.id).is_some_and(|record| record.gated);
        gated && rollout.holds.len() == 1 && !self.has_failed_check(rollout)
    }

    pub fn condition(&self, kind: ConditionType) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.kind == kind)
    }

    pub fn rollout(&self, id: &str) -> Option<&RolloutStatus> {
        self.rollouts.iter().find(|rollout| rollout.id == id)
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum UpgradeType {
    #[default]
    ControlPlane,
    Node,
}

impl UpgradeType {
    pub const ALL: [Self; 2] = [Self::ControlPlane, Self::Node];

    /// As it reads in a sentence.
    pub fn noun(self) -> &'static str {
        match self {
            Self::ControlPlane => "control plane",
            Self::Node => "node",
        }
    }

    /// The field of the spec that holds its minimum.
    pub fn minimum_field(self) -> &'static str {
        match self {
            Self::ControlPlane => "minControlPlaneVersion",
            Self::Node => "minNodeVersion",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Versions {
    /// For control planes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub control_plane: Option<String>,

    /// For nodes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
}

impl Versions {
    pub fn of(&self, kind: UpgradeType) -> Option<&str> {
        match kind {
            UpgradeType::ControlPlane => self.control_plane.as_deref(),
            UpgradeType::Node => self.node.as_deref(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OperationalState {
    /// INITIALIZING, ACTIVE, WARNING or ERROR.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub state: String,

    /// Hub's reasons for a warning or an error.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reasons: Vec<String>,

    /// Since when.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<schema::Timestamp>")]
    pub state_change_time: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HubStatus {
    /// Its full resource name.
    pub name: String,

    /// Changes when the sequence is deleted and made again.
    pub uid: String,

    /// Changes with its content.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub etag: Option<String>,

    /// When it was created.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<schema::Timestamp>")]
    pub create_time: Option<Timestamp>,

    /// When it last changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<schema::Timestamp>")]
    pub update_time: Option<Timestamp>,

    /// All its labels, whoever set them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,

    /// The release channel that Hub computed from its clusters.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release_channel: Option<String>,
}
