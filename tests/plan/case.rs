//! One object and one Hub, which change only when a test says so.

use std::collections::BTreeMap;

use jiff::Timestamp;
use rollseq::{
    api::{ConditionType, FINALIZER, OUTCOME_ANNOTATION, RolloutAction, RolloutSequence, SequenceStatus, duration},
    hub::{HubError, Mutation, Snapshot},
    plan::{self, Event, Grant, Input, Memory, Observed, Plan, Query, Read, Reading, Settings, Step, Write},
};
use serde_json::from_value;

pub use crate::fixtures::*;
use crate::invariants;

#[derive(Clone)]
pub struct Case {
    pub object: RolloutSequence,
    pub actions: Vec<RolloutAction>,
    pub grant: Option<Grant>,
    pub sequence: Option<Value>,
    pub rollouts: Vec<Rollout>,
    pub operations: Vec<Value>,
    /// `membershipStates`, by rollout.
    pub clusters: BTreeMap<String, Value>,
    pub read_error: Option<HubError>,
    pub teardown: bool,
    pub readings: BTreeMap<Query, Reading>,
    pub now: Timestamp,
    /// Of the last [`Case::plan`].
    pub reads: Vec<Read>,
    pub events: Vec<Event>,
    pub last: Option<Plan>,
    memory: Memory,
}

pub fn settings() -> Settings {
    let [resync, poll, settle] = ["5m", "30s", "10m"].map(|text| duration::parse(text).unwrap());
    Settings { instance: "default".into(), resync, poll, settle }
}

impl Case {
    /// An object that has not been seen yet, and a Hub that equals it.
    pub fn new() -> Self {
        let metadata = json!({"name": "main", "namespace": "ops", "generation": 1});
        Self {
            object: from_value(json!({"metadata": metadata, "spec": spec()})).unwrap(),
            actions: Vec::new(),
            grant: Some(Grant { projects: None, providers: vec!["prom".into()] }),
            sequence: Some(sequence()),
            rollouts: Vec::new(),
            operations: Vec::new(),
            clusters: BTreeMap::new(),
            read_error: None,
            teardown: false,
            readings: BTreeMap::new(),
            now: NOW.parse().unwrap(),
            reads: Vec::new(),
            events: Vec::new(),
            last: None,
            memory: Memory::default(),
        }
    }

    pub fn spec(&mut self, patch: Value) -> &mut Self {
        self.object.spec = from_value(merged(json!(self.object.spec), patch)).unwrap();
        *self.object.metadata.generation.as_mut().unwrap() += 1;
        self
    }

    pub fn hub(&mut self, patch: Value) -> &mut Self {
        merge(self.sequence.get_or_insert_with(sequence), &patch);
        self
    }

    pub fn no_sequence(&mut self) -> &mut Self {
        self.sequence = None;
        self
    }

    /// Oldest first.
    pub fn listing(&mut self, rollouts: impl Into<Vec<Rollout>>) -> &mut Self {
        self.rollouts = rollouts.into();
        self
    }

    /// Adds an action that expires in an hour.
    pub fn act(&mut self, name: &str, spec: Value) -> &mut Self {
        let defaults = json!({"sequence": "main", "expiresAt": self.now + duration::HOUR});
        let metadata =
            json!({"name": name, "uid": format!("uid-{name}"), "generation": 1, "creationTimestamp": self.now});
        self.actions.push(from_value(json!({"metadata": metadata, "spec": merged(defaults, spec)})).unwrap());
        self
    }

    pub fn after(&mut self, time: &str) -> &mut Self {
        self.now += duration::parse(time).unwrap();
        self
    }

    pub fn restart(&mut self) -> &mut Self {
        self.memory = Memory::default();
        self.readings.clear();
        self
    }

    pub fn restore_without_status(&mut self) -> &mut Self {
        self.object.status = None;
        self.actions.iter_mut().for_each(|action| action.status = None);
        self.restart()
    }

    pub fn delete(&mut self) -> &mut Self {
        self.object.metadata.deletion_timestamp = from_value(json!(NOW)).unwrap();
        self
    }

