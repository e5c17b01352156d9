//! Injected faults, and the quota that all callers share.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    duration,
    hub::Hub,
    request::Verb,
    status::{Code, Status},
};

/// Which requests to hit, and how. The oldest fault that matches a request is the one that hits it.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Fault {
    /// When absent, any request to Hub itself, and none for credentials.
    pub verb: Option<Verb>,
    pub method: Option<String>,
    pub project: Option<String>,
    pub caller: Option<String>,
    /// How many matching requests pass first.
    pub skip: u64,
    /// Until it is cleared, when absent.
    pub times: Option<u64>,

    pub when: When,
    pub error: Option<FaultError>,
    /// Close the connection with no reply.
    pub drop: bool,
    /// Never reply.
    pub hang: bool,
    #[serde(with = "duration::optional")]
    pub delay: Option<Duration>,
    /// How long this write's operation takes.
    #[serde(with = "duration::optional")]
    pub operation_takes: Option<Duration>,
    /// How long reads lag behind this write.
    #[serde(with = "duration::optional")]
    pub read_delay: Option<Duration>,
}

/// Where an error, drop, hang or delay falls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum When {
    /// Before Hub sees the request.
    #[default]
    Before,
    /// After Hub accepted it: the write takes effect.
    After,
    /// The operation ends in the error, and changes nothing.
    Operation,
    /// The operation ends in the error, and its effect stays. A created sequence is left in ERROR.
    OperationAfter,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct FaultError {
    /// The HTTP status.
    pub status: u16,
    /// The `google.rpc.Code`, where the status does not imply it: `ALREADY_EXISTS`.
    pub code: Option<String>,
    /// The reason in an `ErrorInfo` detail: `SERVICE_DISABLED`.
    pub reason: Option<String>,
    pub message: Option<String>,
    /// Ends the message with a number that differs each time.
    #[serde(default)]
    pub changing_text: bool,
    /// Sent as a `RetryInfo` detail.
    #[serde(default, with = "duration::optional")]
    pub retry_info: Option<Duration>,
    /// Sent as a `Retry-After` header.
    #[serde(default, with = "duration::optional")]
    pub retry_after: Option<Duration>,
}

impl FaultError {
    fn code(&self) -> Option<Code> {
        let http = self.status;
        let mut codes = Code::ALL.into_iter();
        let code = match &self.code {
            Some(name) => codes.find(|code| code.name == name)?,
            None => codes.find(|code| code.http == http).unwrap_or(Code::new(2, "UNKNOWN", http)),
        };
        (400..600).contains(&http).then_some(Code { http, ..code })
    }

    pub(super) fn to_status(&self, request: u64) -> Option<Status> {
        let code = self.code()?;
        let usual_reason = (code == Code::RESOURCE_EXHAUSTED).then_some("RATE_LIMIT_EXCEEDED");
        let reason = self.reason.as_deref().or(usual_reason);
        let mut message = match &self.message {
            Some(message) => message.clone(),
            None => format!("injected fault: {}", reason.unwrap_or(code.name)),
        };
        if self.changing_text {
            message += &format!(" (request {request})");
        }
        let mut status = Status::new(code, message);
        status.retry_after = self.retry_after;
        if let Some(reason) = reason {
            status = status.reason(reason);
        }
        if let Some(delay) = self.retry_info {
            status = status.retry_info(delay);
        }
        Some(status)
    }
}

/// At most `requests` in each window of `per`, on Hub's clock.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Quota {
    pub requests: u64,
    #[serde(with = "duration")]
    pub per: Duration,
    /// Whether a refusal says when the window ends.
    #[serde(default)]
    pub retry_hint: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Faults {
    armed: Vec<(u64, Fault)>,
    last_id: u64,
    quota: Option<Quota>,
    window_end: Option<Timestamp>,
    used: u64,
}

