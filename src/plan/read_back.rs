//! Rule 9: a create or an update is over when reads show it, however late that is.

use super::{diff, pass::Pass, spelling};
use crate::{
    api::records::{Echo, Verb, WriteRecord, WriteState},
    hub::Sequence,
};

fn shows(record: &WriteRecord, sequence: &Sequence) -> bool {
    let Some(edit) = record.edit.as_ref().filter(|_| record.state != WriteState::Refused) else { return false };
    let read = diff::fingerprint(&sequence.config, &edit.fields);
    // A late read may also show a change that came between the one that we saw and our own.
    let older = sequence.update_time.is_some() && sequence.update_time < record.hub_time;
    let between = record.state == WriteState::Done && older && !edit.after.is_empty() && read != edit.after;
    read != edit.before && !between
}

fn echoes_in(pass: &Pass<'_>, record: &WriteRecord, sequence: &Sequence) -> Vec<Echo> {
    let sent = record
        .edit
        .as_ref()
        .filter(|edit| edit.soaks == diff::soaks(&sequence.config))
        .map(|edit| &edit.sent)
        .filter(|_| pass.records.owned);
    sent.map(|sent| spelling::guess_echoes(sent, &spelling::of(&sequence.config), &pass.records.echoes))
        .unwrap_or_default()
}

/// Echoes of writes that reads show already, and whose operations still run.
pub fn likely_echoes(pass: &Pass<'_>, sequence: &Sequence) -> Vec<Echo> {
    let shown = pass.records.writes.iter().filter(|record| shows(record, sequence));
    shown.flat_map(|record| echoes_in(pass, record, sequence)).collect()
}

/// Drops the records of writes that are over, learning how Hub spelled them.
pub fn absorb(pass: &mut Pass<'_>, sequence: &Sequence) {
    for verb in [Verb::Create, Verb::Update] {
        let Some(record) = pass.sent(verb, "").cloned() else { continue };
        let given_up = record.state == WriteState::Done && pass.settled(record.time);
        if record.state == WriteState::Accepted || verb == Verb::Create && find_lost_create(pass, &record, sequence) {
            continue;
        }
        if shows(&record, sequence) || given_up {
            let echoes = echoes_in(pass, &record, sequence);
            spelling::learn(&mut pass.records.echoes, echoes);
            pass.drop_record(verb, "");
        } else if verb == Verb::Create {
            pass.drop_record(verb, "");
        }
    }
}

/// Rule 8 needs the create's operation even when the reply that named it was lost.
fn find_lost_create(pass: &mut Pass<'_>, record: &WriteRecord, sequence: &Sequence) -> bool {
    let lost = matches!(record.state, WriteState::Sending | WriteState::Unclear) && record.operation.is_none();
    if !lost || !pass.records.owned || pass.records.worked {
        return false;
    }
    let Some(operations) = pass.operations() else { return true };
    let id = pass.input.object.sequence_id();
    let creates = operations
        .iter()
        .filter(|operation| operation.targets("rolloutSequences", &id) && operation.has_verb("create"));
    let made_it = creates.filter(|operation| operation.metadata.create_time <= sequence.create_time);
    let Some(operation) = made_it.max_by_key(|operation| operation.metadata.create_time) else { return false };
    for record in pass.records.writes.iter_mut().filter(|record| record.verb == Verb::Create) {
        (record.state, record.operation) = (WriteState::Accepted, Some(operation.id().to_owned()));
    }
    pass.wait();
    true
}

/// Whether a create or an update of ours may still change the sequence.
pub fn awaited(pass: &Pass<'_>) -> Option<Verb> {
    [Verb::Create, Verb::Update].into_iter().find(|verb| {
        pass.sent(*verb, "").is_some_and(|record| matches!(record.state, WriteState::Accepted | WriteState::Done))
    })
}

/// Whether a stage edit of ours may still land, and cancel whatever starts now.
pub fn restaging(pass: &Pass<'_>) -> bool {
    let restages =
        pass.sent(Verb::Update, "").and_then(|record| record.edit.as_ref()).is_some_and(|edit| edit.restages);
    restages && pass.in_flight(Verb::Update, "")
}
