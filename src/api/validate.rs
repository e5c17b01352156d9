//! The rules across fields, for the controller and the plugin alike.

use std::{collections::BTreeMap, fmt, time::Duration};

use super::{
    Check, ExitGate, OWNER_LABEL, RolloutSequence, Stage, UpgradeType, Version, bare_project,
    duration::{self, DAY, HOUR, MINUTE},
};

pub const MAX_STAGE_SOAK: Duration = DAY.saturating_mul(30);
pub const MAX_TOTAL_SOAK: Duration = DAY.saturating_mul(90);

/// One thing wrong with a spec.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    /// A path such as `spec.stages[1].soakDuration`.
    pub field: String,
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.field, self.message)
    }
}

/// An object that keeps every rule. Only [`validate`] makes one.
#[derive(Clone, Copy, Debug)]
pub struct Valid<'a>(&'a RolloutSequence);

impl<'a> Valid<'a> {
    pub fn spec(self) -> &'a super::SequenceSpec {
        &self.0.spec
    }
}

/// Checks what the schema cannot. `providers` are those that the namespace may use, where known.
pub fn validate<'a>(object: &'a RolloutSequence, providers: Option<&[String]>) -> Result<Valid<'a>, Vec<Problem>> {
    let mut found = Problems::default();
    let spec = &object.spec;
    if !is_sequence_id(&object.sequence_id()) {
        found.add(
            "metadata.name",
            "cannot be the sequence's id, which has at most 63 lower-case letters, digits and hyphens and starts \
             with a letter; create the object with another name, or with spec.rolloutSequenceId: main",
        );
    }
    if spec.labels.contains_key(OWNER_LABEL) {
        found.add("spec.labels", format!("{OWNER_LABEL} is the operator's own label; use another key, such as team"));
    }
    let minimums = UpgradeType::ALL.into_iter().zip([&spec.min_control_plane_version, &spec.min_node_version]);
    for (kind, _) in minimums.filter(|(_, text)| text.as_deref().is_some_and(|text| Version::parse(text).is_none())) {
        found.add(format!("spec.{}", kind.minimum_field()), "must be a version, such as \"1.35\"");
    }
    let selectors = spec.stages.iter().enumerate();
    let selectors =
        selectors.map(|(index, stage)| (format!("stages[{index}].clusterSelector"), &stage.cluster_selector));
    for (field, selector) in selectors.chain([("ignoredClustersSelector".into(), &spec.ignored_clusters_selector)]) {
        if selector.as_ref().is_some_and(|selector| selector.label_selector.trim().is_empty()) {
            found.add(
                format!("spec.{field}.labelSelector"),
                "is blank; write CEL such as resource.labels.canary == 'true'",
            );
        }
    }
    found.stages(&spec.stages, providers);
    found.catch_alls(&spec.stages);
    if found.0.is_empty() { Ok(Valid(object)) } else { Err(found.0) }
}

pub fn is_sequence_id(id: &str) -> bool {
    id.len() <= 63
        && id.starts_with(|c: char| c.is_ascii_lowercase())
        && !id.ends_with('-')
        && id.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
}

#[derive(Default)]
struct Problems(Vec<Problem>);

impl Problems {
    fn add(&mut self, field: impl Into<String>, message: impl Into<String>) {
        self.0.push(Problem { field: field.into(), message: message.into() });
    }

    fn at_least(&mut self, field: String, text: Option<&str>, least: Duration, example: &str) {
        if text.is_some_and(|text| duration::parse(text).is_none_or(|given| given < least)) {
            self.add(field, format!("must be a duration of at least {}, such as {example}", duration::format(least)));
        }
    }

