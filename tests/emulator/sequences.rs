use serde_json::{Value, json};

use crate::driver::{Driver, refused, stage};

fn with_selector(text: &str) -> Value {
    json!({"stages": [stage("acme-dev", "0s")], "ignoredClustersSelector": {"labelSelector": text}})
}

#[test]
fn a_new_sequence_initializes_and_stays_locked_after_active() {
    let timings = json!({"operation": "10s", "initializing": "1m", "lock": "30s"});
    let mut hub = Driver::new(json!({"timings": timings}));
    let path = "rolloutSequences?rolloutSequenceId=main";
    let operation = hub.call("POST", path, Driver::three_stages()).unwrap();
    assert_eq!(operation["done"], false);
    assert_eq!(operation["metadata"]["verb"], "create");
    assert_eq!(operation["metadata"]["target"], hub.sequence()["name"]);
    for (wait, state) in [("0s", "INITIALIZING"), ("69s", "INITIALIZING"), ("1s", "ACTIVE"), ("29s", "ACTIVE")] {
        hub.advance(wait);
        assert_eq!(hub.sequence()["operationalState"]["state"], state);
        let error = refused(hub.try_upgrade("1.35", json!({})), "unable to queue the operation");
        assert_eq!(error["code"], 409);
    }
    hub.advance("1s");
    assert_eq!(hub.sequence()["targetControlPlaneVersion"], Value::Null);
    assert_eq!(hub.sequence()["createTime"], "2027-01-01T00:00:00.000000000Z");
    hub.upgrade("1.35", json!({}));
}

#[test]
fn bad_sequences_are_refused_and_leave_nothing() {
    let dev = |soak| stage("acme-dev", soak);
    let selected = |soak| {
        let mut stage = dev(soak);
        stage["clusterSelector"] = json!({"labelSelector": "has(resource.labels.a)"});
        stage
    };
    let month = "2592000s";
    let mut hub = Driver::new(json!({}));
    for (body, words) in [
        (json!({}), "1 to 15"),
        (json!({"stages": vec![dev("1s"); 16]}), "1 to 15"),
        (json!({"stages": [{"fleetProjects": ["projects/acme-dev"]}]}), "soak_duration: it is required"),
        (json!({"stages": [dev("1h")]}), "3600s"),
        (json!({"stages": [dev("-1s")]}), "3600s"),
        (json!({"stages": [dev("2592001s")]}), "30 days"),
        (json!({"stages": [selected(month), selected(month), selected(month), dev("1s")]}), "90 days"),
        (json!({"stages": [selected("1s")]}), "no selector"),
        (json!({"stages": [dev("1s"), dev("1s")]}), "no selector"),
        (json!({"stages": [{"fleetProjects": ["acme-dev"], "soakDuration": "1s"}]}), "projects/PROJECT"),
        (json!({"stages": [stage("acme-rollouts", "1s")]}), "NOT_FOUND"),
        (json!({"stages": [dev("1s")], "labels": {"Team": "a"}}), "invalid labels"),
        (json!({"stages": [dev("1s")], "labels": {"team": "a/b"}}), "invalid labels"),
        (json!({"stages": [{"name": "dev"}]}), "Unknown name"),
        (json!({"stages": "all"}), "Invalid JSON payload"),
        (json!("not JSON"), "must be a message"),
        (with_selector("resource.labels.a =="), "label_selector"),
        (with_selector("resource.label.a == 'b'"), "undefined field"),
        (with_selector("labels.a == 'b'"), "Undeclared"),
        (with_selector("1 + 1"), "condition"),
        (with_selector(""), "label_selector"),
        (with_selector(&format!("{}true{}", "(".repeat(900), ")".repeat(900))), "label_selector"),
        (with_selector(&format!("{}1", "1+".repeat(1000))), "label_selector"),
    ] {
        refused(hub.try_create(body), words);
    }
    let path = "rolloutSequences?rolloutSequenceId=Main";
    refused(hub.call("POST", path, Driver::three_stages()), "RFC 1034");
    refused(hub.try_get("/v1/projects/acme-dev/locations/us/rollouts"), "global");
    assert_eq!(hub.get("rolloutSequences"), json!({}));
}

