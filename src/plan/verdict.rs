//! Why the spec is not reached yet, and whether a person should look.

use std::time::Duration;

use jiff::Timestamp;

use super::timing::between;
use crate::{
    api::{
        Problem, Reason,
        duration::{HOUR, MINUTE},
        records::{Failure, FailureKind},
    },
    hub::{CREDENTIALS_ADVICE, HubError},
};

/// How long Hub's own work may take before a person is told.
pub const PATIENCE: Duration = HOUR.saturating_mul(2);
/// The same for errors that usually pass.
const OUTAGE: Duration = MINUTE.saturating_mul(15);

#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub stalled: bool,
    pub reason: Reason,
    pub message: String,
}

impl Verdict {
    pub fn working(reason: Reason, message: impl Into<String>) -> Self {
        Self { stalled: false, reason, message: message.into() }
    }

    pub fn stalled(reason: Reason, message: impl Into<String>) -> Self {
        Self { stalled: true, reason, message: message.into() }
    }

    pub fn invalid(problems: &[Problem]) -> Self {
        Self::stalled(Reason::InvalidSpec, problems.iter().map(Problem::to_string).collect::<Vec<_>>().join(". "))
    }

    /// `task` completes "Cannot ...".
    pub fn failed(task: &str, failure: &Failure, now: Timestamp) -> Self {
        let retrying = "The operator keeps trying";
        let (reason, patience, advice) = match failure.kind {
            FailureKind::Busy | FailureKind::ActiveRolloutExists | FailureKind::AlreadyExists => {
                (Reason::HubBusy, PATIENCE, retrying)
            }
            FailureKind::Unavailable => (Reason::HubUnavailable, OUTAGE, retrying),
            FailureKind::RateLimited => (
                Reason::RateLimited,
                OUTAGE,
                "The operator has slowed down; if this lasts, raise --resync or the quota",
            ),
            FailureKind::NoCredentials => (Reason::NoCredentials, Duration::ZERO, CREDENTIALS_ADVICE),
            FailureKind::PermissionDenied => (
                Reason::PermissionDenied,
                Duration::ZERO,
                "Grant the operator roles/gkehub.editor on the host project and on every fleet project",
            ),
            FailureKind::ApiDisabled => (
                Reason::ApiDisabled,
                Duration::ZERO,
                "Run `gcloud services enable gkehub.googleapis.com` in that project; it takes some minutes to apply",
            ),
            FailureKind::NotFound => (
                Reason::HubRefused,
                Duration::ZERO,
                "Check that the projects exist, and that each fleet project has a fleet",
            ),
            FailureKind::Refused => (Reason::HubRefused, Duration::ZERO, "Correct what Hub objects to"),
        };
        let cause = failure.message.trim_end_matches('.');
        Self {
            stalled: between(failure.since, now) >= patience,
            reason,
            message: format!("Cannot {task}: {cause}. {advice}."),
        }
    }
}

/// The standing failure after `error`. While the kind stays, so does the text, and status is still.
pub fn standing(previous: Option<Failure>, error: &HubError, now: Timestamp) -> Failure {
    let outage = |kind| matches!(kind, FailureKind::Unavailable | FailureKind::RateLimited);
    previous
        .filter(|previous| previous.kind == error.kind || outage(previous.kind) && outage(error.kind))
        .unwrap_or_else(|| Failure { kind: error.kind, message: error.message.clone(), since: now })
}
