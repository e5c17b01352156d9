//! Hub's methods, typed. How the bytes travel is the transport's business.

use std::{collections::BTreeMap, time::Duration};

use futures::future::{join, join_all, join3};
use http::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{ClusterSummary, Config, HubError, Operation, Rollout, Sequence, UpgradeRequest};
use crate::{
    api::records::FailureKind,
    text::{clip, last_segment},
};

const MAX_PAGES: usize = 200;
const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// Hub's name for the method, such as `rollouts.list`.
    pub name: &'static str,
    pub method: Method,
    /// Already escaped.
    pub path: String,
    pub query: Vec<(&'static str, String)>,
    pub body: Option<Value>,
}

#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub status: u16,
    pub retry_after: Option<Duration>,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, HubError> {
        if !(200..300).contains(&self.status) {
            return Err(HubError::from_reply(self));
        }
        serde_json::from_slice(&self.body).map_err(|error| HubError::unanswered(&format!("unreadable reply: {error}")))
    }
}

pub trait Transport {
    /// Delivers the request at most once.
    fn send(&self, request: Request) -> impl Future<Output = Result<Reply, HubError>>;
}

/// A write to Hub.
#[derive(Clone, Debug, PartialEq)]
pub enum Mutation {
    Create(Config),
    Update { config: Config, mask: Vec<&'static str>, etag: String },
    Delete,
    Upgrade(UpgradeRequest),
    Cancel { rollout: String },
    Pause { rollout: String },
    Resume { rollout: String },
    ForceCompleteStage { rollout: String, stage: i32 },
}

/// One look at a sequence.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub sequence: Option<Sequence>,
    /// Its rollouts, oldest first.
    pub rollouts: Vec<Rollout>,
    /// The operations that were asked for, by id.
    pub operations: BTreeMap<String, Result<Operation, HubError>>,
}

/// The client of one host project.
pub struct Hub<'a, T> {
    pub transport: &'a T,
    pub project: &'a str,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page<T> {
    #[serde(default = "Vec::new", alias = "rollouts", alias = "rolloutSequences", alias = "operations")]
    items: Vec<T>,
    #[serde(default)]
    next_page_token: String,
}

