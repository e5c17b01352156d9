//! Prometheus metrics. Those of objects are made from status at each scrape, so none outlives its object.

use std::time::Duration;

use jiff::Timestamp;
use prometheus::{
    Histogram, HistogramOpts, IntCounterVec, IntGauge, Opts, Registry, TextEncoder,
    core::Collector,
    proto::{Gauge, LabelPair, Metric, MetricFamily, MetricType},
};

use super::store::Store;
use crate::{
    api::{ClusterCounts, RolloutStatus, SequenceStatus, UpgradeType},
    hub::Request,
};

pub struct Metrics {
    registry: Registry,
    leader: IntGauge,
    reconciles: IntCounterVec,
    reconcile_duration: Histogram,
    hub_requests: IntCounterVec,
    upgrades: IntCounterVec,
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        let registry = Registry::new();
        fn add<C: Collector + Clone + 'static>(registry: &Registry, collector: C) -> prometheus::Result<C> {
            registry.register(Box::new(collector.clone())).map(|()| collector)
        }
        let counter = |name, help, labels| add(&registry, IntCounterVec::new(Opts::new(name, help), labels)?);
        let build = Opts::new("rollseq_build_info", "The operator's version.")
            .const_label("version", env!("CARGO_PKG_VERSION"));
        add(&registry, IntGauge::with_opts(build)?)?.set(1);
        let duration = HistogramOpts::new("rollseq_reconcile_duration_seconds", "How long passes take.");
        let metrics = Self {
            leader: add(&registry, IntGauge::new("rollseq_leader", "1 while this replica acts.")?)?,
            reconciles: counter("rollseq_reconciles_total", "Passes over sequences.", &["result"])?,
            reconcile_duration: add(&registry, Histogram::with_opts(duration)?)?,
            hub_requests: counter("rollseq_hub_requests_total", "Calls to Hub, by HTTP status.", &["method", "code"])?,
            upgrades: counter(
                "rollseq_upgrades_requested_total",
                "Upgrade requests that Hub did not refuse.",
                &["type"],
            )?,
            registry,
        };
        // From zero, so that a rate sees the first one.
        for (result, kind) in ["ok", "error"].into_iter().zip(UpgradeType::ALL) {
            metrics.reconciles.with_label_values(&[result]);
            metrics.upgrades.with_label_values(&[kind.to_string()]);
        }
        Ok(metrics)
    }

    pub fn reconciled(&self, failed: bool, took: Duration) {
        self.reconciles.with_label_values(&[if failed { "error" } else { "ok" }]).inc();
        self.reconcile_duration.observe(took.as_secs_f64());
    }

    pub fn hub_called(&self, request: &Request, status: Option<u16>) {
        let code = status.map_or("none".into(), |status| status.to_string());
        self.hub_requests.with_label_values(&[request.name, &code]).inc();
        if let Some(kind) =
            request.body.as_ref().and_then(|body| body["upgradeType"].as_str()).filter(|_| status == Some(200))
        {
            self.upgrades.with_label_values(&[kind]).inc();
        }
    }

    /// Only the leader shows objects, so that replicas do not count them twice.
    pub fn render(&self, leads: bool, store: &Store) -> prometheus::Result<String> {
        self.leader.set(leads.into());
        let mut text = TextEncoder.encode_to_string(&self.registry.gather())?;
        let slots = if leads { store.slots() } else { Vec::new() };
        // A family at a time, to keep few samples in memory.
        for (name, help, sample) in FAMILIES {
            let mut samples = Samples::default();
            for slot in &slots {
                let state = slot.state();
                let Some(status) = state.object.as_ref().and_then(|object| object.status.as_ref()) else { continue };
                samples.scope =
                    vec![("sequence_namespace", slot.key.namespace.clone()), ("sequence", slot.key.name.clone())];
                sample(&mut samples, status, state.last_read);
            }
            if !samples.metrics.is_empty() {
                let mut family = MetricFamily::default();
                family.set_name(format!("rollseq_{name}"));
                family.set_help(help.into());
                family.set_field_type(MetricType::GAUGE);
                family.set_metric(samples.metrics);
                TextEncoder.encode_utf8(&[family], &mut text)?;
            }
        }
        Ok(text)
    }
}

