//! The real operator and emulator on a real kube-apiserver. `support` explains the harness.

#[path = "../support/mod.rs"]
mod support;

mod actions;
mod bad_input;
mod faults;
mod gates;
mod harness;
mod holds;
mod leader;
mod operating;
mod progress;
mod rule_1_minimums;
mod rule_2_order;
mod rule_3_one_request;
mod rule_4_force;
mod rule_5_stage_edits;
mod rule_6_ownership;
mod rule_7_deletion;
mod rule_8_failed_create;
mod rule_9_converge;
mod samples;
mod scene;
mod smoke;
mod start_up;
mod tenants;
