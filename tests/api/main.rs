//! The custom resources and their values, without a cluster.

mod crds;
