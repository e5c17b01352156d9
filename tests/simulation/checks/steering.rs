//! Cancels, pauses and resumes: each needs a wish, and a resume needs every hold gone.

use jiff::Timestamp;
use rollseq::emulator::{Change, Effect, Pause, Rollout, Verb};

use super::{Checked, ensure, gates};
use crate::{
    ledger::{Asked, Ledger, Moment, Sent},
    model,
    state::{MINUTE, SETTLE},
};

const WISHED: &str = "holds: a rollout is cancelled or paused only on request";
const RESUME: &str = "holds: a rollout is resumed only when no hold is left";
const QUEUE: &str = "holds: no stage is freed for a blocked rollout";

/// See [`crate::fixtures::upgrade_action`].
pub fn bypasses_holds(rollout: &Rollout) -> bool {
    rollout.ignores_disruption_budgets && !rollout.intent.is_mandatory()
}

/// The rollout of a write, in each state that its pass may have read.
pub fn as_read<'a>(ledger: &'a Ledger, sent: &'a Sent) -> impl Iterator<Item = &'a Rollout> {
    ledger.readable(&sent.pass).iter().filter_map(|moment| moment.rollout(&sent.rollout))
}

pub fn cancel(ledger: &Ledger, sent: &Sent) -> Checked {
    let blocked = as_read(ledger, sent).any(|rollout| model::is_blocked(sent.spec(), rollout.version));
    let asked = ledger.open_actions(sent).filter_map(|it| it.spec.cancel.as_ref()).any(|it| it.rollout == sent.rollout);
    ensure!(blocked || asked, WISHED, "nothing asks to cancel {}", sent.rollout);
    Ok(None)
}

/// A write that may free a stage comes after the cancel of a blocked rollout that waits for it.
pub fn frees_stage(ledger: &Ledger, sent: &Sent) -> Checked {
    let releases = |moment: &Moment| {
        let Some(ahead) = moment.rollout(&sent.rollout) else { return false };
        moment.live().any(|behind| {
            matches!(behind.pause, Some((Pause::NextStageTaken, _)))
                && (behind.component, behind.current + 1) == (ahead.component, ahead.current)
                && model::is_blocked(sent.spec(), behind.version)
                && !behind.intent.is_mandatory()
                && !ledger.attempts.iter().any(|it| it.verb == Verb::Cancel && it.rollout == behind.id)
        })
    };
    ensure!(!ledger.readable(&sent.pass).iter().all(releases), QUEUE, "one waits behind {}", sent.rollout);
    Ok(None)
}

pub fn pause_actions<'a>(ledger: &'a Ledger, id: &'a str) -> impl Iterator<Item = &'a Asked> {
    ledger.actions.iter().filter(move |action| action.spec.pause.as_ref().is_some_and(|it| it.rollout == id))
}

pub fn resume_actions<'a>(ledger: &'a Ledger, id: &'a str) -> impl Iterator<Item = &'a Asked> {
    ledger.actions.iter().filter(move |action| action.spec.resume.as_ref().is_some_and(|it| it.rollout == id))
}

/// Whether a resume action may have been carried out after this time.
pub fn may_be_lifted(ledger: &Ledger, id: &str, time: Timestamp) -> bool {
    resume_actions(ledger, id).any(|resume| resume.ended.is_none_or(|(end, ..)| end >= time))
}

/// Whether a pause action may still hold the rollout, for a pass that began at this time.
pub fn may_be_held_by_action(ledger: &Ledger, id: &str, time: Timestamp) -> bool {
    pause_actions(ledger, id).any(|pause| {
        let lifts = |resume: &Asked| {
            pause.ended.is_some_and(|(end, ..)| end < resume.created)
                && resume.ended.is_some_and(|(end, _, done)| done && end < time)
        };
        // A resume that Hub refuses puts back what it lifted.
        let refused = |resume: &Asked| resume.ended.is_some_and(|(end, _, done)| !done && end > pause.created);
        !resume_actions(ledger, id).any(lifts) || resume_actions(ledger, id).any(refused)
    })
}

/// The pause action that certainly holds the rollout, for a pass that began at this time.
pub fn holding_action<'a>(ledger: &'a Ledger, id: &'a str, time: Timestamp) -> Option<&'a Asked> {
    pause_actions(ledger, id).find(|pause| {
        pause.ended.is_some_and(|(end, _, done)| done && end < time)
            && pause.created > ledger.uid_since
            && !may_be_lifted(ledger, id, pause.created)
    })
}

/// Whether a check has reached its failure limit, and no resume action has come since.
pub fn has_failed_check(ledger: &Ledger, id: &str) -> bool {
    ledger.failed_checks.iter().any(|(time, failed)| failed == id && !may_be_lifted(ledger, id, *time))
}

pub fn pause(ledger: &Ledger, sent: &Sent) -> Checked {
    let id = &sent.rollout;
    if sent.spec().pause_rollouts || may_be_held_by_action(ledger, id, sent.pass.began) {
        return Ok(None);
    }
    ensure!(ledger.had_gates, WISHED, "nothing asks to pause {id}");
    Ok(Some("gate: held"))
}

pub fn resume(ledger: &Ledger, sent: &Sent) -> Checked {
    let id = &sent.rollout;
    let frozen = sent.spec().pause_rollouts && !as_read(ledger, sent).any(gates::is_exempt);
    ensure!(!frozen, RESUME, "pauseRollouts holds {id}");
    if sent.uid() == ledger.uid.as_deref() {
        let action = holding_action(ledger, id, sent.pass.began);
        ensure!(action.is_none(), RESUME, "{} holds {id}", action.unwrap().name);
        ensure!(!has_failed_check(ledger, id), RESUME, "a failed check holds {id}");
    }
    gates::resume(ledger, sent)
}

pub fn last_pause<'a>(ledger: &'a Ledger, id: &str) -> Option<&'a Effect> {
    ledger.effects.iter().rfind(|it| matches!(&it.change, Change::RolloutPaused { rollout, .. } if rollout == id))
}

/// The pause that ends is the operator's own, or a resume action asked.
pub fn resumed(ledger: &Ledger, sent: &Sent, id: &str) -> Checked {
    let pause = last_pause(ledger, id).unwrap();
    if ledger.cause(pause).is_some() || may_be_lifted(ledger, id, pause.time) {
        return Ok(Some("effect: resume"));
    }
    if pause.time >= sent.pass.began || ledger.is_unseen(pause, sent) && !is_by_user(pause) {
        return Ok(Some("allowed: resume of an unseen pause"));
    }
    // Hub does not say who paused, so a pause of ours with no clear answer may be taken for this one.
    let sent = ledger.attempts.iter().filter(|ours| ours.verb == Verb::Pause).map(|ours| (ours.time, &ours.rollout));
    let mut ours = sent.chain(ledger.intended_pauses.iter().map(|(time, rollout)| (*time, rollout)));
    let races = |time: Timestamp| {
        let back = ledger.downtimes.iter().filter(|down| down.contains(&(time + MINUTE))).map(|down| down.end).max();
        (time - ledger.lag - MINUTE..back.unwrap_or(time) + SETTLE).contains(&pause.time)
    };
    ensure!(ours.any(|(time, rollout)| rollout == id && races(time)), RESUME, "someone else paused {id}");
    Ok(Some("allowed: resume of a pause that raced ours"))
}

fn is_by_user(pause: &Effect) -> bool {
    matches!(pause.change, Change::RolloutPaused { reason: Pause::User, .. })
}
