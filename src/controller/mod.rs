//! The operator: watch, observe, plan, execute.

mod cluster;
mod config;
mod flags;
mod health;
mod lanes;
mod leader;
mod metrics;
mod providers;
mod reconcile;
mod server;
mod store;
mod watch;
mod worker;

use std::{sync::Arc, time::Duration};

use anyhow::Context as _;
pub use config::Config;
pub use flags::{Flags, namespace};
pub use reconcile::{Next, StoreError, World, observe, reconcile};
use tokio::signal::unix::{SignalKind, signal};
use tracing::{error, info};
pub use worker::FREE_CONFLICTS;

use self::{health::Health, lanes::Lanes, leader::Leadership, metrics::Metrics, store::Store};
use crate::{
    hub::{CREDENTIALS_ADVICE, Google},
    plan::Settings,
};

/// How long a stop waits for passes to record what they have sent.
const DRAIN: Duration = Duration::from_secs(10);

/// What every task of the operator shares.
struct Operator {
    kube: kube::Client,
    settings: Settings,
    tenants: config::Tenants,
    providers: providers::Providers,
    /// This process, in the Lease and in Events.
    identity: String,
    store: Store,
    lanes: Lanes,
    leadership: Leadership,
    health: Health,
    metrics: Metrics,
}

/// Runs until SIGTERM or SIGINT.
pub async fn run(flags: Flags) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let config = flags.config.as_deref().map(Config::load).transpose()?.unwrap_or_default();
    let google = Google::new(flags.hub_endpoint.clone())
        .map_err(|error| anyhow::anyhow!("no usable Google credentials: {error:#}. {CREDENTIALS_ADVICE}"))?;
    let access = kube::Config::infer().await.context("no Kubernetes access: run in a pod, or set KUBECONFIG")?;
    let kube = crate::kubernetes::client(access)?;
    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "rollseq".into());
    let operator = Arc::new(Operator {
        tenants: config
            .tenants(kube.default_namespace(), &google)
            .with_context(|| config::blame(flags.config.as_deref().unwrap_or("".as_ref())))?,
        providers: providers::Providers::new(&config.metric_providers, &google)?,
        kube,
        settings: flags.settings(),
        identity: format!("{}_{:08x}", crate::text::clip(&host, 100), fastrand::u32(..)),
        store: Store::default(),
        lanes: Lanes::default(),
        leadership: Leadership::new(flags.leader_elect),
        health: Health::default(),
        metrics: Metrics::new()?,
    });
    info!(version = env!("CARGO_PKG_VERSION"), namespace = operator.kube.default_namespace(), hub = %flags.hub_endpoint, "starting");
    tokio::spawn(async move {
        // Not fatal: on a new node, the metadata server may take a while to answer.
        if let Err(cause) = google.check_credentials().await {
            error!(%cause, "no Google credentials yet; will keep trying. {CREDENTIALS_ADVICE}");
        }
    });

    let outcome = tokio::select! {
        outcome = server::serve(&operator, flags.listen) => outcome,
        outcome = watch::run(&operator, &flags.watch_namespace) => outcome,
        () = leader::campaign(&operator) => Ok(()),
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
    };
    info!("stopping");
    let (_, ()) = tokio::join!(leader::resign(&operator), async {
        drop(tokio::time::timeout(DRAIN, operator.lanes.drain()).await);
    });
    outcome
}
