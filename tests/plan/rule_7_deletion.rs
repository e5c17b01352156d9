use rollseq::plan::Read;

use crate::case::*;

fn deleting_policy() -> Case {
    let mut case = Case::new();
    case.spec(json!({"deletionPolicy": "Delete"}));
    case
}

#[test]
fn only_the_delete_policy_holds_a_finalizer_and_it_does_before_the_create() {
    assert_eq!(Case::new().expect(READY).object.metadata.finalizers, None);
    let mut case = deleting_policy();
    assert!(case.no_sequence().expect("create").object.metadata.finalizers.is_some());
    case.spec(json!({"deletionPolicy": "Abandon"})).plan();
    assert_eq!(case.object.metadata.finalizers, None);
}

#[test]
fn our_sequence_is_deleted_and_then_the_object_goes() {
    let mut case = deleting_policy();
    case.expect(READY)
        .delete()
        .expect("delete")
        .fails(http(403))
        .expect("Stalled/PermissionDenied")
        .says("deletionPolicy: Abandon");
    case.after("1s").expect("delete").succeeds().no_sequence().expect("released");
}

#[test]
fn when_it_will_not_delete_it_lets_go_without_a_hub_call() {
    let reasons: [fn(&mut Case); 5] = [
        |case| case.teardown = true,
        |case| case.grant = None,
        |case| _ = case.spec(json!({"deletionPolicy": "Abandon"})),
        |case| _ = case.spec(json!({"observeOnly": true})),
        |case| _ = case.hub(json!({"labels": {"rollseq-owner": "other"}})).plan(),
    ];
    for (row, reason) in reasons.into_iter().enumerate() {
        let mut case = deleting_policy();
        reason(case.expect(READY));
        assert_eq!(case.delete().plan(), "released", "row {row}");
        assert!(case.reads.iter().all(|read| *read == Read::Teardown), "row {row}: {:?}", case.reads);
    }
}

#[test]
fn a_sequence_that_became_anothers_is_kept() {
    deleting_policy().expect(READY).hub(json!({"labels": null, "uid": "uid-2"})).delete().expect("released");
}

#[test]
fn a_create_on_its_way_is_awaited_and_undone() {
    let mut case = deleting_policy();
    case.no_sequence().expect("create").accepted().delete().expect("Reconciling/Deleting");
    case.ends(json!({})).hub(json!({})).expect("delete");
}
