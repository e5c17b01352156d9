//! A Kubernetes operator for GKE rollout sequences.
