//! The operator's command line.

use std::{io::IsTerminal, net::SocketAddr, path::PathBuf, time::Duration};

use clap::{Parser, ValueEnum, builder::BoolishValueParser};
use tracing_subscriber::EnvFilter;

use crate::{
    api::{duration::DAY, is_sequence_id},
    hub::Endpoint,
    plan::Settings,
};

/// Keeps GKE Hub's rollout sequences equal to the RolloutSequences in Kubernetes.
///
/// Kubernetes access is the pod's or KUBECONFIG's, whose namespace is the operator's own. Google
/// access is Application Default Credentials.
#[derive(Debug, Parser)]
#[command(name = "rollseq-operator", version)]
pub struct Flags {
    /// GKE Hub's address: https, or http on loopback
    #[arg(long, env = "ROLLSEQ_HUB_ENDPOINT", value_name = "URL", default_value = Endpoint::HUB)]
    pub hub_endpoint: Endpoint,

    /// How often to read Hub at rest; also the longest back-off
    #[arg(long, env = "ROLLSEQ_RESYNC", value_name = "DURATION", default_value = "5m", value_parser = interval)]
    pub resync: Duration,

    /// How often to read Hub while a rollout is active, or a freeze or a block is set
    #[arg(long, env = "ROLLSEQ_POLL", value_name = "DURATION", default_value = "30s", value_parser = interval)]
    pub poll: Duration,

    /// How long a write may take to show on Hub before it counts as lost
    #[arg(long, env = "ROLLSEQ_SETTLE", value_name = "DURATION", default_value = "10m", value_parser = interval)]
    pub settle: Duration,

    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, env = "ROLLSEQ_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:8080")]
    pub listen: SocketAddr,

    /// Act only while holding a Lease, so that replicas can stand by
    #[arg(long, env = "ROLLSEQ_LEADER_ELECT", value_parser = BoolishValueParser::new(), num_args = 0..=1,
        require_equals = true, default_value = "false", default_missing_value = "true", value_name = "BOOL")]
    pub leader_elect: bool,

    /// Part of the owner label on Hub. Give each cluster's operator its own, and never change it
    #[arg(long, env = "ROLLSEQ_INSTANCE", value_name = "NAME", default_value = "default", value_parser = instance)]
    pub instance: String,

    /// A YAML file of tenants and metric providers
    #[arg(long, env = "ROLLSEQ_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,

    /// Watch only this namespace; may be repeated [default: all]
    #[arg(long, env = "ROLLSEQ_WATCH_NAMESPACE", value_name = "NAMESPACE", value_delimiter = ',', value_parser = namespace)]
    pub watch_namespace: Vec<String>,

    /// The form of log lines. RUST_LOG sets their level
    #[arg(long, env = "ROLLSEQ_LOG_FORMAT", value_enum, default_value_t = LogFormat::Text)]
    log_format: LogFormat,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    let in_range = |duration: &Duration| (Duration::from_millis(10)..=DAY).contains(duration);
    humantime::parse_duration(text).ok().filter(in_range).ok_or("must be a duration from 10ms to 1d, such as 30s or 5m")
}

fn instance(text: &str) -> Result<String, &'static str> {
    let advice = "must be at most 63 lower-case letters, digits and hyphens, and start with a letter, such as prod-eu";
    is_sequence_id(text).then(|| text.to_owned()).ok_or(advice)
}

pub fn namespace(text: &str) -> Result<String, &'static str> {
    let valid = is_sequence_id(&format!("n{}", text.get(1..).unwrap_or("-")))
        && text.starts_with(|c: char| c.is_ascii_lowercase() || c.is_ascii_digit());
    valid.then(|| text.to_owned()).ok_or("must be the name of a namespace, such as payments")
}

impl Flags {
    pub(super) fn settings(&self) -> Settings {
        Settings { instance: self.instance.clone(), resync: self.resync, poll: self.poll, settle: self.settle }
    }

    pub fn start_logging(&self) {
        let filter = EnvFilter::builder().with_default_directive(tracing::Level::INFO.into()).from_env_lossy();
        let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_target(false);
        match self.log_format {
            LogFormat::Text => logs.with_ansi(std::io::stderr().is_terminal()).init(),
            LogFormat::Json => logs.json().flatten_event(true).with_span_list(false).init(),
        }
    }
}
