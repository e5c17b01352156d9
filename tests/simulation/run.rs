//! The clock and the scheduler: passes are polled by hand, so the seed decides how they interleave.

use std::{
    cell::{RefCell, RefMut},
    pin::Pin,
    rc::Rc,
    task::{Context, Poll, Waker},
    time::Duration,
};

use fastrand::Rng;
use jiff::Timestamp;
use rollseq::{
    api::RolloutSequence,
    controller::{FREE_CONFLICTS, Next, StoreError, reconcile},
    plan::{Grant, Memory, Query, Reading, back_off},
};

use crate::{
    checks::{self, Violation},
    events::{Event, PROVIDER},
    ledger::Knowledge,
    replica::{Process, Replica},
    state::{Counts, SETTLE, Setup, Signal, State},
    store::Cache,
};

/// Far more than any run needs, unless the operator spins.
const MOST_PASSES: u64 = 20_000;
/// How many rounds of waiting a world gets to come to rest.
const MOST_ROUNDS: usize = 60;

type Pass = Pin<Box<dyn Future<Output = (Result<Next, StoreError>, Memory)>>>;

enum Worker {
    Idle(Memory),
    Busy(Pass),
}

pub struct Run {
    state: Rc<RefCell<State>>,
    workers: Vec<Worker>,
}

pub struct Report {
    pub violation: Option<Violation>,
    pub counts: Counts,
    /// Empty unless the run was traced.
    pub trace: String,
}

impl Run {
    pub fn new(setup: Setup, rng: Rng, traced: bool) -> Self {
        let workers = (0..setup.replicas).map(|_| Worker::Idle(Memory::default())).collect();
        Self { state: Rc::new(RefCell::new(State::new(setup, rng, traced))), workers }
    }

    pub fn state(&self) -> RefMut<'_, State> {
        self.state.borrow_mut()
    }

    pub fn apply(&mut self, event: Event) -> &mut Self {
        self.state().apply(event);
        self
    }

    /// Lets time pass, unless a check has failed.
    pub fn wait(&mut self, time: Duration) -> &mut Self {
        let end = self.state().now() + time;
        loop {
            (0..self.workers.len()).for_each(|index| self.work(index));
            let mut state = self.state();
            if state.violation.is_some() || state.now() == end {
                break;
            }
            let next = state.next_event().map_or(end, |time| time.min(end));
            state.advance_to(next);
        }
        self
    }

    /// Stops all faults, waits for rest, and checks where the world has ended up.
    pub fn finish(&mut self) -> Report {
        let round = self.state().calm_down();
        let mut outcome = Ok(None);
        for _ in 0..MOST_ROUNDS {
            self.wait(round);
            outcome = checks::is_at_rest(&self.state());
            if outcome.is_ok() || self.state().violation.is_some() {
                break;
            }
        }
        let state = &mut *self.state();
        state.judge(outcome.and_then(|_| checks::rest(state)));
        let (counts, trace) = (std::mem::take(&mut state.counts), state.trace.take().unwrap_or_default());
        Report { violation: state.violation.take(), counts, trace }
    }

    /// Takes a replica as far as it can go at this moment.
    fn work(&mut self, index: usize) {
        let now = self.state().now();
        let (worker, shared) = (&mut self.workers[index], &self.state);
        loop {
            let mut state = shared.borrow_mut();
            if let Some(until) = state.replicas[index].down_until {
                *worker = Worker::Idle(Memory::default());
                if now < until {
                    return;
                }
                state.start(index);
            }
            let replica = &mut state.replicas[index];
            replica.cache.catch_up(now);
            match worker {
                Worker::Idle(memory) if replica.cache.called || replica.due.is_some_and(|due| due <= now) => {
                    let process = Process { state: shared.clone(), index };
                    *worker = Worker::Busy(state.begin_pass(process, std::mem::take(memory)));
                }
                Worker::Busy(pass) if replica.resumes.is_some_and(|time| time <= now) => {
                    replica.resumes = None;
                    drop(state);
                    if let Poll::Ready((outcome, memory)) = pass.as_mut().poll(&mut Context::from_waker(Waker::noop()))
                    {
                        *worker = Worker::Idle(memory);
                        shared.borrow_mut().end_pass(index, outcome);
                    }
                }
                _ => return,
            }
            if shared.try_borrow().is_ok_and(|state| state.violation.is_some()) {
                return;
            }
        }
    }
}

impl State {
    fn next_event(&self) -> Option<Timestamp> {
        let replicas = self.replicas.iter().flat_map(|replica| match replica.down_until {
            Some(until) => [Some(until), None, None],
            None => [replica.resumes, replica.due, replica.cache.next_update()],
        });
        let arrivals = self.in_transit.iter().map(|(time, ..)| *time);
        replicas.flatten().chain(arrivals).chain(self.hub.next_event()).min()
    }

