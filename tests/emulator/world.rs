use rollseq::emulator::{Hub, World};
use serde_json::{Value, json};

use crate::{
    driver::{Driver, HOST, stage},
    support::{read, repo},
};

fn load(text: &str) -> Result<Hub, String> {
    Hub::new(World::from_yaml(text)?, jiff::Timestamp::UNIX_EPOCH)
}

#[test]
fn the_manuals_world_loads_and_it_names_every_switch() {
    let manual = read(repo("docs/emulator.md"));
    let (_, rest) = manual.split_once("```yaml\n").unwrap();
    let hub = load(rest.split_once("```").unwrap().0).unwrap();
    assert_eq!((hub.projects().len(), hub.clusters().len()), (1002, 7001));
    for switch in json!(hub.switches()).as_object().unwrap().keys() {
        assert!(manual.contains(&format!("`{switch}`")), "{switch} is not in the manual");
    }
}

#[test]
fn a_file_as_people_save_it_loads() {
    for text in ["", "# nothing yet\n", "\u{feff}# timings\r\ntimings:\r\n  lock: 0\r\n"] {
        assert_eq!(load(text).unwrap().projects().len(), 4, "{text:?}");
    }
}

#[test]
fn a_bad_world_is_refused_with_its_cause() {
    for (text, words) in [
        ("project: []", "project"),
        ("switches: {etagHonored: true}", "etagHonored"),
        ("timings: {lock: 5}", "500ms"),
        ("timings: {lock: 100years}", "3650d"),
        ("channels: {REGULAR: ['1.35']}", "1.35.6-gke.1000"),
        ("projects: [{id: a}, {id: a}]", "twice"),
        ("projects: [{id: a, number: 1}, {id: b, number: 1}]", "number 1"),
        ("projects: [{id: A/b}]", "project id"),
        ("projects: [{id: a, clusters: [{name: c, count: 2}, {name: c-1}]}]", "c-1"),
        ("projects: [{id: a, count: 4000000000}]", "at most"),
    ] {
        let problem = load(text).unwrap_err();
        assert!(problem.contains(words), "{text}: {problem}");
    }
}

#[test]
fn a_bad_command_is_refused_and_changes_nothing() {
    let mut hub = Driver::ready(json!({}));
    let before = format!("{:?}", hub.hub);
    for (command, body, words) in [
        ("explode", json!({}), "no command"),
        ("switches", json!({"etagHonoured": true, "other": 1}), "other"),
        ("timings", json!("lock=0"), "JSON object"),
        ("faults", json!({"verb": "upgrade"}), "needs"),
        ("faults", json!({"error": {"status": 200}}), "400 to 599"),
        ("faults", json!({"drop": true, "project": "nowhere"}), "nowhere"),
        ("projects", json!([{"id": "new"}, {"id": "acme-dev", "clusters": [{"name": "dev-1"}]}]), "already"),
        ("clusters", json!({"project": "acme-dev", "cluster": "dev-9", "heal": true}), "no such"),
        ("pause", json!({"project": HOST}), "no such"),
        ("mandatory", json!({"project": "acme-dev", "version": "1.35.1-gke.1"}), "no sequence"),
    ] {
        let problem = hub.try_control("POST", command, body).unwrap_err();
        assert!(problem.contains(words), "{command}: {problem}");
    }
    hub.try_control("DELETE", "faults?projcet=acme-dev", Value::Null).unwrap_err();
    assert_eq!(format!("{:?}", hub.hub), before);
}

#[test]
fn the_journal_is_bounded_and_its_counters_are_not() {
    let mut hub = Driver::new(json!({"journalLimit": 3}));
    let since = hub.hub.journal().last_id() + 4;
    (0..5).for_each(|_| drop(hub.rollouts()));
    hub.call("DELETE", "/v1/projects/acme-dev/locations/global/rollouts/x", Value::Null).unwrap_err();
    assert_eq!(hub.hub.journal().requests().len(), 3);
    let excerpt = hub.inspect(&format!("journal?project={HOST}&since={since}"));
    assert_eq!(excerpt["requests"].as_array().unwrap().len(), 1);
    let counts = |counters: Value| [counters["reads"].clone(), counters["writes"].clone()];
    assert_eq!(counts(hub.inspect("counters")), [5, 1]);
    assert_eq!(counts(hub.inspect("counters?project=acme-dev")), [0, 1]);
}

#[test]
fn a_large_world_works() {
    let mut hub = Driver::new(json!({}));
    hub.control(
        "projects",
        json!([
            {"id": "team", "count": 10_000, "clusters": [{"name": "main"}]},
            {"id": "big", "clusters": [{"name": "web", "count": 6000}]},
        ]),
    );
    for n in 1..=10_000 {
        let path = format!("/v1/projects/team-{n}/locations/global/rolloutSequences?rolloutSequenceId=main");
        hub.call("POST", &path, json!({"stages": [stage(&format!("team-{n}"), "1s")]})).unwrap();
    }
    hub.create(json!({"stages": [stage("big", "60s")]}));
    hub.control("history", json!({"project": HOST, "count": 60}));
    hub.advance("1m");
    let id = hub.upgrade("1.35", json!({}));
    hub.advance("1h");
    let list = hub.get("rollouts?pageSize=100&fields=rollouts/state");
    assert_eq!(list["rollouts"], json!(vec![json!({"state": "COMPLETED"}); 61]));
    assert_eq!(hub.target(&id, "web-6000")["state"], "SUCCEEDED");
}
