//! GKE Hub's REST API: wire types, errors, and a client over any transport.

mod client;
mod clusters;
mod credentials;
mod endpoint;
mod error;
mod http;
mod wire;

pub use client::{Hub, Mutation, Reply, Request, Snapshot, Transport};
pub use clusters::{ClusterSummary, StageClusters};
pub use credentials::CREDENTIALS_ADVICE;
pub use endpoint::Endpoint;
pub use error::HubError;
pub use http::{Google, Identity, exchange, http_client};
pub use wire::*;
