//! Hub's JSON, and the specs that go with it.

use rollseq::{
    hub::{HubError, Reply},
    plan::owner_mark,
};
pub use serde_json::{Value, json};

pub const NOW: &str = "2027-01-04T12:00:00Z";
pub const V34: &str = "1.34.9-gke.2000";
pub const V35_LOW: &str = "1.35.2-gke.045000";
pub const V35: &str = "1.35.6-gke.1000";
pub const V36: &str = "1.36.1-gke.100";

/// A JSON merge patch.
pub fn merge(value: &mut Value, patch: &Value) {
    match (value.as_object_mut(), patch.as_object()) {
        (Some(fields), Some(changes)) => {
            for (key, change) in changes {
                match change {
                    Value::Null => drop(fields.remove(key)),
                    _ => merge(fields.entry(key).or_insert(Value::Null), change),
                }
            }
        }
        _ => *value = patch.clone(),
    }
}

pub fn merged(mut value: Value, patch: Value) -> Value {
    merge(&mut value, &patch);
    value
}

pub fn stage(project: &str, soak: &str) -> Value {
    json!({"fleetProjects": [format!("projects/{project}")], "soakDuration": soak})
}

pub fn spec() -> Value {
    json!({"project": "host", "stages": [stage("dev", "1h"), stage("prod", "1h")]})
}

/// What [`spec`] makes.
pub fn sequence() -> Value {
    json!({
        "name": "projects/host/locations/global/rolloutSequences/main",
        "uid": "uid-1",
        "createTime": "2027-01-01T00:00:00Z",
        "labels": {"rollseq-owner": owner_mark("default", "ops", "main")},
        "stages": [stage("dev", "3600s"), stage("prod", "3600s")],
        "operationalState": {"state": "ACTIVE"},
    })
}

/// A rollout, which starts as a person's regular one that is upgrading stage 1.
#[derive(Clone)]
pub struct Rollout(pub Value);

pub fn control_plane(id: &str, version: &str) -> Rollout {
    Rollout(json!({
        "name": format!("projects/host/locations/global/rollouts/{id}"),
        "versionUpgrade": {"type": "TYPE_CONTROL_PLANE", "desiredVersion": version},
        "intent": "REGULAR_UPGRADE",
        "trigger": "USER",
        "state": "RUNNING",
    }))
    .at(1, "RUNNING")
}

pub fn node(id: &str, version: &str) -> Rollout {
    control_plane(id, version).with(json!({"versionUpgrade": {"type": "TYPE_NODE_POOL"}}))
}

impl Rollout {
    pub fn with(self, patch: Value) -> Self {
        Self(merged(self.0, patch))
    }

    /// With this stage of two in this state.
    pub fn at(self, current: i32, state: &str) -> Self {
        let states =
            |number: i32| [("COMPLETED"), state, "PENDING"][usize::try_from((number - current).signum() + 1).unwrap()];
        self.with(json!({"stages": ([1, 2].map(|number| json!({"stageNumber": number, "state": states(number)})))}))
    }

    pub fn completed(self) -> Self {
        self.at(2, "COMPLETED").with(json!({"state": "COMPLETED"}))
    }

    pub fn cancelled(self, why: &str) -> Self {
        self.with(json!({"state": "CANCELLED", "stateReasonType": format!("CANCELLED_{why}")}))
    }

    pub fn cancelled_by_stage_edit(self) -> Self {
        self.cancelled("INCOMPATIBLE_ROLLOUT_SEQUENCE")
    }

    pub fn paused(self, by: &str) -> Self {
        self.at(1, "PAUSED").with(json!({"state": "PAUSED", "stateReasonType": format!("PAUSED_BY_{by}")}))
    }

    /// Done with stage 1, and waiting for stage 2.
    pub fn queued(self) -> Self {
        self.paused("GKE").with(json!({"stateReasonType": "PAUSED_WAITING_FOR_NEXT_STAGE"}))
    }

    pub fn mandatory(self) -> Self {
        self.with(json!({"intent": "END_OF_SUPPORT_ENFORCEMENT", "trigger": "GKE"}))
    }
}

pub fn error(status: u16, patch: Value) -> HubError {
    let body = json!({"error": merged(json!({"code": status, "message": "Hub says no"}), patch)});
    HubError::from_reply(&Reply { status, retry_after: None, body: body.to_string().into_bytes() })
}

pub fn http(status: u16) -> HubError {
    error(status, json!({}))
}

pub fn stage_1_is_taken() -> HubError {
    error(400, json!({"details": [{"violations": [{"type": "active_rollout_exists"}]}]}))
}
