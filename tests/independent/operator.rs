//! The real operator beside gcloud, and its requests against the discovery document.

use std::collections::BTreeSet;

use crate::{
    gcloud::{assert_journal_fits, instant_hub},
    support::*,
};

#[test]
fn gcloud_reads_what_the_operator_made() {
    let rig = Rig::with_hub(instant_hub());
    let _operator = rig.operator().start();
    rig.apply_sample("canary");
    rig.patch_spec("canary", json!({"minControlPlaneVersion": "1.35"}));
    let status = rig.wait_ready("canary");

    let gcloud = Gcloud::new(&rig.hub);
    let sequence = gcloud.json("rolloutsequences describe canary");
    assert_eq!(sequence["uid"], status["hub"]["uid"]);
    assert_eq!(sequence["displayName"], "Canary, then the rest");
    assert_eq!(sequence["labels"]["team"], "platform");
    let canary = json!({"labelSelector": "resource.labels.canary == 'true'"});
    let stages = json!([
        {"fleetProjects": ["projects/acme-prod"], "clusterSelector": canary, "soakDuration": "7200s"},
        {"fleetProjects": ["projects/acme-prod"], "soakDuration": "86400s"},
    ]);
    assert_eq!(sequence["stages"], stages);
    assert_eq!(id(&gcloud.json("rollouts list")[0]), status["rollouts"][0]["id"]);
}

#[test]
fn the_operator_adopts_what_gcloud_made() {
    let rig = Rig::with_hub(instant_hub());
    let gcloud = Gcloud::new(&rig.hub);
    let create = "rolloutsequences create main --stage-config=stages.yaml --labels=team=platform --display-name=Main \
                  --ignored-clusters-selector=has(resource.labels.ignored) --auto-rollout-scope=none";
    gcloud.run(create).ok();
    gcloud.run("rolloutsequences upgrade main --control-plane-version=1.35").ok();

    let _operator = rig.operator().start();
    let canary = json!({"labelSelector": "resource.labels.canary == 'true'"});
    let spec = json!({
        "project": HOST_PROJECT, "adopt": true, "displayName": "Main", "minControlPlaneVersion": "1.35",
        "stages": [
            {"fleetProjects": ["acme-dev"], "soakDuration": "1h"},
            {"fleetProjects": ["acme-prod"], "soakDuration": "2h", "clusterSelector": canary},
            {"fleetProjects": ["acme-prod"], "soakDuration": "1d"},
        ],
        "ignoredClustersSelector": {"labelSelector": "has(resource.labels.ignored)"},
        "autoUpgradeConfig": {"rolloutCreationScope": {"upgradeTypes": []}},
    });
    rig.apply_spec("main", spec);
    let status = rig.wait_ready("main");
    assert_eq!(status["hub"]["labels"]["team"], "platform");
    assert_eq!(status["rollouts"][0]["state"], "RUNNING");
    let verbs: Vec<_> = rig.hub.writes().iter().map(|write| write["verb"].clone()).collect();
    assert_eq!(verbs, ["create", "upgrade", "update"]);
}

#[test]
fn every_request_of_the_operator_fits_the_discovery_document() {
    let rig = Rig::with_hub(instant_hub());
    rig.hub.control("switches", json!({"maxPageSize": 1}));
    let _operator = rig.operator().start();
    let edit = |fields| {
        rig.patch_spec("canary", fields);
        rig.wait_ready("canary");
    };
    let act = |name: &str, verb: &str, act: Value| {
        let action = format!("action/{name}");
        rig.apply_spec(&action, json!({"sequence": "canary", "expiresAt": in_an_hour(), verb: act}));
        rig.wait_ready(&action)["rollout"].take()
    };
    rig.apply_sample("canary");
    rig.wait_ready("canary");
    edit(json!({
        "displayName": null, "labels": {"tier": "one"}, "deletionPolicy": "Delete",
        "stages": [{"fleetProjects": ["acme-dev"], "soakDuration": "1d"}, {"fleetProjects": ["acme-prod"], "soakDuration": "0s"}],
        "ignoredClustersSelector": {"labelSelector": "has(resource.labels.ignored)"},
        "autoUpgradeConfig": {"rolloutCreationScope": {"upgradeTypes": []}},
    }));
    // The second is forced over the first.
    edit(json!({"minControlPlaneVersion": "1.34"}));
    edit(json!({"minControlPlaneVersion": "1.35"}));
    let emergency = json!({
        "type": "NODE", "version": "1.34.9-gke.2100", "patchOnly": true, "prioritized": true, "soakDuration": "1h",
        "ignoreMaintenancePolicies": true, "ignoreClusterDisruptionBudgets": true,
    });
    let rollout = act("patch", "upgrade", emergency);
    for verb in ["pause", "resume", "cancel"] {
        act(verb, verb, json!({"rollout": rollout}));
    }
    let upgrade = json!({"type": "NODE", "version": "1.34.10-gke.1000", "stageSoakDurations": {"2": "10m"}});
    act("skip", "forceCompleteStage", json!({"rollout": act("nodes", "upgrade", upgrade), "stage": 1}));
    rig.delete("canary");
    rig.wait_gone("canary");

    assert_journal_fits(&rig.hub);
    let requests = rig.hub.requests();
    let verbs: BTreeSet<_> = requests.iter().filter_map(|request| request["verb"].as_str()).collect();
    let all = "create get update delete upgrade getRollout listRollouts pause resume cancel forceCompleteStage \
               getOperation listOperations";
    assert_eq!(verbs, all.split(' ').collect());
    let sent =
        |part: &str| requests.iter().any(|request| format!("{}{}", request["query"], request["body"]).contains(part));
    assert!(["\"force\":true", "pageToken", "etag", "stageOverrides"].into_iter().all(sent));
}
