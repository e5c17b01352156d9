//! One operator process: the [`World`] that the real pass runs in.

use std::{
    cell::{RefCell, RefMut},
    collections::BTreeMap,
    future::{pending, poll_fn},
    rc::Rc,
    task::Poll,
    time::Duration,
};

use jiff::Timestamp;
use kube::ResourceExt;
use rollseq::{
    api::{FINALIZER, OUTCOME_ANNOTATION, RolloutAction, RolloutSequence},
    controller::{StoreError, World},
    emulator,
    hub::{HubError, Reply, Request, Transport},
    plan::{ActionUpdate, Event, Query, Reading},
};

use crate::{
    checks,
    ledger::{Knowledge, Sent},
    mishaps::{Call, HUB_TIMEOUT, Mishap},
    state::State,
    store::{Cache, Update},
};

const MOST_LATENCY: Duration = Duration::from_millis(60);

/// All that a process holds, and loses in a crash.
#[derive(Default)]
pub struct Replica {
    pub cache: Cache,
    pub readings: BTreeMap<Query, Reading>,
    /// When its timer calls for a pass.
    pub due: Option<Timestamp>,
    /// Passes in a row that failed.
    pub failures: u32,
    /// When the pass under way can go on.
    pub resumes: Option<Timestamp>,
    pub down_until: Option<Timestamp>,
    pub knowledge: Knowledge,
}

pub struct Process {
    pub state: Rc<RefCell<State>>,
    pub index: usize,
}

impl Process {
    fn state(&self) -> RefMut<'_, State> {
        self.state.borrow_mut()
    }

    fn replica(&self) -> RefMut<'_, Replica> {
        RefMut::map(self.state(), |state| &mut state.replicas[self.index])
    }

    async fn sleep(&self, time: Duration) {
        let until = self.now() + time;
        poll_fn(|_| {
            if until <= self.now() {
                return Poll::Ready(());
            }
            let resumes = &mut self.replica().resumes;
            *resumes = Some(resumes.map_or(until, |other| other.min(until)));
            Poll::Pending
        })
        .await;
    }

    /// Never returns: the run drops the pass.
    async fn crash(&self, counter: &'static str, down: Duration) {
        self.state().count(counter);
        self.state().stop(self.index, down);
        pending().await
    }

    /// Makes a call, with the delays and crashes around it. `None` when the request is lost.
    async fn call<T>(&self, name: &str, call: Call, serve: impl FnOnce(&mut State, Option<Mishap>) -> T) -> Option<T> {
        let latency = self.state().up_to(MOST_LATENCY);
        self.sleep(latency).await;
        if self.replica().down_until.is_some() {
            // Another call of this pass has crashed.
            return pending().await;
        }
        let mishap = self.state().mishap(name, call);
        if let Some(mishap) = mishap {
            self.state().log(|| format!("  r{} {name} meets {mishap:?}", self.index));
        }
        match mishap {
            Some(Mishap::CrashBefore(down)) => self.crash("crash before a call", down).await,
            Some(Mishap::SlowRequest(time)) => self.sleep(time).await,
            Some(Mishap::RequestLost) => return None,
            _ => {}
        }
        let reply = serve(&mut self.state(), mishap);
        match mishap {
            Some(Mishap::CrashAfter(down)) => self.crash("crash after a call", down).await,
            Some(Mishap::SlowReply(time)) => self.sleep(time).await,
            Some(Mishap::Late(_)) => self.sleep(HUB_TIMEOUT).await,
            _ => {}
        }
        Some(reply)
    }

    async fn kube<T>(
        &self,
        name: &str,
        call: Call,
        serve: impl FnOnce(&mut State) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let served = self.call(name, call, |state, mishap| {
            let reply = serve(state);
            if reply.is_err() {
                state.count("store: conflict");
            }
            Some(reply).filter(|_| mishap != Some(Mishap::ReplyLost))
        });
        served.await.flatten().unwrap_or_else(|| Err(StoreError::Failed("the API server did not answer".into())))
    }

    async fn put_action(
        &self,
        action: &RolloutAction,
        change: impl FnOnce(&mut State, &mut RolloutAction),
    ) -> Result<RolloutAction, StoreError> {
        let name = action.name_any();
        let put = self.kube("action", Call::KubeWrite, |state| {
            let stored = state.store.objects.actions.get(&name);
            stored.filter(|it| it.resource_version() == action.resource_version()).ok_or(StoreError::Conflict)?;
            let mut action = action.clone();
            change(state, &mut action);
            state.ledger.stirred = state.now();
            Ok((state.put_action(&name, Some(action)), state.store.objects.actions[&name].clone()))
        });
        let (update, stored) = put.await?;
        self.replica().cache.take_reply(update);
        Ok(Rc::unwrap_or_clone(stored))
    }
}

