use rollseq::{hub::Mutation, plan::plan_orphans};

use crate::case::*;

fn on(verb: &str, rollout: &str) -> Value {
    json!({verb: {"rollout": rollout}})
}

fn complete(stage: i32) -> Value {
    json!({"forceCompleteStage": {"rollout": "live", "stage": stage}})
}

fn upgrade(version: &str, options: Value) -> Value {
    json!({"upgrade": merged(json!({"type": "NODE", "version": version}), options)})
}

fn busy() -> Case {
    let mut case = Case::new();
    case.spec(json!({"blockedVersions": ["1.36"]})).listing([
        node("stopped", V35_LOW).cancelled("BY_USER"),
        node("live", V34).at(2, "SOAKING"),
        control_plane("must", V34).mandatory(),
        control_plane("theirs", V34).paused("USER"),
    ]);
    case
}

#[test]
fn each_action_writes_or_ends_at_once() {
    let table = [
        (on("cancel", "live"), "cancel live", "open"),
        (on("pause", "live"), "pause live", "open"),
        (on("resume", "theirs"), "resume theirs", "open"),
        (complete(2), "complete live 2", "open"),
        (upgrade(V35, json!({})), "upgrade NODE 1.35.6-gke.1000", "open"),
        (upgrade(V35_LOW, json!({"retryOf": "stopped"})), "upgrade NODE 1.35.2-gke.045000", "open"),
        (on("cancel", "stopped"), READY, "Ready/AlreadyDone"),
        (complete(1), READY, "Ready/AlreadyDone"),
        (upgrade(V34, json!({})), READY, "Ready/AlreadyDone"),
        (on("cancel", "foreign"), READY, "Stalled/UnknownRollout"),
        (on("cancel", "must"), READY, "Stalled/MandatoryRollout"),
        (on("pause", "stopped"), READY, "Stalled/NotApplicable"),
        (complete(3), READY, "Stalled/NotApplicable"),
        (json!({"approve": {"rollout": "live", "stage": 1}}), READY, "Stalled/NotApplicable"),
        (merged(on("pause", "live"), json!({"expiresAt": NOW})), READY, "Stalled/Expired"),
        (upgrade(V35_LOW, json!({})), READY, "Stalled/RolloutCancelled"),
        (upgrade(V35, json!({"retryOf": "stopped"})), READY, "Stalled/UnknownRollout"),
        (upgrade(V36, json!({"bypassHolds": true})), READY, "Stalled/VersionBlocked"),
        (upgrade(V35, json!({"stageSoakDurations": {"3": "1h"}})), READY, "Stalled/InvalidSpec"),
    ];
    for (row, (action, expected, outcome)) in table.into_iter().enumerate() {
        let mut case = busy();
        assert_eq!((case.act("a", action).plan(), case.outcome("a")), (expected.into(), outcome.into()), "row {row}");
    }
}

#[test]
fn a_refusal_ends_an_action_with_no_effect() {
    for action in
        [on("cancel", "live"), on("pause", "live"), on("resume", "theirs"), complete(2), upgrade(V35, json!({}))]
    {
        let mut case = busy();
        let write = case.act("a", action.clone()).plan();
        case.fails(http(409)).after("1s").expect(&write).fails(http(400)).after("1m");
        assert!(!case.settles_on(&write), "{action}");
        assert_eq!(case.after("1h").expect(READY).outcome("a"), "Stalled/HubRefused", "{action}");
    }
}

#[test]
fn a_restored_action_is_not_repeated() {
    let mut case = busy();
    case.act("go", on("resume", "theirs"))
        .expect("resume theirs")
        .succeeds()
        .listing([control_plane("theirs", V34)])
        .expect(READY);
    case.listing([control_plane("theirs", V34).paused("USER")]).restore_without_status().expect(READY);
    assert_eq!(case.outcome("go"), "Ready/Restored");
}

#[test]
fn an_outcome_that_did_not_reach_the_action_is_copied_not_redone() {
    let mut case = Case::new();
    case.listing([node("r1", V34)]).act("go", on("resume", "r1"));
    let untouched = case.actions.clone();
    case.expect(READY).actions = untouched;
    assert_eq!(case.listing([node("r1", V34).paused("USER")]).restart().expect(READY).outcome("go"), "Ready/Done");
}

