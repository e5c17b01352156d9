//! YAML as kubectl reads it (1.1, so `no` is a boolean), with the line of every value.

use std::{collections::BTreeSet, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::Value;
use serde_saphyr::{Budget, DuplicateKeyPolicy, NonFiniteFloatPolicy, Options, Spanned, UserMessageFormatter};

use crate::api::Problem;

pub struct Node {
    /// For a field, the line of its key.
    pub line: u64,
    /// A number or a boolean as it was typed: `1.30`, `no`.
    pub written: Option<String>,
    shape: Shape<Node>,
}

enum Shape<T> {
    Scalar(Value),
    List(Vec<T>),
    /// Keys and values, repeats included.
    Fields(Vec<(T, T)>),
}

struct Parsed(Spanned<Shape<Parsed>>);

/// The documents, or the line and the words of a syntax error.
pub fn parse(text: &str) -> Result<Vec<Node>, (u64, String)> {
    let mut nodes = Vec::new();
    let mut lines_before = 0;
    for part in json_values(text).unwrap_or(vec![text]) {
        let documents = serde_saphyr::from_str_multiple_with_options::<Parsed, Vec<_>>(part, options());
        let documents = documents.map_err(|error| {
            let line = lines_before + error.location().map_or(1, |at| at.line().max(1));
            (line, format!("not valid YAML: {}", error.render_with_formatter(&UserMessageFormatter)))
        })?;
        nodes.extend(documents.into_iter().map(|document| Node::new(document, part, lines_before)));
        lines_before += part.matches('\n').count() as u64;
    }
    Ok(nodes)
}

/// kubectl also takes JSON objects one after another, as jq prints them.
fn json_values(text: &str) -> Option<Vec<&str>> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let (mut parts, mut start) = (Vec::new(), 0);
    while let Some(value) = values.next() {
        value.ok()?;
        parts.push(&text[start..values.byte_offset()]);
        start = values.byte_offset();
    }
    Some(parts)
}

fn options() -> Options {
    // The size of the file bounds these. The limits on depth and on aliases stay.
    let mut budget = Budget::default();
    (budget.max_documents, budget.max_nodes, budget.max_events) = (usize::MAX, usize::MAX, usize::MAX);
    budget.enforce_alias_anchor_ratio = false;
    let mut options = Options::default();
    options.budget = Some(budget);
    // Objects of other kinds may have what ours may not.
    options.duplicate_keys = DuplicateKeyPolicy::PassThrough;
    options.non_finite_float_policy = NonFiniteFloatPolicy::AsString;
    options.legacy_octal_numbers = true;
    options.emit_comments = false;
    options.with_snippet = false;
    options
}

impl Node {
    fn new(Parsed(Spanned { value, referenced, defined, .. }): Parsed, text: &str, lines_before: u64) -> Self {
        let inner = |parsed| Self::new(parsed, text, lines_before);
        let typed = || {
            let start = usize::try_from(defined.span().byte_offset()?).ok()?;
            text.get(start..start + usize::try_from(defined.span().byte_len()?).ok()?).map(str::to_owned)
        };
        let written = if matches!(value, Shape::Scalar(Value::Number(_) | Value::Bool(_))) { typed() } else { None };
        let shape = match value {
            Shape::Scalar(value) => Shape::Scalar(value),
            Shape::List(items) => Shape::List(items.into_iter().map(inner).collect()),
            Shape::Fields(fields) => {
                let field = |(key, value)| {
                    let key: Self = inner(key);
                    let value = Self { line: key.line, ..inner(value) };
                    (key, value)
                };
                Shape::Fields(fields.into_iter().map(field).collect())
            }
        };
        Self { line: lines_before + referenced.line(), written, shape }
    }

    fn fields(&self) -> impl DoubleEndedIterator<Item = (String, &Self)> {
        let fields = if let Shape::Fields(fields) = &self.shape { fields.as_slice() } else { &[] };
        fields.iter().map(|(key, value)| match key.to_value() {
            Value::String(key) => (key, value),
            other => (other.to_string(), value),
        })
    }

    /// Fields and items, each with what it adds to a path such as `spec.stages[0]`.
    fn children(&self) -> impl Iterator<Item = (String, &Self)> {
        let items = if let Shape::List(items) = &self.shape { items.as_slice() } else { &[] };
        let items = items.iter().enumerate().map(|(index, item)| (format!("[{index}]"), item));
        self.fields().rev().map(|(key, value)| (format!(".{key}"), value)).chain(items)
    }

    /// The field's text, or nothing.
    pub fn text(&self, field: &str) -> &str {
        match self.fields().rfind(|(key, _)| key == field) {
            Some((_, Self { shape: Shape::Scalar(Value::String(text)), .. })) => text,
            _ => "",
        }
    }

    /// The members of a `kind: List`.
    pub fn into_items(self) -> Vec<Self> {
        let Shape::Fields(fields) = self.shape else { return Vec::new() };
        match fields.into_iter().rfind(|(key, _)| key.to_value() == "items") {
            Some((_, Self { shape: Shape::List(items), .. })) => items,
            _ => Vec::new(),
        }
    }

    /// The node at a path, or the nearest one above it.
    pub fn find(&self, path: &str) -> &Self {
        self.descend(&format!(".{path}"))
    }

    fn descend(&self, path: &str) -> &Self {
        let next = self.children().find_map(|(step, child)| {
            let rest = path.strip_prefix(&step).filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))?;
            Some(child.descend(rest))
        });
        next.unwrap_or(self)
    }

    /// kubectl silently keeps the last, and kustomize and Flux refuse the file.
    pub fn repeated_keys(&self, path: &str) -> Vec<Problem> {
        let (mut seen, mut problems) = (BTreeSet::new(), Vec::new());
        for (step, child) in self.children() {
            let field = format!("{path}{step}").trim_start_matches('.').to_owned();
            problems.extend(child.repeated_keys(&field));
            if !seen.insert(step) {
                problems.push(Problem {
                    field,
                    message: format!("is given twice, first on line {}; keep one", child.line),
                });
            }
        }
        problems
    }

    /// Without null fields, which the API server drops.
    pub fn to_value(&self) -> Value {
        match &self.shape {
            Shape::Scalar(value) => value.clone(),
            Shape::List(items) => items.iter().map(Self::to_value).collect(),
            Shape::Fields(_) => self
                .fields()
                .map(|(key, value)| (key, value.to_value()))
                .filter(|(_, value)| !value.is_null())
                .collect(),
        }
    }
}

impl<'de> Deserialize<'de> for Parsed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Spanned::deserialize(deserializer).map(Self)
    }
}

impl<'de> Deserialize<'de> for Shape<Parsed> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyShape)
    }
}

struct AnyShape;

macro_rules! scalars {
    ($($method:ident: $type:ty),*) => {
        $(fn $method<E>(self, value: $type) -> Result<Self::Value, E> {
            Ok(Shape::Scalar(value.into()))
        })*
    };
}

impl<'de> Visitor<'de> for AnyShape {
    type Value = Shape<Parsed>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a YAML value")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_str: &str);

    /// kubectl sends `2.0` as `2`.
    fn visit_f64<E>(self, value: f64) -> Result<Self::Value, E> {
        let whole = value.fract() == 0.0 && value.abs() < 1e15;
        Ok(Shape::Scalar(if whole { (value as i64).into() } else { value.into() }))
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Shape::Scalar(Value::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Shape::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| fields.next_entry().transpose()).collect::<Result<_, _>>().map(Shape::Fields)
    }
}
