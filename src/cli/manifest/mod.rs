//! `-f`: our objects in files, folders and standard input.

mod schema;
mod yaml;

use std::{
    fmt,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    rc::Rc,
};

use anyhow::{Context, ensure};
use clap::{Args, ValueHint};
use kube::Resource;
use serde::Serialize;
use serde_json::Value;

pub use self::schema::Schemas;
use self::yaml::Node;
use crate::api::{Problem, RolloutAction, RolloutSequence};

const MAX_MIB: u64 = 16;

#[derive(Debug, Args)]
pub struct Files {
    /// A YAML or JSON file, a folder of them, or - for standard input; may be repeated
    #[arg(short = 'f', long = "filename", value_name = "PATH", required = true, num_args = 1.., value_hint = ValueHint::AnyPath)]
    paths: Vec<PathBuf>,

    /// Read the folders inside folders too
    #[arg(short = 'R', long)]
    recursive: bool,
}

/// A problem, and where it is.
#[derive(Debug, Serialize)]
pub struct Finding {
    file: String,
    line: u64,
    #[serde(skip_serializing_if = "String::is_empty")]
    field: String,
    message: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, line, field, message } = self;
        write!(f, "{file}:{line}: {field}{}{message}", if field.is_empty() { "" } else { ": " })
    }
}

/// A document that is meant to be one of ours.
pub struct Manifest {
    file: Rc<str>,
    node: Node,
    /// As kubectl would send it.
    pub value: Value,
}

pub enum Object {
    Sequence(Box<RolloutSequence>),
    Action(Box<RolloutAction>),
}

impl Manifest {
    pub fn locate(&self, Problem { field, message }: Problem) -> Finding {
        Finding { file: self.file.to_string(), line: self.node.find(&field).line, field, message }
    }

    /// The object, unless the API server would refuse it.
    pub fn admit(&self, schemas: &Schemas) -> Result<Object, Vec<Finding>> {
        let mut problems = self.node.repeated_keys("");
        problems.extend(schemas.check(&self.value, None, &|field| self.node.find(field).written.clone()));
        let undecodable = |error: serde_json::Error| vec![Problem { field: "spec".into(), message: error.to_string() }];
        let object = match self.value["kind"].as_str() {
            _ if !problems.is_empty() => Err(problems),
            Some("RolloutAction") => {
                serde_json::from_value(self.value.clone()).map(Object::Action).map_err(undecodable)
            }
            _ => serde_json::from_value(self.value.clone()).map(Object::Sequence).map_err(undecodable),
        };
        object.map_err(|problems| {
            let mut findings: Vec<_> = problems.into_iter().map(|problem| self.locate(problem)).collect();
            findings.sort_by_key(|finding| finding.line);
            findings
        })
    }
}

impl Files {
    /// Each manifest of ours, and each file's syntax error. To find nothing at all is an error.
    pub fn read(&self) -> anyhow::Result<Vec<Result<Manifest, Finding>>> {
        let mut files = Vec::new();
        for path in &self.paths {
            self.expand(path, &mut files).with_context(|| format!("cannot read {}", path.display()))?;
        }
        let mut found = Vec::new();
        for path in files {
            let file: Rc<str> = if is_stdin(&path) { "<stdin>".into() } else { path.display().to_string().into() };
            match yaml::parse(&text_of(&path).with_context(|| format!("cannot read {file}"))?) {
                Ok(documents) => documents.into_iter().for_each(|node| collect(node, &file, &mut found)),
                Err((line, message)) => {
                    found.push(Err(Finding { file: file.to_string(), line, field: String::new(), message }));
                }
            }
        }
        let hint = if self.recursive || !self.paths.iter().any(|path| path.is_dir()) {
            ""
        } else {
            "; -R reads inner folders"
        };
        ensure!(!found.is_empty(), "found no RolloutSequence and no RolloutAction{hint}");
        Ok(found)
    }

    fn expand(&self, path: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
        if is_stdin(path) || !path.is_dir() {
            files.push(path.to_owned());
            return Ok(());
        }
        let mut entries = fs::read_dir(path)?.collect::<Result<Vec<_>, _>>()?;
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries {
            let path = entry.path();
            // A link to a folder is not followed, so there are no loops.
            if entry.file_type()?.is_dir() && self.recursive {
                self.expand(&path, files)?;
            } else if !path.is_dir()
                && ["yaml", "yml", "json"].iter().any(|known| path.extension() == Some(known.as_ref()))
            {
                files.push(path);
            }
        }
        Ok(())
    }
}

fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

fn text_of(path: &Path) -> anyhow::Result<String> {
    let source: Box<dyn Read> = if is_stdin(path) { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    source.take((MAX_MIB << 20) + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_MIB << 20, "it is over the limit of {MAX_MIB} MiB");
    // Like kubectl, this honours a byte-order mark.
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!malformed, "it is not valid UTF-8; save it as that");
    Ok(text.into_owned())
}

/// Keeps what has our group or one of our kinds, so that a typo in either is not passed over.
fn collect(node: Node, file: &Rc<str>, found: &mut Vec<Result<Manifest, Finding>>) {
    let (kind, api_version) = (node.text("kind"), node.text("apiVersion"));
    let our_kind = [RolloutSequence::kind(&()), RolloutAction::kind(&())].iter().any(|ours| ours == kind);
    let our_group = api_version.split('/').next() == Some(&RolloutSequence::group(&()));
    if kind.ends_with("List") {
        node.into_items().into_iter().for_each(|item| collect(item, file, found));
    } else if our_kind || our_group {
        let mut value = node.to_value();
        // The API server ignores it.
        value.as_object_mut().map(|fields| fields.remove("status"));
        found.push(Ok(Manifest { file: file.clone(), node, value }));
    }
}
