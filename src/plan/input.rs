//! What the planner is told.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;

use crate::{
    api::{RolloutAction, RolloutSequence, records::Verb},
    hub::{ClusterSummary, HubError, Operation, Snapshot},
};

pub struct Input<'a> {
    pub object: &'a RolloutSequence,
    /// The actions that name it. Unfinished and recorded ones were read after the object was.
    pub actions: &'a [RolloutAction],
    pub settings: &'a Settings,
    /// What its namespace may use; `None` when the namespace is not served.
    pub grant: Option<&'a Grant>,
    pub observed: &'a Observed,
    pub memory: &'a Memory,
    pub now: Timestamp,
    /// A random number from 0 to 1, for back-off.
    pub jitter: f64,
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub instance: String,
    pub resync: Duration,
    pub poll: Duration,
    pub settle: Duration,
}

#[derive(Clone, Debug, Default)]
pub struct Grant {
    /// Bare ids and numbers; `None` for any project.
    pub projects: Option<Vec<String>>,
    pub providers: Vec<String>,
}

/// The answers to the planner's [`Read`](super::Read)s, and the latest metric readings.
#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub hub: Option<Result<Snapshot, HubError>>,
    pub operations: Option<Result<Vec<Operation>, HubError>>,
    pub clusters: BTreeMap<String, Result<ClusterSummary, HubError>>,
    pub teardown: Option<bool>,
    pub readings: BTreeMap<super::Query, Reading>,
}

/// The result of one PromQL query.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub asked: Timestamp,
    pub answered: Timestamp,
    /// The series' values, or why there are none. The lowest, the highest and any NaN are enough.
    pub values: Result<Vec<f64>, String>,
}

/// What passes hand on without storing it. Losing it costs an early retry or read, and no more.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Memory {
    pub(super) retries: BTreeMap<(Verb, String), Retry>,
    pub(super) failed_reads: u32,
    /// When the present short wait began.
    pub(super) waiting_since: Option<Timestamp>,
    /// When each rollout's clusters were last asked for.
    pub(super) counted: BTreeMap<String, Timestamp>,
    /// When each rollout's current stage was last seen before its soak.
    pub(super) upgrading: BTreeMap<(String, i32), Timestamp>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Retry {
    pub content: String,
    pub sends: u32,
    /// Sends that Hub says it carried out.
    pub successes: u32,
    pub not_before: Timestamp,
}
