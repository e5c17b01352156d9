//! How actions end, what their status says, and when they are cleared away.

use std::{cmp::Reverse, time::Duration};

use jiff::Timestamp;
use kube::ResourceExt;

use super::{
    ActionChanges, ActionUpdate, Event,
    conditions::Stamp,
    pass::Pass,
    timing::{after, between},
    verdict::Verdict,
};
use crate::{
    api::{
        ActionStatus, OUTCOME_ANNOTATION, Reason, RolloutAction,
        duration::DAY,
        records::{ActionRecord, Outcome},
    },
    text::clip,
};

const KEPT_FOR: Duration = DAY.saturating_mul(7);
const KEPT_PER_SEQUENCE: usize = 100;

/// An outcome, or what the action still waits for.
pub type Ending = Result<Outcome, Verdict>;

pub fn done(reason: Reason, message: impl AsRef<str>, rollout: &str) -> Outcome {
    Outcome { done: true, rollout: Some(rollout.to_owned()), ..not_done(reason, message) }
}

pub fn not_done(reason: Reason, message: impl AsRef<str>) -> Outcome {
    Outcome { done: false, reason, message: clip(message.as_ref(), 1500), rollout: None }
}

/// The outcome of an action that had ended before it was restored without its status.
pub fn restored(action: &RolloutAction) -> Option<Outcome> {
    let done = action.annotations().get(OUTCOME_ANNOTATION)? == "Ready";
    // An approval is given again: the restore has lost it, and it is for one rollout and stage only.
    let message = format!(
        "This action had ended before it was restored or copied (it has {OUTCOME_ANNOTATION}), and is not repeated."
    );
    (!done || action.spec.approve.is_none()).then(|| Outcome { done, ..not_done(Reason::Restored, message) })
}

/// Why an action may not begin any more.
pub fn too_late(action: &RolloutAction, now: Timestamp) -> Option<Outcome> {
    let expired = action.spec.expires_at.filter(|expiry| *expiry <= now);
    restored(action)
        .or(expired.map(|expiry| not_done(Reason::Expired, format!("It expired at {expiry}, and had no effect."))))
}

pub(super) fn record<'p>(pass: &'p Pass<'_>, action: &RolloutAction) -> Option<&'p ActionRecord> {
    pass.records.actions.iter().find(|record| Some(&record.uid) == action.metadata.uid.as_ref())
}

pub(super) fn conclude(pass: &mut Pass<'_>, action: &RolloutAction, ending: Ending) {
    match ending {
        Ok(outcome) => end(pass, action, outcome),
        Err(verdict) => {
            pass.wake_in(pass.settings.poll);
            pass.wake_at(action.spec.expires_at.unwrap_or(pass.now));
            pass.action_waits.insert(action.uid().unwrap_or_default(), verdict);
        }
    }
}

pub(super) fn end(pass: &mut Pass<'_>, action: &RolloutAction, outcome: Outcome) {
    let spec = &action.spec;
    let by = spec.requested_by.as_ref().map(|who| format!(" Requested by {}.", clip(who, 100))).unwrap_or_default();
    let why = spec.reason.as_ref().map(|reason| format!(" Reason: {}", clip(reason, 300))).unwrap_or_default();
    let note = format!("Action {}: {}{by}{why}", action.name_any(), clip(&outcome.message, 500));
    pass.events.push(if outcome.done {
        Event::normal("ActionDone", note)
    } else {
        Event::warning("ActionFailed", note)
    });
    let uid = action.uid().unwrap_or_default();
    pass.records.actions.retain(|record| record.uid != uid);
    pass.records.actions.push(ActionRecord {
        name: action.name_any(),
        uid,
        outcome: Some(outcome),
        ..ActionRecord::default()
    });
}

/// Copies outcomes from the sequence's records to the actions, and drops those already copied.
pub(super) fn changes(pass: &mut Pass<'_>) -> ActionChanges {
    let actions = pass.input.actions;
    let unfinished = || actions.iter().filter(|action| action.outcome().is_none());
    pass.records.actions.retain(|record| unfinished().any(|action| action.metadata.uid.as_ref() == Some(&record.uid)));
    let endings = unfinished().filter_map(|action| {
        let outcome = record(pass, action).and_then(|record| record.outcome.clone()).map(Ok);
        let wait = pass.action_waits.get(action.metadata.uid.as_ref()?).cloned().map(Err);
        Some((action, outcome.or(wait)?))
    });
    let updates = endings.filter_map(|(action, ending)| update(action, ending, pass.now)).collect();
    ActionChanges { updates, ..clear_away(actions, pass.now) }
}

/// What becomes of actions whose sequence does not exist.
pub fn plan_orphans(actions: &[RolloutAction], now: Timestamp) -> ActionChanges {
    let updates = actions.iter().filter(|action| action.outcome().is_none()).filter_map(|action| {
        let message = format!("This namespace has no RolloutSequence {}.", action.spec.sequence);
        update(action, Ok(restored(action).unwrap_or(not_done(Reason::UnknownSequence, message))), now)
    });
    ActionChanges { updates: updates.collect(), ..clear_away(actions, now) }
}

fn update(action: &RolloutAction, ending: Ending, now: Timestamp) -> Option<ActionUpdate> {
    let before = action.status.clone().unwrap_or_default();
    let stamp = Stamp { generation: action.metadata.generation.unwrap_or_default(), now };
    let mut status = ActionStatus { observed_generation: stamp.generation, ..before.clone() };
    let annotation = match ending {
        Ok(Outcome { done: true, reason, message, rollout }) => {
            stamp.set_health(&mut status.conditions, Ok((reason, &message)));
            status.rollout = rollout;
            Some("Ready")
        }
        Ok(Outcome { reason, message, .. }) => {
            stamp.set_health(&mut status.conditions, Err(&Verdict::stalled(reason, message)));
            Some("Stalled")
        }
        Err(verdict) => {
            stamp.set_health(&mut status.conditions, Err(&Verdict { stalled: false, ..verdict }));
            None
        }
    };
    (status != before).then(|| ActionUpdate { name: action.name_any(), annotation, status })
}

fn clear_away(actions: &[RolloutAction], now: Timestamp) -> ActionChanges {
    let present = actions.iter().filter(|action| action.metadata.deletion_timestamp.is_none());
    let mut finished: Vec<_> =
        present.filter_map(|action| Some((action.outcome()?.last_transition_time, action.name_any()))).collect();
    finished.sort_by_key(|finished| Reverse(finished.clone()));
    let recent = finished.iter().take_while(|(ended, _)| between(*ended, now) < KEPT_FOR).count();
    let delete = finished.split_off(recent.min(KEPT_PER_SEQUENCE)).into_iter().map(|(_, name)| name).collect();
    let next_deletion = finished.last().map(|(ended, _)| between(now, after(*ended, KEPT_FOR)));
    ActionChanges { updates: Vec::new(), delete, next_deletion }
}
