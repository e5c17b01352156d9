//! `RolloutSequence`: what a platform team writes.

use std::collections::BTreeMap;

use kube::{CustomResource, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{SequenceStatus, UpgradeType, Version, schema};

/// The order in which fleets upgrade, and the lowest version that they may run.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "rollseq.dev",
    version = "v1alpha1",
    kind = "RolloutSequence",
    doc = "A rollout sequence on GKE Hub, kept equal to this spec.",
    namespaced,
    shortname = "rseq",
    category = "rollseq",
    status = "SequenceStatus",
    derive = "PartialEq",
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"),
    printcolumn(name = "State", type_ = "string", json_path = ".status.operationalState.state"),
    printcolumn(name = "Control plane", type_ = "string", json_path = ".status.targetVersions.controlPlane"),
    printcolumn(name = "Node", type_ = "string", json_path = ".status.targetVersions.node"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].reason"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(
        name = "Held",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Held\")].reason",
        priority = "1"
    ),
    printcolumn(
        name = "Message",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].message",
        priority = "1"
    )
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.rolloutSequenceId) == has(oldSelf.rolloutSequenceId)",
    "message": "rolloutSequenceId cannot be added or removed; create a new object for another sequence",
}]))]
pub struct SequenceSpec {
    /// The host project, which holds the sequence, such as acme-rollouts. It cannot be changed.
    #[schemars(with = "schema::HostProject")]
    pub project: String,

    /// The sequence's id on Hub. Default: metadata.name. It cannot be changed, added or removed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<schema::SequenceId>")]
    pub rollout_sequence_id: Option<String>,

    /// A name for people, shown in the Google Cloud console.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub display_name: Option<String>,

    /// Labels for the sequence on Hub. A key removed here goes from Hub. Labels set by others stay.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, schema::LabelValue>", extend(
        "maxProperties" = 63,
        "x-kubernetes-validations" = [{
            "rule": r"self.all(key, key.matches(r'^[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{N}_-]*$') && key.matches('^.{1,63}$'))",
            "message": "keys must be up to 63 lower-case letters, digits, hyphens and underscores, and start with a letter, such as team",
        }],
    ))]
    pub labels: BTreeMap<String, String>,

    /// The stages, in the order in which they upgrade. A cluster belongs to the first that matches
    /// it. Hub cancels every active rollout when stages, their projects or their selectors change,
    /// so such an edit waits; see cancelForStageChange.
    #[schemars(length(min = 1, max = 15))]
    pub stages: Vec<Stage>,

    /// Clusters that no rollout of this sequence touches.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ignored_clusters_selector: Option<ClusterSelector>,

    /// Which upgrades GKE starts by itself. Default: all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub auto_upgrade_config: Option<AutoUpgradeConfig>,

    /// The lowest control plane version, in quotes: "1.35", "1.35.6" or "1.35.6-gke.1000". When it
    /// exceeds Hub's target, one rollout starts. Lowering it stops nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<schema::AnyVersion>")]
    pub min_control_plane_version: Option<String>,

    /// The lowest node version, written as minControlPlaneVersion is. It waits for the control
    /// plane's target to cover it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<schema::AnyVersion>")]
    pub min_node_version: Option<String>,

    /// Ids of the rollouts that a stage edit may cancel. It goes ahead when all active ones are here.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<schema::RolloutId>", length(max = 64))]
    pub cancel_for_stage_change: Vec<String>,

    /// Take over a sequence that has no owner, provided that it already equals this spec.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub adopt: bool,

    /// What deleting this object does. Abandon, the default, keeps the sequence. Delete removes it,
    /// which cancels its rollouts and returns its clusters to unsequenced auto-upgrades.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub deletion_policy: DeletionPolicy,

    /// Read Hub and list what would change in status.pendingChanges, but write nothing to it.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub observe_only: bool,

    /// Pause every rollout, present and future, and hold the upgrades that minimums ask for.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub pause_rollouts: bool,

    /// Cancel every rollout whose version matches an entry, such as "1.34.10", GKE's own included.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<schema::AnyVersion>", length(max = 100))]
    pub blocked_versions: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Stage {
    /// A name for people, unique in the sequence. It is not sent to Hub.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<schema::Name>")]
    pub name: Option<String>,

    /// The fleets' projects: projects/acme-dev, a bare id, or a project number in quotes.
    #[schemars(with = "Vec<schema::FleetProject>", length(min = 1, max = 100))]
    pub fleet_projects: Vec<String>,

    /// Takes only some clusters of the fleets. Each fleet then needs a later stage without one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster_selector: Option<ClusterSelector>,

    /// How long a version stays here once its clusters are done: 30s, 2h, 1d12h. At most 30d, and
    /// 90d over all stages.
    #[schemars(with = "schema::Duration")]
    pub soak_duration: String,

    /// What a version needs, besides the soak, to leave this stage. Not on the last stage.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_gate: Option<ExitGate>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterSelector {
    /// CEL over a cluster's resource labels, such as resource.labels.canary == 'true'.
    #[schemars(length(min = 1, max = 2048))]
    pub label_selector: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AutoUpgradeConfig {
    /// Limits the rollouts that GKE creates. Mandatory ones happen regardless.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollout_creation_scope: Option<RolloutCreationScope>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RolloutCreationScope {
    /// The kinds of upgrade that GKE may start. An empty list means none.
    #[schemars(length(max = 4))]
    pub upgrade_types: Vec<AutoUpgradeType>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum AutoUpgradeType {
    ControlPlaneMinor,
    ControlPlanePatch,
    NodeMinor,
    NodePatch,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    #[default]
    Abandon,
    Delete,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExitGate {
    /// Each rollout needs an approve action for this stage. It may come early.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub approval: bool,

    /// PromQL queries that must be in range.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 10))]
    pub checks: Vec<Check>,

    /// How long past its soak the stage still holds while the operator is down. It is added to the
    /// soak on Hub, and counts towards Hub's limits. Default: 7d. At least 1h.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<schema::Duration>")]
    pub fail_open_after: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.min) || has(self.max)",
    "message": "needs min, max or both, such as max: 1",
}]))]
pub struct Check {
    /// A name for people, unique in the gate.
    #[schemars(with = "schema::Name")]
    pub name: String,

