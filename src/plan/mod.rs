//! Every decision, as a pure function: no I/O, no async, no clock.
//!
//! [`plan`] either asks for more reads, or gives the next status, at most one Hub write, and when
//! to look again. The numbered rules are those of `docs/architecture.md`.

mod access;
mod action_outcomes;
mod actions;
mod cancels;
mod carry_out;
mod checks;
mod conditions;
mod create;
mod deletion;
mod diff;
mod edit;
mod forecast;
mod gates;
mod holds;
mod input;
mod journal;
mod minimums;
mod news;
mod output;
mod ownership;
mod pass;
mod progress;
mod queue;
mod read_back;
mod report;
mod request;
mod rolled_out;
mod send;
mod soak;
mod spelling;
mod timing;
mod upgrade_action;
mod verdict;

pub use action_outcomes::plan_orphans;
pub use conditions::undecodable;
pub use forecast::{Effect, Forecast, forecast};
pub use input::*;
pub use journal::{Answer, answer};
pub use output::*;
pub use ownership::owner_mark;
pub use timing::back_off;

use self::{
    pass::{Pass, View},
    verdict::Verdict,
};
use crate::{
    api::{Reason, Valid, is_sequence_id, validate},
    hub::{HubError, Snapshot},
};

pub fn plan(input: &Input<'_>) -> Step {
    let mut pass = Pass::new(input);
    if let Some(hold) = deletion::finalizer_change(&pass) {
        return Step::Finalizer(hold);
    }
    if input.object.metadata.deletion_timestamp.is_some() {
        return deletion::plan(pass);
    }
    let allowed = access::check_spec(&pass);
    // A wrong fleet in the spec must not switch off the guards of a sequence that is ours.
    let steers = pass.records.owned && access::check_host(&pass).is_ok();
    let valid = match allowed {
        Err(denial) if !steers => {
            report::nothing(&mut pass);
            pass.give_up(denial);
            return pass.finish();
        }
        Err(denial) => Err(denial),
        Ok(()) => validate(input.object, input.grant.map(|grant| grant.providers.as_slice()))
            .map_err(|problems| Verdict::invalid(&problems)),
    };
    let valid = valid.map_err(|verdict| pass.note(verdict)).ok();
    if !is_sequence_id(&input.object.sequence_id()) {
        actions::refuse_all(&mut pass, Reason::InvalidSpec, "the sequence's name is not a valid id on Hub");
        return pass.finish();
    }
    match &input.observed.hub {
        None => return Step::Read(vec![journal::snapshot_read(&pass)]),
        Some(Err(error)) => unread(&mut pass, error),
        Some(Ok(snapshot)) => reconcile(&mut pass, valid, snapshot),
    }
    pass.finish()
}

fn unread(pass: &mut Pass<'_>, error: &HubError) {
    let verdict = pass.read_failed(error);
    actions::wait_for_hub(pass, error, &verdict);
}

fn reconcile<'a>(pass: &mut Pass<'a>, valid: Option<Valid<'a>>, snapshot: &'a Snapshot) {
    journal::absorb(pass, snapshot);
    let Some(sequence) = &snapshot.sequence else {
        report::nothing(pass);
        actions::refuse_all(pass, Reason::NotApplicable, "the sequence does not exist on Hub");
        if let Some(valid) = valid {
            create::create(pass, valid);
            minimums::foresee(pass, None);
        }
        return;
    };
    let view = View { sequence, rollouts: &snapshot.rollouts };
    let owner = ownership::establish(pass, sequence);
    read_back::absorb(pass, sequence);
    if let Err(denial) = access::check_hub(pass, sequence) {
        report::nothing(pass);
        return pass.give_up(denial);
    }
    request::absorb(pass, view);
    soak::track(pass, view);
    gates::update_in_force(pass, valid, sequence);
    if owner != ownership::Owner::Us {
        actions::refuse_all(pass, Reason::NotOwned, "the RolloutSequence does not own the sequence on Hub");
        ownership::stand_back(pass, valid, sequence, &owner);
        if owner == ownership::Owner::Nobody {
            holds::foresee(pass, view);
            minimums::foresee(pass, Some(view));
        }
    } else if create::clean_up(pass, view) {
        actions::refuse_all(pass, Reason::NotApplicable, "Hub failed to create the sequence");
    } else {
        steer(pass, view);
        converge(pass, valid, view);
    }
    report::sequence(pass, sequence);
    progress::report(pass, view);
}

/// The first three steps of rule 2. Nothing holds them up, not even an invalid spec.
fn steer<'a>(pass: &mut Pass<'a>, view: View<'a>) {
    let actions = actions::admit(pass, view);
    let open_gates = gates::evaluate(pass, view, &actions);
    cancels::cancel(pass, view, &actions);
    holds::pause(pass, view);
    holds::resume(pass, view, &actions);
    carry_out::others(pass, view, &actions);
    gates::promote(pass, view, &open_gates);
}

/// The rest of rule 2: the sequence, then the control plane, then nodes.
fn converge<'a>(pass: &mut Pass<'a>, valid: Option<Valid<'a>>, view: View<'a>) {
    let Some(valid) = valid else { return };
    let in_sync = edit::converge(pass, valid, view);
    let works = report::health(pass, view.sequence);
    minimums::converge(pass, view, in_sync && works);
}
