//! The one way to a Hub write: recorded in status first, one for each pass, repeated with back-off.

use std::time::Duration;

use super::{
    Pace, Retry, Write,
    pass::Pass,
    timing::{after, back_off, between},
    verdict::{PATIENCE, Verdict},
};
use crate::{
    api::{
        Reason,
        records::{EditRecord, Failure, FailureKind, UpgradeRecord, Verb, WriteRecord, WriteState},
    },
    hub::Mutation,
};

/// How long a write that is recorded, with no reply yet, is left to whoever recorded it.
const SENDING_GRACE: Duration = Duration::from_secs(5);

/// A write that a step wants.
pub struct Draft {
    pub write: Write,
    pub content: String,
    pub edit: Option<EditRecord>,
    pub upgrade: Option<UpgradeRecord>,
}

impl Draft {
    pub fn new(mutation: Mutation, summary: String) -> Self {
        let (verb, subject, content) = match &mutation {
            Mutation::Create(_) => (Verb::Create, String::new(), String::new()),
            Mutation::Update { .. } => (Verb::Update, String::new(), String::new()),
            Mutation::Delete => (Verb::Delete, String::new(), String::new()),
            Mutation::Upgrade(request) => (Verb::Upgrade, request.upgrade_type.to_string(), String::new()),
            Mutation::Cancel { rollout } => (Verb::Cancel, rollout.clone(), String::new()),
            Mutation::Pause { rollout } => (Verb::Pause, rollout.clone(), String::new()),
            Mutation::Resume { rollout } => (Verb::Resume, rollout.clone(), String::new()),
            Mutation::ForceCompleteStage { rollout, stage } => {
                (Verb::ForceCompleteStage, rollout.clone(), stage.to_string())
            }
        };
        let cancels = if verb == Verb::Cancel { vec![subject.clone()] } else { Vec::new() };
        Self { write: Write { mutation, verb, subject, summary, cancels }, content, edit: None, upgrade: None }
    }
}

/// Where a wanted write stands.
pub struct Attempt {
    pub verdict: Verdict,
    /// Whether Hub said no for good, and no send of it can have had an effect.
    pub refused: bool,
}

