//! Gates, on a real Prometheus. The operator times soaks by the wall's clock, so they last seconds.

use crate::{
    scene::{ask, time},
    support::*,
};

const SOAK_SECONDS: i64 = 3;

fn stage(project: &str, gate: Value) -> Value {
    let mut stage = json!({"name": project, "fleetProjects": [project], "soakDuration": format!("{SOAK_SECONDS}s")});
    if !gate.is_null() {
        stage["exitGate"] = gate;
    }
    stage
}

fn check(provider: &str, query: &str) -> Value {
    json!({"checks": [{"name": "errors", "provider": provider, "query": query, "max": 1, "interval": "1s", "failureLimit": 2}]})
}

fn approval() -> Value {
    json!({"approval": true})
}

/// Applies dev, with this gate, then prod.
fn apply(rig: &Rig, gate: Value) {
    let stages = [stage("acme-dev", gate), stage("acme-prod", Value::Null)];
    rig.apply_spec("main", json!({"project": HOST_PROJECT, "stages": stages}));
    rig.wait_ready("main");
}

fn start_rollout(rig: &Rig, version: &str) -> String {
    rig.patch_spec("main", json!({"minControlPlaneVersion": version}));
    rig.wait_ready("main");
    rig.hub.person().live_rollout("CONTROL_PLANE")
}

fn watching(prometheus: &Prometheus) -> String {
    format!("metricProviders: [{{name: prom, url: '{}'}}]", prometheus.url)
}

fn act(rig: &Rig, name: &str, verb: &str, target: Value) {
    ask(rig, name, json!({verb: target}));
    rig.wait_reason(&format!("action/{name}"), "Ready", "Done");
}

fn approve(rig: &Rig, rollout: &str) {
    act(rig, &format!("approve-{rollout}"), "approve", json!({"rollout": rollout, "stage": 1}));
}

fn gate(status: &Value) -> &Value {
    &status["rollouts"][0]["stages"][0]["gate"]
}

#[track_caller]
fn assert_held(rig: &Rig, reason: &str) -> String {
    let message = rig.wait_reason("main", "Held", reason);
    rig.hub.wait_for_reads(4);
    assert_eq!(rig.hub.effects("stageLeft"), Vec::<Value>::new());
    message
}

/// The rollout finishes, having left stage 1 after its declared soak and with no cluster dropped.
#[track_caller]
fn assert_promoted(rig: &Rig) {
    rig.hub.wait_for_effects("rolloutCompleted", 1);
    let first = |kind| rig.hub.effects(kind).remove(0);
    let forced = first("stageForced");
    let soaked = time(&forced["time"]).duration_since(time(&first("soakStarted")["time"]));
    assert!(soaked.as_secs() >= SOAK_SECONDS, "{forced}");
    assert_eq!((&forced["stage"], &forced["dropped"]), (&json!(1), &json!(0)));
    assert_eq!(rig.hub.effects("stageForced").len(), 1);
}

#[test]
fn a_passing_check_promotes_at_the_declared_soak_and_removing_the_gate_restores_it() {
    let (rig, exporter) = (Rig::start(), Exporter::start("errors{pod=\"a\"} 0\nerrors{pod=\"b\"} 1"));
    let prometheus = Prometheus::scraping(&[&exporter.address]);
    let _operator = rig.operator().config(&watching(&prometheus)).start();
    let soak_on_hub = || rig.hub.person().sequence().unwrap()["stages"][0]["soakDuration"].take();
    // Characters that mean something in a URL stay part of the query.
    apply(&rig, check("prom", "errors{pod=~\"a|b|&x=#\"} + 0"));
    assert_eq!(soak_on_hub(), "604803s");
    start_rollout(&rig, "1.35");
    assert_promoted(&rig);
    assert_eq!(rig.hub.requests_to("pause"), Vec::<Value>::new());

    rig.patch_spec("main", json!({"stages": [stage("acme-dev", Value::Null), stage("acme-prod", Value::Null)]}));
    rig.wait_ready("main");
    assert_eq!(soak_on_hub(), "3s");
}

