//! Google's JSON conventions: strict bodies and parameters in, partial responses out.

mod fields;
mod resources;
mod shapes;
mod writer;

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

pub use writer::Object;

use self::{fields::Mask, shapes::Shape};
use super::{
    duration,
    request::{Call, Request, Verb},
    sequence::MAX_STAGE_SOAK,
    status::Status,
};

const COMMON_PARAMETERS: [&str; 6] = ["alt", "fields", "prettyPrint", "quotaUser", "key", "$.xgafv"];

/// A method's own query parameters, its request message and its response message.
fn signature(verb: Verb) -> (&'static [&'static str], &'static str, &'static str) {
    const LIST: &[&str] = &["pageSize", "pageToken", "filter"];
    const LIST_OPERATIONS: &[&str] = &["pageSize", "pageToken", "filter", "returnPartialSuccess"];
    match verb {
        Verb::Create => (&["rolloutSequenceId"], "Sequence", "Operation"),
        Verb::Update => (&["updateMask"], "Sequence", "Operation"),
        Verb::Upgrade => (&[], "Upgrade", "Operation"),
        Verb::Resume => (&[], "Resume", "Operation"),
        Verb::ForceCompleteStage => (&[], "ForceComplete", "Operation"),
        Verb::DeleteRollout => (&["requestId"], "Empty", "Operation"),
        Verb::Get => (&[], "Empty", "Sequence"),
        Verb::GetRollout => (&[], "Empty", "Rollout"),
        Verb::List => (LIST, "Empty", "Sequences"),
        Verb::ListRollouts => (LIST, "Empty", "Rollouts"),
        Verb::ListOperations => (LIST_OPERATIONS, "Empty", "Operations"),
        _ => (&[], "Empty", "Operation"),
    }
}

/// How the caller wants its reply written.
pub struct Format {
    mask: Mask,
    pretty: bool,
}

impl Format {
    /// Also refuses a parameter that the method does not have.
    pub fn of(request: &Request, verb: Verb, ignore_fields: bool) -> Result<Self, Status> {
        let (own, _, response) = signature(verb);
        for (name, _) in &request.query {
            if !own.contains(&name.as_str()) && !COMMON_PARAMETERS.contains(&name.as_str()) {
                return Err(Status::invalid(format!(
                    "Invalid JSON payload received. Unknown name {name:?}: Cannot bind query parameter."
                )));
            }
        }
        if request.parameter("alt").is_some_and(|alt| alt != "json") {
            return Err(Status::bad_field("alt", "only json is served"));
        }
        let mask = match request.parameter("fields").filter(|_| !ignore_fields) {
            Some(fields) => Mask::parse(fields, Shape::Message(response))
                .map_err(|problem| Status::bad_field("fields", &problem))?,
            None => Mask::Everything,
        };
        let pretty = match request.parameter("prettyPrint") {
            None | Some("true" | "True" | "1") => true,
            Some("false" | "False" | "0") => false,
            Some(_) => return Err(Status::bad_field("prettyPrint", "it is true or false")),
        };
        Ok(Self { mask, pretty })
    }

    pub fn write(&self, fill: impl FnOnce(&mut Object)) -> Vec<u8> {
        writer::document(&self.mask, self.pretty, fill)
    }
}

/// Reads a request's body, refusing any field that its message does not have.
pub(super) fn body<T: DeserializeOwned>(call: &Call) -> Result<T, Status> {
    let invalid = |problem| Status::invalid(format!("Invalid JSON payload received. {problem}"));
    let body = match &call.request.body {
        None => Value::Object(Map::new()),
        Some(body @ Value::Object(_)) => {
            let shape = Shape::Message(signature(call.verb).1);
            shape.normalize(body, "").map_err(invalid)?
        }
        Some(_) => return Err(invalid("Root element must be a message.".to_owned())),
    };
    serde_json::from_value(body).map_err(|error| invalid(error.to_string()))
}

pub fn soak(field: &str, text: &str) -> Result<Duration, Status> {
    match duration::from_wire(text) {
        Some(soak) if soak <= MAX_STAGE_SOAK => Ok(soak),
        Some(_) => Err(Status::bad_field(field, "it is over 30 days")),
        None => Err(Status::bad_field(field, &format!("{text:?} is not like \"3600s\""))),
    }
}

/// Protobuf's JSON takes a field by either spelling.
pub fn camel_case(name: &str) -> String {
    let mut words = name.split('_');
    let mut camel = words.next().unwrap_or_default().to_owned();
    for mut letters in words.map(str::chars) {
        camel.push(letters.next().map_or('_', |first| first.to_ascii_uppercase()));
        camel.extend(letters);
    }
    camel
}
