use crate::case::*;

const FORCE: &str = "force CONTROL_PLANE 1.35";

#[test]
fn only_an_ordinary_lower_version_on_stage_1_is_forced_over() {
    let lower = || control_plane("r1", V34);
    let (waits, retries) = ("Stalled/FirstStageOccupied", "Reconciling/HubBusy");
    let table = [
        (vec![lower()], FORCE),
        (vec![lower().at(1, "SOAKING")], FORCE),
        (vec![lower().paused("USER")], FORCE),
        (vec![lower().mandatory()], waits),
        (vec![lower().with(json!({"intent": "PARTIAL_PATCH"}))], waits),
        (vec![lower().with(json!({"prioritized": true}))], waits),
        (vec![lower().with(json!({"intent": "SOMETHING_NEW"}))], waits),
        (vec![lower(), control_plane("r2", V34).mandatory()], waits),
        (vec![control_plane("r1", "unreadable")], waits),
        (vec![lower().at(2, "RUNNING")], retries),
        (vec![node("r1", V34)], retries),
        (vec![], retries),
    ];
    for (row, (rollouts, expected)) in table.into_iter().enumerate() {
        let mut case = raised();
        case.listing(rollouts).expect(UPGRADE).fails(stage_1_is_taken());
        assert_eq!(case.plan(), expected, "row {row}");
    }
}

#[test]
fn forcing_is_said_in_an_event() {
    let mut case = raised();
    case.listing([control_plane("r1", V34)]).expect(UPGRADE).fails(stage_1_is_taken()).expect(FORCE).accepted();
    assert!(
        case.events.iter().any(|event| event.warning && event.note.contains("This cancels r1")),
        "{:?}",
        case.events
    );
}

#[test]
fn no_other_refusal_and_no_old_one_is_a_ground_for_force() {
    raised().listing([control_plane("r1", V34)]).expect(UPGRADE).fails(http(400)).after("1s").expect(UPGRADE);
    let mut case = raised();
    case.listing([control_plane("r1", V34).mandatory()]).expect(UPGRADE).fails(stage_1_is_taken());
    case.after("2d").expect("Stalled/FirstStageOccupied").says("rollout r1");
    case.listing([control_plane("r2", V34)]).expect(UPGRADE);
}