#[derive(Default)]
struct Samples {
    /// The labels of the object at hand.
    scope: Vec<(&'static str, String)>,
    metrics: Vec<Metric>,
}

impl Samples {
    fn add(&mut self, labels: &[(&str, &str)], value: impl Into<f64>) {
        let scope = self.scope.iter().map(|(name, value)| (*name, value.as_str()));
        let pairs = scope.chain(labels.iter().copied()).map(|(name, value)| {
            let mut pair = LabelPair::default();
            pair.set_name(name.into());
            pair.set_value(value.into());
            pair
        });
        let mut gauge = Gauge::default();
        gauge.set_value(value.into());
        let mut metric = Metric::from_label(pairs.collect());
        metric.set_gauge(gauge);
        self.metrics.push(metric);
    }

    fn time(&mut self, labels: &[(&str, &str)], time: Option<Timestamp>) {
        if let Some(time) = time {
            self.add(labels, time.as_duration().as_secs_f64());
        }
    }

    fn each_rollout(&mut self, status: &SequenceStatus, sample: impl Fn(&mut Self, &RolloutStatus) -> Option<()>) {
        for rollout in status.rollouts.iter().filter(|rollout| rollout.is_live()) {
            self.scope.truncate(2);
            self.scope.extend([
                ("rollout", rollout.id.clone()),
                ("type", rollout.kind.clone()),
                ("version", rollout.version.clone()),
            ]);
            sample(self, rollout);
        }
    }
}

type Sampler = fn(&mut Samples, &SequenceStatus, Option<Timestamp>);

const FAMILIES: [(&str, &str, Sampler); 10] = [
    ("sequence_condition", "1 when the condition is True, else 0.", |samples, status, _| {
        for condition in &status.conditions {
            samples.add(
                &[("type", &condition.kind.to_string()), ("reason", &condition.reason.to_string())],
                condition.is_true(),
            );
        }
    }),
    ("sequence_operational_state", "1 for Hub's state of the sequence.", |samples, status, _| {
        if let Some(state) = &status.operational_state {
            samples.add(&[("state", &state.state)], 1);
        }
    }),
    ("sequence_target_version", "1 for each target version.", |samples, status, _| {
        for (kind, version) in
            UpgradeType::ALL.into_iter().filter_map(|kind| Some((kind, status.target_versions.of(kind)?)))
        {
            samples.add(&[("type", &kind.to_string()), ("version", version)], 1);
        }
    }),
    ("sequence_last_read_timestamp_seconds", "When Hub last answered a read.", |samples, _, read| {
        samples.time(&[], read)
    }),
    ("rollout_stage", "The number of a live rollout's current stage.", |samples, status, _| {
        samples.each_rollout(status, |samples, rollout| {
            rollout.current_stage().map(|stage| samples.add(&[], stage.number))
        });
    }),
    ("rollout_clusters", "A live rollout's clusters, by state.", |samples, status, _| {
        samples.each_rollout(status, |samples, rollout| {
            let sum = |count: fn(ClusterCounts) -> i32| {
                rollout.stages.iter().map(|stage| stage.clusters.map(count)).sum::<Option<i32>>()
            };
            samples.add(&[("state", "succeeded")], sum(|counts| counts.succeeded)?);
            samples.add(&[("state", "running")], sum(|counts| counts.running)?);
            samples.add(&[("state", "pending")], sum(|counts| counts.pending)?);
            samples.add(&[("state", "failed")], sum(|counts| counts.failed)?);
            samples.add(&[("state", "skipped")], sum(|counts| counts.skipped)?);
            Some(())
        });
    }),
    (
        "rollout_stage_running_since_timestamp_seconds",
        "Since when the current stage upgrades clusters.",
        |samples, status, _| {
            samples.each_rollout(status, |samples, rollout| {
                let running =
                    rollout.current_stage().filter(|stage| stage.state == "RUNNING" && rollout.paused_since.is_none());
                running.map(|stage| samples.time(&[], stage.start_time))
            });
        },
    ),
    ("rollout_paused_since_timestamp_seconds", "Since when a rollout is paused.", |samples, status, _| {
        samples
            .each_rollout(status, |samples, rollout| rollout.paused_since.map(|since| samples.time(&[], Some(since))));
    }),
    ("gate_state", "1 for the state of the current stage's gate.", |samples, status, _| {
        samples.each_rollout(status, |samples, rollout| {
            let stage = rollout.current_stage()?;
            stage
                .gate
                .as_ref()
                .map(|gate| samples.add(&[("stage", &stage.number.to_string()), ("state", &gate.state.to_string())], 1))
        });
    }),
    ("gate_lapse_timestamp_seconds", "When Hub would promote the version by itself.", |samples, status, _| {
        samples.each_rollout(status, |samples, rollout| {
            let stage = rollout.current_stage()?;
            stage.gate.as_ref().map(|gate| samples.time(&[("stage", &stage.number.to_string())], gate.lapse_time))
        });
    }),
];
