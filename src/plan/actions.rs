//! Admitting `RolloutAction`s, or turning them away.
//!
//! An action's effect and its record go into the sequence's status in one write, which is what
//! makes it happen once.

use kube::ResourceExt;

use super::{
    action_outcomes::{self, done, not_done},
    cancels, holds,
    pass::{Pass, View},
    queue,
    send::Attempt,
    soak,
    verdict::Verdict,
};
use crate::{
    api::{
        Act, Reason, RolloutAction, StageRef,
        records::{ActionRecord, FailureKind, Lifted, OurPause, Outcome, Verb, WriteState},
    },
    hub::{HubError, Rollout},
    text::clip,
};

/// An action that has been admitted, and has not ended.
pub struct Begun<'a> {
    pub object: &'a RolloutAction,
    pub act: Act<'a>,
}

impl Begun<'_> {
    /// Who asked and why, to follow the action's name.
    fn credit(&self) -> String {
        let spec = &self.object.spec;
        let by = spec.requested_by.as_ref().map(|who| format!(" of {}", clip(who, 100))).unwrap_or_default();
        by + &spec.reason.as_ref().map(|reason| format!(": {}", clip(reason, 200))).unwrap_or_default()
    }

    pub fn cause(&self) -> String {
        format!("action {}{}", self.object.name_any(), self.credit())
    }
}

/// The actions that have no outcome yet, oldest first, each with whether it has begun.
fn open<'a>(pass: &Pass<'a>) -> Vec<(&'a RolloutAction, bool)> {
    let unfinished = pass.input.actions.iter().filter(|action| action.outcome().is_none());
    let mut open: Vec<_> = unfinished
        .filter_map(|action| match action_outcomes::record(pass, action) {
            Some(record) => record.outcome.is_none().then_some((action, true)),
            None => Some((action, false)),
        })
        .collect();
    open.sort_by_key(|(action, _)| (action.creation_timestamp(), action.name_any()));
    open
}

pub fn refuse_all(pass: &mut Pass<'_>, reason: Reason, cause: &str) {
    let cause = cause.trim_end_matches('.');
    for (action, begun) in open(pass) {
        let message = if begun {
            format!("Given up: {cause}. It had begun, so what it sent to Hub may have had its effect.")
        } else {
            format!("Not carried out: {cause}.")
        };
        let outcome = action_outcomes::restored(action).unwrap_or(not_done(reason, message));
        action_outcomes::end(pass, action, outcome);
    }
}

/// While Hub cannot be read, actions wait. Those not begun end if they expire, or Hub refuses us.
pub fn wait_for_hub(pass: &mut Pass<'_>, error: &HubError, verdict: &Verdict) {
    let refused = !error.kind.is_transient() && error.kind != FailureKind::NoCredentials;
    for (action, begun) in open(pass) {
        let refusal = refused.then(|| not_done(verdict.reason, &verdict.message));
        let ending = action_outcomes::too_late(action, pass.now).or(refusal).filter(|_| !begun);
        action_outcomes::conclude(pass, action, ending.ok_or(verdict.clone()));
    }
}

/// Takes in new actions, with the effects that need no write. Gives all that are under way.
pub fn admit<'a>(pass: &mut Pass<'a>, view: View<'a>) -> Vec<Begun<'a>> {
    if pass.spec.observe_only {
        refuse_all(pass, Reason::ObserveOnly, "the RolloutSequence has observeOnly");
    }
    let mut underway = Vec::new();
    for (object, begun) in open(pass) {
        let Some(act) = object.spec.act() else {
            action_outcomes::end(
                pass,
                object,
                not_done(Reason::InvalidSpec, "An action needs exactly one act, such as cancel."),
            );
            continue;
        };
        let action = Begun { object, act };
        let ended = if begun { None } else { start(pass, view, &action) };
        if let Some(outcome) = ended.or_else(|| withdraw_if_refused(pass, view, &action)) {
            action_outcomes::end(pass, object, outcome);
            continue;
        }
        underway.push(action);
    }
    underway
}