impl<T: Transport> Hub<'_, T> {
    pub async fn snapshot(&self, id: &str, operations: &[String]) -> Result<Snapshot, HubError> {
        let operations =
            join_all(operations.iter().map(|id| {
                join(async { id.clone() }, self.call(self.request("operations.get", Method::GET, Some(id))))
            }));
        let fields = format!("nextPageToken,rollouts({})", Rollout::FIELDS);
        let rollouts = self.list::<Rollout>("rollouts.list", Some(fields));
        let (sequence, rollouts, operations) = join3(self.sequence(id), rollouts, operations).await;
        let operations = operations.into_iter().collect();
        let Some(sequence) = sequence? else {
            return Ok(Snapshot { operations, ..Snapshot::default() });
        };
        let mut rollouts = rollouts?;
        // The list also holds the rollouts of earlier sequences, even ones of the same name.
        rollouts.retain(|rollout| {
            let outlived = rollout.create_time.is_some() && rollout.create_time < sequence.create_time;
            last_segment(&rollout.rollout_sequence) == id && !outlived
        });
        // Ids go into status, Events and commands as they are.
        if rollouts.iter().any(|rollout| rollout.id().is_empty() || clip(rollout.id(), 128) != rollout.id()) {
            return Err(HubError::unanswered("unreadable reply: a rollout without a usable name"));
        }
        rollouts.sort_by(|a, b| (a.create_time, &a.name).cmp(&(b.create_time, &b.name)));
        rollouts.dedup_by(|a, b| a.name == b.name);
        Ok(Snapshot { sequence: Some(sequence), rollouts, operations })
    }

    async fn sequence(&self, id: &str) -> Result<Option<Sequence>, HubError> {
        match self.call::<Sequence>(self.request("rolloutSequences.get", Method::GET, Some(id))).await {
            Ok(sequence) if sequence.uid.is_empty() => {
                Err(HubError::unanswered("unreadable reply: a sequence without a uid"))
            }
            Ok(sequence) => Ok(Some(sequence)),
            Err(error) if error.kind == FailureKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub async fn sequences(&self) -> Result<Vec<Sequence>, HubError> {
        self.list("rolloutSequences.list", None).await
    }

    pub async fn operations(&self) -> Result<Vec<Operation>, HubError> {
        self.list("operations.list", Some("nextPageToken,operations(name,done,error,metadata)".into())).await
    }

    pub async fn clusters(&self, rollout: &str) -> Result<ClusterSummary, HubError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Clusters {
            #[serde(default)]
            membership_states: ClusterSummary,
        }
        let mut request = self.request("rollouts.get", Method::GET, Some(rollout));
        request.query.push(("fields", "membershipStates".into()));
        Ok(self.call::<Clusters>(request).await?.membership_states)
    }

    /// Sends a write about the sequence `id`, once.
    pub async fn write(&self, id: &str, mutation: &Mutation) -> Result<Operation, HubError> {
        let custom = |name: &'static str, id: &str, body: Value| {
            let mut request = self.request(name, Method::POST, Some(id));
            request.path = format!("{}:{}", request.path, name.rsplit('.').next().unwrap_or(name));
            Request { body: Some(body), ..request }
        };
        let request = match mutation {
            Mutation::Create(config) => {
                let mut request = self.request("rolloutSequences.create", Method::POST, None);
                request.query.push(("rolloutSequenceId", id.into()));
                Request { body: Some(json!(config)), ..request }
            }
            Mutation::Update { config, mask, etag } => {
                let mut request = self.request("rolloutSequences.patch", Method::PATCH, Some(id));
                request.query.push(("updateMask", mask.join(",")));
                let mut body = json!(config);
                if !etag.is_empty() {
                    body["etag"] = json!(etag);
                }
                Request { body: Some(body), ..request }
            }
            Mutation::Delete => self.request("rolloutSequences.delete", Method::DELETE, Some(id)),
            Mutation::Upgrade(upgrade) => custom("rolloutSequences.upgrade", id, json!(upgrade)),
            Mutation::Cancel { rollout } => custom("rollouts.cancel", rollout, json!({})),
            Mutation::Pause { rollout } => custom("rollouts.pause", rollout, json!({})),
            Mutation::Resume { rollout } => custom("rollouts.resume", rollout, json!({})),
            Mutation::ForceCompleteStage { rollout, stage } => {
                custom("rollouts.forceCompleteStage", rollout, json!({"stageNumber": stage}))
            }
        };
        let operation: Operation = self.call(request).await?;
        if operation.id().is_empty() {
            return Err(HubError::unanswered("unreadable reply: an operation without a name"));
        }
        Ok(operation)
    }

    fn request(&self, name: &'static str, method: Method, id: Option<&str>) -> Request {
        let collection = name.split('.').next().unwrap_or(name);
        let mut path = format!("/v1/projects/{}/locations/global/{collection}", escape(self.project));
        if let Some(id) = id {
            path = format!("{path}/{}", escape(id));
        }
        Request { name, method, path, query: vec![("prettyPrint", "false".into())], body: None }
    }

    async fn call<R: DeserializeOwned>(&self, request: Request) -> Result<R, HubError> {
        self.transport.send(request).await?.parse()
    }

    async fn list<R: DeserializeOwned>(&self, name: &'static str, fields: Option<String>) -> Result<Vec<R>, HubError> {
        let mut items = Vec::new();
        let mut token = None;
        for _ in 0..MAX_PAGES {
            let mut request = self.request(name, Method::GET, None);
            request.query.push(("pageSize", "1000".into()));
            request.query.extend(fields.clone().map(|fields| ("fields", fields)));
            request.query.extend(token.map(|token| ("pageToken", token)));
            let page: Page<R> = self.call(request).await?;
            items.extend(page.items);
            if page.next_page_token.is_empty() {
                return Ok(items);
            }
            token = Some(page.next_page_token);
        }
        Err(HubError::unanswered(&format!("{name} has more than {MAX_PAGES} pages")))
    }
}

/// One path segment. URL parsers resolve `.` and `..` even when escaped, so those are escaped twice.
fn escape(segment: &str) -> String {
    match segment {
        "." | ".." => segment.replace('.', "%252E"),
        _ => utf8_percent_encode(segment, SEGMENT).to_string(),
    }
}
