//! The verbs that create actions.

use crate::{driver::*, support::*};

fn actions(rig: &Rig) -> Vec<Value> {
    items(&parse(&rig.kubectl(&["get", "rolloutactions", "-o", "json"]).ok())["items"])
}

#[test]
fn on_call_staff_act_under_their_own_name() {
    let (rig, _operator) = serving(spec(json!({"minControlPlaneVersion": "1.35"})));
    let roles = ["--show-only=templates/user-roles.yaml", "--show-only=templates/admission-policy.yaml"];
    rig.apply(&rig.cluster.helm(&[&["template", "rollseq", "charts/rollseq"][..], &roles].concat()).ok());
    let as_role = |role: &str, line: &str| {
        let binding = format!("--serviceaccount={}:{role}", rig.name);
        rig.kubectl(&["create", "serviceaccount", role]).ok();
        rig.kubectl(&["create", "rolebinding", role, &format!("--clusterrole=rollseq-{role}"), &binding]).ok();
        let (config, token) = (temp_file(""), rig.kubectl(&["create", "token", role]).ok());
        rig.cluster.write_kubeconfig(config.path(), rig.cluster.address(), &rig.name, token.trim());
        let path = config.path().display();
        until("the role applies", || rig.rollseq(&format!("status --kubeconfig {path}")).status.success());
        rig.rollseq(&format!("{line} --kubeconfig {path}"))
    };
    assert_says(&as_role("viewer", "pause").refused(), "cannot create resource \"rolloutactions\"");

    let action = parse(&as_role("on-call", "pause --reason crashes -o json").ok());
    let rollout = rig.hub.person().live_rollout("CONTROL_PLANE");
    assert_eq!(action["spec"]["requestedBy"], format!("system:serviceaccount:{}:on-call", rig.name));
    assert_eq!((&action["spec"]["pause"]["rollout"], &action["spec"]["reason"]), (&json!(rollout), &json!("crashes")));
    let expires: jiff::Timestamp = action["spec"]["expiresAt"].as_str().unwrap().parse().unwrap();
    assert!((600..=900).contains(&(expires.as_second() - jiff::Timestamp::now().as_second())));
    assert!(is_true(&action["status"], "Ready"));
    assert_eq!(state(&rig, &rollout), "PAUSED");
}

#[test]
fn a_rollout_is_found_only_when_one_fits() {
    let (rig, _operator) = serving(upgrading());
    let [control_plane, node] = ["CONTROL_PLANE", "NODE"].map(|kind| rig.hub.person().live_rollout(kind));
    let choice = rig.rollseq("pause").refused();
    assert!(choice.contains("2 rollouts fit") && choice.contains(&control_plane) && choice.contains(&node), "{choice}");
    assert_says(&rig.rollseq("resume").refused(), "no rollout has a hold that resume lifts");
    assert_says(&rig.rollseq("pause --version 1.34").refused(), "no such rollout can be paused");
    assert_says(&rig.rollseq("pause other").refused(), "has no RolloutSequence other");
    assert_eq!(actions(&rig).len(), 0);

    rig.rollseq("pause --type node").ok();
    assert_eq!([state(&rig, &control_plane), state(&rig, &node)], ["RUNNING", "PAUSED"]);
    rig.rollseq("resume").ok();
    assert_eq!(state(&rig, &node), "RUNNING");
    rig.apply_spec("other", spec(json!({"observeOnly": true})));
    assert_says(&rig.rollseq("pause --all").refused(), "name one of these sequences: main, other");
}

#[test]
fn cancel_says_what_it_ends_and_asks_first() {
    let (rig, _operator) = serving(spec(json!({"minControlPlaneVersion": "1.35"})));
    rig.shows(&["3/3"]);
    let rollout = rig.hub.person().live_rollout("CONTROL_PLANE");
    let unasked = rig.rollseq_with_input("cancel", "y\n").refused();
    assert_says(&unasked, "It is on stage 1 (dev), and has upgraded 3 of 9 clusters.");
    assert_says(&unasked, "pass --yes");
    let answer = |answer| run(&mut on_terminal(&rig.plugin(), "cancel"), answer);
    assert_says(&answer("\n").stdout, "nothing was done");
    let draft = rig.rollseq("cancel --dry-run").ok();
    assert_says(&draft, &format!("cancel: rollout: {rollout}"));
    offline(&["lint", "-f", "-"], &draft).ok();
    assert_eq!((actions(&rig).len(), state(&rig, &rollout)), (0, json!("RUNNING")));

    assert_says(&answer("y\n").ok(), &format!("Cancelled rollout {rollout}."));
    assert_eq!(state(&rig, &rollout), "CANCELLED");
}

