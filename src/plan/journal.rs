//! What came of a write: Hub's reply, and the end of its operation.

use jiff::Timestamp;

use super::{
    Event, Memory, Read, Settings, Write, diff,
    pass::Pass,
    spelling,
    timing::{after, back_off},
    verdict::standing,
};
use crate::{
    api::{
        SequenceStatus,
        records::{FailedCreate, FailureKind, Records, Verb, WriteRecord, WriteState},
    },
    hub::{HubError, Operation, Snapshot},
    text::{clip, list},
};

/// Hub's reply to a write, ready to go into status.
pub struct Answer {
    before: WriteRecord,
    after: WriteRecord,
    pub event: Option<Event>,
}

impl Answer {
    /// If the write's record has changed meanwhile, another replica has moved on, and its word stands.
    pub fn put_into(&self, mut status: SequenceStatus) -> SequenceStatus {
        if let Some(record) = status.records.writes.iter_mut().find(|record| **record == self.before) {
            record.clone_from(&self.after);
        }
        status
    }
}

/// `recorded` is the status under which the write was sent.
pub fn answer(
    recorded: &SequenceStatus,
    write: &Write,
    reply: &Result<Operation, HubError>,
    memory: &mut Memory,
    settings: &Settings,
    now: Timestamp,
) -> Option<Answer> {
    let before =
        recorded.records.writes.iter().find(|record| record.verb == write.verb && record.subject == write.subject)?;
    let mut record = before.clone();
    let event = match reply {
        Ok(operation) => {
            record.after_unclear |= record.state == WriteState::Unclear;
            (record.state, record.time) = (WriteState::Accepted, now);
            record.operation = Some(clip(operation.id(), 256));
            let note = format!("Asked Hub to {}.", write.summary);
            let reason = format!("{}Requested", write.verb);
            Some(match write.cancels.as_slice() {
                [_, ..] if write.verb != Verb::Cancel => {
                    Event::warning(reason, format!("{note} This cancels {}.", list(&write.cancels)))
                }
                _ => Event::normal(reason, note),
            })
        }
        Err(error) => {
            fail(&mut record, error, now);
            honour_hint(memory, &record, error, settings, now);
            let note = format!("Asked Hub to {}, and got: {error}", write.summary);
            (record.failure != before.failure).then(|| setback(write.verb, error, note))
        }
    };
    Some(Answer { before: before.clone(), after: record, event })
}

/// Hub's lock and an occupied stage 1 are part of a sound run, so they raise no warning.
fn setback(verb: Verb, error: &HubError, note: String) -> Event {
    match error.kind {
        FailureKind::Busy | FailureKind::ActiveRolloutExists => Event::normal(format!("{verb}Deferred"), note),
        _ => Event::warning(format!("{verb}Failed"), note),
    }
}

fn fail(record: &mut WriteRecord, error: &HubError, now: Timestamp) {
    // Only a repeat can follow an unclear send.
    record.after_unclear |= record.state == WriteState::Unclear && !error.unclear;
    let unclear = error.unclear || record.after_unclear;
    if unclear && record.state != WriteState::Unclear {
        record.time = now;
    }
    record.state = if unclear { WriteState::Unclear } else { WriteState::Refused };
    record.failure = Some(standing(record.failure.take(), error, now));
}

fn honour_hint(memory: &mut Memory, record: &WriteRecord, error: &HubError, settings: &Settings, now: Timestamp) {
    if let Some(retry) = memory.retries.get_mut(&(record.verb, record.subject.clone()))
        && error.retry_after.is_some()
    {
        retry.not_before = retry.not_before.max(after(now, back_off(1, error.retry_after, 1.0, settings)));
    }
}

pub(super) fn snapshot_read(pass: &Pass<'_>) -> Read {
    let running = pass.records.writes.iter().filter(|record| record.state == WriteState::Accepted);
    Read::Hub { operations: running.filter_map(|record| record.operation.clone()).collect() }
}

/// Moves on each write whose operation has ended.
pub(super) fn absorb(pass: &mut Pass<'_>, snapshot: &Snapshot) {
    for mut record in std::mem::take(&mut pass.records.writes) {
        let operation = record.operation.as_ref().filter(|_| record.state == WriteState::Accepted);
        match operation.and_then(|id| snapshot.operations.get(id)) {
            Some(Ok(operation)) if operation.done => conclude(pass, &mut record, operation),
            Some(Err(error)) if error.kind == FailureKind::NotFound || pass.settled(record.time) => {
                (record.state, record.time) = (WriteState::Unclear, pass.now);
            }
            Some(_) => pass.wait(),
            None => {}
        }
        // Where only the spelling differed, no read will ever show the write.
        let changed_nothing =
            record.state == WriteState::Done && record.edit.as_ref().is_some_and(|edit| edit.after == edit.before);
        if !changed_nothing {
            pass.records.writes.push(record);
        }
    }
}

fn conclude(pass: &mut Pass<'_>, record: &mut WriteRecord, operation: &Operation) {
    record.hub_time = operation.metadata.end_time;
    let Some(status) = &operation.error else {
        (record.state, record.time, record.failure) = (WriteState::Done, pass.now, None);
        if let Some(retry) = pass.memory.retries.get_mut(&(record.verb, record.subject.clone())) {
            retry.successes += 1;
        }
        return learn_from(&mut pass.records, record, operation);
    };
    let error = HubError::from_operation(status);
    let known = record.failure.clone();
    fail(record, &error, pass.now);
    record.time = pass.now;
    honour_hint(&mut pass.memory, record, &error, pass.settings, pass.now);
    if record.failure != known {
        let note = format!("Operation {} failed: {error}", clip(operation.id(), 256));
        pass.events.push(setback(record.verb, &error, note));
    }
    if record.verb == Verb::Create && error.kind != FailureKind::AlreadyExists {
        let earlier = pass.records.failed_create.take().map(|failed| failed.failure);
        pass.records.failed_create = Some(FailedCreate {
            failure: standing(earlier, &error, pass.now),
            from: operation.metadata.create_time,
            until: operation.metadata.end_time,
        });
    }
}

fn learn_from(records: &mut Records, record: &mut WriteRecord, operation: &Operation) {
    if let Some((edit, stored)) = record.edit.as_mut().zip(operation.stored()) {
        spelling::learn(&mut records.echoes, spelling::stored_echoes(&edit.sent, &spelling::of(&stored)));
        edit.after = diff::fingerprint(&stored, &edit.fields);
    }
    if let Some((upgrade, id)) = record.upgrade.as_mut().zip(operation.rollout()) {
        upgrade.seen &= upgrade.rollout.as_deref() == Some(id);
        upgrade.rollout = Some(clip(id, 256));
    }
    let pause = records.rollouts.get_mut(&record.subject).map(|rollout| &mut rollout.pause);
    match (record.verb, pause) {
        (Verb::Create, _) => records.failed_create = None,
        (Verb::Pause, Some(Some(pause))) => {
            pause.operations.extend(record.operation.clone());
            pause.operations.drain(..pause.operations.len().saturating_sub(4));
        }
        (Verb::Resume, Some(pause)) => *pause = None,
        _ => {}
    }
}
