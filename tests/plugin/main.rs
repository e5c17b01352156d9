//! The real plugin, with the real operator and emulator on a real kube-apiserver.

#[path = "../support/mod.rs"]
mod support;

mod actions;
mod driver;
mod export;
mod lint;
mod plan;
mod runbook;
mod status;
mod usage;
