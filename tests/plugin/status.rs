//! `status`: the picture.

use crate::{driver::*, support::*};

#[test]
fn a_failing_cluster_a_soak_and_the_next_command() {
    let rig = Rig::start();
    let _operator = rig.operator().start();
    let trouble = json!({"kind": "fail", "reason": format!("a disruption budget blocks the drain {STEERING}")});
    rig.hub.control("clusters", json!({"project": "acme-dev", "cluster": "dev-2", "trouble": trouble}));
    rig.apply_spec("main", spec(json!({"minControlPlaneVersion": "1.35"})));
    let picture = rig.shows(&[
        "main Ready in acme-rollouts",
        "Control plane 1.35.6-gke.1000 running",
        "▸ 1 dev ██████████xxxxxx 2/3 upgrading, 1 failed",
        "dev-2: a disruption budget blocks the drain",
        "· 3 prod ░░░░░░░░░░░░░░░░ 0/4 not started",
    ]);
    rig.follow_advice(&picture, "pause");
    rig.follow_advice(&rig.shows(&["‖ 1 dev", "Held: paused by action main-pause-"]), "resume");

    rig.hub.control("clusters", json!({"project": "acme-dev", "cluster": "dev-2", "heal": true}));
    rig.shows(&["3/3 soaking, 23h5"]);
    rig.hub.advance("4d");
    rig.shows(&[
        "No rollout is active.",
        "✓ Control plane 1.35.6-gke.1000 completed",
        "qualified Control plane 1.35 1.35.6-gke.1000 1.35.6-gke.1000",
    ]);
}

#[test]
fn a_gate_shows_its_value_its_approver_and_its_lapse() {
    let exporter = Exporter::start("errors 0.25");
    let prometheus = Prometheus::scraping(&[&exporter.address]);
    let rig = Rig::start();
    let _operator =
        rig.operator().config(&format!("metricProviders: [{{name: prod, url: '{}'}}]", prometheus.url)).start();
    let mut gated = spec(json!({"minControlPlaneVersion": "1.35"}));
    let check =
        json!({"name": "errors", "provider": "prod", "query": "errors", "max": 1, "interval": "1s", "failureLimit": 2});
    gated["stages"][0]["exitGate"] = json!({"approval": true, "checks": [check]});
    rig.apply_spec("main", gated);

    let closed = ["gate closed: it needs an approve action", "✓ errors: 0.25 (must be at most 1)", "lapses in 7d23h"];
    rig.follow_advice(&rig.shows(&closed), "approve");
    rig.shows(&["gate open: the stage ends with its soak", "✓ approved by admin"]);
    exporter.set("errors NaN");
    rig.shows(&["gate closed: check errors has no data: the query returned NaN", "? errors: no data"]);
    exporter.set("errors 7");
    let failed =
        rig.shows(&["paused", "✗ errors: 7 (must be at most 1), out of range 2 times in a row", "Held: check errors"]);
    rig.follow_advice(&failed, "cancel");
    rig.shows(&["Stalled: RolloutCancelled", "cancelled"]);
}

#[test]
fn on_call_can_pass_a_gate_whose_provider_is_down() {
    let rig = Rig::start();
    let _operator = rig.operator().config("metricProviders: [{name: prod, url: 'http://127.0.0.1:1'}]").start();
    let mut gated = spec(json!({"minControlPlaneVersion": "1.35"}));
    gated["stages"][0]["soakDuration"] = json!("1s");
    gated["stages"][0]["exitGate"] =
        json!({"checks": [{"name": "errors", "provider": "prod", "query": "up", "max": 1}]});
    rig.apply_spec("main", gated);

    let held = rig.shows(&["paused, soak over", "has no data", "To let it pass the closed gate:"]);
    assert_says(&rig.rollseq("resume").refused(), "no rollout has a hold that resume lifts");
    assert_says(&rig.rollseq("force-complete").refused(), "It skips the gate, which is closed");
    assert_says(&rig.follow_advice(&held, "force-complete"), "Completed stage 1");
    rig.shows(&["✓ 1 dev", "▸ 2 staging"]);
}

