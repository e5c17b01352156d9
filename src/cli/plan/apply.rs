//! What Kubernetes would hold, were the manifests applied.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, anyhow, bail, ensure};
use kube::{
    ResourceExt,
    api::{DynamicObject, ListParams, ObjectMeta},
};
use serde_json::{Value, json};

use crate::{
    api::{RolloutAction, RolloutSequence},
    cli::{
        cluster::{Cluster, by_name, explain},
        manifest::{Files, Manifest, Object, Schemas},
        output::safe,
    },
    text::list,
};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// A sequence that the manifests are about: its own, its actions', or both.
#[derive(Default)]
pub struct Subject {
    namespace: String,
    name: String,
    pub sequence: Option<(RolloutSequence, Manifest)>,
    actions: Vec<RolloutAction>,
}

#[derive(Default)]
pub struct Live {
    sequence: Option<DynamicObject>,
    actions: Vec<RolloutAction>,
}

pub struct Applied {
    pub object: RolloutSequence,
    pub actions: Vec<RolloutAction>,
    /// The names of the actions that applying would create.
    pub new_actions: Vec<String>,
    /// The fields of the spec that applying changes.
    pub changed: Vec<String>,
    /// Those that the manifest lacks, and that applying leaves in place.
    pub kept: Vec<String>,
}

fn refusal(findings: impl IntoIterator<Item = impl std::fmt::Display>) -> anyhow::Error {
    let lines: String = findings.into_iter().map(|finding| format!("\n{}", safe(finding))).collect();
    anyhow!("Kubernetes would refuse this:{lines}")
}

pub fn or_no_cluster(error: anyhow::Error) -> anyhow::Error {
    error.context("plan reads the live object, unless you pass --no-cluster")
}

/// The objects, provided that the API server would take them all.
pub fn admit(files: &Files, schemas: &Schemas) -> anyhow::Result<Vec<(Object, Manifest)>> {
    let (mut objects, mut findings) = (Vec::new(), Vec::new());
    for read in files.read()? {
        match read.map_err(|error| vec![error]).and_then(|manifest| Ok((manifest.admit(schemas)?, manifest))) {
            Ok(admitted) => objects.push(admitted),
            Err(found) => findings.extend(found),
        }
    }
    if findings.is_empty() { Ok(objects) } else { Err(refusal(findings)) }
}

/// `given` is `-n`, and `default` the context's namespace.
pub fn subjects(
    objects: Vec<(Object, Manifest)>,
    given: Option<&str>,
    default: Option<&str>,
) -> anyhow::Result<Vec<Subject>> {
    let place = |metadata: &mut ObjectMeta| {
        let name = metadata.name.as_ref().or(metadata.generate_name.as_ref()).cloned().unwrap_or_default();
        let own = metadata.namespace.as_deref().filter(|own| !own.is_empty());
        if let Some((own, given)) = own.zip(given) {
            ensure!(own == given, "{name} is in namespace {own}, and -n says {given}");
        }
        let namespace = own.or(given).or(default).map(str::to_owned);
        let namespace =
            namespace.with_context(|| format!("{name} has no namespace, which is part of its owner label; pass -n"))?;
        metadata.namespace = Some(namespace.clone());
        Ok(namespace)
    };
    let mut subjects = BTreeMap::<_, Subject>::new();
    for (index, (object, manifest)) in objects.into_iter().enumerate() {
        match object {
            Object::Sequence(mut object) => {
                let (namespace, name) = (place(&mut object.metadata)?, object.name_any());
                let subject = subjects.entry((namespace.clone(), name.clone())).or_default();
                ensure!(subject.sequence.replace((*object, manifest)).is_none(), "{namespace}/{name} is given twice");
            }
            Object::Action(mut action) => {
                let key = (place(&mut action.metadata)?, action.spec.sequence.clone());
                if action.metadata.name.is_none() {
                    action.metadata.name = Some(format!("{}{index}", action.name_any()));
                }
                (action.metadata.uid, action.metadata.generation) = (Some(format!("new-{index}")), Some(1));
                subjects.entry(key).or_default().actions.push(*action);
            }
        }
    }
    Ok(subjects.into_iter().map(|((namespace, name), subject)| Subject { namespace, name, ..subject }).collect())
}

