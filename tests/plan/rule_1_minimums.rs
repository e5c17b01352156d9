use crate::case::*;

#[test]
fn the_first_row_that_holds_decides() {
    let r1 = || control_plane("r1", V35);
    let cancelled = "Stalled/RolloutCancelled";
    #[rustfmt::skip]
    let table = [
        // minimum, target, last qualified, rollouts, what happens
        ("1.35",    "",      "",  vec![], UPGRADE),
        ("v1.35",   V34,     V34, vec![], UPGRADE),
        ("1.35",    V35,     "",  vec![], READY),
        ("1.35.6",  V35,     "",  vec![], READY),
        ("1.35.7",  V35,     "",  vec![], "upgrade CONTROL_PLANE 1.35.7"),
        ("1.34.10", V34,     "",  vec![], "upgrade CONTROL_PLANE 1.34.10"),
        ("1.35.2-gke.45000", V35_LOW, "", vec![], READY),
        ("1.35",    "",      V36, vec![], READY),
        ("1.35",    V34,     "",  vec![r1()], READY),
        ("1.35",    V34,     "",  vec![r1().paused("USER")], READY),
        ("1.35",    V34,     "",  vec![r1().with(json!({"state": "SCHEDULED"}))], READY),
        ("1.35",    V34,     "",  vec![r1().completed(), control_plane("r2", V36).cancelled("BY_USER")], READY),
        ("1.35",    V35,     V35, vec![r1().cancelled("BY_USER")], READY),
        ("1.35",    V35,     "",  vec![r1().cancelled_by_stage_edit()], UPGRADE),
        ("1.35",    V35,     "",  vec![r1().cancelled("BY_USER")], cancelled),
        ("1.35",    V34,     "",  vec![r1().cancelled("PAUSED_TOO_LONG")], cancelled),
        ("1.35",    V35,     "",  vec![r1().cancelled_by_stage_edit(), control_plane("r2", V35).cancelled("BY_USER")], cancelled),
        ("1.35",    V35,     "",  vec![r1().cancelled("BY_USER"), control_plane("r2", V35).cancelled_by_stage_edit()], UPGRADE),
        ("1.35",    V34,     "",  vec![control_plane("r1", V34).cancelled("BY_USER")], UPGRADE),
        ("1.35",    V34,     "",  vec![node("r1", V35)], UPGRADE),
        ("1.35",    V34,     "",  vec![r1().mandatory()], UPGRADE),
        ("1.35",    V34,     "",  vec![r1().with(json!({"intent": "PARTIAL_PATCH"})).completed()], UPGRADE),
        ("1.35",    "weird", "",  vec![], "Stalled/HubError"),
    ];
    for (row, (minimum, target, qualified, rollouts, expected)) in table.into_iter().enumerate() {
        let mut case = Case::new();
        case.spec(json!({"minControlPlaneVersion": minimum})).listing(rollouts);
        case.hub(json!({"targetControlPlaneVersion": target, "lastQualifiedControlPlaneVersion": qualified}));
        assert_eq!(case.plan(), expected, "row {row}");
    }
}

#[test]
fn a_cancelled_rollout_names_its_retry_even_after_hub_forgets_it() {
    let mut case = raised();
    case.listing([control_plane("r1", V35).cancelled("BY_USER")]).expect("Stalled/RolloutCancelled");
    case.listing([]).after("40d").restart().expect("Stalled/RolloutCancelled");
    case.says("upgrade: {type: CONTROL_PLANE, version: 1.35.6-gke.1000, retryOf: r1}");
}

#[test]
fn a_rollout_that_a_stage_edit_cancelled_is_requested_again_once() {
    let r1 = control_plane("r1", V35).cancelled_by_stage_edit();
    let mut case = raised();
    case.listing([r1.clone()]).expect(UPGRADE).succeeds().expect(REQUESTING);
    case.after("1h").expect("Stalled/UpgradeUnconfirmed");
    case.listing([r1, control_plane("r2", V35)]).expect(READY);
}

#[test]
fn lowering_the_minimum_cancels_nothing_and_says_so() {
    for lower in [json!("1.34"), json!(null)] {
        let mut case = raised();
        case.expect(UPGRADE).succeeds().listing([control_plane("r1", V35)]).expect(READY);
        case.spec(json!({"minControlPlaneVersion": lower})).expect("Stalled/MinimumLowered").says("rollout r1");
        case.listing([control_plane("r1", V35).completed()]).expect(READY);
    }
}

#[test]
fn a_rollout_that_others_started_is_no_cause_to_stall() {
    raised()
        .listing([control_plane("r1", V35)])
        .expect(READY)
        .spec(json!({"minControlPlaneVersion": "1.34"}))
        .expect(READY);
}
