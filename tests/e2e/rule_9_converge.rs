//! Rule 9: converge, then go quiet. `faults.rs` adds quotas and tokens.

use std::time::Duration;

use crate::{scene::*, support::*};

under_each_answer!(
    one_change_costs_one_write, outside_changes_are_repaired, at_rest_nothing_is_written;
    {
        usual: {},
        other: {
            "projectsAsNumbers": true, "listsReordered": true, "etagHonoured": true, "deleteRemovesRollouts": true,
            "stateAbsentWhileInitializing": true, "listOrder": "shuffled", "unknownFields": true, "unknownEnums": true,
            "stageEndTimeAbsent": true
        },
    }
);

fn one_change_costs_one_write(switches: Value) {
    let scene = Scene::start(switches);
    scene.hub.control("timings", json!({"sequenceReadDelay": "1s"}));
    let stages = |soak| {
        json!([
            {"fleetProjects": ["acme-staging", "projects/acme-dev"], "soakDuration": soak},
            {"fleetProjects": ["100000000004"], "soakDuration": "1d12h"},
        ])
    };
    let scope = |types| json!({"rolloutCreationScope": {"upgradeTypes": types}});
    scene.create(json!({
        "stages": stages("90m"), "displayName": "Main", "labels": {"a": "1", "b": "2"},
        "autoUpgradeConfig": scope(json!(["NODE_PATCH", "CONTROL_PLANE_MINOR"])),
    }));
    scene.edit(json!({"stages": stages("1h30m")}));
    assert_eq!(scene.verbs(), ["create"]);

    scene.edit(json!({"stages": stages("2h"), "labels": {"a": null}, "autoUpgradeConfig": scope(json!([]))}));
    let sequence = scene.hub.person().sequence().unwrap();
    assert_eq!((&sequence["labels"]["a"], &sequence["labels"]["b"]), (&Value::Null, &json!("2")));
    assert_eq!(sequence["autoUpgradeConfig"]["rolloutCreationScope"], json!({}));

    scene.edit(json!({"displayName": null, "autoUpgradeConfig": null}));
    let sequence = scene.hub.person().sequence().unwrap();
    assert_eq!((&sequence["displayName"], &sequence["autoUpgradeConfig"]), (&Value::Null, &Value::Null));
    scene.assert_quiet();
    assert_eq!(scene.verbs(), ["create", "update", "update"]);
}

fn outside_changes_are_repaired(switches: Value) {
    let scene = Scene::start(switches);
    let first = scene.create(json!({"displayName": "Main", "labels": {"team": "platform"}}));
    let person = scene.hub.person();
    let mut wanted = person.sequence().unwrap();
    let labels = merged(wanted["labels"].clone(), json!({"team": "other", "theirs": "kept"}));
    person.update("main", json!({"displayName": "Drift", "labels": labels, "stages": hub_stages(&["prod", "dev"])}));
    wanted["labels"]["theirs"] = "kept".into();
    until("the drift is repaired", || {
        let sequence = person.sequence().unwrap();
        ["displayName", "labels", "stages"].iter().all(|field| sequence[field] == wanted[field])
    });
    scene.wait_ready("main");

    person.delete("main");
    scene.wait_status("main", "it is made again", |status| {
        is_true(status, "Ready") && status["hub"]["uid"] != first["hub"]["uid"]
    });
    assert_eq!(scene.verbs(), ["create", "update", "create"]);
}

/// The object's version, and how many Events it has.
fn kubernetes_state(scene: &Scene) -> (Value, usize) {
    (scene.get("main")["metadata"]["resourceVersion"].take(), scene.events("main").len())
}

fn at_rest_nothing_is_written(switches: Value) {
    let mut scene = Scene::start(switches);
    scene.create(json!({"minControlPlaneVersion": "1.35", "minNodeVersion": "1.35", "deletionPolicy": "Delete"}));
    let soaking = |rollout: &Value| rollout["stages"][0]["state"] == "SOAKING";
    scene.wait_status("main", "both rollouts soak", |status| items(&status["rollouts"]).iter().all(soaking));
    scene.assert_quiet();
    let before = kubernetes_state(&scene);

    // A write that changes nothing leaves no trace, unless it is forbidden.
    let role = format!("/apis/rbac.authorization.k8s.io/v1/clusterroles/rollseq-{}-operator", scene.name);
    let read_only = json!({"rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]});
    scene.cluster.request(Method::PATCH, &role, Some(&read_only)).json();
    scene.operator.restart();
    scene.assert_quiet();
    assert_eq!(kubernetes_state(&scene), before);
    assert!(!scene.operator.log().contains("forbidden"));

    // Nor does it write to Hub what it could not record.
    let writes = scene.hub.writes();
    scene.patch_spec("main", json!({"displayName": "New"}));
    scene.operator.wait_for("a write is forbidden", |log| log.contains("forbidden").then_some(()));
    scene.assert_quiet();
    assert_eq!(scene.hub.writes(), writes);
}

#[test]
fn a_lasting_error_is_written_once_though_its_text_changes() {
    let scene = Scene::ready(json!({}));
    for (verb, status, edit, kind, reason) in [
        ("get", 403, json!({}), "Stalled", "PermissionDenied"),
        ("listRollouts", 503, json!({}), "Reconciling", "HubUnavailable"),
        ("update", 400, json!({"displayName": "Refused"}), "Stalled", "HubRefused"),
        ("update", 503, json!({"displayName": "Unclear"}), "Reconciling", "HubUnavailable"),
        ("upgrade", 400, json!({"minControlPlaneVersion": "1.35"}), "Stalled", "HubRefused"),
    ] {
        scene.hub.fault(json!({"verb": verb, "error": {"status": status, "changingText": true}}));
        scene.patch_spec("main", edit);
        assert_says(&scene.wait_reason("main", kind, reason), &["injected fault"]);
        let more_tries = |count| scene.wait_for_requests(verb, scene.hub.requests_to(verb).len() + count);
        more_tries(2);
        let (before, conditions) = (kubernetes_state(&scene), scene.status("main")["conditions"].take());
        more_tries(2);
        assert_eq!(scene.status("main")["conditions"], conditions);
        assert_eq!(kubernetes_state(&scene).1, before.1, "Events for {verb}");
        // Rule 3 records each send of an upgrade.
        assert!(verb == "upgrade" || kubernetes_state(&scene) == before, "status was written for {verb}");
        scene.hub.clear_faults();
        scene.wait_ready("main");
    }
}

#[test]
fn retries_back_off_and_honour_a_hint() {
    let scene = Scene::with_flags(json!({}), &["--resync=1h"]);
    scene.hub.fault(json!({"verb": "create", "times": 2, "error": {"status": 409, "code": "ABORTED"}}));
    scene.hub.fault(json!({"verb": "update", "times": 1, "error": {"status": 429, "retryInfo": "2s"}}));
    scene.create(json!({}));
    scene.edit(json!({"displayName": "New"}));
    let (creates, updates) = (scene.hub.requests_to("create"), scene.hub.requests_to("update"));
    // From the first read, since a send may be late on a busy machine and its successor on time.
    assert!(gap(&scene.hub.requests()[0], &creates[2]) > Duration::from_secs(2));
    assert!(gap(&updates[0], &updates[1]) >= Duration::from_secs(2));
}
