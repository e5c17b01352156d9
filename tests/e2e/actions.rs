//! `RolloutAction`: each act, what is wrong with one, and that it happens once.

use std::time::Duration;

use crate::{scene::*, support::*};

const PAST: &str = "2020-01-01T00:00:00Z";

#[test]
fn each_act_on_a_rollout_is_carried_out_and_credited() {
    let (scene, rollout) = Scene::rolling(json!({}));
    let target = json!({"rollout": rollout});
    let status = scene.act("hold", json!({"pause": target, "reason": "kubelet crash loop", "requestedBy": "admin"}));
    assert_eq!((status["rollout"].as_str(), scene.state(&rollout)), (Some(&*rollout), "PAUSED".into()));
    assert_says(&scene.wait_event("main", "PauseRequested"), &["hold", "kubelet crash loop", "admin"]);
    assert_says(&scene.wait_reason("main", "Held", "PausedByUser"), &["hold"]);
    scene.ask("held", json!({"forceCompleteStage": {"rollout": rollout, "stage": 1}}));
    scene.stalled("action/held", "NotApplicable");

    scene.act("go", json!({"resume": target}));
    for name in ["skip", "skip-again"] {
        scene.act(name, json!({"forceCompleteStage": {"rollout": rollout, "stage": 1}}));
    }
    assert_eq!(scene.hub.effects("stageForced").len(), 1);
    for name in ["stop", "stop-again"] {
        scene.act(name, json!({"cancel": target}));
    }
    assert_eq!(scene.state(&rollout), "CANCELLED");
    assert_eq!(scene.verbs(), ["create", "upgrade", "pause", "resume", "forceCompleteStage", "cancel"]);
    assert_says(&scene.kubectl(&["get", "rolloutactions"]).ok(), &["stop-again", "AlreadyDone", "admin"]);
}

#[test]
fn an_emergency_upgrade_passes_a_freeze_and_a_waiting_stage_edit() {
    let (scene, _) = Scene::rolling(json!({}));
    scene.edit_stalls(json!({"pauseRollouts": true, "stages": stages(&["dev", "prod"], "1d")}), "StageEditWaiting");
    let options = json!({
        "patchOnly": true, "prioritized": true, "ignoreMaintenancePolicies": true, "ignoreClusterDisruptionBudgets": true,
    });
    let upgrade = json!({"type": "NODE", "version": PATCH, "bypassHolds": true, "stageSoakDurations": {"1": "10m"}});
    let upgrade = json!({"upgrade": merged(upgrade, options.clone())});
    let rollout = text(&scene.act("patch", upgrade.clone())["rollout"]);
    let sent = json!({
        "upgradeType": "NODE", "version": PATCH, "soakDurationOverridePerStage": {"stageOverrides": {"1": "600s"}},
    });
    assert_eq!(scene.sent().last().unwrap()["body"], merged(sent, options));

    assert_eq!(scene.act("patch-again", upgrade)["rollout"], *rollout);
    scene.assert_quiet();
    assert_eq!(scene.state(&rollout), "RUNNING");
    assert_eq!(scene.verbs(), ["create", "upgrade", "pause", "upgrade"]);
}

#[test]
fn a_bad_action_ends_stalled_with_the_cause_and_has_no_effect() {
    let (scene, rollout) = Scene::rolling(json!({}));
    let upgrade = |fields| json!({"upgrade": merged(json!({"type": "NODE", "version": V34}), fields)});
    let stage = |stage| json!({"rollout": rollout, "stage": stage});
    let cases = [
        (json!({"pause": {"rollout": rollout}, "expiresAt": PAST}), "Expired", PAST),
        (json!({"cancel": {"rollout": rollout}, "sequence": "mian"}), "UnknownSequence", "mian"),
        (json!({"cancel": {"rollout": "no-such"}}), "UnknownRollout", "no-such"),
        (json!({"forceCompleteStage": stage(2)}), "NotApplicable", "on stage 1"),
        (json!({"approve": stage(1)}), "NotApplicable", "no gate"),
        (upgrade(json!({"retryOf": rollout})), "UnknownRollout", "retryOf"),
        (upgrade(json!({"soakDuration": "31d"})), "InvalidSpec", "30d"),
        (upgrade(json!({"stageSoakDurations": {"4": "1h"}})), "InvalidSpec", "stage 4"),
    ];
    for (number, (act, reason, cause)) in cases.into_iter().enumerate() {
        scene.ask(&format!("bad-{number}"), act);
        assert_says(&scene.stalled(&format!("action/bad-{number}"), reason), &[cause]);
    }
    assert_eq!(scene.verbs(), ["create", "upgrade"]);

    scene.ask("unknown", upgrade(json!({"version": "1.34.99-gke.1"})));
    assert_says(&scene.stalled("action/unknown", "HubRefused"), &["1.34.99-gke.1"]);
    scene.ask("lower", upgrade(json!({"type": "CONTROL_PLANE"})));
    assert_says(&scene.stalled("action/lower", "FirstStageOccupied"), &[&rollout]);
    for verb in ["pause", "cancel"] {
        scene.hub.fault(json!({"verb": verb, "error": {"status": 403}}));
        scene.ask(verb, json!({verb: {"rollout": rollout}}));
        scene.stalled(&format!("action/{verb}"), "PermissionDenied");
    }
    // A refusal is final, though its cause has gone.
    scene.hub.clear_faults();
    scene.assert_quiet();
    scene.wait_ready("main");
    assert_eq!((scene.state(&rollout), scene.rollouts().len()), ("RUNNING".into(), 1));
}