#[test]
fn whatever_is_stored_fits_and_cannot_steer_the_terminal() {
    let rig = Rig::start();
    let name = "n".repeat(63);
    rig.apply_spec(&name, spec(json!({})));
    let long = format!("{STEERING} {}", "x".repeat(200));
    let check = json!({"name": long, "state": "NoData", "limit": long, "message": long});
    let stage = json!({
        "number": 15, "name": long, "state": long,
        "clusters": {"total": 6000, "succeeded": 5000, "failed": 900, "skipped": 100},
        "problems": [{"cluster": long, "state": "FAILED", "reason": long}],
        "gate": {"state": "NoData", "message": long, "approvedBy": long, "checks": [check]},
    });
    let holds = json!([{"reason": "PausedByGKE", "message": long}]);
    let rollout =
        json!({"id": long, "type": long, "version": long, "state": "PAUSED", "stages": [stage], "holds": holds});
    rig.patch(&format!("{name}/status"), json!({"status": {"rollouts": [rollout], "pendingChanges": [long]}}));
    rig.shows(&["5000/6000", "900 failed"]);
    assert_plain(&rig.rollseq("status -o yaml").ok());
    let stored = rig.rollseq(&format!("status {name} -o json")).ok();
    assert_plain(&stored);
    assert_eq!(parse(&stored)["status"], rig.status(&name));
}

#[test]
fn an_unseen_an_unreadable_and_a_missing_object_each_say_so() {
    let rig = Rig::start();
    assert_says(&rig.rollseq("status").ok(), "has no RolloutSequence");
    rig.apply_spec("broken", spec(json!({})));
    rig.patch("broken/status", json!({"status": {"records": {"writes": 1}}}));
    rig.apply_spec("main", spec(json!({})));
    rig.shows(&["broken cannot be read", "main Not seen by the operator"]);
    assert_eq!(items(&parse(&rig.rollseq("status -o json").ok())["items"]).len(), 2);
    assert_says(&rig.rollseq("status other").refused(), "has no RolloutSequence other");
    assert_eq!(rig.hub.requests(), [] as [Value; 0]);
}

#[test]
fn watch_prints_changed_pictures_to_a_pipe_and_redraws_a_terminal() {
    let (rig, _operator) = serving(spec(json!({"minControlPlaneVersion": "1.35"})));
    rig.shows(&["3/3 soaking"]);
    let mut piped = Process::spawn(rig.plugin().args(["status", "--watch"]));
    let mut terminal = Process::spawn_stopped_by("TERM", &on_terminal(&rig.plugin(), "status --watch"));
    for process in [&mut piped, &mut terminal] {
        process.wait_for("the first picture", |log| log.contains("soaking").then_some(()));
    }
    // The rollout's age moves on, which redraws a terminal and is no news for a pipe.
    terminal.wait_for("two redraws", |log| (log.matches("\x1b[?7l").count() > 2).then_some(()));
    assert_eq!(piped.log().matches("soaking").count(), 1);

    rig.patch_spec("main", json!({"pauseRollouts": true}));
    for process in [&mut piped, &mut terminal] {
        process.wait_for("the pause", |log| log.contains("of soak left").then_some(()));
    }
    assert_fits_and_is_plain(&piped.log());
    assert!(piped.log().contains("\n--- 20"));
    assert!(terminal.log().contains("\x1b[32m") && terminal.log().contains("F\x1b[?7l"));
    assert_plain(&run(on_terminal(&rig.plugin(), "status").env("NO_COLOR", "1"), "").ok().replace('\r', ""));
}

#[test]
fn watch_says_when_it_has_lost_the_cluster_and_recovers() {
    let rig = Rig::new(&Cluster::private(), Hub::start());
    rig.apply_spec("main", spec(json!({})));
    let mut watch = Process::spawn(rig.plugin().args(["status", "--watch"]));
    let latest = |log: &str| unwrapped(log.rsplit("\n--- ").next().unwrap());
    watch.wait_for("the first picture", |log| log.contains("/main").then_some(()));
    rig.cluster.stop();
    watch.wait_for("the warning", |log| latest(log).contains("This may be out of date").then_some(()));
    assert_says(&rig.rollseq("status").refused(), "cannot reach Kubernetes");
    rig.cluster.start();
    rig.cluster.wait_for_crds();
    rig.patch_spec("main", json!({"pauseRollouts": true}));
    watch.wait_for("the edit", |log| (latest(log).contains("Frozen") && !latest(log).contains("Lost")).then_some(()));
}
