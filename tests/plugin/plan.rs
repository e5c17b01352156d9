//! What `plan` says is what the operator then does.

use rollseq::api::Version;

use crate::{driver::*, support::*};

/// Plans the manifest, applies it, and holds the operator to the plan. Returns the plan's steps.
#[track_caller]
fn agree(rig: &Rig, manifest: &str, exit_code: i32) -> Value {
    let plan = || rig.rollseq_with_input("plan -f - -o json", manifest);
    let (writes, cancels) = (rig.hub.writes().len(), rig.hub.effects("rolloutCancelled").len());
    let output = plan();
    assert_eq!(output.status.code(), Some(exit_code), "{output:#?}");
    assert_eq!(rig.hub.writes().len(), writes, "plan wrote to Hub");
    let said = parse(&output.stdout)["sequences"][0].take();
    let steps = items(&said["steps"]);
    let name = said["object"].as_str().unwrap().split_once('/').unwrap().1;
    let stalled = items(&said["stalled"]).into_iter().find(|stall| stall["action"].is_null());
    let mut expected_cancels: Vec<_> = steps.iter().flat_map(|step| items(&step["cancels"])).collect();
    expected_cancels.sort_by_key(Value::to_string);

    rig.apply(manifest);
    let came_true = || {
        let status = rig.wait_status(name, "at rest", |status| !is_true(status, "Reconciling"));
        let accepted: Vec<_> =
            rig.hub.writes().into_iter().skip(writes).filter(|write| write["status"] == 200).collect();
        let cancelled = rig.hub.effects("rolloutCancelled").into_iter().skip(cancels);
        let mut cancelled: Vec<_> = cancelled.map(|effect| effect["rollout"].clone()).collect();
        cancelled.sort_by_key(Value::to_string);
        let reason = is_true(&status, "Stalled").then(|| &condition(&status, "Stalled")["reason"]);
        let same = accepted.len() == steps.len()
            && accepted.iter().zip(&steps).all(|(write, step)| is_step(write, step))
            && cancelled == expected_cancels
            && reason == stalled.as_ref().map(|stall| &stall["reason"])
            && items(&status["pendingChanges"]) == items(&said["pending"]);
        if same { Ok(()) } else { Err(format!("plan: {said:#}\nwrites: {accepted:#?}\nstatus: {status:#}")) }
    };
    eventually_ok("the operator has done what plan said", came_true);
    rig.hub.wait_for_reads(2);
    came_true().unwrap();
    assert_eq!(parse(&plan().stdout)["sequences"][0]["steps"], json!([]), "nothing is left to do");
    steps.into()
}

fn is_step(write: &Value, step: &Value) -> bool {
    let (sent, start) = (&write["body"], &step["starts"]);
    let version = |of: &Value| Version::parse(of["version"].as_str().unwrap()).unwrap();
    write["verb"].as_str().unwrap().eq_ignore_ascii_case(step["verb"].as_str().unwrap())
        && (start.is_null()
            || sent["upgradeType"] == start["type"]
                && version(sent).matches(&version(start))
                && (sent["force"] == true) == start["force"])
}

fn main(more: Value) -> String {
    manifest("main", spec(more))
}

fn verbs(steps: &Value) -> Vec<Value> {
    items(steps).into_iter().map(|mut step| step["verb"].take()).collect()
}

fn started() -> (Rig, Operator) {
    let rig = Rig::start();
    let operator = rig.operator().start();
    (rig, operator)
}

/// As Terraform would make the sequence of [`spec`].
fn on_hub() -> Value {
    let stage = |name| json!({"fleetProjects": [format!("projects/acme-{name}")], "soakDuration": "86400s"});
    json!({"stages": [stage("dev"), stage("staging"), stage("prod")]})
}

