//! The custom resources, and the values that they are made of.

#![allow(clippy::duplicated_attributes, reason = "clippy takes kube's print columns for repeats")]

mod action;
mod condition;
pub mod duration;
mod progress;
pub mod records;
mod schema;
mod sequence;
mod status;
mod validate;
mod version;

pub use action::*;
pub use condition::*;
pub use progress::*;
pub use schema::crds;
pub use sequence::*;
pub use status::*;
pub use validate::*;
pub use version::Version;

/// The Hub label that says which object owns a sequence.
pub const OWNER_LABEL: &str = "rollseq-owner";

/// Held by an object whose deletion also deletes its sequence.
pub const FINALIZER: &str = "rollseq.dev/delete-sequence";

/// Says how an action ended. Unlike status, it survives a backup and restore.
pub const OUTCOME_ANNOTATION: &str = "rollseq.dev/outcome";

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
