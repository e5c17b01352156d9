//! Checks requests and replies against Google's discovery document for GKE Hub.
//!
//! Give [`Discovery::assert_fits`] the `requests` of the emulator's journal. Replies are checked
//! too when the world has `journalReplies: true`.

use std::path::Path;

use serde_json::{Value, json};

pub struct Discovery {
    document: Value,
    methods: Vec<Value>,
}

type Fit = Result<(), String>;

fn collect_methods(resource: &Value, methods: &mut Vec<Value>) {
    let values = |key: &str| resource[key].as_object().into_iter().flat_map(|map| map.values());
    methods.extend(values("methods").cloned());
    values("resources").for_each(|inner| collect_methods(inner, methods));
}

/// `template` is like `v1/projects/{id}/locations/{id}/rollouts/{id}:pause`.
fn path_fits(template: &str, path: &str) -> bool {
    let (template, wanted_action) = template.split_once(':').unwrap_or((template, ""));
    let (path, action) = path.split_once(':').unwrap_or((path, ""));
    let (wanted, actual) = (template.split('/'), path.split('/').skip(1));
    wanted_action == action
        && wanted.clone().count() == actual.clone().count()
        && (wanted.zip(actual))
            .all(|(wanted, actual)| wanted == actual || (wanted.starts_with('{') && !actual.is_empty()))
}

fn text_fits(schema: &Value, text: &str) -> bool {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit());
    match (schema["enum"].as_array(), schema["format"].as_str()) {
        (Some(values), _) => values.contains(&text.into()),
        (_, Some("google-duration")) => {
            (text.strip_suffix('s')).is_some_and(|seconds| seconds.splitn(2, '.').all(is_number))
        }
        (_, Some("google-datetime")) => text.ends_with('Z') && text.parse::<jiff::Timestamp>().is_ok(),
        _ => true,
    }
}

impl Discovery {
    /// `tools` is the folder that `hack/tools.sh discovery` fills.
    pub fn load(tools: &Path) -> Self {
        let path = tools.join("gkehub.v1.json");
        let text = std::fs::read(&path)
            .unwrap_or_else(|error| panic!("{}: {error}: run `hack/tools.sh discovery`", path.display()));
        let document: Value = serde_json::from_slice(&text).unwrap();
        let mut methods = Vec::new();
        collect_methods(&document, &mut methods);
        Self { document, methods }
    }

    /// Checks each request to Hub itself, of which there must be one at least.
    #[track_caller]
    pub fn assert_fits(&self, journal: &[Value]) {
        let credentials = ["token", "metadata", "impersonate"];
        let mut calls =
            (journal.iter()).filter(|record| !credentials.iter().any(|verb| record["verb"] == *verb)).peekable();
        assert!(calls.peek().is_some(), "no request reached Hub");
        for record in calls {
            if let Err(problem) = self.check_request(record).and(self.check_reply(record)) {
                panic!("{problem}\nin {record:#}");
            }
        }
    }

    fn method(&self, record: &Value) -> Result<&Value, String> {
        let path = record["path"].as_str().unwrap();
        (self.methods.iter())
            .filter(|method| method["httpMethod"] == record["method"])
            .find(|method| path_fits(method["flatPath"].as_str().unwrap(), path))
            .ok_or_else(|| format!("no method is {} {path}", record["method"]))
    }

    pub fn check_request(&self, record: &Value) -> Fit {
        let method = self.method(record)?;
        let query: Vec<(String, String)> = serde_json::from_value(record["query"].clone()).unwrap();
        for (name, text) in query {
            let schema = [method, &self.document]
                .map(|owner| &owner["parameters"][&name])
                .into_iter()
                .find(|schema| schema["location"] == "query")
                .ok_or_else(|| format!("there is no parameter {name}"))?;
            let value = match schema["type"].as_str() {
                Some("string") => json!(text),
                _ => serde_json::from_str(&text.to_lowercase()).unwrap_or(Value::Null),
            };
            self.check(schema, &value, &name, false)?;
            if name == "updateMask" {
                self.check_mask(&method["request"], &text)?;
            }
        }
        match (&method["request"], &record["body"]) {
            (_, Value::Null) => Ok(()),
            (Value::Null, _) => Err("the method takes no body".to_owned()),
            (schema, body) => self.check(schema, body, "request", true),
        }
    }

    fn check_mask(&self, message: &Value, mask: &str) -> Fit {
        let fields = self.resolve(message)["properties"].as_object().unwrap();
        for path in mask.split(',') {
            let writable = fields
                .iter()
                .any(|(name, schema)| name.eq_ignore_ascii_case(&path.replace('_', "")) && schema["readOnly"] != true);
            if !writable {
                return Err(format!("updateMask: {path:?} is not a writable field"));
            }
        }
        Ok(())
    }

    pub fn check_reply(&self, record: &Value) -> Fit {
        let mut reply = record["reply"].clone();
        if reply.is_null() {
            return Ok(());
        }
        if record["status"] == 200 {
            return self.check(&self.method(record)?["response"], &reply, "reply", false);
        }
        // Over HTTP an error is a status whose code is HTTP's, with the name of its own beside it.
        let name = reply["error"].as_object_mut().and_then(|error| error.remove("status"));
        if !name.is_some_and(|name| name.is_string()) || reply["error"]["code"] != record["status"] {
            return Err("an error needs its HTTP status as code, and a status".to_owned());
        }
        self.check(&json!({"$ref": "GoogleRpcStatus"}), &reply["error"], "error", false)
    }

    fn resolve<'a>(&'a self, schema: &'a Value) -> &'a Value {
        (schema["$ref"].as_str()).map_or(schema, |name| &self.document["schemas"][name])
    }

    fn check(&self, schema: &Value, value: &Value, at: &str, is_input: bool) -> Fit {
        let schema = self.resolve(schema);
        let fits = match (schema["type"].as_str().unwrap_or_default(), value) {
            ("any", _) | ("boolean", Value::Bool(_)) => true,
            ("integer", Value::Number(number)) => number.is_i64(),
            ("string", Value::String(text)) => text_fits(schema, text),
            ("array", Value::Array(items)) => {
                return (items.iter()).try_for_each(|item| self.check(&schema["items"], item, at, is_input));
            }
            ("object", Value::Object(fields)) => {
                // An `Any` says what it holds. Not every such message is in the document.
                let packed = value["@type"].as_str().and_then(|url| url.rsplit('.').next());
                let packed = packed.and_then(|name| self.document["schemas"].get(name));
                let schema = packed.unwrap_or(schema);
                for (name, value) in fields.iter().filter(|(name, _)| *name != "@type") {
                    let at = format!("{at}.{name}");
                    let field = (schema["properties"].get(name))
                        .or(schema.get("additionalProperties"))
                        .ok_or_else(|| format!("{at} is not a field"))?;
                    // An etag is sent back by convention, though the document calls it output only.
                    if is_input && field["readOnly"] == true && name != "etag" {
                        return Err(format!("{at} is output only"));
                    }
                    self.check(field, value, &at, is_input)?;
                }
                true
            }
            _ => false,
        };
        fits.then_some(()).ok_or_else(|| format!("{at}: {value} does not fit"))
    }
}
