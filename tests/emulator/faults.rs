use rollseq::emulator::Delivery;
use serde_json::{Value, json};

use crate::driver::{Driver, HOST, refused};

#[test]
fn a_fault_hits_what_it_matches_as_often_as_it_says() {
    let mut hub = Driver::ready(json!({}));
    let error = json!({"status": 503});
    hub.control("faults", json!({"project": "acme-dev", "error": error}));
    hub.control("faults", json!({"method": "POST", "error": error}));
    hub.control("faults", json!({"caller": "other@example.com", "error": error}));
    hub.control("faults", json!({"verb": "get", "skip": 1, "times": 2, "error": error}));
    hub.rollouts();
    let statuses = [(); 4].map(|()| hub.send("GET", "rolloutSequences/main", Value::Null).status);
    assert_eq!(statuses, [200, 503, 503, 200]);

    let dev = "/v1/projects/100000000002/locations/global/rollouts";
    refused(hub.try_get(dev), "UNAVAILABLE");
    hub.try_control("DELETE", "faults?project=acme-dev", Value::Null).unwrap();
    hub.get(dev);
    assert_eq!(hub.hub.faults().len(), 2);
}

#[test]
fn errors_have_googles_details() {
    let mut hub = Driver::ready(json!({}));
    let mut hit = |error: Value| {
        hub.control("faults", json!({"times": 1, "error": error}));
        hub.try_get("rollouts").unwrap_err()
    };
    let limited = hit(json!({"status": 429, "retryInfo": "1500ms"}));
    assert_eq!(limited["details"][0]["reason"], "RATE_LIMIT_EXCEEDED");
    assert_eq!(limited["details"][1]["retryDelay"], "1.500s");
    assert_eq!(hit(json!({"status": 429}))["details"][1], Value::Null);
    let disabled = hit(json!({"status": 403, "reason": "SERVICE_DISABLED"}));
    assert_eq!([&disabled["status"], &disabled["details"][0]["reason"]], ["PERMISSION_DENIED", "SERVICE_DISABLED"]);
    let changing = json!({"status": 500, "changingText": true});
    assert_ne!(hit(changing.clone())["message"], hit(changing)["message"]);
}

#[test]
fn when_an_error_falls_decides_whether_the_write_stays() {
    for (when, code, rollouts) in
        [("before", 500, 0), ("after", 500, 1), ("operation", 13, 0), ("operationAfter", 13, 1)]
    {
        let mut hub = Driver::ready(json!({}));
        hub.control("faults", json!({"verb": "upgrade", "when": when, "error": {"status": 500}}));
        assert_eq!(hub.try_upgrade("1.35", json!({})).unwrap_err()["code"], code);
        hub.advance("1m");
        assert_eq!(hub.rollouts().len(), rollouts, "{when}");
    }
}

#[test]
fn a_failed_create_leaves_a_broken_sequence_or_nothing() {
    for (when, state) in [("operation", Value::Null), ("operationAfter", json!("ERROR"))] {
        let mut hub = Driver::new(json!({}));
        hub.control("faults", json!({"times": 1, "when": when, "error": {"status": 500}}));
        hub.get("rolloutSequences");
        refused(hub.try_create(Driver::three_stages()), "injected");
        assert_eq!(hub.get("rolloutSequences")["rolloutSequences"][0]["operationalState"]["state"], state);
        assert_eq!(hub.write("DELETE", "rolloutSequences/main", Value::Null).is_ok(), !state.is_null());
        hub.create(Driver::three_stages());
    }
}

#[test]
fn a_held_request_takes_effect_only_when_released() {
    let mut hub = Driver::ready(json!({}));
    hub.control("faults", json!({"verb": "delete", "delay": "1m"}));
    let request = hub.request("DELETE", "rolloutSequences/main", Value::Null);
    let Delivery::Held(delay, held) = hub.hub.handle(&request).delivery else {
        panic!("the request was not held");
    };
    hub.hub.advance_to(hub.hub.now() + delay);
    hub.sequence();
    assert_eq!(hub.hub.release(&request, *held).status, 200);
    hub.advance("1s");
    refused(hub.try_get("rolloutSequences/main"), "NOT_FOUND");
}

#[test]
fn one_write_can_be_slow_and_late() {
    let mut hub = Driver::ready(json!({}));
    hub.control("faults", json!({"times": 1, "operationTakes": "1h", "readDelay": "1h"}));
    hub.start_upgrade("1.35", json!({})).unwrap();
    for (wait, created, listed) in [("59m", 0, 0), ("1m", 1, 0), ("1h", 1, 1)] {
        hub.advance(wait);
        assert_eq!((hub.effects("rolloutCreated").len(), hub.rollouts().len()), (created, listed));
    }
}

#[test]
fn the_quota_is_shared_and_comes_back() {
    let mut hub = Driver::new(json!({"quota": {"requests": 2, "per": "1m", "retryHint": true}}));
    hub.rollouts();
    hub.get("/v1/projects/acme-dev/locations/global/rollouts");
    hub.advance("20s");
    hub.token = hub.hub.token("other@example.com");
    assert_eq!(refused(hub.try_get("rollouts"), "RATE_LIMIT")["details"][1]["retryDelay"], "40s");
    hub.advance("40s");
    hub.rollouts();
}

#[test]
fn tokens_rotate_and_expire() {
    let mut hub = Driver::new(json!({}));
    let path = "/computeMetadata/v1/instance/service-accounts/default/token";
    hub.control("tokens/rotate", Value::Null);
    assert_ne!(hub.get(path)["access_token"], hub.token.clone());
    hub.rollouts();
    hub.control("tokens/expire", Value::Null);
    refused(hub.try_get("rollouts"), "UNAUTHENTICATED");
    hub.control("faults", json!({"verb": "token", "times": 1, "error": {"status": 404}}));
    refused(hub.try_get(path), "NOT_FOUND");
    let issued = hub.call("POST", "/token", json!("refresh_token=secret")).unwrap();
    hub.token = issued["access_token"].as_str().unwrap().to_owned();
    hub.rollouts();
    assert!(!hub.inspect("journal").to_string().contains("secret"));
}

#[test]
fn an_impersonated_account_needs_the_host_and_every_fleet() {
    let mut hub = Driver::new(json!({}));
    let (tenant, scope) = ("tenant@example.com", json!({"scope": ["cloud-platform"]}));
    let path = format!("/v1/projects/-/serviceAccounts/{tenant}:generateAccessToken");
    let issued = hub.call("POST", &path, scope.clone()).unwrap();
    hub.token = issued["accessToken"].as_str().unwrap().to_owned();
    for (projects, denied) in [(json!([]), HOST), (json!([HOST, "acme-dev"]), "acme-prod")] {
        hub.control("identities", json!({tenant: {"projects": projects}}));
        assert_eq!(refused(hub.try_create(Driver::three_stages()), denied)["code"], 403);
    }
    let allowed = json!({"projects": [HOST, "acme-dev", "acme-prod"], "impersonates": []});
    hub.control("identities", json!({tenant: allowed}));
    hub.create(Driver::three_stages());
    assert_eq!(hub.inspect("journal?verb=create")["requests"][2]["caller"], tenant);
    refused(hub.call("POST", &path, scope), "PERMISSION_DENIED");
}
