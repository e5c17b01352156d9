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
        records::{Verb, WriteState},
    },
    hub::{Config, Mutation},
};

/// Hub's stamps on an operation and on what it made need not agree exactly.
const STAMP_SLACK: Duration = Duration::from_secs(1);
const TASK: &str = "create the sequence";

pub fn create(pass: &mut Pass<'_>, valid: Valid<'_>) {
    pass.records.label_keys = valid.spec().labels.keys().cloned().collect();
    let config = diff::desired(pass, valid, &BTreeMap::new());
    pass.pending_change(TASK.into());
    note_failure(pass);
    if pass.sent(Verb::Delete, "").is_some_and(|record| record.state == WriteState::Accepted) {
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

fn note_failure(pass: &mut Pass<'_>) {
    if let Some(failed) = &pass.records.failed_create {
        pass.note(Verdict::failed(TASK, &failed.failure, pass.now));
    }
}

/// Deletes our sequence if it is what a failed create left behind, and says whether it is.
pub fn clean_up(pass: &mut Pass<'_>, view: View<'_>) -> bool {
    let Some(failed) = &pass.records.failed_create else { return false };
    let sequence = view.sequence;
    let made_then = sequence.create_time.is_none_or(|created| {
        failed.from.is_none_or(|from| between(created, from) <= STAMP_SLACK)
            && failed.until.is_none_or(|until| between(until, created) <= STAMP_SLACK)
    });
    let unused = view.rollouts.is_empty()
        && UpgradeType::ALL
            .iter()
            .all(|kind| sequence.target(*kind).is_empty() && sequence.last_qualified(*kind).is_empty());
    if pass.records.worked || !made_then || !unused || pass.sent(Verb::Create, "").is_some() {
        return false;
    }
    pass.pending_change(TASK.into());
    note_failure(pass);
    let attempt =
        pass.pursue(Draft::new(Mutation::Delete, "delete what a failed create left".into()), Reason::Deleting);
    pass.note(attempt.verdict);
    true
}
