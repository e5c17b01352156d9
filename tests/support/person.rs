//! Somebody who uses Hub's API behind the operator's back.

use reqwest::Method;
use serde_json::{Value, json};

use super::Hub;
use super::http::{HTTP, Reply, items, send};
use super::wait::{eventually, eventually_ok};

pub const PERSON: &str = "person@example.com";

/// A fault hits these requests too, unless it names a `caller` or a `verb`.
pub struct Person<'a> {
    hub: &'a Hub,
    project: String,
}

impl<'a> Person<'a> {
    pub fn new(hub: &'a Hub, host_project: &str) -> Self {
        Self { hub, project: host_project.to_owned() }
    }

    /// One call. `path` follows `/v1/projects/<host>/locations/global/`.
    pub fn request(&self, method: Method, path: &str, body: Option<&Value>) -> Reply {
        let token = self.hub.inspect(&format!("token?identity={PERSON}"))["token"].take();
        let url = format!("{}/v1/projects/{}/locations/global/{path}", self.hub.url(), self.project);
        let request = HTTP.request(method, url).bearer_auth(token.as_str().unwrap());
        send(body.into_iter().fold(request, |request, body| request.json(body)))
    }

    /// A write that waits out Hub's lock and its own operation, which must succeed.
    #[track_caller]
    pub fn write(&self, method: Method, path: &str, body: Option<Value>) -> Value {
        let operation = eventually_ok("Hub takes the write", || {
            let reply = self.request(method.clone(), path, body.as_ref());
            if !reply.text.contains("unable to queue the operation") {
                return Ok(reply);
            }
            self.let_time_pass();
            Err(reply.text)
        });
        let path = format!("operations/{}", id(&operation.json()));
        let operation = eventually("the operation is done", || {
            self.let_time_pass();
            Some(self.request(Method::GET, &path, None).json()).filter(|operation| operation["done"] == true)
        });
        assert_eq!(operation["error"], Value::Null);
        operation
    }

    fn let_time_pass(&self) {
        if self.hub.inspect("clock")["speed"] == 0.0 {
            self.hub.advance("100ms");
        }
    }

    /// The host project's one sequence.
    pub fn sequence(&self) -> Option<Value> {
        items(&self.request(Method::GET, "rolloutSequences", None).json()["rolloutSequences"]).pop()
    }

    /// The first page of rollouts, finished ones too.
    pub fn rollouts(&self) -> Vec<Value> {
        items(&self.request(Method::GET, "rollouts?pageSize=1000", None).json()["rollouts"])
    }

    #[track_caller]
    pub fn rollout(&self, id: &str) -> Value {
        self.request(Method::GET, &format!("rollouts/{id}"), None).json()
    }

    /// Waits for a running or paused rollout of `CONTROL_PLANE` or `NODE`, and returns the newest one's id.
    #[track_caller]
    pub fn live_rollout(&self, kind: &str) -> String {
        eventually(&format!("a {kind} rollout is live"), || {
            let live = self.rollouts().into_iter().filter(|rollout| {
                rollout["versionUpgrade"]["type"].as_str().unwrap().contains(kind)
                    && (rollout["state"] == "RUNNING" || rollout["state"] == "PAUSED")
            });
            live.max_by_key(|rollout| rollout["createTime"].to_string()).as_ref().map(id)
        })
    }

    /// `sequence` is in Hub's own form, with soaks in seconds.
    #[track_caller]
    pub fn create(&self, id: &str, sequence: Value) {
        self.write(Method::POST, &format!("rolloutSequences?rolloutSequenceId={id}"), Some(sequence));
    }

    /// Replaces the top-level fields that `fields` has.
    #[track_caller]
    pub fn update(&self, id: &str, fields: Value) {
        let mask = fields.as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(",");
        self.write(Method::PATCH, &format!("rolloutSequences/{id}?updateMask={mask}"), Some(fields));
    }

    #[track_caller]
    pub fn delete(&self, id: &str) {
        self.write(Method::DELETE, &format!("rolloutSequences/{id}"), None);
    }

    /// `request` is like `{"upgradeType": "NODE", "version": "1.35"}`.
    #[track_caller]
    pub fn upgrade(&self, id: &str, request: Value) {
        self.write(Method::POST, &format!("rolloutSequences/{id}:upgrade"), Some(request));
    }

    /// `verb` is `pause`, `resume` or `cancel`.
    #[track_caller]
    pub fn steer(&self, rollout: &str, verb: &str) {
        self.write(Method::POST, &format!("rollouts/{rollout}:{verb}"), Some(json!({})));
    }

    #[track_caller]
    pub fn force_complete(&self, rollout: &str, stage: u32) {
        let path = format!("rollouts/{rollout}:forceCompleteStage");
        self.write(Method::POST, &path, Some(json!({"stageNumber": stage})));
    }
}

/// The last part of a Hub resource's name.
pub fn id(resource: &Value) -> String {
    resource["name"].as_str().unwrap().rsplit('/').next().unwrap().to_owned()
}
