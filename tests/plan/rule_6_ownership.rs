use rollseq::{hub::Mutation, plan::owner_mark};

use crate::case::*;

#[test]
fn only_a_marked_or_adopted_sequence_is_touched() {
    let unmarked = || json!({"labels": null});
    let foreign =
        |instance, namespace, name| json!({"labels": {"rollseq-owner": owner_mark(instance, namespace, name)}});
    let table = [
        (json!({}), false, UPGRADE),
        (unmarked(), false, "Stalled/NotOwned"),
        (unmarked(), true, "update labels"),
        (json!({"displayName": "Theirs", "labels": null}), true, "Stalled/AdoptionBlocked"),
        (foreign("other", "ops", "main"), true, "Stalled/OwnedByOther"),
        (foreign("default", "other", "main"), true, "Stalled/OwnedByOther"),
        (foreign("default", "ops", "other"), false, "Stalled/OwnedByOther"),
    ];
    for (row, (on_hub, adopt, expected)) in table.into_iter().enumerate() {
        assert_eq!(raised().spec(json!({"adopt": adopt})).hub(on_hub).plan(), expected, "row {row}");
    }
}

#[test]
fn adoption_keeps_the_labels_of_others_and_names_differences() {
    let mut case = Case::new();
    case.spec(json!({"adopt": true, "displayName": "Ours"}))
        .hub(json!({"labels": {"rollseq-owner": null, "team": "x"}}));
    case.expect("Stalled/AdoptionBlocked").says("add displayName: Ours");
    case.spec(json!({"displayName": null})).expect("update labels");
    let Mutation::Update { config, .. } = &case.write().mutation else { panic!() };
    assert_eq!(config.labels.keys().collect::<Vec<_>>(), ["rollseq-owner", "team"]);
}

#[test]
fn a_foreign_sequence_is_not_steered() {
    let mut case = Case::new();
    case.hub(json!({"labels": {"rollseq-owner": "other"}})).listing([node("r1", V34)]);
    case.spec(json!({"pauseRollouts": true, "blockedVersions": ["1.34"]}))
        .act("stop", json!({"cancel": {"rollout": "r1"}}));
    assert_eq!(case.expect("Stalled/OwnedByOther").outcome("stop"), "Stalled/NotOwned");
}

#[test]
fn the_uid_that_we_manage_is_ours_without_its_mark_but_not_with_anothers() {
    Case::new().expect(READY).hub(json!({"labels": null})).expect("update labels");
    Case::new().expect(READY).hub(json!({"labels": null, "uid": "uid-2"})).expect("Stalled/NotOwned");
    let mut handed_over = Case::new();
    handed_over.expect(READY).hub(json!({"labels": {"rollseq-owner": "other"}})).expect("Stalled/OwnedByOther");
    handed_over.hub(json!({"labels": null})).expect("Stalled/NotOwned");
}
