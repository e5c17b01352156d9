//! The working state of one planning pass.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use kube::ResourceExt;

use super::{
    Event, Input, Memory, Pace, Plan, Query, Read, Settings, Step, Write, action_outcomes, actions, conditions,
    timing::{self, between},
    verdict::{Verdict, standing},
};
use crate::{
    api::{
        ConditionType, GateStatus, Reason, SequenceSpec, SequenceStatus, Truth, UpgradeType,
        records::{Records, RolloutRecord},
    },
    hub::{HubError, Operation, Rollout, Sequence},
};

/// Failed reads that are not worth a change of status.
const BLIP: u32 = 2;

/// A sequence that exists, and its rollouts, oldest first.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub sequence: &'a Sequence,
    pub rollouts: &'a [Rollout],
}

impl<'a> View<'a> {
    pub fn live(self) -> impl Iterator<Item = &'a Rollout> {
        self.rollouts.iter().filter(|rollout| rollout.is_live())
    }

    pub fn of(self, kind: UpgradeType) -> impl DoubleEndedIterator<Item = &'a Rollout> + Clone {
        self.rollouts.iter().filter(move |rollout| rollout.kind() == Some(kind))
    }

    pub fn rollout(self, id: &str) -> Option<&'a Rollout> {
        self.rollouts.iter().find(|rollout| rollout.id() == id)
    }
}

pub struct Pass<'a> {
    pub input: &'a Input<'a>,
    pub spec: &'a SequenceSpec,
    pub settings: &'a Settings,
    pub now: Timestamp,
    /// The next status, less its records and its three conditions of health.
    pub status: SequenceStatus,
    pub records: Records,
    pub memory: Memory,
    pub write: Option<Write>,
    pub events: Vec<Event>,
    pub queries: Vec<(Query, bool)>,
    /// By rollout and stage.
    pub gates: BTreeMap<(&'a str, i32), GateStatus>,
    /// What each unfinished action waits for, by uid.
    pub action_waits: BTreeMap<String, Verdict>,
    /// Upgrade types that an earlier step of this pass is asking for, with where that stands.
    pub claimed: BTreeMap<UpgradeType, Verdict>,
    pub pace: Pace,
    verdicts: Vec<Verdict>,
    reads: Vec<Read>,
    wake_after: Option<Duration>,
    waiting: bool,
    /// Whether a blip kept Hub from being read, and the conditions stay as they are.
    blip: bool,
}

impl<'a> Pass<'a> {
    pub fn new(input: &'a Input<'a>) -> Self {
        let mut status = input.object.status.clone().unwrap_or_default();
        let mut records = std::mem::take(&mut status.records);
        let mut memory = input.memory.clone();
        if !matches!(input.observed.hub, Some(Err(_))) {
            status.pending_changes.clear();
            records.read_failure = None;
            memory.failed_reads = 0;
        }
        Self {
            input,
            spec: &input.object.spec,
            settings: input.settings,
            now: input.now,
            status,
            records,
            memory,
            write: None,
            events: Vec::new(),
            queries: Vec::new(),
            gates: BTreeMap::new(),
            action_waits: BTreeMap::new(),
            claimed: BTreeMap::new(),
            pace: Pace::AtRest,
            verdicts: Vec::new(),
            reads: Vec::new(),
            wake_after: None,
            waiting: false,
            blip: false,
        }
    }

    pub fn generation(&self) -> i64 {
        self.input.object.metadata.generation.unwrap_or_default()
    }

    /// Whether `--settle` has passed since `time`.
    pub fn settled(&self, time: Timestamp) -> bool {
        between(time, self.now) >= self.settings.settle
    }

    pub fn rollout_record(&mut self, id: &str) -> &mut RolloutRecord {
        self.records.rollouts.entry(id.to_owned()).or_default()
    }

    /// Says that the spec is not reached. The first stall is the one shown, else the first wait.
    pub fn note(&mut self, verdict: Verdict) {
        self.verdicts.push(verdict);
    }

    /// Stalls the object and all its actions.
    pub fn give_up(&mut self, verdict: Verdict) {
        actions::refuse_all(self, verdict.reason, &verdict.message);
        self.note(verdict);
    }

    pub fn pending_change(&mut self, change: String) {
        self.status.pending_changes.push(change);
    }

    pub fn read(&mut self, read: Read) {
        if !self.reads.contains(&read) {
            self.reads.push(read);
        }
    }

