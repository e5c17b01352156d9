//! The record that checks are made from: Hub's true states, what was asked of the operator, and
//! what it sent.

use std::{collections::BTreeSet, ops::Range, rc::Rc, sync::Arc, time::Duration};

use jiff::Timestamp;
use rollseq::{
    api::{ActionSpec, ExitGate, Reason, RolloutSequence, SequenceSpec, records},
    emulator::{self, Change, Component, Effect, Project, Rollout, Sequence, Switches, Verb},
    plan::Reading,
};
use serde_json::Value;

use crate::{
    model::{self, Mark},
    state::{SETTLE, Setup, State},
};

/// Hub as it truly was, from a time until the next moment's.
#[derive(Default)]
pub struct Moment {
    pub time: Timestamp,
    pub sequence: Option<Arc<Sequence>>,
    /// Those of this sequence, oldest first.
    pub rollouts: Vec<Arc<Rollout>>,
}

impl Moment {
    pub fn rollout(&self, id: &str) -> Option<&Rollout> {
        self.rollouts.iter().find(|rollout| rollout.id == id).map(|rollout| &**rollout)
    }

    pub fn live(&self) -> impl Iterator<Item = &Rollout> {
        self.rollouts.iter().filter(|rollout| rollout.is_active()).map(|rollout| &**rollout)
    }
}

/// What one pass has to go on.
#[derive(Clone, Default)]
pub struct Knowledge {
    pub began: Timestamp,
    /// Whether Hub answered its reads, if it made any.
    pub read_hub: Option<bool>,
    /// The object, once the API server has confirmed that the pass holds the newest.
    pub object: Option<Rc<RolloutSequence>>,
    pub reading: Option<Reading>,
}

/// A write that the operator sent to Hub.
#[derive(Clone)]
pub struct Sent {
    /// Its id in Hub's journal and Hub's answer, once it has arrived.
    pub id: u64,
    pub status: u16,
    pub time: Timestamp,
    pub verb: Verb,
    /// Empty for a write to the sequence.
    pub rollout: String,
    pub mask: String,
    pub body: Value,
    /// The object as it truly was when the pass recorded the write or, if it did not, at the send.
    pub object: Option<Rc<RolloutSequence>>,
    pub teardown: bool,
    pub pass: Knowledge,
    pub gates: Vec<Option<Gate>>,
}

impl Sent {
    pub fn new(state: &State, replica: usize, request: &emulator::Request) -> Self {
        let (resource, custom) = request.path.rsplit_once(':').unwrap_or((&request.path, ""));
        let verb = match (request.method.as_str(), custom) {
            ("PATCH", _) => Verb::Update,
            ("DELETE", _) => Verb::Delete,
            (_, "") => Verb::Create,
            (_, custom) => serde_json::from_value(custom.into()).unwrap(),
        };
        let pass = state.replicas[replica].knowledge.clone();
        Self {
            id: 0,
            status: 0,
            time: state.now(),
            verb,
            rollout: resource.split_once("/rollouts/").map_or("", |(_, id)| id).into(),
            mask: request.query.iter().find(|(key, _)| key == "updateMask").map_or("", |(_, mask)| mask).into(),
            body: request.body.clone().unwrap_or_default(),
            object: pass.object.clone().or(state.store.objects.sequence.clone()),
            teardown: state.store.teardown,
            pass,
            gates: state.ledger.gates.clone(),
        }
    }

    pub fn spec(&self) -> &SequenceSpec {
        &self.object.as_ref().unwrap().spec
    }

    pub fn uid(&self) -> Option<&str> {
        self.object.as_ref()?.metadata.uid.as_deref()
    }

    pub fn component(&self) -> Component {
        serde_json::from_value(self.body["upgradeType"].clone()).unwrap()
    }

    pub fn version(&self) -> &str {
        self.body["version"].as_str().unwrap()
    }

    pub fn has(&self, flag: &str) -> bool {
        self.body[flag] == true
    }

    /// See [`crate::fixtures::upgrade_action`].
    pub fn is_for_action(&self) -> bool {
        self.has("ignoreMaintenancePolicies")
    }
}

pub struct Asked {
    pub name: String,
    pub spec: ActionSpec,
    pub created: Timestamp,
    /// When it first got an outcome, which, and whether it was carried out.
    pub ended: Option<(Timestamp, Reason, bool)>,
}

/// A gate that the operator has seen on a stage that Hub has.
#[derive(Clone)]
pub struct Gate {
    pub gate: ExitGate,
    pub soak: Duration,
    pub since: Timestamp,
}

