//! The real [`World`]: the one place that writes to Kubernetes, and the way to Hub.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::{
    api::{core::v1::ObjectReference, events::v1::Event as KubeEvent},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::{
    Api, Resource, ResourceExt,
    api::{ApiResource, DeleteParams, DynamicObject, ObjectMeta, Patch, PatchParams, PostParams, Preconditions},
    core::{DeserializeGuard, GroupVersionKind, error_boundary::InvalidObject},
};
use serde_json::{Value, json};
use tracing::{info, warn};

use super::{
    Operator, StoreError, World,
    config::Tenant,
    lanes::Lane,
    store::{Slot, Source},
    watch::Watched,
};
use crate::{
    api::{FINALIZER, OUTCOME_ANNOTATION, RolloutAction, RolloutSequence, records::FailureKind},
    hub::{HubError, Reply, Request, Transport},
    plan::{self, ActionUpdate, Event, Query, Reading},
    text::clip,
};

const TIMEOUT: Duration = Duration::from_secs(10);
const MANAGER: &str = "rollseq-operator";

pub struct Cluster<'a> {
    pub operator: &'a Operator,
    pub slot: &'a Slot,
    pub tenant: Option<&'a Tenant>,
    pub lane: Lane,
}

async fn call<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, StoreError> {
    match tokio::time::timeout(TIMEOUT, request).await {
        Ok(Ok(reply)) => Ok(reply),
        Ok(Err(kube::Error::Api(status))) if matches!(status.code, 404 | 409) => Err(StoreError::Conflict),
        Ok(Err(error)) => Err(StoreError::Failed(clip(&error.to_string(), 600))),
        Err(_) => Err(StoreError::Failed("the API server did not answer".into())),
    }
}

/// A merge patch that applies only to this version of the object.
fn guarded(metadata: &ObjectMeta, mut patch: Value) -> Patch<Value> {
    patch["metadata"]["resourceVersion"] = json!(metadata.resource_version);
    Patch::Merge(patch)
}

fn patching() -> PatchParams {
    PatchParams { field_manager: Some(MANAGER.into()), ..PatchParams::default() }
}

fn posting() -> PostParams {
    PostParams { field_manager: Some(MANAGER.into()), ..PostParams::default() }
}

impl Cluster<'_> {
    fn api<K: Resource<DynamicType = (), Scope = k8s_openapi::NamespaceResourceScope>>(&self) -> Api<K> {
        Api::namespaced(self.operator.kube.clone(), &self.slot.key.namespace)
    }

    /// Reads past the cache, and brings the cache up to date. What cannot be decoded is not there.
    async fn read<K: Watched>(&self, name: &str) -> Result<Option<K>, StoreError> {
        let found = call(self.api::<DeserializeGuard<K>>().get_opt(name)).await?.and_then(|guarded| guarded.0.ok());
        let found = found.filter(|object| object.slot_name() == self.slot.key.name);
        if let Some(object) = &found {
            object.clone().put(self.slot, Source::Reply);
        }
        Ok(found)
    }

    async fn is_going(&self, kind: GroupVersionKind, name: &str) -> Result<bool, StoreError> {
        let api = Api::<DynamicObject>::all_with(self.operator.kube.clone(), &ApiResource::from_gvk(&kind));
        Ok(call(api.get_metadata_opt(name)).await?.is_none_or(|found| found.metadata.deletion_timestamp.is_some()))
    }
}

impl Transport for Cluster<'_> {
    async fn send(&self, request: Request) -> Result<Reply, HubError> {
        let tenant =
            self.tenant.ok_or_else(|| HubError::refused(FailureKind::Refused, "the namespace is not served"))?;
        let may_send = || match request.method.is_safe() || self.operator.leadership.holds() {
            true => Ok(()),
            false => Err(HubError::refused(FailureKind::Unavailable, "not sent, because this replica no longer leads")),
        };
        let reply = tenant.identity.send_if(&request, may_send).await;
        let status = reply.as_ref().ok().map(|reply| reply.status);
        self.operator.metrics.hub_called(&request, status);
        if let Some(status) = status {
            self.operator.lanes.hub_answered(self.lane, status);
        }
        reply
    }
}