    /// Plans and stores the status. Says what is written to Hub, or else `READY/Reason` and so on.
    #[track_caller]
    pub fn plan(&mut self) -> String {
        (self.reads, self.events) = (Vec::new(), Vec::new());
        let Some(plan) = self.pass() else { return "released".into() };
        let mut again = self.clone();
        if !plan.actions.updates.is_empty() && plan.write.is_none() {
            again.pass();
        }
        let before = again.object.status.clone();
        let second = again.pass().unwrap();
        match &plan.write {
            Some(write) => {
                assert_ne!(second.write.map(|write| write.mutation).as_ref(), Some(&write.mutation), "planned twice")
            }
            // A failed read is counted, so a second one may be reported where the first was not.
            None if self.read_error.is_some() => {}
            None => assert_eq!(
                (again.object.status, second.write, second.events),
                (before, None, Vec::new()),
                "planning again"
            ),
        }
        let said = plan.write.as_ref().map_or_else(|| self.health(), describe);
        self.last = Some(plan);
        said
    }

    #[track_caller]
    pub fn expect(&mut self, expected: &str) -> &mut Self {
        let planned = self.plan();
        assert_eq!(planned, expected, "{:#?}", self.object.status);
        self
    }

    /// Whether this write comes within two passes, when the first only learns what to read.
    pub fn settles_on(&mut self, write: &str) -> bool {
        (0..2).any(|_| self.pass().and_then(|plan| plan.write).is_some_and(|planned| describe(&planned) == write))
    }

    #[track_caller]
    fn pass(&mut self) -> Option<Plan> {
        let mut observed = Observed { readings: self.readings.clone(), ..Observed::default() };
        let plan = loop {
            let Self { object, actions, memory, now, .. } = &*self;
            let (settings, grant) = (&settings(), self.grant.as_ref());
            match plan::plan(&Input {
                object,
                actions,
                settings,
                grant,
                observed: &observed,
                memory,
                now: *now,
                jitter: 0.0,
            }) {
                Step::Read(reads) => reads.into_iter().for_each(|read| self.answer(read, &mut observed)),
                Step::Finalizer(false) if self.object.metadata.deletion_timestamp.is_some() => return None,
                Step::Finalizer(hold) => self.object.metadata.finalizers = hold.then(|| vec![FINALIZER.into()]),
                Step::Act(plan) => break *plan,
            }
        };
        invariants::check(&self.object, &plan.status);
        (self.object.status, self.memory) = (Some(plan.status.clone()), plan.memory.clone());
        self.events.extend(plan.events.clone());
        for update in &plan.actions.updates {
            let action =
                self.actions.iter_mut().find(|action| action.metadata.name.as_ref() == Some(&update.name)).unwrap();
            action.status = Some(update.status.clone());
            action.metadata.annotations =
                update.annotation.map(|outcome| [(OUTCOME_ANNOTATION.into(), outcome.into())].into());
        }
        Some(plan)
    }

    fn answer(&mut self, read: Read, observed: &mut Observed) {
        let all = || from_value::<Vec<rollseq::hub::Operation>>(json!(self.operations)).unwrap();
        match &read {
            Read::Hub { operations } => {
                let asked = all().into_iter().filter(|operation| operations.iter().any(|id| id == operation.id()));
                let snapshot = Snapshot {
                    sequence: self.sequence.clone().map(|sequence| from_value(sequence).unwrap()),
                    rollouts: self.rollouts.iter().map(|rollout| from_value(rollout.0.clone()).unwrap()).collect(),
                    operations: asked.map(|operation| (operation.id().to_owned(), Ok(operation))).collect(),
                };
                observed.hub = Some(self.read_error.clone().map_or(Ok(snapshot), Err));
            }
            Read::Operations => observed.operations = Some(Ok(all())),
            Read::Clusters(id) => {
                let states = self.clusters.get(id).cloned().unwrap_or(json!({}));
                assert!(observed.clusters.insert(id.clone(), Ok(from_value(states).unwrap())).is_none(), "read twice");
            }
            Read::Teardown => observed.teardown = Some(self.teardown),
        }
        self.reads.push(read);
    }

    pub fn write(&self) -> &Write {
        self.last.as_ref().and_then(|plan| plan.write.as_ref()).expect("the last plan has a write")
    }