#[derive(Default)]
pub struct Ledger {
    pub now: Timestamp,
    pub switches: Switches,
    pub poll: Duration,
    /// The most that Hub's reads lag.
    pub lag: Duration,
    /// The longest that an undisturbed operator takes to see something and answer it.
    pub reaction: Duration,
    pub moments: Vec<Moment>,
    pub effects: Vec<Effect>,
    /// Every write as it left, and those that arrived.
    pub attempts: Vec<Sent>,
    pub writes: Vec<Sent>,
    pub actions: Vec<Asked>,
    /// The object's uid, and since when it has had it. What a status recorded goes with its uid.
    pub uid: Option<String>,
    pub uid_since: Timestamp,
    /// The sequences that ever bore our mark, by serial.
    pub marked: BTreeSet<u64>,
    /// By Hub's stage.
    pub gates: Vec<Option<Gate>>,
    pub had_gates: bool,
    /// Each time that status showed a check at its failure limit, with the rollout.
    pub failed_checks: Vec<(Timestamp, String)>,
    /// Each time that status recorded a pause, which a crash may keep from being sent.
    pub intended_pauses: Vec<(Timestamp, String)>,
    /// Each pause that a person asked Hub for.
    pub persons_pauses: Vec<(Timestamp, String)>,
    /// Since when metrics have not been good.
    pub failing_since: Option<Timestamp>,
    /// Until when a mishap, an outage or a crash disturbed the operator.
    pub troubled: Timestamp,
    pub downtimes: Vec<Range<Timestamp>>,
    /// When Hub or Kubernetes last changed.
    pub stirred: Timestamp,
}

fn sets_stages(change: &Change) -> bool {
    matches!(change, Change::SequenceEdited { restaged: true, .. } | Change::SequenceCreated { .. })
}

impl Ledger {
    pub fn new(setup: &Setup, now: Timestamp) -> Self {
        Self {
            now,
            switches: setup.switches.clone(),
            poll: setup.poll,
            lag: setup.timings.sequence_read_delay.max(setup.timings.rollout_read_delay),
            reaction: setup.resync().mul_f64(1.05) + 2 * SETTLE,
            moments: vec![Moment::default()],
            ..Self::default()
        }
    }

    pub fn truth(&self) -> &Moment {
        self.moments.last().unwrap()
    }

    /// What happened from this time on, a pass may not have seen.
    pub fn blind_since(&self, pass: &Knowledge) -> Timestamp {
        pass.began - self.lag
    }

    /// Every state that Hub has been in since a time.
    pub fn since(&self, time: Timestamp) -> &[Moment] {
        &self.moments[self.moments.partition_point(|moment| moment.time < time) - 1..]
    }

    /// The states that a pass may have read.
    pub fn readable(&self, pass: &Knowledge) -> &[Moment] {
        self.since(self.blind_since(pass))
    }

    /// The operator's write that had this effect, if one did.
    pub fn cause(&self, effect: &Effect) -> Option<&Sent> {
        self.writes.iter().rfind(|sent| Some(sent.id) == effect.request)
    }

    pub fn creation(&self, id: &str) -> Option<&Effect> {
        let makes = |change: &Change| matches!(change, Change::RolloutCreated { rollout, .. } if rollout == id);
        self.effects.iter().rfind(|effect| makes(&effect.change))
    }

    /// Whether the sender of a write could not have known of an effect: someone else had it, too
    /// late to be read. The operator before a restore counts as someone else.
    pub fn is_unseen(&self, effect: &Effect, by: &Sent) -> bool {
        effect.time >= self.blind_since(&by.pass) && self.cause(effect).is_none_or(|cause| cause.uid() != by.uid())
    }

    /// Whether Hub still lists the rollout at this time.
    pub fn is_listed(&self, rollout: &Rollout, time: Timestamp) -> bool {
        rollout.end_time().zip(self.switches.finished_rollouts_kept).is_none_or(|(end, kept)| time < end + kept)
    }

    /// The actions that a pass may still have been carrying out.
    pub fn open_actions(&self, sent: &Sent) -> impl Iterator<Item = &Asked> {
        let open = |action: &&Asked| {
            action.created <= sent.time && action.ended.is_none_or(|(end, ..)| end >= sent.pass.began)
        };
        self.actions.iter().filter(open)
    }

    /// Whether a sequence is, or may still be taken for, ours.
    pub fn may_own(&self, sequence: &Sequence) -> bool {
        self.marked.contains(&sequence.serial) && model::mark(sequence) != Mark::Foreign
    }

    /// Whether status surely recorded a write. A repeat after a lasting refusal goes unrecorded, and
    /// then its reply may be lost.
    pub fn is_remembered(&self, sent: &Sent) -> bool {
        let refused = |it: &Sent| it.verb == sent.verb && it.id < sent.id && (400..500).contains(&it.status);
        sent.uid() == self.uid.as_deref() && !(self.troubled > sent.time && self.writes.iter().any(refused))
    }