/// The stored object, unless it has changed since this one was read.
fn current(state: &State, read: &RolloutSequence) -> Result<Rc<RolloutSequence>, StoreError> {
    let stored = state.store.objects.sequence.clone();
    stored.filter(|it| it.metadata.resource_version == read.metadata.resource_version).ok_or(StoreError::Conflict)
}

fn summary(object: &RolloutSequence) -> String {
    let status = object.status.clone().unwrap_or_default();
    let holding = status.conditions.iter().filter(|condition| condition.is_true());
    let conditions: Vec<_> = holding.map(|it| format!("{}/{}: {:.110}", it.kind, it.reason, it.message)).collect();
    let writes: Vec<_> =
        status.records.writes.iter().map(|it| format!("{} {} {:?}", it.verb, it.subject, it.state)).collect();
    format!("{} [{}]", conditions.join(" | "), writes.join(", "))
}

impl Transport for Process {
    async fn send(&self, request: Request) -> Result<Reply, HubError> {
        let Request { name, method, path, query, body } = request;
        let request = emulator::Request {
            method: method.to_string(),
            path,
            query: query.into_iter().map(|(key, value)| (key.to_owned(), value)).collect(),
            token: Some(self.state().operator_token.clone()),
            body,
            wall_time: None,
        };
        let call = if method.is_safe() { Call::HubRead } else { Call::HubWrite };
        let sent = (call == Call::HubWrite).then(|| {
            let mut state = self.state();
            let sent = Sent::new(&state, self.index, &request);
            state.log(|| format!("  r{} sends {:?} {} {}", self.index, sent.verb, sent.rollout, sent.body));
            let checked = checks::write(&state.ledger, &sent);
            state.judge(checked);
            state.ledger.attempts.push(sent.clone());
            sent
        });
        let reply = self.call(name, call, |state, mishap| match (mishap, sent) {
            (Some(Mishap::Late(time)), Some(sent)) => {
                let arrives = state.now() + time;
                state.in_transit.push((arrives, request, sent));
                Err(HubError::unanswered("timed out"))
            }
            (_, sent) => state.deliver(&request, sent, mishap),
        });
        let reply = reply.await.unwrap_or_else(|| Err(HubError::unanswered("the connection closed")));
        if matches!(name, "rolloutSequences.get" | "rollouts.list") {
            let answered = reply.as_ref().is_ok_and(|reply| matches!(reply.status, 200 | 404));
            *self.replica().knowledge.read_hub.get_or_insert(true) &= answered;
        }
        reply
    }
}

impl World for Process {
    fn now(&self) -> Timestamp {
        self.state().now()
    }

    fn jitter(&self) -> f64 {
        self.state().rng.f64()
    }

    fn readings(&self) -> BTreeMap<Query, Reading> {
        let replica = &mut *self.replica();
        replica.knowledge.reading = replica.readings.values().next().cloned();
        replica.readings.clone()
    }

    async fn fetch(&self) -> Result<Option<RolloutSequence>, StoreError> {
        let object = self.kube("fetch", Call::KubeRead, |state| Ok(state.store.objects.sequence.clone())).await?;
        if object.is_some() {
            self.replica().cache.take_reply(Update::Sequence(object.clone()));
        }
        Ok(object.map(Rc::unwrap_or_clone))
    }