    fn advance_to(&mut self, time: Timestamp) {
        let changes = self.hub.next_event().is_some_and(|next| next <= time);
        self.hub.advance_to(time);
        self.ledger.now = self.now();
        if changes {
            self.watch_hub();
        }
        while let Some(position) = self.in_transit.iter().position(|(arrives, ..)| *arrives <= time) {
            let (_, request, sent) = self.in_transit.remove(position);
            drop(self.deliver(&request, Some(sent), None));
        }
    }

    /// Gives how long the operator may take to notice anything.
    fn calm_down(&mut self) -> Duration {
        self.log(|| "edits and faults stop".into());
        (self.setup.mishap_rate, self.outage) = (0.0, None);
        self.planned.clear();
        self.ledger.stirred = self.now();
        self.ledger.reaction + SETTLE
    }

    pub fn stop(&mut self, index: usize, down: Duration) {
        let until = self.now() + down;
        self.replicas[index].down_until = Some(until);
        self.ledger.trouble_until(until);
        self.ledger.downtimes.push(self.now()..until);
    }

    fn start(&mut self, index: usize) {
        self.log(|| format!("  r{index} starts"));
        let mut objects = self.store.objects.clone();
        // A new process knows only what survives being stored as JSON.
        objects.sequence = objects.sequence.map(|object| {
            let decoded: RolloutSequence = serde_json::from_slice(&serde_json::to_vec(&*object).unwrap()).unwrap();
            assert_eq!((&decoded.spec, &decoded.status), (&object.spec, &object.status));
            Rc::new(decoded)
        });
        self.replicas[index] = Replica { cache: Cache::listing(&objects), ..Replica::default() };
    }

    fn begin_pass(&mut self, process: Process, mut memory: Memory) -> Pass {
        self.count("pass");
        if self.counts["pass"] > MOST_PASSES {
            self.judge(checks::violated("rule 9: the operator goes quiet", "it makes passes without end".into()));
        }
        let (now, settings) = (self.now(), self.setup.settings());
        let replica = &mut self.replicas[process.index];
        (replica.cache.called, replica.due, replica.resumes) = (false, None, Some(now));
        replica.knowledge = Knowledge { began: now, ..Knowledge::default() };
        let cached = replica.cache.objects.sequence.as_deref().filter(|_| replica.failures == 0).cloned();
        Box::pin(async move {
            let grant = Grant { projects: None, providers: vec![PROVIDER.into()] };
            (reconcile(&process, cached, (&settings, Some(&grant)), &mut memory).await, memory)
        })
    }

    fn end_pass(&mut self, index: usize, outcome: Result<Next, StoreError>) {
        let failures = if outcome.is_ok() { 0 } else { self.replicas[index].failures + 1 };
        let delay = match outcome {
            Ok(next) => {
                // A pass with nothing to store has still learned which gates are in force.
                let (replica, stored) = (&self.replicas[index], self.store.objects.sequence.as_ref());
                let cached = replica.cache.objects.sequence.as_ref().filter(|_| !replica.cache.called);
                if let Some((object, _)) = stored.zip(cached).filter(|(stored, cached)| Rc::ptr_eq(stored, cached)) {
                    self.ledger.take_status(&replica.knowledge, object);
                }
                self.ask(index, &next.queries);
                next.wake_after
            }
            Err(StoreError::Conflict) if failures <= FREE_CONFLICTS => Some(Duration::ZERO),
            Err(_) => Some(back_off(failures, None, self.rng.f64(), &self.setup.settings()).min(self.setup.poll)),
        };
        let floor = |delay: Duration| if delay.is_zero() { delay } else { delay.max(self.setup.timer_floor) };
        let due = delay.map(|delay| self.now() + floor(delay));
        (self.replicas[index].due, self.replicas[index].failures) = (due, failures);
    }

    fn ask(&mut self, index: usize, queries: &[(Query, bool)]) {
        let values = match self.signal {
            Signal::Good => Ok(vec![0.0, 0.5]),
            Signal::Bad => Ok(vec![0.0, 5.0]),
            Signal::Empty => Ok(Vec::new()),
            Signal::NaN => Ok(vec![0.0, f64::NAN]),
            Signal::Down => Err("connection refused".to_owned()),
        };
        let reading = Reading { asked: self.now(), answered: self.now(), values };
        let replica = &mut self.replicas[index];
        replica.readings.retain(|held, _| queries.iter().any(|(query, _)| query == held));
        for (query, _) in queries.iter().filter(|(_, due)| *due) {
            replica.readings.insert(query.clone(), reading.clone());
            replica.cache.called = true;
        }
    }
}
