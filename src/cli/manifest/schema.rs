//! What the API server checks, offline: the CRDs' own schemas and CEL rules.

use std::{
    cell::RefCell,
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

use cel::{Context, Program, extractors::This};
use jiff::Timestamp;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    JSONSchemaProps as Schema, JSONSchemaPropsOrArray, JSONSchemaPropsOrBool, ValidationRule,
};
use regex::Regex;
use serde_json::{Map, Value, json};

use crate::{
    api::{Problem, crds},
    text::{clip, list},
};

/// Stands in for CEL's `matches`, which compiles its pattern anew for every call.
const MATCHES: &str = "matchesCompiled";

pub struct Schemas {
    kinds: Vec<(String, Schema)>,
    functions: Context<'static, 'static>,
    /// By their text, each compiled when it is first needed.
    rules: RefCell<HashMap<String, Program>>,
}

impl Schemas {
    pub fn new() -> anyhow::Result<Self> {
        let mut kinds = Vec::new();
        for spec in crds().map(|crd| crd.spec) {
            for version in spec.versions {
                let mut schema = version.schema.and_then(|schema| schema.open_api_v3_schema).unwrap_or_default();
                let envelope = envelope(&format!("{}/{}", spec.group, version.name))?;
                schema.properties.get_or_insert_default().extend(envelope.properties.unwrap_or_default());
                schema.required.get_or_insert_default().extend(envelope.required.unwrap_or_default());
                kinds.push((spec.names.kind.clone(), schema));
            }
        }
        let patterns = Mutex::new(HashMap::new());
        let mut functions = Context::default();
        functions.add_function(MATCHES, move |This(text): This<Arc<String>>, pattern: Arc<String>| {
            let mut patterns = patterns.lock().unwrap_or_else(PoisonError::into_inner);
            let regex = patterns.entry(pattern).or_insert_with_key(|pattern| Regex::new(pattern));
            regex.as_ref().is_ok_and(|regex| regex.is_match(&text))
        })?;
        Ok(Self { kinds, functions, rules: RefCell::default() })
    }

    /// `old` is the stored object, for the rules on changes. `written` gives a field as it was typed.
    pub fn check(&self, object: &Value, old: Option<&Value>, written: &dyn Fn(&str) -> Option<String>) -> Vec<Problem> {
        let mut walk = Walk { schemas: self, written, problems: Vec::new() };
        match self.kinds.iter().find(|(kind, _)| object["kind"] == *kind) {
            Some((_, schema)) => walk.value("", schema, object, old),
            None => walk.add("kind", format!("must be one of {}", list(self.kinds.iter().map(|(kind, _)| kind)))),
        }
        walk.problems
    }

    fn holds(&self, rule: &str, value: &Value, old: Option<&Value>) -> anyhow::Result<bool> {
        let mut rules = self.rules.borrow_mut();
        if !rules.contains_key(rule) {
            let program = Program::compile(&rule.replace(".matches(", &format!(".{MATCHES}(")));
            rules.insert(rule.to_owned(), program.map_err(|error| anyhow::anyhow!("{error}"))?);
        }
        let mut scope = self.functions.new_inner_scope();
        scope.add_variable("self", value)?;
        scope.add_variable("oldSelf", old)?;
        Ok(rules[rule].execute(&scope)? == cel::Value::Bool(true))
    }
}

