//! A request's way through routing, faults, authentication and the journal.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    access::{project_denied, unauthenticated},
    fault::{Fault, When},
    hub::Hub,
    journal::RequestRecord,
    status::{Code, Status},
    wire::Format,
};

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub method: String,
    /// Decoded, with its leading slash: `/v1/projects/...`.
    pub path: String,
    pub query: Vec<(String, String)>,
    /// The bearer token.
    pub token: Option<String>,
    pub body: Option<Value>,
    /// For the journal, and for the expiry of a token.
    pub wall_time: Option<Timestamp>,
}

impl Request {
    /// An empty parameter is an absent one, as in protobuf.
    pub(super) fn parameter(&self, name: &str) -> Option<&str> {
        let (_, value) = self.query.iter().find(|(key, _)| key == name)?;
        (!value.is_empty()).then_some(value)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub status: u16,
    /// JSON, except for the metadata server's plain entries.
    pub body: Vec<u8>,
    pub is_text: bool,
    pub retry_after: Option<Duration>,
    /// Look at this first: the rest means nothing unless it is `Now` or `After`.
    pub delivery: Delivery,
}

/// What the network does with a reply.
#[derive(Clone, Debug, Default)]
pub enum Delivery {
    #[default]
    Now,
    After(Duration),
    /// The connection closes.
    Dropped,
    /// No reply ever comes.
    Hung,
    /// Hub has not seen the request yet. Wait, then give this to [`Hub::release`].
    Held(Duration, Box<(u64, Fault)>),
}

impl Reply {
    pub(super) fn ok(body: Vec<u8>) -> Self {
        Self { status: 200, body, ..Self::default() }
    }

    pub(super) fn json(body: &Value) -> Self {
        Self::ok(format!("{body:#}\n").into_bytes())
    }

    pub(super) fn text(body: String) -> Self {
        Self { is_text: true, ..Self::ok(body.into_bytes()) }
    }
}

impl From<Status> for Reply {
    fn from(status: Status) -> Self {
        Self { status: status.code.http, retry_after: status.retry_after, ..Self::json(&status.in_reply()) }
    }
}

/// What a request asks for. The first six are about sequences.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Verb {
    Create,
    Get,
    List,
    Update,
    Delete,
    Upgrade,
    GetRollout,
    ListRollouts,
    DeleteRollout,
    Pause,
    Resume,
    Cancel,
    ForceCompleteStage,
    GetOperation,
    ListOperations,
    /// From the metadata server or the OAuth endpoint.
    Token,
    Metadata,
    Impersonate,
    Unknown,
}

impl Verb {
    pub fn is_credentials(self) -> bool {
        matches!(self, Self::Token | Self::Metadata | Self::Impersonate)
    }
}

#[derive(Clone, Copy)]
struct Route<'a> {
    verb: Verb,
    project: &'a str,
    location: &'a str,
    id: &'a str,
}

fn route<'a>(method: &str, path: &'a str) -> Route<'a> {
    let (resource, action) = path.rsplit_once(':').unwrap_or((path, ""));
    let parts: Vec<&str> = resource.split('/').skip(1).collect();
    let plain = |verb, id| Route { verb, project: "", location: "", id };
    let (project, location, rest) = match (method, &parts[..], action) {
        (_, ["v1", "projects", project, "locations", location, rest @ ..], _) => (*project, *location, rest),
        ("POST", ["v1", "projects", "-", "serviceAccounts", email], "generateAccessToken") => {
            return plain(Verb::Impersonate, email);
        }
        ("POST", ["token"], "")
        | ("GET", ["computeMetadata", "v1", "instance", "service-accounts", _, "token"], "") => {
            return plain(Verb::Token, "");
        }
        ("GET", [""] | ["computeMetadata", "v1", ..], "") => {
            let entry = path.strip_prefix("/computeMetadata/v1/");
            return plain(Verb::Metadata, entry.unwrap_or_default());
        }
        _ => return plain(Verb::Unknown, ""),
    };
    let verb = match (method, rest, action) {
        ("POST", ["rolloutSequences"], "") => Verb::Create,
        ("GET", ["rolloutSequences"], "") => Verb::List,
        ("GET", ["rolloutSequences", _], "") => Verb::Get,
        ("PATCH", ["rolloutSequences", _], "") => Verb::Update,
        ("DELETE", ["rolloutSequences", _], "") => Verb::Delete,
        ("POST", ["rolloutSequences", _], "upgrade") => Verb::Upgrade,
        ("GET", ["rollouts"], "") => Verb::ListRollouts,
        ("GET", ["rollouts", _], "") => Verb::GetRollout,
        ("DELETE", ["rollouts", _], "") => Verb::DeleteRollout,
        ("POST", ["rollouts", _], "pause") => Verb::Pause,
        ("POST", ["rollouts", _], "resume") => Verb::Resume,
        ("POST", ["rollouts", _], "cancel") => Verb::Cancel,
        ("POST", ["rollouts", _], "forceCompleteStage") => Verb::ForceCompleteStage,
        ("GET", ["operations"], "") => Verb::ListOperations,
        ("GET", ["operations", _], "") => Verb::GetOperation,
        _ => Verb::Unknown,
    };
    Route { verb, project, location, id: rest.get(1).copied().unwrap_or_default() }
}