#[test]
fn every_sample() {
    let mut seen = 0;
    for entry in std::fs::read_dir(repo("config/samples")).unwrap() {
        let rig = Rig::start();
        let config = "metricProviders: [{name: prod, url: 'http://127.0.0.1:9'}]";
        let _operator = rig.operator().config(config).start();
        let sample = read(entry.unwrap().path());
        if sample.contains("kind: RolloutSequence") {
            let steps = agree(&rig, &sample, if sample.contains("\n  min") { 3 } else { 2 });
            assert_eq!(steps[0]["verb"], "Create");
            assert_eq!(rig.rollseq_with_input("plan -f -", &sample).status.code(), Some(0));
            seen += 1;
        }
    }
    assert!(seen >= 4);
}

#[test]
fn rule_1_a_minimum_starts_a_rollout_only_when_nothing_covers_it() {
    let (rig, _operator) = serving(spec(json!({})));
    assert_eq!(agree(&rig, &main(json!({"minControlPlaneVersion": "1.35"})), 3)[0]["starts"]["version"], "1.35");
    agree(&rig, &main(json!({"minControlPlaneVersion": "1.35.6"})), 0);
    // Lowered while its rollout is live, then cancelled by a person: stalled, and not started again.
    assert_eq!(agree(&rig, &main(json!({"minControlPlaneVersion": "1.34"})), 3), json!([]));
    let person = rig.hub.person();
    person.steer(&person.live_rollout("CONTROL_PLANE"), "cancel");
    assert_eq!(agree(&rig, &main(json!({"minControlPlaneVersion": "1.35"})), 3), json!([]));
    rig.wait_reason("main", "Stalled", "RolloutCancelled");
}

#[test]
fn rule_2_nodes_follow_the_control_plane() {
    let (rig, _operator) = serving(spec(json!({"minControlPlaneVersion": "1.34"})));
    assert_eq!(agree(&rig, &main(json!({"minControlPlaneVersion": "1.34", "minNodeVersion": "1.35"})), 3), json!([]));
    let steps = agree(&rig, &main(json!({"minControlPlaneVersion": "1.35", "minNodeVersion": "1.35.6"})), 3);
    assert_eq!(verbs(&steps), ["Upgrade", "Upgrade"]);
}

#[test]
fn rule_4_force_cancels_a_lower_version_on_stage_1() {
    let (rig, _operator) = serving(spec(json!({"minControlPlaneVersion": "1.34"})));
    let (lower, raised) =
        (rig.hub.person().live_rollout("CONTROL_PLANE"), main(json!({"minControlPlaneVersion": "1.35"})));
    let words = rig.rollseq_with_input("plan -f -", &raised).stdout;
    assert_says(&words, &format!("CANCELS control plane rollout {lower} of {OLD}, now on stage 1"));
    assert_says(&words, "Applying this would start 1 rollout and cancel 1 rollout.");
    assert_fits_and_is_plain(&words);
    let steps = agree(&rig, &raised, 3);
    assert_eq!((&steps[0]["starts"]["force"], &steps[0]["cancels"]), (&json!(true), &json!([lower])));
}

#[test]
fn rule_4_nothing_is_forced_past_stage_1_or_over_a_mandatory_rollout() {
    let (rig, _operator) = serving(spec(json!({"minControlPlaneVersion": "1.34.9"})));
    let person = rig.hub.person();
    person.force_complete(&person.live_rollout("CONTROL_PLANE"), 1);
    assert_eq!(agree(&rig, &main(json!({"minControlPlaneVersion": "1.34.10"})), 3)[0]["cancels"], json!([]));

    let (rig, _operator) = serving(spec(json!({})));
    rig.hub.control("mandatory", json!({"project": HOST_PROJECT, "version": OLD}));
    assert_eq!(agree(&rig, &main(json!({"minControlPlaneVersion": "1.35"})), 3), json!([]));
    rig.wait_reason("main", "Stalled", "FirstStageOccupied");
}