    /// Puts an operation on Hub that nothing in status names.
    pub fn operation(&mut self, verb: &str, target: &str, done: bool) -> &mut Self {
        let metadata =
            json!({"verb": verb, "target": format!("projects/host/locations/global/{target}"), "createTime": self.now});
        self.operations.push(json!({"name": format!("operations/op-{}", self.operations.len()), "metadata": metadata}));
        if done { self.ends(json!({})) } else { self }
    }

    /// Hub accepts the write, and its operation runs.
    pub fn accepted(&mut self) -> &mut Self {
        let Write { verb, subject, mutation, .. } = self.write().clone();
        let on_sequence = subject.is_empty() || matches!(mutation, Mutation::Upgrade(_));
        let target = if on_sequence { "rolloutSequences/main".into() } else { format!("rollouts/{subject}") };
        self.operation(&verb.to_string().to_lowercase(), &target, false);
        self.reply(Ok(from_value(self.operations.last().unwrap().clone()).unwrap()))
    }

    /// The newest operation ends, with these fields.
    pub fn ends(&mut self, patch: Value) -> &mut Self {
        merge(
            self.operations.last_mut().unwrap(),
            &merged(json!({"done": true, "metadata": {"endTime": self.now}}), patch),
        );
        self
    }

    pub fn succeeds(&mut self) -> &mut Self {
        self.accepted().ends(json!({}))
    }

    pub fn fails(&mut self, error: HubError) -> &mut Self {
        self.reply(Err(error))
    }

    fn reply(&mut self, reply: Result<rollseq::hub::Operation, HubError>) -> &mut Self {
        let (status, write) = (self.status().clone(), self.write().clone());
        let answer = plan::answer(&status, &write, &reply, &mut self.memory, &settings(), self.now).unwrap();
        self.events.extend(answer.event.clone());
        self.object.status = Some(answer.put_into(status));
        self
    }

    pub fn status(&self) -> &SequenceStatus {
        self.object.status.as_ref().unwrap()
    }

    pub fn health(&self) -> String {
        let holds = self.status().conditions.iter().find(|condition| condition.is_true()).unwrap();
        format!("{}/{}", holds.kind, holds.reason)
    }

    /// As `True/Reason`.
    pub fn condition(&self, kind: ConditionType) -> String {
        self.status()
            .condition(kind)
            .map_or("absent".into(), |condition| format!("{:?}/{}", condition.status, condition.reason))
    }

    #[track_caller]
    pub fn says(&mut self, words: &str) -> &mut Self {
        let message = &self.status().condition(ConditionType::Ready).unwrap().message;
        assert!(message.contains(words), "{message:?} lacks {words:?}");
        self
    }

    /// As `Ready/Done`, or `open`.
    pub fn outcome(&self, name: &str) -> String {
        let action = self.actions.iter().find(|action| action.metadata.name.as_deref() == Some(name)).unwrap();
        action.outcome().map_or("open".into(), |condition| format!("{}/{}", condition.kind, condition.reason))
    }
}

fn describe(write: &Write) -> String {
    match &write.mutation {
        Mutation::Create(_) => "create".into(),
        Mutation::Update { mask, .. } => format!("update {}", mask.join(",")),
        Mutation::Delete => "delete".into(),
        Mutation::Upgrade(request) => {
            format!("{} {} {}", if request.force { "force" } else { "upgrade" }, request.upgrade_type, request.version)
        }
        Mutation::Cancel { rollout } => format!("cancel {rollout}"),
        Mutation::Pause { rollout } => format!("pause {rollout}"),
        Mutation::Resume { rollout } => format!("resume {rollout}"),
        Mutation::ForceCompleteStage { rollout, stage } => format!("complete {rollout} {stage}"),
    }
}

pub const READY: &str = "Ready/InSync";

/// A case whose control plane minimum is 1.35.
pub fn raised() -> Case {
    let mut case = Case::new();
    case.spec(json!({"minControlPlaneVersion": "1.35"}));
    case
}

pub const UPGRADE: &str = "upgrade CONTROL_PLANE 1.35";
pub const REQUESTING: &str = "Reconciling/RequestingUpgrade";