    /// Without Hub's echo of our own write, a project's id cannot be told from its number.
    pub fn lacks_echo(&self) -> bool {
        let author = self.effects.iter().rfind(|effect| sets_stages(&effect.change)).and_then(|it| self.cause(it));
        self.switches.projects_as_numbers && !author.is_some_and(|sent| self.is_remembered(sent))
    }

    pub fn trouble_until(&mut self, time: Timestamp) {
        self.troubled = self.troubled.max(time);
    }

    pub fn take_moment(&mut self, time: Timestamp, project: &Project) {
        let serial = project.sequence.as_ref().map(|sequence| sequence.serial);
        let rollouts = project.rollouts.iter().filter(|rollout| Some(rollout.sequence_serial) == serial).cloned();
        self.marked.extend(project.sequence.iter().filter(|it| model::mark(it) == Mark::Ours).map(|it| it.serial));
        self.moments.push(Moment { time, sequence: project.sequence.clone(), rollouts: rollouts.collect() });
    }

    pub fn take_effect(&mut self, effect: Effect) {
        if matches!(effect.change, Change::SequenceEdited { restaged: true, .. } | Change::SequenceDeleted { .. }) {
            self.gates.clear();
        }
        self.stirred = effect.time;
        self.effects.push(effect);
    }

    /// `None` once the object is being deleted.
    pub fn take_spec(&mut self, object: Option<&RolloutSequence>) {
        let uid = object.and_then(|object| object.metadata.uid.clone());
        if self.uid != uid {
            (self.uid, self.uid_since) = (uid, self.now);
            self.gates.clear();
            self.failed_checks.clear();
        }
        if object.is_some_and(|object| object.spec.observe_only) {
            self.gates.clear();
        }
    }

    pub fn take_action(&mut self, name: &str, spec: &ActionSpec) {
        self.actions.push(Asked { name: name.into(), spec: spec.clone(), created: self.now, ended: None });
    }

    pub fn end_action(&mut self, name: &str, reason: Reason, done: bool) {
        let action = self.actions.iter_mut().find(|action| action.name == name).unwrap();
        action.ended.get_or_insert((self.now, reason, done));
    }

    pub fn take_status(&mut self, pass: &Knowledge, object: &RolloutSequence) {
        if pass.read_hub != Some(true) || object.metadata.uid != self.uid {
            return;
        }
        self.gates = self.gates_in_force(pass, &object.spec);
        let writes = object.status.iter().flat_map(|status| &status.records.writes);
        let pauses = writes.filter(|write| write.verb == records::Verb::Pause && write.time >= pass.began);
        self.intended_pauses.extend(pauses.map(|write| (write.time, write.subject.clone())));
        for rollout in object.status.iter().flat_map(|status| &status.rollouts) {
            let mut checks = rollout.stages.iter().flat_map(|stage| &stage.gate).flat_map(|gate| &gate.checks);
            if checks.any(|check| check.breaches >= 2) {
                self.failed_checks.push((self.now, rollout.id.clone()));
            }
        }
    }

    /// A gate follows its stage's projects and selector, and stays until the edit that removes it lands.
    fn gates_in_force(&self, pass: &Knowledge, spec: &SequenceSpec) -> Vec<Option<Gate>> {
        let since = self.blind_since(pass);
        let mut recent = self.effects.iter().rev().take_while(|effect| effect.time >= since);
        let ours = |moment: &Moment| moment.sequence.as_ref().is_some_and(|it| model::mark(it) == Mark::Ours);
        if spec.observe_only || recent.any(|it| sets_stages(&it.change)) || !self.since(since).iter().all(ours) {
            return Vec::new();
        }
        if !model::is_valid(spec) {
            return self.gates.clone();
        }
        let sequence = self.truth().sequence.as_ref().unwrap();
        let (on_hub, landed) = (&sequence.spec.stages, model::same_stages(spec, sequence));
        if !landed && self.lacks_echo() {
            return Vec::new();
        }
        let in_force = |(index, its): (usize, &emulator::Stage)| {
            let earlier: Option<Gate> = self.gates.get(index).cloned().flatten();
            let declared = spec.stages.iter().find(|ours| model::same_stage(ours, its));
            match declared.and_then(|stage| Some((stage.exit_gate.clone()?, model::duration(&stage.soak_duration)))) {
                Some((gate, soak)) => {
                    let since = earlier.filter(|old| old.gate == gate).map_or(self.now, |old| old.since);
                    Some(Gate { gate, soak, since })
                }
                None => earlier.filter(|_| !landed),
            }
        };
        on_hub[..on_hub.len() - 1].iter().enumerate().map(in_force).collect()
    }
}
