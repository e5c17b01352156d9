//! `lint`: what the API server would refuse, and what the operator would call an invalid spec.

use std::{path::PathBuf, process::ExitCode};

use clap::Args;
use kube::ResourceExt;
use serde_json::json;

use super::{
    cluster::Connection,
    manifest::{Files, Finding, Manifest, Object, Schemas},
    output::{self, Format, count, safe},
};
use crate::{
    api::{RolloutSequence, validate},
    controller::{self, Config},
    plan::Grant,
};

#[derive(Debug, Args)]
pub struct Flags {
    #[command(flatten)]
    files: Files,

    #[command(flatten)]
    operator: OperatorFlags,

    /// Print the problems as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

/// The operator's configuration, which no manifest and no status shows.
#[derive(Debug, Args)]
pub struct OperatorFlags {
    /// The operator's --config file, to judge by its tenants and metric providers
    #[arg(long, value_name = "FILE")]
    operator_config: Option<PathBuf>,

    /// The operator's own namespace
    #[arg(long, value_name = "NAMESPACE", default_value = "rollseq-system", requires = "operator_config", value_parser = controller::namespace)]
    operator_namespace: String,
}

/// What a namespace may use; `None` when it is not served.
pub type Grants = Box<dyn Fn(&str) -> Option<Grant>>;

impl OperatorFlags {
    pub fn load(&self) -> anyhow::Result<Option<Grants>> {
        let Some(path) = &self.operator_config else { return Ok(None) };
        let (config, own) = (Config::load(path)?, self.operator_namespace.clone());
        Ok(Some(Box::new(move |namespace| config.grant(&own, namespace))))
    }
}

pub fn run(flags: &Flags, connection: &Connection) -> anyhow::Result<ExitCode> {
    let (schemas, grants) = (Schemas::new()?, flags.operator.load()?);
    let providers = |object: &RolloutSequence| {
        let namespace = object.namespace().or(connection.namespace.clone());
        let namespace = namespace.as_ref().unwrap_or(&flags.operator.operator_namespace);
        grants.as_ref().map(|grant| grant(namespace).unwrap_or_default().providers)
    };
    let check = |manifest: &Manifest| match manifest.admit(&schemas) {
        Ok(Object::Sequence(object)) => {
            let problems = validate(&object, providers(&object).as_deref()).err().unwrap_or_default();
            problems.into_iter().map(|problem| manifest.locate(problem)).collect()
        }
        Ok(Object::Action(_)) => Vec::new(),
        Err(findings) => findings,
    };
    let manifests = flags.files.read()?;
    let objects = manifests.iter().flatten().count();
    let findings: Vec<Finding> = manifests
        .into_iter()
        .flat_map(|read| read.map_or_else(|error| vec![error], |manifest| check(&manifest)))
        .collect();
    output::print(&match flags.output {
        Some(format) => format.render(&json!({"objects": objects, "problems": findings}))?,
        None => {
            let lines: String = findings.iter().map(|finding| safe(finding) + "\n").collect();
            let problems = if findings.is_empty() { "no problems".into() } else { count(findings.len(), "problem") };
            format!("{lines}{}, {problems}.\n", count(objects, "object"))
        }
    })?;
    Ok(u8::from(!findings.is_empty()).into())
}
