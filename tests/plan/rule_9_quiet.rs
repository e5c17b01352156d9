use std::time::Duration;

use rollseq::{hub::Mutation, plan::Read};

use crate::case::*;

const UPDATING: &str = "Reconciling/Updating";

#[test]
fn outside_changes_are_repaired_and_respellings_are_not() {
    let scope = |types: Value| json!({"autoUpgradeConfig": {"rolloutCreationScope": types}});
    let fleets = |projects: Value, soak| json!({"stages": [{"fleetProjects": projects, "soakDuration": soak}]});
    let table = [
        (json!({}), json!({"displayName": "Theirs"}), "update display_name"),
        (json!({}), json!({"ignoredClustersSelector": {"labelSelector": "true"}}), "update ignored_clusters_selector"),
        (json!({}), scope(json!({})), "update auto_upgrade_config"),
        (scope(json!({"upgradeTypes": []})), json!({}), "update auto_upgrade_config"),
        (json!({"labels": {"team": "a"}}), json!({"labels": {"team": "b"}}), "update labels"),
        (json!({}), json!({"labels": {"theirs": "b"}}), READY),
        (json!({}), json!({"autoUpgradeConfig": {"enforcedRollouts": {"A": "b"}}}), READY),
        (scope(json!({"upgradeTypes": []})), scope(json!({})), READY),
        (
            scope(json!({"upgradeTypes": ["NODE_PATCH", "NODE_MINOR"]})),
            scope(json!({"upgradeTypes": ["NODE_MINOR", "NODE_PATCH"]})),
            READY,
        ),
        (fleets(json!(["a1", "projects/b1"]), "1h"), fleets(json!(["projects/b1", "projects/a1"]), "3600.000s"), READY),
    ];
    for (row, (spec, on_hub, expected)) in table.into_iter().enumerate() {
        assert_eq!(Case::new().spec(spec).hub(on_hub).plan(), expected, "row {row}");
    }
    Case::new().expect(READY).no_sequence().expect("create");
}

#[test]
fn a_label_removed_from_the_spec_goes_and_others_stay() {
    let mut case = Case::new();
    case.spec(json!({"labels": {"team": "a"}})).hub(json!({"labels": {"team": "a", "theirs": "b"}})).expect(READY);
    case.spec(json!({"labels": null})).restart().expect("update labels");
    let Mutation::Update { config, .. } = &case.write().mutation else { panic!() };
    assert_eq!(config.labels.keys().collect::<Vec<_>>(), ["rollseq-owner", "theirs"]);
    case.succeeds()
        .hub(json!({"labels": {"team": null}}))
        .expect(READY)
        .hub(json!({"labels": {"team": "now-theirs"}}))
        .expect(READY);
}

#[test]
fn a_late_read_back_costs_no_second_write() {
    let mut case = Case::new();
    case.no_sequence()
        .expect("create")
        .succeeds()
        .expect("Reconciling/Creating")
        .after("7m")
        .restart()
        .expect("Reconciling/Creating");
    case.hub(json!({}))
        .expect(READY)
        .spec(json!({"displayName": "New"}))
        .expect("update display_name")
        .succeeds()
        .expect(UPDATING);
    case.after("7m")
        .restart()
        .hub(json!({"etag": "moved"}))
        .expect(UPDATING)
        .hub(json!({"displayName": "New"}))
        .expect(READY);
}

fn numbered(dev: &str) -> Value {
    json!({"stages": [stage(dev, "3600s"), stage("222", "3600s")]})
}

#[test]
fn project_numbers_are_learned_from_our_own_write() {
    let replies: [fn(&mut Case) -> &mut Case; 3] = [
        Case::succeeds,
        |case| case.accepted().ends(json!({"response": numbered("111")})),
        |case| case.fails(http(504)),
    ];
    for reply in replies {
        let mut case = Case::new();
        reply(case.no_sequence().expect("create"))
            .hub(numbered("111"))
            .expect(READY)
            .restart()
            .after("1d")
            .expect(READY);
        case.hub(numbered("333")).expect("update stages");
    }
}

#[test]
fn a_stale_read_is_not_taken_for_an_echo() {
    let mut case = Case::new();
    case.no_sequence().expect("create").succeeds().hub(numbered("111")).expect(READY);
    case.spec(json!({"stages": [stage("test", "1h"), stage("prod", "1h")]}))
        .expect("update stages")
        .succeeds()
        .expect(UPDATING);
    case.after("10m").expect("update stages").succeeds().hub(numbered("333")).expect(READY);
}

