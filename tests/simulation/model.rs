//! What a spec means, worked out without the planner's code, or the two would agree on a mistake.

use std::{collections::BTreeSet, time::Duration};

use rollseq::{
    api::{self, OWNER_LABEL, SequenceSpec},
    emulator::{self, Component, Health, Sequence, Version},
};
use serde_json::json;

pub const HOST: &str = "acme-rollouts";
pub const NAMESPACE: &str = "platform";
pub const NAME: &str = "main";
/// The default world's projects, by their position in it.
pub const PROJECTS: [&str; 4] = [HOST, "acme-dev", "acme-staging", "acme-prod"];
pub const COMPONENTS: [Component; 2] = [Component::ControlPlane, Component::Node];
/// Only people set this label.
pub const OTHERS_LABEL: &str = "cost";

pub fn numbers(version: &str) -> Vec<u32> {
    version.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}

fn compare(version: Version, pattern: &str) -> std::cmp::Ordering {
    let pattern = numbers(pattern);
    numbers(&version.to_string())[..pattern.len()].cmp(&pattern)
}

pub fn covers(version: Version, minimum: &str) -> bool {
    compare(version, minimum).is_ge()
}

pub fn matches(version: Version, pattern: &str) -> bool {
    compare(version, pattern).is_eq()
}

/// Whether some exact version matches both.
pub fn overlap(a: &str, b: &str) -> bool {
    numbers(a).into_iter().zip(numbers(b)).all(|(a, b)| a == b)
}

pub fn minimum(spec: &SequenceSpec, component: Component) -> Option<&str> {
    match component {
        Component::ControlPlane => spec.min_control_plane_version.as_deref(),
        Component::Node => spec.min_node_version.as_deref(),
    }
}

pub fn is_blocked(spec: &SequenceSpec, version: Version) -> bool {
    spec.blocked_versions.iter().any(|entry| matches(version, entry))
}

/// Every duration in a simulated spec is written in seconds.
pub fn duration(text: &str) -> Duration {
    Duration::from_secs(text.trim_end_matches('s').parse().unwrap())
}

pub fn seconds(duration: Duration) -> String {
    format!("{}s", duration.as_secs())
}

pub fn soak_on_hub(stage: &api::Stage) -> Duration {
    let addition = stage.exit_gate.as_ref().map(|gate| duration(gate.fail_open_after.as_ref().unwrap()));
    duration(&stage.soak_duration) + addition.unwrap_or_default()
}

/// The one mistake that simulated users make is to end on a stage with a selector.
pub fn is_valid(spec: &SequenceSpec) -> bool {
    spec.stages.last().is_some_and(|stage| stage.cluster_selector.is_none())
}

fn selector_text(selector: &Option<api::ClusterSelector>) -> Option<&str> {
    selector.as_ref().map(|selector| selector.label_selector.as_str())
}

pub fn same_stage(ours: &api::Stage, its: &emulator::Stage) -> bool {
    let has = |(fleet, _): &(usize, String)| ours.fleet_projects.iter().any(|name| name.ends_with(PROJECTS[*fleet]));
    ours.fleet_projects.len() == its.fleets.len()
        && its.fleets.iter().all(has)
        && selector_text(&ours.cluster_selector) == its.selector.as_ref().map(|selector| selector.text())
}

pub fn same_stages(spec: &SequenceSpec, sequence: &Sequence) -> bool {
    let on_hub = &sequence.spec.stages;
    spec.stages.len() == on_hub.len() && spec.stages.iter().zip(on_hub).all(|(ours, its)| same_stage(ours, its))
}

/// The first way in which Hub is not as the spec says, the owner's mark aside.
pub fn difference(spec: &SequenceSpec, sequence: &Sequence) -> Option<&'static str> {
    let on_hub = &sequence.spec;
    let names = |types: serde_json::Value| serde_json::from_value::<BTreeSet<String>>(types).unwrap();
    let scope = spec.auto_upgrade_config.as_ref().and_then(|config| config.rollout_creation_scope.as_ref());
    let its_scope = on_hub.auto_upgrade.as_ref().and_then(|config| config.scope.as_ref());
    let same = [
        ("stages", same_stages(spec, sequence)),
        ("soaks", spec.stages.iter().zip(&on_hub.stages).all(|(ours, its)| soak_on_hub(ours) == its.soak)),
        ("display name", spec.display_name.as_deref().unwrap_or_default() == on_hub.display_name),
        ("labels", spec.labels.iter().all(|(key, value)| on_hub.labels.get(key) == Some(value))),
        ("ignored", selector_text(&spec.ignored_clusters_selector) == on_hub.ignored.as_ref().map(|its| its.text())),
        ("scope", scope.map(|scope| names(json!(scope.upgrade_types))) == its_scope.map(|its| names(json!(its)))),
    ];
    same.into_iter().find(|(_, same)| !same).map(|(what, _)| what)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mark {
    Ours,
    Absent,
    Foreign,
}

pub fn mark(sequence: &Sequence) -> Mark {
    match sequence.spec.labels.get(OWNER_LABEL) {
        None => Mark::Absent,
        Some(mark) if mark.starts_with(&format!("{NAMESPACE}_{NAME}_")) => Mark::Ours,
        Some(_) => Mark::Foreign,
    }
}

pub fn works(sequence: &Sequence) -> bool {
    matches!(sequence.health, Health::Active | Health::Warning)
}

/// Whether it is what a failed create left.
pub fn is_broken(sequence: &Sequence) -> bool {
    sequence.reasons.contains(&"INTERNAL_ERROR")
}
