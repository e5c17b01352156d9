//! What most of these tests start from: a running operator, and a sequence of three fleets.

use std::ops::Deref;
use std::time::Duration;

use jiff::Timestamp;

use crate::support::*;

/// What the emulator's "1.34" and "1.35" resolve to. Its clusters start below both.
pub const V34: &str = "1.34.10-gke.1000";
pub const V35: &str = "1.35.6-gke.1000";
/// Lower than [`V34`], and higher than the clusters.
pub const PATCH: &str = "1.34.9-gke.2100";
/// The operator's own Google identity.
pub const OPERATOR: &str = "rollseq@acme-rollouts.iam.gserviceaccount.com";

/// Makes a test of each function for each named set of the emulator's switches.
macro_rules! under_each_answer {
    ($($test:ident),+; $answers:tt) => { $(under_each_answer!(@one $test $answers);)+ };
    (@one $test:ident { $($name:ident: $switches:tt),+ $(,)? }) => {
        mod $test {
            $(#[test]
            fn $name() {
                super::$test(serde_json::json!($switches));
            })+
        }
    };
}
pub(crate) use under_each_answer;

/// It has the methods of its [`Rig`]. Its sequence is named `main`.
pub struct Scene {
    pub operator: Operator,
    pub rig: Rig,
}

/// An operator that looks twice a second, so that showing what it does not do is quick.
pub fn brisk(rig: &Rig) -> Launch {
    rig.operator().env("ROLLSEQ_RESYNC", "500ms").env("ROLLSEQ_POLL", "500ms")
}

impl Scene {
    /// With no object yet.
    pub fn start(switches: Value) -> Self {
        Self::with_flags(switches, &[])
    }

    pub fn with_flags(switches: Value, flags: &[&str]) -> Self {
        let rig = Rig::with_hub(Hub::with_world(json!({"switches": switches})));
        Self { operator: brisk(&rig).args(flags).start(), rig }
    }

    /// With `main` ready, and no minimum.
    pub fn ready(switches: Value) -> Self {
        let scene = Self::start(switches);
        scene.create(json!({}));
        scene
    }

    /// With a control plane rollout of [`V35`] on stage 1, whose id it gives.
    pub fn rolling(switches: Value) -> (Self, String) {
        let scene = Self::start(switches);
        scene.create(json!({"minControlPlaneVersion": "1.35"}));
        let rollout = scene.live("CONTROL_PLANE");
        (scene, rollout)
    }

    /// Applies [`spec`] as `main`, and waits for `Ready`.
    #[track_caller]
    pub fn create(&self, fields: Value) -> Value {
        self.apply_spec("main", spec(fields));
        self.wait_ready("main")
    }

    /// Edits the spec, and waits for `Ready`.
    #[track_caller]
    pub fn edit(&self, fields: Value) -> Value {
        self.patch_spec("main", fields);
        self.wait_ready("main")
    }

    /// Edits the spec, waits for `Stalled`, and gives its message.
    #[track_caller]
    pub fn edit_stalls(&self, fields: Value, reason: &str) -> String {
        self.patch_spec("main", fields);
        self.stalled("main", reason)
    }

    #[track_caller]
    pub fn stalled(&self, object: &str, reason: &str) -> String {
        stalled(self, object, reason)
    }

    /// Creates an action on `main`.
    #[track_caller]
    pub fn ask(&self, name: &str, act: Value) {
        ask(self, name, act);
    }

    /// Creates an action, and waits until it has been carried out.
    #[track_caller]
    pub fn act(&self, name: &str, act: Value) -> Value {
        self.ask(name, act);
        self.wait_ready(&format!("action/{name}"))
    }

    #[track_caller]
    pub fn live(&self, kind: &str) -> String {
        self.hub.person().live_rollout(kind)
    }

    /// A rollout's state on Hub.
    pub fn state(&self, rollout: &str) -> String {
        text(&self.hub.person().rollout(rollout)["state"])
    }

    #[track_caller]
    pub fn wait_state(&self, rollout: &str, state: &str) {
        until(&format!("{rollout} is {state}"), || self.state(rollout) == state);
    }

    /// The type and version of every rollout that was ever created.
    pub fn rollouts(&self) -> Vec<String> {
        let created = self.hub.effects("rolloutCreated");
        created.iter().map(|rollout| format!("{} {}", text(&rollout["component"]), text(&rollout["version"]))).collect()
    }

    /// The operator's writes, less those that only met Hub's lock or an expired token.
    pub fn sent(&self) -> Vec<Value> {
        let bounced = |write: &Value| write["status"] == 409 || write["status"] == 401;
        self.hub.writes().into_iter().filter(|write| !bounced(write)).collect()
    }

