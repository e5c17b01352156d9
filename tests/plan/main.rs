//! The planner, as tables. `case` checks the status invariants on every plan, and that planning
//! again changes nothing.

mod actions;
mod case;
mod fixtures;
mod gates;
mod holds;
mod invariants;
mod properties;
mod queue;
mod rule_10_access;
mod rule_1_minimums;
mod rule_2_order;
mod rule_3_one_request;
mod rule_4_force;
mod rule_5_stage_edits;
mod rule_6_ownership;
mod rule_7_deletion;
mod rule_8_failed_create;
mod rule_9_quiet;
mod status;
mod stored;
