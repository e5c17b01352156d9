//! Drives the state machine as a client would, in the host project `acme-rollouts`.

// Each test binary uses a part.
#![allow(dead_code)]

use rollseq::emulator::{DEFAULT_IDENTITY, Hub, Reply, Request, World};
use serde_json::{Value, json};

pub const HOST: &str = "acme-rollouts";
pub const NEWEST: &str = "1.35.6-gke.1000";

/// The body of a success, or the `error` of a refusal or of a failed operation.
pub type Answer = Result<Value, Value>;

#[derive(Clone)]
pub struct Driver {
    pub hub: Hub,
    pub token: String,
}

pub fn last_part(name: &Value) -> String {
    name.as_str().unwrap().rsplit('/').next().unwrap().to_owned()
}

pub fn stage(fleet: &str, soak: &str) -> Value {
    json!({"fleetProjects": [format!("projects/{fleet}")], "soakDuration": soak})
}

/// Asserts that an answer is an error whose JSON has `words`.
#[track_caller]
pub fn refused(answer: Answer, words: &str) -> Value {
    let error = answer.unwrap_err();
    assert!(error.to_string().contains(words), "no {words:?} in {error:#}");
    error
}

impl Driver {
    /// With the default timings, of a second each, unless `world` has others.
    pub fn new(world: Value) -> Self {
        let world = World::from_yaml(&world.to_string()).unwrap();
        let hub = Hub::new(world, "2027-01-01T00:00:00Z".parse().unwrap()).unwrap();
        let token = hub.token(DEFAULT_IDENTITY);
        Self { hub, token }
    }

    /// With `main`, of [`Self::three_stages`], made and unlocked.
    pub fn ready(world: Value) -> Self {
        let mut driver = Self::new(world);
        driver.create(Self::three_stages());
        driver.advance("1h");
        driver
    }

    pub fn switched(switch: &str, value: impl Into<Value>) -> Self {
        Self::ready(json!({"switches": {switch: value.into()}}))
    }

    /// Dev, the canary and prod, each with an hour's soak.
    pub fn three_stages() -> Value {
        let mut canary = stage("acme-prod", "3600s");
        canary["clusterSelector"] = json!({"labelSelector": "resource.labels.canary == 'true'"});
        json!({
            "stages": [stage("acme-dev", "3600s"), canary, stage("acme-prod", "3600s")],
            "ignoredClustersSelector": {"labelSelector": "resource.labels.ignored == 'true'"},
        })
    }

    pub fn advance(&mut self, duration: &str) {
        let duration = humantime::parse_duration(duration).unwrap();
        self.hub.advance_to(self.hub.now() + duration);
    }

    /// A `path` with no leading slash is within the host project. Its query is not escaped.
    pub fn request(&self, method: &str, path: &str, body: Value) -> Request {
        let (path, query) = path.split_once('?').unwrap_or((path, ""));
        let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
        Request {
            method: method.to_owned(),
            path: if path.starts_with('/') {
                path.to_owned()
            } else {
                format!("/v1/projects/{HOST}/locations/global/{path}")
            },
            query: pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
            token: Some(self.token.clone()),
            body: Some(body).filter(|body| !body.is_null()),
            wall_time: None,
        }
    }

    pub fn send(&mut self, method: &str, path: &str, body: Value) -> Reply {
        self.hub.handle(&self.request(method, path, body))
    }

    pub fn call(&mut self, method: &str, path: &str, body: Value) -> Answer {
        let reply = self.send(method, path, body);
        let mut body: Value = serde_json::from_slice(&reply.body).unwrap();
        match reply.status {
            200 => Ok(body),
            _ => Err(body["error"].take()),
        }
    }

    pub fn try_get(&mut self, path: &str) -> Answer {
        self.call("GET", path, Value::Null)
    }

    #[track_caller]
    pub fn get(&mut self, path: &str) -> Value {
        self.try_get(path).unwrap()
    }

    /// Runs the clock to the end of an operation, and returns its `response`.
    pub fn finish(&mut self, operation: &Value) -> Answer {
        loop {
            let mut state = self.get(&format!("operations/{}", last_part(&operation["name"])));
            match (state["done"] == true, state["error"].take()) {
                (false, _) => self.hub.advance_to(self.hub.next_event().unwrap()),
                (true, Value::Null) => return Ok(state["response"].take()),
                (true, error) => return Err(error),
            }
        }
    }

