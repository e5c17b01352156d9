//! The chart, the kustomize install, and what ships for monitoring and GitOps, on a real API server.

#[path = "../support/mod.rs"]
mod support;

mod access;
mod argocd;
mod helm_wait;
mod lifecycle;
mod monitoring;
mod values;