/// Begins the action and records that, unless it ends at once.
fn start(pass: &mut Pass<'_>, view: View<'_>, action: &Begun<'_>) -> Option<Outcome> {
    let mut record = ActionRecord {
        name: action.object.name_any(),
        uid: action.object.uid().unwrap_or_default(),
        ..ActionRecord::default()
    };
    let ended =
        action_outcomes::too_late(action.object, pass.now).or_else(|| begin(pass, view, action, &mut record.lifted));
    pass.records.actions.push(record);
    ended
}

/// Takes back a pause or a resume that Hub has refused for good, before `holds` would send it again.
fn withdraw_if_refused(pass: &mut Pass<'_>, view: View<'_>, action: &Begun<'_>) -> Option<Outcome> {
    let rollout = view.rollout(action.act.rollout()?)?;
    let draft = match action.act {
        Act::Pause(_) if !rollout.is_paused() => holds::pause_draft(rollout, &action.cause()),
        Act::Resume(_) | Act::ForceCompleteStage(_) if rollout.is_paused() => {
            holds::resume_draft(rollout, &action.cause())
        }
        _ => return None,
    };
    let Attempt { verdict, refused: true } = pass.attempt(&draft, Reason::Steering) else { return None };
    let (id, lifted) = (rollout.id(), action_outcomes::record(pass, action.object)?.lifted.clone());
    pass.forget(draft.write.verb, id);
    let record = pass.rollout_record(id);
    if let Act::Pause(_) = action.act {
        record.paused_by.remove(&action.object.name_any());
    } else if let Act::Resume(_) = action.act {
        record.pause = lifted.pause;
        if !rollout.is_paused_by_user() && (lifted.failed_check.is_some() || !lifted.paused_by.is_empty()) {
            return Some(done(
                Reason::Done,
                format!("Lifted the holds on rollout {id}. It goes on when GKE ends its own pause."),
                id,
            ));
        }
        record.paused_by.extend(lifted.paused_by);
        record.failed_check = record.failed_check.take().or(lifted.failed_check);
    }
    Some(not_done(verdict.reason, verdict.message))
}

/// The live rollout that an action is about, or how the action ends without one.
pub fn target<'a>(view: View<'a>, id: &str) -> Result<&'a Rollout, Outcome> {
    match view.rollout(id) {
        None => Err(not_done(
            Reason::UnknownRollout,
            format!("The sequence has no rollout {id}. Its status.rollouts has the ids."),
        )),
        Some(rollout) if !rollout.is_live() => {
            Err(not_done(Reason::NotApplicable, format!("Rollout {id} has ended: it is {}.", rollout.state)))
        }
        Some(rollout) => Ok(rollout),
    }
}

/// Gives an outcome when the action ends at once.
fn begin(pass: &mut Pass<'_>, view: View<'_>, action: &Begun<'_>, lifted: &mut Lifted) -> Option<Outcome> {
    let id = action.act.rollout()?;
    if matches!(action.act, Act::Cancel(_)) && view.rollout(id).is_some_and(Rollout::is_cancelled) {
        return Some(done(Reason::AlreadyDone, format!("Rollout {id} was cancelled already."), id));
    }
    let rollout = match target(view, id) {
        Ok(rollout) => rollout,
        Err(outcome) => return Some(outcome),
    };
    let verbs: &[Verb] = match action.act {
        Act::Cancel(_) | Act::Pause(_) if rollout.is_mandatory() => {
            return Some(not_done(
                Reason::MandatoryRollout,
                format!("Rollout {id} is mandatory. GKE lets nobody pause or cancel it."),
            ));
        }
        Act::Approve(StageRef { stage, .. }) => return Some(approve(pass, rollout, *stage, action)),
        Act::ForceCompleteStage(StageRef { stage, .. }) => {
            if let Some(outcome) = cannot_force(pass, view, rollout, *stage) {
                return Some(outcome);
            }
            &[Verb::ForceCompleteStage, Verb::Resume]
        }
        Act::Pause(_) => {
            let paused_by = &mut pass.rollout_record(id).paused_by;
            // One resume lifts them all, so a few names are enough.
            if paused_by.len() >= 3 {
                paused_by.pop_first();
            }
            paused_by.insert(action.object.name_any(), action.credit());
            &[Verb::Pause]
        }
        Act::Resume(_) => {
            *lifted = lift_holds(pass, rollout);
            &[Verb::Resume]
        }
        Act::Cancel(_) | Act::Upgrade(_) => &[Verb::Cancel],
    };
    // An earlier refusal does not answer this action.
    for verb in verbs {
        if pass.sent(*verb, id).is_some_and(|record| record.state == WriteState::Refused) {
            pass.forget(*verb, id);
        }
    }
    None
}

