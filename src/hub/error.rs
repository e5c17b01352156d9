//! Google's errors, sorted by what to do next.

use std::time::Duration;

use serde::Deserialize;

use super::{Reply, Seconds};
use crate::{api::records::FailureKind, text::clip};

const MESSAGE_LIMIT: usize = 600;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct HubError {
    pub kind: FailureKind,
    pub message: String,
    /// Whether a write that failed this way may have had its effect all the same.
    pub unclear: bool,
    pub retry_after: Option<Duration>,
}

/// `google.rpc.Status`. In an HTTP reply `code` is the HTTP status; in an operation it is gRPC's.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct RpcStatus {
    pub code: i64,
    pub status: String,
    pub message: String,
    pub details: Vec<serde_json::Value>,
}

impl HubError {
    /// A request that certainly had no effect.
    pub fn refused(kind: FailureKind, message: &str) -> Self {
        Self { kind, message: clip(message, MESSAGE_LIMIT), unclear: false, retry_after: None }
    }

    /// A request that may have arrived, and got no usable answer.
    pub fn unanswered(message: &str) -> Self {
        Self { unclear: true, ..Self::refused(FailureKind::Unavailable, message) }
    }

    pub fn from_reply(reply: &Reply) -> Self {
        #[derive(Default, Deserialize)]
        struct Envelope {
            error: RpcStatus,
        }
        let Envelope { error: mut status } = serde_json::from_slice(&reply.body).unwrap_or_default();
        status.message = format!("{} {}: {}", reply.status, status.status, status.message);
        let error = Self::sort(reply.status, &status);
        Self { retry_after: error.retry_after.or(reply.retry_after), ..error }
    }

    pub fn from_operation(status: &RpcStatus) -> Self {
        let (http, name) = match status.code {
            3 => (400, "INVALID_ARGUMENT"),
            5 => (404, "NOT_FOUND"),
            6 => (409, "ALREADY_EXISTS"),
            7 => (403, "PERMISSION_DENIED"),
            8 => (429, "RESOURCE_EXHAUSTED"),
            9 => (400, "FAILED_PRECONDITION"),
            10 => (409, "ABORTED"),
            11 => (400, "OUT_OF_RANGE"),
            16 => (401, "UNAUTHENTICATED"),
            _ => (500, "operation failed"),
        };
        let message = format!("{name}: {}", status.message);
        Self::sort(http, &RpcStatus { status: name.into(), message, ..status.clone() })
    }

    fn sort(http: u16, status: &RpcStatus) -> Self {
        let details = &status.details;
        let has_reason = |reason: &str| details.iter().any(|detail| detail["reason"] == reason);
        let mut violations = details.iter().filter_map(|detail| detail["violations"].as_array()).flatten();
        let kind = match http {
            _ if violations.any(|violation| violation["type"] == "active_rollout_exists") && http < 500 => {
                FailureKind::ActiveRolloutExists
            }
            429 => FailureKind::RateLimited,
            403 if has_reason("RATE_LIMIT_EXCEEDED") => FailureKind::RateLimited,
            403 if has_reason("SERVICE_DISABLED") => FailureKind::ApiDisabled,
            403 => FailureKind::PermissionDenied,
            401 => FailureKind::NoCredentials,
            404 => FailureKind::NotFound,
            409 if status.status == "ALREADY_EXISTS" => FailureKind::AlreadyExists,
            409 | 412 => FailureKind::Busy,
            408 | 499 => FailureKind::Unavailable,
            400..500 => FailureKind::Refused,
            _ => FailureKind::Unavailable,
        };
        let hint = details.iter().find_map(|detail| Seconds::deserialize(&detail["retryDelay"]).ok());
        let fields = details.iter().filter_map(|detail| detail["fieldViolations"].as_array()).flatten();
        let causes =
            fields.filter_map(|field| field["description"].as_str()).filter(|cause| !status.message.contains(cause));
        let message = causes.fold(status.message.clone(), |message, cause| format!("{message}; {cause}"));
        Self {
            unclear: kind == FailureKind::Unavailable,
            retry_after: hint.map(|Seconds(delay)| delay),
            ..Self::refused(kind, message.trim_end_matches([' ', ':']))
        }
    }
}