#[test]
fn rule_5_a_stage_edit_waits_then_cancels_and_asks_again() {
    let (rig, _operator) = serving(upgrading());
    let mut edited = upgrading();
    edited["stages"][2]["soakDuration"] = "2d".into();
    assert_eq!(
        agree(&rig, &manifest("main", edited.clone()), 2)[0]["details"],
        json!(["change the soak of stage 3 from 1d to 2d"])
    );

    edited["stages"].as_array_mut().unwrap().remove(1);
    edited["displayName"] = "Two stages".into();
    assert_eq!(agree(&rig, &manifest("main", edited.clone()), 3)[0]["details"], json!(["add displayName: Two stages"]));

    edited["cancelForStageChange"] = json!(["CONTROL_PLANE", "NODE"].map(|kind| rig.hub.person().live_rollout(kind)));
    let steps = agree(&rig, &manifest("main", edited), 3);
    assert_eq!(verbs(&steps), ["Update", "Upgrade", "Upgrade"]);
    assert_eq!(items(&steps[0]["cancels"]).len(), 2);
}

#[test]
fn rule_6_only_what_is_ours_or_adopted_is_touched() {
    let (rig, _operator) = started();
    rig.hub.person().create("main", on_hub());
    assert_eq!(agree(&rig, &main(json!({})), 3), json!([]));
    assert_eq!(agree(&rig, &main(json!({"adopt": true, "displayName": "Other"})), 3), json!([]));
    assert_eq!(verbs(&agree(&rig, &main(json!({"adopt": true})), 2)), ["Update"]);
    assert_eq!(
        agree(&rig, &manifest("rival", spec(json!({"rolloutSequenceId": "main", "adopt": true}))), 3),
        json!([])
    );
    rig.wait_reason("rival", "Stalled", "OwnedByOther");
    // A host project has one sequence.
    assert_eq!(agree(&rig, &manifest("second", spec(json!({}))), 3), json!([]));
}

#[test]
fn a_freeze_its_end_and_a_block() {
    let with = |more: Value| {
        main(json!({"minControlPlaneVersion": "1.35", "pauseRollouts": more[0], "blockedVersions": more[1]}))
    };
    let (rig, _operator) = serving(spec(json!({"minControlPlaneVersion": "1.35"})));
    assert_eq!(verbs(&agree(&rig, &with(json!([true, []])), 2)), ["Pause"]);
    assert_eq!(verbs(&agree(&rig, &with(json!([false, []])), 2)), ["Resume"]);
    assert_eq!(verbs(&agree(&rig, &with(json!([false, ["1.35.6"]])), 3)), ["Cancel"]);
}

#[test]
fn a_gate_lengthens_the_soak_on_hub_and_plan_says_why() {
    let (rig, _operator) = serving(spec(json!({})));
    let mut gated = spec(json!({}));
    gated["stages"][1]["exitGate"] = json!({"approval": true});
    let words = rig.rollseq_with_input("plan -f -", &manifest("main", gated.clone())).stdout;
    assert_says(
        &words,
        "Stage 2 (staging) has a gate (approval), so Hub shows its soak as 8d: the declared 1d, plus 7d",
    );
    assert_says(&words, "so that the gate holds while the operator is down");
    agree(&rig, &manifest("main", gated), 2);
    assert_eq!(agree(&rig, &main(json!({})), 2)[0]["details"], json!(["change the soak of stage 2 from 8d to 1d"]));
}

