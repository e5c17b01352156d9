//! Rule 2: cancels and pauses, other actions, gates, sequence edits, control plane, nodes.

use crate::{scene::*, support::*};

under_each_answer!(
    everything_asked_at_once_goes_in_order, nodes_wait_for_their_control_plane;
    {
        usual: {},
        lenient: {
            "nodeAhead": "skips", "stateAbsentWhileInitializing": true, "operationsOverlap": true,
            "skippedMinorAccepted": true, "cancelTakesTargetBack": true
        },
        strict: {"nodeAhead": "refused", "onlyStageEditsInitialize": true, "targetSet": "atCompletion"},
    }
);

fn everything_asked_at_once_goes_in_order(switches: Value) {
    let mut scene = Scene::ready(switches);
    scene.hub.person().upgrade("main", json!({"upgradeType": "CONTROL_PLANE", "version": V34}));
    scene.operator.kill();
    scene.hub.control("timings", json!({"initializing": "500ms", "lock": "500ms"}));
    let everything = json!({
        "minNodeVersion": "1.35", "minControlPlaneVersion": "1.35.2", "displayName": "New", "blockedVersions": [V34],
    });
    scene.patch_spec("main", everything);
    scene.operator.restart();
    scene.wait_ready("main");

    assert_eq!(scene.verbs(), ["create", "cancel", "update", "upgrade", "upgrade"]);
    // Sent as "1.35", the nodes would get 1.35.6 and pass their control plane.
    assert_eq!(scene.rollouts()[1..], ["CONTROL_PLANE 1.35.2-gke.045000", "NODE 1.35.2-gke.045000"]);
}

fn nodes_wait_for_their_control_plane(switches: Value) {
    let scene = Scene::start(switches);
    scene.create(json!({"minControlPlaneVersion": "1.34"}));
    let message = scene.edit_stalls(json!({"minNodeVersion": "1.35"}), "WaitingForControlPlane");
    assert_says(&message, &[V34, "minControlPlaneVersion"]);

    scene.hub.person().steer(&scene.live("CONTROL_PLANE"), "cancel");
    scene.edit_stalls(json!({"minNodeVersion": "1.34"}), "RolloutCancelled");
    scene.assert_quiet();
    assert_eq!(scene.rollouts().len(), 1);

    scene.edit(json!({"minControlPlaneVersion": "1.35", "minNodeVersion": "1.35"}));
    assert_eq!(scene.rollouts()[1..], [format!("CONTROL_PLANE {V35}"), format!("NODE {V35}")]);
}

#[test]
fn a_failing_edit_holds_up_upgrades_but_no_pause_and_an_invalid_spec_no_cancel() {
    let (scene, rollout) = Scene::rolling(json!({}));
    scene.hub.fault(json!({"verb": "update", "error": {"status": 400, "message": "not today"}}));
    let message = scene.edit_stalls(json!({"displayName": "New", "minNodeVersion": "1.35"}), "HubRefused");
    assert_says(&message, &["not today"]);
    scene.act("pause", json!({"pause": {"rollout": rollout}}));
    assert_eq!(scene.state(&rollout), "PAUSED");

    scene.edit_stalls(json!({"stages": stages(&["dev"], "31d")}), "InvalidSpec");
    scene.act("resume", json!({"resume": {"rollout": rollout}}));
    assert_eq!(scene.state(&rollout), "RUNNING");
    scene.patch_spec("main", json!({"pauseRollouts": true}));
    scene.wait_state(&rollout, "PAUSED");
    scene.patch_spec("main", json!({"blockedVersions": ["1.35"]}));
    scene.wait_state(&rollout, "CANCELLED");
    assert_eq!(scene.rollouts().len(), 1);
}

#[test]
fn a_long_initialization_and_lock_are_waited_out() {
    let scene = Scene::start(json!({}));
    scene.hub.control("timings", json!({"initializing": "1h", "lock": "1h"}));
    scene.apply_spec("main", spec(json!({"minControlPlaneVersion": "1.35"})));
    scene.wait_reason("main", "Reconciling", "Initializing");
    scene.assert_quiet();

    scene.hub.advance("1h");
    scene.wait_for_requests("upgrade", 2);
    scene.wait_reason("main", "Reconciling", "HubBusy");
    scene.hub.advance("1h");
    scene.wait_ready("main");
    assert_eq!(scene.verbs(), ["create", "upgrade"]);
}
