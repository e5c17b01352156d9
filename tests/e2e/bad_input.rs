//! A bad manifest is refused by `kubectl apply`, or else is `Stalled`, and harms nothing.

use crate::{scene::*, support::*};

#[track_caller]
fn assert_refused(reply: Reply, parts: &[&str]) {
    assert_eq!(reply.status, 422, "{}", reply.text);
    assert_says(&text(&serde_json::from_str::<Value>(&reply.text).unwrap()["message"]), parts);
}

#[test]
fn the_schema_refuses_a_bad_sequence_and_shows_a_valid_value() {
    let namespace = Namespace::create(&Cluster::shared());
    let stage = |fields| json!([merged(json!({"fleetProjects": ["acme-dev"], "soakDuration": "1h"}), fields)]);
    let version = r#"such as "1.30""#;
    for (field, value, advice) in [
        ("minControlPlaneVersion", json!("latest"), version),
        ("minControlPlaneVersion", json!("-"), version),
        ("minNodeVersion", json!("1.3"), version),
        ("minNodeVersion", json!("1.35\n"), version),
        ("blockedVersions", json!(["1"]), version),
        ("blockedVersions", json!([1.35]), "in quotes, such as '1.30'"),
        ("minNodeVersion", json!("a GKE version in quotes, such as '1.30'"), "Too long"),
        ("project", json!("acme/../other"), "such as acme-rollouts"),
        ("rolloutSequenceId", json!("main:upgrade"), "such as main"),
        ("cancelForStageChange", json!(["projects/p/rollouts/r"]), "such as rollout-1"),
        ("labels", json!({"Team": "a"}), "such as team"),
        ("deletionPolicy", json!("Orphan"), "Abandon"),
        ("stages", json!([]), "at least 1"),
        ("stages", stages(&["dev"; 16], "1h"), "at most 15"),
        ("stages", stage(json!({"soakDuration": "1 day"})), "such as 30s"),
        ("stages", stage(json!({"soakDuration": null})), "soakDuration: Required"),
        ("stages", stage(json!({"fleetProjects": ["acme-dev?x=1"]})), "such as projects/acme-dev"),
    ] {
        assert_refused(create(&namespace, "main", spec(json!({field: value}))), &[&format!("spec.{field}"), advice]);
    }

    let unquoted = sample("dev-staging-prod").replace(r#"minNodeVersion: "1.34""#, "minNodeVersion: 1.30");
    assert_says(&namespace.try_apply(&unquoted).refused(), &["spec.minNodeVersion", "in quotes, such as '1.30'"]);
    // A template leaves an unset value empty.
    create(&namespace, "empty", spec(json!({"minNodeVersion": null}))).json();
    let misspelt = manifest("main", spec(json!({"minVersion": "1.35"})));
    assert_says(&namespace.try_apply(&misspelt).refused(), &["spec.minVersion"]);
}

#[test]
fn the_schema_keeps_an_object_to_its_sequence() {
    let namespace = Namespace::create(&Cluster::shared());
    create(&namespace, "plain", spec(json!({}))).json();
    create(&namespace, "named", spec(json!({"rolloutSequenceId": "main"}))).json();
    for (object, edit, message) in [
        ("plain", json!({"project": "acme-dev"}), "cannot be changed"),
        ("plain", json!({"rolloutSequenceId": "plain"}), "cannot be added or removed"),
        ("named", json!({"rolloutSequenceId": "other"}), "cannot be changed"),
        ("named", json!({"rolloutSequenceId": null}), "cannot be added or removed"),
    ] {
        let path = format!("/apis/rollseq.dev/v1alpha1/namespaces/{}/rolloutsequences/{object}", namespace.name);
        assert_refused(namespace.cluster.request(Method::PATCH, &path, Some(&json!({"spec": edit}))), &[message]);
    }
    assert_eq!(namespace.status("plain"), json!({"observedGeneration": -1}));
}

#[test]
fn the_schema_refuses_a_bad_action() {
    let namespace = Namespace::create(&Cluster::shared());
    let action = |fields| merged(json!({"sequence": "main"}), fields);
    let target = json!({"rollout": "r"});
    let upgrade = |fields| {
        let upgrade = merged(json!({"type": "NODE", "version": V35}), fields);
        json!({"expiresAt": in_an_hour(), "upgrade": upgrade})
    };
    for (act, message) in [
        (json!({}), "exactly one"),
        (json!({"cancel": target, "approve": {"rollout": "r", "stage": 1}}), "exactly one"),
        (json!({"pause": target}), "need expiresAt"),
        (json!({"pause": target, "expiresAt": "tomorrow"}), "spec.expiresAt"),
        (json!({"cancel": {"rollout": "../rolloutSequences/main"}}), "such as rollout-1"),
        (json!({"cancel": target, "sequence": "other/main"}), "in this namespace"),
        (json!({"forceCompleteStage": {"rollout": "r", "stage": 0}}), "stage"),
        (upgrade(json!({"version": "1.35"})), "exact"),
        (upgrade(json!({"soakDuration": "1h", "stageSoakDurations": {"1": "1h"}})), "not both"),
        (upgrade(json!({"stageSoakDurations": {"dev": "1h"}})), "stage numbers"),
    ] {
        assert_refused(create(&namespace, "action/bad", action(act)), &[message]);
    }
    create(&namespace, "action/stop", action(json!({"cancel": target}))).json();
    let changed = manifest("action/stop", action(json!({"cancel": {"rollout": "other"}})));
    assert_says(&namespace.try_apply(&changed).refused(), &["cannot be changed"]);
}

#[test]
fn what_the_schema_cannot_see_is_stalled_with_its_field_and_delays_no_other() {
    let scene = Scene::start(json!({}));
    let selecting = |selector: &str| json!({"fleetProjects": ["acme-dev"], "soakDuration": "1h", "clusterSelector": {"labelSelector": selector}});
    let cases = [
        ("long-soak", json!({"stages": stages(&["dev"], "31d")}), "spec.stages[0].soakDuration"),
        ("long-total", json!({"stages": stages(&["a1", "a2", "a3", "a4"], "30d")}), "spec.stages"),
        ("same-names", json!({"stages": stages(&["dev", "dev"], "1h")}), "spec.stages[1].name"),
        ("no-catch-all", json!({"stages": [selecting("true")]}), "spec.stages[0].clusterSelector"),
        ("own-label", json!({"labels": {"rollseq-owner": "me"}}), "spec.labels"),
        ("1.not-an-id", json!({}), "metadata.name"),
    ];
    for (name, fields, _) in &cases {
        create(&scene, name, spec(fields.clone())).json();
    }
    for (name, _, field) in &cases {
        assert_says(&scene.stalled(name, "InvalidSpec"), &[field]);
    }
    assert_eq!(scene.hub.writes(), [] as [Value; 0]);

    // Hub judges selectors.
    scene.apply_spec("main", spec(json!({"ignoredClustersSelector": {"labelSelector": "resource.labels.a =="}})));
    assert_says(&scene.stalled("main", "HubRefused"), &["INVALID_ARGUMENT"]);
    scene.edit(json!({"ignoredClustersSelector": null}));
}

#[test]
fn an_object_that_cannot_be_decoded_is_reported_and_skipped() {
    let mut scene = Scene::ready(json!({}));
    let team = &add_teams(&scene.hub, 1)[0];
    create(&scene, "broken", team_spec(team)).json();
    scene.wait_ready("broken");
    scene.patch("broken/status", json!({"status": {"records": {"writes": "nonsense"}}}));
    assert_says(&scene.stalled("broken", "Undecodable"), &["nonsense"]);
    scene.wait_event("broken", "Undecodable");
    // RFC 3339 allows this time, and the operator's clock does not reach it.
    scene.ask("far", json!({"cancel": {"rollout": "r"}, "expiresAt": "9999-12-31T23:59:59Z"}));
    scene.wait_condition("action/far", "Stalled");

    scene.patch_spec("broken", json!({"displayName": "Edited"}));
    scene.operator.restart();
    scene.edit(json!({"displayName": "New"}));
    scene.stalled("broken", "Undecodable");
    assert_eq!(scene.verbs(), ["create", "create", "update"]);

    scene.patch("broken/status", json!({"status": {"records": null}}));
    scene.wait_ready("broken");
    assert_eq!(Person::new(&scene.hub, team).sequence().unwrap()["displayName"], "Edited");
}
