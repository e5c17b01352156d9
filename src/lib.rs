//! A Kubernetes operator for GKE rollout sequences.

pub mod api;
pub mod emulator;
pub mod text;
