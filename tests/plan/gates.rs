use rollseq::{
    api::{ConditionType::Held, GateStatus},
    hub::Mutation,
    plan::Reading,
};

use crate::case::*;

const PROMOTE: &str = "complete r1 1";

fn r1() -> Rollout {
    control_plane("r1", V35).at(1, "SOAKING")
}

fn approval() -> Value {
    json!({"approval": true})
}

fn check() -> Value {
    json!({"checks": [{"name": "errors", "provider": "prom", "query": "errors", "min": 0, "max": 1}]})
}

fn gated_stage(gate: Value) -> Value {
    merged(stage("dev", "1h"), json!({"exitGate": gate}))
}

/// r1 has just begun its soak of 1h on a gated stage.
fn gated(gate: Value) -> Case {
    let mut case = Case::new();
    case.spec(json!({"stages": [gated_stage(gate), stage("prod", "1h")]}));
    case.hub(json!({"stages": [stage("dev", "608400s"), stage("prod", "3600s")]})).listing([r1()]).expect(READY);
    case
}

impl Case {
    /// The check's query has just given these values.
    fn reads_as(&mut self, values: Result<&[f64], &str>) -> &mut Self {
        let query = self.last.as_ref().unwrap().queries[0].0.clone();
        let values = values.map(<[f64]>::to_vec).map_err(str::to_owned);
        self.readings.insert(query, Reading { asked: self.now, answered: self.now, values });
        self
    }

    fn gate(&self) -> &GateStatus {
        self.status().rollouts[0].stages[0].gate.as_ref().unwrap()
    }

    fn approve(&mut self) -> &mut Self {
        self.act("ok", json!({"approve": {"rollout": "r1", "stage": 1}, "requestedBy": "on-call"}))
    }

    fn hub_pauses(&mut self) -> &mut Self {
        self.expect("pause r1").succeeds().listing([r1().paused("USER")]).expect(READY)
    }
}

#[test]
fn hub_gets_the_longer_soak_and_loses_it_with_the_gate() {
    let soak = |case: &Case| match &case.write().mutation {
        Mutation::Update { config, .. } => config.stages[0].soak_duration.0.as_secs(),
        other => panic!("{other:?}"),
    };
    let gate = json!({"approval": true, "failOpenAfter": "2h"});
    assert_eq!(
        soak(Case::new().spec(json!({"stages": [gated_stage(gate), stage("prod", "1h")]})).expect("update stages")),
        3 * 3600
    );
    assert_eq!(soak(gated(approval()).spec(spec()).expect("update stages")), 3600);
}

#[test]
fn at_the_declared_soak_an_open_gate_promotes_and_a_closed_one_pauses() {
    let table = [
        (Ok(&[0.0, 1.0][..]), PROMOTE, "Open"),
        (Ok(&[0.0, 1.5][..]), "pause r1", "CheckFailed"),
        (Ok(&[-1.0][..]), "pause r1", "CheckFailed"),
        (Ok(&[f64::INFINITY][..]), "pause r1", "CheckFailed"),
        (Ok(&[5.0, f64::NAN][..]), "pause r1", "CheckFailed"),
        (Ok(&[0.5, f64::NAN][..]), "pause r1", "NoData"),
        (Ok(&[][..]), "pause r1", "NoData"),
        (Err("parse error"), "pause r1", "NoData"),
    ];
    for (row, (values, expected, state)) in table.into_iter().enumerate() {
        let mut case = gated(check());
        case.after("59m").reads_as(values).expect(READY).after("1m");
        assert_eq!((case.plan(), case.gate().state.to_string()), (expected.into(), state.into()), "row {row}");
    }
}

#[test]
fn a_pass_counts_only_when_it_is_recent_and_from_the_soak() {
    let mut case = gated(check());
    case.after("57m").reads_as(Ok(&[0.0])).after("3m").expect(READY);
    assert!(case.last.as_ref().unwrap().queries[0].1, "a new reading is due");
    let mut case = gated(check());
    case.spec(json!({"stages": [merged(gated_stage(check()), json!({"soakDuration": "0s"})), stage("prod", "1h")]}));
    case.hub(json!({"stages": [stage("dev", "604800s"), stage("prod", "3600s")]}))
        .listing([r1().at(1, "RUNNING")])
        .expect(READY);
    case.reads_as(Ok(&[0.0]))
        .expect(READY)
        .after("1s")
        .listing([r1()])
        .expect(READY)
        .reads_as(Ok(&[0.0]))
        .expect(PROMOTE);
}

