//! What the spec wants on Hub, and how Hub differs from it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::{ownership::mark, pass::Pass, spelling};
use crate::{
    api::{self, OWNER_LABEL, Valid, bare_project, duration, records::EditRecord},
    hub::{AutoUpgradeConfig, Config, CreationScope, Seconds, Selector, Stage},
    text::{clip, list},
};

pub const DISPLAY_NAME: &str = "display_name";
pub const LABELS: &str = "labels";
pub const STAGES: &str = "stages";
pub const IGNORED: &str = "ignored_clusters_selector";
pub const AUTO_UPGRADE: &str = "auto_upgrade_config";
pub const FIELDS: [&str; 5] = [DISPLAY_NAME, LABELS, STAGES, IGNORED, AUTO_UPGRADE];

pub struct Diff {
    /// The sequence as it should be.
    pub desired: Config,
    pub changes: Vec<Change>,
    /// Whether stages, their projects or their selectors change, which cancels active rollouts.
    pub restages: bool,
}

pub struct Change {
    /// As an update mask names it.
    pub field: &'static str,
    pub words: String,
}

/// The sequence that the spec describes. `labels` are those on Hub, of which others' stay.
pub fn desired(pass: &Pass<'_>, valid: Valid<'_>, labels: &BTreeMap<String, String>) -> Config {
    let spec = valid.spec();
    let mut labels = labels.clone();
    labels.retain(|key, _| !pass.records.label_keys.contains(key));
    labels.extend(spec.labels.clone());
    labels.insert(OWNER_LABEL.into(), mark(pass));
    let scope = spec.auto_upgrade_config.as_ref().and_then(|config| config.rollout_creation_scope.as_ref());
    Config {
        display_name: spec.display_name.as_deref().unwrap_or_default().trim().to_owned(),
        labels,
        stages: spec.stages.iter().map(stage).collect(),
        ignored_clusters_selector: spec.ignored_clusters_selector.as_ref().map(selector),
        auto_upgrade_config: scope.map(|scope| AutoUpgradeConfig {
            rollout_creation_scope: Some(CreationScope {
                upgrade_types: distinct(scope.upgrade_types.iter().map(ToString::to_string)),
            }),
        }),
    }
}

pub fn stage(stage: &api::Stage) -> Stage {
    Stage {
        fleet_projects: distinct(
            stage.fleet_projects.iter().map(|project| format!("projects/{}", bare_project(project))),
        ),
        cluster_selector: stage.cluster_selector.as_ref().map(selector),
        soak_duration: Seconds(stage.soak_on_hub()),
    }
}

fn selector(selector: &api::ClusterSelector) -> Selector {
    Selector { label_selector: selector.label_selector.trim().to_owned() }
}

fn distinct(items: impl Iterator<Item = String>) -> Vec<String> {
    let mut seen = BTreeSet::new();
    items.filter(|item| seen.insert(item.clone())).collect()
}

impl Diff {
    pub fn new(pass: &Pass<'_>, valid: Valid<'_>, on_hub: &Config) -> Self {
        let desired = desired(pass, valid, &on_hub.labels);
        let echoes = &pass.records.echoes;
        let (ours, theirs) = (spelling::of(&desired), spelling::of(on_hub));
        let mut diff = Self { desired, changes: Vec::new(), restages: false };
        if !spelling::same(&ours.display_name, &theirs.display_name, echoes) {
            diff.replace(DISPLAY_NAME, "displayName", &theirs.display_name, &ours.display_name);
        }
        diff.labels(&on_hub.labels);
        for index in 0..ours.stages.len().max(theirs.stages.len()) {
            let (new, old) = (ours.stages.get(index), theirs.stages.get(index));
            if !new.zip(old).is_some_and(|(new, old)| spelling::same_stage(new, old, echoes)) {
                let [old, new] = [old, new].map(|key| key.map(|key| key.describe()).unwrap_or_default());
                diff.replace(STAGES, &format!("stage {}", index + 1), &old, &new);
                diff.restages = true;
            }
        }
        diff.soaks(valid, on_hub);
        if !spelling::same(&ours.ignored, &theirs.ignored, echoes) {
            diff.replace(IGNORED, "ignoredClustersSelector", &theirs.ignored, &ours.ignored);
        }
        let (old, new) = (auto_upgrades(on_hub), auto_upgrades(&diff.desired));
        if old != new {
            diff.replace(AUTO_UPGRADE, "automatic upgrades", &old, &new);
        }
        diff
    }