/// A request that may use its host project.
pub(super) struct Call<'a> {
    pub request: &'a Request,
    pub request_id: u64,
    pub caller: &'a str,
    pub verb: Verb,
    pub host: usize,
    /// Of the sequence, rollout or operation in the path.
    pub id: &'a str,
    pub format: Format,
    pub fault: &'a Fault,
}

impl Hub {
    /// Answers a request at the present time.
    pub fn handle(&mut self, request: &Request) -> Reply {
        let route = route(&request.method, &request.path);
        let project = self.find(route.project).map(|p| &*self.projects[p].id);
        let caller = request.token.as_deref().and_then(|t| self.access.holder(t));
        let hit = self.faults.hit(route.verb, &request.method, project, caller);
        if let Some((id, fault)) = &hit
            && let (When::Before, Some(delay)) = (fault.when, fault.delay)
        {
            return Reply { delivery: Delivery::Held(delay, Box::new((*id, fault.clone()))), ..Reply::default() };
        }
        self.deliver(request, route, hit)
    }

    /// Lets a request that was [`Delivery::Held`] reach Hub.
    pub fn release(&mut self, request: &Request, held: (u64, Fault)) -> Reply {
        self.deliver(request, route(&request.method, &request.path), Some(held))
    }

    fn deliver(&mut self, request: &Request, route: Route, hit: Option<(u64, Fault)>) -> Reply {
        let id = self.journal.next_id();
        let caller = request.token.as_deref().and_then(|t| self.access.holder(t));
        let (fault_id, fault) = hit.unzip();
        let fault = fault.unwrap_or_default();
        let lost = fault.drop || fault.hang;

        let mut reply = Reply::default();
        if fault.when != When::Before || !(lost || fault.error.is_some()) {
            let answer = self.answer(request, id, route, caller, &fault);
            reply = answer.unwrap_or_else(Reply::from);
        }
        if let (When::Before | When::After, Some(error)) = (fault.when, &fault.error) {
            reply = error.to_status(id).map_or(reply, Reply::from);
        }
        reply.delivery = match fault.delay {
            _ if fault.drop => Delivery::Dropped,
            _ if fault.hang => Delivery::Hung,
            Some(delay) if fault.when != When::Before => Delivery::After(delay),
            _ => Delivery::Now,
        };

        // Credentials stay out of the journal, in case someone sends real ones.
        let public = !route.verb.is_credentials();
        let kept = public && self.journal.keeps_replies;
        self.journal.request(RequestRecord {
            id,
            time: self.now,
            wall_time: request.wall_time,
            caller: caller.map(str::to_owned),
            verb: route.verb,
            project: self.project(route.project).map(|p| p.id.clone()),
            method: request.method.clone(),
            path: request.path.clone(),
            query: request.query.clone(),
            body: request.body.as_ref().filter(|_| public).cloned(),
            status: reply.status,
            reply_bytes: reply.body.len(),
            reply: kept.then(|| serde_json::from_slice(&reply.body).ok()).flatten(),
            fault: fault_id,
        });
        reply
    }

    fn answer(
        &mut self,
        request: &Request,
        request_id: u64,
        route: Route,
        caller: Option<&str>,
        fault: &Fault,
    ) -> Result<Reply, Status> {
        let caller = match route.verb {
            Verb::Token => return Ok(self.issue_token()),
            Verb::Metadata => return self.metadata(route.id),
            Verb::Unknown => {
                let message = format!("there is no method {} {}", request.method, request.path);
                return Err(Status::new(Code::NOT_FOUND, message));
            }
            _ => caller.ok_or_else(unauthenticated)?,
        };
        if route.verb == Verb::Impersonate {
            return self.impersonate(caller, route.id, request);
        }
        self.faults.spend_quota(self.now)?;
        let host = self.find(route.project).ok_or_else(|| project_denied(route.project))?;
        self.authorize(caller, host)?;
        if route.location != "global" {
            return Err(Status::bad_field("location", "it must be global"));
        }
        let call = Call {
            request,
            request_id,
            caller,
            verb: route.verb,
            host,
            id: route.id,
            format: Format::of(request, route.verb, self.switches.fields_ignored)?,
            fault,
        };
        let body = match request.method.as_str() {
            "GET" => self.read(&call),
            _ => self.accept(&call),
        };
        body.map(Reply::ok)
    }
}
