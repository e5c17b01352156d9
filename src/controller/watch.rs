//! The watches that fill the store.

use std::{collections::HashSet, fmt::Debug, sync::Arc, time::Duration};

use anyhow::bail;
use futures::{StreamExt, future::try_join_all};
use k8s_openapi::NamespaceResourceScope;
use kube::{
    Api, Resource, ResourceExt,
    core::DeserializeGuard,
    runtime::watcher::{self, Event, watcher},
};
use serde::de::DeserializeOwned;
use tracing::{info, warn};

use super::{
    Operator, cluster,
    lanes::Lane,
    store::{Key, Slot, Source},
    worker,
};
use crate::{
    api::{RolloutAction, RolloutSequence},
    kubernetes::WATCH_SECONDS,
};

/// A kind that lives in slots.
pub trait Watched:
    Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned + Send + 'static
{
    fn slot_name(&self) -> String;
    fn put(self, slot: &Slot, source: Source);
    /// Removes the slot's objects of this kind that are `gone`, by name.
    fn remove(slot: &Slot, gone: impl Fn(&str) -> bool);
}

impl Watched for RolloutSequence {
    fn slot_name(&self) -> String {
        self.name_any()
    }

    fn put(self, slot: &Slot, source: Source) {
        slot.put_object(self, source);
    }

    fn remove(slot: &Slot, gone: impl Fn(&str) -> bool) {
        if slot.state().object.take_if(|_| gone(&slot.key.name)).is_some() {
            slot.call(Lane::Active);
        }
    }
}

impl Watched for RolloutAction {
    fn slot_name(&self) -> String {
        self.spec.sequence.clone()
    }

    fn put(self, slot: &Slot, source: Source) {
        slot.put_action(self, source);
    }

    fn remove(slot: &Slot, gone: impl Fn(&str) -> bool) {
        let mut state = slot.state();
        let removed: Vec<_> = state.actions.extract_if(.., |name, _| gone(name)).collect();
        let matters = removed.iter().any(|(_, action)| action.outcome().is_none() || state.object.is_none());
        drop(state);
        if matters {
            slot.call(Lane::Active);
        }
    }
}

/// Ends only when a CRD is missing at the start.
pub async fn run(operator: &Arc<Operator>, namespaces: &[String]) -> anyhow::Result<()> {
    let scopes: Vec<_> =
        if namespaces.is_empty() { vec![None] } else { namespaces.iter().map(|name| Some(name.as_str())).collect() };
    operator.health.expect_watches(2 * scopes.len());
    let both = scopes.into_iter().map(async |scope| {
        tokio::try_join!(follow::<RolloutSequence>(operator, scope), follow::<RolloutAction>(operator, scope))
    });
    try_join_all(both).await.map(drop)
}

async fn follow<K: Watched>(operator: &Arc<Operator>, scope: Option<&str>) -> anyhow::Result<()> {
    let client = operator.kube.clone();
    let api: Api<DeserializeGuard<K>> = match scope {
        Some(namespace) => Api::namespaced(client, namespace),
        None => Api::all(client),
    };
    let config = watcher::Config::default().timeout(WATCH_SECONDS).page_size(200);
    let mut events = watcher(api, config).boxed();
    let (kind, mut listed, mut synced) = (K::plural(&()), HashSet::new(), false);
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => listed = HashSet::new(),
            Ok(Event::InitApply(object)) => {
                listed.insert((object.namespace().unwrap_or_default(), object.name_any()));
                apply(operator, object, Source::List);
            }
            Ok(Event::InitDone) => {
                let listed = std::mem::take(&mut listed);
                for slot in
                    operator.store.slots().iter().filter(|slot| scope.is_none_or(|scope| scope == slot.key.namespace))
                {
                    K::remove(slot, |name| !listed.contains(&(slot.key.namespace.clone(), name.to_owned())));
                }
                if !std::mem::replace(&mut synced, true) {
                    info!(%kind, count = listed.len(), "watching");
                    operator.health.watch_synced();
                }
            }
            Ok(Event::Apply(object)) => apply(operator, object, Source::Watch),
            Ok(Event::Delete(object)) => remove(operator, &object),
            Err(watcher::Error::InitialListFailed(kube::Error::Api(status))) if status.code == 404 && !synced => {
                bail!(
                    "the CRD {kind}.rollseq.dev is not installed: install the chart, or run `kubectl apply --server-side -f crds/`"
                );
            }
            Err(error) => {
                if operator.health.watch_failed(tokio::time::Instant::now()) {
                    warn!(%kind, %error, "cannot watch; will keep trying");
                }
                tokio::time::sleep(Duration::from_millis(fastrand::u64(500..1500))).await;
            }
        }
    }
    bail!("the watch of {kind} has ended")
}

fn apply<K: Watched>(operator: &Arc<Operator>, guarded: DeserializeGuard<K>, source: Source) {
    match guarded.0 {
        Ok(object) => change(operator, key(&object, object.slot_name()), |slot| object.put(slot, source)),
        Err(ref invalid) => {
            tokio::spawn(cluster::report_undecodable::<K>(operator.clone(), invalid.clone()));
            remove(operator, &guarded);
        }
    }
}

fn remove<K: Watched>(operator: &Arc<Operator>, guarded: &DeserializeGuard<K>) {
    let name = guarded.name_any();
    // An object that cannot be decoded does not say which slot it is in.
    let slot_name = guarded.0.as_ref().map_or(name.clone(), K::slot_name);
    change(operator, key(guarded, slot_name), |slot| K::remove(slot, |held| held == name));
}

fn key(object: &impl Resource, name: String) -> Key {
    Key { namespace: object.namespace().unwrap_or_default(), name }
}

fn change(operator: &Arc<Operator>, key: Key, change: impl FnOnce(&Slot)) {
    if let Some(slot) = operator.store.change(key, change) {
        tokio::spawn(worker::run(operator.clone(), slot));
    }
}
