//! Rollouts of one type queue for each stage, so freeing a stage starts the one behind on it.

use std::time::Duration;

use super::{
    pass::{Pass, View},
    timing::between,
    verdict::Verdict,
};
use crate::{
    api::{
        Reason,
        duration::MINUTE,
        records::{Verb, WriteRecord, WriteState},
    },
    hub::Rollout,
};

/// The longest that a cancel holds up the rollout ahead, which may need stopping too.
const HEAD_START: Duration = MINUTE;

/// Lower is further behind. On one stage, a rollout that GKE has paused is behind the other.
fn place(rollout: &Rollout) -> impl Ord + use<> {
    let stage = rollout.current_stage().map(|stage| (stage.stage_number, stage.state != "PENDING"));
    (stage, !rollout.is_paused_by_gke())
}

fn is_behind(rollout: &Rollout, ahead: &Rollout) -> bool {
    rollout.is_paused_by_gke() && rollout.kind() == ahead.kind() && place(rollout) < place(ahead)
}

pub fn rear_first(view: View<'_>) -> Vec<&Rollout> {
    let mut rollouts: Vec<_> = view.live().collect();
    rollouts.sort_by_key(|rollout| place(rollout));
    rollouts
}

/// The rollout that has the stage that this one waits for.
pub fn in_the_way<'a>(view: View<'a>, rollout: &Rollout) -> Option<&'a Rollout> {
    let ahead = view.live().filter(|ahead| is_behind(rollout, ahead)).min_by_key(|ahead| place(ahead));
    ahead.filter(|_| rollout.state_reason_type == "PAUSED_WAITING_FOR_NEXT_STAGE")
}

/// Whether a write may free this rollout's stage: not while the one behind is being cancelled.
pub fn may_free(pass: &mut Pass<'_>, view: View<'_>, rollout: &Rollout) -> Result<(), Verdict> {
    let landing = |record: &WriteRecord| {
        let failure = record.failure.as_ref();
        record.state != WriteState::Done
            && failure.is_none_or(|failure| failure.kind.is_transient())
            && between(failure.map_or(record.time, |failure| failure.since), pass.now) < HEAD_START
    };
    let mut behind = view.live().filter(|other| is_behind(other, rollout)).map(Rollout::id);
    let Some(id) = behind.find(|id| pass.sent(Verb::Cancel, id).is_some_and(landing)) else { return Ok(()) };
    pass.wait();
    Err(Verdict::working(
        Reason::Steering,
        format!("Waiting for Hub to cancel rollout {id} first, which would take the stage of {}.", rollout.id()),
    ))
}