/// What a backup tool keeps of an object.
fn backed_up(mut object: Value) -> Value {
    let metadata = json!({"name": object["metadata"]["name"], "annotations": object["metadata"]["annotations"]});
    object.as_object_mut().unwrap().remove("status");
    merged(object, json!({"metadata": metadata}))
}

#[test]
fn an_action_takes_effect_once_through_restarts_and_a_restore() {
    let mut scene = Scene::ready(json!({}));
    // Killed while Hub has the request and has not answered.
    scene.hub.fault(json!({"verb": "upgrade", "times": 1, "when": "after", "hang": true}));
    let upgrade = json!({"upgrade": {"type": "CONTROL_PLANE", "version": V35}});
    scene.ask("start", upgrade.clone());
    let rollout = scene.live("CONTROL_PLANE");
    scene.operator.restart();
    assert_eq!(scene.wait_ready("action/start")["rollout"], *rollout);

    let (target, skip) = (json!({"rollout": rollout}), json!({"forceCompleteStage": {"rollout": rollout, "stage": 1}}));
    scene.hub.fault(json!({"verb": "forceCompleteStage", "times": 1, "when": "after", "hang": true}));
    scene.ask("skip", skip.clone());
    scene.hub.wait_for_effects("stageForced", 1);
    scene.operator.restart();
    scene.wait_ready("action/skip");
    // Named so that, replayed in a restore's order, the pause would come last.
    scene.act("z-pause", json!({"pause": target}));
    scene.act("a-resume", json!({"resume": target}));
    let writes = scene.hub.writes();

    scene.operator.kill();
    let actions = ["action/start", "action/skip", "action/a-resume", "action/z-pause"];
    for object in actions.into_iter().chain(["main"]) {
        let backup = backed_up(scene.get(object));
        scene.delete(object);
        create_object(&scene, &backup).json();
    }
    // These come from Git, which never saw the annotation.
    scene.ask("old-start", upgrade);
    scene.ask("old-skip", skip);
    scene.ask("old-pause", json!({"pause": target, "expiresAt": PAST}));
    scene.operator.restart();

    for action in actions {
        assert_eq!(scene.get(action)["metadata"]["annotations"]["rollseq.dev/outcome"], "Ready");
        scene.wait_reason(action, "Ready", "Restored");
    }
    scene.wait_reason("action/old-start", "Ready", "AlreadyDone");
    scene.wait_reason("action/old-skip", "Ready", "AlreadyDone");
    scene.stalled("action/old-pause", "Expired");
    scene.wait_ready("main");
    assert_eq!(scene.hub.writes(), writes);
    assert_eq!(scene.verbs(), ["create", "upgrade", "forceCompleteStage", "pause", "resume"]);
}

#[test]
fn finished_actions_go_after_a_week_and_their_holds_stay() {
    let (mut scene, rollout) = Scene::rolling(json!({}));
    for (name, sequence, days) in [("old", "main", 8), ("recent", "main", 6), ("orphan", "gone", 8)] {
        scene.ask(name, json!({"sequence": sequence, "pause": {"rollout": rollout}}));
        let action = format!("action/{name}");
        let mut status = scene.wait_status(&action, "it ends", |status| !is_true(status, "Reconciling"));
        for condition in status["conditions"].as_array_mut().unwrap() {
            condition["lastTransitionTime"] = json!(jiff::Timestamp::now() - Duration::from_secs(days * 86400));
        }
        scene.patch(&format!("{action}/status"), json!({"status": status}));
    }
    scene.operator.restart();
    scene.wait_gone("action/old");
    scene.wait_gone("action/orphan");
    scene.hub.wait_for_reads(2);
    scene.delete("action/recent");
    scene.assert_quiet();
    assert_eq!(scene.state(&rollout), "PAUSED");
}
