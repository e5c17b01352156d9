//! Rule 7: deleting the object keeps the sequence.

use crate::{scene::*, support::*};

under_each_answer!(
    delete_holds_the_object_until_its_sequence_is_gone;
    {usual: {}, other: {"deleteRemovesRollouts": true, "finishedOperationsKept": "0s"}}
);

fn finalizers(scene: &Scene) -> usize {
    items(&scene.get("main")["metadata"]["finalizers"]).len()
}

fn delete_holds_the_object_until_its_sequence_is_gone(switches: Value) {
    let scene = Scene::start(switches);
    let fields = json!({"deletionPolicy": "Delete", "minControlPlaneVersion": "1.35"});
    scene.create(fields.clone());
    scene.hub.fault(json!({"verb": "delete", "error": {"status": 403}}));
    scene.delete("main");
    assert_says(&scene.stalled("main", "PermissionDenied"), &["deletionPolicy: Abandon"]);
    scene.hub.clear_faults();
    scene.wait_gone("main");
    assert_eq!(scene.hub.person().sequence(), None);

    // The old sequence's cancelled rollout says nothing about the new one.
    scene.create(fields);
    assert_eq!(scene.rollouts().len(), 2);
}

#[test]
fn otherwise_the_object_goes_and_the_sequence_stays() {
    let scene = Scene::ready(json!({}));
    assert_eq!(finalizers(&scene), 0);
    scene.edit(json!({"deletionPolicy": "Delete"}));
    assert_eq!(finalizers(&scene), 1);
    scene.edit(json!({"deletionPolicy": null}));
    assert_eq!(finalizers(&scene), 0);
    scene.delete("main");
    scene.wait_gone("main");

    scene.create(json!({"deletionPolicy": "Delete"}));
    scene.apply_spec("rival", spec(json!({"rolloutSequenceId": "main", "deletionPolicy": "Delete"})));
    scene.stalled("rival", "OwnedByOther");
    // From here on, an object that needed an answer from Hub could not go.
    scene.hub.fault(json!({"caller": OPERATOR, "error": {"status": 503}}));
    scene.delete("rival");
    scene.wait_gone("rival");

    scene.cluster.request(Method::DELETE, &format!("/api/v1/namespaces/{}", scene.name), None).json();
    scene.delete("main");
    scene.wait_gone("main");
    assert_eq!(scene.verbs(), ["create"]);
}

/// It also covers the start without CRDs, since a cluster of its own is dear.
#[test]
fn a_missing_crd_stops_the_start_and_removing_it_keeps_the_sequence() {
    let rig = Rig::new(&Cluster::empty(), Hub::start());
    let mut operator = rig.cluster_wide_operator().spawn();
    assert!(!operator.wait_for_exit().success());
    assert_says(&operator.log(), &[".rollseq.dev is not installed", "kubectl apply"]);

    rig.cluster.install_crds();
    operator.restart();
    let scene = Scene { operator, rig };
    scene.create(json!({"deletionPolicy": "Delete"}));
    scene.kubectl(&["delete", "crd", "rolloutsequences.rollseq.dev", "--timeout=90s"]).ok();
    assert_eq!(scene.verbs(), ["create"]);
}
