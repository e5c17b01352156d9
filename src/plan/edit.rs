//! Making the sequence equal to the spec, and rule 5: a stage edit waits for active rollouts.

use super::{
    diff::{self, Diff},
    pass::{Pass, View},
    read_back, report, request,
    send::Draft,
    spelling,
    verdict::Verdict,
};
use crate::{
    api::{Reason, UpgradeType, Valid, records::Verb},
    hub::{Mutation, Sequence},
    text::{clip, list},
};

/// Whether Hub equals the spec, with no write of ours still to land.
pub fn converge(pass: &mut Pass<'_>, valid: Valid<'_>, view: View<'_>) -> bool {
    let sequence = view.sequence;
    let diff = Diff::new(pass, valid, &sequence.config);
    if !pass.spec.observe_only {
        pass.records.label_keys.extend(valid.spec().labels.keys().cloned());
    }
    pass.status.pending_changes.extend(diff.changes.iter().map(|change| change.words.clone()));
    if diff.changes.is_empty() {
        return rest(pass, sequence);
    }
    let cancels = if diff.restages { clearance(pass, view) } else { Some(Vec::new()) };
    let sendable = |field: &&str| {
        diff.changes.iter().any(|change| change.field == *field) && (*field != diff::STAGES || cancels.is_some())
    };
    let fields: Vec<_> = diff::FIELDS.into_iter().filter(sendable).collect();
    if !fields.is_empty() {
        update(pass, sequence, &diff, &fields, cancels.unwrap_or_default());
    } else if !pass.in_flight(Verb::Update, "") {
        pass.forget(Verb::Update, "");
    }
    false
}

/// With nothing left to change, drops what was kept for changing it.
fn rest(pass: &mut Pass<'_>, sequence: &Sequence) -> bool {
    if let Some(verb) = read_back::awaited(pass).or(read_back::restaging(pass).then_some(Verb::Update)) {
        await_write(pass, verb);
        return false;
    }
    pass.forget(Verb::Update, "");
    let (spec, on_hub) = (pass.spec, spelling::of(&sequence.config));
    pass.records.label_keys.retain(|key| spec.labels.contains_key(key));
    pass.records.echoes.retain(|echo| on_hub.holds(&echo.echoed));
    true
}

fn await_write(pass: &mut Pass<'_>, verb: Verb) {
    let (task, reason) = match verb {
        Verb::Create => ("create the sequence", Reason::Creating),
        _ => ("update the sequence", Reason::Updating),
    };
    let record = pass.sent(verb, "");
    let verdict = match record.and_then(|record| record.failure.as_ref()) {
        Some(failure) => Verdict::failed(task, failure, pass.now),
        None => pass.while_hub_works(record, task, reason),
    };
    pass.note(verdict);
    pass.wait();
}

/// The rollouts that the stage edit will cancel, or `None` while it must wait.
fn clearance(pass: &mut Pass<'_>, view: View<'_>) -> Option<Vec<String>> {
    let active: Vec<_> = view.live().map(|rollout| clip(rollout.id(), 128)).collect();
    // Once the edit is sent, Hub's cancelling them is no longer a wait of days.
    let sent = read_back::restaging(pass) && read_back::awaited(pass).is_some();
    if !sent && !active.iter().all(|id| pass.spec.cancel_for_stage_change.contains(id)) {
        let mut message = format!(
            "Changing stages makes Hub cancel every active rollout, so the edit waits for them, and upgrades wait \
             behind it. To cancel them and go ahead, add to the spec: cancelForStageChange: [{}]",
            list(active.iter().map(|id| format!("{id:?}")))
        );
        if pass.records.echoes.is_empty()
            && spelling::of(&view.sequence.config).stages.iter().any(|key| key.has_numbers())
        {
            message += " (Hub shows projects by number. If the stages are the same, write those numbers in the spec.)";
        }
        pass.note(Verdict::stalled(Reason::StageEditWaiting, message));
        return None;
    }
    if UpgradeType::ALL.into_iter().any(|kind| request::unlisted(pass, view, kind)) {
        pass.note(Verdict::working(
            Reason::RequestingUpgrade,
            "The stage edit waits until Hub lists a requested rollout.",
        ));
        return None;
    }
    Some(active)
}

/// Sends these fields, once earlier writes have landed and Hub has initialized.
pub fn update(pass: &mut Pass<'_>, sequence: &Sequence, diff: &Diff, fields: &[&'static str], cancels: Vec<String>) {
    let config = diff::masked(&diff.desired, fields);
    let restages = diff.restages && fields.contains(&diff::STAGES) || read_back::restaging(pass);
    let changes = diff.changes.iter().filter(|change| fields.contains(&change.field));
    let summary = clip(&changes.map(|change| change.words.as_str()).collect::<Vec<_>>().join("; "), 600);
    let mut draft = Draft {
        content: diff::fingerprint(&config, fields) + &fields.join(","),
        edit: Some(diff::edit_record(&config, fields, &sequence.config, restages)),
        ..Draft::new(Mutation::Update { config, mask: fields.to_vec(), etag: sequence.etag.clone() }, summary)
    };
    draft.write.cancels = cancels;
    // A stall over this write stays through the waits between its tries.
    let standing = pass.attempt(&draft, Reason::Updating).verdict;
    if standing.stalled && !pass.spec.observe_only {
        pass.note(standing);
    }
    if let Some(verb) = read_back::awaited(pass) {
        return await_write(pass, verb);
    }
    if sequence.is_initializing() && !pass.spec.observe_only {
        return report::note_initializing(pass, sequence);
    }
    let attempt = pass.pursue(draft, Reason::Updating);
    pass.note(attempt.verdict);
}
