//! The emulator: its control API and its journal. `docs/emulator.md` describes both.

use reqwest::Method;
use serde_json::{Value, json};

use super::http::{HTTP, items, send};
use super::person::{PERSON, Person};
use super::process::{Process, binary, command, temp_file};
use super::wait::{eventually, until};

/// The host project of the samples.
pub const HOST_PROJECT: &str = "acme-rollouts";

pub struct Hub {
    process: Process,
    address: String,
}

impl Hub {
    /// The default world on the wall's clock, with operations that take a tenth of a second.
    pub fn start() -> Self {
        Self::with_world(json!({}))
    }

    /// `world` has the keys of a world file, such as `{"switches": {"projectsAsNumbers": true}}`.
    pub fn with_world(mut world: Value) -> Self {
        for timing in ["operation", "initializing", "lock", "clusterUpgrade"] {
            if world["timings"][timing].is_null() {
                world["timings"][timing] = "100ms".into();
            }
        }
        let world = temp_file(&world.to_string());
        let mut emulator = command(binary("rollseq-emulator"), "/nonexistent".as_ref());
        emulator.args(["--listen", "127.0.0.1:0", "--world"]).arg(world.path());
        let mut process = Process::spawn(&emulator);
        Self { address: process.wait_for_address("listening"), process }
    }

    /// Nothing that takes time happens until [`Hub::advance`].
    pub fn stopped_clock() -> Self {
        let hub = Self::start();
        hub.set_speed(0.0);
        hub
    }

    /// `127.0.0.1:port`.
    pub fn address(&self) -> &str {
        &self.address
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// `POST /emulator/<command>`, as in `control("publish", json!({"version": "1.35.7-gke.1"}))`.
    #[track_caller]
    pub fn control(&self, command: &str, body: Value) -> Value {
        send(HTTP.post(format!("{}/emulator/{command}", self.url())).json(&body)).json()
    }

    /// `GET /emulator/<query>`.
    #[track_caller]
    pub fn inspect(&self, query: &str) -> Value {
        send(HTTP.get(format!("{}/emulator/{query}", self.url()))).json()
    }

    /// Steps Hub's clock, as in `advance("1d")`. The operator's clock stays the wall's.
    #[track_caller]
    pub fn advance(&self, duration: &str) {
        self.control("clock", json!({"advance": duration}));
    }

    /// Emulated seconds for each real one.
    pub fn set_speed(&self, speed: f64) {
        self.control("clock", json!({"speed": speed}));
    }

    /// Injects a fault, as in `{"verb": "upgrade", "when": "after", "drop": true, "times": 1}`.
    #[track_caller]
    pub fn fault(&self, fault: Value) {
        self.control("faults", fault);
    }

    pub fn clear_faults(&self) {
        send(HTTP.request(Method::DELETE, format!("{}/emulator/faults", self.url()))).json();
    }

    /// Somebody with gcloud, in [`HOST_PROJECT`]. The methods below leave their requests out.
    pub fn person(&self) -> Person<'_> {
        Person::new(self, HOST_PROJECT)
    }

    /// The operator's requests to Hub itself, oldest first, refused ones too.
    pub fn requests(&self) -> Vec<Value> {
        let mut requests = items(&self.inspect("journal")["requests"]);
        let credentials = |verb: &Value| ["token", "metadata", "impersonate"].iter().any(|name| verb == name);
        requests.retain(|request| request["caller"] != PERSON && !credentials(&request["verb"]));
        requests
    }

    /// Those with a verb, such as `create`, `update`, `upgrade` or `forceCompleteStage`.
    pub fn requests_to(&self, verb: &str) -> Vec<Value> {
        self.requests().into_iter().filter(|request| request["verb"] == verb).collect()
    }

    /// Those that are not reads.
    pub fn writes(&self) -> Vec<Value> {
        self.requests().into_iter().filter(|request| request["method"] != "GET").collect()
    }

    /// What happened on Hub, whoever caused it, of a kind such as `rolloutCreated` or `stageLeft`.
    pub fn effects(&self, kind: &str) -> Vec<Value> {
        let effects = items(&self.inspect("journal")["effects"]);
        effects.into_iter().filter(|effect| effect["kind"] == kind).collect()
    }

    /// Waits until there are `count` effects of a kind, or more, and returns them.
    #[track_caller]
    pub fn wait_for_effects(&self, kind: &str, count: usize) -> Vec<Value> {
        eventually(&format!("Hub has {count} of {kind}"), || {
            Some(self.effects(kind)).filter(|effects| effects.len() >= count)
        })
    }

    /// Waits until the operator has read a sequence or an operation `count` more times. To show
    /// that it does *not* do something, give it these chances instead of sleeping.
    #[track_caller]
    pub fn wait_for_reads(&self, count: usize) {
        let is_read = |request: &&Value| ["get", "list", "getOperation"].iter().any(|verb| request["verb"] == *verb);
        let reads = || self.requests().iter().filter(is_read).count();
        let wanted = reads() + count;
        until(&format!("the operator has read Hub {count} more times"), || reads() >= wanted);
    }
}

impl Drop for Hub {
    fn drop(&mut self) {
        if !std::thread::panicking() || self.process.exit_status().is_some() {
            return;
        }
        eprintln!("--- writes to Hub, and effects");
        let journal = self.inspect("journal");
        let mut entries = [items(&journal["requests"]), items(&journal["effects"])].concat();
        entries.retain(|entry| entry["method"] != "GET");
        entries.sort_by_key(|entry| entry["id"].as_u64());
        for entry in &entries[entries.len().saturating_sub(60)..] {
            match entry["verb"].as_str() {
                Some(verb) => eprintln!("{} {verb} {} -> {}", entry["caller"], entry["body"], entry["status"]),
                None => eprintln!("  {entry}"),
            }
        }
    }
}