    fn stages(&mut self, stages: &[Stage], providers: Option<&[String]>) {
        for (index, stage) in stages.iter().enumerate() {
            let at = format!("spec.stages[{index}]");
            if stage.name.is_some() && stages[..index].iter().any(|earlier| earlier.name == stage.name) {
                self.add(
                    format!("{at}.name"),
                    format!("is used twice; give each stage its own, such as stage-{}", index + 1),
                );
            }
            self.at_least(format!("{at}.soakDuration"), Some(&stage.soak_duration), Duration::ZERO, "1d");
            if stage.soak_on_hub() > MAX_STAGE_SOAK {
                let soak = duration::format(stage.soak_on_hub());
                let message = match &stage.exit_gate {
                    None => format!("is {soak}, and Hub allows 30d for a stage; shorten it, such as to 7d"),
                    Some(gate) => format!(
                        "comes to {soak} with exitGate.failOpenAfter ({}), and Hub allows 30d for a stage; shorten either, \
                         such as to 7d",
                        duration::format(gate.fail_open_after())
                    ),
                };
                self.add(format!("{at}.soakDuration"), message);
            }
            if let Some(gate) = &stage.exit_gate {
                if index + 1 == stages.len() {
                    self.add(
                        format!("{at}.exitGate"),
                        "cannot be on the last stage; put it on the stage before the one to protect",
                    );
                }
                self.gate(&format!("{at}.exitGate"), gate, providers);
            }
        }
        let total = stages.iter().fold(Duration::ZERO, |sum, stage| sum.saturating_add(stage.soak_on_hub()));
        if total > MAX_TOTAL_SOAK {
            let total = duration::format(total);
            self.add(
                "spec.stages",
                format!("soakDuration and exitGate.failOpenAfter come to {total} in all, and Hub allows 90d; shorten some, such as to 3d"),
            );
        }
    }

    fn gate(&mut self, at: &str, gate: &ExitGate, providers: Option<&[String]>) {
        if !gate.approval && gate.checks.is_empty() {
            self.add(at, "would hold nothing; give it checks, or approval: true");
        }
        self.at_least(format!("{at}.failOpenAfter"), gate.fail_open_after.as_deref(), HOUR, "7d");
        for (index, check) in gate.checks.iter().enumerate() {
            let at = format!("{at}.checks[{index}]");
            if gate.checks[..index].iter().any(|earlier| earlier.name == check.name) {
                self.add(format!("{at}.name"), "is used twice; give each check its own, such as errors and latency");
            }
            match (check.min, check.max) {
                (None, None) => self.add(&at, "needs min, max or both, such as max: 1"),
                (Some(min), Some(max)) if min > max => {
                    self.add(
                        format!("{at}.min"),
                        "is above max, so nothing could pass; write a range such as min: 0, max: 1",
                    );
                }
                _ => {}
            }
            self.at_least(format!("{at}.interval"), check.interval.as_deref(), Duration::from_secs(1), "1m");
            match providers {
                Some([]) => self.add(
                    format!("{at}.provider"),
                    format!("this namespace has no metric providers; add {} to metricProviders in the operator's configuration", check.provider),
                ),
                Some(known) if !known.contains(&check.provider) => self.add(
                    format!("{at}.provider"),
                    format!("{} is not a metric provider of this namespace; use one of: {}", check.provider, known.join(", ")),
                ),
                _ => {}
            }
        }
    }

    /// A fleet's last stage must take all its remaining clusters.
    fn catch_alls(&mut self, stages: &[Stage]) {
        let mut last_stage = BTreeMap::new();
        for (index, stage) in stages.iter().enumerate() {
            last_stage.extend(stage.fleet_projects.iter().map(|project| (bare_project(project), index)));
        }
        for (project, index) in last_stage.into_iter().filter(|(_, index)| stages[*index].cluster_selector.is_some()) {
            self.add(
                format!("spec.stages[{index}].clusterSelector"),
                format!("fleet {project} needs a later stage without a selector, such as {{fleetProjects: [projects/{project}], soakDuration: 1h}}"),
            );
        }
    }
}

impl Stage {
    /// The soak as declared.
    pub fn soak(&self) -> Duration {
        duration::parse(&self.soak_duration).unwrap_or_default()
    }

    /// A gated stage soaks longer on Hub, so that it holds while the operator is down.
    pub fn soak_on_hub(&self) -> Duration {
        self.soak().saturating_add(self.exit_gate.as_ref().map_or(Duration::ZERO, ExitGate::fail_open_after))
    }
}

impl ExitGate {
    pub fn fail_open_after(&self) -> Duration {
        self.fail_open_after.as_deref().and_then(duration::parse).unwrap_or(DAY * 7)
    }
}

impl Check {
    pub fn interval(&self) -> Duration {
        self.interval.as_deref().and_then(duration::parse).unwrap_or(MINUTE)
    }

    pub fn failure_limit(&self) -> i32 {
        self.failure_limit.unwrap_or(3)
    }
}
