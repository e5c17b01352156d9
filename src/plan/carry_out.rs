//! Seeing admitted actions through to their outcome.

use super::{
    action_outcomes::{self, Ending, done, not_done},
    actions::{Begun, cannot_force, target},
    gates, holds,
    pass::{Pass, View},
    queue,
    send::Draft,
    upgrade_action,
};
use crate::{
    api::{Act, Reason, StageRef, records::Verb},
    hub::Rollout,
    text::{clip, list},
};

/// Ends the action if Hub has refused for good, and else sends what it needs.
pub fn unless_refused(pass: &mut Pass<'_>, draft: Draft) -> Ending {
    let standing = pass.attempt(&draft, Reason::Steering);
    if standing.refused {
        return Ok(not_done(standing.verdict.reason, standing.verdict.message));
    }
    Err(pass.pursue(draft, Reason::Steering).verdict)
}

pub fn others(pass: &mut Pass<'_>, view: View<'_>, actions: &[Begun<'_>]) {
    for action in actions {
        let ending = match action.act {
            Act::Cancel(_) | Act::Approve(_) => continue,
            Act::Pause(id) => target(view, id).map_or_else(Ok, |rollout| follow_pause(pass, view, rollout, action)),
            Act::Resume(id) => match view.rollout(id) {
                Some(rollout) if rollout.state == "COMPLETED" => {
                    Ok(done(Reason::Done, format!("Rollout {id} has completed."), id))
                }
                _ => target(view, id).map_or_else(Ok, |rollout| follow_resume(pass, rollout, action)),
            },
            Act::ForceCompleteStage(target) => force(pass, view, target, action),
            Act::Upgrade(upgrade) => upgrade_action::carry_out(pass, view, upgrade, action),
        };
        action_outcomes::conclude(pass, action.object, ending);
    }
}

/// The hold is recorded, and `holds` does the pausing.
fn follow_pause(pass: &mut Pass<'_>, view: View<'_>, rollout: &Rollout, action: &Begun<'_>) -> Ending {
    let id = rollout.id();
    if pass.rollout_record(id).paused_by.is_empty() {
        return Ok(done(Reason::Done, format!("Held rollout {id}, and a later resume action lifted that."), id));
    }
    if rollout.is_paused_by_gke() {
        let ahead: Vec<_> = queue::in_the_way(view, rollout).into_iter().map(Rollout::id).collect();
        let or_hold_ahead = (!ahead.is_empty()).then(|| format!(", or pause what is in its way: {}", list(ahead)));
        let message = format!(
            "GKE has paused rollout {id}, so the operator can pause it only after GKE resumes it, when more clusters \
             may have begun to upgrade. To rule that out, cancel it{}.",
            or_hold_ahead.unwrap_or_default()
        );
        return Ok(done(Reason::Done, message, id));
    }
    if rollout.is_paused() && !pass.in_flight(Verb::Resume, id) {
        return Ok(done(Reason::Done, format!("Rollout {id} is paused until a resume action."), id));
    }
    Err(pass.attempt(&holds::pause_draft(rollout, &action.cause()), Reason::Steering).verdict)
}

/// The holds are lifted, and `holds` does the resuming.
fn follow_resume(pass: &mut Pass<'_>, rollout: &Rollout, action: &Begun<'_>) -> Ending {
    let id = rollout.id();
    let left: Vec<_> = holds::ours(pass, rollout).into_iter().map(|hold| hold.message).collect();
    if !left.is_empty() {
        return Ok(done(
            Reason::Done,
            format!("Lifted what a resume can. Rollout {id} stays paused: {}.", list(left)),
            id,
        ));
    }
    let owed = pass.rollout_record(id).pause.is_some() || pass.sent(Verb::Resume, id).is_some();
    if rollout.is_paused() && owed || pass.in_flight(Verb::Pause, id) {
        return Err(pass.attempt(&holds::resume_draft(rollout, &action.cause()), Reason::Steering).verdict);
    }
    let message = match rollout.state.as_str() {
        "RUNNING" => format!("Rollout {id} is running."),
        state => format!("Nothing of the operator's holds rollout {id}, but Hub shows it as {}.", clip(state, 32)),
    };
    Ok(done(Reason::Done, message, id))
}

fn force(
    pass: &mut Pass<'_>,
    view: View<'_>,
    StageRef { rollout: id, stage }: &StageRef,
    action: &Begun<'_>,
) -> Ending {
    let completed = |rollout: &Rollout| {
        rollout.state == "COMPLETED"
            || rollout.stages.iter().any(|its| its.stage_number == *stage && its.state == "COMPLETED")
    };
    if view.rollout(id).is_some_and(completed) {
        return Ok(done(Reason::Done, format!("Completed stage {stage} of rollout {id}."), id));
    }
    let rollout = match target(view, id) {
        Ok(rollout) => rollout,
        Err(outcome) => return Ok(outcome),
    };
    if queue::has_finished(pass, view, rollout, *stage) {
        return Ok(done(
            Reason::Done,
            format!("Completed stage {stage} of rollout {id}. It waits for the next to be free."),
            id,
        ));
    }
    let draft = gates::force_draft(rollout, *stage, &action.cause());
    match cannot_force(pass, view, rollout, *stage) {
        Some(_) if pass.in_flight(Verb::ForceCompleteStage, id) => Err(pass.attempt(&draft, Reason::Steering).verdict),
        Some(outcome) => Ok(outcome),
        None if rollout.is_paused() || pass.in_flight(Verb::Pause, id) => {
            Err(pass.attempt(&holds::resume_draft(rollout, &action.cause()), Reason::Steering).verdict)
        }
        None => queue::may_free(pass, view, rollout).and_then(|()| unless_refused(pass, draft)),
    }
}
