use serde_json::{Value, json};

use crate::driver::{Driver, HOST, refused};

fn with_history(switches: Value, count: usize) -> Driver {
    let mut hub = Driver::ready(json!({"switches": switches}));
    hub.control("history", json!({"project": HOST, "count": count}));
    hub
}

/// The names on each page.
fn pages(hub: &mut Driver, query: &str) -> Vec<Vec<String>> {
    let (mut pages, mut token) = (Vec::new(), Some(String::new()));
    while let Some(from) = token {
        let page = hub.get(&format!("rollouts?{query}&pageToken={from}"));
        let rollouts = page["rollouts"].as_array().unwrap().iter();
        pages.push(rollouts.map(|rollout| rollout["name"].to_string()).collect());
        token = page["nextPageToken"].as_str().map(str::to_owned);
    }
    pages
}

#[test]
fn lists_come_in_pages() {
    for (switches, query, sizes) in [
        (json!({}), "", vec![50, 10]),
        (json!({}), "pageSize=30", vec![30, 30]),
        (json!({}), "pageSize=5000", vec![60]),
        (json!({"maxPageSize": 25}), "pageSize=1000", vec![25, 25, 10]),
    ] {
        let pages = pages(&mut with_history(switches, 60), query);
        assert_eq!(pages.iter().map(Vec::len).collect::<Vec<_>>(), sizes);
    }
}

#[test]
fn every_order_lists_each_rollout_once() {
    let [mut oldest, mut newest, mut shuffled] = ["oldestFirst", "newestFirst", "shuffled"]
        .map(|order| pages(&mut with_history(json!({"listOrder": order}), 20), "pageSize=3").concat());
    assert!(shuffled != oldest && shuffled != newest);
    newest.reverse();
    assert_eq!(newest, oldest);
    oldest.sort();
    shuffled.sort();
    shuffled.dedup();
    assert_eq!(shuffled, oldest);
}

#[test]
fn bad_parameters_are_refused() {
    let mut hub = Driver::ready(json!({}));
    for (query, words) in [
        ("pageSize=-1", "page_size"),
        ("pageToken=x", "page_token"),
        ("filter=state=RUNNING", "filter"),
        ("orderBy=name", "Unknown name"),
        ("fields=rollouts/status", "status"),
        ("fields=rollouts(name", "not closed"),
        ("fields=rollouts)", "unexpected"),
        ("fields=rollouts/name/x", "fields"),
        ("fields=rollouts,", "fields"),
    ] {
        assert_eq!(refused(hub.try_get(&format!("rollouts?{query}")), words)["code"], 400);
    }
}

#[test]
fn fields_select_parts_of_a_reply() {
    let mut hub = with_history(json!({}), 2);
    let fields = "rollouts(state,versionUpgrade/type,stages(stageNumber),membershipStates/*/targets/state)";
    let path = format!("rollouts?pageSize=1&fields={fields}");
    let mut page = hub.get(&path);
    let members = page["rollouts"][0]["membershipStates"].take();
    let expected = json!({"rollouts": [{
        "state": "COMPLETED",
        "versionUpgrade": {"type": "TYPE_CONTROL_PLANE"},
        "stages": [{"stageNumber": 1}, {"stageNumber": 2}, {"stageNumber": 3}],
        "membershipStates": null,
    }]});
    assert_eq!(page, expected, "the page token must be asked for too");
    let members: Vec<_> = members.as_object().unwrap().values().collect();
    assert_eq!(members, [&json!({"targets": [{"state": "SUCCEEDED"}]}); 6]);

    let whole = hub.get("rollouts?pageSize=1");
    assert_eq!(hub.get("rollouts?pageSize=1&fields=*"), whole);
    assert_eq!(hub.get("rollouts?pageSize=1&fields=rollouts,rollouts/name,nextPageToken"), whole);
    hub.control("switches", json!({"fieldsIgnored": true}));
    assert_eq!(hub.get(&path), whole);
}

#[test]
fn replies_are_indented_unless_asked() {
    let mut hub = Driver::ready(json!({}));
    for (query, expected) in [
        ("", "{\n  \"computedReleaseChannel\": \"REGULAR\"\n}"),
        ("prettyPrint=false", r#"{"computedReleaseChannel":"REGULAR"}"#),
    ] {
        let path = format!("rolloutSequences/main?fields=computedReleaseChannel&{query}");
        assert_eq!(hub.send("GET", &path, Value::Null).body, expected.as_bytes());
    }
}

#[test]
fn what_is_finished_can_be_forgotten() {
    let switches = json!({"finishedRolloutsKept": "1d", "finishedOperationsKept": "1d"});
    let mut hub = with_history(switches, 1);
    hub.trouble("acme-dev", "dev-1", "wait");
    hub.upgrade("1.35", json!({}));
    assert_eq!(hub.rollouts().len(), 2);
    assert_eq!(hub.get("operations")["operations"][1]["metadata"]["verb"], "upgrade");
    hub.advance("1d");
    assert_eq!(hub.rollouts().len(), 1);
    assert_eq!(hub.get("operations"), json!({}));
}

#[test]
fn reads_lag_behind_writes() {
    let timings = json!({"sequenceReadDelay": "7m", "rolloutReadDelay": "1m"});
    let mut hub = Driver::ready(json!({"timings": timings}));
    let id = hub.upgrade("1.35", json!({}));
    refused(hub.try_get(&format!("rollouts/{id}")), "NOT_FOUND");
    refused(hub.try_upgrade("1.35", json!({})), "active_rollout_exists");
    for (wait, listed, has_target) in [("59s", 0, false), ("1s", 1, false), ("6m", 1, true)] {
        hub.advance(wait);
        assert_eq!(hub.rollouts().len(), listed);
        assert_eq!(hub.sequence()["targetControlPlaneVersion"].is_string(), has_target);
    }
}

#[test]
fn replies_can_have_what_the_schema_lacks() {
    let mut hub = Driver::ready(json!({"switches": {"unknownFields": true, "unknownEnums": true}}));
    let id = hub.upgrade("1.35", json!({}));
    assert_eq!(hub.progress(&id), "RUNNING: RUNNING SCHEDULED SCHEDULED");
    assert!(hub.rollout(&id)["futureField"].is_object());
    assert!(hub.sequence()["stages"][0]["futureField"].is_object());
}