fn approve(pass: &mut Pass<'_>, rollout: &Rollout, stage: i32, action: &Begun<'_>) -> Outcome {
    let id = rollout.id();
    if !soak::in_force(pass, stage).and_then(|stage| stage.gate.as_ref()).is_some_and(|gate| gate.approval) {
        return not_done(Reason::NotApplicable, format!("Stage {stage} has no gate that asks for approval."));
    }
    if rollout.current_stage().is_some_and(|current| current.stage_number > stage) {
        return done(Reason::AlreadyDone, format!("Rollout {id} has left stage {stage} already."), id);
    }
    let who = action
        .object
        .spec
        .requested_by
        .as_ref()
        .map_or(format!("action {}", action.object.name_any()), |who| clip(who, 100));
    pass.rollout_record(id).approvals.entry(stage.to_string()).or_insert(who);
    done(Reason::Done, format!("Approved stage {stage} of rollout {id}."), id)
}

fn lift_holds(pass: &mut Pass<'_>, rollout: &Rollout) -> Lifted {
    let (now, resumed) =
        (pass.now, pass.sent(Verb::Resume, rollout.id()).is_some_and(|record| record.state == WriteState::Done));
    let record = pass.rollout_record(rollout.id());
    let lifted = Lifted {
        paused_by: std::mem::take(&mut record.paused_by),
        failed_check: record.failed_check.take(),
        pause: record.pause.clone(),
    };
    for breaches in record.breaches.values_mut() {
        (breaches.count, breaches.last) = (0, now);
    }
    if rollout.is_paused() && !resumed {
        // Whoever made this pause, it is now ours to lift.
        record.pause = Some(OurPause { operations: Vec::new(), uncertain: true, since: rollout.update_time });
    }
    lifted
}

pub fn cannot_force(pass: &Pass<'_>, view: View<'_>, rollout: &Rollout, stage: i32) -> Option<Outcome> {
    let id = rollout.id();
    let current = rollout.current_stage()?;
    let obstacle = if current.stage_number > stage || queue::has_finished(pass, view, rollout, stage) {
        return Some(done(Reason::AlreadyDone, format!("Rollout {id} has left stage {stage} already."), id));
    } else if current.stage_number < stage {
        format!("it is on stage {}", current.stage_number)
    } else if cancels::doomed(pass, rollout) {
        "it is being cancelled".into()
    } else if let Some(hold) = holds::ours(pass, rollout).first() {
        format!("it is held: {}", hold.message)
    } else if let Some(other) = queue::overtaker(view, rollout) {
        format!("rollout {} goes through that stage first", other.id())
    } else if holds::is_our_pause(pass, rollout) {
        return None;
    } else if rollout.is_paused() || !matches!(current.state.as_str(), "RUNNING" | "SOAKING") {
        "that stage is neither running nor soaking".into()
    } else {
        return None;
    };
    Some(not_done(Reason::NotApplicable, format!("Cannot complete stage {stage} of rollout {id}: {obstacle}.")))
}
