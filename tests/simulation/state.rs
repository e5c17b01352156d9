//! Everything in one simulated world but the passes under way.

use std::{collections::BTreeMap, fmt::Write, time::Duration};

use fastrand::Rng;
use jiff::Timestamp;
use rollseq::{
    api::{RolloutAction, RolloutSequence, SequenceSpec},
    emulator::{self, DEFAULT_IDENTITY, Hub, Project, Switches, Timings},
    plan::Settings,
};

use crate::{
    checks::{self, Checked, Violation},
    ledger::{Ledger, Sent},
    mishaps::Mishap,
    model::HOST,
    replica::Replica,
    store::{Store, Update},
};

pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_mins(1);
pub const HOUR: Duration = Duration::from_hours(1);
pub const SETTLE: Duration = Duration::from_mins(10);
const START: Timestamp = Timestamp::constant(1_798_761_600, 0);

pub type Counts = BTreeMap<&'static str, u64>;

/// What is fixed for a whole run.
#[derive(Clone, Debug)]
pub struct Setup {
    pub switches: Switches,
    pub timings: Timings,
    /// Soaks and the gaps between events are measured in it, so that weeks cost as little as hours.
    pub poll: Duration,
    /// All are active at once, as if leader election had failed.
    pub replicas: usize,
    /// The most that a watch lags.
    pub watch_lag: Duration,
    /// The shortest that a timer takes, as when an operator has many sequences to serve.
    pub timer_floor: Duration,
    /// The chance that a write, to Hub or to Kubernetes, meets a mishap. Reads meet fewer.
    pub mishap_rate: f64,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            switches: Switches::default(),
            timings: Timings::default(),
            poll: HOUR,
            replicas: 1,
            watch_lag: Duration::ZERO,
            timer_floor: Duration::ZERO,
            mishap_rate: 0.0,
        }
    }
}

impl Setup {
    pub fn settings(&self) -> Settings {
        Settings { instance: "default".into(), resync: self.resync(), poll: self.poll, settle: SETTLE }
    }

    pub fn resync(&self) -> Duration {
        self.poll * 2
    }
}

/// What every metric query answers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Signal {
    Good,
    Bad,
    Empty,
    NaN,
    Down,
}

pub struct State {
    pub setup: Setup,
    pub rng: Rng,
    pub hub: Hub,
    pub operator_token: String,
    pub store: Store,
    /// Each spec that Git has held, oldest first.
    pub specs: Vec<SequenceSpec>,
    pub replicas: Vec<Replica>,
    /// Writes that reach Hub after their sender gave up on them.
    pub in_transit: Vec<(Timestamp, emulator::Request, Sent)>,
    /// The mishaps that the next calls of these names meet.
    pub planned: Vec<(&'static str, Mishap)>,
    /// The HTTP status with which Hub refuses the operator, and until when.
    pub outage: Option<(u16, Timestamp)>,
    pub signal: Signal,
    pub ledger: Ledger,
    pub counts: Counts,
    pub violation: Option<Violation>,
    pub trace: Option<String>,
}

impl State {
    pub fn new(setup: Setup, rng: Rng, traced: bool) -> Self {
        let (switches, timings) = (setup.switches.clone(), setup.timings.clone());
        // The ledger takes each effect as it comes, so the journal can be short.
        let world = emulator::World { switches, timings, journal_limit: 64, ..emulator::World::default() };
        let hub = Hub::new(world, START).unwrap();
        Self {
            rng,
            operator_token: hub.token(DEFAULT_IDENTITY),
            hub,
            store: Store::default(),
            specs: Vec::new(),
            replicas: (0..setup.replicas).map(|_| Replica::default()).collect(),
            in_transit: Vec::new(),
            planned: Vec::new(),
            outage: None,
            signal: Signal::Good,
            ledger: Ledger::new(&setup, START),
            counts: Counts::new(),
            violation: None,
            trace: traced.then(|| format!("{setup:?}\n")),
            setup,
        }
    }

    pub fn now(&self) -> Timestamp {
        self.hub.now()
    }

    /// The host project as it truly is.
    pub fn project(&self) -> &Project {
        self.hub.project(HOST).unwrap()
    }

    pub fn count(&mut self, name: &'static str) {
        *self.counts.entry(name).or_default() += 1;
    }

    pub fn log(&mut self, line: impl FnOnce() -> String) {
        let time = self.now();
        if let Some(trace) = &mut self.trace {
            writeln!(trace, "{} {}", time.strftime("%j %T%.3f"), line()).unwrap();
        }
    }

    /// Counts what a check saw, or keeps the first violation.
    pub fn judge(&mut self, checked: Checked) {
        match checked {
            Ok(seen) => seen.into_iter().for_each(|name| self.count(name)),
            Err(violation) if self.violation.is_none() => {
                self.log(|| format!("VIOLATED {}: {}", violation.check, violation.what));
                self.violation = Some(violation);
            }
            Err(_) => {}
        }
    }

    pub fn up_to(&mut self, most: Duration) -> Duration {
        Duration::from_millis(self.rng.u64(..=most.as_millis() as u64))
    }

    /// Takes what has just happened on Hub into the ledger, and checks it.
    pub fn watch_hub(&mut self) {
        let seen = self.ledger.effects.last().map_or(0, |effect| effect.id);
        let effects = self.hub.journal().effects();
        let new: Vec<_> = effects.range(effects.partition_point(|effect| effect.id <= seen)..).cloned().collect();
        self.ledger.take_moment(self.hub.now(), self.hub.project(HOST).unwrap());
        for effect in new {
            let cause = effect.request.map_or(String::new(), |id| format!(" by #{id}"));
            self.log(|| format!("    hub: {:?}{cause}", effect.change));
            self.judge(checks::effect(&self.ledger, &effect));
            self.ledger.take_effect(effect);
        }
    }

    pub fn put_sequence(&mut self, object: Option<RolloutSequence>) -> Update {
        let update = self.store.put_sequence(object);
        self.broadcast(&update);
        update
    }

    pub fn put_action(&mut self, name: &str, action: Option<RolloutAction>) -> Update {
        let update = self.store.put_action(name, action);
        self.broadcast(&update);
        update
    }

    fn broadcast(&mut self, update: &Update) {
        for index in 0..self.replicas.len() {
            let time = self.now() + self.up_to(self.setup.watch_lag);
            self.replicas[index].cache.show_at(time, update.clone());
        }
    }
}
