//! Real gcloud commands against the emulator's binary.

use crate::{discovery::Discovery, support::*};

/// Nothing takes time but soaks, so no command meets the lock.
pub fn instant_hub() -> Hub {
    let timings = json!({"operation": 0, "initializing": 0, "lock": 0, "clusterUpgrade": 0});
    Hub::with_world(json!({"timings": timings, "journalReplies": true}))
}

pub fn assert_journal_fits(hub: &Hub) {
    Discovery::load(&tools()).assert_fits(&items(&hub.inspect("journal")["requests"]));
}

#[test]
fn gcloud_manages_a_sequence() {
    let hub = instant_hub();
    let gcloud = Gcloud::new(&hub);
    let create = "rolloutsequences create main --stage-config=stages.yaml --labels=team=platform \
                  --ignored-clusters-selector=has(resource.labels.ignored) --auto-rollout-scope=none";
    gcloud.run(create).ok();
    let sequence = gcloud.json("rolloutsequences describe main");
    assert_eq!(sequence["stages"][2]["soakDuration"], "86400s");
    assert_eq!(sequence["autoUpgradeConfig"], json!({"rolloutCreationScope": {}}));
    assert_eq!(sequence["operationalState"]["state"], "ACTIVE");
    assert!(gcloud.run(create).refused().contains("ALREADY_EXISTS"));

    let update = "rolloutsequences update main --display-name=Main \
                  --clear-ignored-clusters-selector --auto-rollout-scope=node-patch";
    gcloud.run(update).ok();
    let listed = &gcloud.json("rolloutsequences list")[0];
    assert_eq!(listed["displayName"], "Main");
    assert_eq!(listed["labels"], json!({"team": "platform"}));
    assert_eq!(listed["ignoredClustersSelector"], Value::Null);
    let scope = &listed["autoUpgradeConfig"]["rolloutCreationScope"];
    assert_eq!(scope["upgradeTypes"], json!(["NODE_PATCH"]));

    gcloud.run("rolloutsequences delete main").ok();
    assert_eq!(hub.person().sequence(), None);
    assert_journal_fits(&hub);
}

#[test]
fn gcloud_starts_and_steers_rollouts() {
    let hub = instant_hub();
    let gcloud = Gcloud::new(&hub);
    gcloud.run("rolloutsequences create main --stage-config=stages.yaml").ok();
    let upgrade = "rolloutsequences upgrade main --control-plane-version";
    let started = gcloud.run(&format!("{upgrade}=1.35.2"));
    let first = hub.person().live_rollout("CONTROL_PLANE");
    assert!(started.stderr.contains(&first), "{started:?}");

    // gcloud offers to force, which --quiet declines, only when it knows the refusal's shape.
    let refusal = gcloud.run(&format!("{upgrade}=1.35")).refused();
    assert!(refusal.contains("Aborted by user"), "{refusal}");
    let options = "--force --ignore-maintenance-policies --soak-duration-overrides-per-stage=2=10m";
    gcloud.run(&format!("{upgrade}=1.35 {options}")).ok();
    let second = hub.person().live_rollout("CONTROL_PLANE");
    let described = gcloud.json(&format!("rollouts describe {second}"));
    assert_eq!(described["versionUpgrade"]["desiredVersion"], "1.35.6-gke.1000");
    assert_eq!(described["stageSoakDurationOverrides"], json!({"2": "600s"}));
    let table = gcloud.run("rollouts list --page-size=1").ok();
    assert!(table.contains(&first) && table.contains(&second), "{table}");

    for (words, state, stage_states) in [
        ("pause", "PAUSED", ["PAUSED", "PENDING"]),
        ("resume", "RUNNING", ["SOAKING", "PENDING"]),
        ("force-complete-stage --stage=1", "RUNNING", ["COMPLETED", "SOAKING"]),
        ("cancel", "CANCELLED", ["COMPLETED", "SOAKING"]),
    ] {
        gcloud.run(&format!("rollouts {words} {second}")).ok();
        let rollout = hub.person().rollout(&second);
        assert_eq!(rollout["state"], state);
        assert_eq!([0, 1].map(|n| &rollout["stages"][n]["state"]), stage_states);
    }
    gcloud.run(&format!("rollouts delete {first}")).ok();
    assert_eq!(hub.person().rollouts().iter().map(id).collect::<Vec<_>>(), [second]);
    assert_journal_fits(&hub);
}
