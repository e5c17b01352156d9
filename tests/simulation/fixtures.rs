//! The stages, gates and events that random and written stories share.

use std::time::Duration;

use rollseq::api::{ClusterSelector, ExitGate, Stage};
use serde_json::{Value, json};

use crate::{
    events::{Event, PROVIDER},
    model::{self, NAME, seconds},
};

/// `canary` is the part of the prod fleet that a selector takes.
pub fn stage(fleets: &str, soak: Duration) -> Stage {
    let canary = fleets == "canary";
    Stage {
        fleet_projects: fleets
            .replace("canary", "prod")
            .split(' ')
            .map(|name| format!("projects/acme-{name}"))
            .collect(),
        cluster_selector: canary.then(|| selector("canary")),
        soak_duration: seconds(soak),
        ..Stage::default()
    }
}

pub fn selector(label: &str) -> ClusterSelector {
    ClusterSelector { label_selector: format!("resource.labels.{label} == 'true'") }
}

pub fn gate(approval: bool, checked: bool, poll: Duration) -> ExitGate {
    let check = json!({
        "name": "errors", "provider": PROVIDER, "query": "errors", "max": 1,
        "interval": seconds(poll), "failureLimit": 2,
    });
    let checks = checked.then(|| serde_json::from_value(check).unwrap());
    ExitGate { approval, checks: checks.into_iter().collect(), fail_open_after: Some(seconds(poll * 4)) }
}

pub fn stages_on_hub(stages: &[Stage]) -> Value {
    let on_hub = |stage: &Stage| {
        let soak = seconds(model::soak_on_hub(stage));
        json!({"fleetProjects": stage.fleet_projects, "clusterSelector": stage.cluster_selector, "soakDuration": soak})
    };
    stages.iter().map(on_hub).collect()
}

/// A person makes the sequence.
pub fn create(stages: &[Stage], labels: Value) -> Event {
    let body = json!({"stages": stages_on_hub(stages), "labels": labels});
    Event::Gcloud("POST", format!("rolloutSequences?rolloutSequenceId={NAME}"), body)
}

/// Two flags that change nothing here let Hub's side tell an action's request, and one with `bypassHolds`.
pub fn upgrade_action(mut upgrade: Value) -> Event {
    upgrade["ignoreMaintenancePolicies"] = json!(true);
    upgrade["ignoreClusterDisruptionBudgets"] = json!(upgrade["bypassHolds"] == true);
    Event::Act(json!({"upgrade": upgrade}))
}
