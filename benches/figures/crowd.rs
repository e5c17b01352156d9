//! Many sequences under one operator, each in a host project of its own.

use std::{
    ops::Deref,
    thread,
    time::{Duration, Instant},
};

use jiff::Timestamp;

use crate::support::*;

pub struct Crowd {
    pub operator: Operator,
    flags: &'static [&'static str],
    rig: Rig,
}

/// The host project, the fleet and the object of sequence `number`.
pub fn team(number: usize) -> String {
    format!("team-{number}")
}

impl Crowd {
    /// A control plane of its own, and projects for `count` sequences. `flags` replace the defaults.
    pub fn new(count: usize, flags: &'static [&'static str]) -> Self {
        let timings = json!({"operation": 0, "initializing": 0, "lock": 0, "clusterUpgrade": "1s"});
        let hub = Hub::with_world(json!({"timings": timings, "journalLimit": 20_000}));
        hub.control("projects", json!({"id": "team", "count": count, "clusters": [{"name": "main", "count": 3}]}));
        let rig = Rig::new(&Cluster::private(), hub);
        Self { operator: start_operator(&rig, flags), flags, rig }
    }

    /// Unlike `Operator::restart`, this does not print the log, which has a line for each sequence.
    pub fn restart(&mut self) {
        self.operator.kill();
        self.operator = start_operator(&self.rig, self.flags);
    }

    fn collection(&self) -> String {
        format!("/apis/rollseq.dev/v1alpha1/namespaces/{}", self.name)
    }

    pub fn create(&self, object: &str, spec: Value) {
        let plural = if object.starts_with("action/") { "rolloutactions" } else { "rolloutsequences" };
        let body = serde_json::from_str(&manifest(object, spec)).unwrap();
        self.cluster.request(Method::POST, &format!("{}/{plural}", self.collection()), Some(&body)).json();
    }

    /// Creates sequences 1 to `count`, and gives the time until all are `Ready`.
    pub fn converge(&self, count: usize) -> Duration {
        let start = Instant::now();
        thread::scope(|scope| {
            for first in 1..=4 {
                scope.spawn(move || {
                    (first..=count).step_by(4).for_each(|number| self.create(&team(number), spec(&team(number))))
                });
            }
        });
        // One read of each, in order, disturbs the run least.
        for number in 1..=count {
            while !is_true(&self.status(&team(number)), "Ready") {
                assert!(start.elapsed() < Duration::from_secs(3600), "{} is not Ready", team(number));
                thread::sleep(Duration::from_millis(100));
            }
        }
        start.elapsed()
    }

    /// The operator's peak resident memory, in MiB, after a scrape of its metrics.
    pub fn peak_memory(&mut self) -> f64 {
        assert_eq!(self.operator.get("/metrics").status, 200);
        let status = read(format!("/proc/{}/status", self.operator.pid()));
        let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap().trim_end_matches("kB");
        kib.trim().parse::<f64>().unwrap() / 1024.0
    }

    /// The time from the start of `cause` until Hub receives the project's next request with this verb.
    pub fn time_to(&self, project: &str, verb: &str, cause: impl FnOnce()) -> Duration {
        let requests = || items(&self.hub.inspect(&format!("journal?project={project}&verb={verb}"))["requests"]);
        let (earlier, start) = (requests().len(), Timestamp::now());
        cause();
        thread::sleep(Duration::from_millis(300));
        let request = eventually(verb, || requests().get(earlier).cloned());
        wall_time(&request).duration_since(start).unsigned_abs()
    }
}

fn start_operator(rig: &Rig, flags: &[&str]) -> Operator {
    let defaults = [("ROLLSEQ_RESYNC", "5m"), ("ROLLSEQ_POLL", "30s"), ("ROLLSEQ_SETTLE", "10m")];
    defaults.into_iter().fold(rig.operator(), |launch, (name, value)| launch.env(name, value)).args(flags).start()
}

pub fn wall_time(request: &Value) -> Timestamp {
    request["wallTime"].as_str().unwrap().parse().unwrap()
}

pub fn spec(project: &str) -> Value {
    let canary = json!({"labelSelector": "resource.labels.canary == 'true'"});
    json!({
        "project": project,
        "displayName": format!("Clusters of {project}"),
        "labels": {"team": project},
        "stages": [
            {"name": "canary", "fleetProjects": [project], "clusterSelector": canary, "soakDuration": "1d"},
            {"name": "rest", "fleetProjects": [project], "soakDuration": "3d"},
        ],
    })
}

impl Deref for Crowd {
    type Target = Rig;

    fn deref(&self) -> &Rig {
        &self.rig
    }
}
