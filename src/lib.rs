//! A Kubernetes operator for GKE rollout sequences.

pub mod api;
pub mod cli;
pub mod controller;
pub mod emulator;
pub mod hub;
mod kubernetes;
pub mod plan;
pub mod text;

/// Chooses the TLS library's cryptography. A program that makes requests calls this first.
pub fn install_crypto() {
    // The only error is that it has been chosen already.
    drop(rustls::crypto::aws_lc_rs::default_provider().install_default());
}
