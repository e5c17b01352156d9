//! The API server, and what each replica's watch has shown of it.

use std::{
    collections::{BTreeMap, VecDeque},
    rc::Rc,
};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::ObjectMeta;
use rollseq::api::{RolloutAction, RolloutSequence};

use crate::model::NAMESPACE;

#[derive(Clone, Default)]
pub struct Objects {
    pub sequence: Option<Rc<RolloutSequence>>,
    pub actions: BTreeMap<String, Rc<RolloutAction>>,
}

/// A new version of an object, or its removal.
#[derive(Clone)]
pub enum Update {
    Sequence(Option<Rc<RolloutSequence>>),
    Action(String, Option<Rc<RolloutAction>>),
}

#[derive(Default)]
pub struct Store {
    pub objects: Objects,
    /// Whether the namespace is being removed.
    pub teardown: bool,
    revision: u64,
}

impl Store {
    fn next_revision(&mut self) -> Option<String> {
        self.revision += 1;
        Some(self.revision.to_string())
    }

    pub fn new_metadata(&mut self, name: &str, now: Timestamp) -> ObjectMeta {
        ObjectMeta {
            name: Some(name.into()),
            namespace: Some(NAMESPACE.into()),
            uid: self.next_revision().map(|revision| format!("uid-{revision}")),
            generation: Some(1),
            creation_timestamp: Timestamp::from_second(now.as_second()).ok().map(Time),
            ..ObjectMeta::default()
        }
    }

    /// An object that is being deleted goes with its last finalizer.
    pub fn put_sequence(&mut self, object: Option<RolloutSequence>) -> Update {
        let stays = |object: &RolloutSequence| {
            object.metadata.deletion_timestamp.is_none() || object.metadata.finalizers.is_some()
        };
        self.objects.sequence = object.filter(stays).map(|mut object| {
            object.metadata.resource_version = self.next_revision();
            Rc::new(object)
        });
        Update::Sequence(self.objects.sequence.clone())
    }

    pub fn put_action(&mut self, name: &str, action: Option<RolloutAction>) -> Update {
        self.objects.actions.remove(name);
        if let Some(mut action) = action {
            action.metadata.resource_version = self.next_revision();
            self.objects.actions.insert(name.into(), Rc::new(action));
        }
        Update::Action(name.into(), self.objects.actions.get(name).cloned())
    }
}

/// A replica's cache. It takes updates, and calls for passes, as the controller's own store does.
#[derive(Default)]
pub struct Cache {
    pub objects: Objects,
    /// Whether a change calls for a pass.
    pub called: bool,
    /// What the watch of each kind has yet to show, in order.
    watches: [VecDeque<(Timestamp, Update)>; 2],
}

fn is_behind(held: &ObjectMeta, new: &ObjectMeta) -> bool {
    let version = |metadata: &ObjectMeta| metadata.resource_version.as_ref().map(|text| text.parse::<u64>().unwrap());
    version(held) > version(new)
}

impl Cache {
    pub fn listing(objects: &Objects) -> Self {
        Self { objects: objects.clone(), called: true, ..Self::default() }
    }

    pub fn show_at(&mut self, time: Timestamp, update: Update) {
        self.watches[usize::from(matches!(update, Update::Action(..)))].push_back((time, update));
    }

    pub fn next_update(&self) -> Option<Timestamp> {
        self.watches.iter().filter_map(|watch| Some(watch.front()?.0)).min()
    }

    pub fn catch_up(&mut self, now: Timestamp) {
        for kind in 0..self.watches.len() {
            while let Some((_, update)) = self.watches[kind].pop_front_if(|(time, _)| *time <= now) {
                self.take(update);
            }
        }
    }

    /// A reply of the API server refreshes what the watch has shown, and adds nothing to it.
    pub fn take_reply(&mut self, update: Update) {
        let held = match &update {
            Update::Sequence(_) => self.objects.sequence.is_some(),
            Update::Action(name, _) => self.objects.actions.contains_key(name),
        };
        if held {
            self.take(update);
        }
    }

    fn take(&mut self, update: Update) {
        match update {
            Update::Sequence(None) => self.called |= self.objects.sequence.take().is_some(),
            Update::Sequence(Some(new)) => {
                let held = self.objects.sequence.as_ref().map(|held| &held.metadata);
                if !held.is_some_and(|held| is_behind(held, &new.metadata)) {
                    let identity = |of: &ObjectMeta| (of.uid.clone(), of.generation, of.finalizers.clone());
                    self.called |= held.map(identity) != Some(identity(&new.metadata));
                    self.objects.sequence = Some(new);
                }
            }
            Update::Action(name, None) => {
                self.called |= self.objects.actions.remove(&name).is_some_and(|gone| gone.outcome().is_none());
            }
            Update::Action(name, Some(new)) => {
                let held = self.objects.actions.get(&name).map(|held| &held.metadata);
                if !held.is_some_and(|held| is_behind(held, &new.metadata)) {
                    self.called |= held.is_none_or(|held| held.uid != new.metadata.uid);
                    self.objects.actions.insert(name, new);
                }
            }
        }
    }
}
