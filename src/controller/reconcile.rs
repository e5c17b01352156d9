//! One pass over one sequence: observe, plan, store the status, execute.
//!
//! It knows the outside only as a [`World`], so the simulation runs this very code.

use std::{collections::BTreeMap, time::Duration};

use futures::future::join_all;
use jiff::Timestamp;
use kube::ResourceExt;

use crate::{
    api::{RolloutAction, RolloutSequence, SequenceStatus, records::FailureKind},
    hub::{Hub, HubError, Transport},
    plan::{
        self, ActionChanges, ActionUpdate, Event, Grant, Input, Memory, Observed, Pace, Plan, Query, Read, Reading,
        Settings, Step, Write,
    },
};

/// The longest that a write may follow its record. Later, another replica may count it as lost.
const SEND_WINDOW: Duration = Duration::from_secs(20);
const REPLY_RECORDING_TRIES: usize = 4;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum StoreError {
    /// The object has changed or gone since it was read.
    #[error("the object has changed")]
    Conflict,
    #[error("{0}")]
    Failed(String),
}

/// Kubernetes, Hub and the clock, as they bear on the sequence of one name.
pub trait World: Transport {
    fn now(&self) -> Timestamp;

    /// A random number from 0 to 1.
    fn jitter(&self) -> f64;

    fn readings(&self) -> BTreeMap<Query, Reading>;

    /// Reads the object from the API server, past any cache.
    fn fetch(&self) -> impl Future<Output = Result<Option<RolloutSequence>, StoreError>>;

    /// The actions that name it. Unfinished ones, and those in `recorded`, are read past any cache.
    fn actions(&self, recorded: &[&str]) -> impl Future<Output = Result<Vec<RolloutAction>, StoreError>>;

    /// Whether the CRD or the namespace is being removed.
    fn teardown(&self) -> impl Future<Output = Result<bool, StoreError>>;

    /// Stores the status under the object's resourceVersion, which it checks even when nothing changes.
    fn store_status(&self, object: &RolloutSequence) -> impl Future<Output = Result<RolloutSequence, StoreError>>;

    /// Adds or removes the finalizer, under the object's resourceVersion.
    fn set_finalizer(&self, object: &RolloutSequence, hold: bool) -> impl Future<Output = Result<(), StoreError>>;

    /// Sets the annotation and then the status, under the action's resourceVersion.
    fn update_action(
        &self,
        action: &RolloutAction,
        update: &ActionUpdate,
    ) -> impl Future<Output = Result<(), StoreError>>;

    fn delete_action(&self, action: &RolloutAction) -> impl Future<Output = Result<(), StoreError>>;

    /// Best effort: a lost Event fails nothing.
    fn publish(&self, object: &RolloutSequence, event: Event) -> impl Future<Output = ()>;
}

/// What follows a pass.
#[derive(Clone, Debug)]
pub struct Next {
    /// `None` when only a change calls for another.
    pub wake_after: Option<Duration>,
    pub pace: Pace,
    pub queries: Vec<(Query, bool)>,
    /// Whether Hub answered the read.
    pub read_hub: bool,
}

impl Next {
    fn after(wake_after: Option<Duration>, pace: Pace) -> Self {
        Self { wake_after, pace, queries: Vec::new(), read_hub: false }
    }
}

/// `cached` may be stale. After a [`StoreError::Conflict`], pass `None` to have the object read anew.
pub async fn reconcile(
    world: &impl World,
    cached: Option<RolloutSequence>,
    (settings, grant): (&Settings, Option<&Grant>),
    memory: &mut Memory,
) -> Result<Next, StoreError> {
    let object = match cached {
        Some(object) => Some(object),
        None => world.fetch().await?,
    };
    let records = object.iter().flat_map(|object| &object.status).flat_map(|status| &status.records.actions);
    let actions = world.actions(&records.map(|record| record.name.as_str()).collect::<Vec<_>>()).await?;
    let Some(object) = object else {
        return orphans(world, &actions).await;
    };

    let mut observed = Observed { readings: world.readings(), ..Observed::default() };
    let (mut plan, planned_at) = loop {
        let (now, jitter) = (world.now(), world.jitter());
        let input =
            Input { object: &object, actions: &actions, settings, grant, observed: &observed, memory, now, jitter };
        match plan::plan(&input) {
            Step::Read(reads) if reads == [Read::Teardown] => observed.teardown = Some(world.teardown().await?),
            Step::Read(reads) => observe(world, &object, reads, &mut observed).await,
            Step::Finalizer(hold) => {
                world.set_finalizer(&object, hold).await?;
                return Ok(Next::after(Some(Duration::ZERO), Pace::Active));
            }
            Step::Act(plan) => break (*plan, now),
        }
    };
    let read_hub = matches!(observed.hub, Some(Ok(_)));
    drop(observed);

    let object = store(world, object, std::mem::take(&mut plan.status), plan.write.is_some()).await?;
    let Plan { write, actions: changes, mut events, queries, wake_after, pace, .. } = plan;
    *memory = plan.memory;
    let mut recorded = Ok(());
    if let Some(write) = &write {
        recorded = execute(world, &object, (write, planned_at), settings, memory, &mut events).await;
    }
    let changed = change_actions(world, &actions, &changes).await;
    for event in events {
        world.publish(&object, event).await;
    }
    recorded.and(changed)?;
    // The record of an action that has just got its outcome can go in the next pass.
    let wake_after =
        if changes.updates.iter().any(|update| update.annotation.is_some()) { Duration::ZERO } else { wake_after };
    Ok(Next { wake_after: Some(wake_after), pace, queries, read_hub })
}

