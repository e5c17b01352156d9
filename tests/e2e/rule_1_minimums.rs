//! Rule 1: upgrade when the minimum exceeds the target.

use crate::{scene::*, support::*};

under_each_answer!(
    a_minimum_starts_one_rollout_and_lowering_it_stops_nothing, a_cancelled_rollout_is_retried_only_when_asked;
    {
        usual: {},
        late_target: {
            "targetSet": "afterFirstStage", "lowerVersionRefused": true, "listOrder": "newestFirst", "maxPageSize": 1,
            "unknownFields": true, "unknownEnums": true
        },
        forgetful: {
            "targetSet": "atCompletion", "cancelTakesTargetBack": true, "finishedRolloutsKept": "1d",
            "listOrder": "shuffled", "fieldsIgnored": true
        },
    }
);

fn a_minimum_starts_one_rollout_and_lowering_it_stops_nothing(switches: Value) {
    let mut scene = Scene::ready(switches);
    scene.hub.control("history", json!({"project": HOST_PROJECT, "count": 2}));
    let history = scene.rollouts().len();
    // By semver, 1.35.6-gke.1000 is below 1.35.6, which would ask again for ever.
    scene.edit(json!({"minControlPlaneVersion": "1.35.6"}));
    let rollout = scene.live("CONTROL_PLANE");
    scene.operator.restart();

    for lower in [json!("1.34"), Value::Null] {
        assert_says(&scene.edit_stalls(json!({"minControlPlaneVersion": lower}), "MinimumLowered"), &[&rollout]);
    }
    scene.edit(json!({"minControlPlaneVersion": format!("v{V35}")}));
    assert_eq!(scene.state(&rollout), "RUNNING");

    scene.hub.advance("10d");
    scene.wait_status("main", "it is qualified", |status| status["lastQualifiedVersions"]["controlPlane"] == V35);
    scene.edit(json!({"minControlPlaneVersion": "1.35.2-gke.045000"}));
    scene.assert_quiet();
    assert_eq!(scene.verbs(), ["create", "upgrade"]);
    assert_eq!(scene.rollouts()[history..], [format!("CONTROL_PLANE {V35}")]);
}

fn a_cancelled_rollout_is_retried_only_when_asked(switches: Value) {
    let mut scene = Scene::with_flags(switches, &["--settle=5s"]);
    scene.create(json!({"minControlPlaneVersion": "1.35"}));
    let first = scene.live("CONTROL_PLANE");

    // A stage edit cancels it, so the operator puts the stages back and asks again.
    scene.hub.person().update("main", json!({"stages": hub_stages(&["dev", "prod"])}));
    scene.hub.wait_for_effects("rolloutCreated", 2);
    let second = scene.live("CONTROL_PLANE");
    scene.wait_status("main", "it is ready with the new rollout", |status| {
        is_true(status, "Ready") && status["rollouts"][0]["id"] == *second
    });
    assert_eq!(scene.state(&first), "CANCELLED");

    scene.hub.person().steer(&second, "cancel");
    assert_says(&scene.stalled("main", "RolloutCancelled"), &["RolloutAction", &format!("retryOf: {second}")]);
    scene.hub.advance("2d");
    scene.operator.restart();
    scene.assert_quiet();
    assert_eq!(scene.verbs(), ["create", "upgrade", "update", "upgrade"]);

    scene.act("retry", json!({"upgrade": {"type": "CONTROL_PLANE", "version": V35, "retryOf": second}}));
    scene.wait_ready("main");
    assert_eq!(scene.rollouts().len(), 3);
}

#[test]
fn gkes_own_rollout_meets_a_minimum_and_a_partial_one_does_not() {
    let scene = Scene::ready(json!({}));
    scene.hub.person().upgrade("main", json!({"upgradeType": "CONTROL_PLANE", "version": V34, "patchOnly": true}));
    scene.hub.advance("10d");
    scene.hub.wait_for_effects("rolloutCompleted", 1);
    scene.edit(json!({"minControlPlaneVersion": "1.34.10"}));
    assert_eq!(scene.verbs(), ["create", "upgrade"]);

    scene.hub.advance("10d");
    scene.hub.control("publish", json!({"version": "1.35.7-gke.1"}));
    scene.live("CONTROL_PLANE");
    let status = scene.edit(json!({"minControlPlaneVersion": "1.35"}));
    assert_eq!(status["targetVersions"]["controlPlane"], "1.35.7-gke.1");
    assert_eq!(scene.verbs(), ["create", "upgrade"]);
}