impl Fault {
    fn check(&self) -> Result<(), &'static str> {
        let in_operation = matches!(self.when, When::Operation | When::OperationAfter);
        let outcomes = [self.error.is_some(), self.drop, self.hang];
        let outcomes = outcomes.into_iter().filter(|set| *set).count();
        let slows = self.delay.or(self.operation_takes).or(self.read_delay);
        let methods = ["GET", "POST", "PATCH", "DELETE"];
        if outcomes > 1 {
            Err("a fault has at most one of error, drop and hang")
        } else if outcomes == 0 && slows.is_none() {
            Err("a fault needs error, drop, hang, delay, operationTakes or readDelay")
        } else if in_operation && self.error.is_none() {
            Err("a fault inside an operation needs an error")
        } else if self.error.as_ref().is_some_and(|e| e.code().is_none()) {
            Err("an error needs a status from 400 to 599, and any code must be like ABORTED")
        } else if self.times == Some(0) {
            Err("times must be at least 1")
        } else if self.method.as_deref().is_some_and(|m| !methods.contains(&m)) {
            Err("method must be GET, POST, PATCH or DELETE")
        } else {
            Ok(())
        }
    }

    /// Whether it can only show in a write's operation, so that a read must not use it up.
    fn needs_write(&self) -> bool {
        matches!(self.when, When::Operation | When::OperationAfter)
            || !(self.error.is_some() || self.drop || self.hang || self.delay.is_some())
    }
}

impl Hub {
    /// Returns the fault's id.
    pub fn add_fault(&mut self, mut fault: Fault) -> Result<u64, String> {
        fault.check()?;
        if let Some(name) = &fault.project {
            fault.project = Some(self.projects[self.require(name)?].id.clone());
        }
        self.faults.last_id += 1;
        self.faults.armed.push((self.faults.last_id, fault));
        Ok(self.faults.last_id)
    }

    /// The faults that are not used up, with their ids.
    pub fn faults(&self) -> &[(u64, Fault)] {
        &self.faults.armed
    }

    pub fn clear_faults(&mut self, which: impl Fn(u64, &Fault) -> bool) {
        self.faults.armed.retain(|(id, fault)| !which(*id, fault));
    }

    pub fn set_quota(&mut self, quota: Option<Quota>) {
        self.faults.quota = quota;
        self.faults.window_end = None;
    }
}

impl Faults {
    pub fn hit(
        &mut self,
        verb: Verb,
        method: &str,
        project: Option<&str>,
        caller: Option<&str>,
    ) -> Option<(u64, Fault)> {
        let fits = |wanted: &Option<String>, actual| wanted.is_none() || wanted.as_deref() == actual;
        let position = self.armed.iter_mut().position(|(_, fault)| {
            let matches = fault.verb.map_or(!verb.is_credentials(), |v| v == verb)
                && !(fault.needs_write() && method == "GET")
                && fits(&fault.method, Some(method))
                && fits(&fault.project, project)
                && fits(&fault.caller, caller);
            let passes = matches && fault.skip > 0;
            fault.skip -= u64::from(passes);
            matches && !passes
        })?;
        match &mut self.armed[position].1.times {
            Some(1) => return Some(self.armed.remove(position)),
            Some(times) => *times -= 1,
            None => {}
        }
        Some(self.armed[position].clone())
    }

    pub fn spend_quota(&mut self, now: Timestamp) -> Result<(), Status> {
        let Some(quota) = &self.quota else {
            return Ok(());
        };
        let end = self.window_end.filter(|end| now < *end).unwrap_or_else(|| {
            self.used = 0;
            now + quota.per
        });
        self.window_end = Some(end);
        self.used += 1;
        if self.used <= quota.requests {
            return Ok(());
        }
        let message = "Quota exceeded for requests to gkehub.googleapis.com";
        let refusal = Status::new(Code::RESOURCE_EXHAUSTED, message).reason("RATE_LIMIT_EXCEEDED");
        Err(if quota.retry_hint { refusal.retry_info(end.duration_since(now).unsigned_abs()) } else { refusal })
    }
}
