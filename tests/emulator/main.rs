//! The emulator: its state machine directly, and its binary over HTTP.

#[path = "../support/mod.rs"]
mod support;

mod driver;
mod faults;
mod gke;
mod http;
mod reads;
mod rollouts;
mod sequences;
mod upgrades;
mod world;