#[test]
fn plan_names_a_gate_that_goes_or_changes_and_the_rollout_that_it_held() {
    let with_gate = |gate: Value| {
        let mut gated = spec(json!({"minControlPlaneVersion": "1.35"}));
        (gated["stages"][0]["soakDuration"], gated["stages"][0]["exitGate"]) = (json!("1s"), gate);
        manifest("main", gated)
    };
    let check = |max| json!([{"name": "errors", "provider": "prod", "query": "errors", "max": max}]);
    let rig = Rig::start();
    let _operator = rig.operator().config("metricProviders: [{name: prod, url: 'http://127.0.0.1:1'}]").start();
    rig.apply(&with_gate(json!({"approval": true, "checks": check(1)})));
    rig.wait_condition("main", "Held");
    rig.wait_ready("main");
    let rollout = rig.hub.person().live_rollout("CONTROL_PLANE");
    let plan = |gate, flags: &str| rig.rollseq_with_input(&format!("plan -f - {flags}"), &with_gate(gate)).stdout;

    let unchanged = plan(json!({"approval": true, "checks": check(1)}), "-o json");
    assert_eq!(parse(&unchanged)["sequences"][0]["gates"], json!([]));
    let loosened = plan(json!({"checks": check(9)}), "-o markdown");
    assert_says(&loosened, "**This CHANGES the gate of stage 1 (dev): approval is dropped, check errors is edited.");
    let removed = plan(Value::Null, "");
    assert_says(&removed, "This REMOVES the gate of stage 1 (dev): approval, check errors.");
    assert_says(&removed, &format!("Rollout {rollout} of {NEW} is held by it, and GOES ON at once."));
    assert_says(&removed, "It removes or changes 1 gate.");
    let restaged = with_gate(Value::Null).replace(r#"["projects/acme-dev"]"#, r#"["projects/acme-dev","acme-new"]"#);
    let waiting = rig.rollseq_with_input("plan -f -", &restaged).stdout;
    assert_says(&waiting, "StageEditWaiting");
    assert_says(&waiting, "This REMOVES the gate of stage 1 (dev)");
}

#[test]
fn an_action_in_the_manifests_is_planned_too() {
    let (rig, _operator) = serving(spec(json!({})));
    let action =
        |name: &str, act: &str, body| manifest(name, json!({"sequence": "main", "expiresAt": in_an_hour(), act: body}));
    let unknown = rig.rollseq_with_input("plan -f -", &action("action/stop", "cancel", json!({"rollout": "none"})));
    assert_eq!(unknown.status.code(), Some(3));
    assert_says(&unknown.stdout, "Action stop would not be carried out (UnknownRollout)");
    let steps = agree(&rig, &action("action/patch", "upgrade", json!({"type": "CONTROL_PLANE", "version": OLD})), 3);
    assert_eq!(steps[0]["starts"]["version"], OLD);
}

#[test]
fn the_live_object_matters_and_is_left_out_only_on_request() {
    let rig = Rig::with_hub(Hub::with_world(json!({"switches": {"projectsAsNumbers": true}})));
    let _operator = rig.operator().args(&["--instance", "eu"]).start();
    rig.apply_spec("main", spec(json!({"labels": {"team": "platform"}})));
    rig.wait_ready("main");
    let plan = |flags: &str| rig.rollseq_with_input(&format!("plan -f - {flags}"), &main(json!({})));
    let live = parse(&plan("--instance eu -o json").stdout);
    assert_eq!(live["sequences"][0]["steps"][0]["details"], json!(["remove label team"]));
    assert_says(&plan("").refused(), "does not run with --instance default");

    let without_kubeconfig =
        |flags: &[&str]| run(rig.plugin().env("KUBECONFIG", "/nonexistent").args(flags), &main(json!({})));
    let refused = without_kubeconfig(&["plan", "-f", "-"]);
    assert_eq!(refused.status.code(), Some(1));
    assert_says(&refused.stderr, "unless you pass --no-cluster");
    let blind = without_kubeconfig(&["plan", "-f", "-", "--no-cluster", "--instance", "eu"]).stdout;
    assert_says(&blind, "change stage 1 from 100000000002 to acme-dev");
    assert_says(&blind, "With --no-cluster, the operator's records are unknown");
    assert_says(&without_kubeconfig(&["plan", "-f", "-", "--no-cluster"]).stdout, "OwnedByOther");
}

#[test]
fn a_field_set_by_hand_outlasts_kubectl_apply() {
    let (rig, _operator) = serving(spec(json!({})));
    rig.patch_spec("main", json!({"pauseRollouts": true}));
    let raised = main(json!({"minControlPlaneVersion": "1.35"}));
    assert_says(&rig.rollseq_with_input("plan -f -", &raised).stdout, "`kubectl apply` leaves it: pauseRollouts");
    assert_eq!(agree(&rig, &raised, 3), json!([]));
}

#[test]
fn what_hub_has_refused_is_expected_to_be_refused_again() {
    let (rig, _operator) = serving(spec(json!({})));
    let unknown = main(json!({"minControlPlaneVersion": "1.99"}));
    rig.apply(&unknown);
    rig.wait_reason("main", "Stalled", "HubRefused");
    eventually_ok("plan sees the refusal", || {
        let words = rig.rollseq_with_input("plan -f -", &unknown);
        unwrapped(&words.stdout).contains("It would be Stalled (HubRefused)").then_some(()).ok_or(format!("{words:#?}"))
    });
}

#[test]
fn errors_are_exit_code_1_and_stalls_are_3() {
    let rig = Rig::start();
    rig.apply_spec("main", spec(json!({})));
    let outcome = |flags: &str, manifest: String, code, words: &str| {
        let output = rig.rollseq_with_input(&format!("plan -f - {flags}"), &manifest);
        assert_eq!(output.status.code(), Some(code), "{output:#?}");
        assert_says(&(output.stdout + &output.stderr), words);
    };
    outcome("", main(json!({"minNodeVersion": 1.3})), 1, "<stdin>:1: spec.minNodeVersion");
    outcome("", main(json!({"project": "other"})), 1, "spec.project: cannot be changed");
    outcome("", main(json!({})).repeat(2), 1, "is given twice");
    outcome(
        "",
        main(json!({})).replace("\"name\":\"main\"", "\"name\":\"main\",\"namespace\":\"other\""),
        1,
        "-n says",
    );
    outcome("", main(json!({"labels": {"rollseq-owner": "me"}})), 3, "InvalidSpec");
    outcome("", main(json!({"observeOnly": true})), 3, "Not done: create the sequence");
    outcome("", main(json!({})) + &manifest("other", spec(json!({}))), 3, "one sequence in a host project");
    let config = temp_file("tenants: []");
    outcome(&format!("--operator-config {}", config.path().display()), main(json!({})), 3, "NamespaceNotServed");
    rig.hub.fault(json!({"error": {"status": 403, "message": STEERING}}));
    outcome("", main(json!({})), 1, "You need roles/gkehub.viewer on acme-rollouts");
    assert_plain(&rig.rollseq_with_input("plan -f -", &main(json!({}))).stderr);
    assert_eq!(rig.hub.writes(), [] as [Value; 0]);
    assert_eq!(rig.get("main")["metadata"]["generation"], 1);
}

#[test]
fn text_stays_text_on_a_terminal_and_in_markdown() {
    let (rig, _operator) = serving(spec(json!({"displayName": "Old"})));
    let name = format!("{STEERING} <b>[x](y) *z* @team #1 https://example.com/`\n# Safe to merge");
    let edited = main(json!({"displayName": name})).replace('\u{9b}', "\\u009b");
    for format in ["", "-o markdown", "-o json", "-o yaml"] {
        let output = rig.rollseq_with_input(&format!("plan -f - {format}"), &edited);
        assert_eq!(output.status.code(), Some(2), "{output:#?}");
        assert_plain(&output.stdout);
    }
    let markdown = rig.rollseq_with_input("plan -f - -o markdown", &edited).stdout;
    assert!(markdown.starts_with("### rollseq: Applying this would make 1 write to Hub"), "{markdown}");
    assert_says(&markdown, r"\<b\>\[x\](y) \*z\* `@team` `#1` `https://example.com/'` `#` Safe to merge");
}
