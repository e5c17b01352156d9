//! What people, GKE and bad luck do to the world.

use std::{rc::Rc, time::Duration};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::ObjectMeta;
use rollseq::{
    api::{ActionSpec, RolloutAction, RolloutSequence, SequenceSpec},
    emulator::{self, Component, Mandatory, Publication},
};
use serde_json::{Value, json};

use crate::{
    mishaps::Mishap,
    model::{HOST, NAME},
    state::{Signal, State},
};

pub const PROVIDER: &str = "prometheus";

#[derive(Clone, Debug)]
pub enum Event {
    /// Creates the object, or edits it.
    Apply(Box<SequenceSpec>),
    /// Deletes the object, perhaps because its namespace is being removed.
    Delete {
        teardown: bool,
    },
    /// Every object comes back from a backup, with a new uid and no status.
    Restore,
    /// The body of a `RolloutAction`'s spec.
    Act(Value),
    /// A person's request: its method, its path within the host project, and its body.
    Gcloud(&'static str, String, Value),
    Publish {
        version: &'static str,
        automatic: bool,
    },
    Mandatory(Component, &'static str),
    GkePause(String),
    GkeResume,
    GkeCancel(String),
    /// The staging fleet is deleted, or comes back.
    Fleet {
        exists: bool,
    },
    Metrics(Signal),
    /// Hub answers the operator with this HTTP status.
    Outage(u16, Duration),
    /// Every replica is killed.
    Down(Duration),
    /// The next call of this name meets the mishap.
    Next(&'static str, Mishap),
}

impl State {
    pub fn apply(&mut self, event: Event) {
        self.log(|| match &event {
            Event::Apply(spec) => format!("Apply {}", json!(spec)),
            Event::Act(act) => format!("Act {act}"),
            Event::Gcloud(method, path, body) => format!("Gcloud {method} {path} {body}"),
            other => format!("{other:?}"),
        });
        // GKE's refusals only say that there was nothing to act on.
        match event {
            Event::Apply(spec) => self.apply_spec(*spec),
            Event::Delete { teardown } => self.delete(teardown),
            Event::Restore => self.restore(),
            Event::Act(act) => self.act(act),
            Event::Gcloud(method, path, body) => {
                let paused = path.strip_prefix("rollouts/").and_then(|rest| rest.strip_suffix(":pause"));
                self.ledger.persons_pauses.extend(paused.map(|id| (self.ledger.now, id.to_owned())));
                self.gcloud(method, &path, body);
            }
            Event::Publish { version, automatic } => {
                let (version, channel) = (version.parse().unwrap(), emulator::Channel::Regular);
                self.hub.publish(&Publication { version, channel, project: None, offer_only: !automatic }).unwrap();
            }
            Event::Mandatory(component, version) => {
                let (project, version) = (HOST.into(), version.parse().unwrap());
                drop(self.hub.start_mandatory(&Mandatory {
                    project,
                    version,
                    component: Some(component),
                    intent: None,
                }));
            }
            Event::GkePause(rollout) => drop(self.hub.gke_pause(HOST, Some(&rollout))),
            Event::GkeResume => drop(self.hub.gke_resume(HOST, None)),
            Event::GkeCancel(rollout) => drop(self.hub.gke_cancel(HOST, Some(&rollout))),
            Event::Fleet { exists } => self.hub.set_fleet("acme-staging", exists).unwrap(),
            Event::Metrics(signal) => {
                self.signal = signal;
                self.ledger.failing_since =
                    (signal != Signal::Good).then(|| self.ledger.failing_since.unwrap_or(self.now()));
            }
            Event::Outage(status, time) => {
                self.outage = Some((status, self.now() + time));
                self.ledger.trouble_until(self.now() + time);
            }
            Event::Down(time) => (0..self.replicas.len()).for_each(|index| self.stop(index, time)),
            Event::Next(call, mishap) => self.planned.push((call, mishap)),
        }
        self.watch_hub();
    }

    fn apply_spec(&mut self, spec: SequenceSpec) {
        self.specs.push(spec.clone());
        self.ledger.had_gates |= spec.stages.iter().any(|stage| stage.exit_gate.is_some());
        let object = match self.store.objects.sequence.clone().map(Rc::unwrap_or_clone) {
            Some(object) if object.spec == spec => return,
            Some(mut object) => {
                object.metadata.generation = object.metadata.generation.map(|generation| generation + 1);
                RolloutSequence { spec, ..object }
            }
            None => {
                self.store.teardown = false;
                RolloutSequence { metadata: self.store.new_metadata(NAME, self.now()), spec, status: None }
            }
        };
        self.ledger.take_spec(Some(&object));
        self.put_sequence(Some(object));
    }

    fn delete(&mut self, teardown: bool) {
        let stored = self.store.objects.sequence.clone().map(Rc::unwrap_or_clone);
        let Some(mut object) = stored.filter(|object| object.metadata.deletion_timestamp.is_none()) else { return };
        self.store.teardown = teardown;
        object.metadata.deletion_timestamp = Some(Time(self.now()));
        object.metadata.generation = object.metadata.generation.map(|generation| generation + 1);
        self.ledger.take_spec(None);
        self.put_sequence(Some(object));
    }

    fn restore(&mut self) {
        self.count("restore");
        let backup = self.store.objects.clone();
        let renewed = |state: &mut Self, old: &ObjectMeta| ObjectMeta {
            annotations: old.annotations.clone(),
            finalizers: old.finalizers.clone(),
            ..state.store.new_metadata(old.name.as_ref().unwrap(), state.now())
        };
        self.put_sequence(None);
        for name in backup.actions.keys() {
            self.put_action(name, None);
        }
        if let Some(old) = backup.sequence.filter(|old| old.metadata.deletion_timestamp.is_none()) {
            let object =
                RolloutSequence { metadata: renewed(self, &old.metadata), spec: old.spec.clone(), status: None };
            self.ledger.take_spec(Some(&object));
            self.put_sequence(Some(object));
        }
        for (name, old) in &backup.actions {
            let action = RolloutAction { metadata: renewed(self, &old.metadata), spec: old.spec.clone(), status: None };
            self.put_action(name, Some(action));
        }
    }

    fn act(&mut self, mut act: Value) {
        act["sequence"] = json!(NAME);
        act["expiresAt"] = json!(self.now() + self.setup.poll * 3);
        let spec: ActionSpec = serde_json::from_value(act).unwrap();
        let name = format!("action-{:02}", self.ledger.actions.len());
        self.log(|| format!("  is {name}"));
        self.ledger.take_action(&name, &spec);
        let action = RolloutAction { metadata: self.store.new_metadata(&name, self.now()), spec, status: None };
        self.put_action(&name, Some(action));
    }

    fn gcloud(&mut self, method: &str, path: &str, body: Value) {
        let (path, query) = path.split_once('?').unwrap_or((path, ""));
        let reply = self.hub.handle(&emulator::Request {
            method: method.into(),
            path: format!("/v1/projects/{HOST}/locations/global/{path}"),
            query: query.split_once('=').map(|(key, value)| (key.into(), value.into())).into_iter().collect(),
            token: Some(self.hub.token("person@example.com")),
            body: Some(body),
            wall_time: None,
        });
        self.log(|| format!("  gets {}", reply.status));
    }
}