impl Pass<'_> {
    pub fn sent(&self, verb: Verb, subject: &str) -> Option<&WriteRecord> {
        self.records.writes.iter().find(|record| record.verb == verb && record.subject == subject)
    }

    /// Drops a write's record. Its back-off stays, in case the same write is needed again.
    pub fn drop_record(&mut self, verb: Verb, subject: &str) {
        self.records.writes.retain(|record| record.verb != verb || record.subject != subject);
    }

    /// Drops all trace of a write that has had its effect, or is no longer wanted.
    pub fn forget(&mut self, verb: Verb, subject: &str) {
        self.drop_record(verb, subject);
        self.memory.retries.remove(&(verb, subject.to_owned()));
    }

    /// Whether the write may have had, or may yet have, an effect that reads do not show.
    pub fn in_flight(&self, verb: Verb, subject: &str) -> bool {
        self.sent(verb, subject).is_some_and(|record| match record.state {
            WriteState::Accepted => true,
            WriteState::Refused => false,
            WriteState::Sending | WriteState::Unclear | WriteState::Done => !self.settled(record.time),
        })
    }

    /// Works towards a write that is harmless to repeat, unless an earlier send may still show.
    pub fn pursue(&mut self, draft: Draft, reason: Reason) -> Attempt {
        let record = self.sent(draft.write.verb, &draft.write.subject).filter(|record| record.content == draft.content);
        let awaited = record.is_some_and(|record| match record.state {
            WriteState::Sending => between(record.time, self.now) < SENDING_GRACE.min(self.settings.settle),
            WriteState::Accepted => true,
            WriteState::Done => !self.settled(record.time),
            WriteState::Refused | WriteState::Unclear => false,
        });
        // With two sets of stages on their way, a read would not say which one Hub's numbers stand for.
        let Write { verb, subject, .. } = &draft.write;
        let stages = |edit: &Option<EditRecord>| edit.as_ref().is_some_and(|edit| !edit.sent.stages.is_empty());
        let crossing = self.sent(*verb, subject).is_some_and(|record| {
            let unanswered = matches!(record.state, WriteState::Sending | WriteState::Unclear);
            let differs = record.content != draft.content && stages(&record.edit) && stages(&draft.edit);
            unanswered && differs && !self.settled(record.time)
        });
        if awaited || crossing {
            self.wait();
            return self.attempt(&draft, reason);
        }
        self.send(draft, reason)
    }

    /// Sends the write in this pass, if the pass has none yet and its back-off is over.
    pub fn send(&mut self, draft: Draft, reason: Reason) -> Attempt {
        if self.spec.observe_only {
            let message =
                format!("observeOnly is set, so the operator will not {}. Remove it to go ahead.", draft.write.summary);
            return Attempt { verdict: Verdict::stalled(Reason::ObserveOnly, message), refused: false };
        }
        let attempt = self.attempt(&draft, reason);
        let key = (draft.write.verb, draft.write.subject.clone());
        let retry = self.memory.retries.get(&key).filter(|retry| retry.content == draft.content).cloned();
        let forced = draft.upgrade.as_ref().is_some_and(|upgrade| upgrade.forced);
        if let Some(retry) = retry.as_ref().filter(|retry| retry.not_before > self.now && !forced) {
            self.wake_at(retry.not_before);
            if attempt.verdict.stalled || attempt.verdict.reason != reason {
                self.pace = Pace::Failing;
            }
        } else if self.write.is_none() {
            let (sends, successes) = retry.map_or((1, 0), |retry| (retry.sends.saturating_add(1), retry.successes));
            let not_before = after(self.now, back_off(sends, None, self.input.jitter, self.settings));
            self.memory.retries.insert(key, Retry { content: draft.content.clone(), sends, successes, not_before });
            self.record(&draft);
            self.write = Some(draft.write);
            self.wait();
        }
        attempt
    }

    fn record(&mut self, draft: &Draft) {
        let Write { verb, subject, .. } = &draft.write;
        let earlier = self.sent(*verb, subject).filter(|record| record.content == draft.content);
        let passing = |failure: &Failure| failure.kind.is_transient() && !self.settled(failure.since);
        // A lasting error is written to status once. But an upgrade must never go unrecorded
        // (rule 3), nor a pause that would then pass for someone else's.
        let said_already = earlier.is_some_and(|record| match record.state {
            // The repeat will probably succeed, and after a crash the record would deny that.
            WriteState::Refused if record.failure.as_ref().is_some_and(passing) => false,
            WriteState::Refused => !matches!(verb, Verb::Upgrade | Verb::Pause) && record.edit == draft.edit,
            WriteState::Unclear => *verb != Verb::Upgrade,
            _ => false,
        });
        if said_already {
            return;
        }
        let record = WriteRecord {
            verb: *verb,
            subject: subject.clone(),
            content: draft.content.clone(),
            state: WriteState::Sending,
            time: self.now,
            after_unclear: *verb != Verb::Upgrade && earlier.is_some_and(|record| record.state == WriteState::Sending),
            operation: None,
            hub_time: None,
            failure: earlier.and_then(|record| record.failure.clone()),
            edit: draft.edit.clone(),
            upgrade: draft.upgrade.clone(),
        };
        self.drop_record(*verb, subject);
        self.records.writes.push(record);
    }

    /// What to say about a write that is wanted and has not shown its effect.
    pub fn attempt(&self, draft: &Draft, reason: Reason) -> Attempt {
        let Write { verb, subject, summary, .. } = &draft.write;
        let record = self.sent(*verb, subject).filter(|record| record.content == draft.content);
        let certain = |record: &WriteRecord, failure: &Failure| match record.state {
            WriteState::Refused => true,
            WriteState::Unclear => self.settled(failure.since),
            _ => false,
        };
        let lasting = |kind: FailureKind| {
            !kind.is_transient() && !matches!(kind, FailureKind::NoCredentials | FailureKind::ActiveRolloutExists)
        };
        let failure = record.and_then(|record| Some((record, record.failure.as_ref()?)));
        // Hub refuses a repeat of what it has just done, which is no cause for alarm.
        let failure = failure
            .filter(|(record, failure)| !record.after_unclear || !lasting(failure.kind) || self.settled(failure.since));
        let verdict = match failure {
            Some((_, failure)) => Verdict::failed(summary, failure, self.now),
            None if self.fruitless(draft) => Verdict::stalled(
                Reason::HubRefused,
                format!(
                    "Hub has twice reported success, and reads still show no effect. It was asked to {summary}. Check \
                     that nobody undoes this, and write the spec as Hub stores it."
                ),
            ),
            None => self.while_hub_works(record, summary, reason),
        };
        Attempt {
            verdict,
            refused: failure.is_some_and(|(record, failure)| lasting(failure.kind) && certain(record, failure)),
        }
    }

    fn fruitless(&self, Draft { write, content, .. }: &Draft) -> bool {
        let retry = self.memory.retries.get(&(write.verb, write.subject.clone()));
        retry.is_some_and(|retry| retry.content == *content && retry.successes >= 2)
    }

    /// What to say while Hub works on a write. `task` completes "Waiting for Hub to ...".
    pub fn while_hub_works(&self, record: Option<&WriteRecord>, task: &str, reason: Reason) -> Verdict {
        match record.filter(|record| record.state == WriteState::Accepted && between(record.time, self.now) > PATIENCE)
        {
            None => Verdict::working(reason, format!("Waiting for Hub to {task}.")),
            Some(record) => Verdict::stalled(
                Reason::HubBusy,
                format!(
                    "Hub has taken over two hours to {task}. Ask Google Cloud support about operation {}.",
                    record.operation.as_deref().unwrap_or_default()
                ),
            ),
        }
    }
}
