//! `pauseRollouts` and `blockedVersions`.

use rollseq::api::ConditionType::Held;

use crate::case::*;

fn r1() -> Rollout {
    node("r1", V34)
}

/// The operator has paused r1 for a freeze.
fn frozen() -> Case {
    let mut case = Case::new();
    case.spec(json!({"pauseRollouts": true}))
        .listing([r1()])
        .expect("pause r1")
        .succeeds()
        .listing([r1().paused("USER")])
        .expect(READY);
    case.after("1m");
    case
}

fn thaw(case: &mut Case) -> &mut Case {
    case.spec(json!({"pauseRollouts": false}))
}

#[test]
fn a_freeze_pauses_and_its_end_resumes() {
    let mut case = frozen();
    assert_eq!(case.condition(Held), "True/PausedBySpec");
    thaw(case.restart()).expect("resume r1").succeeds().expect(READY).listing([r1()]).expect(READY);
    assert_eq!(case.condition(Held), "False/NotHeld");
}

#[test]
fn a_freeze_holds_upgrades_and_undoes_a_persons_resume() {
    frozen()
        .spec(json!({"minControlPlaneVersion": "1.35"}))
        .expect("Stalled/PausedBySpec")
        .listing([r1()])
        .expect("pause r1");
}

#[test]
fn a_pause_that_is_not_ours_is_left() {
    for (by, reason) in [("USER", "True/PausedByUser"), ("SYSTEM_CONFIG", "True/PausedByGKE")] {
        let mut case = Case::new();
        case.listing([r1().paused(by)]).spec(json!({"pauseRollouts": true})).expect(READY);
        assert_eq!(thaw(&mut case).expect(READY).condition(Held), reason);
    }
    let mut raced = Case::new();
    raced.spec(json!({"pauseRollouts": true})).listing([r1()]).expect("pause r1").fails(http(400));
    thaw(raced.listing([r1().paused("USER")]).expect(READY)).expect(READY);
}

#[test]
fn a_persons_pause_on_top_of_ours_outlasts_the_freeze() {
    assert_eq!(
        thaw(frozen().operation("pause", "rollouts/r1", true)).expect(READY).condition(Held),
        "True/PausedByUser"
    );
    thaw(frozen().operation("resume", "rollouts/r1", true).after("1s").operation("pause", "rollouts/r1", true))
        .expect(READY);
    thaw(frozen().operation("update", "rollouts/r1", true)).expect(READY);
    thaw(frozen().operation("pause", "rollouts/other", true)).expect("resume r1");
}

#[test]
fn a_pause_whose_reply_was_lost_is_still_ours() {
    let mut case = Case::new();
    case.spec(json!({"pauseRollouts": true})).listing([r1()]).expect("pause r1").operation(
        "pause",
        "rollouts/r1",
        true,
    );
    thaw(case.restart().listing([r1().paused("USER")])).expect("resume r1");
}

#[test]
fn a_rollout_resumes_only_when_no_hold_is_left() {
    let mut case = frozen();
    case.act("hold", json!({"pause": {"rollout": "r1"}})).expect(READY);
    thaw(&mut case).expect(READY).act("go", json!({"resume": {"rollout": "r1"}})).expect("resume r1");
    let mut case = frozen();
    case.act("go", json!({"resume": {"rollout": "r1"}})).expect(READY);
    assert_eq!((case.outcome("go"), case.condition(Held)), ("Ready/Done".into(), "True/PausedBySpec".into()));
    thaw(&mut case).expect("resume r1");
}

#[test]
fn blocked_versions_are_cancelled_and_never_requested() {
    let blocked = "Stalled/VersionBlocked";
    #[rustfmt::skip]
    let table = [
        // entry, minimum, rollouts, what happens
        ("1.34.9",  None,           vec![r1()], "cancel r1"),
        ("1.34",    None,           vec![r1().with(json!({"trigger": "GKE"})).paused("USER")], "cancel r1"),
        ("1.34.90", None,           vec![r1()], READY),
        ("1.34.9",  None,           vec![r1().mandatory()], "Stalled/MandatoryRollout"),
        ("1.35.6",  Some("1.35"),   vec![], blocked),
        ("1.35",    Some(V35),      vec![], blocked),
        ("1.35.6",  Some("1.35.2"), vec![], "upgrade CONTROL_PLANE 1.35.2"),
        ("1.35.2",  Some("1.35"),   vec![control_plane("r1", V35)], READY),
        ("1.35.6",  Some("1.35"),   vec![control_plane("r1", V35).cancelled("BY_USER")], blocked),
    ];
    for (row, (entry, minimum, rollouts, expected)) in table.into_iter().enumerate() {
        let spec = json!({"blockedVersions": [entry], "minControlPlaneVersion": minimum});
        assert_eq!(Case::new().spec(spec).listing(rollouts).plan(), expected, "row {row}");
    }
}

#[test]
fn a_standing_wish_is_polled_for() {
    for spec in [json!({"pauseRollouts": true}), json!({"blockedVersions": ["1.34"]})] {
        assert!(Case::new().spec(spec).expect(READY).last.as_ref().unwrap().wake_after <= settings().poll);
    }
}

#[test]
fn a_list_that_leaves_a_rollout_out_does_not_lift_its_holds() {
    let mut case = Case::new();
    case.listing([r1()]).act("hold", json!({"pause": {"rollout": "r1"}})).expect("pause r1").succeeds();
    case.listing([r1().paused("USER")]).expect(READY).listing([]).expect(READY).after("9m").expect(READY);
    case.listing([r1()]).expect("pause r1");
}