#[test]
fn a_project_has_one_sequence_and_a_fleet_is_in_one() {
    let mut hub = Driver::ready(json!({}));
    refused(hub.try_create(Driver::three_stages()), "ALREADY_EXISTS");
    let staging = json!({"stages": [stage("acme-staging", "1s")]});
    let second = "rolloutSequences?rolloutSequenceId=second";
    refused(hub.call("POST", second, staging), "FAILED_PRECONDITION");
    let elsewhere = format!("/v1/projects/acme-dev/locations/global/{second}");
    refused(hub.call("POST", &elsewhere, Driver::three_stages()), "another rollout sequence");
    hub.write("DELETE", "rolloutSequences/main", Value::Null).unwrap();
    hub.call("POST", &elsewhere, Driver::three_stages()).unwrap();
}

#[test]
fn selectors_are_cel_and_a_missing_key_does_not_match() {
    for (selector, left) in [
        ("resource.labels.ignored == 'true'", 2),
        ("resource.labels.ignored", 2),
        ("resource.labels['ignored'] in ['true', 'yes']", 2),
        ("resource.labels.ignored != 'true'", 3),
        ("!(has(resource.labels.ignored) && resource.labels.ignored == 'true')", 1),
    ] {
        let mut hub = Driver::new(json!({}));
        hub.create(with_selector(selector));
        let sequence = hub.hub.projects()[0].sequence.as_ref().unwrap();
        assert_eq!(sequence.assignment.len(), left, "{selector}");
    }
}

#[test]
fn an_update_changes_what_is_masked_and_clears_what_is_absent() {
    let mut hub = Driver::ready(json!({}));
    let before = hub.sequence();
    let body = json!({"display_name": "Main", "labels": {"a": "b"}});
    let path = "rolloutSequences/main?updateMask=display_name,ignored_clusters_selector";
    let after = hub.write("PATCH", path, body).unwrap();
    assert_eq!(after["displayName"], "Main");
    assert_eq!([&after["labels"], &after["ignoredClustersSelector"]], [&Value::Null; 2]);
    assert_eq!([&after["stages"], &after["uid"]], [&before["stages"], &before["uid"]]);
    assert_ne!(after["etag"], before["etag"]);
    refused(hub.try_update("uid", json!("1")), "update_mask");
}

#[test]
fn an_empty_scope_is_not_an_absent_one() {
    let mut hub = Driver::ready(json!({}));
    let effective = "/effectiveAutoUpgradeConfig/rolloutCreationScope/upgradeTypes/3";
    assert_eq!(hub.sequence()["autoUpgradeConfig"], Value::Null);
    assert!(hub.sequence().pointer(effective).is_some());
    hub.update("autoUpgradeConfig", json!({"rolloutCreationScope": {"upgradeTypes": []}}));
    assert_eq!(hub.sequence()["autoUpgradeConfig"], json!({"rolloutCreationScope": {}}));
    assert!(hub.sequence().pointer(effective).is_none());
}

#[test]
fn a_stage_edit_cancels_rollouts_and_a_soak_edit_reaches_them() {
    let mut hub = Driver::ready(json!({}));
    let id = hub.upgrade("1.35", json!({}));
    let mut stages = Driver::three_stages()["stages"].take();
    stages[0] = stage("100000000002", "1s");
    hub.update("stages", stages.clone());
    assert_eq!(hub.progress(&id), "RUNNING: COMPLETED SOAKING PENDING");
    stages[1]["clusterSelector"]["labelSelector"] = "has(resource.labels.canary)".into();
    hub.update("stages", stages);
    assert!(hub.progress(&id).starts_with("CANCELLED_INCOMPATIBLE_ROLLOUT_SEQUENCE"));
    assert_eq!(hub.effects("rolloutCancelled")[0]["reason"], "sequenceEdited");
}

#[test]
fn ignoring_a_cluster_spares_it_or_cancels() {
    for (cancels, state, target) in [(false, "COMPLETED", "REMOVED"), (true, "CANCELLED", "PENDING")] {
        let mut hub = Driver::switched("ignoredSelectorEditCancels", cancels);
        let id = hub.upgrade("1.35", json!({}));
        hub.update("ignoredClustersSelector", json!({"labelSelector": "resource.labels.canary"}));
        hub.advance("1d");
        assert_eq!(hub.rollout(&id)["state"], state);
        assert_eq!(hub.target(&id, "prod-canary")["state"], target);
    }
}

