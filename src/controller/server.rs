//! `/healthz`, `/readyz` and `/metrics`.

use std::{net::SocketAddr, sync::Arc};

use anyhow::Context;
use axum::{Router, extract::State, http::StatusCode, response::IntoResponse, routing::get};
use tokio::{net::TcpListener, time::Instant};
use tracing::info;

use super::Operator;

type Shared = State<Arc<Operator>>;

pub async fn serve(operator: &Arc<Operator>, address: SocketAddr) -> anyhow::Result<()> {
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}; choose another --listen"))?;
    info!(address = %listener.local_addr()?, "listening");
    let routes = Router::new()
        .route(
            "/healthz",
            get(async |State(operator): Shared| probe(operator.health.liveness(&operator.store, Instant::now()))),
        )
        .route("/readyz", get(async |State(operator): Shared| probe(operator.health.readiness())))
        .route("/metrics", get(metrics))
        .with_state(operator.clone());
    Ok(axum::serve(listener, routes).await?)
}

fn probe(health: Result<(), String>) -> impl IntoResponse {
    health.map(|()| "ok\n").map_err(|cause| (StatusCode::SERVICE_UNAVAILABLE, cause + "\n"))
}

async fn metrics(State(operator): Shared) -> impl IntoResponse {
    let text = operator.metrics.render(operator.leadership.holds(), &operator.store);
    text.map(|text| ([("content-type", prometheus::TEXT_FORMAT)], text))
        .map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
}