    /// The host project's operations, once they have been read.
    pub fn operations(&mut self) -> Option<&'a [Operation]> {
        match &self.input.observed.operations {
            Some(Ok(operations)) => return Some(operations),
            None => self.read(Read::Operations),
            Some(Err(error)) => {
                let previous = self.input.object.status.as_ref().and_then(|status| status.records.read_failure.clone());
                let failure = standing(previous, error, self.now);
                self.note(Verdict::failed("list Hub's operations", &failure, self.now));
                self.records.read_failure = Some(failure);
                self.wait();
            }
        }
        None
    }

    /// Backs off after a failed read, and says so unless it may be a blip.
    pub fn read_failed(&mut self, error: &HubError) -> Verdict {
        self.memory.failed_reads = self.memory.failed_reads.saturating_add(1);
        self.wake_in(timing::back_off(self.memory.failed_reads, error.retry_after, self.input.jitter, self.settings));
        self.pace = Pace::Failing;
        let current = self.status.observed_generation == self.generation();
        let failure = standing(self.records.read_failure.clone(), error, self.now);
        let verdict = Verdict::failed("read the sequence", &failure, self.now);
        self.blip = current && error.kind.is_transient() && self.memory.failed_reads <= BLIP;
        if !self.blip {
            self.records.read_failure = Some(failure);
            self.note(verdict.clone());
        }
        if !current {
            self.status.pending_changes.clear();
            for kind in [ConditionType::Held, ConditionType::RolledOut] {
                if self.status.condition(kind).is_some() {
                    self.set_condition(
                        kind,
                        Truth::Unknown,
                        Reason::NotRead,
                        "Hub has not been read since the spec changed.",
                    );
                }
            }
        }
        verdict
    }

    pub fn set_condition(&mut self, kind: ConditionType, truth: Truth, reason: Reason, message: &str) {
        let stamp = conditions::Stamp { generation: self.generation(), now: self.now };
        stamp.set(&mut self.status.conditions, kind, truth, reason, message);
    }

    /// Looks again shortly: what is awaited may come at any moment.
    pub fn wait(&mut self) {
        self.waiting = true;
    }

    pub fn wake_in(&mut self, delay: Duration) {
        self.wake_after = Some(self.wake_after.map_or(delay, |earlier| earlier.min(delay)));
    }

    pub fn wake_at(&mut self, time: Timestamp) {
        if time > self.now {
            self.wake_in(between(self.now, time));
        }
    }

    pub fn finish(mut self) -> Step {
        // A write does not wait for reads that only later steps, or the report, need.
        if self.write.is_none() && !self.reads.is_empty() {
            return Step::Read(self.reads);
        }
        let actions = action_outcomes::changes(&mut self);
        let wake_after = self.next_look().min(actions.next_deletion.unwrap_or(Duration::MAX));
        if !self.blip {
            self.judge();
        }
        self.records.rollouts.retain(|_, record| *record != RolloutRecord::default());
        let Self { mut status, records, memory, write, events, queries, pace, .. } = self;
        status.records = records;
        Step::Act(Box::new(Plan { status, write, actions, events, queries, memory, wake_after, pace }))
    }

    fn judge(&mut self) {
        let verdict = self.verdicts.iter().find(|verdict| verdict.stalled).or(self.verdicts.first());
        let stalled_for = self.status.condition(ConditionType::Stalled).filter(|c| c.is_true()).map(|c| c.reason);
        if let Some(verdict) = verdict.filter(|verdict| verdict.stalled && stalled_for != Some(verdict.reason)) {
            self.events.push(Event::warning(verdict.reason, &verdict.message));
        }
        let stamp = conditions::Stamp { generation: self.generation(), now: self.now };
        stamp.set_health(
            &mut self.status.conditions,
            verdict.map_or(Ok((Reason::InSync, "Hub matches the spec.")), Err),
        );
        self.status.observed_generation = stamp.generation;
    }

    fn next_look(&mut self) -> Duration {
        let since = self.memory.waiting_since.filter(|_| self.write.is_none()).unwrap_or(self.now);
        self.memory.waiting_since = self.waiting.then_some(since);
        if self.waiting {
            self.wake_in(timing::soon(between(since, self.now), self.settings));
        }
        let on_guard = self.spec.pause_rollouts || !self.spec.blocked_versions.is_empty();
        let live = self.status.rollouts.iter().any(|rollout| rollout.is_live());
        // A failed read has its own back-off, which the poll must not cut short.
        if self.memory.failed_reads > 0 {
            return self.wake_after.unwrap_or(self.settings.resync);
        }
        if live || on_guard {
            self.wake_in(self.settings.poll);
        }
        if self.wake_after.is_some() && self.pace == Pace::AtRest {
            self.pace = Pace::Active;
        }
        let object = self.input.object;
        let key = format!("{}/{}", object.namespace().unwrap_or_default(), object.name_any());
        timing::until_resync(&key, self.now, self.settings).min(self.wake_after.unwrap_or(Duration::MAX))
    }
}
