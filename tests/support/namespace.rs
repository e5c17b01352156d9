//! A test's own namespace, and the objects in it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use reqwest::Method;
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::http::items;
use super::process::{Output, read, repo, run, tool};
use super::wait::eventually_ok;

/// Objects are named `"main"` for a RolloutSequence, and `"action/stop"` for a RolloutAction.
#[derive(Clone)]
pub struct Namespace {
    pub cluster: Arc<Cluster>,
    pub name: String,
}

impl Namespace {
    /// Creates a namespace that no other test has.
    pub fn create(cluster: &Arc<Cluster>) -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(1);
        let name = format!("test-{}", NEXT.fetch_add(1, Ordering::Relaxed));
        let namespace = json!({"metadata": {"name": name}});
        cluster.request(Method::POST, "/api/v1/namespaces", Some(&namespace)).json();
        Self { cluster: cluster.clone(), name }
    }

    /// Runs kubectl in this namespace, as the administrator unless given `--as`.
    pub fn kubectl(&self, args: &[&str]) -> Output {
        self.kubectl_with_input(args, "")
    }

    pub fn kubectl_with_input(&self, args: &[&str], stdin: &str) -> Output {
        run(self.cluster.command(tool("kubectl")).args(["-n", &self.name]).args(args), stdin)
    }

    /// `kubectl apply` of YAML or JSON, which must succeed.
    #[track_caller]
    pub fn apply(&self, manifest: &str) {
        self.try_apply(manifest).ok();
    }

    pub fn try_apply(&self, manifest: &str) -> Output {
        self.kubectl_with_input(&["apply", "-f", "-"], manifest)
    }

    /// Applies `config/samples/<name>.yaml`.
    #[track_caller]
    pub fn apply_sample(&self, name: &str) {
        self.apply(&sample(name));
    }

    /// Applies an object with this spec.
    #[track_caller]
    pub fn apply_spec(&self, object: &str, spec: Value) {
        self.apply(&manifest(object, spec));
    }

    /// Merges fields into the spec. A `null` removes one.
    #[track_caller]
    pub fn patch_spec(&self, object: &str, spec: Value) {
        self.patch(object, json!({"spec": spec}));
    }

    /// A JSON merge patch. `"main/status"` reaches the status.
    #[track_caller]
    pub fn patch(&self, object: &str, patch: Value) {
        self.cluster.request(Method::PATCH, &self.path(object), Some(&patch)).json();
    }

    /// Asks for deletion, without waiting for finalizers.
    #[track_caller]
    pub fn delete(&self, object: &str) {
        self.cluster.request(Method::DELETE, &self.path(object), None).json();
    }

    pub fn try_get(&self, object: &str) -> Option<Value> {
        self.cluster.request(Method::GET, &self.path(object), None).found()
    }

    #[track_caller]
    pub fn get(&self, object: &str) -> Value {
        self.try_get(object).expect("the object does not exist")
    }

    #[track_caller]
    pub fn status(&self, object: &str) -> Value {
        self.get(object)["status"].take()
    }

    /// Waits until a status that is about the current spec satisfies `holds`, and returns it.
    #[track_caller]
    pub fn wait_status(&self, object: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually_ok(&format!("{object}: {what}"), || {
            let found = self.try_get(object).ok_or("it does not exist")?;
            let (status, generation) = (&found["status"], &found["metadata"]["generation"]);
            if status["observedGeneration"] == *generation && holds(status) {
                return Ok(status.clone());
            }
            Err(format!("generation: {generation}\nstatus: {status:#}"))
        })
    }

    /// Waits until a condition is `True`, and returns the condition.
    #[track_caller]
    pub fn wait_condition(&self, object: &str, kind: &str) -> Value {
        condition(&self.wait_status(object, kind, |status| is_true(status, kind)), kind).clone()
    }

    /// Waits until a condition is `True` for this reason, and returns its message.
    #[track_caller]
    pub fn wait_reason(&self, object: &str, kind: &str, reason: &str) -> String {
        let status = self.wait_status(object, &format!("{kind} for the reason {reason}"), |status| {
            is_true(status, kind) && condition(status, kind)["reason"] == reason
        });
        condition(&status, kind)["message"].as_str().unwrap().to_owned()
    }

    /// Waits for `Ready`, and returns the status.
    #[track_caller]
    pub fn wait_ready(&self, object: &str) -> Value {
        self.wait_status(object, "Ready", |status| is_true(status, "Ready"))
    }

    #[track_caller]
    pub fn wait_gone(&self, object: &str) {
        eventually_ok(&format!("{object} is gone"), || {
            self.try_get(object).map_or(Ok(()), |found| Err(format!("{found:#}")))
        });
    }

    /// The `events.k8s.io` Events about an object, oldest first.
    pub fn events(&self, object: &str) -> Vec<Value> {
        let (kind, name) = kind_and_name(object);
        let path = format!("/apis/events.k8s.io/v1/namespaces/{}/events", self.name);
        let mut events = items(&self.cluster.request(Method::GET, &path, None).json()["items"]);
        events.retain(|event| event["regarding"]["kind"] == kind && event["regarding"]["name"] == name);
        events.sort_by_key(|event| event["eventTime"].to_string());
        events
    }

    /// Waits for an Event with this reason, and returns the newest one's note.
    #[track_caller]
    pub fn wait_event(&self, object: &str, reason: &str) -> String {
        eventually_ok(&format!("{object} has an Event {reason}"), || {
            let events = self.events(object);
            match events.iter().rfind(|event| event["reason"] == reason) {
                Some(event) => Ok(event["note"].as_str().unwrap_or_default().to_owned()),
                None => Err(events.iter().map(|event| format!("{} {}\n", event["reason"], event["note"])).collect()),
            }
        })
    }

    fn path(&self, object: &str) -> String {
        let (kind, name) = kind_and_name(object);
        format!("/apis/rollseq.dev/v1alpha1/namespaces/{}/{}s/{name}", self.name, kind.to_lowercase())
    }
}

fn kind_and_name(object: &str) -> (&'static str, &str) {
    object.strip_prefix("action/").map_or(("RolloutSequence", object), |name| ("RolloutAction", name))
}

/// The manifest of an object with this spec.
pub fn manifest(object: &str, spec: Value) -> String {
    let (kind, name) = kind_and_name(object);
    json!({"apiVersion": "rollseq.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}).to_string()
}

/// For an action's `expiresAt`.
pub fn in_an_hour() -> String {
    format!("{:.0}", jiff::Timestamp::now() + std::time::Duration::from_secs(3600))
}

/// The text of `config/samples/<name>.yaml`.
pub fn sample(name: &str) -> String {
    read(repo(&format!("config/samples/{name}.yaml")))
}

/// A condition of a status: `null` when absent.
pub fn condition<'a>(status: &'a Value, kind: &str) -> &'a Value {
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

pub fn is_true(status: &Value, kind: &str) -> bool {
    condition(status, kind)["status"] == "True"
}
