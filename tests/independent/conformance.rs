//! Replies in every state fit the discovery document, and the checker can tell when they do not.

use serde_json::{Value, json};

use crate::{discovery::Discovery, driver::Driver, support::tools};

fn journal(hub: &Driver) -> Vec<Value> {
    hub.hub.journal().requests().iter().map(|record| json!(record)).collect()
}

fn look(hub: &mut Driver) {
    for path in ["rolloutSequences", "rollouts", "operations", "rollouts?pageSize=1"] {
        hub.get(path);
    }
}

#[test]
fn replies_fit_in_every_state() {
    let mut hub = Driver::new(json!({"journalReplies": true}));
    hub.create(Driver::three_stages());
    look(&mut hub);
    hub.advance("1m");
    hub.update("autoUpgradeConfig", json!({"rolloutCreationScope": {"upgradeTypes": ["NODE_PATCH"]}}));
    hub.update("labels", json!({"team": "platform"}));
    hub.trouble("acme-dev", "dev-1", "fail");
    let first = hub.upgrade("1.34.10", json!({"ignoreClusterDisruptionBudgets": true}));
    hub.upgrade("1.34.10", json!({"upgradeType": "NODE"}));
    hub.try_upgrade("1.35", json!({})).unwrap_err();
    hub.try_upgrade("1.99", json!({})).unwrap_err();
    for verb in ["pause", "resume"] {
        hub.steer(&first, verb).unwrap();
        look(&mut hub);
    }
    hub.force_complete(&first, 1).unwrap();
    let options = json!({"prioritized": true, "patchOnly": true, "soakDurationOverrideAllStages": "0.5s"});
    hub.upgrade("1.34.9", options);
    hub.control("pause", json!({"project": "acme-rollouts"}));
    look(&mut hub);
    hub.control("cancel", json!({"project": "acme-rollouts"}));
    hub.control("mandatory", json!({"project": "acme-rollouts", "version": "1.35.6-gke.1000"}));
    for _ in 0..4 {
        hub.advance("10d");
        look(&mut hub);
    }
    hub.control("fleet", json!({"project": "acme-dev", "exists": false}));
    let error = json!({"status": 429, "retryInfo": "1s"});
    for when in ["before", "operation"] {
        hub.control("faults", json!({"times": 1, "when": when, "error": error}));
        hub.write("DELETE", "rolloutSequences/main", Value::Null).unwrap_err();
    }
    look(&mut hub);
    hub.write("DELETE", "rolloutSequences/main", Value::Null).unwrap();

    let journal = journal(&hub);
    assert!(journal.iter().all(|record| record["reply"].is_object()));
    Discovery::load(&tools()).assert_fits(&journal);
}

#[test]
fn the_checker_refuses_replies_that_do_not_fit() {
    let discovery = Discovery::load(&tools());
    for (switch, problem) in [("unknownFields", "futureField"), ("unknownEnums", "FUTURE_NOTICE")] {
        let mut hub = Driver::ready(json!({"journalReplies": true, "switches": {switch: true}}));
        hub.sequence();
        let refusal = discovery.check_reply(journal(&hub).last().unwrap()).unwrap_err();
        assert!(refusal.contains(problem), "{refusal}");
    }
}

#[test]
fn the_checker_refuses_requests_that_do_not_fit() {
    let discovery = Discovery::load(&tools());
    for (method, action, query, body, problem) in [
        ("PUT", "", json!([]), json!({}), "no method"),
        ("POST", ":downgrade", json!([]), json!({}), "no method"),
        ("GET", "", json!([["view", "FULL"]]), Value::Null, "no parameter view"),
        ("GET", "", json!([]), json!({}), "no body"),
        ("PATCH", "", json!([["updateMask", "uid"]]), json!({}), "not a writable"),
        ("PATCH", "", json!([]), json!({"uid": "1"}), "output only"),
        ("PATCH", "", json!([]), json!({"stages": [{"name": "dev"}]}), "stages.name"),
        ("PATCH", "", json!([]), json!({"stages": [{"soakDuration": "1h"}]}), "1h"),
        ("POST", ":upgrade", json!([]), json!({"upgradeType": "NODES"}), "NODES"),
        ("POST", ":upgrade", json!([]), json!({"force": "yes"}), "force"),
    ] {
        let path = format!("/v1/projects/p/locations/global/rolloutSequences/main{action}");
        let record = json!({"method": method, "path": path, "query": query, "body": body});
        let refusal = discovery.check_request(&record).unwrap_err();
        assert!(refusal.contains(problem), "{refusal}");
    }
}
