//! One task for each sequence name, so that each sequence has one writer.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::FutureExt;
use jiff::Timestamp;
use tokio::time::{Instant, sleep_until};
use tracing::{Instrument, debug, info_span, warn};

use super::{
    Next, Operator, StoreError,
    cluster::Cluster,
    lanes::{Lane, Turn},
    reconcile,
    store::Slot,
};
use crate::plan::{Memory, Pace, Query, back_off};

/// Conflicts in a row that are simply read past.
pub const FREE_CONFLICTS: u32 = 3;

pub async fn run(operator: Arc<Operator>, slot: Arc<Slot>) {
    let mut memory = Memory::default();
    let mut due = None;
    let mut failures = 0;
    while let Some(turn) = next_turn(&operator, &slot, due).await {
        let span = info_span!("sequence", namespace = slot.key.namespace, name = slot.key.name);
        let began = Timestamp::now();
        // Boxed, so that thousands of idle workers stay small.
        let outcome = Box::pin(pass(&operator, &slot, &turn, &mut memory, failures > 0)).instrument(span.clone()).await;
        drop(turn);
        failures = if outcome.is_ok() { 0 } else { failures + 1 };
        let next = match outcome {
            Ok(next) => {
                ask(&operator, &slot, next.queries, began);
                next.wake_after.map(|delay| (delay, lane(next.pace)))
            }
            Err(StoreError::Conflict) if failures <= FREE_CONFLICTS => Some((Duration::ZERO, Lane::Active)),
            Err(error) => {
                span.in_scope(|| warn!(%error, "cannot reconcile; will try again"));
                let delay = back_off(failures, None, fastrand::f64(), &operator.settings);
                Some((delay.min(operator.settings.poll), Lane::Failing))
            }
        };
        due = next.map(|(delay, lane)| (Instant::now() + delay, lane));
    }
}

fn lane(pace: Pace) -> Lane {
    match pace {
        Pace::AtRest => Lane::Routine,
        Pace::Active => Lane::Active,
        Pace::Failing => Lane::Failing,
    }
}

/// Waits until a pass is due or called for, and has its turn. `None` once the slot is empty.
async fn next_turn<'a>(operator: &'a Operator, slot: &Slot, mut due: Option<(Instant, Lane)>) -> Option<Turn<'a>> {
    loop {
        if operator.store.retire(slot) {
            return None;
        }
        let called = slot.state().called;
        let wait = async {
            let lane = match (called, due) {
                (Some(lane), _) => lane,
                (None, Some((time, lane))) => sleep_until(time).map(|()| lane).await,
                (None, None) => std::future::pending().await,
            };
            operator.health.synced().await;
            operator.leadership.gained().await;
            operator.lanes.enter(lane).await
        };
        // A call moves the pass up, even out of the queue of a slower lane.
        tokio::select! {
            turn = Box::pin(wait) => if operator.leadership.holds() {
                slot.state().called = None;
                return Some(turn);
            } else {
                due = Some((Instant::now(), turn.lane));
            },
            () = slot.wake.notified() => {}
        }
    }
}

async fn pass(
    operator: &Operator,
    slot: &Slot,
    turn: &Turn<'_>,
    memory: &mut Memory,
    reread: bool,
) -> Result<Next, StoreError> {
    let started = Instant::now();
    let cached = {
        let mut state = slot.state();
        state.busy_since = Some(started);
        state.object.as_deref().filter(|_| !reread).cloned()
    };
    let tenant = operator.tenants.get(&slot.key.namespace);
    let world = Cluster { operator, slot, tenant, lane: turn.lane };
    let pass = reconcile(&world, cached, (&operator.settings, tenant.map(|tenant| &tenant.grant)), memory);
    let outcome = AssertUnwindSafe(pass)
        .catch_unwind()
        .await
        .unwrap_or_else(|_| Err(StoreError::Failed("the pass panicked".into())));
    let failed = match &outcome {
        Ok(next) => next.pace == Pace::Failing,
        Err(error) => *error != StoreError::Conflict,
    };
    operator.metrics.reconciled(failed, started.elapsed());
    debug!(?outcome, "reconciled");
    let mut state = slot.state();
    state.busy_since = None;
    if outcome.as_ref().is_ok_and(|next| next.read_hub) {
        state.last_read = Some(Timestamp::now());
    }
    outcome
}

/// Runs due queries apart from any pass, so that a slow provider delays nothing.
fn ask(operator: &Arc<Operator>, slot: &Arc<Slot>, queries: Vec<(Query, bool)>, pass_began: Timestamp) {
    let mut state = slot.state();
    state.readings.retain(|held, _| queries.iter().any(|(query, _)| query == held));
    for (query, due) in queries {
        // An answer that came in during the pass is newer than what the planner judged.
        let answered = state.readings.get(&query).is_some_and(|reading| reading.answered > pass_began);
        if !due || answered || !state.asking.insert(query.clone()) {
            continue;
        }
        let (operator, slot) = (operator.clone(), slot.clone());
        tokio::spawn(async move {
            let reading = operator.providers.query(&query).await;
            {
                let mut state = slot.state();
                state.asking.remove(&query);
                state.readings.insert(query, reading);
            }
            slot.call(Lane::Active);
        });
    }
}
