//! Setting conditions, so that one which has not changed reads exactly as before.

use jiff::Timestamp;

use super::{timing::whole_seconds, verdict::Verdict};
use crate::{
    api::{Condition, ConditionType, Reason, Truth},
    text::clip,
};

const MESSAGE_LIMIT: usize = 2000;

#[derive(Clone, Copy)]
pub struct Stamp {
    pub generation: i64,
    pub now: Timestamp,
}

impl Stamp {
    pub fn set(
        self,
        conditions: &mut Vec<Condition>,
        kind: ConditionType,
        status: Truth,
        reason: Reason,
        message: &str,
    ) {
        let unchanged = conditions.iter().find(|old| old.kind == kind && old.status == status);
        let last_transition_time = unchanged.map_or(whole_seconds(self.now), |old| old.last_transition_time);
        conditions.retain(|old| old.kind != kind);
        conditions.push(Condition {
            kind,
            status,
            reason,
            message: clip(message, MESSAGE_LIMIT),
            observed_generation: self.generation,
            last_transition_time,
        });
        conditions.sort_by_key(|condition| condition.kind as u8);
    }

    /// Makes exactly one of `Ready`, `Reconciling` and `Stalled` true.
    pub fn set_health(self, conditions: &mut Vec<Condition>, health: Result<(Reason, &str), &Verdict>) {
        let (holds, reason, message) = match health {
            Ok((reason, message)) => (ConditionType::Ready, reason, message),
            Err(verdict) if verdict.stalled => (ConditionType::Stalled, verdict.reason, verdict.message.as_str()),
            Err(verdict) => (ConditionType::Reconciling, verdict.reason, verdict.message.as_str()),
        };
        for kind in [ConditionType::Ready, ConditionType::Reconciling, ConditionType::Stalled] {
            let message = if kind == holds || kind == ConditionType::Ready { message } else { "" };
            self.set(conditions, kind, (kind == holds).into(), reason, message);
        }
    }
}

/// The conditions of an object that the API server stored and that cannot be decoded.
pub fn undecodable(error: &str, generation: i64, now: Timestamp) -> Vec<Condition> {
    let message = format!("The operator cannot read this object, and skips it: {error}. Correct that value.");
    let mut conditions = Vec::new();
    Stamp { generation, now }.set_health(&mut conditions, Err(&Verdict::stalled(Reason::Undecodable, message)));
    conditions
}
