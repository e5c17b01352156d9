//! `helm install --wait` judges a RolloutSequence by kstatus, as Flux does.

use std::fs;

use crate::support::*;

/// Installs a chart that holds the sample, with `from` replaced by `to`.
fn install(rig: &Rig, timeout: &str, (from, to): (&str, &str)) -> Output {
    let chart = tempfile::tempdir().unwrap();
    fs::write(chart.path().join("Chart.yaml"), "{apiVersion: v2, name: sequences, version: 1.0.0}").unwrap();
    fs::create_dir(chart.path().join("templates")).unwrap();
    fs::write(chart.path().join("templates/main.yaml"), sample("dev-staging-prod").replace(from, to)).unwrap();
    let chart = chart.path().to_str().unwrap();
    rig.cluster.helm(&["install", "sequences", chart, "-n", &rig.name, "--wait", "--timeout", timeout])
}

const UNCHANGED: (&str, &str) = ("", "");

#[test]
fn waits_while_the_object_is_unseen() {
    let refusal = install(&Rig::start(), "3s", UNCHANGED).refused();
    assert!(refusal.contains("InProgress"), "{refusal}");
}

#[test]
fn waits_while_reconciling_and_succeeds_at_ready() {
    let rig = Rig::with_hub(Hub::stopped_clock());
    let _operator = rig.operator().start();
    std::thread::scope(|scope| {
        let helm = scope.spawn(|| install(&rig, "2m", UNCHANGED));
        rig.wait_condition("main", "Reconciling");
        rig.hub.wait_for_reads(3);
        assert!(!helm.is_finished());

        until("Helm returns", || {
            rig.hub.advance("10s");
            helm.is_finished()
        });
        helm.join().unwrap().ok();
    });
    assert!(is_true(&rig.status("main"), "Ready"));
}

#[test]
fn fails_at_stalled() {
    let rig = Rig::start();
    let _operator = rig.operator().start();
    let refusal = install(&rig, "20s", ("acme-staging", "acme-no-fleet")).refused();
    assert!(refusal.contains("Failed"), "{refusal}");
    assert!(is_true(&rig.status("main"), "Stalled"));
}