#[test]
fn a_breach_pauses_one_of_gkes_own_rollouts_until_a_resume() {
    let (rig, exporter) = (Rig::start(), Exporter::start("errors{pod=\"a\"} 0\nerrors{pod=\"b\"} 7"));
    let prometheus = Prometheus::scraping(&[&exporter.address]);
    let mut operator = rig.operator().config(&watching(&prometheus)).start();
    apply(&rig, check("prom", "errors"));
    rig.patch_spec(
        "main",
        json!({"autoUpgradeConfig": {"rolloutCreationScope": {"upgradeTypes": ["CONTROL_PLANE_PATCH"]}}}),
    );
    rig.wait_ready("main");
    rig.hub.control("publish", json!({"version": "1.34.11-gke.1"}));
    rig.wait_status("main", "the check has latched", |status| gate(status)["checks"][0]["breaches"] == 2);
    assert!(assert_held(&rig, "CheckFailed").contains("7 is not at most 1"));
    assert_eq!(operator.metrics().value("rollseq_gate_state", &[("state", "CheckFailed"), ("stage", "1")]), Some(1.0));
    rig.wait_event("main", "GateCheckFailed");

    exporter.set("errors 0");
    operator.restart();
    rig.wait_status("main", "the check passes", |status| gate(status)["checks"][0]["state"] == "Passed");
    assert_held(&rig, "CheckFailed");
    act(&rig, "go", "resume", json!({"rollout": rig.hub.person().live_rollout("CONTROL_PLANE")}));
    assert_promoted(&rig);
}

#[test]
fn a_breach_while_the_next_stage_is_taken_keeps_the_version_out_of_it() {
    let (rig, exporter) = (Rig::start(), Exporter::start("errors 0"));
    let prometheus = Prometheus::scraping(&[&exporter.address]);
    let _operator = rig.operator().config(&watching(&prometheus)).start();
    apply(&rig, check("prom", "errors"));
    rig.hub.control("clusters", json!({"project": "acme-prod", "trouble": {"kind": "wait", "reason": "not yet"}}));
    start_rollout(&rig, "1.35.2");
    rig.hub.wait_for_effects("stageEntered", 2);
    rig.patch_spec("main", json!({"minControlPlaneVersion": "1.35.6"}));
    rig.wait_reason("main", "Held", "NextStageTaken");

    exporter.set("errors 7");
    rig.wait_reason("main", "Held", "CheckFailed");
    rig.hub.control("clusters", json!({"project": "acme-prod", "heal": true}));
    rig.hub.wait_for_effects("rolloutCompleted", 1);
    rig.hub.wait_for_reads(4);
    assert_eq!(rig.hub.effects("stageEntered").len(), 3);
}

#[test]
fn no_data_nan_a_rejected_query_and_a_dead_provider_hold_until_data_returns() {
    let (rig, exporter) = (Rig::start(), Exporter::start("unrelated 0"));
    let prometheus = Prometheus::scraping(&[&exporter.address]);
    let hanging = Proxy::to(prometheus.url.trim_start_matches("http://"));
    hanging.freeze();
    let config = watching(&prometheus).replace(']', &format!(", {{name: dead, url: 'http://{}'}}]", hanging.address));
    let _operator = rig.operator().config(&config).start();
    let held_for = |cause: &str| {
        rig.wait_status("main", cause, |status| {
            gate(status)["checks"][0]["message"].as_str().is_some_and(|text| text.contains(cause))
        });
        assert_held(&rig, "NoData");
    };
    let set_gate =
        |gate| rig.patch_spec("main", json!({"stages": [stage("acme-dev", gate), stage("acme-prod", Value::Null)]}));

    apply(&rig, check("prom", "errors"));
    start_rollout(&rig, "1.35");
    held_for("no series");
    exporter.set("errors NaN");
    held_for("NaN");
    set_gate(check("prom", "sum(errors"));
    held_for("parse error");

    exporter.set("errors 0");
    set_gate(check("dead", "errors"));
    rig.patch_spec("main", json!({"displayName": "Edited while a query hangs"}));
    rig.wait_ready("main");
    held_for("no answer");
    set_gate(check("prom", "errors"));
    assert_promoted(&rig);
}

#[test]
fn approval_after_the_soak_resumes_and_promotes() {
    let rig = Rig::with_hub(Hub::with_world(json!({"switches": {"stageEndTimeAbsent": true}})));
    let _operator = rig.operator().start();
    apply(&rig, approval());
    let rollout = start_rollout(&rig, "1.35");
    assert_held(&rig, "AwaitingApproval");
    approve(&rig, &rollout);
    assert_promoted(&rig);
}