    async fn actions(&self, recorded: &[&str]) -> Result<Vec<RolloutAction>, StoreError> {
        let cached = self.replica().cache.objects.actions.clone();
        let mut known: BTreeMap<_, _> = cached.into_iter().map(|(name, action)| (name, Some(action))).collect();
        known.extend(recorded.iter().map(|name| ((*name).to_owned(), None)));
        let mut actions = Vec::new();
        for (name, mut action) in known {
            if action.as_ref().is_none_or(|action| action.outcome().is_none()) {
                let read = |state: &mut State| Ok(state.store.objects.actions.get(&name).cloned());
                action = self.kube("fetch action", Call::KubeRead, read).await?;
                if action.is_some() {
                    self.replica().cache.take_reply(Update::Action(name, action.clone()));
                }
            }
            actions.extend(action.map(Rc::unwrap_or_clone));
        }
        Ok(actions)
    }

    async fn teardown(&self) -> Result<bool, StoreError> {
        self.kube("teardown", Call::KubeRead, |state| Ok(state.store.teardown)).await
    }

    async fn store_status(&self, object: &RolloutSequence) -> Result<RolloutSequence, StoreError> {
        let put = self.kube("status", Call::KubeWrite, |state| {
            let before = current(state, object)?;
            if before.status != object.status {
                if state.trace.is_some() && summary(&before) != summary(object) {
                    state.log(|| format!("  r{} status: {}", self.index, summary(object)));
                }
                state.count("store: status");
                state.ledger.stirred = state.now();
                state.put_sequence(Some(RolloutSequence { status: object.status.clone(), ..(*before).clone() }));
            }
            let stored = state.store.objects.sequence.clone().unwrap();
            let knowledge = &mut state.replicas[self.index].knowledge;
            // A pass stores its plan once. What follows is Hub's reply.
            if knowledge.object.replace(stored.clone()).is_none() {
                let knowledge = knowledge.clone();
                state.ledger.take_status(&knowledge, &stored);
                state.judge(checks::status(&state.ledger, &knowledge, &before, &stored));
            }
            Ok(stored)
        });
        let stored = put.await?;
        self.replica().cache.take_reply(Update::Sequence(Some(stored.clone())));
        Ok(Rc::unwrap_or_clone(stored))
    }

    async fn set_finalizer(&self, object: &RolloutSequence, hold: bool) -> Result<(), StoreError> {
        let put = self.kube("finalizer", Call::KubeWrite, |state| {
            let mut object = Rc::unwrap_or_clone(current(state, object)?);
            state.log(|| format!("  r{} finalizer: {hold}", self.index));
            state.ledger.stirred = state.now();
            object.metadata.finalizers = hold.then(|| vec![FINALIZER.to_owned()]);
            let knowledge = &state.replicas[self.index].knowledge;
            state.judge(checks::finalizer(&state.ledger, knowledge, &object, state.store.teardown));
            Ok(state.put_sequence(Some(object)))
        });
        let update = put.await?;
        self.replica().cache.take_reply(update);
        Ok(())
    }

    async fn update_action(&self, action: &RolloutAction, update: &ActionUpdate) -> Result<(), StoreError> {
        let mut action = action.clone();
        if let Some(outcome) = update.annotation {
            let annotate = |state: &mut State, action: &mut RolloutAction| {
                action.annotations_mut().insert(OUTCOME_ANNOTATION.into(), outcome.into());
                let ready = &update.status.conditions[0];
                state.log(|| {
                    format!("  r{} {}: {outcome}/{}: {}", self.index, update.name, ready.reason, ready.message)
                });
                state.count(if outcome == "Ready" { "action: done" } else { "action: refused" });
                state.ledger.end_action(&update.name, ready.reason, outcome == "Ready");
            };
            action = self.put_action(&action, annotate).await?;
        }
        self.put_action(&action, |_, action| action.status = Some(update.status.clone())).await.map(drop)
    }

    async fn delete_action(&self, action: &RolloutAction) -> Result<(), StoreError> {
        let name = action.name_any();
        let delete = |state: &mut State| {
            if state.store.objects.actions.get(&name).is_some_and(|stored| stored.uid() == action.uid()) {
                state.put_action(&name, None);
            }
            Ok(())
        };
        self.kube("delete action", Call::KubeWrite, delete).await
    }

    async fn publish(&self, _: &RolloutSequence, _: Event) {
        let state = &mut *self.state();
        state.ledger.stirred = state.now();
    }
}
