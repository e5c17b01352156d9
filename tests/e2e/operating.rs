//! What an operator of the operator sees: dry runs, Events, logs, probes, metrics and a clean stop.

use crate::{scene::*, support::*};

#[test]
fn observe_only_lists_what_would_change_and_writes_nothing() {
    let scene = Scene::start(json!({}));
    scene.apply_spec("main", spec(json!({"observeOnly": true, "minControlPlaneVersion": "1.34"})));
    scene.stalled("main", "ObserveOnly");
    assert_says(&scene.status("main")["pendingChanges"].to_string(), &["create"]);
    assert_eq!(scene.hub.writes(), [] as [Value; 0]);

    scene.edit(json!({"observeOnly": null}));
    assert_eq!(scene.edit(json!({"observeOnly": true}))["pendingChanges"], Value::Null);
    let rollout = scene.live("CONTROL_PLANE");
    let wishes = json!({
        "displayName": "New", "minControlPlaneVersion": "1.35", "blockedVersions": [V34], "deletionPolicy": "Delete",
    });
    scene.edit_stalls(wishes, "ObserveOnly");
    assert_says(&scene.status("main")["pendingChanges"].to_string(), &["displayName", "1.35", &rollout]);
    scene.ask("pause", json!({"pause": {"rollout": rollout}}));
    scene.stalled("action/pause", "ObserveOnly");
    scene.patch_spec("main", json!({"pauseRollouts": true}));
    scene.assert_quiet();
    scene.delete("main");
    scene.wait_gone("main");
    assert_eq!(scene.verbs(), ["create", "upgrade"]);
}

#[test]
fn each_write_has_an_event_and_a_json_log_line_and_no_line_a_token() {
    let rig = Rig::start();
    let operator = brisk(&rig).args(&["--log-format=json"]).env("RUST_LOG", "trace").start();
    let mut scene = Scene { operator, rig };
    scene.create(json!({"minControlPlaneVersion": "1.35", "deletionPolicy": "Delete"}));
    let rollout = scene.live("CONTROL_PLANE");
    scene.hub.control("tokens/expire", json!({}));
    scene.edit(json!({"displayName": "Line one\nline two \u{1b}[31m"}));
    scene.edit(json!({"pauseRollouts": true}));
    scene.edit(json!({"pauseRollouts": null}));
    scene.act("skip", json!({"forceCompleteStage": {"rollout": rollout, "stage": 1}}));
    scene.act("stop", json!({"cancel": {"rollout": rollout}}));
    scene.delete("main");
    scene.wait_gone("main");
    assert!(scene.operator.terminate().success());

    let verbs = ["Create", "Upgrade", "Update", "Pause", "Resume", "ForceCompleteStage", "Cancel", "Delete"];
    let expected = verbs.map(|verb| json!(format!("{verb}Requested")));
    assert_eq!(scene.verbs().len(), expected.len());
    let requested = |entries: Vec<Value>| -> Vec<Value> {
        entries.iter().map(|entry| entry["reason"].clone()).filter(|reason| expected.contains(reason)).collect()
    };
    let events = scene.events("main");
    assert!(events.iter().all(|event| !text(&event["note"]).contains(char::is_control)));
    assert_eq!(requested(events), expected);
    let log = scene.operator.log();
    assert_eq!(requested(log.lines().map(|line| serde_json::from_str(line).expect(line)).collect()), expected);
    // Google's token, and the start of any JWT such as the service account's.
    for token in ["emulator-token", "eyJhbGci"] {
        assert_eq!(log.lines().find(|line| line.contains(token)), None);
    }
}

#[test]
fn sigterm_lets_a_write_record_its_reply() {
    let mut scene = Scene::ready(json!({}));
    scene.hub.fault(json!({"verb": "upgrade", "when": "after", "delay": "2s"}));
    scene.patch_spec("main", json!({"minControlPlaneVersion": "1.35", "minNodeVersion": "1.35"}));
    scene.hub.wait_for_effects("rolloutCreated", 1);
    assert_eq!(scene.operator.terminate().code(), Some(0));
    let events = scene.events("main");
    let recorded = events.iter().filter(|event| event["reason"] == "UpgradeRequested").count();
    assert_eq!(recorded, scene.verbs().len() - 1);
}

#[test]
fn it_is_ready_only_after_its_first_list() {
    let rig = Rig::start();
    let proxy = Proxy::to(rig.cluster.address());
    proxy.cut();
    let mut operator = rig.operator().through(&proxy).spawn();
    operator.wait_for("it fails to watch", |log| log.contains("cannot watch").then_some(()));
    assert_eq!([operator.get("/readyz").status, operator.get("/healthz").status], [503, 200]);
    proxy.restore();
    operator.wait_until_ready();
}

#[test]
fn metrics_follow_an_object_and_go_with_it() {
    let (mut scene, rollout) = Scene::rolling(json!({}));
    let namespace = scene.name.clone();
    let main = |labels: &[(&'static str, &'static str)]| {
        [&[("sequence_namespace", namespace.as_str()), ("sequence", "main")], labels].concat()
    };
    let expected = [
        ("rollseq_leader", vec![]),
        ("rollseq_build_info", vec![("version", env!("CARGO_PKG_VERSION"))]),
        ("rollseq_hub_requests_total", vec![("method", "rolloutSequences.create"), ("code", "200")]),
        ("rollseq_upgrades_requested_total", vec![("type", "CONTROL_PLANE")]),
        ("rollseq_sequence_condition", main(&[("type", "Ready")])),
        ("rollseq_sequence_operational_state", main(&[("state", "ACTIVE")])),
        ("rollseq_sequence_target_version", main(&[("version", V35)])),
        ("rollseq_rollout_stage", vec![("rollout", rollout.as_str())]),
    ];
    scene.hub.wait_for_reads(2);
    let metrics = scene.operator.metrics();
    for (name, labels) in expected {
        assert_eq!(metrics.value(name, &labels), Some(1.0), "{name}: {metrics:#?}");
    }
    assert!(metrics.value("rollseq_sequence_last_read_timestamp_seconds", &main(&[])).is_some());
    assert!(metrics.value("rollseq_reconciles_total", &[("result", "ok")]) > Some(1.0));

    scene.delete("main");
    until("its series are gone", || !scene.operator.get("/metrics").text.contains("sequence=\"main\""));
}