    pub fn write(&mut self, method: &str, path: &str, body: Value) -> Answer {
        let operation = self.call(method, path, body)?;
        self.finish(&operation)
    }

    pub fn try_create(&mut self, sequence: Value) -> Answer {
        self.write("POST", "rolloutSequences?rolloutSequenceId=main", sequence)
    }

    #[track_caller]
    pub fn create(&mut self, sequence: Value) {
        self.try_create(sequence).unwrap();
    }

    pub fn try_update(&mut self, field: &str, value: Value) -> Answer {
        let path = format!("rolloutSequences/main?updateMask={field}");
        self.write("PATCH", &path, json!({field: value}))
    }

    /// Also waits out the lock.
    #[track_caller]
    pub fn update(&mut self, field: &str, value: Value) {
        self.try_update(field, value).unwrap();
        self.advance("2s");
    }

    /// Of the control plane, unless `options` says otherwise.
    pub fn start_upgrade(&mut self, version: &str, mut options: Value) -> Answer {
        options["version"] = version.into();
        if options["upgradeType"].is_null() {
            options["upgradeType"] = "CONTROL_PLANE".into();
        }
        self.call("POST", "rolloutSequences/main:upgrade", options)
    }

    pub fn try_upgrade(&mut self, version: &str, options: Value) -> Answer {
        let operation = self.start_upgrade(version, options)?;
        self.finish(&operation)
    }

    /// Returns the rollout's id.
    #[track_caller]
    pub fn upgrade(&mut self, version: &str, options: Value) -> String {
        last_part(&self.try_upgrade(version, options).unwrap()["rollout"])
    }

    pub fn steer(&mut self, rollout: &str, verb: &str) -> Answer {
        self.write("POST", &format!("rollouts/{rollout}:{verb}"), json!({}))
    }

    pub fn force_complete(&mut self, rollout: &str, stage: u32) -> Answer {
        let path = format!("rollouts/{rollout}:forceCompleteStage");
        self.write("POST", &path, json!({"stageNumber": stage}))
    }

    #[track_caller]
    pub fn sequence(&mut self) -> Value {
        self.get("rolloutSequences/main")
    }

    #[track_caller]
    pub fn rollout(&mut self, id: &str) -> Value {
        self.get(&format!("rollouts/{id}"))
    }

    pub fn rollouts(&mut self) -> Vec<Value> {
        let list = self.get("rollouts?pageSize=1000");
        list["rollouts"].as_array().cloned().unwrap_or_default()
    }

    /// A rollout's state or its reason, then each stage's: `RUNNING: COMPLETED SOAKING PENDING`.
    pub fn progress(&mut self, id: &str) -> String {
        let rollout = self.rollout(id);
        let state = rollout.get("stateReasonType").unwrap_or(&rollout["state"]);
        let stages = rollout["stages"].as_array().unwrap().iter();
        let stages: Vec<_> = stages.map(|stage| stage["state"].as_str().unwrap()).collect();
        format!("{}: {}", state.as_str().unwrap(), stages.join(" "))
    }

    /// A cluster's one target in a rollout: null if it has none.
    pub fn target(&mut self, rollout: &str, cluster: &str) -> Value {
        let rollout = self.rollout(rollout);
        let mut members = rollout["membershipStates"].as_object().unwrap().iter();
        let found = members.find(|(name, _)| name.ends_with(&format!("/{cluster}")));
        found.map_or(Value::Null, |(_, member)| member["targets"][0].clone())
    }

    pub fn try_control(&mut self, method: &str, command: &str, body: Value) -> Result<Value, String> {
        let request = self.request(method, &format!("/{command}"), body);
        self.hub.control(&request.path[1..], &request)
    }

    #[track_caller]
    pub fn control(&mut self, command: &str, body: Value) -> Value {
        self.try_control("POST", command, body).unwrap()
    }

    #[track_caller]
    pub fn inspect(&mut self, query: &str) -> Value {
        self.try_control("GET", query, Value::Null).unwrap()
    }

    pub fn trouble(&mut self, project: &str, cluster: &str, kind: &str) {
        let trouble = json!({"kind": kind, "reason": "a reason"});
        self.control("clusters", json!({"project": project, "cluster": cluster, "trouble": trouble}));
    }

    pub fn effects(&self, kind: &str) -> Vec<Value> {
        let effects = self.hub.journal().effects().iter().map(|effect| json!(effect));
        effects.filter(|effect| effect["kind"] == kind).collect()
    }
}
