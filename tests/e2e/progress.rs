//! Where a version is, and why it is not moving, as status and Events tell it.

use crate::{scene::*, support::*};

under_each_answer!(
    status_follows_a_rollout_to_its_end;
    {
        usual: {},
        other: {"stageEndTimeAbsent": true, "fieldsIgnored": true, "unknownFields": true, "targetSet": "atCompletion"},
    }
);

fn trouble(scene: &Scene, project: &str, cluster: &str, kind: &str, reason: &str) {
    let trouble = json!({"kind": kind, "reason": reason});
    scene.hub.control("clusters", json!({"project": project, "cluster": cluster, "trouble": trouble}));
}

fn status_follows_a_rollout_to_its_end(switches: Value) {
    let scene = Scene::ready(switches);
    assert_eq!(*condition(&scene.status("main"), "RolledOut"), Value::Null);
    trouble(&scene, "acme-dev", "dev-1", "fail", "out of quota\u{1b}[2J");
    trouble(&scene, "acme-dev", "dev-2", "maintenance", "outside its window");
    scene.edit(json!({"minControlPlaneVersion": "1.35"}));
    let id = scene.live("CONTROL_PLANE");

    let status = scene.wait_status("main", "it counts the clusters", |status| {
        status["rollouts"][0]["stages"][0]["clusters"] == json!({"total": 3, "succeeded": 1, "pending": 1, "failed": 1})
    });
    let rollout = &status["rollouts"][0];
    assert_eq!(["id", "type", "version", "state"].map(|key| &rollout[key]), [&*id, "CONTROL_PLANE", V35, "RUNNING"]);
    let stages = items(&rollout["stages"]);
    let stage_states: Vec<_> = stages.iter().map(|stage| [&stage["name"], &stage["state"]]).collect();
    assert_eq!(stage_states, [["dev", "RUNNING"], ["staging", "PENDING"], ["prod", "PENDING"]]);
    assert_says(&stages[0]["problems"][0].to_string(), &["dev-1", "FAILED", "out of quota"]);
    assert!(!text(&stages[0]["problems"][0]["reason"]).contains(char::is_control));
    assert_says(&stages[0]["problems"][1].to_string(), &["dev-2", "outside its window"]);
    assert!(is_true(&status, "Ready") && !is_true(&status, "RolledOut") && !is_true(&status, "Held"));
    assert_says(&scene.wait_event("main", "RolloutStarted"), &[&id, V35]);

    scene.hub.control("clusters", json!({"project": "acme-dev", "heal": true}));
    let status =
        scene.wait_status("main", "it soaks", |status| status["rollouts"][0]["stages"][0]["state"] == "SOAKING");
    let stage = &status["rollouts"][0]["stages"][0];
    assert_eq!(time(&stage["soakEndTime"]).duration_since(time(&stage["startTime"])).as_mins().abs_diff(1440) / 5, 0);
    assert_eq!(stage["problems"], Value::Null);

    scene.hub.advance("25h");
    assert_says(&scene.wait_event("main", "StageChanged"), &["2 (staging)"]);
    scene.hub.advance("10d");
    scene.kubectl(&["wait", "--for=condition=RolledOut", "rseq/main", "--timeout=90s"]).ok();
    scene.wait_reason("main", "RolledOut", "Completed");
    scene.wait_event("main", "RolloutCompleted");

    // A pipeline that raises a minimum and waits must not see the old answer.
    trouble(&scene, "acme-prod", "prod-1", "fail", "a pod will not drain");
    assert!(!is_true(&scene.edit(json!({"minNodeVersion": "1.35"})), "RolledOut"));
    scene.hub.advance("40d");
    assert_says(&scene.wait_reason("main", "RolledOut", "ClustersLeftBehind"), &["1 of its clusters failed"]);
    assert_eq!(items(&scene.status("main")["rollouts"]).len(), 2);
}

#[test]
fn held_says_who_paused_and_their_pause_is_left() {
    let (scene, rollout) = Scene::rolling(json!({"userOverridesGkePause": true}));
    scene.hub.control("pause", json!({"project": HOST_PROJECT}));
    scene.wait_reason("main", "Held", "PausedByGKE");
    assert_says(&scene.wait_event("main", "RolloutHeld"), &[&rollout, "GKE"]);
    scene.edit(json!({"pauseRollouts": true}));
    scene.edit(json!({"pauseRollouts": null}));
    scene.assert_quiet();
    scene.hub.control("resume", json!({"project": HOST_PROJECT}));
    scene.wait_status("main", "nothing holds it", |status| condition(status, "Held")["status"] == "False");

    scene.hub.person().steer(&rollout, "pause");
    scene.wait_reason("main", "Held", "PausedByUser");
    assert!(is_true(&scene.status("main"), "Ready"));
    scene.hub.advance("91d");
    scene.stalled("main", "RolloutCancelled");
    assert_says(&scene.wait_event("main", "RolloutCancelled"), &[&rollout]);
    assert_eq!(scene.verbs(), ["create", "upgrade"]);
}
