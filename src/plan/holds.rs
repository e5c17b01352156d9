//! Pausing and resuming: Hub has one pause for many holds.

use super::{
    actions::Begun,
    cancels,
    pass::{Pass, View},
    queue,
    send::Draft,
    verdict::Verdict,
};
use crate::{
    api::{
        Act, GateState, HoldStatus, Reason,
        records::{OurPause, Verb, WriteState},
    },
    hub::{Mutation, Operation, Rollout},
    text::clip,
};

/// Everything of ours that holds a rollout.
pub fn ours(pass: &Pass<'_>, rollout: &Rollout) -> Vec<HoldStatus> {
    let record = pass.records.rollouts.get(rollout.id());
    let mut holds = Vec::new();
    let mut hold = |reason, message: String| holds.push(HoldStatus { reason, message });
    if rollout.is_mandatory() || !pass.records.owned {
        return Vec::new();
    }
    if let Some(check) = record.and_then(|record| record.failed_check.as_ref()) {
        hold(Reason::CheckFailed, format!("{check}; a resume action lifts this"));
    }
    if frozen(pass, rollout) {
        hold(Reason::PausedBySpec, "pauseRollouts is set".into());
    }
    for (action, who) in record.iter().flat_map(|record| &record.paused_by) {
        hold(Reason::PausedByUser, format!("paused by action {action}{who}; a resume action lifts this"));
    }
    let stage = rollout.stage_number();
    let gated = record.is_some_and(|record| record.gated && record.failed_check.is_none());
    if let Some(gate) = pass.gates.get(&(rollout.id(), stage)).filter(|_| gated) {
        let reason = match gate.state {
            GateState::AwaitingApproval => Reason::AwaitingApproval,
            GateState::CheckFailed => Reason::CheckFailed,
            GateState::NextStageTaken => Reason::NextStageTaken,
            _ => Reason::NoData,
        };
        hold(reason, format!("the gate of stage {stage} is closed: {}", gate.message));
    }
    holds
}

fn frozen(pass: &Pass<'_>, rollout: &Rollout) -> bool {
    pass.spec.pause_rollouts
        && !pass.records.rollouts.get(rollout.id()).is_some_and(|record| record.origin.bypass_holds)
}

pub fn describe(rollout: &Rollout) -> String {
    format!("rollout {} of {}", rollout.id(), clip(&rollout.version_upgrade.desired_version, 64))
}

/// Lists the cancels and pauses that will follow once the sequence is adopted.
pub fn foresee(pass: &mut Pass<'_>, view: View<'_>) {
    for rollout in view.live().filter(|rollout| !rollout.is_mandatory()) {
        if cancels::blocked_by(pass, rollout).is_some() {
            pass.pending_change(format!("cancel {}", describe(rollout)));
        } else if frozen(pass, rollout) && !rollout.is_paused() {
            pass.pending_change(format!("pause {}", describe(rollout)));
        }
    }
}

pub fn note_mandatory(pass: &mut Pass<'_>, rollout: &Rollout, consequence: &str) {
    let message = format!(
        "GKE's {} is mandatory ({}), so {consequence}. It goes on.",
        describe(rollout),
        clip(&rollout.intent, 64)
    );
    pass.note(Verdict::stalled(Reason::MandatoryRollout, message));
}

pub fn pause_draft(rollout: &Rollout, cause: &str) -> Draft {
    Draft::new(Mutation::Pause { rollout: rollout.id().to_owned() }, format!("pause {} ({cause})", describe(rollout)))
}

pub fn resume_draft(rollout: &Rollout, cause: &str) -> Draft {
    Draft::new(Mutation::Resume { rollout: rollout.id().to_owned() }, format!("resume {} ({cause})", describe(rollout)))
}

pub fn pause(pass: &mut Pass<'_>, view: View<'_>) {
    for rollout in view.live() {
        if rollout.is_mandatory() && pass.spec.pause_rollouts {
            note_mandatory(pass, rollout, "pauseRollouts cannot pause it");
        }
        absorb(pass, rollout);
        let id = rollout.id();
        let Some(hold) = ours(pass, rollout).into_iter().next() else {
            if !rollout.is_paused() && !pass.in_flight(Verb::Pause, id) {
                pass.forget(Verb::Pause, id);
                pass.rollout_record(id).pause = None;
            }
            continue;
        };
        if rollout.is_paused() {
            continue;
        }
        // Only a cancel that Hub has taken makes the pause needless.
        let taken = |state| matches!(state, WriteState::Accepted | WriteState::Done);
        if pass.in_flight(Verb::Cancel, id) && pass.sent(Verb::Cancel, id).is_some_and(|record| taken(record.state)) {
            if frozen(pass, rollout) {
                pass.note(pass.attempt(&cancels::draft(rollout, "it was asked to"), Reason::Steering).verdict);
                pass.wait();
            }
            continue;
        }
        if !pass.spec.observe_only {
            pass.rollout_record(id).pause.get_or_insert_default().since = rollout.update_time;
        }
        // The end of an earlier resume, learned late, must not disown this pause.
        pass.forget(Verb::Resume, id);
        let verdict = pass.pursue(pause_draft(rollout, &hold.message), Reason::Steering).verdict;
        if frozen(pass, rollout) {
            pass.pending_change(format!("pause {}", describe(rollout)));
        }
        if frozen(pass, rollout) || verdict.stalled {
            pass.note(verdict);
        }
    }
}

