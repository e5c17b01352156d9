//! Hub's JSON. Any part may be missing, and enums stay strings: Hub has more values than it lists.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::error::RpcStatus;
use crate::{
    api::{self, OperationalState, UpgradeType, Version},
    text::last_segment,
};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Sequence {
    pub name: String,
    pub uid: String,
    pub etag: String,
    pub create_time: Option<Timestamp>,
    pub update_time: Option<Timestamp>,
    #[serde(flatten)]
    pub config: Config,
    pub operational_state: OperationalState,
    pub computed_release_channel: String,
    pub target_control_plane_version: String,
    pub target_node_version: String,
    pub last_qualified_control_plane_version: String,
    pub last_qualified_node_version: String,
}

impl Sequence {
    pub fn target(&self, kind: UpgradeType) -> &str {
        match kind {
            UpgradeType::ControlPlane => &self.target_control_plane_version,
            UpgradeType::Node => &self.target_node_version,
        }
    }

    pub fn last_qualified(&self, kind: UpgradeType) -> &str {
        match kind {
            UpgradeType::ControlPlane => &self.last_qualified_control_plane_version,
            UpgradeType::Node => &self.last_qualified_node_version,
        }
    }

    pub fn works(&self) -> bool {
        matches!(self.operational_state.state.as_str(), "ACTIVE" | "WARNING")
    }

    pub fn is_initializing(&self) -> bool {
        let state = self.operational_state.state.as_str();
        state == "INITIALIZING" || is_unset(state)
    }
}

fn is_unset(value: &str) -> bool {
    value.is_empty() || value.ends_with("UNSPECIFIED")
}

/// The part of a sequence that can be written.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub display_name: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stages: Vec<Stage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ignored_clusters_selector: Option<Selector>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auto_upgrade_config: Option<AutoUpgradeConfig>,
}

impl Config {
    /// `None` means every type, and an empty list none.
    pub fn auto_upgrade_types(&self) -> Option<&[String]> {
        Some(&self.auto_upgrade_config.as_ref()?.rollout_creation_scope.as_ref()?.upgrade_types)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Stage {
    pub fleet_projects: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_selector: Option<Selector>,
    pub soak_duration: Seconds,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Selector {
    pub label_selector: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AutoUpgradeConfig {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout_creation_scope: Option<CreationScope>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CreationScope {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub upgrade_types: Vec<String>,
}

/// A duration as Google writes it: `"3600s"`, perhaps with decimals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Seconds(pub Duration);

impl TryFrom<String> for Seconds {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let seconds = text.strip_suffix('s').and_then(|number| number.parse().ok());
        let duration = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        duration.map(Self).ok_or("not a duration in seconds")
    }
}

impl From<Seconds> for String {
    fn from(Seconds(duration): Seconds) -> Self {
        format!("{}s", duration.as_secs())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rollout {
    pub name: String,
    pub rollout_sequence: String,
    pub version_upgrade: VersionUpgrade,
    pub state: String,
    pub state_reason: String,
    pub state_reason_type: String,
    pub trigger: String,
    pub intent: String,
    pub prioritized: bool,
    pub create_time: Option<Timestamp>,
    pub update_time: Option<Timestamp>,
    pub complete_time: Option<Timestamp>,
    pub stages: Vec<RolloutStage>,
    pub stage_soak_duration_overrides: BTreeMap<String, Seconds>,
}

impl Rollout {
    /// What a list is asked for. It leaves out the clusters, which are nearly all of a rollout.
    pub(super) const FIELDS: &str = "name,rolloutSequence,versionUpgrade,state,stateReason,stateReasonType,trigger,\
        intent,prioritized,createTime,updateTime,completeTime,stageSoakDurationOverrides,\
        stages(stageNumber,state,startTime,endTime,soakDuration)";

    pub fn id(&self) -> &str {
        last_segment(&self.name)
    }

    pub fn kind(&self) -> Option<UpgradeType> {
        match self.version_upgrade.kind.as_str() {
            "TYPE_CONTROL_PLANE" => Some(UpgradeType::ControlPlane),
            "TYPE_NODE_POOL" => Some(UpgradeType::Node),
            _ => None,
        }
    }

    pub fn version(&self) -> Option<Version> {
        Version::parse(&self.version_upgrade.desired_version)
    }

    pub fn is_live(&self) -> bool {
        api::is_live(&self.state)
    }

    pub fn is_paused(&self) -> bool {
        self.state == "PAUSED"
    }

    pub fn is_cancelled(&self) -> bool {
        self.state == "CANCELLED"
    }

    /// Paused through the API, by us or by a person.
    pub fn is_paused_by_user(&self) -> bool {
        self.is_paused() && (self.state_reason_type == "PAUSED_BY_USER" || is_unset(&self.state_reason_type))
    }

    pub fn is_paused_by_gke(&self) -> bool {
        self.is_paused() && !self.is_paused_by_user()
    }

    /// Whether it is for the whole sequence. In doubt it is, which asks for no second one.
    pub fn is_regular(&self) -> bool {
        self.intent == "REGULAR_UPGRADE" || is_unset(&self.intent)
    }

    pub fn is_mandatory(&self) -> bool {
        self.intent.ends_with("_ENFORCEMENT")
    }

    /// The number of its current stage, or 0 when it has none.
    pub fn stage_number(&self) -> i32 {
        self.current_stage().map_or(0, |stage| stage.stage_number)
    }

    /// The first stage that is not completed.
    pub fn current_stage(&self) -> Option<&RolloutStage> {
        self.stages.iter().filter(|stage| stage.state != "COMPLETED").min_by_key(|stage| stage.stage_number)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VersionUpgrade {
    #[serde(rename = "type")]
    pub kind: String,
    pub desired_version: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RolloutStage {
    pub stage_number: i32,
    pub state: String,
    pub start_time: Option<Timestamp>,
    pub end_time: Option<Timestamp>,
    pub soak_duration: Option<Seconds>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct UpgradeRequest {
    pub upgrade_type: UpgradeType,
    pub version: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub force: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub patch_only: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub prioritized: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ignore_maintenance_policies: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ignore_cluster_disruption_budgets: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub soak_duration_override_per_stage: Option<SoakOverrides>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SoakOverrides {
    pub stage_overrides: BTreeMap<String, Seconds>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Operation {
    pub name: String,
    pub done: bool,
    pub error: Option<RpcStatus>,
    pub metadata: OperationMetadata,
    /// Outside Hub's schema, so nothing may depend on it.
    pub response: serde_json::Value,
}

impl Operation {
    pub fn id(&self) -> &str {
        last_segment(&self.name)
    }

    /// The id of the rollout that an upgrade made.
    pub fn rollout(&self) -> Option<&str> {
        let rollout = &self.response["rollout"];
        rollout.as_str().or(rollout["name"].as_str()).map(last_segment).filter(|id| !id.is_empty())
    }

    /// The sequence as a create or an update stored it.
    pub fn stored(&self) -> Option<Config> {
        Config::deserialize(&self.response).ok().filter(|config| !config.stages.is_empty())
    }

    /// Whether it is about this member of a collection, such as `rollouts`.
    pub fn targets(&self, collection: &str, id: &str) -> bool {
        self.metadata.target.ends_with(&format!("/{collection}/{id}"))
    }

    pub fn has_verb(&self, verb: &str) -> bool {
        self.metadata.verb.to_ascii_lowercase().starts_with(verb)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OperationMetadata {
    pub target: String,
    pub verb: String,
    pub create_time: Option<Timestamp>,
    pub end_time: Option<Timestamp>,
}
