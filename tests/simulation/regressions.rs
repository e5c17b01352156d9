//! Faults that the simulation found, each as a short story. All the usual checks apply.

use std::time::Duration;

use fastrand::Rng;
use rollseq::{
    api::SequenceSpec,
    emulator::{Switches, Timings},
};
use serde_json::json;

use crate::{
    events::Event::{self, *},
    fixtures::{gate, stage},
    mishaps::Mishap::*,
    model::HOST,
    run::Run,
    state::{HOUR, MINUTE, SECOND, Setup},
};

const CREATE: &str = "rolloutSequences.create";

fn world(setup: Setup) -> Run {
    Run::new(setup, Rng::with_seed(0), true)
}

fn apply(change: impl FnOnce(&mut SequenceSpec)) -> Event {
    let stages = vec![stage("dev", 5 * HOUR), stage("staging", HOUR)];
    let mut spec = SequenceSpec { project: HOST.into(), stages, ..SequenceSpec::default() };
    change(&mut spec);
    Apply(spec.into())
}

fn minimum(version: &str) -> Event {
    apply(|spec| spec.min_control_plane_version = Some(version.into()))
}

fn first_rollout(run: &Run) -> String {
    run.state().project().rollouts[0].id.clone()
}

/// Every check holds to the end, and each of these happened this often.
#[track_caller]
fn ends_with(run: &mut Run, expected: &[(&str, u64)]) {
    let report = run.finish();
    assert!(report.violation.is_none(), "{}", report.trace);
    for (name, count) in expected {
        assert_eq!(report.counts.get(name).unwrap_or(&0), count, "{name}\n{}", report.trace);
    }
}

#[test]
fn a_sound_retry_is_not_deleted_for_the_create_that_failed() {
    let timings = Timings { operation: Duration::ZERO, initializing: MINUTE, ..Timings::default() };
    let mut run = world(Setup { timings, ..Setup::default() });
    run.apply(Next(CREATE, OperationFails(503))).apply(Next(CREATE, CrashAfter(SECOND))).apply(apply(|_| ()));
    ends_with(run.wait(HOUR), &[("write: delete for rule 8", 0), ("end: Ready", 1)]);
}

#[test]
fn a_late_delete_does_not_take_the_next_sequence() {
    let mut run = world(Setup::default());
    run.apply(Next(CREATE, OperationFailsAfter)).apply(Next("rolloutSequences.delete", Late(2 * MINUTE)));
    ends_with(run.apply(minimum("1.35")).wait(HOUR), &[("effect: rollout", 1), ("end: Ready", 1)]);
}

#[test]
fn a_failed_create_does_not_hide_a_later_refusal() {
    let mut run = world(Setup::default());
    run.apply(Next(CREATE, OperationFails(503))).apply(apply(|_| ())).wait(SECOND / 2);
    ends_with(run.apply(Fleet { exists: false }), &[("end: Stalled", 1)]);
}

#[test]
fn force_follows_a_refusal_that_is_slow_to_come_or_to_be_acted_on() {
    let switches = Switches { active_rollout_exists_in_operation: true, ..Switches::default() };
    let timings = Timings { operation: 15 * MINUTE, ..Timings::default() };
    for setup in
        [Setup { switches, timings, ..Setup::default() }, Setup { timer_floor: 2 * MINUTE, ..Setup::default() }]
    {
        let mut run = world(setup);
        run.apply(minimum("1.34.10")).wait(HOUR).apply(minimum("1.35"));
        ends_with(&mut run, &[("effect: cancel by force", 1)]);
    }
}

#[test]
fn a_persons_patch_only_rollout_does_not_answer_a_lost_request() {
    let mut run = world(Setup::default());
    run.apply(Next("rolloutSequences.upgrade", RequestLost)).apply(minimum("1.34.10")).wait(MINUTE);
    let body = json!({"upgradeType": "CONTROL_PLANE", "version": "1.34.10-gke.1000", "patchOnly": true});
    run.apply(Gcloud("POST", "rolloutSequences/main:upgrade".into(), body)).wait(HOUR);
    let cancel = format!("rollouts/{}:cancel", first_rollout(&run));
    ends_with(run.apply(Gcloud("POST", cancel, json!({}))), &[("effect: rollout", 1), ("end: Ready", 1)]);
}

#[test]
fn a_lost_cancel_does_not_keep_a_freeze_from_pausing() {
    let mut run = world(Setup::default());
    run.apply(minimum("1.35")).wait(HOUR).apply(Next("rollouts.cancel", RequestLost));
    run.apply(apply(|spec| spec.blocked_versions = vec!["1.35".into()])).wait(SECOND / 2);
    run.apply(apply(|spec| spec.pause_rollouts = true)).wait(MINUTE);
    assert!(run.state().project().rollouts[0].pause.is_some());
    ends_with(&mut run, &[("effect: cancel", 0)]);
}

#[test]
fn a_late_read_of_someone_elses_edit_does_not_pass_for_ours() {
    let timings = Timings { sequence_read_delay: 5 * MINUTE, ..Timings::default() };
    let mut run = world(Setup { timings, ..Setup::default() });
    run.apply(apply(|_| ())).wait(HOUR);
    let path = "rolloutSequences/main?updateMask=displayName";
    run.apply(Gcloud("PATCH", path.into(), json!({"displayName": "By hand"}))).wait(4 * MINUTE);
    ends_with(run.apply(apply(|spec| spec.display_name = Some("Ours".into()))), &[("effect: edit", 1)]);
}