#[test]
fn force_complete_says_what_it_skips() {
    let rig = Rig::start();
    let _operator = rig.operator().start();
    let trouble = json!({"kind": "maintenance", "reason": "outside its maintenance window"});
    rig.hub.control("clusters", json!({"project": "acme-dev", "cluster": "dev-2", "trouble": trouble}));
    let mut gated = spec(json!({"minControlPlaneVersion": "1.35"}));
    gated["stages"][0]["exitGate"] = json!({"approval": true});
    rig.apply_spec("main", gated);
    rig.shows(&["2/3 upgrading", "dev-2: outside its maintenance window"]);

    let asked = rig.rollseq("force-complete").refused();
    for part in [
        "It drops 1 cluster",
        "a node rollout may wait",
        "It skips the whole soak",
        "It skips the gate",
        "goes on to stage 2 (staging)",
    ] {
        assert_says(&asked, part);
    }
    assert_says(
        &rig.rollseq("force-complete --stage prod --yes").refused(),
        "no rollout is upgrading, soaking or held",
    );
    assert_says(&rig.rollseq("force-complete --stage dev --yes").ok(), "Completed stage 1");
    assert_eq!(rig.hub.effects("stageForced").len(), 1);
    rig.shows(&["✓ 1 dev ██████████------ 2/3 done, 1 skipped"]);
}

#[test]
fn approve_takes_a_later_stage_only_by_name() {
    let mut gated = spec(json!({"minControlPlaneVersion": "1.35"}));
    for stage in 0..2 {
        gated["stages"][stage]["exitGate"] = json!({"approval": true});
    }
    let (rig, _operator) = serving(gated);
    assert_says(&rig.rollseq("approve").ok(), "Approved stage 1");
    assert_says(&rig.rollseq("approve").refused(), "--stage approves a later one");
    assert_says(&rig.rollseq("approve --stage staging").ok(), "Approved stage 2");
    assert_eq!(rig.rollseq("status").ok().matches("approved by admin").count(), 2);
}

#[test]
fn upgrade_passes_on_every_option_and_names_what_it_cancels() {
    let (rig, _operator) = serving(spec(json!({"minControlPlaneVersion": "1.34.9"})));
    let lower = rig.hub.person().live_rollout("CONTROL_PLANE");
    let line = format!(
        "upgrade --type control-plane --version {OLD} --patch-only --prioritized --ignore-maintenance-policies \
         --ignore-cluster-disruption-budgets --bypass-holds --stage-soak-duration 1=10m --stage-soak-duration 2=1h"
    );
    let asked = rig.rollseq(&line).refused();
    assert_says(&asked, &format!("It CANCELS rollout {lower}"));
    assert_says(&asked, "the sequence is then Stalled");
    assert_says(&rig.rollseq(&format!("{line} --yes")).ok(), "Started rollout");
    rig.wait_reason("main", "Stalled", "RolloutCancelled");
    assert_eq!(actions(&rig)[0]["spec"]["upgrade"]["bypassHolds"], true);
    assert_eq!(
        rig.hub.requests_to("upgrade").pop().unwrap()["body"],
        json!({
            "upgradeType": "CONTROL_PLANE", "version": OLD, "patchOnly": true, "prioritized": true,
            "ignoreMaintenancePolicies": true, "ignoreClusterDisruptionBudgets": true,
            "soakDurationOverridePerStage": {"stageOverrides": {"1": "600s", "2": "3600s"}},
        })
    );
    assert_eq!(state(&rig, &lower), "CANCELLED");
}

#[test]
fn a_refusal_or_a_silent_operator_is_an_error_with_its_cause() {
    let (rig, mut operator) = serving(spec(json!({})));
    assert_says(&rig.rollseq("cancel --yes").refused(), "no rollout is active");
    assert_says(&rig.rollseq("upgrade --type node --version 1.35 --yes").refused(), "must be exact");
    let bad_soak = rig.rollseq(&format!("upgrade --type node --version {NEW} --soak-duration soon --yes"));
    assert_says(&bad_soak.refused(), "must be a duration");
    assert_eq!(actions(&rig).len(), 0);
    assert_says(&rig.rollseq("cancel --rollout absent --yes").refused(), "was not carried out (UnknownRollout)");
    rig.hub.fault(json!({"verb": "upgrade", "error": {"status": 400, "message": STEERING}}));
    let refused = rig.rollseq(&format!("upgrade --type node --version {NEW} --yes")).refused();
    assert_says(&refused, "was not carried out (HubRefused)");
    assert_plain(&refused);

    operator.kill();
    assert_says(
        &rig.rollseq("pause --rollout any --timeout 1s").refused(),
        "the operator has not seen it, and may be down",
    );
    rig.rollseq("pause --rollout any --no-wait").ok();
    assert_eq!(actions(&rig).len(), 4);
}
