//! The custom resources and their values, without a cluster.

mod crds;
mod docs;
mod errors;
mod validation;
mod values;