    fn labels(&mut self, on_hub: &BTreeMap<String, String>) {
        let desired = self.desired.labels.clone();
        for key in desired.keys().chain(on_hub.keys()).collect::<BTreeSet<_>>() {
            let words = match (on_hub.get(key), desired.get(key)) {
                (old, new) if old == new => continue,
                (_, Some(value)) => format!("set label {key}={value}"),
                (_, None) => format!("remove label {key}"),
            };
            self.changes.push(Change { field: LABELS, words });
        }
    }

    fn soaks(&mut self, valid: Valid<'_>, on_hub: &Config) {
        for (index, (stage, old)) in valid.spec().stages.iter().zip(&on_hub.stages).enumerate() {
            if !self.restages {
                // Hub gets its own spelling back, so that it cannot take this for a stage edit.
                self.desired.stages[index] = Stage { soak_duration: Seconds(stage.soak_on_hub()), ..old.clone() };
            }
            if stage.soak_on_hub() != old.soak_duration.0 {
                let mut new = duration::format(stage.soak_on_hub());
                if let Some(gate) = &stage.exit_gate {
                    let [soak, extra] = [stage.soak(), gate.fail_open_after()].map(duration::format);
                    new += &format!(" ({soak}, plus {extra} so that its gate holds while the operator is down)");
                }
                self.replace(
                    STAGES,
                    &format!("the soak of stage {}", index + 1),
                    &duration::format(old.soak_duration.0),
                    &new,
                );
            }
        }
    }

    fn replace(&mut self, field: &'static str, what: &str, old: &str, new: &str) {
        let words = match [old, new].map(|text| clip(text, 120)) {
            [old, new] if old.is_empty() => format!("add {what}: {new}"),
            [old, new] if new.is_empty() => format!("remove {what}: {old}"),
            [old, new] => format!("change {what} from {old} to {new}"),
        };
        self.changes.push(Change { field, words });
    }
}

fn auto_upgrades(config: &Config) -> String {
    match config.auto_upgrade_types() {
        None => "all".into(),
        Some([]) => "none".into(),
        Some(types) => list(types.iter().collect::<BTreeSet<_>>()),
    }
}

/// Only these fields of a sequence.
pub fn masked(config: &Config, fields: &[impl AsRef<str>]) -> Config {
    let has = |field: &str| fields.iter().any(|given| given.as_ref() == field);
    Config {
        display_name: if has(DISPLAY_NAME) { config.display_name.clone() } else { String::new() },
        labels: if has(LABELS) { config.labels.clone() } else { BTreeMap::new() },
        stages: if has(STAGES) { config.stages.clone() } else { Vec::new() },
        ignored_clusters_selector: config.ignored_clusters_selector.clone().filter(|_| has(IGNORED)),
        auto_upgrade_config: config.auto_upgrade_config.clone().filter(|_| has(AUTO_UPGRADE)),
    }
}

/// A digest of these fields that ignores the order in which Hub lists things.
pub fn fingerprint(config: &Config, fields: &[impl AsRef<str>]) -> String {
    let config = masked(config, fields);
    let soaks: Vec<_> = config.stages.iter().map(|stage| stage.soak_duration).collect();
    spelling::digest(&json!([spelling::of(&config), config.labels, soaks, auto_upgrades(&config)]).to_string())
}

pub fn soaks(config: &Config) -> Vec<u64> {
    config.stages.iter().map(|stage| stage.soak_duration.0.as_secs()).collect()
}

pub fn edit_record(sent: &Config, fields: &[&str], before: &Config, restages: bool) -> EditRecord {
    EditRecord {
        fields: fields.iter().map(ToString::to_string).collect(),
        before: fingerprint(before, fields),
        after: String::new(),
        sent: spelling::of(sent),
        soaks: soaks(sent),
        restages,
    }
}
