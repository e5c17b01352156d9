//! Rule 5: a stage edit waits for active rollouts.

use crate::{scene::*, support::*};

under_each_answer!(
    a_stage_edit_waits_until_every_active_rollout_is_named, soaks_and_ignored_clusters_change_at_once;
    {
        usual: {},
        other: {
            "ignoredSelectorEditCancels": true, "projectsAsNumbers": true, "listsReordered": true,
            "etagHonoured": true, "onlyStageEditsInitialize": true
        },
    }
);

fn a_stage_edit_waits_until_every_active_rollout_is_named(switches: Value) {
    let scene = Scene::start(switches);
    scene.create(json!({"minControlPlaneVersion": "1.34", "minNodeVersion": "1.34"}));
    let active = [scene.live("CONTROL_PLANE"), scene.live("NODE")];

    let edit = json!({
        "stages": stages(&["staging", "dev", "prod"], "1d"), "displayName": "New", "minControlPlaneVersion": "1.35",
    });
    let message = scene.edit_stalls(edit, "StageEditWaiting");
    until("the other field is sent", || scene.hub.person().sequence().unwrap()["displayName"] == "New");
    scene.edit_stalls(json!({"cancelForStageChange": [active[0]]}), "StageEditWaiting");
    scene.assert_quiet();
    assert_eq!(scene.verbs(), ["create", "upgrade", "upgrade", "update"]);
    assert!(!mask(&scene.sent()[3]).contains("stages"));
    assert!(!items(&scene.status("main")["pendingChanges"]).is_empty());

    let line = &message[message.find("cancelForStageChange: [").unwrap()..=message.rfind(']').unwrap()];
    scene.edit(serde_saphyr::from_str(line).unwrap());
    assert_eq!(active.map(|rollout| scene.state(&rollout)), ["CANCELLED", "CANCELLED"]);
    assert_eq!(scene.verbs()[4..], ["update", "upgrade", "upgrade"]);
    assert_eq!(scene.rollouts()[2..], [format!("CONTROL_PLANE {V35}"), format!("NODE {V34}")]);
}

fn soaks_and_ignored_clusters_change_at_once(switches: Value) {
    let selector_cancels = switches["ignoredSelectorEditCancels"] == true;
    let (scene, rollout) = Scene::rolling(switches);
    scene.edit(json!({"stages": stages(&["dev", "staging", "prod"], "2d")}));
    assert_eq!(scene.hub.person().sequence().unwrap()["stages"][0]["soakDuration"], "172800s");
    assert_eq!(scene.state(&rollout), "RUNNING");

    let selector = json!({"labelSelector": "resource.labels.canary == 'true'"});
    scene.edit(json!({"ignoredClustersSelector": selector}));
    assert_eq!(scene.hub.person().sequence().unwrap()["ignoredClustersSelector"], selector);
    // Where that cancels the rollout, it is asked for again.
    assert_eq!(scene.live("CONTROL_PLANE") != rollout, selector_cancels);
    assert_eq!(scene.rollouts().len(), 1 + usize::from(selector_cancels));
}

#[test]
fn a_request_that_is_not_listed_yet_counts_and_the_edit_follows_its_rollout() {
    let scene = Scene::with_flags(json!({}), &["--settle=10m"]);
    scene.create(json!({}));
    scene.hub.fault(json!({"verb": "upgrade", "readDelay": "1h"}));
    scene.patch_spec("main", json!({"minControlPlaneVersion": "1.35"}));
    scene.hub.wait_for_effects("rolloutCreated", 1);
    scene.patch_spec("main", json!({"stages": stages(&["dev", "prod"], "1d")}));
    scene.wait_condition("main", "Reconciling");
    scene.assert_quiet();

    scene.hub.advance("1h");
    scene.stalled("main", "StageEditWaiting");
    scene.hub.advance("10d");
    scene.wait_ready("main");
    assert_eq!(scene.verbs(), ["create", "upgrade", "update"]);
    assert_eq!(scene.hub.effects("rolloutCancelled"), [] as [Value; 0]);
}