/// What Kubernetes asks of every object, which a CRD leaves out.
fn envelope(api_version: &str) -> serde_json::Result<Schema> {
    let rule = |rule: String, message: &str| json!([{"rule": rule, "message": message}]);
    let label = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
    let domain = format!(r"{label}(\.{label})*");
    let word = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";
    let text = |max: u32, pattern: &str, message: &str| {
        let rules = rule(format!("self.matches(r'^{pattern}$')"), message);
        json!({"type": "string", "maxLength": max, "x-kubernetes-validations": rules})
    };
    let keys = format!("self.all(key, key.matches(r'^({domain}/)?{word}$'))");
    let keys = rule(keys, "keys must be names with an optional prefix, such as example.com/team");
    let label_value =
        text(63, &format!("({word})?"), "must be letters, digits, dots, hyphens and underscores, such as platform");
    let mut metadata = json!({
        "name": text(253, &domain, "must be lower-case letters, digits, hyphens and dots, such as main"),
        "namespace": text(63, &format!("({label})?"), "must be the name of a namespace, such as payments"),
        "labels": {"type": "object", "additionalProperties": label_value, "x-kubernetes-validations": keys},
        "annotations": {"type": "object", "additionalProperties": {"type": "string"}, "x-kubernetes-validations": keys},
    });
    let others = "generateName uid resourceVersion generation creationTimestamp deletionTimestamp \
        deletionGracePeriodSeconds finalizers ownerReferences managedFields selfLink";
    others.split(' ').for_each(|field| metadata[field] = json!({}));
    let named = rule("has(self.name) || has(self.generateName)".into(), "needs a name, such as name: main");
    serde_json::from_value(json!({
        "required": ["apiVersion", "metadata"],
        "properties": {
            "apiVersion": {"type": "string", "enum": [api_version]},
            "kind": {},
            "metadata": {"type": "object", "properties": metadata, "x-kubernetes-validations": named},
        },
    }))
}

struct Walk<'a> {
    schemas: &'a Schemas,
    written: &'a dyn Fn(&str) -> Option<String>,
    problems: Vec<Problem>,
}

