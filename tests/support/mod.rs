//! A harness for end-to-end tests of the real binaries on a real kube-apiserver.
//!
//! ```ignore
//! let rig = Rig::start();                      // a namespace and an emulator of its own
//! let mut operator = rig.operator().start();
//! rig.apply_sample("dev-staging-prod");
//! rig.wait_ready("main");
//! operator.restart();
//! ```
//!
//! Tests are plain `#[test]` functions and run side by side. Helpers panic rather than return
//! errors. A test that fails prints the status it last saw, the logs, and the writes to Hub.

// Each test binary uses a part.
#![allow(dead_code, unused_imports)]

mod cluster;
mod gcloud;
mod http;
mod hub;
mod namespace;
mod operator;
mod person;
mod process;
mod prometheus;
mod proxy;
mod rig;
mod wait;

pub use cluster::Cluster;
pub use gcloud::Gcloud;
pub use http::{HTTP, Reply, items, send};
pub use hub::{HOST_PROJECT, Hub};
pub use namespace::{Namespace, condition, in_an_hour, is_true, manifest, sample};
pub use operator::{Launch, Operator};
pub use person::{Person, id};
pub use process::{Output, Process, binary, command, read, repo, run, temp_file, tool, tools};
pub use prometheus::{Exporter, Metrics, Prometheus};
pub use proxy::Proxy;
pub use reqwest::Method;
pub use rig::Rig;
pub use serde_json::{Value, json};
pub use wait::{eventually, eventually_ok, until};
