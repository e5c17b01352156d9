//! The dashboard and the alert rules, on a real Prometheus that scrapes the operator.

use std::collections::BTreeSet;

use crate::support::*;

fn rules() -> Vec<Value> {
    let file: Value = serde_saphyr::from_str(&read(repo("charts/rollseq/files/alerts.yaml"))).unwrap();
    items(&file["groups"]).iter().flat_map(|group| items(&group["rules"])).collect()
}

fn dashboard_queries() -> Vec<String> {
    let dashboard: Value = serde_json::from_str(&read(repo("config/grafana/dashboard.json"))).unwrap();
    let targets = items(&dashboard["panels"]).into_iter().flat_map(|panel| items(&panel["targets"]));
    targets.map(|target| target["expr"].as_str().unwrap().to_owned()).collect()
}

fn metrics_in(promql: &str) -> impl Iterator<Item = String> {
    let words = promql.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.filter(|word| word.starts_with("rollseq_")).map(str::to_owned)
}

#[test]
fn every_panel_has_data_and_every_rule_reads_real_metrics() {
    let rig = Rig::with_hub(Hub::with_world(json!({"timings": {"clusterUpgrade": "1h"}})));
    let mut operator = rig.operator().start();
    let prometheus = Prometheus::scraping(&[&operator.address()]);

    let mut unseen = BTreeSet::new();
    for query in dashboard_queries() {
        let query = query.replace("$namespace", &rig.name).replace("$sequence", "main");
        // The fallback would hide a wrong name.
        unseen.insert(query.replace("$__rate_interval", "1m").replace(" or vector(0)", ""));
    }
    assert!(unseen.len() > 10);
    for rule in rules() {
        let promql = rule["expr"].as_str().unwrap();
        prometheus.query(promql);
        unseen.extend(metrics_in(promql));
    }

    // No one moment has every series, so take a rollout through upgrading, a gated soak and a pause.
    let stages = json!([
        {"fleetProjects": ["acme-dev"], "soakDuration": "1d", "exitGate": {"approval": true}},
        {"fleetProjects": ["acme-prod"], "soakDuration": "1h"},
    ]);
    rig.apply_spec("main", json!({"project": HOST_PROJECT, "stages": stages, "minControlPlaneVersion": "1.35"}));
    let mut wait_for = |metric: &str| {
        eventually_ok(&format!("each query on {metric} has data"), || {
            unseen.retain(|query| prometheus.query(query).is_empty());
            if unseen.iter().any(|query| query.contains(metric)) { Err(format!("{unseen:#?}")) } else { Ok(()) }
        });
    };
    wait_for("rollseq_rollout_stage_running_since");
    rig.hub.advance("2h");
    wait_for("rollseq_gate_lapse");
    rig.patch_spec("main", json!({"pauseRollouts": true}));
    wait_for("rollseq_");
}

#[test]
fn every_alert_is_documented_and_tested() {
    let docs = read(repo("docs/alerts.md"));
    let tests = read(repo("tests/install/alerts.test.yaml"));
    for rule in rules() {
        let Some(alert) = rule["alert"].as_str() else {
            continue;
        };
        let severity = rule["labels"]["severity"].as_str().unwrap();
        assert!(docs.contains(&format!("| `{alert}` | {severity} |")), "docs/alerts.md lacks {alert}");
        assert!(tests.contains(alert), "alerts.test.yaml lacks {alert}");
    }
}
