use serde_json::{Value, json};

use crate::driver::{Driver, NEWEST, refused};

fn node() -> Value {
    json!({"upgradeType": "NODE"})
}

#[test]
fn aliases_resolve_to_the_highest_version_by_number() {
    for (alias, version) in [
        ("1.35", NEWEST),
        ("latest", NEWEST),
        ("1.34", "1.34.10-gke.1000"),
        ("1.34.9", "1.34.9-gke.2100"),
        ("1.35.2", "1.35.2-gke.045000"),
        ("1.35.2-gke.045000", "1.35.2-gke.045000"),
    ] {
        let mut hub = Driver::ready(json!({}));
        hub.upgrade(alias, json!({}));
        assert_eq!(hub.sequence()["targetControlPlaneVersion"], version);
    }
}

#[test]
fn bad_upgrades_are_refused() {
    let mut hub = Driver::ready(json!({}));
    for version in ["1.3", "1.36", "1", "v1.35", "1.35.6-gke.1", "1.35.6.1000", ""] {
        refused(hub.try_upgrade(version, json!({})), "invalid version");
    }
    let per_stage = json!({"stageOverrides": {"4": "1s"}});
    for (options, words) in [
        (json!({"upgradeType": "NODES"}), "NODES"),
        (json!({"requestId": "1"}), "Unknown name"),
        (json!({"soakDurationOverrideAllStages": "2592001s"}), "30 days"),
        (json!({"soakDurationOverridePerStage": per_stage}), "no stage 4"),
    ] {
        refused(hub.try_upgrade("1.35", options), words);
    }
    assert!(hub.rollouts().is_empty());
}

#[test]
fn a_faster_channel_lends_patches_but_not_minors() {
    let channels = json!({"REGULAR": ["1.35.3-gke.1"], "RAPID": ["1.35.6-gke.1", "1.36.1-gke.1"]});
    let mut hub = Driver::ready(json!({"channels": channels}));
    refused(hub.try_upgrade("1.36", node()), "not available");
    hub.upgrade("1.35.6", json!({}));
}

#[test]
fn the_first_stage_takes_one_rollout_of_a_type_unless_forced() {
    for (is_409, status) in [(false, 400), (true, 409)] {
        let mut hub = Driver::switched("activeRolloutExistsIs409", is_409);
        let first = hub.upgrade("1.34", json!({}));
        let nodes = hub.upgrade("1.34", node());
        let error = hub.start_upgrade("1.35", json!({})).unwrap_err();
        assert_eq!(error["code"], status);
        assert_eq!(error["details"][0]["violations"][0]["type"], "active_rollout_exists");
        hub.upgrade("1.35", json!({"force": true}));
        assert!(hub.progress(&first).starts_with("CANCELLED_SUPERSEDED_BY_USER_ROLLOUT"));
        assert_eq!(hub.rollout(&nodes)["state"], "RUNNING");
    }
}

#[test]
fn the_refusal_can_come_inside_the_operation() {
    let mut hub = Driver::switched("activeRolloutExistsInOperation", true);
    hub.upgrade("1.34", json!({}));
    let operation = hub.start_upgrade("1.35", json!({})).unwrap();
    assert_eq!(refused(hub.finish(&operation), "active_rollout_exists")["code"], 9);
}

#[test]
fn a_repeated_request_makes_a_second_rollout_once_the_first_stage_is_free() {
    let mut hub = Driver::ready(json!({}));
    hub.upgrade("1.35", json!({}));
    hub.advance("61m");
    hub.upgrade("1.35", json!({}));
    let upgrades = hub.inspect("journal?verb=upgrade")["requests"].take();
    let created = hub.effects("rolloutCreated");
    assert_eq!([0, 1].map(|n| &created[n]["request"]), [0, 1].map(|n| &upgrades[n]["id"]));
}

#[test]
fn a_running_operation_locks_the_sequence_unless_they_overlap() {
    for (overlap, words) in [(false, "unable to queue"), (true, "active_rollout_exists")] {
        let mut hub = Driver::switched("operationsOverlap", overlap);
        hub.start_upgrade("1.35", json!({})).unwrap();
        assert!(hub.rollouts().is_empty());
        refused(hub.try_upgrade("1.35", json!({})), words);
    }
}

#[test]
fn a_paused_rollout_holds_the_first_stage_or_frees_it() {
    for frees in [false, true] {
        let mut hub = Driver::switched("pausedFreesFirstStage", frees);
        let paused = hub.upgrade("1.34", json!({}));
        hub.steer(&paused, "pause").unwrap();
        assert_eq!(hub.try_upgrade("1.35", json!({})).is_ok(), frees);
        hub.steer(&paused, "resume").unwrap();
        assert_eq!(hub.rollout(&paused)["state"] == "PAUSED", frees);
        hub.advance("1d");
        assert_eq!(hub.rollout(&paused)["state"], "COMPLETED");
    }
}

#[test]
fn the_target_is_set_when_the_switch_says() {
    for (when, expected) in [
        ("atCreation", [true, true, true]),
        ("afterFirstStage", [false, true, true]),
        ("atCompletion", [false, false, true]),
    ] {
        let mut hub = Driver::switched("targetSet", when);
        hub.upgrade("1.35", json!({}));
        let set = ["0s", "61m", "1d"].map(|wait| {
            hub.advance(wait);
            hub.sequence()["targetControlPlaneVersion"] == NEWEST
        });
        assert_eq!(set, expected, "{when}");
    }
}

