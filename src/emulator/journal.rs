//! What Hub was asked, and what came of it.

use std::collections::{BTreeMap, VecDeque};

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::{
    request::Verb,
    rollout::{CancelReason, Component, Intent, Pause, Trigger},
    version::Version,
};

/// Keeps the newest requests and effects. Its counters forget nothing.
#[derive(Clone, Debug, Default)]
pub struct Journal {
    limit: usize,
    pub(super) keeps_replies: bool,
    requests: VecDeque<RequestRecord>,
    effects: VecDeque<Effect>,
    last_id: u64,
    total: Counters,
    by_project: BTreeMap<String, Counters>,
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Counters {
    /// Of Hub itself: requests for credentials are only in `verbs`.
    pub reads: u64,
    /// Refused ones too.
    pub writes: u64,
    pub reply_bytes: u64,
    pub effects: u64,
    pub verbs: BTreeMap<Verb, u64>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RequestRecord {
    /// Requests and effects share one rising series of ids.
    pub id: u64,
    pub time: Timestamp,
    pub wall_time: Option<Timestamp>,
    pub caller: Option<String>,
    pub verb: Verb,
    /// The host project's id, however the request spelled it.
    pub project: Option<String>,
    pub method: String,
    pub path: String,
    pub query: Vec<(String, String)>,
    pub body: Option<Value>,
    /// 0 when a fault lost the request before Hub answered it.
    pub status: u16,
    pub reply_bytes: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply: Option<Value>,
    /// The id of the fault that hit it.
    pub fault: Option<u64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Effect {
    pub id: u64,
    pub time: Timestamp,
    pub project: String,
    /// The request that asked for it. None when GKE or the clock did.
    pub request: Option<u64>,
    #[serde(flatten)]
    pub change: Change,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Change {
    SequenceCreated {
        sequence: String,
    },
    SequenceEdited {
        sequence: String,
        /// Whether stages, their projects or their selectors changed.
        restaged: bool,
    },
    SequenceDeleted {
        sequence: String,
    },
    RolloutCreated {
        rollout: String,
        component: Component,
        version: Version,
        intent: Intent,
        trigger: Trigger,
    },
    RolloutPaused {
        rollout: String,
        reason: Pause,
    },
    RolloutResumed {
        rollout: String,
        was: Pause,
    },
    RolloutCancelled {
        rollout: String,
        reason: CancelReason,
    },
    RolloutCompleted {
        rollout: String,
    },
    RolloutDeleted {
        rollout: String,
    },
    StageEntered {
        rollout: String,
        stage: usize,
    },
    SoakStarted {
        rollout: String,
        stage: usize,
    },
    StageForced {
        rollout: String,
        stage: usize,
        /// How many clusters lost their upgrade.
        dropped: usize,
    },
    StageLeft {
        rollout: String,
        stage: usize,
    },
}

fn keep<T>(entries: &mut VecDeque<T>, entry: T, limit: usize) {
    entries.push_back(entry);
    if entries.len() > limit {
        entries.pop_front();
    }
}

impl Journal {
    pub(super) fn new(limit: usize, keeps_replies: bool) -> Self {
        Self { limit, keeps_replies, ..Self::default() }
    }

    pub fn requests(&self) -> &VecDeque<RequestRecord> {
        &self.requests
    }

    pub fn effects(&self) -> &VecDeque<Effect> {
        &self.effects
    }

    pub fn last_id(&self) -> u64 {
        self.last_id
    }

    pub fn counters(&self) -> &Counters {
        &self.total
    }

    pub fn counters_of(&self, project_id: &str) -> Counters {
        self.by_project.get(project_id).cloned().unwrap_or_default()
    }

    pub(super) fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub(super) fn request(&mut self, record: RequestRecord) {
        self.count(record.project.clone(), |counters| {
            *counters.verbs.entry(record.verb).or_default() += 1;
            if !record.verb.is_credentials() {
                counters.reads += u64::from(record.method == "GET");
                counters.writes += u64::from(record.method != "GET");
                counters.reply_bytes += record.reply_bytes as u64;
            }
        });
        keep(&mut self.requests, record, self.limit);
    }

    pub(super) fn effect(&mut self, time: Timestamp, project: String, request: Option<u64>, change: Change) {
        self.count(Some(project.clone()), |counters| counters.effects += 1);
        let effect = Effect { id: self.next_id(), time, project, request, change };
        keep(&mut self.effects, effect, self.limit);
    }

    fn count(&mut self, project: Option<String>, add: impl Fn(&mut Counters)) {
        add(&mut self.total);
        if let Some(project) = project {
            add(self.by_project.entry(project).or_default());
        }
    }
}
