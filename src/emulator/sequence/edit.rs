//! Reads a create or an update, and refuses what Hub would.

use std::time::Duration;

use serde::Deserialize;

use super::{AutoUpgrade, Spec, Stage, UpgradeType};
use crate::emulator::{
    duration::DAY,
    hub::Hub,
    selector::{Labels, Selector},
    status::{Code, Status},
    wire::{self, camel_case},
};

pub const MAX_STAGE_SOAK: Duration = DAY.saturating_mul(30);
const MAX_TOTAL_SOAK: Duration = DAY.saturating_mul(90);
const MAX_STAGES: usize = 15;
const MAX_LABELS: usize = 64;
const WRITABLE: [&str; 5] = ["displayName", "labels", "stages", "ignoredClustersSelector", "autoUpgradeConfig"];

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SequenceBody {
    display_name: String,
    labels: Labels,
    stages: Vec<StageBody>,
    ignored_clusters_selector: Option<SelectorBody>,
    auto_upgrade_config: Option<AutoUpgradeBody>,
    etag: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StageBody {
    fleet_projects: Vec<String>,
    cluster_selector: Option<SelectorBody>,
    soak_duration: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SelectorBody {
    label_selector: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct AutoUpgradeBody {
    rollout_creation_scope: Option<ScopeBody>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ScopeBody {
    upgrade_types: Vec<UpgradeType>,
}

/// A body, and which of the writable fields to take from it.
#[derive(Clone, Debug)]
pub struct Edit {
    body: SequenceBody,
    masked: [bool; WRITABLE.len()],
}

impl Edit {
    pub fn whole(body: SequenceBody) -> Self {
        let masked = [true; WRITABLE.len()];
        Self { body, masked }
    }

    /// Without a mask, the fields that the body has are taken.
    pub fn masked(body: SequenceBody, mask: Option<&str>) -> Result<Self, Status> {
        let mut masked = [false; WRITABLE.len()];
        match mask {
            Some("*") => return Ok(Self::whole(body)),
            Some(mask) => {
                for path in mask.split(',') {
                    let name = camel_case(path);
                    let field = WRITABLE.iter().position(|field| *field == name);
                    let problem = || format!("{path:?} is not a field that can be updated");
                    masked[field.ok_or_else(|| Status::bad_field("update_mask", &problem()))?] = true;
                }
            }
            None => {
                masked = [
                    !body.display_name.is_empty(),
                    !body.labels.is_empty(),
                    !body.stages.is_empty(),
                    body.ignored_clusters_selector.is_some(),
                    body.auto_upgrade_config.is_some(),
                ];
            }
        }
        Ok(Self { body, masked })
    }
}

pub fn is_dns_label(text: &str) -> bool {
    text.len() <= 63
        && text.starts_with(|c: char| c.is_ascii_lowercase())
        && !text.ends_with('-')
        && text.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
}

pub fn check_total_soak(soaks: impl Iterator<Item = Duration>) -> Result<(), Status> {
    if soaks.sum::<Duration>() > MAX_TOTAL_SOAK {
        return Err(Status::bad_field("stages", "soaks add up to over 90 days"));
    }
    Ok(())
}

fn check_labels(labels: &Labels) -> Result<(), Status> {
    let letter = |c: char| c.is_alphabetic() && !c.is_uppercase();
    let plain = |text: &str| {
        let allowed = |c: char| letter(c) || c.is_numeric() || c == '-' || c == '_';
        text.chars().count() <= 63 && text.chars().all(allowed)
    };
    if labels.len() > MAX_LABELS {
        return Err(Status::bad_field("labels", "there are more than 64"));
    }
    for (key, value) in labels {
        if !(key.starts_with(letter) && plain(key) && plain(value)) {
            let problem = format!(
                "{key:?}={value:?}: use at most 63 lower-case letters, digits, - and _, and start a key with a letter"
            );
            return Err(Status::bad_field("labels", &problem));
        }
    }
    Ok(())
}

fn selector(field: &str, body: Option<&SelectorBody>) -> Result<Option<Selector>, Status> {
    body.map(|body| Selector::compile(&body.label_selector))
        .transpose()
        .map_err(|problem| Status::bad_field(&format!("{field}.label_selector"), &problem))
}

impl Hub {
    pub(in crate::emulator) fn check_create(&self, host: usize, id: &str, edit: &Edit) -> Result<Spec, Status> {
        if !is_dns_label(id) {
            let problem = "it must be a lower-case RFC 1034 label";
            return Err(Status::bad_field("rollout_sequence_id", problem));
        }
        if let Some(existing) = &self.projects[host].sequence {
            let name = self.name(host, "rolloutSequences", &existing.id);
            return Err(if *existing.id == *id {
                Status::new(Code::ALREADY_EXISTS, format!("Resource '{name}' already exists"))
            } else {
                Status::precondition(format!("a project has one rollout sequence, and has {name}"))
            });
        }
        self.edited(host, Spec::default(), edit)
    }

    pub(in crate::emulator) fn check_update(&self, host: usize, id: &str, edit: &Edit) -> Result<Spec, Status> {
        let sequence = self.sequence_named(host, id)?;
        let etag = &edit.body.etag;
        if self.switches.etag_honoured && !etag.is_empty() && *etag != sequence.etag() {
            return Err(Status::new(Code::ABORTED, "the etag is out of date"));
        }
        self.edited(host, sequence.spec.clone(), edit)
    }

    fn edited(&self, host: usize, mut spec: Spec, edit: &Edit) -> Result<Spec, Status> {
        let [display_name, labels, stages, ignored, auto_upgrade] = edit.masked;
        let body = &edit.body;
        if display_name {
            spec.display_name.clone_from(&body.display_name);
        }
        if labels {
            check_labels(&body.labels)?;
            spec.labels.clone_from(&body.labels);
        }
        if ignored {
            let ignored = body.ignored_clusters_selector.as_ref();
            spec.ignored = selector("ignored_clusters_selector", ignored)?;
        }
        if auto_upgrade {
            spec.auto_upgrade = body
                .auto_upgrade_config
                .clone()
                .map(|config| AutoUpgrade { scope: config.rollout_creation_scope.map(|s| s.upgrade_types) });
        }
        if stages {
            spec.stages = self.stages(host, &body.stages)?;
        }
        Ok(spec)
    }

    fn stages(&self, host: usize, bodies: &[StageBody]) -> Result<Vec<Stage>, Status> {
        if !(1..=MAX_STAGES).contains(&bodies.len()) {
            return Err(Status::bad_field("stages", "there must be 1 to 15"));
        }
        let stages = (bodies.iter().enumerate())
            .map(|(index, body)| self.stage(host, &format!("stages[{index}]"), body))
            .collect::<Result<Vec<_>, _>>()?;
        check_total_soak(stages.iter().map(|stage| stage.soak))?;
        for (index, stage) in stages.iter().enumerate() {
            for (fleet, name) in &stage.fleets {
                let is_last = !stages[index + 1..].iter().any(|later| later.has(*fleet));
                if is_last != stage.selector.is_none() {
                    let problem = format!("the last stage of {name}, and no other, must have no selector");
                    return Err(Status::bad_field(&format!("stages[{index}]"), &problem));
                }
            }
        }
        Ok(stages)
    }

    fn stage(&self, host: usize, field: &str, body: &StageBody) -> Result<Stage, Status> {
        let soak_field = format!("{field}.soak_duration");
        let soak = (body.soak_duration.as_deref()).ok_or_else(|| Status::bad_field(&soak_field, "it is required"))?;
        let selector_field = format!("{field}.cluster_selector");
        let mut stage = Stage {
            fleets: Vec::new(),
            selector: selector(&selector_field, body.cluster_selector.as_ref())?,
            soak: wire::soak(&soak_field, soak)?,
        };
        let bad = |problem: &str| Status::bad_field(&format!("{field}.fleet_projects"), problem);
        if body.fleet_projects.is_empty() {
            return Err(bad("at least one is required"));
        }
        for name in &body.fleet_projects {
            let project = (name.strip_prefix("projects/"))
                .ok_or_else(|| bad(&format!("{name:?} is not like projects/PROJECT")))?;
            let fleet = (self.find(project))
                .filter(|&fleet| self.projects[fleet].has_fleet)
                .ok_or_else(|| Status::not_found(&format!("{name}/locations/global/fleets/default")))?;
            if stage.has(fleet) {
                return Err(bad(&format!("{name} is there twice")));
            }
            if (self.projects[fleet].sequenced_by).is_some_and(|other| other != host) {
                let message = format!("the fleet of {name} is in another rollout sequence");
                return Err(Status::precondition(message));
            }
            stage.fleets.push((fleet, name.clone()));
        }
        Ok(stage)
    }
}