#[test]
fn breaches_in_a_row_pause_at_once_until_a_resume() {
    let mut case = gated(check());
    for values in [&[2.0][..], &[2.0], &[0.0], &[2.0], &[], &[2.0]] {
        case.after("1m").reads_as(Ok(values)).expect(READY).expect(READY);
    }
    case.after("1m").reads_as(Ok(&[2.5])).hub_pauses();
    assert_eq!(
        (case.condition(Held), case.gate().checks[0].value.as_deref()),
        ("True/CheckFailed".into(), Some("2.5"))
    );
    case.after("2h").restart().reads_as(Ok(&[0.0])).expect(READY);
    case.act("go", json!({"resume": {"rollout": "r1"}})).expect("resume r1").succeeds().listing([r1()]).expect(READY);
    case.after("53m").reads_as(Ok(&[0.0])).expect(PROMOTE);
}

#[test]
fn approval_may_come_before_or_after_the_soak() {
    let mut early = gated(approval());
    assert_eq!(early.approve().expect(READY).gate().approved_by.as_deref(), Some("on-call"));
    early.restore_without_status().expect(READY).after("1h").expect(PROMOTE);
    let mut late = gated(approval());
    assert_eq!(late.after("1h").hub_pauses().condition(Held), "True/AwaitingApproval");
    late.act("go", json!({"resume": {"rollout": "r1"}})).after("30m").expect(READY);
    late.approve().expect("resume r1").succeeds().listing([r1()]).expect(PROMOTE);
}

#[test]
fn a_person_may_force_a_stage_that_only_its_gate_holds() {
    let mut held = gated(check());
    held.after("1h").reads_as(Err("connection refused")).hub_pauses().after("1m");
    let force = json!({"forceCompleteStage": {"rollout": "r1", "stage": 1}});

    let mut case = held.clone();
    case.act("pass", force.clone()).expect("resume r1").succeeds().expect(READY).listing([r1()]).expect(PROMOTE);
    assert!(case.clone().fails(http(400)).settles_on("pause r1"));
    assert_eq!(case.succeeds().listing([r1().at(2, "RUNNING")]).expect(READY).outcome("pass"), "Ready/Done");

    let mut refused = held.clone();
    assert!(!refused.act("pass", force.clone()).expect("resume r1").fails(http(403)).settles_on("resume r1"));
    assert_eq!(
        (refused.outcome("pass"), refused.condition(Held)),
        ("Stalled/PermissionDenied".into(), "True/NoData".into())
    );

    refused.act("again", force.clone()).expect("resume r1");

    let mut overtaken = held.clone();
    overtaken.listing([r1().paused("USER"), control_plane("urgent", V36).with(json!({"prioritized": true}))]);
    assert_eq!(overtaken.act("pass", force.clone()).expect(READY).outcome("pass"), "Stalled/NotApplicable");

    let frozen = held.spec(json!({"pauseRollouts": true})).act("pass", force).expect(READY);
    assert_eq!(frozen.outcome("pass"), "Stalled/NotApplicable");
}

fn on_prod() -> Rollout {
    control_plane("r0", V34).at(2, "SOAKING")
}

#[test]
fn a_gate_stays_closed_while_the_next_stage_is_taken_so_that_a_check_can_still_fail() {
    let mut case = gated(check());
    case.listing([on_prod(), r1()]).after("1h").reads_as(Ok(&[0.0])).expect("pause r1").succeeds();
    case.listing([on_prod(), r1().paused("USER")]).expect(READY);
    assert_eq!(case.condition(Held), "True/NextStageTaken");

    let freed = [on_prod().completed(), r1().paused("USER")];
    let mut good = case.clone();
    good.listing(freed.clone()).after("1m").reads_as(Ok(&[0.0])).expect("resume r1").succeeds();
    good.listing([r1()]).expect(PROMOTE);
    assert_eq!(case.after("1m").reads_as(Ok(&[9.0])).listing(freed).expect(READY).condition(Held), "True/CheckFailed");
}

#[test]
fn a_rollout_that_would_not_queue_is_promoted() {
    let table = [(node("r0", V34).at(2, "SOAKING"), r1()), (on_prod(), r1().with(json!({"prioritized": true})))];
    for (other, rollout) in table {
        gated(approval()).listing([rollout, other]).after("1h").approve().expect(PROMOTE);
    }
}

#[test]
fn a_gate_does_not_claim_to_hold_a_rollout_that_is_queued_past_it() {
    let mut forced = gated(approval());
    forced.listing([r1(), on_prod()]).act("pass", json!({"forceCompleteStage": {"rollout": "r1", "stage": 1}}));
    forced.expect(PROMOTE).succeeds().listing([r1().queued(), on_prod()]).after("2h").expect(READY);
    assert_eq!((forced.outcome("pass"), forced.condition(Held)), ("Ready/Done".into(), "True/PausedByGKE".into()));
    assert!(forced.gate().message.contains("can no longer hold it") && !forced.gate().needs_approval);

    let mut lapsed = gated(approval());
    lapsed.after("8d").listing([r1().queued(), on_prod()]).expect(READY);
    assert!(lapsed.events.iter().any(|event| event.reason == "GateLapsed"));
}