#[test]
fn a_crash_after_a_retried_create_keeps_hubs_spelling() {
    let switches = Switches { projects_as_numbers: true, ..Switches::default() };
    let mut run = world(Setup { switches, ..Setup::default() });
    run.apply(Next(CREATE, Refused(429))).apply(Next(CREATE, CrashAfter(MINUTE)));
    ends_with(run.apply(apply(|_| ())).wait(HOUR), &[("effect: edit", 0), ("end: Ready", 1)]);
}

fn frozen(frozen: bool) -> Event {
    apply(|spec| (spec.min_control_plane_version, spec.pause_rollouts) = (Some("1.35".into()), frozen))
}

#[test]
fn a_late_pause_does_not_undo_the_resume() {
    let mut run = world(Setup::default());
    run.apply(frozen(false)).wait(HOUR).apply(Next("rollouts.pause", Late(2 * MINUTE)));
    run.apply(frozen(true)).wait(MINUTE).apply(frozen(false));
    ends_with(&mut run, &[("effect: rollout completed", 1)]);
}

#[test]
fn a_persons_pause_that_is_about_to_fail_does_not_make_ours_theirs() {
    let timings = Timings { operation: 2 * MINUTE, ..Timings::default() };
    let mut run = world(Setup { timings, ..Setup::default() });
    run.apply(frozen(false)).wait(HOUR).apply(frozen(true)).wait(110 * SECOND);
    let pause = format!("rollouts/{}:pause", first_rollout(&run));
    run.apply(Gcloud("POST", pause, json!({}))).apply(frozen(false));
    ends_with(&mut run, &[("effect: rollout completed", 1)]);
}

#[test]
fn a_gate_holds_a_persons_soak_override_however_long_the_poll() {
    let poll = 24 * HOUR;
    let mut run = world(Setup { poll, ..Setup::default() });
    run.apply(apply(|spec| spec.stages[0].exit_gate = Some(gate(true, false, poll)))).wait(HOUR);
    let body = json!({"upgradeType": "CONTROL_PLANE", "version": "1.35", "soakDurationOverrideAllStages": "360000s"});
    run.apply(Gcloud("POST", "rolloutSequences/main:upgrade".into(), body));
    ends_with(&mut run, &[("effect: pause", 1), ("effect: rollout completed", 0)]);
}

#[test]
fn a_resume_that_failed_and_took_effect_does_not_disown_the_next_pause() {
    let mut run = world(Setup::default());
    run.apply(Next("rollouts.resume", OperationFailsAfter));
    for freeze in [false, true, false, true, false] {
        run.apply(frozen(freeze)).wait(HOUR / 2);
    }
    ends_with(&mut run, &[("effect: resume", 2), ("effect: rollout completed", 1)]);
}

#[test]
fn a_failed_create_does_not_hide_observe_only() {
    let mut run = world(Setup::default());
    run.apply(Next(CREATE, OperationFailsAfter)).apply(apply(|_| ())).wait(SECOND / 2);
    ends_with(run.apply(apply(|spec| spec.observe_only = true)), &[("end: Stalled", 1)]);
}

#[test]
fn the_numbers_of_an_earlier_create_are_not_taken_for_those_of_a_later() {
    let switches = Switches { projects_as_numbers: true, ..Switches::default() };
    let timings = Timings { sequence_read_delay: MINUTE, ..Timings::default() };
    let mut run = world(Setup { switches, timings, ..Setup::default() });
    run.apply(Next(CREATE, ReplyLost)).apply(Next(CREATE, RequestLost)).apply(apply(|_| ())).wait(SECOND / 2);
    ends_with(run.apply(apply(|spec| spec.stages.reverse())).wait(HOUR), &[("effect: edit", 1), ("end: Ready", 1)]);
}

#[test]
fn a_slow_delete_whose_reply_was_lost_does_not_take_the_next_sequence() {
    let switches = Switches { operations_overlap: true, ..Switches::default() };
    let mut run = world(Setup { switches, ..Setup::default() });
    run.apply(Next(CREATE, OperationFailsAfter)).apply(Next("rolloutSequences.delete", SlowOperation(HOUR)));
    run.apply(minimum("1.35"));
    while run.state().ledger.writes.len() < 2 {
        run.wait(Duration::from_millis(1));
    }
    ends_with(run.apply(Down(SECOND)), &[("effect: rollout", 1), ("end: Ready", 1)]);
}

#[test]
fn the_end_of_a_resume_that_is_learned_late_does_not_disown_the_next_pause() {
    let mut run = world(Setup { timer_floor: 2 * MINUTE, ..Setup::default() });
    run.apply(frozen(false)).wait(HOUR).apply(frozen(true)).wait(HOUR).apply(frozen(false)).wait(MINUTE);
    run.apply(Next("operations.get", Refused(503))).apply(frozen(true)).wait(HOUR).apply(frozen(false));
    ends_with(&mut run, &[("effect: resume", 2), ("effect: rollout completed", 1)]);
}

#[test]
fn blocking_two_rollouts_lets_neither_into_another_stage() {
    let spec = |minimum: &str, blocked: &[&str]| {
        apply(|spec| {
            spec.stages = vec![stage("dev", HOUR), stage("staging", 20 * HOUR)];
            spec.min_control_plane_version = Some(minimum.into());
            spec.blocked_versions = blocked.iter().map(|&entry| entry.into()).collect();
        })
    };
    let mut run = world(Setup::default());
    run.apply(spec("1.35.2", &[])).wait(4 * HOUR).apply(spec("1.35.6", &[])).wait(4 * HOUR);
    let stages = |run: &Run| run.state().project().rollouts.iter().map(|it| it.current + 1).collect::<Vec<_>>();
    assert_eq!(stages(&run), [2, 1]);
    run.apply(spec("1.35.6", &["1.35"])).wait(HOUR);
    assert_eq!(stages(&run), [2, 1]);
    ends_with(&mut run, &[("effect: cancel", 2)]);
}
