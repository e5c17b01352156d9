use rollseq::{api::records::WriteState, hub::HubError};

use crate::case::*;

#[test]
fn a_send_is_recorded_before_it_is_made() {
    let mut case = raised();
    case.expect(UPGRADE);
    assert_eq!(case.status().records.writes[0].state, WriteState::Sending);
    case.fails(http(409)).after("2s").expect(UPGRADE);
    assert_eq!(case.status().records.writes[0].state, WriteState::Sending, "a repeat is recorded too");
}

const UNCLEAR: [fn(&mut Case) -> &mut Case; 4] = [
    |crashed| crashed,
    |case| case.fails(HubError::unanswered("timed out")),
    |case| case.fails(http(503)),
    |case| case.accepted().ends(json!({"error": {"code": 13}})),
];

#[test]
fn after_an_unclear_send_no_other_goes_until_settle_has_passed() {
    for unclear in UNCLEAR {
        let mut case = raised();
        assert!(unclear(case.expect(UPGRADE)).restart().plan().starts_with("Reconciling"));
        case.spec(json!({"minControlPlaneVersion": "1.36"}));
        case.after("9m59s").expect(REQUESTING).after("1s").expect("upgrade CONTROL_PLANE 1.36");
    }
}

#[test]
fn its_rollout_showing_ends_the_wait() {
    for unclear in UNCLEAR {
        let mut case = raised();
        unclear(case.expect(UPGRADE)).listing([control_plane("r1", V35)]).expect(READY);
        case.spec(json!({"minControlPlaneVersion": "1.36"})).expect("upgrade CONTROL_PLANE 1.36");
    }
}

#[test]
fn a_rollout_of_gke_or_an_older_one_is_not_ours() {
    let older = control_plane("r0", V35).cancelled_by_stage_edit();
    let automatic = control_plane("r1", V35).with(json!({"trigger": "GKE"}));
    let mut case = raised();
    case.listing([older.clone()]).expect(UPGRADE).listing([older, automatic]);
    case.spec(json!({"minControlPlaneVersion": "1.36"})).expect(REQUESTING);
}

#[test]
fn a_running_operation_outlasts_settle() {
    let mut case = raised();
    case.expect(UPGRADE).operation("upgrade", "rolloutSequences/main", false).after("1h").expect(REQUESTING);
    case.ends(json!({})).after("9m").expect(REQUESTING).after("1m").expect(UPGRADE);
    raised().expect(UPGRADE).operation("create", "rollouts/new", false).after("1h").expect(REQUESTING);
    raised()
        .expect(UPGRADE)
        .accepted()
        .after("1h")
        .expect(REQUESTING)
        .after("2h")
        .expect("Stalled/HubBusy")
        .says("op-0");
}

#[test]
fn a_request_that_hub_carried_out_is_never_repeated() {
    raised().expect(UPGRADE).succeeds().expect(REQUESTING).after("30d").restart().expect("Stalled/UpgradeUnconfirmed");
}

#[test]
fn a_list_that_goes_back_in_time_causes_no_second_request() {
    let mut case = raised();
    case.expect(UPGRADE).succeeds().listing([control_plane("r1", V35)]).expect(READY);
    assert!(!case.listing([]).after("1h").plan().contains("upgrade"));
    case.listing([control_plane("r1", V35)]).expect(READY);
}

#[test]
fn a_clear_refusal_may_be_tried_again() {
    for status in [400, 403, 409, 429] {
        raised().expect(UPGRADE).fails(http(status)).after("1s").expect(UPGRADE);
    }
}

#[test]
fn a_lost_request_is_not_revived_by_later_operations() {
    let mut case = raised();
    case.expect(UPGRADE).after("1h").hub(json!({"targetControlPlaneVersion": V35})).listing([node("r1", V34)]);
    case.spec(json!({"minNodeVersion": "1.35"})).expect("upgrade NODE 1.35.6-gke.1000").accepted();
    case.ends(json!({"error": {"code": 9, "details": [{"violations": [{"type": "active_rollout_exists"}]}]}}));
    case.expect("force NODE 1.35.6-gke.1000");
}
