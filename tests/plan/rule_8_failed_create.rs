use crate::case::*;

fn leftover() -> Value {
    json!({"createTime": NOW, "operationalState": {"state": "ERROR"}})
}

fn failed(code: i32) -> Case {
    let mut case = Case::new();
    case.no_sequence().expect("create").accepted().ends(json!({"error": {"code": code, "message": "no fleet"}}));
    case
}

#[test]
fn only_what_our_failed_create_left_is_deleted() {
    let kept = "Stalled/HubError";
    let table = [
        (9, json!({}), vec![], "delete"),
        (13, json!({"operationalState": {"state": "INITIALIZING"}}), vec![], "delete"),
        (6, json!({}), vec![], kept),
        (9, json!({"labels": null}), vec![], "Stalled/NotOwned"),
        (9, json!({"operationalState": {"state": "ACTIVE"}}), vec![], READY),
        (9, json!({"createTime": "2026-01-01T00:00:00Z"}), vec![], kept),
        (9, json!({"targetNodeVersion": V34}), vec![], kept),
        (9, json!({}), vec![node("r1", V34)], kept),
    ];
    for (row, (code, on_hub, rollouts, expected)) in table.into_iter().enumerate() {
        assert_eq!(failed(code).hub(leftover()).hub(on_hub).listing(rollouts).plan(), expected, "row {row}");
    }
}

#[test]
fn the_create_is_tried_again_with_back_off() {
    let mut case = failed(9);
    case.hub(leftover()).expect("delete").succeeds().no_sequence().expect("Stalled/HubRefused").says("no fleet");
    case.after("1s").expect("create").succeeds().hub(json!({"uid": "uid-2"})).expect(READY);
}

#[test]
fn a_failed_create_is_found_when_its_reply_was_lost() {
    let mut case = Case::new();
    case.no_sequence()
        .expect("create")
        .operation("create", "rolloutSequences/main", false)
        .ends(json!({"error": {"code": 13}}));
    case.hub(leftover()).restart();
    assert!(case.settles_on("delete"));
}

#[test]
fn a_refused_first_upgrade_or_a_later_error_deletes_nothing() {
    let mut case = raised();
    case.no_sequence().expect("create").succeeds().hub(json!({"createTime": NOW})).expect(UPGRADE).fails(http(400));
    case.expect("Stalled/HubRefused").hub(leftover()).expect("Stalled/HubError");
}