#[test]
fn any_respelling_that_the_operation_shows_is_remembered() {
    let stored = merged(sequence(), json!({"ignoredClustersSelector": {"labelSelector": "true"}}));
    let mut case = Case::new();
    case.spec(json!({"ignoredClustersSelector": {"labelSelector": "(true)"}}))
        .expect("update ignored_clusters_selector");
    case.accepted().ends(json!({"response": stored})).hub(stored).expect(READY).after("1d").expect(READY);
}

#[test]
fn at_rest_nothing_changes_and_hub_is_read_once_in_each_resync() {
    let mut case = raised();
    let status = case.listing([control_plane("r1", V35).completed()]).expect(READY).status().clone();
    case.now += case.last.as_ref().unwrap().wake_after;
    for _ in 0..3 {
        assert_eq!(case.restart().expect(READY).status(), &status);
        assert_eq!((&case.reads, &case.events), (&vec![Read::Hub { operations: vec![] }], &vec![]));
        assert_eq!(case.last.as_ref().unwrap().wake_after, settings().resync);
        case.after("5m");
    }
}

#[test]
fn a_lasting_refusal_backs_off_and_is_written_once() {
    let mut case = Case::new();
    case.spec(json!({"displayName": "New"}))
        .expect("update display_name")
        .fails(http(400))
        .expect("Stalled/HubRefused");
    let (status, mut last_send, mut gaps) = (case.status().clone(), case.now, Vec::new());
    while gaps.len() < 11 {
        case.now += case.last.as_ref().unwrap().wake_after;
        if case.plan().starts_with("update") {
            assert_eq!(case.status(), &status);
            gaps.push(case.now.duration_since(std::mem::replace(&mut last_send, case.now)).as_secs());
            case.fails(error(400, json!({"message": format!("request {} failed", gaps.len())}))).plan();
        }
        assert_eq!(case.status(), &status);
    }
    assert_eq!(gaps, [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]);
}

#[test]
fn a_retry_hint_is_honoured_up_to_the_resync() {
    for (hint, wait) in [("20s", "20s"), ("9999s", "5m")] {
        let mut case = raised();
        case.expect(UPGRADE).fails(error(429, json!({"details": [{"retryDelay": hint}]}))).after(wait);
        case.now -= Duration::from_secs(1);
        case.expect("Reconciling/RateLimited").after("1s").expect(UPGRADE);
    }
}

#[test]
fn a_blip_changes_nothing_and_an_outage_is_told() {
    let mut case = Case::new();
    let status = case.expect(READY).status().clone();
    case.read_error = Some(http(503));
    assert_eq!(case.expect(READY).expect(READY).status(), &status);
    let told = case.expect("Reconciling/HubUnavailable").status().clone();
    case.read_error = Some(error(500, json!({"message": "other words"})));
    assert_eq!(case.after("14m").restart().expect("Reconciling/HubUnavailable").status(), &told);
    case.after("1m").expect("Reconciling/HubUnavailable").expect("Stalled/HubUnavailable");
    case.read_error = None;
    case.expect(READY);
}

#[test]
fn observe_only_lists_changes_and_writes_nothing() {
    let mut case = raised();
    case.spec(json!({"observeOnly": true, "displayName": "New", "blockedVersions": ["1.34"]}))
        .listing([node("r1", V34)]);
    let pending = &case.expect("Stalled/ObserveOnly").status().pending_changes;
    assert_eq!(
        pending,
        &["cancel rollout r1 of 1.34.9-gke.2000", "add displayName: New", "start a control plane rollout of 1.35"]
    );
    let pending = pending.clone();
    let unowned =
        &case.hub(json!({"labels": null, "uid": "uid-2"})).expect("Stalled/NotOwned").status().pending_changes;
    assert!(pending.iter().all(|change| unowned.contains(change)), "{unowned:?}");
    let absent = &case.no_sequence().expect("Stalled/ObserveOnly").status().pending_changes;
    assert_eq!(absent, &["create the sequence", "start a control plane rollout of 1.35"]);
}

#[test]
fn a_write_that_hub_accepts_and_does_not_keep_stalls() {
    let mut case = Case::new();
    case.spec(json!({"displayName": "New"})).expect("update display_name").succeeds().expect(UPDATING);
    case.after("10m")
        .expect("update display_name")
        .succeeds()
        .expect("Stalled/HubRefused")
        .says("add displayName: New");
    case.hub(json!({"displayName": "New"})).expect(READY);
}

#[test]
fn someone_elses_edit_is_not_taken_for_an_echo() {
    let mut case = Case::new();
    case.expect(READY).spec(json!({"stages": [stage("test", "2h"), stage("dev", "2h")]})).expect("update stages");
    case.fails(http(504)).hub(numbered("111")).after("1s").expect("update stages");
    assert_eq!(case.status().records.echoes, []);
}
