//! Freeing a stage starts the rollout that waits for it.

use crate::case::*;

const STEERING: &str = "Reconciling/Steering";

fn ahead() -> Rollout {
    node("ahead", V35_LOW).at(2, "SOAKING")
}

fn behind() -> Rollout {
    node("behind", V35).queued()
}

fn cancel(rollout: &str) -> Value {
    json!({"cancel": {"rollout": rollout}})
}

fn blocked() -> Case {
    let mut case = Case::new();
    case.spec(json!({"blockedVersions": ["1.35"]})).listing([ahead(), behind()]);
    case
}

#[test]
fn the_rollout_behind_is_cancelled_first_whoever_asks() {
    let stage_left = behind().at(2, "PENDING");
    let table = [
        (json!(["1.35"]), vec![], behind()),
        (json!(["1.35"]), vec![], stage_left),
        (json!([]), vec!["ahead", "behind"], behind()),
        (json!([V35_LOW]), vec!["behind"], behind()),
        (json!([V35]), vec!["ahead"], behind()),
    ];
    for (blocked, asked, behind) in table {
        let mut case = Case::new();
        case.spec(json!({"blockedVersions": blocked})).listing([ahead(), behind]);
        for rollout in asked {
            case.act(rollout, cancel(rollout));
        }
        assert!(!case.expect("cancel behind").accepted().after("5s").settles_on("cancel ahead"));
        case.ends(json!({})).expect("cancel ahead");
    }
}

#[test]
fn a_slow_or_failing_cancel_holds_up_the_one_ahead_for_a_minute_at_most() {
    blocked().expect("cancel behind").accepted().after("59s").expect(STEERING).after("1s").expect("cancel ahead");
    blocked().expect("cancel behind").fails(http(400)).expect("cancel ahead");
    let mut case = blocked();
    case.expect("cancel behind").fails(http(503)).expect("Reconciling/HubUnavailable");
    assert!(case.after("1m").settles_on("cancel ahead"));
}

#[test]
fn nothing_else_frees_the_stage_before_that_cancel_lands() {
    let paused = ahead().paused("USER").at(2, "PAUSED");
    let table = [
        (ahead(), json!({"forceCompleteStage": {"rollout": "ahead", "stage": 2}}), "complete ahead 2"),
        (paused, json!({"resume": {"rollout": "ahead"}}), "resume ahead"),
    ];
    for (ahead, action, write) in table {
        let mut case = Case::new();
        case.spec(json!({"blockedVersions": [V35]})).listing([ahead, behind()]).act("a", action);
        case.expect("cancel behind").accepted().expect(STEERING).ends(json!({})).expect(write);
    }
}

#[test]
fn a_rollout_of_the_other_type_waits_for_nothing() {
    let mut case = blocked();
    case.listing([control_plane("ahead", V35_LOW).at(2, "SOAKING"), behind()]);
    assert!(case.settles_on("cancel ahead"));
}

#[test]
fn a_pause_of_a_queued_rollout_says_that_it_cannot_hold_it_yet() {
    let mut case = Case::new();
    case.listing([ahead(), behind()]).act("hold", json!({"pause": {"rollout": "behind"}})).expect(READY);
    let message = &case.actions[0].outcome().unwrap().message;
    assert!(message.ends_with("cancel it, or pause what is in its way: ahead."), "{message}");
    assert_eq!(case.status().rollout("behind").unwrap().waits_for, ["ahead"]);
    case.listing([node("behind", V35).at(2, "RUNNING")]).expect("pause behind");
}

#[test]
fn beside_a_prioritized_rollout_both_may_be_in_the_way() {
    let mut case = Case::new();
    case.listing([ahead(), behind(), node("urgent", V36).with(json!({"prioritized": true}))]).expect(READY);
    assert_eq!(case.status().rollout("behind").unwrap().waits_for, ["urgent", "ahead"]);
}

#[test]
fn a_longer_queue_is_no_longer_a_wait_and_a_paused_rollout_waits_it_out() {
    let middle = node("middle", V35).queued().at(2, "PAUSED");
    let last = node("ahead", V35_LOW).with(json!({"stages": [{"stageNumber": 3, "state": "RUNNING"}]}));
    let mut case = blocked();
    case.listing([last, middle, behind()]).expect("cancel behind").accepted().after("1m");
    case.expect("cancel middle").accepted().expect("cancel ahead");

    let mut case = blocked();
    case.listing([ahead().paused("USER").at(2, "PAUSED"), behind()]).expect("cancel behind").accepted();
    case.after("9m").expect(STEERING).after("1m").expect("cancel ahead");
}
