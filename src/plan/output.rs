//! What the planner decides.

use std::time::Duration;

use crate::{
    api::{ActionStatus, SequenceStatus, records::Verb},
    hub::Mutation,
};

#[derive(Clone, Debug)]
pub enum Step {
    /// Read these, and plan again.
    Read(Vec<Read>),
    /// Add the finalizer (`true`) or remove it, and plan again.
    Finalizer(bool),
    Act(Box<Plan>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Read {
    /// The sequence, its rollouts, and these operations.
    Hub { operations: Vec<String> },
    /// Every operation of the host project.
    Operations,
    /// A rollout's clusters.
    Clusters(String),
    /// Whether the CRD or the object's namespace is being removed.
    Teardown,
}

#[derive(Clone, Debug)]
pub struct Plan {
    /// To be stored first, under the object's resourceVersion. If that fails, nothing else is done.
    pub status: SequenceStatus,
    pub write: Option<Write>,
    pub actions: ActionChanges,
    pub events: Vec<Event>,
    /// The queries whose readings are in use, each with whether to run it now.
    pub queries: Vec<(Query, bool)>,
    pub memory: super::Memory,
    pub wake_after: Duration,
    pub pace: Pace,
}

/// How much the next look matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    AtRest,
    Active,
    Failing,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Write {
    pub mutation: Mutation,
    pub verb: Verb,
    pub subject: String,
    /// What it does, as an order: "pause rollout r1".
    pub summary: String,
    /// The rollouts that it cancels.
    pub cancels: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ActionChanges {
    pub updates: Vec<ActionUpdate>,
    /// Names of finished actions that have been kept long enough.
    pub delete: Vec<String>,
    /// When the next one will have been.
    pub next_deletion: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ActionUpdate {
    pub name: String,
    /// The outcome annotation, to be set before the status.
    pub annotation: Option<&'static str>,
    pub status: ActionStatus,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub warning: bool,
    pub reason: String,
    pub note: String,
}

impl Event {
    pub fn normal(reason: impl ToString, note: impl Into<String>) -> Self {
        Self { warning: false, reason: reason.to_string(), note: note.into() }
    }

    pub fn warning(reason: impl ToString, note: impl Into<String>) -> Self {
        Self { warning: true, ..Self::normal(reason, note) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Query {
    pub provider: String,
    pub promql: String,
    pub interval: Duration,
}
