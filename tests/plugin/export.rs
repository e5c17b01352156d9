//! `export`: applied as it is, the manifest adopts the sequence and disturbs nothing.

use crate::{driver::*, support::*};

/// Returns the manifest.
#[track_caller]
fn adopts_cleanly(switches: Value, more: Value) -> String {
    let rig = Rig::with_hub(Hub::with_world(json!({"switches": switches})));
    let _operator = rig.operator().start();
    let person = rig.hub.person();
    let mut sequence = json!({"stages": [
        {"fleetProjects": ["projects/acme-dev", "projects/acme-staging"], "soakDuration": "0s"},
        {"fleetProjects": ["projects/acme-prod"], "soakDuration": "129630s", "clusterSelector": {"labelSelector": "resource.labels.canary == \"true\""}},
        {"fleetProjects": ["projects/acme-prod"], "soakDuration": "3600s"},
    ]});
    sequence.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    person.create("from-terraform", sequence);
    person.upgrade("from-terraform", json!({"upgradeType": "CONTROL_PLANE", "version": "1.35"}));
    let before = person.sequence().unwrap();

    let manifest = rig.rollseq("export --project acme-rollouts").ok();
    assert_plain(&manifest);
    offline(&["lint", "-f", "-"], &manifest).ok();
    assert_eq!(rig.rollseq_with_input("plan -f -", &manifest).status.code(), Some(2));
    rig.apply(&manifest);
    rig.wait_ready("from-terraform");
    rig.hub.wait_for_reads(2);

    let mut after = person.sequence().unwrap();
    assert!(after["labels"].as_object_mut().unwrap().remove("rollseq-owner").is_some());
    assert_eq!(after["labels"], if before["labels"].is_null() { json!({}) } else { before["labels"].clone() });
    for field in ["uid", "displayName", "stages", "ignoredClustersSelector", "autoUpgradeConfig"] {
        assert_eq!(after[field], before[field], "{field}");
    }
    assert_eq!(rig.hub.writes().iter().filter(|write| write["status"] == 200).count(), 1);
    assert_eq!((rig.hub.effects("rolloutCreated").len(), rig.hub.effects("rolloutCancelled").len()), (1, 0));
    assert_says(&rig.rollseq("export --project acme-rollouts").stderr, "rollseq manages from-terraform already");
    manifest
}

#[test]
fn a_plain_sequence_has_no_upgrade_scope() {
    let manifest = adopts_cleanly(json!({}), json!({}));
    assert_says(&manifest, "soakDuration: 1d12h30s");
    assert!(!manifest.contains("autoUpgradeConfig"), "{manifest}");
}

#[test]
fn projects_by_number_and_no_automatic_upgrades() {
    let switches = json!({"projectsAsNumbers": true, "listsReordered": true});
    let manifest = adopts_cleanly(switches, json!({"autoUpgradeConfig": {"rolloutCreationScope": {}}}));
    assert_says(&manifest, "projects/100000000004");
    assert_says(&manifest, "upgradeTypes: []");
}

#[test]
fn labels_that_yaml_would_misread_and_labels_of_others() {
    let labels = json!({"goog-terraform-provisioned": "true", "on": "y", "a": "no", "b": "1_000", "c": "010", "d": "", "e": "1e3", "f": "0x1f", "g": "null", "h": "2027-01-08"});
    let manifest = adopts_cleanly(
        json!({}),
        json!({
            "labels": labels,
            "displayName": "1.30",
            "ignoredClustersSelector": {"labelSelector": "!has(resource.labels.a) &&\n  resource.labels.ignored == 'true'"},
            "autoUpgradeConfig": {"rolloutCreationScope": {"upgradeTypes": ["NODE_PATCH", "CONTROL_PLANE_PATCH"]}},
        }),
    );
    assert!(!manifest.contains("goog-"), "{manifest}");
}

#[test]
fn a_name_with_control_characters_is_escaped_and_kept() {
    adopts_cleanly(json!({}), json!({"displayName": STEERING, "autoUpgradeConfig": {}}));
}

#[test]
fn a_project_without_a_sequence_is_an_error() {
    let rig = Rig::start();
    assert_says(&rig.rollseq("export --project acme-dev").refused(), "project acme-dev has no rollout sequence");
    assert_says(&rig.rollseq("export --project absent").refused(), "cannot read Hub in project absent: 403");
}
