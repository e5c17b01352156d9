//! Making the sequence, and rule 8: a failed create leaves nothing.

use std::{collections::BTreeMap, time::Duration};

use super::{
    diff,
    pass::{Pass, View},
    send::Draft,
    timing::between,
    verdict::Verdict,
};
use crate::{
    api::{
        Reason, UpgradeType, Valid,
        records::{FailureKind, Verb, WriteState},
    },
    hub::{Config, HubError, Mutation, Operation},
};

/// Hub's stamps on an operation and on what it made need not agree exactly.
const STAMP_SLACK: Duration = Duration::from_secs(1);
const TASK: &str = "create the sequence";

pub fn create(pass: &mut Pass<'_>, valid: Valid<'_>) {
    pass.records.label_keys = valid.spec().labels.keys().cloned().collect();
    let config = diff::desired(pass, valid, &BTreeMap::new());
    pass.pending_change(TASK.into());
    // A refusal since then is the better news.
    if pass.sent(Verb::Create, "").and_then(|record| record.failure.as_ref()).is_none_or(|it| it.kind.is_transient()) {
        note_failure(pass);
    }
    if delete_may_land(pass) {
        pass.wait();
        return pass.note(Verdict::working(Reason::Deleting, "Waiting for Hub to delete what a failed create left."));
    }
    pass.forget(Verb::Delete, "");
    // A create that is on its way is awaited even when the spec has changed since.
    let underway = pass.sent(Verb::Create, "").filter(|record| {
        matches!(record.state, WriteState::Accepted | WriteState::Done) && pass.in_flight(Verb::Create, "")
    });
    let draft = Draft {
        content: underway.map_or_else(|| diff::fingerprint(&config, &diff::FIELDS), |record| record.content.clone()),
        edit: Some(diff::edit_record(&config, &diff::FIELDS, &Config::default(), false)),
        ..Draft::new(Mutation::Create(config), TASK.into())
    };
    let attempt = pass.pursue(draft, Reason::Creating);
    pass.note(attempt.verdict);
}

/// A delete that got no answer may still be on its way, and would take the new sequence.
fn delete_may_land(pass: &mut Pass<'_>) -> bool {
    let now = pass.now;
    let Some(record) = pass.records.writes.iter_mut().find(|record| record.verb == Verb::Delete) else { return false };
    if matches!(record.state, WriteState::Sending | WriteState::Unclear) {
        // Repeats are not recorded, so the wait counts from here, where they end.
        (record.state, record.time, record.after_unclear) = (WriteState::Done, now, true);
    }
    if record.state == WriteState::Accepted || !record.after_unclear {
        return record.state == WriteState::Accepted;
    }
    let deleting = |op: &Operation| !op.done && op.has_verb("delete");
    pass.in_flight(Verb::Delete, "") || pass.operations().is_none_or(|operations| operations.iter().any(deleting))
}

fn note_failure(pass: &mut Pass<'_>) {
    // Under observeOnly nothing is tried again, and that is the news.
    if let Some(failed) = pass.records.failed_create.as_ref().filter(|_| !pass.spec.observe_only) {
        pass.note(Verdict::failed(TASK, &failed.failure, pass.now));
    }
}

/// Deletes our sequence if it is what a failed create left behind, and says whether it may be.
pub fn clean_up(pass: &mut Pass<'_>, view: View<'_>) -> bool {
    let Some(failed) = pass.records.failed_create.clone() else { return false };
    let sequence = view.sequence;
    let unused = view.rollouts.is_empty()
        && UpgradeType::ALL
            .iter()
            .all(|kind| sequence.target(*kind).is_empty() && sequence.last_qualified(*kind).is_empty());
    if pass.records.worked || !unused || pass.sent(Verb::Create, "").is_some() {
        return false;
    }
    // A retry whose reply was lost may have made a sound sequence since, or failed in its turn.
    let Some(operations) = pass.operations() else { return true };
    let id = pass.input.object.sequence_id();
    let creates = operations.iter().filter(|op| op.targets("rolloutSequences", &id) && op.has_verb("create"));
    let duplicate = |status| HubError::from_operation(status).kind == FailureKind::AlreadyExists;
    let newest =
        creates.filter(|op| !op.error.as_ref().is_some_and(duplicate)).max_by_key(|op| op.metadata.create_time);
    let (from, until) = match newest {
        Some(operation) if operation.error.is_none() => return false,
        Some(operation) => (operation.metadata.create_time, operation.metadata.end_time),
        None => (failed.from, failed.until),
    };
    let made_then = sequence.create_time.is_none_or(|created| {
        from.is_none_or(|from| between(created, from) <= STAMP_SLACK)
            && until.is_none_or(|until| between(until, created) <= STAMP_SLACK)
    });
    if !made_then {
        return false;
    }
    pass.pending_change(TASK.into());
    note_failure(pass);
    let attempt =
        pass.pursue(Draft::new(Mutation::Delete, "delete what a failed create left".into()), Reason::Deleting);
    pass.note(attempt.verdict);
    true
}