impl Subject {
    pub async fn live(&self, cluster: Option<&Cluster>) -> anyhow::Result<Live> {
        let Some(cluster) = cluster else { return Ok(Live::default()) };
        let namespace = Some(self.namespace.as_str());
        let (sequences, actions) =
            (cluster.stored::<RolloutSequence>(namespace), cluster.stored::<RolloutAction>(namespace));
        let (named, all) = (by_name(Some(&self.name)), ListParams::default());
        let read = tokio::try_join!(sequences.list(&named), actions.list(&all));
        let (mut sequences, actions) = read.map_err(|error| or_no_cluster(explain(error)))?;
        // The operator, too, passes over an action that it cannot decode.
        let actions = actions.into_iter().filter_map(|action| action.try_parse().ok()).collect();
        Ok(Live { sequence: sequences.items.pop(), actions })
    }

    pub fn apply(self, mut live: Live, schemas: &Schemas) -> anyhow::Result<Applied> {
        let Self { namespace, name, sequence, actions: mut new } = self;
        for (action, stored) in new.iter().flat_map(|action| live.actions.iter().map(move |stored| (action, stored))) {
            let name = action.name_any();
            ensure!(
                name != stored.name_any() || action.spec == stored.spec,
                "action {name} exists, and cannot be changed; give the new one another name"
            );
        }
        new.retain(|action| live.actions.iter().all(|stored| stored.name_any() != action.name_any()));
        live.actions.retain(|action| action.spec.sequence == name);
        let new_actions: Vec<_> = new.iter().map(ResourceExt::name_any).collect();
        let (mut changed, mut kept) = (Vec::new(), Vec::new());
        let mut object: RolloutSequence = match (sequence, live.sequence) {
            (None, None) => bail!("found no RolloutSequence {namespace}/{name} for action {}", list(&new_actions)),
            (None, Some(stored)) => stored.try_parse()?,
            (Some((object, _)), None) => object,
            (Some((_, manifest)), Some(mut stored)) => {
                let (old, wanted) = (stored.data["spec"].take(), &manifest.value["spec"]);
                let last =
                    stored.annotations().get(LAST_APPLIED).and_then(|text| serde_json::from_str::<Value>(text).ok());
                let spec = last.map_or(wanted.clone(), |last| merge(&last["spec"], &old, wanted));
                let mut merged = manifest.value.clone();
                merged["spec"] = spec.clone();
                let problems = schemas.check(&merged, Some(&json!({"spec": old})), &|_| None);
                if !problems.is_empty() {
                    return Err(refusal(problems.into_iter().map(|problem| manifest.locate(problem))));
                }
                (changed, kept) = (differing(&old, &spec), differing(wanted, &spec));
                stored.data["spec"] = spec;
                stored.try_parse()?
            }
        };
        *object.metadata.generation.get_or_insert(0) += 1;
        live.actions.extend(new);
        Ok(Applied { object, actions: live.actions, new_actions, changed, kept })
    }
}

/// Client-side `kubectl apply` removes only the fields that it has applied before.
fn merge(last: &Value, live: &Value, wanted: &Value) -> Value {
    let (Some(live), Some(wanted)) = (live.as_object(), wanted.as_object()) else { return wanted.clone() };
    let mut merged = live.clone();
    merged.retain(|key, _| last.get(key).is_none());
    for (key, value) in wanted {
        merged.insert(key.clone(), merge(&last[key], live.get(key).unwrap_or(&Value::Null), value));
    }
    merged.into()
}

fn differing(a: &Value, b: &Value) -> Vec<String> {
    let keys: BTreeSet<_> = [a, b].into_iter().filter_map(Value::as_object).flat_map(|fields| fields.keys()).collect();
    keys.into_iter().filter(|key| a[key] != b[key]).cloned().collect()
}
