//! Rule 7: deleting the object keeps the sequence, unless it says otherwise.

use kube::ResourceExt;

use super::{
    Read, Step, access, actions, journal,
    ownership::{self, Owner},
    pass::Pass,
    read_back,
    send::Draft,
    verdict::Verdict,
};
use crate::{
    api::{
        DeletionPolicy, FINALIZER, Reason,
        records::{Verb, WriteState},
    },
    hub::{Mutation, Snapshot},
};

fn holds_finalizer(pass: &Pass<'_>) -> bool {
    pass.input.object.finalizers().iter().any(|finalizer| finalizer == FINALIZER)
}

/// Whether to add or remove the finalizer. It is on before the sequence is created.
pub fn finalizer_change(pass: &Pass<'_>) -> Option<bool> {
    let wanted = pass.spec.deletion_policy == DeletionPolicy::Delete
        && !pass.spec.observe_only
        && access::check_spec(pass).is_ok();
    if pass.input.object.metadata.deletion_timestamp.is_none() {
        return (wanted != holds_finalizer(pass)).then_some(wanted);
    }
    let may_have_made = pass.sent(Verb::Create, "").is_some_and(|record| record.state != WriteState::Refused);
    let may_own = pass.records.owned || may_have_made || pass.records.failed_create.is_some();
    let deletes = wanted && may_own && pass.input.observed.teardown != Some(true);
    (holds_finalizer(pass) && !deletes).then_some(false)
}

pub fn plan(mut pass: Pass<'_>) -> Step {
    actions::refuse_all(&mut pass, Reason::UnknownSequence, "the RolloutSequence is being deleted");
    if !holds_finalizer(&pass) {
        pass.note(Verdict::working(Reason::Deleting, "The object waits for the finalizers of others."));
        return pass.finish();
    }
    let observed = pass.input.observed;
    match &observed.hub {
        _ if observed.teardown.is_none() => return Step::Read(vec![Read::Teardown]),
        None => return Step::Read(vec![journal::snapshot_read(&pass)]),
        Some(Err(error)) => drop(pass.read_failed(error)),
        Some(Ok(snapshot)) if !delete(&mut pass, snapshot) => return Step::Finalizer(false),
        Some(Ok(_)) => {}
    }
    pass.finish()
}

/// Whether there is still something to do.
fn delete(pass: &mut Pass<'_>, snapshot: &Snapshot) -> bool {
    journal::absorb(pass, snapshot);
    let Some(sequence) = &snapshot.sequence else {
        pass.note(Verdict::working(Reason::Deleting, "Waiting for a create to end, to delete what it makes."));
        pass.wait();
        return pass.in_flight(Verb::Create, "");
    };
    let owner = ownership::establish(pass, sequence);
    read_back::absorb(pass, sequence);
    if owner != Owner::Us || access::check_hub(pass, sequence).is_err() {
        return false;
    }
    pass.pending_change("delete the sequence".into());
    let mut draft = Draft::new(Mutation::Delete, "delete the sequence".into());
    draft.write.cancels = snapshot.rollouts.iter().filter(|r| r.is_live()).map(|r| r.id().to_owned()).collect();
    let mut verdict = pass.pursue(draft, Reason::Deleting).verdict;
    if verdict.stalled {
        verdict.message += " To let the object go and keep the sequence, set deletionPolicy: Abandon.";
    }
    pass.note(verdict);
    true
}
