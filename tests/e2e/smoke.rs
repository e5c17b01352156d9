//! The main job, once. `hack/test-packages.sh` also runs this on installed binaries.

use crate::support::*;

#[test]
fn raised_minimums_start_one_rollout_of_each_type() {
    let rig = Rig::start();
    let mut operator = rig.operator().start();
    rig.apply_sample("dev-staging-prod");
    rig.wait_ready("main");
    let sequence = rig.hub.person().sequence().unwrap();
    assert_eq!(items(&sequence["stages"]).len(), 3);

    rig.patch_spec("main", json!({"minControlPlaneVersion": "1.35", "minNodeVersion": "1.35"}));
    let status = rig.wait_ready("main");
    let version = "1.35.6-gke.1000";
    assert_eq!(status["targetVersions"], json!({"controlPlane": version, "node": version}));
    assert_eq!(status["operationalState"]["state"], "ACTIVE");
    assert!(!rig.events("main").is_empty());

    let writes = rig.hub.writes();
    assert!(operator.terminate().success());
    operator.restart();
    rig.hub.wait_for_reads(3);
    assert_eq!(rig.hub.writes(), writes);

    let mut rollouts = rig.hub.effects("rolloutCreated");
    rollouts.retain(|rollout| rollout["version"] == version);
    let types: Vec<_> = rollouts.iter().map(|rollout| &rollout["component"]).collect();
    assert_eq!(types, ["CONTROL_PLANE", "NODE"]);
}
