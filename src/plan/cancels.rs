//! Ending rollouts, for `blockedVersions` and for cancel actions.

use super::{
    action_outcomes::{self, done},
    actions::{Begun, target},
    carry_out::unless_refused,
    holds::{describe, note_mandatory},
    pass::{Pass, View},
    queue,
    send::Draft,
};
use crate::{
    api::{Act, Reason, Version, records::Verb},
    hub::{Mutation, Rollout},
};

/// A cancel takes a sure match, where a possible one is enough to withhold a request.
pub fn blocked_by(pass: &Pass<'_>, rollout: &Rollout) -> Option<Version> {
    let version = rollout.version()?;
    pass.spec.blocked().find(|entry| version.matches(entry))
}

/// Whether the rollout is to be cancelled, so that nothing should move it on.
pub fn doomed(pass: &Pass<'_>, rollout: &Rollout) -> bool {
    !rollout.is_mandatory() && (blocked_by(pass, rollout).is_some() || pass.in_flight(Verb::Cancel, rollout.id()))
}

pub fn draft(rollout: &Rollout, cause: &str) -> Draft {
    Draft::new(Mutation::Cancel { rollout: rollout.id().to_owned() }, format!("cancel {} ({cause})", describe(rollout)))
}

/// From the rear, or each cancel would let the next bad rollout into the stage that it frees.
pub fn cancel(pass: &mut Pass<'_>, view: View<'_>, actions: &[Begun<'_>]) {
    for rollout in queue::rear_first(view) {
        cancel_if_blocked(pass, view, rollout);
        for action in actions.iter().filter(|action| matches!(action.act, Act::Cancel(id) if id == rollout.id())) {
            let ending = queue::may_free(pass, view, rollout)
                .and_then(|()| unless_refused(pass, draft(rollout, &action.cause())));
            action_outcomes::conclude(pass, action.object, ending);
        }
    }
    for action in actions {
        let Act::Cancel(id) = action.act else { continue };
        if view.rollout(id).is_some_and(Rollout::is_cancelled) {
            action_outcomes::end(pass, action.object, done(Reason::Done, format!("Cancelled rollout {id}."), id));
        } else if let Err(outcome) = target(view, id) {
            action_outcomes::end(pass, action.object, outcome);
        }
    }
}

fn cancel_if_blocked(pass: &mut Pass<'_>, view: View<'_>, rollout: &Rollout) {
    let Some(entry) = blocked_by(pass, rollout) else { return };
    if rollout.is_mandatory() {
        return note_mandatory(pass, rollout, "blockedVersions cannot cancel it");
    }
    pass.pending_change(format!("cancel {}", describe(rollout)));
    let verdict = match queue::may_free(pass, view, rollout) {
        Ok(()) => pass.pursue(draft(rollout, &format!("blockedVersions has {entry}")), Reason::Steering).verdict,
        Err(wait) => wait,
    };
    pass.note(verdict);
}
