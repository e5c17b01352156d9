use serde_json::json;

use crate::driver::{Driver, HOST, NEWEST, refused};

fn automatic(hub: &Driver) -> Vec<String> {
    let created = hub.effects("rolloutCreated").into_iter();
    created
        .filter(|effect| effect["trigger"] == "GKE")
        .map(|effect| format!("{} {}", effect["component"], effect["version"]).replace('"', ""))
        .collect()
}

#[test]
fn nothing_starts_by_itself() {
    let mut hub = Driver::ready(json!({}));
    hub.control("publish", json!({"version": "1.35.9-gke.1", "offerOnly": true}));
    hub.control("publish", json!({"version": "1.35.8-gke.1", "channel": "RAPID"}));
    hub.control("publish", json!({"version": "1.35.7-gke.1", "project": "acme-dev"}));
    hub.advance("365d");
    assert!(hub.rollouts().is_empty());
    hub.upgrade("1.35.9", json!({}));
}

#[test]
fn a_published_version_rolls_out_as_the_scope_allows() {
    for (types, expected) in [
        (json!([]), vec![]),
        (json!(["NODE_PATCH", "NODE_MINOR"]), vec![]),
        (json!(["CONTROL_PLANE_MINOR"]), vec!["CONTROL_PLANE 1.35.7-gke.1"]),
        (json!(["CONTROL_PLANE_PATCH", "NODE_PATCH"]), vec!["CONTROL_PLANE 1.34.11-gke.1", "NODE 1.34.11-gke.1"]),
    ] {
        let mut hub = Driver::ready(json!({}));
        hub.update("autoUpgradeConfig", json!({"rolloutCreationScope": {"upgradeTypes": types}}));
        for version in ["1.34.11-gke.1", "1.35.7-gke.1"] {
            hub.control("publish", json!({"version": version}));
            hub.advance("1d");
        }
        assert_eq!(automatic(&hub), expected);
    }
}

#[test]
fn an_automatic_rollout_waits_for_the_first_stage_and_is_not_made_twice() {
    let mut hub = Driver::ready(json!({}));
    hub.upgrade("1.34", json!({}));
    hub.control("publish", json!({"version": NEWEST}));
    assert!(automatic(&hub).is_empty());
    hub.advance("61m");
    assert_eq!(automatic(&hub).len(), 2);
    hub.control("cancel", json!({"project": HOST}));
    hub.control("publish", json!({"version": NEWEST}));
    hub.advance("30d");
    assert_eq!(automatic(&hub).len(), 2);
    hub.upgrade(NEWEST, json!({}));
}

#[test]
fn a_mandatory_rollout_cannot_be_stopped() {
    for completable in [false, true] {
        let mut hub = Driver::switched("mandatoryForceCompletable", completable);
        let overtaken = hub.upgrade("1.34", json!({}));
        let started = hub.control("mandatory", json!({"project": HOST, "version": NEWEST}));
        let id = started["rollout"].as_str().unwrap();
        assert_eq!(hub.rollout(id)["intent"], "END_OF_SUPPORT_ENFORCEMENT");
        assert_eq!(hub.rollout(&overtaken)["state"], "PAUSED");
        assert_eq!(hub.sequence()["targetControlPlaneVersion"], "1.34.10-gke.1000");
        refused(hub.steer(id, "pause"), "mandatory");
        refused(hub.steer(id, "cancel"), "mandatory");
        refused(hub.try_upgrade("1.35", json!({"force": true})), "mandatory");
        assert_eq!(hub.force_complete(id, 1).is_ok(), completable);
        hub.advance("1d");
        assert!(hub.rollouts().iter().all(|rollout| rollout["state"] == "COMPLETED"));
    }
}

#[test]
fn gke_pauses_and_resumes_only_its_own() {
    for overrides in [false, true] {
        let mut hub = Driver::switched("userOverridesGkePause", overrides);
        let id = hub.upgrade("1.35", json!({}));
        hub.control("pause", json!({"project": HOST}));
        assert!(hub.progress(&id).starts_with("PAUSED_BY_SYSTEM_CONFIG"));
        assert_eq!(hub.clone().steer(&id, "resume").is_ok(), overrides);
        assert_eq!(hub.steer(&id, "pause").is_ok(), overrides);
        hub.control("resume", json!({"project": HOST, "rollout": id}));
        assert_eq!(hub.rollout(&id)["state"] == "PAUSED", overrides);
    }
}

#[test]
fn a_second_pause_is_refused_or_changes_nothing() {
    for accepted in [false, true] {
        let mut hub = Driver::switched("repeatedPauseAccepted", accepted);
        let id = hub.upgrade("1.35", json!({}));
        assert!(hub.steer(&id, "pause").is_ok());
        assert_eq!(hub.steer(&id, "pause").is_ok(), accepted);
        assert!(hub.steer(&id, "resume").is_ok());
        assert_eq!(hub.rollout(&id)["state"], "RUNNING");
    }
}

#[test]
fn the_error_rate_is_high_where_a_bad_version_runs() {
    let mut hub = Driver::ready(json!({"badVersions": [NEWEST]}));
    hub.upgrade("1.35", json!({}));
    hub.advance("61m");
    let canary = r#"{project="acme-prod",cluster="prod-canary",label_canary="true""#;
    let metrics = hub.hub.metrics();
    for line in [
        format!("cluster_error_rate{canary}}} 0.25"),
        format!(r#"cluster_info{canary},version="{NEWEST}",node_version="1.34.9-gke.2000"}} 1"#),
        r#"cluster_error_rate{project="acme-prod",cluster="prod-1"} 0.001"#.to_owned(),
    ] {
        assert!(metrics.lines().any(|found| found == line), "no {line} in {metrics}");
    }
    hub.control("verdict", json!({"version": NEWEST, "bad": false}));
    hub.control("clusters", json!({"project": "acme-dev", "labels": {"a-b": "\"\n"}}));
    assert!(!hub.hub.metrics().contains("0.25"));
    assert!(hub.hub.metrics().contains(r#"label_a_b="\"\n""#));
}
