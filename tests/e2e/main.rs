//! The real operator and emulator on a real kube-apiserver. `support` explains the harness.

#[path = "../support/mod.rs"]
mod support;

mod gates;
mod harness;
mod smoke;
