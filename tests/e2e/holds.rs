//! Standing wishes, `pauseRollouts` and `blockedVersions`, and holds that overlap.

use std::{collections::BTreeSet, thread};

use crate::{scene::*, support::*};

under_each_answer!(
    a_freeze_holds_present_and_future_rollouts;
    {
        usual: {},
        other: {"pausedFreesFirstStage": true, "soakRunsWhilePaused": true, "waitingFreesStage": true},
    }
);

fn a_freeze_holds_present_and_future_rollouts(switches: Value) {
    // At rest it would not look for an hour, so only --poll can find the later rollout.
    let scene = Scene::with_flags(switches, &["--resync=1h"]);
    scene.create(json!({"pauseRollouts": true}));
    scene.hub.control("publish", json!({"version": "1.34.11-gke.1"}));
    let automatic = scene.live("CONTROL_PLANE");
    scene.wait_reason("main", "Held", "PausedBySpec");
    scene.edit(json!({"pauseRollouts": null}));
    assert_eq!(scene.state(&automatic), "RUNNING");

    scene.edit_stalls(json!({"pauseRollouts": true, "minControlPlaneVersion": "1.35"}), "PausedBySpec");
    scene.wait_state(&automatic, "PAUSED");
    scene.hub.person().steer(&automatic, "resume");
    scene.wait_state(&automatic, "PAUSED");
    assert_eq!(scene.hub.requests_to("upgrade"), [] as [Value; 0]);

    scene.edit(json!({"pauseRollouts": null}));
    assert_eq!(scene.rollouts().last().unwrap(), &format!("CONTROL_PLANE {V35}"));
    assert_eq!(scene.state(&scene.live("CONTROL_PLANE")), "RUNNING");
}

#[test]
fn blocked_versions_are_cancelled_and_never_requested() {
    let scene = Scene::with_flags(json!({}), &["--resync=1h"]);
    scene.create(json!({"blockedVersions": ["1.34.11", "1.35.6"]}));
    scene.hub.control("publish", json!({"version": "1.34.11-gke.1"}));
    scene.hub.wait_for_effects("rolloutCancelled", 1);
    assert_says(&scene.wait_event("main", "CancelRequested"), &["blockedVersions"]);

    assert_says(&scene.edit_stalls(json!({"minControlPlaneVersion": "1.35"}), "VersionBlocked"), &["exact"]);
    scene.ask("anyway", json!({"upgrade": {"type": "CONTROL_PLANE", "version": V35, "bypassHolds": true}}));
    scene.stalled("action/anyway", "VersionBlocked");
    assert_eq!(scene.hub.requests_to("upgrade"), [] as [Value; 0]);

    scene.edit(json!({"minControlPlaneVersion": "1.35.2-gke.045000"}));
    let ours = scene.live("CONTROL_PLANE");
    scene.edit_stalls(json!({"blockedVersions": ["1.35"]}), "VersionBlocked");
    assert_eq!(scene.state(&ours), "CANCELLED");
}

#[test]
fn a_mandatory_rollout_is_only_reported() {
    let scene = Scene::ready(json!({}));
    let rollout = scene.hub.control("mandatory", json!({"project": HOST_PROJECT, "version": V35}))["rollout"].take();
    for wish in [json!({"pauseRollouts": true}), json!({"pauseRollouts": null, "blockedVersions": [V35]})] {
        assert_says(&scene.edit_stalls(wish, "MandatoryRollout"), &[&text(&rollout)]);
    }
    for verb in ["pause", "cancel"] {
        scene.ask(verb, json!({verb: {"rollout": rollout}}));
        scene.stalled(&format!("action/{verb}"), "MandatoryRollout");
    }
    scene.ask("skip", json!({"forceCompleteStage": {"rollout": rollout, "stage": 1}}));
    scene.stalled("action/skip", "HubRefused");
    scene.hub.control("switches", json!({"mandatoryForceCompletable": true}));
    scene.act("skip-again", json!({"forceCompleteStage": {"rollout": rollout, "stage": 1}}));
    assert_eq!(scene.verbs(), ["create", "forceCompleteStage", "forceCompleteStage"]);
}

#[test]
fn a_pause_that_took_the_place_of_the_operators_is_left() {
    let (mut scene, rollout) = Scene::rolling(json!({}));
    scene.edit(json!({"pauseRollouts": true}));
    scene.operator.kill();
    for verb in ["resume", "pause"] {
        scene.hub.person().steer(&rollout, verb);
    }
    scene.patch_spec("main", json!({"pauseRollouts": null}));
    scene.operator.restart();
    scene.wait_reason("main", "Held", "PausedByUser");
    assert_eq!(scene.verbs(), ["create", "upgrade", "pause"]);
    scene.act("go", json!({"resume": {"rollout": rollout}}));
    assert_eq!(scene.state(&rollout), "RUNNING");
}