#[test]
fn an_upgrade_keeps_rules_3_and_4_and_passes_a_waiting_stage_edit() {
    let mut case = Case::new();
    case.listing([node("r1", V34)]).spec(json!({"stages": [stage("dev", "1h")]}));
    case.act("a", upgrade(V35, json!({}))).act("b", upgrade(V35, json!({})));
    case.expect("upgrade NODE 1.35.6-gke.1000").fails(stage_1_is_taken()).expect("force NODE 1.35.6-gke.1000");
    case.restart().expect("Stalled/StageEditWaiting").listing([node("r2", V35)]).expect("Stalled/StageEditWaiting");
    assert_eq!([case.outcome("a"), case.outcome("b")], ["Ready/Done", "Ready/AlreadyDone"]);
}

#[test]
fn a_prioritized_upgrade_does_not_displace_a_mandatory_rollout() {
    let mut case = Case::new();
    case.listing([node("must", V34).mandatory()]).act("a", upgrade(V35, json!({"prioritized": true}))).expect(READY);
    assert_eq!(case.after("1h").expect(READY).outcome("a"), "Stalled/Expired");
}

#[test]
fn bypass_holds_exempts_only_its_rollout_from_a_freeze() {
    for (bypass, expected) in [(true, READY), (false, "pause r1")] {
        let mut case = Case::new();
        case.spec(json!({"pauseRollouts": true}))
            .act("a", upgrade(V35, json!({"bypassHolds": bypass, "soakDuration": "10m"})))
            .plan();
        let Mutation::Upgrade(request) = &case.write().mutation else { panic!() };
        assert_eq!(
            json!(request)["soakDurationOverridePerStage"],
            json!({"stageOverrides": {"1": "600s", "2": "600s"}})
        );
        case.succeeds().listing([node("r1", V35)]).expect(expected);
    }
}

#[test]
fn finished_actions_go_after_a_week_or_past_a_hundred() {
    let mut case = Case::new();
    for number in 0..102 {
        case.act(&format!("a{number:03}"), on("cancel", "foreign"));
    }
    case.plan();
    assert_eq!(plan_orphans(&case.actions, case.now).delete, ["a001", "a000"]);
    assert_eq!(case.after("6d23h").expect(READY).last.as_ref().unwrap().actions.delete.len(), 2);
    assert_eq!(case.after("1h").expect(READY).last.as_ref().unwrap().actions.delete.len(), 102);
}

#[test]
fn a_lost_request_gives_its_exemptions_to_no_later_rollout() {
    let mut case = Case::new();
    case.spec(json!({"pauseRollouts": true}))
        .act("a", upgrade(V35, json!({"bypassHolds": true, "soakDuration": "10m"})));
    case.expect("upgrade NODE 1.35.6-gke.1000").fails(http(503)).after("2h").expect(READY);
    assert_eq!(case.outcome("a"), "Stalled/Expired");
    let theirs = node("r1", V35).with(json!({"createTime": case.after("3d").now}));
    case.listing([theirs]).expect("pause r1");
}

#[test]
fn a_refused_resume_leaves_the_holds_unless_the_pause_is_gkes() {
    for (by, outcome, next) in
        [("USER", "Stalled/PermissionDenied", "pause r1"), ("SYSTEM_CONFIG", "Ready/Done", READY)]
    {
        let mut case = Case::new();
        case.listing([node("r1", V34).paused(by)]).act("hold", on("pause", "r1")).expect(READY);
        case.act("go", on("resume", "r1")).expect("resume r1").fails(http(403)).expect(READY);
        assert_eq!(case.outcome("go"), outcome);
        case.listing([node("r1", V34)]).expect(next);
    }
}

#[test]
fn an_action_that_is_given_up_says_that_it_had_begun() {
    let mut case = busy();
    case.act("a", on("cancel", "live")).expect("cancel live").accepted().spec(json!({"observeOnly": true})).plan();
    assert!(case.actions[0].outcome().unwrap().message.contains("may have had its effect"));
}

#[test]
fn a_blocked_version_cannot_be_forced_onward() {
    let mut case = busy();
    case.spec(json!({"blockedVersions": ["1.34.9"]}))
        .listing([node("live", V34).at(2, "SOAKING")])
        .act("a", complete(2));
    assert_eq!(case.expect("cancel live").outcome("a"), "Stalled/NotApplicable");
}

#[test]
fn a_minimum_behind_an_action_that_is_held_up_is_stalled() {
    let mut case = Case::new();
    case.listing([node("must", V34).mandatory()]).act("a", upgrade(V35_LOW, json!({"prioritized": true})));
    case.spec(json!({"minNodeVersion": "1.35.6"})).expect("Stalled/FirstStageOccupied").says("behind an action");
}
