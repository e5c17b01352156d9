//! Rule 3: one request makes one rollout. `faults.rs` adds the crashes.

use std::time::Duration;

use crate::{scene::*, support::*};

under_each_answer!(
    an_unclear_or_late_answer_is_not_asked_again, a_lost_request_is_sent_again_only_when_hub_is_idle,
    two_active_replicas_send_once;
    {
        usual: {},
        other: {
            "responseRolloutAbsent": true, "operationsOverlap": true, "targetSet": "atCompletion",
            "finishedOperationsKept": "5s", "activeRolloutExistsInOperation": true
        },
    }
);

fn an_unclear_or_late_answer_is_not_asked_again(switches: Value) {
    let mut scene = Scene::with_flags(switches, &["--settle=10m"]);
    scene.create(json!({}));
    let faults =
        [("1.34.9", json!({"drop": true})), ("1.34.10", json!({"error": {"status": 503}})), ("1.35", json!({}))];
    for (done, (minimum, fault)) in faults.into_iter().enumerate() {
        scene.hub.fault(merged(json!({"verb": "upgrade", "times": 1, "when": "after", "readDelay": "1h"}), fault));
        scene.patch_spec("main", json!({"minControlPlaneVersion": minimum}));
        scene.hub.wait_for_effects("rolloutCreated", done + 1);
        // What stops a second send must be in status, and not only in memory.
        scene.operator.restart();
        scene.assert_quiet();
        assert!(is_true(&scene.status("main"), "Reconciling"));
        scene.hub.advance("10d");
        scene.wait_ready("main");
    }
    assert_eq!(scene.verbs(), ["create", "upgrade", "upgrade", "upgrade"]);
    assert_eq!(scene.rollouts().len(), 3);
}

fn a_lost_request_is_sent_again_only_when_hub_is_idle(switches: Value) {
    let scene = Scene::with_flags(switches, &["--settle=3s"]);
    scene.create(json!({}));
    scene.hub.fault(json!({"verb": "upgrade", "times": 1, "drop": true}));
    scene.edit(json!({"minControlPlaneVersion": "1.35"}));
    let sends = scene.hub.requests_to("upgrade");
    let lost = sends.iter().position(|send| send["status"] == 0).unwrap();
    assert!(gap(&sends[lost], &sends[lost + 1]) >= Duration::from_secs(3));

    // This one arrives, and its operation outlasts --settle.
    let looks = scene.hub.requests_to("listOperations").len();
    scene.hub.fault(json!({"verb": "upgrade", "times": 1, "when": "after", "drop": true, "operationTakes": "50s"}));
    scene.patch_spec("main", json!({"minNodeVersion": "1.35"}));
    scene.wait_for_requests("listOperations", looks + 3);
    scene.hub.advance("50s");
    scene.wait_ready("main");
    assert_eq!(scene.hub.requests_to("upgrade").len(), sends.len() + 1);
    assert_eq!(scene.rollouts(), [format!("CONTROL_PLANE {V35}"), format!("NODE {V35}")]);
}

fn two_active_replicas_send_once(switches: Value) {
    let scene = Scene::start(switches);
    // Else Hub's lock would turn a second request away, and hide it.
    scene.hub.control("timings", json!({"operation": 0, "initializing": 0, "lock": 0}));
    scene.create(json!({}));
    let _second = brisk(&scene).start();
    // Slow reads keep both in the same pass, each about to send.
    scene.hub.fault(json!({"verb": "get", "when": "after", "delay": "150ms"}));
    for minimum in ["1.34.10", "1.35"] {
        scene.edit(json!({"minControlPlaneVersion": minimum, "minNodeVersion": minimum}));
        scene.hub.advance("10d");
    }
    scene.assert_quiet();
    assert_eq!(scene.hub.requests_to("upgrade").len(), 4);
    assert_eq!(scene.rollouts().len(), 4);
}
