//! A Kubernetes operator for GKE rollout sequences.

pub mod emulator;