impl Walk<'_> {
    fn add(&mut self, field: &str, message: impl Into<String>) {
        self.problems.push(Problem { field: field.into(), message: message.into() });
    }

    fn value(&mut self, at: &str, schema: &Schema, value: &Value, old: Option<&Value>) {
        let Some(wanted) = schema.type_.as_deref() else { return };
        let before = self.problems.len();
        match (wanted, value) {
            ("object", Value::Object(fields)) => self.fields(at, schema, fields, old),
            ("array", Value::Array(items)) => self.items(at, schema, items),
            ("string", Value::String(text)) => self.text(at, schema, text),
            ("integer", Value::Number(number)) if !number.is_f64() => self.number(at, schema, number.as_f64()),
            ("number", Value::Number(number)) => self.number(at, schema, number.as_f64()),
            ("boolean", Value::Bool(_)) => {}
            _ => return self.wrong_type(at, schema, value),
        }
        // A rule may rely on its fields being sound, and one problem with a value is enough.
        if self.problems.len() == before {
            self.rules(at, schema, value, old);
        }
    }

    fn rules(&mut self, at: &str, schema: &Schema, value: &Value, old: Option<&Value>) {
        let rules = schema.x_kubernetes_validations.iter().flatten();
        for ValidationRule { rule, message, .. } in rules.filter(|it| old.is_some() || !it.rule.contains("oldSelf")) {
            match self.schemas.holds(rule, value, old) {
                Ok(true) => {}
                Ok(false) => self.add(at, message.as_ref().unwrap_or(rule)),
                Err(error) => self.add(at, format!("cannot be checked against {rule}: {error}")),
            }
        }
    }

    fn fields(&mut self, at: &str, schema: &Schema, fields: &Map<String, Value>, old: Option<&Value>) {
        let path = |key: &str| if at.is_empty() { key.to_owned() } else { format!("{at}.{key}") };
        self.size(at, fields.len(), (schema.min_properties, schema.max_properties), "key");
        let any = match &schema.additional_properties {
            Some(JSONSchemaPropsOrBool::Schema(any)) => Some(&**any),
            _ => None,
        };
        for (key, value) in fields {
            match schema.properties.as_ref().and_then(|known| known.get(key)).or(any) {
                Some(schema) => self.value(&path(key), schema, value, old.and_then(|old| old.get(key))),
                None => self.add(&path(key), unknown_field(key, schema)),
            }
        }
        for key in schema.required.iter().flatten().filter(|key| !fields.contains_key(*key)) {
            self.add(&path(key), "is required");
        }
    }

    fn items(&mut self, at: &str, schema: &Schema, items: &[Value]) {
        let fits = self.size(at, items.len(), (schema.min_items, schema.max_items), "item");
        if let Some(JSONSchemaPropsOrArray::Schema(schema)) = schema.items.as_ref().filter(|_| fits) {
            items
                .iter()
                .enumerate()
                .for_each(|(index, item)| self.value(&format!("{at}[{index}]"), schema, item, None));
        }
    }

    fn text(&mut self, at: &str, schema: &Schema, text: &str) {
        self.size(at, text.chars().count(), (schema.min_length, schema.max_length), "character");
        let allowed = || schema.enum_.iter().flatten().filter_map(|value| value.0.as_str());
        if schema.enum_.is_some() && allowed().all(|value| value != text) {
            self.add(at, format!("must be {}", allowed().collect::<Vec<_>>().join(" or ")));
        }
        if schema.format.as_deref() == Some("date-time") && !is_rfc_3339(text) {
            self.add(at, "must be a time with its zone, such as \"2027-01-08T18:00:00Z\"");
        }
    }

    fn number(&mut self, at: &str, schema: &Schema, number: Option<f64>) {
        if let Some(minimum) = schema.minimum.filter(|minimum| number < Some(*minimum)) {
            self.add(at, format!("must be at least {minimum}"));
        }
        if let Some(maximum) = schema.maximum.filter(|maximum| number > Some(*maximum)) {
            self.add(at, format!("must be at most {maximum}"));
        }
    }

    fn size(&mut self, at: &str, size: usize, (least, most): (Option<i64>, Option<i64>), unit: &str) -> bool {
        let size = i64::try_from(size).unwrap_or(i64::MAX);
        let message = match (least, most) {
            (Some(least), _) if size < least => format!("needs at least {}", crate::cli::output::count(least, unit)),
            (_, Some(most)) if size > most => format!("has {size} {unit}s, and may have {most}"),
            _ => return true,
        };
        self.add(at, message);
        false
    }

    fn wrong_type(&mut self, at: &str, schema: &Schema, value: &Value) {
        let written = (self.written)(at).unwrap_or_else(|| clip(&value.to_string(), 40));
        let message = match (schema.type_.as_deref().unwrap_or_default(), value) {
            ("string", Value::Number(_) | Value::Bool(_)) => {
                // Quotes are the advice only where they would help.
                let before = self.problems.len();
                self.value(at, schema, &written.as_str().into(), None);
                if self.problems.len() > before {
                    return;
                }
                let sort = if value.is_number() { "number" } else { "boolean" };
                format!(
                    "must be text, and YAML reads {written} as the {sort} {value}; write it in quotes: \"{written}\""
                )
            }
            ("string", _) => format!("must be text, not {written}"),
            ("array", _) => format!("must be a list, such as [a, b], not {written}"),
            ("object", _) => format!("must be fields, such as {{key: value}}, not {written}"),
            ("boolean", _) => format!("must be true or false, without quotes, not {written}"),
            ("integer", _) => format!("must be a whole number, without quotes, not {written}"),
            _ => format!("must be a number, without quotes, not {written}"),
        };
        self.add(at, message);
    }
}

fn unknown_field(key: &str, schema: &Schema) -> String {
    let known = || schema.properties.iter().flat_map(|known| known.keys()).filter(|known| *known != "status");
    let likeness = |known: &str| strsim::jaro(&known.to_lowercase(), &key.to_lowercase().replace('_', ""));
    let alike = known().filter(|known| key.len() < 100 && likeness(known) > 0.8);
    match alike.max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(meant) => format!("unknown field; did you mean {meant}?"),
        None => format!("unknown field; the fields here are {}", list(known())),
    }
}

/// jiff alone also takes a space for the `T`, and no seconds.
fn is_rfc_3339(text: &str) -> bool {
    let shape = matches!(text.as_bytes().get(10..17), Some([b'T' | b't', _, _, b':', _, _, b':']));
    let zoned = text.ends_with(['Z', 'z']) || matches!(text.as_bytes(), [.., b'+' | b'-', _, _, b':', _, _]);
    shape && zoned && text.parse::<Timestamp>().is_ok()
}