impl World for Cluster<'_> {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn jitter(&self) -> f64 {
        fastrand::f64()
    }

    fn readings(&self) -> BTreeMap<Query, Reading> {
        self.slot.state().readings.clone()
    }

    async fn fetch(&self) -> Result<Option<RolloutSequence>, StoreError> {
        self.read(&self.slot.key.name).await
    }

    async fn actions(&self, recorded: &[&str]) -> Result<Vec<RolloutAction>, StoreError> {
        let mut cached: BTreeMap<_, _> =
            self.slot.state().actions.iter().map(|(name, action)| (name.clone(), Some(action.clone()))).collect();
        cached.extend(recorded.iter().map(|name| ((*name).to_owned(), None)));
        let mut actions = Vec::new();
        for (name, action) in cached {
            match action.filter(|action| action.outcome().is_some()) {
                Some(finished) => actions.push(Arc::unwrap_or_clone(finished)),
                None => actions.extend(self.read::<RolloutAction>(&name).await?),
            }
        }
        Ok(actions)
    }

    async fn teardown(&self) -> Result<bool, StoreError> {
        let crd = GroupVersionKind::gvk("apiextensions.k8s.io", "v1", "CustomResourceDefinition");
        Ok(self.is_going(GroupVersionKind::gvk("", "v1", "Namespace"), &self.slot.key.namespace).await?
            || self.is_going(crd, "rolloutsequences.rollseq.dev").await?)
    }

    async fn store_status(&self, object: &RolloutSequence) -> Result<RolloutSequence, StoreError> {
        let stored = call(self.api().replace_status(&self.slot.key.name, &posting(), object)).await?;
        stored.clone().put(self.slot, Source::Reply);
        Ok(stored)
    }

    async fn set_finalizer(&self, object: &RolloutSequence, hold: bool) -> Result<(), StoreError> {
        let others = object.finalizers().iter().map(String::as_str).filter(|finalizer| *finalizer != FINALIZER);
        let finalizers: Vec<_> = others.chain(hold.then_some(FINALIZER)).collect();
        let patch = guarded(&object.metadata, json!({"metadata": {"finalizers": finalizers}}));
        let stored: RolloutSequence = call(self.api().patch(&self.slot.key.name, &patching(), &patch)).await?;
        if stored.metadata.deletion_timestamp.is_some() && finalizers.is_empty() {
            // The object is gone, though the reply still shows it.
            self.slot.state().object.take_if(|held| held.uid() == stored.uid());
        } else {
            stored.put(self.slot, Source::Reply);
        }
        Ok(())
    }

    async fn update_action(&self, action: &RolloutAction, update: &ActionUpdate) -> Result<(), StoreError> {
        let mut action = action.clone();
        if let Some(outcome) = update.annotation {
            let patch = guarded(&action.metadata, json!({"metadata": {"annotations": {OUTCOME_ANNOTATION: outcome}}}));
            action = call(self.api().patch(&update.name, &patching(), &patch)).await?;
        }
        action.status = Some(update.status.clone());
        call(self.api().replace_status(&update.name, &posting(), &action)).await?.put(self.slot, Source::Reply);
        Ok(())
    }

    async fn delete_action(&self, action: &RolloutAction) -> Result<(), StoreError> {
        let same_one =
            DeleteParams::default().preconditions(Preconditions { uid: action.uid(), resource_version: None });
        match call(self.api::<RolloutAction>().delete(&action.name_any(), &same_one)).await {
            Ok(_) | Err(StoreError::Conflict) => Ok(()),
            Err(error) => Err(error),
        }
    }

    async fn publish(&self, object: &RolloutSequence, event: Event) {
        publish(self.operator, object.object_ref(&()), event).await;
    }
}

/// Not through kube's `Recorder`, which would merge two writes to Hub into one Event.
async fn publish(operator: &Operator, regarding: ObjectReference, Event { warning, reason, note }: Event) {
    let note = clip(&note, 1024);
    if warning {
        warn!(reason, "{note}");
    } else {
        info!(reason, "{note}");
    }
    let api = Api::namespaced(operator.kube.clone(), regarding.namespace.as_deref().unwrap_or_default());
    let now = Timestamp::now();
    let object = regarding.name.as_deref().unwrap_or_default();
    let name =
        format!("{}.{:x}", object[..object.floor_char_boundary(200)].trim_end_matches(['.', '-']), now.as_nanosecond());
    let event = KubeEvent {
        metadata: ObjectMeta { name: Some(name), ..ObjectMeta::default() },
        type_: Some(if warning { "Warning" } else { "Normal" }.into()),
        action: Some("Reconcile".into()),
        reason: Some(reason),
        note: Some(note),
        regarding: Some(regarding),
        event_time: Some(MicroTime(now)),
        reporting_controller: Some("rollseq.dev/operator".into()),
        reporting_instance: Some(operator.identity.clone()),
        ..KubeEvent::default()
    };
    if let Err(error) = call(api.create(&posting(), &event)).await {
        warn!(%error, "cannot record the Event");
    }
}

/// Says in its conditions that an object cannot be decoded, and leaves the rest of its status.
pub async fn report_undecodable<K: Watched>(operator: Arc<Operator>, invalid: InvalidObject) {
    let InvalidObject { error, metadata } = &invalid;
    let (namespace, name) = (metadata.namespace.clone().unwrap_or_default(), metadata.name.clone().unwrap_or_default());
    warn!(kind = %K::kind(&()), namespace, name, error = clip(error, 600), "cannot decode the object; skipping it");
    let generation = metadata.generation.unwrap_or_default();
    // A time that never changes makes a second report a write of nothing.
    let since = metadata.creation_timestamp.as_ref().map_or(Timestamp::UNIX_EPOCH, |time| time.0);
    let conditions = plan::undecodable(error, generation, since);
    let patch = guarded(metadata, json!({"status": {"observedGeneration": generation, "conditions": conditions}}));
    let api = Api::<DeserializeGuard<K>>::namespaced(operator.kube.clone(), &namespace);
    loop {
        operator.leadership.gained().await;
        match call(api.patch_status(&name, &patching(), &patch)).await {
            Ok(stored) if stored.resource_version() != metadata.resource_version => {
                let event = Event::warning(conditions[0].reason, &conditions[0].message);
                return publish(&operator, stored.object_ref(&()), event).await;
            }
            Ok(_) | Err(StoreError::Conflict) => return,
            Err(_) => tokio::time::sleep(operator.settings.resync).await,
        }
    }
}
