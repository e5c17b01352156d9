//! Rule 6: touch only what is ours.

use crate::{scene::*, support::*};

under_each_answer!(
    an_unmarked_sequence_is_adopted_only_when_asked_and_equal;
    {usual: {}, other: {"projectsAsNumbers": true, "listsReordered": true, "etagHonoured": true}}
);

fn labels(scene: &Scene) -> Value {
    scene.hub.person().sequence().unwrap()["labels"].take()
}

fn an_unmarked_sequence_is_adopted_only_when_asked_and_equal(switches: Value) {
    let scene = Scene::start(switches);
    let person = scene.hub.person();
    person.create("main", json!({"displayName": "Theirs", "labels": {"by": "hand"}, "stages": hub_stages(&["dev"])}));
    person.upgrade("main", json!({"upgradeType": "CONTROL_PLANE", "version": V34}));
    let rollout = scene.live("CONTROL_PLANE");

    let wishes = json!({"pauseRollouts": true, "blockedVersions": [V34], "minNodeVersion": "1.34.9"});
    scene.apply_spec("main", spec(wishes));
    assert_says(&scene.stalled("main", "NotOwned"), &["adopt: true"]);
    scene.ask("cancel", json!({"cancel": {"rollout": rollout}}));
    scene.stalled("action/cancel", "NotOwned");
    assert_says(&scene.edit_stalls(json!({"adopt": true}), "AdoptionBlocked"), &["displayName", "stage"]);
    assert_eq!(scene.hub.writes(), [] as [Value; 0]);

    let fleets = person.sequence().unwrap()["stages"][0]["fleetProjects"].take();
    scene.edit(json!({
        "displayName": "Theirs", "stages": [{"fleetProjects": fleets, "soakDuration": "24h"}],
        "pauseRollouts": null, "blockedVersions": null, "minNodeVersion": null,
    }));
    assert_eq!(scene.sent().iter().map(mask).collect::<Vec<_>>(), ["labels"]);
    assert_eq!(labels(&scene)["by"], "hand");
    assert!(labels(&scene)["rollseq-owner"].is_string());
    assert_eq!(scene.state(&rollout), "RUNNING");
}

#[test]
fn the_mark_keeps_others_out_and_lets_a_rebuilt_cluster_back_in() {
    let mut scene = Scene::ready(json!({}));
    let marked = labels(&scene);
    scene.apply_spec("rival", spec(json!({"rolloutSequenceId": "main", "adopt": true, "displayName": "Mine"})));
    scene.stalled("rival", "OwnedByOther");
    scene.delete("rival");

    scene.operator.kill();
    scene.delete("main");
    scene.apply_spec("main", spec(json!({"adopt": true})));
    let other_instance = brisk(&scene).args(&["--instance=other"]).start();
    scene.stalled("main", "OwnedByOther");
    drop(other_instance);

    scene.delete("main");
    scene.operator.restart();
    scene.create(json!({}));
    assert_eq!(scene.verbs(), ["create"]);

    // The same sequence is ours without its mark. Another of the same name is not.
    scene.hub.person().update("main", json!({"labels": {}}));
    until("the mark is back", || labels(&scene) == marked);
    scene.operator.kill();
    scene.hub.person().delete("main");
    scene.hub.person().create("main", json!({"stages": hub_stages(&["dev"])}));
    scene.operator.restart();
    scene.stalled("main", "NotOwned");
    assert_eq!(scene.verbs(), ["create", "update"]);
}