/// Makes the reads of Hub that the planner asked for.
pub async fn observe(transport: &impl Transport, object: &RolloutSequence, reads: Vec<Read>, observed: &mut Observed) {
    let hub = Hub { transport, project: &object.spec.project };
    let mut rollouts = Vec::new();
    for read in reads {
        match read {
            Read::Hub { operations } => observed.hub = Some(hub.snapshot(&object.sequence_id(), &operations).await),
            Read::Operations => observed.operations = Some(hub.operations().await),
            Read::Clusters(rollout) => rollouts.push(rollout),
            Read::Teardown => {}
        }
    }
    // Two at a time: each may be megabytes, and there are two types of rollout.
    for pair in rollouts.chunks(2) {
        let clusters = join_all(pair.iter().map(|rollout| hub.clusters(rollout))).await;
        observed.clusters.extend(pair.iter().cloned().zip(clusters));
    }
}

/// Before a write even an unchanged status is stored, to learn that the object is still current.
async fn store(
    world: &impl World,
    mut object: RolloutSequence,
    status: SequenceStatus,
    fence: bool,
) -> Result<RolloutSequence, StoreError> {
    if !fence && object.status.as_ref() == Some(&status) {
        return Ok(object);
    }
    object.status = Some(status);
    world.store_status(&object).await
}

/// Sends the write that the object's status has just recorded, and records the reply.
async fn execute(
    world: &impl World,
    object: &RolloutSequence,
    (write, planned_at): (&Write, Timestamp),
    settings: &Settings,
    memory: &mut Memory,
    events: &mut Vec<Event>,
) -> Result<(), StoreError> {
    let late = world.now().duration_since(planned_at).unsigned_abs() > SEND_WINDOW.min(settings.settle / 2);
    let reply = if late {
        Err(HubError::refused(FailureKind::Unavailable, "not sent, because Kubernetes took too long to record it"))
    } else {
        Hub { transport: world, project: &object.spec.project }.write(&object.sequence_id(), &write.mutation).await
    };
    let recorded = object.status.clone().unwrap_or_default();
    let Some(answer) = plan::answer(&recorded, write, &reply, memory, settings, world.now()) else { return Ok(()) };
    events.extend(answer.event.clone());
    let mut current = object.clone();
    for _ in 0..REPLY_RECORDING_TRIES {
        let status = answer.put_into(current.status.clone().unwrap_or_default());
        match store(world, current, status, false).await {
            Err(StoreError::Conflict) => {}
            stored => return stored.map(drop),
        }
        current = world.fetch().await?.filter(|fresh| fresh.uid() == object.uid()).ok_or(StoreError::Conflict)?;
    }
    Err(StoreError::Conflict)
}

async fn orphans(world: &impl World, actions: &[RolloutAction]) -> Result<Next, StoreError> {
    let changes = plan::plan_orphans(actions, world.now());
    change_actions(world, actions, &changes).await?;
    Ok(Next::after(if changes.updates.is_empty() { changes.next_deletion } else { Some(Duration::ZERO) }, Pace::AtRest))
}

async fn change_actions(
    world: &impl World,
    actions: &[RolloutAction],
    changes: &ActionChanges,
) -> Result<(), StoreError> {
    let named = |name: &str| actions.iter().find(|action| action.name_any() == name);
    let mut outcome = Ok(());
    for (action, update) in changes.updates.iter().filter_map(|update| Some((named(&update.name)?, update))) {
        outcome = outcome.and(world.update_action(action, update).await);
    }
    for action in changes.delete.iter().filter_map(|name| named(name)) {
        outcome = outcome.and(world.delete_action(action).await);
    }
    outcome
}
