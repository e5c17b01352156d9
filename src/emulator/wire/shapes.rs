//! Which fields each message has.

use serde_json::{Map, Value};

use super::camel_case;

/// A list has the shape of its items.
#[derive(Clone, Copy)]
pub enum Shape {
    Scalar,
    Any,
    Message(&'static str),
    /// With the message that its values are, or `""` for scalars.
    Map(&'static str),
}

/// `name` is a scalar, `name:M` a message, `name:*M` a map, and `name:?` anything.
fn fields(message: &str) -> &'static str {
    match message {
        "Sequence" => {
            "name displayName uid etag createTime updateTime deleteTime labels:* stages:Stage \
             ignoredClustersSelector:Selector autoUpgradeConfig:Auto effectiveAutoUpgradeConfig:Auto \
             operationalState:State computedReleaseChannel targetControlPlaneVersion \
             targetNodeVersion lastQualifiedControlPlaneVersion lastQualifiedNodeVersion"
        }
        "Stage" => "fleetProjects clusterSelector:Selector soakDuration",
        "Selector" => "labelSelector",
        "Auto" => "rolloutCreationScope:Scope enforcedRollouts:*",
        "Scope" => "upgradeTypes",
        "State" => "state reasons stateChangeTime",
        "Rollout" => {
            "name displayName uid etag createTime updateTime completeTime deleteTime labels:* \
             rolloutSequence state stateReason stateReasonType intent trigger prioritized \
             ignoreMaintenancePolicies ignoreClusterDisruptionBudgets stageSoakDurationOverrides:* \
             versionUpgrade:VersionUpgrade stages:RolloutStage membershipStates:*Membership"
        }
        "VersionUpgrade" => "type desiredVersion",
        "RolloutStage" => "stageNumber state startTime endTime soakDuration fleetProjects clusterSelector:Selector",
        "Membership" => "stageAssignment lastUpdateTime targets:Target",
        "Target" => "cluster nodePool operation state reason",
        "Operation" => "name done metadata:? response:? error:Status",
        "Status" => "code message details:?",
        "Sequences" => "rolloutSequences:Sequence nextPageToken",
        "Rollouts" => "rollouts:Rollout nextPageToken",
        "Operations" => "operations:Operation nextPageToken unreachable",
        "Upgrade" => {
            "upgradeType version force patchOnly prioritized ignoreMaintenancePolicies \
             ignoreClusterDisruptionBudgets soakDurationOverrideAllStages \
             soakDurationOverridePerStage:PerStage"
        }
        "PerStage" => "stageOverrides:*",
        "Resume" => "scheduleOffset validateOnly",
        "ForceComplete" => "stageNumber",
        _ => "",
    }
}

impl Shape {
    fn written(text: &'static str) -> Self {
        match (text, text.strip_prefix('*')) {
            (_, Some(values)) => Self::Map(values),
            ("", _) => Self::Scalar,
            ("?", _) => Self::Any,
            (message, _) => Self::Message(message),
        }
    }

    /// A field's name as replies spell it, and its shape.
    pub fn child(self, name: &str) -> Option<(String, Self)> {
        match self {
            Self::Scalar => None,
            Self::Any => Some((name.to_owned(), Self::Any)),
            Self::Map(values) => Some((name.to_owned(), Self::written(values))),
            Self::Message(message) => {
                let name = camel_case(name);
                let (_, shape) = (fields(message).split(' '))
                    .map(|field| field.split_once(':').unwrap_or((field, "")))
                    .find(|(field, _)| *field == name && !name.is_empty())?;
                Some((name, Self::written(shape)))
            }
        }
    }

    /// The value with its fields in camel case and its nulls gone.
    pub fn normalize(self, value: &Value, at: &str) -> Result<Value, String> {
        match value {
            Value::Array(items) => items.iter().map(|item| self.normalize(item, at)).collect(),
            Value::Object(entries) => {
                let mut known = Map::new();
                for (key, value) in entries {
                    let (name, shape) =
                        self.child(key).ok_or_else(|| format!("Unknown name {key:?} at '{at}': Cannot find field."))?;
                    if !value.is_null() {
                        known.insert(name, shape.normalize(value, key)?);
                    }
                }
                Ok(known.into())
            }
            scalar => Ok(scalar.clone()),
        }
    }
}
