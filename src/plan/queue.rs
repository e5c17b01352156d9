//! Rollouts of one type queue for each stage, so freeing a stage starts the one behind on it.
//! Nothing can hold a rollout in that queue: it is under GKE's pause, not ours.

use std::time::Duration;

use jiff::Timestamp;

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

/// The longest that a cancel holds up a rollout ahead that may be upgrading clusters.
const HEAD_START: Duration = MINUTE;

/// Lower is further behind. On one stage, a rollout that GKE has paused is behind the other.
fn place(rollout: &Rollout) -> impl Ord + use<> {
    let stage = rollout.current_stage().map(|stage| (stage.stage_number, stage.state != "PENDING"));
    (stage, !rollout.is_paused_by_gke())
}

/// A rollout passes those of a lower rank, which GKE pauses meanwhile.
fn rank(rollout: &Rollout) -> (bool, bool) {
    (rollout.is_mandatory(), rollout.prioritized)
}

fn is_waiting(rollout: &Rollout) -> bool {
    rollout.is_paused() && rollout.state_reason_type == "PAUSED_WAITING_FOR_NEXT_STAGE"
}

fn rivals<'a>(view: View<'a>, rollout: &Rollout, stage: i32) -> impl Iterator<Item = &'a Rollout> {
    view.live().filter(move |it| it.name != rollout.name && it.kind() == rollout.kind() && it.stage_number() == stage)
}

/// The rollout that this one would queue behind, were its stage completed now.
pub fn on_next_stage<'a>(view: View<'a>, rollout: &Rollout) -> Option<&'a Rollout> {
    rivals(view, rollout, rollout.stage_number().saturating_add(1)).find(|other| rank(other) >= rank(rollout))
}

/// The rollout that goes through this one's stage first.
pub fn overtaker<'a>(view: View<'a>, rollout: &Rollout) -> Option<&'a Rollout> {
    rivals(view, rollout, rollout.stage_number()).find(|other| rank(other) > rank(rollout))
}

/// What it may be waiting for. Hub gives one reason for a taken next stage and for being overtaken.
pub fn in_the_way<'a>(view: View<'a>, rollout: &Rollout) -> Vec<&'a Rollout> {
    if !is_waiting(rollout) {
        return Vec::new();
    }
    let here = rivals(view, rollout, rollout.stage_number()).filter(|other| place(other) > place(rollout));
    let begun = rollout.current_stage().is_some_and(|stage| stage.state != "PENDING");
    here.chain(on_next_stage(view, rollout).filter(|_| begun)).collect()
}

/// Whether it is done with this stage and waits for the next, though Hub may not show that as COMPLETED.
pub fn has_finished(pass: &Pass<'_>, view: View<'_>, rollout: &Rollout, stage: i32) -> bool {
    let forced = pass
        .sent(Verb::ForceCompleteStage, rollout.id())
        .is_some_and(|record| record.content == stage.to_string() && record.state == WriteState::Done);
    let begun = rollout.current_stage().is_some_and(|it| it.stage_number == stage && it.state != "PENDING");
    let only_cause = on_next_stage(view, rollout).is_some() && rivals(view, rollout, stage).next().is_none();
    is_waiting(rollout) && begun && (forced || only_cause)
}

pub fn rear_first(view: View<'_>) -> Vec<&Rollout> {
    let mut rollouts: Vec<_> = view.live().collect();
    rollouts.sort_by_key(|rollout| place(rollout));
    rollouts
}

/// Whether a write may free this rollout's stage: not while one behind it is being cancelled.
pub fn may_free(pass: &mut Pass<'_>, view: View<'_>, rollout: &Rollout) -> Result<(), Verdict> {
    let is_behind = |it: &&Rollout| it.is_paused_by_gke() && it.kind() == rollout.kind() && place(it) < place(rollout);
    let cancels = view.live().filter(is_behind).filter_map(|behind| pass.sent(Verb::Cancel, behind.id()));
    let patience = if rollout.is_paused_by_user() { pass.settings.settle } else { HEAD_START };
    // Counted from the first, so that a longer queue is no longer a wait.
    let first = cancels.filter_map(|record| Some((landing_since(record)?, record.subject.clone()))).min();
    let Some((_, id)) = first.filter(|(since, _)| between(*since, pass.now) < patience) else { return Ok(()) };
    pass.wait();
    Err(Verdict::working(
        Reason::Steering,
        format!("Waiting for Hub to cancel rollout {id} first, which is queued behind {}.", rollout.id()),
    ))
}

fn landing_since(record: &WriteRecord) -> Option<Timestamp> {
    let failure = record.failure.as_ref();
    let landing = record.state != WriteState::Done && failure.is_none_or(|failure| failure.kind.is_transient());
    landing.then(|| failure.map_or(record.time, |failure| failure.since))
}