#[test]
fn a_cancel_leaves_the_target_or_takes_it_back() {
    for (takes_back, target) in [(false, NEWEST), (true, "1.34.10-gke.1000")] {
        let mut hub = Driver::switched("cancelTakesTargetBack", takes_back);
        hub.upgrade("1.34", json!({}));
        hub.advance("1d");
        let id = hub.upgrade("1.35", json!({}));
        hub.steer(&id, "cancel").unwrap();
        assert_eq!(hub.sequence()["targetControlPlaneVersion"], target);
    }
}

#[test]
fn a_lower_version_downgrades_nothing() {
    for refuses in [false, true] {
        let mut hub = Driver::switched("lowerVersionRefused", refuses);
        hub.upgrade("1.35", json!({}));
        hub.advance("1d");
        assert_eq!(hub.try_upgrade("1.34", json!({})).is_err(), refuses);
        hub.advance("1d");
        assert_eq!(hub.hub.clusters()[0].version.to_string(), NEWEST);
        assert_eq!(hub.sequence()["lastQualifiedControlPlaneVersion"], NEWEST);
    }
}

#[test]
fn a_control_plane_never_skips_a_minor() {
    let mut hub = Driver::ready(json!({"channels": {"REGULAR": ["1.36.1-gke.1"]}}));
    refused(hub.try_upgrade("1.36", json!({})), "more than one minor");
    hub.control("switches", json!({"skippedMinorAccepted": true}));
    let id = hub.upgrade("1.36", json!({}));
    assert_eq!(hub.target(&id, "dev-1")["state"], "INELIGIBLE");
}

#[test]
fn nodes_never_pass_their_control_plane() {
    refused(Driver::switched("nodeAhead", "refused").try_upgrade("1.35", node()), "ahead");
    for (answer, before, after) in [("waits", "PENDING", "SUCCEEDED"), ("skips", "INELIGIBLE", "INELIGIBLE")] {
        let mut hub = Driver::switched("nodeAhead", answer);
        let id = hub.upgrade("1.35", node());
        hub.advance("1m");
        assert_eq!(hub.target(&id, "dev-1")["state"], before);
        hub.upgrade("1.35", json!({}));
        hub.advance("1m");
        assert_eq!(hub.target(&id, "dev-1")["state"], after);
    }
}

#[test]
fn the_response_may_not_name_the_rollout() {
    let mut hub = Driver::switched("responseRolloutAbsent", true);
    assert_eq!(hub.try_upgrade("1.35", json!({})).unwrap()["rollout"], Value::Null);
    assert_eq!(hub.rollouts().len(), 1);
}

#[test]
fn a_patch_only_rollout_keeps_to_its_minor_and_moves_no_target() {
    let mut hub = Driver::ready(json!({}));
    hub.control("clusters", json!({"project": "acme-dev", "cluster": "dev-2", "version": "1.33.1-gke.1"}));
    let id = hub.upgrade("1.34.10", json!({"patchOnly": true}));
    hub.advance("1d");
    assert_eq!(hub.rollout(&id)["intent"], "PARTIAL_PATCH");
    assert_eq!(["dev-1", "dev-2"].map(|c| hub.target(&id, c)["state"].take()), ["SUCCEEDED", "INELIGIBLE"]);
    assert_eq!(hub.sequence()["targetControlPlaneVersion"], Value::Null);
    assert_eq!(hub.sequence()["lastQualifiedControlPlaneVersion"], Value::Null);
}

#[test]
fn a_prioritized_rollout_passes_others() {
    let mut hub = Driver::ready(json!({}));
    let ahead = hub.upgrade("1.34.9", json!({}));
    hub.advance("61m");
    let behind = hub.upgrade("1.34.10", json!({}));
    let urgent = hub.upgrade("1.35", json!({"prioritized": true, "soakDurationOverrideAllStages": "60s"}));
    assert_eq!(hub.rollout(&behind)["state"], "CANCELLED");
    hub.advance("90s");
    assert_eq!(hub.progress(&ahead), "PAUSED_WAITING_FOR_NEXT_STAGE: COMPLETED PAUSED PENDING");
    hub.advance("2m");
    assert_eq!(hub.rollout(&urgent)["state"], "COMPLETED");
    assert_eq!(hub.progress(&ahead), "RUNNING: COMPLETED SOAKING PENDING");
}

#[test]
fn a_soak_override_outlasts_a_soak_edit() {
    let mut hub = Driver::ready(json!({}));
    let options = json!({"soakDurationOverridePerStage": {"stageOverrides": {"2": "5s"}}});
    let id = hub.upgrade("1.35", options);
    let mut stages = Driver::three_stages()["stages"].take();
    (1..3).for_each(|n| stages[n]["soakDuration"] = "9s".into());
    hub.update("stages", stages);
    let rollout = hub.rollout(&id);
    assert_eq!([0, 1, 2].map(|n| &rollout["stages"][n]["soakDuration"]), ["3600s", "5s", "9s"]);
    assert_eq!(rollout["stageSoakDurationOverrides"], json!({"2": "5s"}));
}

#[test]
fn each_ignore_flag_passes_its_own_kind_of_wait() {
    for (flag, expected) in [
        ("force", ["PENDING", "PENDING"]),
        ("ignoreMaintenancePolicies", ["RUNNING", "PENDING"]),
        ("ignoreClusterDisruptionBudgets", ["PENDING", "RUNNING"]),
    ] {
        let mut hub = Driver::ready(json!({}));
        hub.trouble("acme-dev", "dev-1", "maintenance");
        hub.trouble("acme-dev", "dev-2", "disruptionBudget");
        let id = hub.upgrade("1.35", json!({flag: true}));
        assert_eq!(["dev-1", "dev-2"].map(|c| hub.target(&id, c)["state"].take()), expected);
    }
}
