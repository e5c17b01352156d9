use serde_json::{Value, json};

use crate::driver::{Driver, NEWEST, refused};

fn started(mut hub: Driver) -> (Driver, String) {
    let id = hub.upgrade("1.35", json!({}));
    (hub, id)
}

#[test]
fn a_rollout_crosses_the_stages_on_time() {
    let (mut hub, id) = started(Driver::ready(json!({})));
    for (wait, progress) in [
        ("0s", "RUNNING: RUNNING PENDING PENDING"),
        ("1s", "RUNNING: SOAKING PENDING PENDING"),
        ("3599s", "RUNNING: SOAKING PENDING PENDING"),
        ("1s", "RUNNING: COMPLETED RUNNING PENDING"),
        ("7201s", "RUNNING: COMPLETED COMPLETED SOAKING"),
    ] {
        hub.advance(wait);
        assert_eq!(hub.progress(&id), progress);
        assert_eq!(hub.sequence()["lastQualifiedControlPlaneVersion"], Value::Null);
    }
    hub.advance("1s");
    assert_eq!(hub.progress(&id), "COMPLETED: COMPLETED COMPLETED COMPLETED");
    assert_eq!(hub.sequence()["lastQualifiedControlPlaneVersion"], NEWEST);
    assert_eq!(hub.hub.next_event(), None);

    let rollout = hub.rollout(&id);
    assert_eq!([&rollout["trigger"], &rollout["intent"]], ["USER", "REGULAR_UPGRADE"]);
    assert_eq!(rollout["stages"][0]["fleetProjects"], json!(["projects/100000000002"]));
    let canary = "projects/100000000004/locations/us-central1/memberships/prod-canary";
    assert_eq!(rollout["membershipStates"][canary]["stageAssignment"], 2);
    assert_eq!(hub.target(&id, "dev-scratch"), Value::Null);
    let upgraded = hub.hub.clusters().iter().filter(|c| c.version.to_string() == NEWEST);
    assert_eq!(upgraded.count(), 6);
}

#[test]
fn one_long_step_equals_many_short_ones() {
    let (mut long, _) = started(Driver::ready(json!({})));
    long.upgrade("1.35", json!({"upgradeType": "NODE"}));
    let mut short = long.clone();
    long.advance("4h");
    (0..14_400).for_each(|_| short.advance("1s"));
    assert_eq!(long.rollouts(), short.rollouts());
    assert_eq!(long.inspect("journal"), short.inspect("journal"));
}

#[test]
fn an_empty_stage_still_soaks() {
    let mut hub = Driver::ready(json!({}));
    hub.control("clusters", json!({"project": "acme-dev", "labels": {"ignored": "true"}}));
    let (mut hub, id) = started(hub);
    hub.advance("59m");
    assert_eq!(hub.progress(&id), "RUNNING: SOAKING PENDING PENDING");
}

#[test]
fn a_failed_cluster_is_retried_and_holds_its_stage_for_30_days_at_most() {
    let mut hub = Driver::ready(json!({}));
    hub.trouble("acme-dev", "dev-1", "fail");
    hub.trouble("acme-dev", "dev-2", "wait");
    let (mut hub, id) = started(hub);
    hub.advance("29d");
    let target = hub.target(&id, "dev-1");
    assert_eq!([&target["state"], &target["reason"]], ["FAILED", "a reason"]);
    assert_eq!(hub.progress(&id), "RUNNING: RUNNING PENDING PENDING");

    let mut healed = hub.clone();
    healed.control("clusters", json!({"project": "acme-dev", "heal": true}));
    for (mut hub, wait, states) in [(healed, "1s", ["SUCCEEDED"; 2]), (hub, "1d", ["FAILED", "SKIPPED"])] {
        hub.advance(wait);
        assert_eq!(hub.progress(&id), "RUNNING: SOAKING PENDING PENDING");
        assert_eq!(["dev-1", "dev-2"].map(|c| hub.target(&id, c)["state"].take()), states);
    }
}

#[test]
fn a_pause_stops_the_soak_clock_unless_switched() {
    for (runs, progress) in [(false, "RUNNING: SOAKING PENDING PENDING"), (true, "RUNNING: COMPLETED RUNNING PENDING")]
    {
        let (mut hub, id) = started(Driver::switched("soakRunsWhilePaused", runs));
        hub.advance("30m");
        refused(hub.steer(&id, "resume"), "not paused");
        hub.steer(&id, "pause").unwrap();
        hub.advance("5d");
        assert_eq!(hub.progress(&id), "PAUSED_BY_USER: PAUSED PENDING PENDING");
        refused(hub.steer(&id, "pause"), "already paused");
        refused(hub.force_complete(&id, 1), "RUNNING or SOAKING");
        hub.steer(&id, "resume").unwrap();
        assert_eq!(hub.progress(&id), progress);
        hub.advance("31m");
        assert_eq!(hub.progress(&id), "RUNNING: COMPLETED SOAKING PENDING");
    }
}