#[test]
fn a_pause_on_top_of_the_operators_outlasts_the_freeze() {
    let (scene, rollout) = Scene::rolling(json!({"repeatedPauseAccepted": true}));
    scene.edit(json!({"pauseRollouts": true}));
    scene.hub.person().steer(&rollout, "pause");
    scene.edit(json!({"pauseRollouts": null}));
    scene.wait_reason("main", "Held", "PausedByUser");
    assert_eq!(scene.verbs(), ["create", "upgrade", "pause"]);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Holder {
    Freeze,
    Action,
    Gcloud,
}

#[test]
fn a_rollout_resumes_only_when_no_hold_is_left() {
    use Holder::{Action as A, Freeze as F, Gcloud as G};
    let scene = Scene::start(json!({}));
    let cases: [(&[Holder], &[Holder]); 7] = [
        (&[F, A, G], &[F, G, A]),
        (&[F, G, A], &[A, F, G]),
        (&[A, F, G], &[G, A, F]),
        (&[A, G, F], &[F, A, G]),
        (&[G, F, A], &[A, G, F]),
        (&[G, A, F], &[G, F, A]),
        // A resume action also lifts a person's pause, so only without one is theirs the last.
        (&[G, F], &[F, G]),
    ];
    let teams = add_teams(&scene.hub, cases.len());
    thread::scope(|scope| {
        for (team, (holds, releases)) in teams.iter().zip(cases) {
            let scene = &scene;
            scope.spawn(move || overlap(scene, team, holds, releases));
        }
    });
}

fn overlap(scene: &Scene, team: &str, holds: &[Holder], releases: &[Holder]) {
    create(scene, team, merged(team_spec(team), json!({"minControlPlaneVersion": "1.35"}))).json();
    scene.wait_ready(team);
    let person = Person::new(&scene.hub, team);
    let rollout = person.live_rollout("CONTROL_PLANE");
    let count = |verb: &str| scene.hub.inspect(&format!("counters?project={team}"))["verbs"][verb].as_u64();
    let mut held = BTreeSet::new();
    let steps = holds.iter().map(|holder| (holder, "pause")).chain(releases.iter().map(|holder| (holder, "resume")));
    for (holder, verb) in steps {
        if *holder == Holder::Gcloud && verb == "pause" && !held.is_empty() {
            // Hub has one pause, so this person gets no hold.
            assert_eq!(
                person.request(Method::POST, &format!("rollouts/{rollout}:pause"), Some(&json!({}))).status,
                400
            );
            continue;
        }
        let changes = if verb == "pause" { held.insert(holder) } else { held.remove(holder) };
        match holder {
            Holder::Freeze => scene.patch_spec(team, json!({"pauseRollouts": verb == "pause"})),
            Holder::Gcloud if changes => person.steer(&rollout, verb),
            Holder::Gcloud => {}
            Holder::Action => {
                ask(scene, &format!("{team}-{verb}"), json!({"sequence": team, verb: {"rollout": rollout}}));
                scene.wait_ready(&format!("action/{team}-{verb}"));
                held.retain(|holder| verb == "pause" || **holder != Holder::Gcloud);
            }
        }
        let step = format!("{holds:?} then {releases:?}, after {holder:?} {verb}");
        let state = if held.is_empty() { "RUNNING" } else { "PAUSED" };
        until(&format!("{state}: {step}"), || person.rollout(&rollout)["state"] == state);
        let reads = count("get").unwrap() + 2;
        until("the operator has looked", || count("get") >= Some(reads));
        scene.wait_status(team, &step, |status| is_true(status, "Ready") && is_true(status, "Held") != held.is_empty());
        let resumes = items(&scene.hub.inspect(&format!("journal?project={team}&verb=resume"))["requests"]);
        assert!(held.is_empty() || resumes.iter().all(|resume| resume["caller"] != OPERATOR), "{step}");
    }
}

#[test]
fn a_restore_with_status_keeps_the_operators_pause_its_own() {
    let (mut scene, rollout) = Scene::rolling(json!({}));
    scene.edit(json!({"pauseRollouts": true}));
    scene.wait_state(&rollout, "PAUSED");
    scene.operator.kill();
    let backup = scene.get("main");
    scene.delete("main");
    scene.wait_gone("main");

    // The steps of docs/operations.md.
    scene.kubectl_with_input(&["create", "-f", "-"], &backup.to_string()).ok();
    let status = json!({"status": backup["status"]}).to_string();
    scene.kubectl(&["patch", "rseq", "main", "--subresource=status", "--type=merge", "-p", &status]).ok();
    scene.operator.restart();
    scene.patch_spec("main", json!({"pauseRollouts": null}));
    scene.wait_state(&rollout, "RUNNING");
    assert_eq!(scene.verbs(), ["create", "upgrade", "pause", "resume"]);
}
