//! Each sample in `config/samples` makes the sequence that it describes.

use crate::{scene::*, support::*};

/// Applies a sample twice, and gives the sequence on Hub.
fn run_sample(file: &str, object: &str) -> (Scene, Value) {
    let scene = Scene::start(json!({}));
    scene.apply_sample(file);
    scene.wait_ready(object);
    // Neither the schema nor the operator may add to a spec, or Argo CD would show a difference.
    let written: Value = serde_saphyr::from_str(&sample(file)).unwrap();
    assert_eq!(scene.get(object)["spec"], written["spec"]);
    scene.apply_sample(file);
    scene.assert_quiet();
    let sequence = scene.hub.person().sequence().unwrap();
    (scene, sequence)
}

/// Lets every rollout finish, and gives the names of a project's clusters that have this version.
fn upgraded(scene: &Scene, project: &str, version: &str) -> Vec<String> {
    scene.hub.advance("30d");
    let clusters = items(&scene.hub.inspect(&format!("project?id={project}"))["clusters"]);
    clusters.iter().filter(|cluster| cluster["version"] == version).map(|cluster| text(&cluster["name"])).collect()
}

#[test]
fn single_stage_leaves_labelled_clusters_alone() {
    let (scene, _) = run_sample("single-stage", "single-stage");
    scene.hub.control("publish", json!({"version": "1.35.7-gke.1"}));
    assert_eq!(upgraded(&scene, "acme-dev", "1.35.7-gke.1"), ["dev-1", "dev-2"]);
}

#[test]
fn canary_goes_first_and_takes_only_patches() {
    let (scene, sequence) = run_sample("canary", "canary");
    assert_eq!(sequence["labels"]["team"], "platform");
    assert_eq!([0, 1].map(|stage| &sequence["stages"][stage]["soakDuration"]), ["7200s", "86400s"]);
    scene.hub.control("publish", json!({"version": "1.35.7-gke.1"}));
    assert!(scene.rollouts().is_empty());
    scene.hub.control("publish", json!({"version": "1.34.11-gke.1"}));
    scene.wait_status("canary", "the canary is alone in its stage", |status| {
        [0, 1].map(|stage| &status["rollouts"][0]["stages"][stage]["clusters"]["total"]) == [1, 3]
    });
}

#[test]
fn manual_upgrades_come_only_from_the_minimum() {
    let (scene, sequence) = run_sample("manual-upgrades", "manual-upgrades");
    assert_eq!(sequence["stages"][0]["soakDuration"], "30s");
    scene.hub.control("publish", json!({"version": "1.35.7-gke.1"}));
    assert_eq!(upgraded(&scene, "acme-prod", V35), ["prod-canary"]);
    assert_eq!(scene.rollouts(), [format!("CONTROL_PLANE {V35}")]);
}

#[test]
fn dev_staging_prod_shows_in_kubectl_get() {
    let (scene, _) = run_sample("dev-staging-prod", "main");
    let table = scene.kubectl(&["get", "rseq"]).ok();
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().collect()).collect();
    assert_eq!(rows[0], ["NAME", "READY", "STATE", "CONTROL", "PLANE", "NODE", "REASON", "AGE"]);
    assert_eq!(rows[1][..6], ["main", "True", "ACTIVE", V34, V34, "InSync"]);
    assert_eq!(upgraded(&scene, "acme-staging", V34).len(), 2);
}