#[test]
fn approval_before_the_soak_needs_no_pause() {
    let rig = Rig::start();
    let _operator = rig.operator().start();
    apply(&rig, approval());
    rig.hub.control("clusters", json!({"project": "acme-dev", "trouble": {"kind": "wait", "reason": "not yet"}}));
    approve(&rig, &start_rollout(&rig, "1.35"));
    rig.wait_status("main", "the approval shows", |status| gate(status)["approvedBy"].is_string());
    rig.hub.control("clusters", json!({"project": "acme-dev", "heal": true}));
    assert_promoted(&rig);
    assert_eq!(rig.hub.requests_to("pause"), Vec::<Value>::new());
}

#[test]
fn a_gated_stage_holds_while_the_operator_is_down() {
    let rig = Rig::start();
    let mut operator = rig.operator().start();
    apply(&rig, approval());
    operator.kill();
    rig.hub.person().upgrade("main", json!({"upgradeType": "CONTROL_PLANE", "version": "1.35"}));
    rig.hub.wait_for_effects("soakStarted", 1);
    rig.hub.advance("6d");
    assert_eq!(rig.hub.effects("stageLeft"), Vec::<Value>::new());

    operator.restart();
    assert_held(&rig, "AwaitingApproval");
    approve(&rig, &rig.hub.person().live_rollout("CONTROL_PLANE"));
    assert_promoted(&rig);
}

#[test]
fn a_gate_guards_the_right_stage_while_a_stage_edit_waits() {
    let rig = Rig::with_hub(Hub::with_world(json!({"switches": {"projectsAsNumbers": true}})));
    let _operator = rig.operator().start();
    apply(&rig, approval());
    rig.hub.control("clusters", json!({"project": "acme-dev", "trouble": {"kind": "wait", "reason": "not yet"}}));
    let rollout = start_rollout(&rig, "1.35");
    let stages = [stage("acme-staging", Value::Null), stage("acme-dev", approval()), stage("acme-prod", Value::Null)];
    rig.patch_spec("main", json!({"stages": stages}));
    rig.wait_reason("main", "Stalled", "StageEditWaiting");
    rig.hub.control("clusters", json!({"project": "acme-dev", "heal": true}));

    assert_held(&rig, "AwaitingApproval");
    approve(&rig, &rollout);
    assert_promoted(&rig);
    rig.wait_ready("main");
    assert_eq!(items(&rig.hub.person().sequence().unwrap()["stages"]).len(), 3);
}

#[test]
fn a_tenant_queries_only_its_own_providers() {
    let rig = Rig::start();
    let tenant = rig.other_namespace();
    let config = format!(
        "{{tenants: [{{namespace: {}, projects: [{HOST_PROJECT}, acme-dev, acme-prod], metricProviders: [theirs]}}],
          metricProviders: [{{name: theirs, url: 'http://127.0.0.1:1'}}, {{name: ours, url: 'http://127.0.0.1:1'}}]}}",
        tenant.name
    );
    let _operator = rig.operator().watch(&tenant).config(&config).start();
    let stages = [stage("acme-dev", check("ours", "up")), stage("acme-prod", Value::Null)];
    tenant.apply_spec("main", json!({"project": HOST_PROJECT, "stages": stages}));
    let message = tenant.wait_reason("main", "Stalled", "InvalidSpec");
    assert!(
        message.contains("spec.stages[0].exitGate.checks[0].provider") && message.ends_with("use one of: theirs"),
        "{message}"
    );
    assert_eq!(rig.hub.writes(), Vec::<Value>::new());
}

#[test]
fn managed_prometheus_is_asked_with_a_google_token() {
    let rig = Rig::start();
    let _operator = rig.operator().config("metricProviders: [{name: gmp, googleProject: acme-prod}]").start();
    apply(&rig, check("gmp", "errors"));
    start_rollout(&rig, "1.35");
    // The emulator has no such service, so the gate holds, and its journal shows what was asked.
    assert_held(&rig, "NoData");
    let path = "/v1/projects/acme-prod/location/global/prometheus/api/v1/query";
    let requests = items(&rig.hub.inspect("journal")["requests"]);
    let query = requests.iter().find(|request| request["path"] == path).expect("a query");
    assert_eq!(query["caller"], "rollseq@acme-rollouts.iam.gserviceaccount.com");
}