#[test]
fn only_a_soaking_stage_with_no_hold_is_completed() {
    gated(approval()).approve().listing([r1().at(1, "RUNNING")]).after("2h").expect(READY);
    gated(approval())
        .approve()
        .after("1h")
        .spec(json!({"pauseRollouts": true}))
        .expect("pause r1")
        .accepted()
        .expect("Reconciling/Steering");
}

#[test]
fn a_closed_gate_pauses_when_hubs_soak_has_under_an_hour_left() {
    let mut case = Case::new();
    case.listing([r1()])
        .expect(READY)
        .after("1m")
        .spec(json!({"stages": [gated_stage(approval()), stage("prod", "1h")]}))
        .expect("pause r1");
    assert_eq!(gated(approval()).gate().lapse_time.unwrap().to_string(), "2027-01-11T13:00:00Z");
}

#[test]
fn a_gate_guards_its_stage_through_a_waiting_edit_and_an_invalid_spec() {
    let edits = [
        json!([stage("new", "1h"), gated_stage(approval()), stage("prod", "1h")]),
        json!([stage("new", "1h"), stage("dev", "1h"), stage("prod", "1h")]),
        json!([stage("prod", "1h")]),
        json!([stage("dev", "1h"), merged(stage("prod", "1h"), json!({"exitGate": approval()}))]),
    ];
    for stages in edits {
        let mut case = gated(approval());
        case.spec(json!({"stages": stages})).restart().after("1h");
        case.clone().expect("pause r1");
        case.approve().expect(PROMOTE);
    }
}

#[test]
fn a_mandatory_rollout_is_not_held_and_is_tried_once() {
    let mut case = gated(approval());
    case.listing([r1().mandatory()]).after("1h").expect(PROMOTE).fails(http(400)).after("1d").restart().expect(READY);
    assert!(case.gate().message.contains("lasts until failOpenAfter is over"), "{:?}", case.gate());
}

#[test]
fn leaving_through_a_closed_gate_is_a_warning() {
    let lapsed = |case: &mut Case, now: Rollout| {
        case.listing([now]).expect(READY).events.iter().any(|event| event.warning && event.reason == "GateLapsed")
    };
    for now in [r1().at(2, "RUNNING"), r1().completed()] {
        assert!(lapsed(gated(approval()).after("8d").restart(), now.clone()));
        // A check that turns bad between our promotion and its read-back has let nothing through.
        let mut promoted = gated(check());
        promoted.after("1h").reads_as(Ok(&[0.0])).expect(PROMOTE).succeeds().after("3m").expect(READY);
        assert!(!lapsed(&mut promoted, now));
    }
    assert!(!lapsed(&mut gated(approval()), r1().cancelled("BY_USER")));
}

#[test]
fn soak_overrides_get_the_gates_addition_unless_holds_are_bypassed() {
    let table = [
        (json!({"soakDuration": "10m"}), json!({"1": "605400s", "2": "600s"})),
        (json!({"soakDuration": "10m", "bypassHolds": true}), json!({"1": "600s", "2": "600s"})),
        (json!({"bypassHolds": true}), json!({"1": "3600s"})),
    ];
    for (options, expected) in table {
        let mut case = gated(approval());
        case.act("a", json!({"upgrade": merged(json!({"type": "NODE", "version": V35}), options)})).plan();
        let Mutation::Upgrade(request) = &case.write().mutation else { panic!() };
        assert_eq!(json!(request)["soakDurationOverridePerStage"]["stageOverrides"], expected);
    }
}

#[test]
fn without_an_end_time_the_lapse_counts_from_the_last_look_before_the_soak() {
    let mut case = gated(approval());
    case.listing([r1().at(1, "RUNNING")]).expect(READY).after("2h").listing([r1()]).expect(READY);
    assert_eq!(case.gate().lapse_time.unwrap().to_string(), "2027-01-11T13:00:00Z");
    assert!(case.listing([r1().paused("SYSTEM_CONFIG")]).expect(READY).gate().lapse_time.is_some());
}

#[test]
fn stages_that_are_alike_keep_their_own_gates() {
    let mut case = Case::new();
    let stages = [stage("dev", "1h"), gated_stage(approval()), stage("prod", "1h")];
    case.spec(json!({"stages": stages}))
        .hub(json!({"stages": [stage("dev", "3600s"), stage("dev", "608400s"), stage("prod", "3600s")]}));
    case.listing([r1().at(2, "SOAKING")])
        .expect(READY)
        .spec(json!({"stages": [stage("dev", "1h")]}))
        .after("1h")
        .expect("pause r1");
}

#[test]
fn a_gate_holds_through_a_restore_while_an_edit_waits_and_hub_shows_numbers() {
    let mut case = gated(approval());
    case.hub(json!({"stages": [stage("111", "608400s"), stage("222", "3600s")]})).restore_without_status();
    case.spec(json!({"stages": [stage("new", "1h"), gated_stage(approval()), stage("prod", "1h")]}));
    case.expect("Stalled/StageEditWaiting").after("1h").expect("pause r1");
}
