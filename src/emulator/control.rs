//! The control API under `/emulator/`, apart from the clock: JSON in, JSON out.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{
    access::{DEFAULT_IDENTITY, Identity},
    hub::Hub,
    request::{Request, Verb},
    version::Version,
    world::ProjectSpec,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rollouts {
    project: String,
    rollout: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fleet {
    project: String,
    exists: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct History {
    project: String,
    count: usize,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Verdict {
    version: Version,
    bad: bool,
}

pub fn parse<T: DeserializeOwned>(request: &Request) -> Result<T, String> {
    match &request.body {
        Some(body @ (Value::Object(_) | Value::Array(_))) => T::deserialize(body).map_err(|error| error.to_string()),
        _ => Err("the body must be a JSON object".to_owned()),
    }
}

/// `current`, with the keys that the request has replaced.
fn merged<T: Serialize + DeserializeOwned>(current: &T, request: &Request) -> Result<T, String> {
    let mut value = json!(current);
    for (key, new) in parse::<serde_json::Map<String, Value>>(request)? {
        value[key] = new;
    }
    serde_json::from_value(value).map_err(|error| error.to_string())
}

/// The values of a command's query parameters. A misspelt filter must not pass for no filter.
fn parameters<'a, const N: usize>(request: &'a Request, names: [&str; N]) -> Result<[Option<&'a str>; N], String> {
    match request.query.iter().find(|(key, _)| !names.contains(&key.as_str())) {
        Some((key, _)) => Err(format!("unknown parameter {key:?}, expected one of {names:?}")),
        None => Ok(names.map(|name| request.parameter(name))),
    }
}

fn id(text: Option<&str>) -> Result<Option<u64>, String> {
    text.map(|text| text.parse().map_err(|_| format!("{text:?} is not an id"))).transpose()
}

impl Hub {
    /// `command` is what follows `/emulator/` in the request's path.
    pub fn control(&mut self, command: &str, request: &Request) -> Result<Value, String> {
        match (request.method.as_str(), command) {
            ("GET", _) => return self.inspect(command, request),
            ("POST", "faults") => return Ok(json!({"id": self.add_fault(parse(request)?)?})),
            ("POST", "mandatory") => {
                return Ok(json!({"rollout": self.start_mandatory(&parse(request)?)?}));
            }
            ("DELETE", "faults") => {
                let [wanted, project] = parameters(request, ["id", "project"])?;
                let (wanted, project) = (id(wanted)?, self.project_id(project)?);
                self.clear_faults(|id, fault| {
                    wanted.is_none_or(|wanted| wanted == id) && (project.is_none() || fault.project == project)
                });
            }
            ("POST", "switches") => self.set_switches(merged(&self.switches, request)?),
            ("POST", "timings") => self.set_timings(merged(&self.timings, request)?),
            ("POST", "quota") => self.set_quota(Some(parse(request)?)),
            ("DELETE", "quota") => self.set_quota(None),
            ("POST", "projects") => {
                let specs: Vec<ProjectSpec> = match request.body {
                    Some(Value::Array(_)) => parse(request)?,
                    _ => vec![parse(request)?],
                };
                self.add_projects(&specs)?;
            }
            ("POST", "clusters") => self.change_clusters(&parse(request)?)?,
            ("POST", "fleet") => {
                let Fleet { project, exists } = parse(request)?;
                self.set_fleet(&project, exists)?;
            }
            ("POST", "publish") => self.publish(&parse(request)?)?,
            ("POST", "pause" | "resume" | "cancel") => {
                let Rollouts { project, rollout } = parse(request)?;
                let act = match command {
                    "pause" => Self::gke_pause,
                    "resume" => Self::gke_resume,
                    _ => Self::gke_cancel,
                };
                act(self, &project, rollout.as_deref())?;
            }
            ("POST", "history") => {
                let History { project, count } = parse(request)?;
                self.add_history(&project, count)?;
            }
            ("POST", "verdict") => {
                let Verdict { version, bad } = parse(request)?;
                self.set_bad_version(version, bad);
            }
            ("POST", "identities") => {
                for (email, identity) in parse::<BTreeMap<String, Identity>>(request)? {
                    self.set_identity(&email, identity);
                }
            }
            ("POST", "tokens/rotate") => self.rotate_tokens(),
            ("POST", "tokens/expire") => self.expire_tokens(),
            (method, _) => return Err(format!("there is no command {method} {command:?}")),
        }
        Ok(json!({}))
    }

    fn inspect(&self, command: &str, request: &Request) -> Result<Value, String> {
        Ok(match command {
            "switches" => json!(self.switches),
            "timings" => json!(self.timings),
            "faults" => json!(self.faults().iter().cloned().collect::<BTreeMap<_, _>>()),
            "journal" => self.journal_excerpt(request)?,
            "counters" => match self.project_id(parameters(request, ["project"])?[0])? {
                Some(project) => json!(self.journal.counters_of(&project)),
                None => json!(self.journal.counters()),
            },
            "token" => {
                let [identity] = parameters(request, ["identity"])?;
                json!({"token": self.token(identity.unwrap_or(DEFAULT_IDENTITY))})
            }
            "project" => {
                let [name] = parameters(request, ["id"])?;
                let project = &self.projects[self.require(name.unwrap_or_default())?];
                let clusters: Vec<_> = project.clusters.iter().map(|&c| &self.clusters[c]).collect();
                json!({
                    "id": project.id,
                    "number": project.number,
                    "hasFleet": project.has_fleet,
                    "clusters": clusters,
                })
            }
            _ => return Err(format!("there is no command GET {command:?}")),
        })
    }

    fn journal_excerpt(&self, request: &Request) -> Result<Value, String> {
        let [project, since, verb] = parameters(request, ["project", "since", "verb"])?;
        let (project, since) = (self.project_id(project)?, id(since)?.unwrap_or(0));
        let verb: Option<Verb> = serde_json::from_value(json!(verb)).map_err(|e| e.to_string())?;
        let wanted = |id, of: Option<&str>| id > since && (project.is_none() || of == project.as_deref());
        let requests: Vec<_> = (self.journal.requests().iter())
            .filter(|r| wanted(r.id, r.project.as_deref()) && verb.is_none_or(|verb| verb == r.verb))
            .collect();
        let effects: Vec<_> =
            (self.journal.effects().iter()).filter(|effect| wanted(effect.id, Some(&effect.project))).collect();
        Ok(json!({"lastId": self.journal.last_id(), "requests": requests, "effects": effects}))
    }

    fn project_id(&self, name: Option<&str>) -> Result<Option<String>, String> {
        name.map(|name| Ok(self.projects[self.require(name)?].id.clone())).transpose()
    }
}