    /// One of the metricProviders in the operator's configuration.
    #[schemars(with = "schema::Name")]
    pub provider: String,

    /// An instant PromQL query. Every series that it returns must be in range.
    #[schemars(length(min = 1, max = 2048))]
    pub query: String,

    /// The lowest value that passes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min: Option<f64>,

    /// The highest value that passes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max: Option<f64>,

    /// The time between queries. Default: 1m.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<schema::Duration>")]
    pub interval: Option<String>,

    /// How many breaches in a row pause the rollout until a resume action. Default: 3.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1000))]
    pub failure_limit: Option<i32>,
}

impl RolloutSequence {
    /// The sequence's id on Hub.
    pub fn sequence_id(&self) -> String {
        self.spec.rollout_sequence_id.clone().unwrap_or_else(|| self.name_any())
    }
}

impl SequenceSpec {
    pub fn minimum(&self, kind: UpgradeType) -> Option<Version> {
        let text = match kind {
            UpgradeType::ControlPlane => &self.min_control_plane_version,
            UpgradeType::Node => &self.min_node_version,
        };
        Version::parse(text.as_deref()?)
    }

    pub fn blocked(&self) -> impl Iterator<Item = Version> {
        self.blocked_versions.iter().filter_map(|entry| Version::parse(entry))
    }

    /// The entry of `blockedVersions` that `version` is, or could resolve to.
    pub fn blocks(&self, version: &Version) -> Option<Version> {
        self.blocked().find(|entry| entry.overlaps(version))
    }
}

/// A project's id or number, with or without `projects/` before it.
pub fn bare_project(project: &str) -> &str {
    project.strip_prefix("projects/").unwrap_or(project)
}
