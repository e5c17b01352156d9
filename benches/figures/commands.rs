//! What a person waits for.

use std::{fs, time::Duration};

use tempfile::TempDir;

use crate::{
    crowd::{Crowd, spec, team},
    support::*,
    table::{Table, median, millis, timed},
};

pub fn against_gcloud(table: &mut Table) {
    let mut crowd = Crowd::new(15, &[]);
    crowd.converge(15);
    let gcloud = Gcloud::new(&crowd.hub);
    let raise = |name: &str| crowd.patch_spec(name, json!({"minControlPlaneVersion": "1.35"}));
    let ours = median((1..=15).map(team).map(|name| crowd.time_to(&name, "upgrade", || raise(&name))));
    let theirs = median((1..=11).map(team).map(|name| {
        let words = format!("rolloutsequences upgrade {name} --project={name} --node-version=1.35 --async");
        crowd.time_to(&name, "upgrade", || drop(gcloud.run(&words).ok()))
    }));
    table.race("From a changed minimum to Hub receiving `:upgrade`", ours, theirs);
    status_and_plan(table, &crowd, &team(1), spec(&team(1)), "3 clusters");
    table.at_most("Peak memory, 15 sequences with live rollouts", crowd.peak_memory(), 24.0, "MiB");
}

/// `plan` is of a raised minimum, so that it runs through an upgrade of each type.
pub fn status_and_plan(table: &mut Table, crowd: &Crowd, name: &str, mut spec: Value, size: &str) {
    let gcloud = Gcloud::new(&crowd.hub);
    // Of one rollout only: to list 61 with 6,000 clusters each, gcloud needs minutes.
    let list = timed(|| drop(gcloud.run(&format!("rollouts list --project={name} --limit=1 --page-size=1")).ok()));
    let plugin = |args: &[&str]| {
        let mut plugin = crowd.cluster.command(binary("kubectl-rollseq"));
        plugin.env("GCE_METADATA_HOST", crowd.hub.address()).env("ROLLSEQ_HUB_ENDPOINT", crowd.hub.url());
        run(plugin.args(["-n", &crowd.name]).args(args), "")
    };
    table.race(&format!("`status`, {size}"), timed(|| assert!(plugin(&["status", name]).ok().contains("1.3"))), list);

    crowd.hub.control("publish", json!({"version": "1.35.9-gke.1", "offerOnly": true}));
    (spec["minControlPlaneVersion"], spec["minNodeVersion"]) = (json!("1.35.9"), json!("1.35.9"));
    let file = temp_file(&manifest(name, spec));
    let plan = timed(|| {
        let output = plugin(&["plan", "-f", file.path().to_str().unwrap()]);
        assert_eq!(output.status.code(), Some(3), "{output:?}");
    });
    table.race(&format!("`plan`, {size}"), plan, list);
}

pub fn lint(table: &mut Table) {
    for count in [1, 1000] {
        let folder = TempDir::new().unwrap();
        for name in (1..=count).map(team) {
            let object: Value = serde_json::from_str(&manifest(&name, spec(&name))).unwrap();
            fs::write(folder.path().join(name + ".yaml"), serde_saphyr::to_string(&object).unwrap()).unwrap();
        }
        let mut plugin = command(binary("kubectl-rollseq"), folder.path());
        plugin.args(["lint", "-f"]).arg(folder.path());
        let took: Duration = timed(|| drop(run(&mut plugin, "").ok()));
        table.row(&format!("`lint` of {count}"), millis(took), None);
    }
}
