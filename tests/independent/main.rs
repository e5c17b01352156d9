//! The emulator and the operator against what Google itself publishes: gcloud, and the discovery document.

#[path = "../support/discovery.rs"]
mod discovery;
#[path = "../emulator/driver.rs"]
mod driver;
#[path = "../support/mod.rs"]
mod support;

mod conformance;
mod gcloud;
mod operator;
