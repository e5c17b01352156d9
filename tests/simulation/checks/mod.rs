//! The checks. They use the ledger and the specs, and none of the planner's code.
//!
//! A write is judged when it leaves, against every state of Hub that its pass may have read, and
//! again by its effect. What the operator did itself is never an excuse, however late reads are.

mod gates;
mod rest;
mod sequence;
mod steering;
mod upgrades;

pub use rest::{is_at_rest, rest};
use rollseq::emulator::{CancelReason, Change, Effect, Pause, Trigger, Verb};
pub use sequence::{finalizer, status};

use crate::ledger::{Ledger, Sent};

pub struct Violation {
    pub check: &'static str,
    pub what: String,
}

/// What to count, if all is well.
pub type Checked = Result<Option<&'static str>, Violation>;

pub fn violated(check: &'static str, what: String) -> Checked {
    Err(Violation { check, what })
}

macro_rules! ensure {
    ($holds:expr, $check:expr, $($what:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return $crate::checks::violated($check, format!($($what)+));
        }
    };
}
use ensure;

pub fn write(ledger: &Ledger, sent: &Sent) -> Checked {
    if let Some(adoption) = sequence::is_ours_to_write(ledger, sent)? {
        return Ok(Some(adoption));
    }
    if matches!(sent.verb, Verb::Cancel | Verb::Resume | Verb::ForceCompleteStage) {
        steering::frees_stage(ledger, sent)?;
    }
    match sent.verb {
        Verb::Update => sequence::update(ledger, sent),
        Verb::Delete => sequence::delete(ledger, sent),
        Verb::Upgrade => upgrades::request(ledger, sent),
        Verb::Cancel => steering::cancel(ledger, sent),
        Verb::Pause => steering::pause(ledger, sent),
        Verb::Resume => steering::resume(ledger, sent),
        Verb::ForceCompleteStage => gates::force(ledger, sent),
        _ => Ok(None),
    }
}

/// Judges an effect that the ledger does not have yet. Its last moment is the state after it.
pub fn effect(ledger: &Ledger, effect: &Effect) -> Checked {
    match (&effect.change, ledger.cause(effect)) {
        (Change::RolloutCreated { rollout, .. }, Some(sent)) => upgrades::made(ledger, sent, rollout),
        (Change::RolloutCreated { intent, .. }, _) if intent.is_mandatory() => Ok(Some("effect: mandatory rollout")),
        (Change::RolloutCreated { trigger: Trigger::Gke, .. }, _) => Ok(Some("effect: automatic rollout")),
        (Change::RolloutCancelled { rollout, reason }, Some(sent)) => match reason {
            CancelReason::Forced => upgrades::forced_over(ledger, sent, rollout),
            CancelReason::SequenceEdited => sequence::edit_cancelled(ledger, sent, rollout),
            _ => Ok(Some("effect: cancel")),
        },
        (Change::RolloutPaused { reason: Pause::User, .. }, Some(_)) => Ok(Some("effect: pause")),
        (Change::RolloutResumed { rollout, .. }, Some(sent)) => steering::resumed(ledger, sent, rollout),
        (Change::StageLeft { rollout, stage }, None) if effect.request.is_none() => {
            gates::lapsed(ledger, rollout, *stage)
        }
        (Change::SequenceEdited { .. }, Some(sent)) => sequence::edited(ledger, sent),
        (Change::SequenceDeleted { .. }, Some(sent)) if sent.verb == Verb::Delete => sequence::deleted(ledger, sent),
        (Change::RolloutCompleted { .. }, _) => Ok(Some("effect: rollout completed")),
        _ => Ok(None),
    }
}