    pub fn verbs(&self) -> Vec<String> {
        self.sent().iter().map(|write| text(&write["verb"])).collect()
    }

    /// Gives the operator whole passes in which to write to Hub, and asserts that it does not.
    #[track_caller]
    pub fn assert_quiet(&self) {
        let before = self.hub.writes();
        self.hub.wait_for_reads(3);
        assert_eq!(self.hub.writes()[before.len()..], [] as [Value; 0], "it wrote to Hub");
    }

    #[track_caller]
    pub fn wait_for_requests(&self, verb: &str, count: usize) -> Vec<Value> {
        eventually(&format!("Hub has had {count} of {verb}"), || {
            Some(self.hub.requests_to(verb)).filter(|requests| requests.len() >= count)
        })
    }
}

impl Deref for Scene {
    type Target = Rig;

    fn deref(&self) -> &Rig {
        &self.rig
    }
}

/// Waits for `Stalled`, which never comes with `Ready` or `Reconciling`, and gives its message.
#[track_caller]
pub fn stalled(namespace: &Namespace, object: &str, reason: &str) -> String {
    let status = namespace.wait_status(object, &format!("Stalled for the reason {reason}"), |status| {
        is_true(status, "Stalled") && condition(status, "Stalled")["reason"] == reason
    });
    assert!(!is_true(&status, "Ready") && !is_true(&status, "Reconciling"), "{status:#}");
    text(&condition(&status, "Stalled")["message"])
}

/// Creates an action, on `main` and for an hour unless `act` says otherwise.
#[track_caller]
pub fn ask(namespace: &Namespace, name: &str, act: Value) {
    let spec = merged(json!({"sequence": "main", "expiresAt": in_an_hour()}), act);
    create(namespace, &format!("action/{name}"), spec).json();
}

/// Creates an object without kubectl, which costs more than most tests do.
pub fn create(namespace: &Namespace, object: &str, spec: Value) -> Reply {
    create_object(namespace, &serde_json::from_str(&manifest(object, spec)).unwrap())
}

pub fn create_object(namespace: &Namespace, object: &Value) -> Reply {
    let plural = text(&object["kind"]).to_lowercase() + "s";
    let path = format!("/apis/rollseq.dev/v1alpha1/namespaces/{}/{plural}", namespace.name);
    namespace.cluster.request(Method::POST, &path, Some(object))
}

/// Dev, staging and prod, with a day's soak each, and these fields.
pub fn spec(fields: Value) -> Value {
    merged(json!({"project": HOST_PROJECT, "stages": stages(&["dev", "staging", "prod"], "1d")}), fields)
}

pub fn stages(fleets: &[&str], soak: &str) -> Value {
    let stage = |name| json!({"name": name, "fleetProjects": [format!("projects/acme-{name}")], "soakDuration": soak});
    fleets.iter().map(stage).collect()
}

/// The same stages in Hub's own form, for a person to send.
pub fn hub_stages(fleets: &[&str]) -> Value {
    let stage = |name| json!({"fleetProjects": [format!("projects/acme-{name}")], "soakDuration": "86400s"});
    fleets.iter().map(stage).collect()
}

/// Adds the projects `team-1` and so on, each with a fleet, and gives their ids.
pub fn add_teams(hub: &Hub, count: usize) -> Vec<String> {
    let teams: Vec<_> = (1..=count).map(|number| format!("team-{number}")).collect();
    hub.control("projects", teams.iter().map(|id| json!({"id": id, "clusters": [{"name": "main"}]})).collect());
    teams
}

/// A sequence of the host project's own fleet.
pub fn team_spec(project: &str) -> Value {
    json!({"project": project, "stages": [{"fleetProjects": [project], "soakDuration": "1d"}]})
}

pub fn merged(mut base: Value, fields: Value) -> Value {
    base.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    base
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text")).to_owned()
}

/// The `updateMask` of a request in the journal.
pub fn mask(request: &Value) -> String {
    text(&items(&request["query"]).iter().find(|pair| pair[0] == "updateMask").unwrap()[1])
}

#[track_caller]
pub fn time(value: &Value) -> Timestamp {
    text(value).parse().unwrap()
}

/// The real time between two requests in the journal.
pub fn gap(earlier: &Value, later: &Value) -> Duration {
    time(&later["wallTime"]).duration_since(time(&earlier["wallTime"])).unsigned_abs()
}

#[track_caller]
pub fn assert_says(message: &str, parts: &[&str]) {
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in:\n{message}");
    }
}