#[test]
fn a_pause_lasts_90_days_at_most() {
    let (mut hub, id) = started(Driver::ready(json!({})));
    hub.steer(&id, "pause").unwrap();
    hub.advance("89d");
    assert_eq!(hub.rollout(&id)["state"], "PAUSED");
    hub.advance("1d");
    assert!(hub.progress(&id).starts_with("CANCELLED_PAUSED_TOO_LONG"));
}

#[test]
fn a_pause_or_cancel_lets_running_upgrades_finish_and_starts_no_more() {
    for (verb, waiting) in [("pause", "PAUSED"), ("cancel", "PENDING")] {
        let world = json!({"timings": {"clusterUpgrade": "1h"}, "switches": {"clustersAtOnce": 1}});
        let (mut hub, id) = started(Driver::ready(world));
        hub.steer(&id, verb).unwrap();
        hub.advance("1d");
        assert_eq!(["dev-1", "dev-2"].map(|c| hub.target(&id, c)["state"].take()), ["SUCCEEDED", waiting]);
    }
}

#[test]
fn only_an_ended_rollout_can_be_deleted_and_only_an_active_one_steered() {
    let (mut hub, id) = started(Driver::ready(json!({})));
    let path = format!("rollouts/{id}");
    refused(hub.write("DELETE", &path, Value::Null), "still active");
    assert_eq!(hub.steer(&id, "cancel").unwrap()["stateReasonType"], "CANCELLED_BY_USER");
    refused(hub.steer(&id, "cancel"), "has ended");
    hub.write("DELETE", &path, Value::Null).unwrap();
    refused(hub.steer(&id, "pause"), "NOT_FOUND");
}

#[test]
fn force_completing_drops_clusters_and_skips_the_soak() {
    let mut hub = Driver::ready(json!({}));
    hub.trouble("acme-dev", "dev-2", "wait");
    let (mut hub, id) = started(hub);
    hub.advance("1m");
    refused(hub.force_complete(&id, 2), "not on that stage");
    refused(hub.force_complete(&id, 0), "count from 1");
    hub.force_complete(&id, 1).unwrap();
    assert_eq!(hub.progress(&id), "RUNNING: COMPLETED RUNNING PENDING");
    assert_eq!(hub.target(&id, "dev-2")["state"], "SKIPPED");
    assert_eq!(hub.effects("stageForced")[0]["dropped"], 1);
}

#[test]
fn a_stage_that_ends_during_the_operation_is_not_the_next_one_forced() {
    let (mut hub, id) = started(Driver::ready(json!({})));
    hub.advance("3600s 500ms");
    assert_eq!(refused(hub.force_complete(&id, 1), "not on that stage")["code"], 9);
}

#[test]
fn a_rollout_waits_for_an_occupied_stage() {
    for (frees, stage) in [(false, "PAUSED"), (true, "COMPLETED")] {
        let mut hub = Driver::switched("waitingFreesStage", frees);
        let ahead = hub.upgrade("1.34", json!({}));
        hub.advance("61m");
        hub.steer(&ahead, "pause").unwrap();
        let (mut hub, behind) = started(hub);
        hub.advance("1d");
        assert_eq!(hub.progress(&behind), format!("PAUSED_WAITING_FOR_NEXT_STAGE: {stage} PENDING PENDING"));
        assert_eq!(hub.clone().try_upgrade("1.35", json!({})).is_ok(), frees);
        hub.steer(&ahead, "cancel").unwrap();
        assert_eq!(hub.progress(&behind), "RUNNING: COMPLETED RUNNING PENDING");
    }
}

#[test]
fn a_stage_ends_where_its_soak_starts_or_does_not_say() {
    for (absent, end) in [(false, json!("2027-01-01T01:00:03.000000000Z")), (true, Value::Null)] {
        let (mut hub, id) = started(Driver::switched("stageEndTimeAbsent", absent));
        hub.advance("10m");
        assert_eq!(hub.rollout(&id)["stages"][0]["endTime"], end);
    }
}