#[test]
fn deleting_a_sequence_cancels_its_rollouts() {
    for (removes, listed) in [(false, 1), (true, 0)] {
        let mut hub = Driver::switched("deleteRemovesRollouts", removes);
        let uid = hub.sequence()["uid"].take();
        hub.upgrade("1.35", json!({}));
        hub.write("DELETE", "rolloutSequences/main", Value::Null).unwrap();
        refused(hub.try_get("rolloutSequences/main"), "NOT_FOUND");
        assert_eq!(hub.effects("rolloutCancelled")[0]["reason"], "sequenceDeleted");
        hub.create(Driver::three_stages());
        assert_ne!(hub.sequence()["uid"], uid);
        assert_eq!(hub.sequence()["targetControlPlaneVersion"], Value::Null);
        assert_eq!(hub.rollouts().len(), listed);
    }
}

#[test]
fn the_state_follows_the_fleets() {
    let mut hub = Driver::ready(json!({}));
    let expect = |hub: &mut Driver, state: &str, reasons: Value| {
        let found = &hub.sequence()["operationalState"];
        assert_eq!((&found["state"], &found["reasons"]), (&json!(state), &reasons));
    };
    hub.control("fleet", json!({"project": "acme-dev", "exists": false}));
    expect(&mut hub, "ERROR", json!(["FLEET_DELETED_ERROR", "EMPTY_STAGE_WARNING"]));
    refused(hub.try_upgrade("1.35", json!({})), "state ERROR");
    hub.control("fleet", json!({"project": "acme-dev", "exists": true}));
    expect(&mut hub, "ACTIVE", Value::Null);
    hub.control("projects", json!({"id": "acme-dev", "clusters": [{"name": "new", "channel": "RAPID"}]}));
    expect(&mut hub, "WARNING", json!(["MIXED_RELEASE_CHANNELS_WARNING"]));
    hub.update("ignoredClustersSelector", json!({"labelSelector": "true"}));
    expect(&mut hub, "WARNING", json!(["EMPTY_STAGE_WARNING", "NO_CLUSTERS_IN_SEQUENCE"]));
}

#[test]
fn switches_respell_and_reorder_the_read_back() {
    let fleets = ["projects/acme-dev", "projects/acme-prod"];
    for (switch, expected) in [
        ("etagHonoured", fleets),
        ("listsReordered", [fleets[1], fleets[0]]),
        ("projectsAsNumbers", ["projects/100000000002", "projects/100000000004"]),
    ] {
        let mut hub = Driver::switched(switch, true);
        hub.update("stages", json!([{"fleetProjects": fleets, "soakDuration": "1s"}]));
        assert_eq!(hub.sequence()["stages"][0]["fleetProjects"], json!(expected));
        let numbered = hub.sequence()["name"].to_string().contains("100000000001");
        assert_eq!(numbered, switch == "projectsAsNumbers");
    }
}

#[test]
fn a_stale_etag_is_refused_only_when_honoured() {
    for honoured in [false, true] {
        let mut hub = Driver::switched("etagHonoured", honoured);
        let body = json!({"displayName": "Main", "etag": hub.sequence()["etag"]});
        hub.write("PATCH", "rolloutSequences/main", body.clone()).unwrap();
        hub.advance("1m");
        assert_eq!(hub.write("PATCH", "rolloutSequences/main", body).is_err(), honoured);
    }
}

#[test]
fn switches_change_what_follows_an_update() {
    for (switch, state) in [
        ("etagHonoured", json!("INITIALIZING")),
        ("stateAbsentWhileInitializing", Value::Null),
        ("onlyStageEditsInitialize", json!("ACTIVE")),
    ] {
        let mut hub = Driver::switched(switch, true);
        hub.try_update("displayName", json!("Main")).unwrap();
        assert_eq!(hub.sequence()["operationalState"]["state"], state);
    }
}
