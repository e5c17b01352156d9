//! What the watches have shown, in one slot for each sequence name.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use jiff::Timestamp;
use kube::{Resource, ResourceExt};
use tokio::{sync::Notify, time::Instant};

use super::lanes::Lane;
use crate::{
    api::{OUTCOME_ANNOTATION, RolloutAction, RolloutSequence},
    plan::{Query, Reading},
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub namespace: String,
    pub name: String,
}

pub struct Slot {
    pub key: Key,
    pub wake: Notify,
    state: Mutex<SlotState>,
}

#[derive(Default)]
pub struct SlotState {
    pub object: Option<Arc<RolloutSequence>>,
    /// By name.
    pub actions: BTreeMap<String, Arc<RolloutAction>>,
    /// The most pressing lane in which a pass has been asked for.
    pub called: Option<Lane>,
    pub readings: BTreeMap<Query, Reading>,
    pub asking: BTreeSet<Query>,
    pub last_read: Option<Timestamp>,
    pub busy_since: Option<Instant>,
}

/// Poisoning is ignored: every update leaves the data whole, and one panic must not spread.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Slot {
    pub fn state(&self) -> MutexGuard<'_, SlotState> {
        lock(&self.state)
    }

    /// Asks for a pass.
    pub fn call(&self, lane: Lane) {
        let mut state = self.state();
        state.called = Some(state.called.map_or(lane, |earlier| earlier.min(lane)));
        self.wake.notify_one();
    }

    pub fn put_object(&self, mut object: RolloutSequence, source: Source) {
        slim(&mut object);
        let mut state = self.state();
        if !source.replaces(state.object.as_deref(), &object) {
            return;
        }
        let lane = lane_for(state.object.as_deref(), &object);
        state.object = Some(Arc::new(object));
        drop(state);
        if let Some(lane) = lane {
            self.call(lane);
        }
    }

    pub fn put_action(&self, mut action: RolloutAction, source: Source) {
        slim(&mut action);
        let mut state = self.state();
        let held = state.actions.get(&action.name_any());
        if !source.replaces(held.map(Arc::as_ref), &action) {
            return;
        }
        let new = held
            .is_none_or(|held| held.uid() != action.uid() || held.outcome().is_some() && action.outcome().is_none());
        let lane = if action.outcome().is_none() { Lane::Urgent } else { Lane::Routine };
        state.actions.insert(action.name_any(), Arc::new(action));
        drop(state);
        if new {
            self.call(lane);
        }
    }
}

/// Drops the metadata that is most of an object's size.
fn slim(object: &mut impl Resource) {
    let metadata = object.meta_mut();
    (metadata.managed_fields, metadata.labels) = (None, None);
    metadata.annotations = metadata.annotations.take().and_then(|mut annotations| {
        annotations.remove_entry(OUTCOME_ANNOTATION).map(|outcome| BTreeMap::from([outcome]))
    });
}

/// Where a version of an object comes from.
#[derive(Clone, Copy)]
pub enum Source {
    List,
    Watch,
    /// The API server's reply to a read or a write of ours.
    Reply,
}

impl Source {
    fn replaces<K: Resource>(self, held: Option<&K>, object: &K) -> bool {
        let version =
            |object: &K| object.meta().resource_version.as_ref().and_then(|version| version.parse::<u128>().ok());
        let behind = held.and_then(version).zip(version(object)).is_some_and(|(held, new)| held > new);
        match self {
            // After a restore of etcd, resourceVersions go back.
            Self::List => true,
            Self::Watch => !behind,
            // A slow reply must not bring back an object whose deletion the watch has shown.
            Self::Reply => held.is_some() && !behind,
        }
    }
}

/// Whether this version of the object calls for a pass. Our own status writes do not.
fn lane_for(held: Option<&RolloutSequence>, object: &RolloutSequence) -> Option<Lane> {
    let seen = |object: &RolloutSequence| object.status.as_ref().map_or(-1, |status| status.observed_generation);
    let identity = |object: &RolloutSequence| (object.uid(), object.metadata.generation, object.finalizers().to_vec());
    if held.is_some_and(|held| identity(held) == identity(object) && seen(held) <= seen(object)) {
        return None;
    }
    let live = object.status.iter().flat_map(|status| &status.rollouts).any(|rollout| rollout.is_live());
    Some(match seen(object) {
        ..0 => Lane::New,
        seen if Some(seen) != object.metadata.generation => Lane::Urgent,
        _ if live || held.is_some() => Lane::Active,
        _ => Lane::Routine,
    })
}

#[derive(Default)]
pub struct Store(Mutex<HashMap<Key, Arc<Slot>>>);

impl Store {
    /// Changes the key's slot, and gives it back if it is new and so needs a worker.
    pub fn change(&self, key: Key, change: impl FnOnce(&Slot)) -> Option<Arc<Slot>> {
        let mut slots = lock(&self.0);
        let new = !slots.contains_key(&key);
        let slot = slots
            .entry(key.clone())
            .or_insert_with(|| Arc::new(Slot { key, wake: Notify::new(), state: Mutex::default() }));
        change(slot);
        new.then(|| slot.clone())
    }

    pub fn slots(&self) -> Vec<Arc<Slot>> {
        lock(&self.0).values().cloned().collect()
    }

    /// Removes the slot if nothing is left in it, and says whether it did.
    pub fn retire(&self, slot: &Slot) -> bool {
        let mut slots = lock(&self.0);
        let state = slot.state();
        let empty = state.object.is_none() && state.actions.is_empty();
        empty && slots.remove(&slot.key).is_some()
    }
}
