//! Errors in the shape of `google.rpc.Status`.

use std::time::Duration;

use serde_json::{Value, json};

use super::duration;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Code {
    pub number: u8,
    pub name: &'static str,
    pub http: u16,
}

impl Code {
    pub const INVALID_ARGUMENT: Self = Self::new(3, "INVALID_ARGUMENT", 400);
    pub const NOT_FOUND: Self = Self::new(5, "NOT_FOUND", 404);
    pub const ALREADY_EXISTS: Self = Self::new(6, "ALREADY_EXISTS", 409);
    pub const PERMISSION_DENIED: Self = Self::new(7, "PERMISSION_DENIED", 403);
    pub const RESOURCE_EXHAUSTED: Self = Self::new(8, "RESOURCE_EXHAUSTED", 429);
    pub const FAILED_PRECONDITION: Self = Self::new(9, "FAILED_PRECONDITION", 400);
    pub const ABORTED: Self = Self::new(10, "ABORTED", 409);
    pub const UNAUTHENTICATED: Self = Self::new(16, "UNAUTHENTICATED", 401);

    /// Where two codes share an HTTP status, the first is the one that a fault gets by default.
    pub const ALL: [Self; 13] = [
        Self::INVALID_ARGUMENT,
        Self::FAILED_PRECONDITION,
        Self::UNAUTHENTICATED,
        Self::PERMISSION_DENIED,
        Self::NOT_FOUND,
        Self::ABORTED,
        Self::ALREADY_EXISTS,
        Self::RESOURCE_EXHAUSTED,
        Self::new(1, "CANCELLED", 499),
        Self::new(13, "INTERNAL", 500),
        Self::new(12, "UNIMPLEMENTED", 501),
        Self::new(14, "UNAVAILABLE", 503),
        Self::new(4, "DEADLINE_EXCEEDED", 504),
    ];

    pub const fn new(number: u8, name: &'static str, http: u16) -> Self {
        Self { number, name, http }
    }
}

#[derive(Clone, Debug)]
pub struct Status {
    pub code: Code,
    pub message: String,
    pub details: Vec<Value>,
    pub retry_after: Option<Duration>,
}

impl Status {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), details: Vec::new(), retry_after: None }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Code::INVALID_ARGUMENT, message)
    }

    pub fn bad_field(field: &str, problem: &str) -> Self {
        let violations = json!({"fieldViolations": [{"field": field, "description": problem}]});
        Self::invalid(format!("invalid {field}: {problem}")).detail("BadRequest", violations)
    }

    pub fn precondition(message: impl Into<String>) -> Self {
        Self::new(Code::FAILED_PRECONDITION, message)
    }

    pub fn not_found(name: &str) -> Self {
        Self::new(Code::NOT_FOUND, format!("Resource '{name}' was not found"))
            .detail("ResourceInfo", json!({"resourceName": name}))
    }

    pub fn detail(mut self, kind: &str, mut detail: Value) -> Self {
        detail["@type"] = format!("type.googleapis.com/google.rpc.{kind}").into();
        self.details.push(detail);
        self
    }

    pub fn reason(self, reason: &str) -> Self {
        let info = json!({
            "reason": reason,
            "domain": "googleapis.com",
            "metadata": {"service": "gkehub.googleapis.com"},
        });
        self.detail("ErrorInfo", info)
    }

    pub fn retry_info(self, delay: Duration) -> Self {
        self.detail("RetryInfo", json!({"retryDelay": duration::to_wire(delay)}))
    }

    /// As an operation holds it.
    pub fn in_operation(&self) -> Value {
        let mut status = json!({"code": self.code.number, "message": self.message});
        if !self.details.is_empty() {
            status["details"] = self.details.clone().into();
        }
        status
    }

    /// As the body of an HTTP error.
    pub fn in_reply(&self) -> Value {
        let mut status = self.in_operation();
        status["code"] = self.code.http.into();
        status["status"] = self.code.name.into();
        json!({"error": status})
    }
}
