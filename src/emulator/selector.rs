//! Cluster selectors: CEL over `resource.labels`.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, LazyLock, Mutex, PoisonError},
};

use cel::{Context, Env, Value};

pub type Labels = BTreeMap<String, String>;

const MAX_LENGTH: usize = 2048;
const MAX_DEPTH: u16 = 32;
const MAX_CACHED: usize = 1024;

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(Env::stdlib()));
/// Parsing costs more than a whole simulated rollout, and the same few selectors come back.
static COMPILED: LazyLock<Mutex<HashMap<String, Selector>>> = LazyLock::new(Mutex::default);

#[derive(Clone, Debug)]
pub struct Selector {
    text: Arc<str>,
    expression: Arc<cel::IdedExpr>,
}

impl PartialEq for Selector {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Selector {
    pub(super) fn compile(text: &str) -> Result<Self, String> {
        let mut compiled = COMPILED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(selector) = compiled.get(text) {
            return Ok(selector.clone());
        }
        let selector = Self::parse(text)?;
        if compiled.len() == MAX_CACHED {
            compiled.clear();
        }
        compiled.insert(text.to_owned(), selector.clone());
        Ok(selector)
    }

    fn parse(text: &str) -> Result<Self, String> {
        if text.trim().is_empty() || text.len() > MAX_LENGTH {
            return Err(format!("it must have 1 to {MAX_LENGTH} characters"));
        }
        let parser = ENV.parser().max_recursion_depth(MAX_DEPTH);
        let expression = parser.parse(text).map_err(|errors| errors.to_string())?;
        let selector = Self { text: text.into(), expression: Arc::new(expression) };
        selector.try_out()?;
        Ok(selector)
    }

    /// Finds what a type checker would, by giving the selector each label that it misses.
    fn try_out(&self) -> Result<(), String> {
        let mut labels = Labels::new();
        loop {
            match self.evaluate(&labels) {
                Ok(Value::Bool(_) | Value::String(_)) => return Ok(()),
                Ok(_) => return Err("it must be a condition on resource.labels".to_owned()),
                Err(cel::ExecutionError::NoSuchKey(key)) => {
                    if labels.insert(key.to_string(), "0".to_owned()).is_some() {
                        return Err(format!("undefined field {key:?}: use resource.labels"));
                    }
                }
                Err(error) => return Err(error.to_string()),
            }
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    fn evaluate(&self, labels: &Labels) -> cel::ResolveResult {
        let labels: HashMap<String, String> = labels.clone().into_iter().collect();
        let mut context = Context::with_env(ENV.clone());
        context.add_variable_from_value("resource", HashMap::from([("labels", labels)]));
        context.resolve(&self.expression)
    }

    /// A missing key is an error in CEL, and does not match. A bare key matches when it is there.
    pub fn matches(&self, labels: &Labels) -> bool {
        matches!(self.evaluate(labels), Ok(Value::Bool(true) | Value::String(_)))
    }
}
