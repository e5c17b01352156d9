//! Rule 8: a failed create leaves nothing.

use crate::{scene::*, support::*};

under_each_answer!(
    what_a_failed_create_left_is_deleted_and_made_again;
    {usual: {}, other: {"stateAbsentWhileInitializing": true, "operationsOverlap": true, "projectsAsNumbers": true}}
);

fn what_a_failed_create_left_is_deleted_and_made_again(switches: Value) {
    let scene = Scene::start(switches);
    let error = json!({"status": 500, "message": "the fleet would not join"});
    scene.hub.fault(json!({"verb": "create", "times": 2, "when": "operationAfter", "error": error}));
    let status = scene.create(json!({"minControlPlaneVersion": "1.35"}));
    assert_eq!(status["operationalState"]["state"], "ACTIVE");
    assert_eq!(scene.verbs(), ["create", "delete", "create", "delete", "create", "upgrade"]);
    assert_says(&scene.wait_event("main", "CreateFailed"), &["the fleet would not join"]);
}

#[test]
fn already_exists_deletes_nothing() {
    let scene = Scene::start(json!({}));
    let error = json!({"status": 409, "code": "ALREADY_EXISTS"});
    scene.hub.fault(json!({"verb": "create", "times": 1, "when": "operationAfter", "error": error}));
    scene.apply_spec("main", spec(json!({})));
    scene.stalled("main", "HubError");
    scene.assert_quiet();
    assert_eq!(scene.verbs(), ["create"]);
}

#[test]
fn a_sound_sequence_outlasts_a_refused_upgrade_and_a_later_error() {
    let scene = Scene::start(json!({}));
    let fleet = |exists| scene.hub.control("fleet", json!({"project": "acme-prod", "exists": exists}));
    fleet(false);
    scene.apply_spec("main", spec(json!({"minControlPlaneVersion": "1.99"})));
    assert_says(&scene.stalled("main", "HubRefused"), &["create", "fleet"]);
    fleet(true);
    scene.wait_for_requests("upgrade", 2);
    until("Hub's refusal is quoted", || scene.stalled("main", "HubRefused").contains("1.99"));
    scene.edit(json!({"minControlPlaneVersion": null}));

    fleet(false);
    assert_says(&scene.stalled("main", "HubError"), &["ERROR"]);
    scene.assert_quiet();
    fleet(true);
    scene.wait_ready("main");
    assert_eq!(scene.hub.requests_to("delete"), [] as [Value; 0]);
}
