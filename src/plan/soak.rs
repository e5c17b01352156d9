//! The soak clock of each live rollout, and the end of the records of finished ones.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    pass::{Pass, View},
    timing::{after, between},
};
use crate::{
    api::records::{SoakRecord, StageRecord, Verb},
    hub::{Rollout, RolloutStage, Sequence},
};

/// A stage's soak, for one rollout.
pub struct Soak {
    /// What the user asked for.
    pub declared: Duration,
    /// What Hub waits for.
    pub on_hub: Duration,
    clock: Option<SoakRecord>,
}

impl Soak {
    pub fn of(pass: &Pass<'_>, sequence: &Sequence, rollout: &Rollout, stage: &RolloutStage) -> Self {
        let (number, record) = (stage.stage_number.to_string(), pass.records.rollouts.get(rollout.id()));
        let overridden = rollout.stage_soak_duration_overrides.get(&number).map(|soak| soak.0);
        let configured = by_number(&sequence.config.stages, stage.stage_number).map(|stage| stage.soak_duration.0);
        let usual = configured.into_iter().chain(stage.soak_duration.map(|soak| soak.0)).min();
        let on_hub = overridden.or(usual).unwrap_or_default();
        let ours = record.and_then(|record| record.origin.soaks.get(&number)).copied().filter(|_| overridden.is_some());
        let gated = in_force(pass, stage.stage_number).filter(|stage| stage.gate.is_some()).map(|stage| stage.soak);
        Self {
            // Someone else's override is taken as it is: cutting it short could skip a soak they wanted.
            declared: ours.map(Duration::from_secs).or(overridden).or(gated.map(Duration::from_secs)).unwrap_or(on_hub),
            on_hub,
            clock: record.and_then(|record| record.soak.clone()).filter(|clock| clock.stage == stage.stage_number),
        }
    }

    pub fn began(&self) -> Option<Timestamp> {
        self.clock.as_ref().map(|clock| clock.began)
    }

    /// When the declared soak ends, counting the pauses that are over.
    pub fn end(&self) -> Option<Timestamp> {
        self.clock.as_ref().map(|clock| after(after(clock.began, self.declared), Duration::from_secs(clock.paused_for)))
    }

    pub fn is_over(&self, now: Timestamp) -> bool {
        let clock_reads = self.clock.as_ref().and_then(|clock| clock.paused_since).unwrap_or(now);
        self.end().is_some_and(|end| end <= clock_reads)
    }

    /// When Hub's soak ends at the earliest: it is not certain that a pause stops its clock.
    pub fn lapse(&self) -> Option<Timestamp> {
        self.clock.as_ref().map(|clock| after(clock.not_before.unwrap_or(clock.began), self.on_hub))
    }
}

fn by_number<T>(stages: &[T], number: i32) -> Option<&T> {
    stages.get(usize::try_from(number).ok()?.checked_sub(1)?)
}

/// The name and the gate that are in force on Hub's stage of this number.
pub fn in_force<'p>(pass: &'p Pass<'_>, number: i32) -> Option<&'p StageRecord> {
    by_number(&pass.records.stages, number)
}

pub fn track(pass: &mut Pass<'_>, view: View<'_>) {
    let now = pass.now;
    // A late read may leave a rollout out, and must not cost it its holds.
    for (id, record) in &mut pass.records.rollouts {
        record.unlisted_since = view.rollout(id).is_none().then(|| record.unlisted_since.unwrap_or(now));
    }
    let missing = pass
        .records
        .rollouts
        .iter()
        .filter(|(_, record)| record.unlisted_since.is_some_and(|since| !pass.settled(since)));
    let missing: Vec<_> = missing.map(|(id, _)| id.clone()).collect();
    let live = |id: &String| view.rollout(id).map_or(missing.contains(id), Rollout::is_live);
    let on_rollout = |verb| matches!(verb, Verb::Cancel | Verb::Pause | Verb::Resume | Verb::ForceCompleteStage);
    pass.records.rollouts.retain(|id, _| live(id));
    pass.records.writes.retain(|record| !on_rollout(record.verb) || live(&record.subject));
    pass.memory.retries.retain(|(verb, id), _| !on_rollout(*verb) || live(id));
    let last_look = std::mem::take(&mut pass.memory.upgrading);
    for rollout in view.live() {
        let Some(stage) = rollout.current_stage() else { continue };
        let place = (rollout.id().to_owned(), stage.stage_number);
        let clock = &mut pass.records.rollouts.entry(place.0.clone()).or_default().soak;
        *clock = tick(clock.take(), rollout, stage, last_look.get(&place).copied(), now);
        if clock.is_none() {
            pass.memory.upgrading.insert(place, now);
        }
    }
}

/// `upgrading` is when the stage was last seen not to soak yet.
fn tick(
    clock: Option<SoakRecord>,
    rollout: &Rollout,
    stage: &RolloutStage,
    upgrading: Option<Timestamp>,
    now: Timestamp,
) -> Option<SoakRecord> {
    if matches!(stage.state.as_str(), "PENDING" | "RUNNING") {
        return None;
    }
    let begun = stage.state.ends_with("SOAKING") || stage.end_time.is_some();
    let first_seen = SoakRecord {
        stage: stage.stage_number,
        began: stage.end_time.map_or(now, |end| end.min(now)),
        not_before: upgrading.or(stage.start_time).filter(|time| stage.end_time.is_none() && *time < now),
        ..SoakRecord::default()
    };
    let mut clock = clock.filter(|clock| clock.stage == stage.stage_number).or(begun.then_some(first_seen))?;
    match (rollout.is_paused(), clock.paused_since) {
        (true, None) => clock.paused_since = Some(now),
        (false, Some(since)) => {
            // A pause after the soak was over moves its end by no more than has passed since.
            clock.paused_for = clock.paused_for.saturating_add(between(since, now).as_secs());
            clock.paused_since = None;
        }
        _ => {}
    }
    Some(clock)
}
