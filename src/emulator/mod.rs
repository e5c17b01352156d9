//! A stand-in for GKE Hub's rollout sequences.
//!
//! [`Hub`] is a deterministic state machine with no I/O and no clock of its own, and [`serve`] puts
//! it behind HTTP. Nothing here is shared with the operator: the two must not agree on a mistake.

mod access;
mod control;
mod duration;
mod fault;
mod fleet;
mod gke;
mod hub;
mod journal;
mod metrics;
mod operation;
mod reads;
mod request;
mod rollout;
mod selector;
mod sequence;
mod server;
mod settings;
mod status;
mod version;
mod wire;
mod world;

pub use access::{DEFAULT_IDENTITY, Identity};
pub use fault::{Fault, FaultError, Quota, When};
pub use fleet::{Cluster, ClusterChange, Project, Trouble, TroubleKind};
pub use gke::{Mandatory, Publication};
pub use hub::Hub;
pub use journal::{Change, Counters, Effect, Journal, RequestRecord};
pub use request::{Delivery, Reply, Request, Verb};
pub use rollout::{
    CancelReason, Component, Intent, Member, MemberState, Outcome, Pause, Phase, Rollout, RolloutStage, Trigger,
};
pub use selector::Selector;
pub use sequence::{AutoUpgrade, Health, Sequence, Spec, Stage, UpgradeType};
pub use server::{parse_speed, serve};
pub use settings::{ListOrder, NodeAhead, Switches, TargetSet, Timings};
pub use version::{Channel, Version};
pub use world::{ClusterSpec, ProjectSpec, World};
