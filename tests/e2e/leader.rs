//! Leader election: one replica acts, and another takes over.

use crate::{scene::*, support::*};

fn replica(rig: &Rig) -> Launch {
    brisk(rig).args(&["--leader-elect", "--settle=10m"])
}

fn leads(operator: &mut Operator) -> bool {
    operator.metrics().value("rollseq_leader", &[]) == Some(1.0)
}

fn hub_calls(operator: &mut Operator) -> Option<f64> {
    operator.metrics().value("rollseq_hub_requests_total", &[])
}

fn holder(rig: &Rig) -> Value {
    let path = format!("/apis/coordination.k8s.io/v1/namespaces/{}/leases/rollseq-default", rig.name);
    rig.cluster.request(Method::GET, &path, None).json()["spec"]["holderIdentity"].take()
}

#[test]
fn a_ready_standby_takes_over_after_sigterm_and_after_a_kill() {
    let rig = Rig::start();
    let mut scene = Scene { operator: replica(&rig).start(), rig };
    scene.create(json!({}));
    let mut standby = replica(&scene).start();
    scene.edit(json!({"minControlPlaneVersion": "1.35"}));
    assert!(leads(&mut scene.operator) && !leads(&mut standby));
    assert_eq!(hub_calls(&mut standby), None);

    let first = holder(&scene);
    assert!(scene.operator.terminate().success());
    assert_ne!(holder(&scene), first, "it gives the Lease up as it stops");
    until("the standby leads", || leads(&mut standby));
    scene.edit(json!({"displayName": "Second"}));

    scene.operator.restart();
    standby.kill();
    until("the first leads again", || leads(&mut scene.operator));
    scene.edit(json!({"displayName": "Third"}));
    assert_eq!(scene.verbs(), ["create", "upgrade", "update", "update"]);
}

#[test]
fn a_leader_that_is_cut_off_goes_silent_before_its_lease_is_taken() {
    let rig = Rig::start();
    let proxy = Proxy::to(rig.cluster.address());
    let mut scene = Scene { operator: replica(&rig).through(&proxy).start(), rig };
    scene.create(json!({}));
    let _standby = replica(&scene).start();
    let first = holder(&scene);

    // A 401 that comes after its term tempts it to send a write that it recorded while it led.
    scene.hub.fault(json!({"verb": "upgrade", "times": 1, "delay": "15s", "error": {"status": 401}}));
    scene.patch_spec("main", json!({"minControlPlaneVersion": "1.35"}));
    until("the upgrade is on its way", || scene.hub.inspect("faults") == json!({}));
    proxy.freeze();
    until("the Lease is taken", || holder(&scene) != first);
    assert!(!leads(&mut scene.operator));

    let upgrades = [("method", "rolloutSequences.upgrade")];
    until("its send has ended", || scene.operator.metrics().value("rollseq_hub_requests_total", &upgrades).is_some());
    let calls = hub_calls(&mut scene.operator);
    assert_eq!(scene.verbs(), ["create"]);

    // Back in touch it may record that it sent nothing, which lets the new leader send.
    proxy.cut();
    proxy.restore();
    scene.hub.wait_for_reads(3);
    assert_eq!(hub_calls(&mut scene.operator), calls);
}
