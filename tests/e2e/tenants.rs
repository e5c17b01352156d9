//! Rule 10: a namespace uses Google only as the operator's configuration says.

use crate::{scene::*, support::*};

const ACCOUNT: &str = "rollouts@team-1.iam.gserviceaccount.com";

under_each_answer!(
    a_tenant_cannot_adopt_or_steer_a_sequence_with_anothers_fleet, a_tenant_keeps_to_its_own_sequence;
    {usual: {}, numbers: {"projectsAsNumbers": true, "listsReordered": true}}
);

/// A tenant with `team-1` and `team-2`. Google lets the operator do everything, so only the operator can stop it.
fn with_tenant(switches: Value, fields: Value) -> (Scene, Namespace) {
    let rig = Rig::with_hub(Hub::with_world(json!({"switches": switches})));
    add_teams(&rig.hub, 2);
    let tenant = rig.other_namespace();
    let config = json!({
        "tenants": [merged(json!({"namespace": tenant.name, "projects": ["team-1", "team-2"]}), fields)],
        "metricProviders": [{"name": "prod", "url": rig.hub.url()}],
    });
    (Scene { operator: brisk(&rig).watch(&tenant).config(&config.to_string()).start(), rig }, tenant)
}

fn hub_fleets(fleets: &[&str]) -> Value {
    let fleets: Vec<_> = fleets.iter().map(|fleet| format!("projects/{fleet}")).collect();
    json!({"stages": [{"fleetProjects": fleets, "soakDuration": "86400s"}]})
}

#[test]
fn a_namespace_that_is_not_served_causes_no_call() {
    let rig = Rig::start();
    let stranger = rig.other_namespace();
    let _operator = brisk(&rig).watch(&stranger).start();
    create(&stranger, "main", spec(json!({"deletionPolicy": "Delete", "adopt": true}))).json();
    assert_says(&stalled(&stranger, "main", "NamespaceNotServed"), &[&stranger.name, "tenants"]);
    ask(&stranger, "go", json!({"upgrade": {"type": "NODE", "version": V35}}));
    stalled(&stranger, "action/go", "NamespaceNotServed");
    stranger.delete("main");
    stranger.wait_gone("main");
    assert_eq!(rig.hub.requests(), [] as [Value; 0]);
}

#[test]
fn no_field_reaches_anothers_project() {
    let (scene, tenant) = with_tenant(json!({}), json!({}));
    let stage = |fleets| json!({"fleetProjects": fleets, "soakDuration": "1h"});
    for (name, fields, field) in [
        ("host", json!({"project": HOST_PROJECT}), "spec.project"),
        ("host-number", json!({"project": "100000000001"}), "spec.project"),
        ("prefix", json!({"project": "team-10"}), "spec.project"),
        ("fleet", json!({"stages": [stage(json!(["team-1", "projects/acme-dev"]))]}), "spec.stages[0]"),
        ("number", json!({"stages": [stage(json!(["team-1"])), stage(json!(["100000000002"]))]}), "spec.stages[1]"),
        ("looking", json!({"project": HOST_PROJECT, "observeOnly": true}), "spec.project"),
    ] {
        create(&tenant, name, merged(team_spec("team-1"), fields)).json();
        assert_says(&stalled(&tenant, name, "ProjectNotAllowed"), &[field]);
    }
    assert_eq!(scene.hub.requests(), [] as [Value; 0]);

    let gate = json!({"exitGate": {"checks": [{"name": "peek", "provider": "prod", "query": "up", "max": 1}]}});
    let stages = json!([merged(stage(json!(["team-1"])), gate), stage(json!(["team-2"]))]);
    create(&tenant, "provider", json!({"project": "team-1", "stages": stages})).json();
    assert_says(&stalled(&tenant, "provider", "InvalidSpec"), &["provider"]);
    assert_eq!(scene.hub.writes(), [] as [Value; 0]);
}

fn a_tenant_cannot_adopt_or_steer_a_sequence_with_anothers_fleet(switches: Value) {
    let (scene, tenant) = with_tenant(switches, json!({}));
    let person = Person::new(&scene.hub, "team-1");
    person.create("main", hub_fleets(&["acme-prod"]));
    person.upgrade("main", json!({"upgradeType": "CONTROL_PLANE", "version": V35}));
    let wishes = json!({"adopt": true, "pauseRollouts": true, "deletionPolicy": "Delete"});
    create(&tenant, "main", merged(team_spec("team-1"), wishes)).json();
    stalled(&tenant, "main", "ProjectNotAllowed");
    let status = tenant.status("main").to_string();
    assert!(["acme-prod", "100000000004", V35].iter().all(|secret| !status.contains(secret)), "{status}");

    ask(&tenant, "stop", json!({"cancel": {"rollout": person.live_rollout("CONTROL_PLANE")}}));
    stalled(&tenant, "action/stop", "ProjectNotAllowed");
    tenant.delete("main");
    tenant.wait_gone("main");
    assert_eq!(scene.hub.writes(), [] as [Value; 0]);
}

fn a_tenant_keeps_to_its_own_sequence(switches: Value) {
    let (scene, tenant) = with_tenant(switches, json!({}));
    scene.create(json!({"minControlPlaneVersion": "1.35"}));
    let stop_theirs = json!({"cancel": {"rollout": scene.live("CONTROL_PLANE")}});
    ask(&tenant, "by-name", stop_theirs.clone());
    stalled(&tenant, "action/by-name", "UnknownSequence");

    create(&tenant, "main", merged(team_spec("team-1"), json!({"deletionPolicy": "Delete"}))).json();
    tenant.wait_ready("main");
    tenant.patch_spec("main", json!({"stages": [{"fleetProjects": ["team-2", "team-1"], "soakDuration": "1d"}]}));
    tenant.wait_ready("main");
    ask(&tenant, "by-id", stop_theirs);
    stalled(&tenant, "action/by-id", "UnknownRollout");

    // Somebody swaps one of its fleets for one that it may not use.
    scene.hub.control("projects", json!({"id": "other", "clusters": [{"name": "main"}]}));
    Person::new(&scene.hub, "team-1").update("main", hub_fleets(&["team-1", "other"]));
    stalled(&tenant, "main", "ProjectNotAllowed");
    ask(&tenant, "go", json!({"upgrade": {"type": "CONTROL_PLANE", "version": V35}}));
    stalled(&tenant, "action/go", "ProjectNotAllowed");
    tenant.delete("main");
    tenant.wait_gone("main");
    assert_eq!(scene.verbs(), ["create", "upgrade", "create", "update"]);
}

#[test]
fn a_tenant_calls_as_its_service_account_or_not_at_all() {
    let (scene, tenant) = with_tenant(json!({}), json!({"serviceAccount": ACCOUNT}));
    scene.hub.fault(json!({"verb": "impersonate", "error": {"status": 403}}));
    create(&tenant, "main", team_spec("team-1")).json();
    assert_says(&stalled(&tenant, "main", "NoCredentials"), &[ACCOUNT, "serviceAccountTokenCreator"]);
    scene.create(json!({}));
    scene.hub.clear_faults();
    tenant.wait_ready("main");

    scene.hub.control("tokens/expire", json!({}));
    tenant.patch_spec("main", json!({"minControlPlaneVersion": "1.35"}));
    tenant.wait_ready("main");
    for request in scene.hub.requests().iter().filter(|request| request["status"] != 401) {
        assert_eq!(request["caller"], if request["project"] == "team-1" { ACCOUNT } else { OPERATOR });
    }
    assert!(!scene.operator.log().contains("emulator-token"));
}
