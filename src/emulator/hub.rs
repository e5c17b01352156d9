//! The state machine, and how time moves in it.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use jiff::Timestamp;

use super::{
    access::Access,
    fault::Faults,
    fleet::{Cluster, Project},
    journal::{Change, Journal},
    sequence::Sequence,
    settings::{Switches, Timings},
    version::{Channels, Version},
    world::World,
};

/// The year 9000: time stops here, well before sums of times overflow.
const END_OF_TIME: Timestamp = Timestamp::constant(221_845_392_000, 0);

/// GKE Hub. The same calls in the same order always give the same replies.
///
/// Inside, a `host` or `project` is a position in `projects`.
#[derive(Clone, Debug)]
pub struct Hub {
    pub(super) now: Timestamp,
    pub(super) timings: Timings,
    pub(super) switches: Switches,
    pub(super) projects: Vec<Project>,
    /// By id and by number.
    pub(super) project_names: HashMap<String, usize>,
    pub(super) clusters: Vec<Cluster>,
    pub(super) channels: Channels,
    pub(super) bad_versions: BTreeSet<Version>,
    pub(super) access: Access,
    pub(super) faults: Faults,
    pub(super) journal: Journal,
    /// The request whose work is being carried out.
    pub(super) cause: Option<u64>,
    /// When each host project next changes by itself.
    wakes: BTreeSet<(Timestamp, usize)>,
    serial: u64,
}

impl Hub {
    pub fn new(world: World, now: Timestamp) -> Result<Self, String> {
        let mut hub = Self {
            now,
            timings: world.timings,
            switches: world.switches,
            projects: Vec::new(),
            project_names: HashMap::new(),
            clusters: Vec::new(),
            channels: world.channels,
            bad_versions: world.bad_versions,
            access: Access::new(world.identities),
            faults: Faults::default(),
            journal: Journal::new(world.journal_limit, world.journal_replies),
            cause: None,
            wakes: BTreeSet::new(),
            serial: 0,
        };
        hub.set_quota(world.quota);
        hub.add_projects(&world.projects)?;
        Ok(hub)
    }

    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// When Hub next changes by itself, if ever. The end of a late read is not a change.
    pub fn next_event(&self) -> Option<Timestamp> {
        self.wakes.first().map(|&(time, _)| time)
    }

    /// Runs each event up to `time` at its own moment. Time never goes back.
    pub fn advance_to(&mut self, time: Timestamp) {
        let time = time.min(END_OF_TIME);
        while let Some(&(due, host)) = self.wakes.first().filter(|(due, _)| *due <= time) {
            self.now = self.now.max(due);
            self.settle(host);
        }
        self.now = self.now.max(time);
    }

    pub fn projects(&self) -> &[Project] {
        &self.projects
    }

    /// A project by id or number, as it truly is: no read delay applies.
    pub fn project(&self, name: &str) -> Option<&Project> {
        self.find(name).map(|project| &self.projects[project])
    }

    pub fn clusters(&self) -> &[Cluster] {
        &self.clusters
    }

    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    pub fn timings(&self) -> &Timings {
        &self.timings
    }

    /// What is already under way keeps its time.
    pub fn set_timings(&mut self, timings: Timings) {
        self.timings = timings;
    }

    pub fn switches(&self) -> &Switches {
        &self.switches
    }

    pub fn set_switches(&mut self, switches: Switches) {
        self.switches = switches;
        for (_, host) in self.wakes.clone() {
            self.settle(host);
        }
    }

    /// Does all that is due in a host project now, and books its next event.
    pub(super) fn settle(&mut self, host: usize) {
        while self.finish_initializing(host)
            || self.finish_operation(host)
            || self.step_rollouts(host)
            || self.start_automatic_rollout(host)
        {}
        let project = &mut self.projects[host];
        let operations = project.pending.iter().map(|pending| pending.due);
        let ready = project.sequence.as_ref().and_then(|s| s.ready_at);
        let rollouts = project.rollouts.iter().filter_map(|r| r.next_event());
        let wake = operations.chain(ready).chain(rollouts).min();
        if let Some(old) = std::mem::replace(&mut project.wake, wake) {
            self.wakes.remove(&(old, host));
        }
        self.wakes.extend(wake.map(|time| (time, host)));
    }

    pub(super) fn find(&self, name: &str) -> Option<usize> {
        self.project_names.get(name).copied()
    }

    pub(super) fn require(&self, name: &str) -> Result<usize, String> {
        self.find(name).ok_or_else(|| format!("there is no project {name:?}"))
    }

    pub(super) fn sequence_mut(&mut self, host: usize) -> Option<&mut Sequence> {
        self.projects[host].sequence.as_mut().map(Arc::make_mut)
    }

    pub(super) fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub(super) fn record(&mut self, host: usize, change: Change) {
        let project = self.projects[host].id.clone();
        self.journal.effect(self.now, project, self.cause, change);
    }
}

/// Makes a serial look random. No two serials give the same result, nor the same low bits while
/// they fit in them.
pub fn scramble(serial: u64) -> u64 {
    serial.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