/// Closes the records of pauses and resumes that reads now show, or that someone has undone.
fn absorb(pass: &mut Pass<'_>, rollout: &Rollout) {
    let id = rollout.id();
    for (verb, shows) in [(Verb::Pause, rollout.is_paused_by_user()), (Verb::Resume, !rollout.is_paused_by_user())] {
        let Some(record) = pass.sent(verb, id).cloned() else { continue };
        let done = record.state == WriteState::Done;
        let undone =
            done && (pass.settled(record.time) || record.hub_time.is_some() && rollout.update_time > record.hub_time);
        let pause = &mut pass.rollout_record(id).pause;
        if let Some(pause) = pause.as_mut().filter(|_| verb == Verb::Pause) {
            pause.uncertain |=
                record.after_unclear || matches!(record.state, WriteState::Sending | WriteState::Unclear);
        }
        // GKE's pause hides whether a resume has landed.
        let shows = shows && (verb == Verb::Pause || done || !rollout.is_paused());
        // An earlier send with no answer may still arrive, and would undo a resume.
        let straggler = verb == Verb::Pause && record.after_unclear && pass.in_flight(verb, id);
        let pause = &mut pass.rollout_record(id).pause;
        if shows && record.state != WriteState::Accepted && !straggler {
            let never_ours = |pause: &mut OurPause| pause.operations.is_empty() && !pause.uncertain;
            pause.take_if(|pause| verb == Verb::Resume || never_ours(pause));
            pass.forget(verb, id);
        } else if undone {
            pass.forget(verb, id);
        } else if pass.in_flight(verb, id) {
            pass.wait();
        }
    }
}

/// Resumes each rollout that we paused and that nothing holds any more.
pub fn resume(pass: &mut Pass<'_>, view: View<'_>, actions: &[Begun<'_>]) {
    for rollout in view.live().filter(|rollout| rollout.is_paused()) {
        let id = rollout.id();
        let Some(pause) = pass.records.rollouts.get(id).and_then(|record| record.pause.clone()) else { continue };
        let asked = actions.iter().any(|action| matches!(action.act, Act::Resume(target) if target == id));
        let free =
            ours(pass, rollout).is_empty() && !cancels::doomed(pass, rollout) && !pass.in_flight(Verb::Pause, id);
        if !free || !(rollout.is_paused_by_user() || asked) {
            continue;
        }
        let underway = pass.sent(Verb::Resume, id).is_some_and(|record| record.state == WriteState::Accepted);
        if !underway {
            let Some(operations) = pass.operations() else { continue };
            // Until it ends, it is not known whose the pause is.
            if operations.iter().any(|op| op.targets("rollouts", id) && op.has_verb("pause") && !op.done) {
                pass.wait();
                continue;
            }
            if someone_else_paused(&pause, id, operations) {
                pass.rollout_record(id).pause = None;
                pass.forget(Verb::Resume, id);
                continue;
            }
        }
        let forcing =
            actions.iter().find(|action| matches!(action.act, Act::ForceCompleteStage(it) if it.rollout == id));
        let cause =
            forcing.map_or("no hold is left".into(), |action| format!("to complete its stage, for {}", action.cause()));
        // Its soak may be over, so that it leaves its stage at once.
        let verdict = match queue::may_free(pass, view, rollout) {
            Ok(()) => pass.pursue(resume_draft(rollout, &cause), Reason::Steering).verdict,
            Err(wait) => wait,
        };
        if !asked {
            pass.pending_change(format!("resume {}", describe(rollout)));
            pass.note(verdict);
        }
    }
}

/// Whether it is paused by us, and so resumes as soon as nothing holds it.
pub fn is_our_pause(pass: &Pass<'_>, rollout: &Rollout) -> bool {
    let id = rollout.id();
    let ours = pass.records.rollouts.get(id).is_some_and(|record| record.pause.is_some());
    rollout.is_paused_by_user() && (ours || pass.in_flight(Verb::Resume, id))
}

/// A person's pause on top of ours, or after undoing ours, shows only in the list of operations.
fn someone_else_paused(pause: &OurPause, rollout: &str, operations: &[Operation]) -> bool {
    let on_it = || operations.iter().filter(|op| op.targets("rollouts", rollout) && op.error.is_none());
    let is_ours = |operation: &&Operation| pause.operations.iter().any(|id| id == operation.id());
    let resumed = on_it().filter(|op| op.has_verb("resume")).filter_map(|op| op.metadata.create_time).max();
    let paused = on_it().filter(is_ours).filter_map(|op| op.metadata.create_time).max();
    // Hub's verbs are not documented, so an unknown one that follows our pause may be a pause too.
    let may_pause = |op: &Operation| {
        let known = ["resume", "cancel", "force"].iter().any(|verb| op.has_verb(verb));
        op.has_verb("pause") || !known && paused.is_some() && op.metadata.create_time > paused
    };
    // A pause that ended before the rollout was last seen running is over, even if its resume failed.
    let over = |op: &Operation| op.metadata.end_time.is_some() && op.metadata.end_time < pause.since;
    let others = on_it().any(|op| may_pause(op) && op.metadata.create_time >= resumed && !is_ours(&op) && !over(op));
    others && (!pause.uncertain || pause.since.is_some() && resumed > pause.since)
}
