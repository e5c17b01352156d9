//! A forecast in words, for a terminal, a pull request or a script.

use kube::ResourceExt;
use serde::Serialize;

use super::{apply::Applied, gates};
use crate::{
    api::{ConditionType, Reason, RolloutSequence, Stage, UpgradeType, Version, records::Verb},
    cli::{
        act::moves_up,
        output::{BAD, BOLD, BUSY, DIM, GOOD, Page, WARN, count, paint, safe},
    },
    hub::{Mutation, Rollout},
    plan::{Effect, Forecast},
    text::{list, stage_title},
};

const NO_CLUSTER: &str = "With --no-cluster, the operator's records are unknown. The plan misses labels that would be \
    removed, gates and pauses that would go, and lowered minimums, and takes a project that Hub shows by number for another.";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub exit_code: u8,
    summary: String,
    sequences: Vec<Report>,
    notes: Vec<&'static str>,
}

#[derive(Serialize)]
pub struct Report {
    object: String,
    project: String,
    steps: Vec<Step>,
    stalled: Vec<Stall>,
    /// What the spec asks for, and Hub would still not have.
    pending: Vec<String>,
    /// Gates that would ask for less, or for something else.
    gates: Vec<String>,
    notes: Vec<String>,
}

/// One write to Hub.
#[derive(Serialize)]
struct Step {
    verb: Verb,
    summary: String,
    details: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    starts: Option<Start>,
    cancels: Vec<String>,
}

#[derive(Serialize)]
struct Start {
    #[serde(rename = "type")]
    kind: UpgradeType,
    version: String,
    force: bool,
}

#[derive(Serialize)]
struct Stall {
    /// Absent when it is the sequence that would be stalled.
    #[serde(skip_serializing_if = "Option::is_none")]
    action: Option<String>,
    reason: Reason,
    message: String,
}

pub fn title(object: &RolloutSequence) -> String {
    format!("{}/{}", object.namespace().unwrap_or_default(), object.name_any())
}

impl Report {
    pub fn new(applied: &Applied, forecast: &Forecast) -> Self {
        let object = &applied.object;
        let steps: Vec<_> = forecast.effects.iter().map(|effect| Step::new(effect, object, forecast)).collect();
        let new_actions = forecast.actions.iter().filter(|action| applied.new_actions.contains(&action.name_any()));
        let (mut stalled, mut notes) = (Vec::new(), Vec::new());
        if let Some(found) = forecast.status.condition(ConditionType::Stalled).filter(|found| found.is_true()) {
            stalled.push(Stall { action: None, reason: found.reason, message: found.message.clone() });
        }
        for action in new_actions {
            let Some(found) = action.status.iter().flat_map(|status| &status.conditions).find(|it| it.is_true()) else {
                continue;
            };
            let (name, message) = (action.name_any(), found.message.clone());
            match found.kind {
                ConditionType::Ready => notes.push(format!("Action {name} would end with: {message}")),
                _ => stalled.push(Stall { action: Some(name), reason: found.reason, message }),
            }
        }
        if steps.is_empty() && stalled.is_empty() && !applied.changed.is_empty() {
            notes.push(format!("The spec changes in {}, which needs no write to Hub now.", list(&applied.changed)));
        }
        if !applied.kept.is_empty() {
            notes.push(format!(
                "Set by hand and not by the manifest, so `kubectl apply` leaves it: {}.",
                list(&applied.kept)
            ));
        }
        notes.extend(object.spec.stages.iter().enumerate().filter_map(gates::explain));
        let gates = gates::loosened(object, &forecast.status);
        let pending = forecast.status.pending_changes.clone();
        Self { object: title(object), project: object.spec.project.clone(), steps, stalled, pending, gates, notes }
    }
}

impl Step {
    fn new(Effect { write, changes, cancelled }: &Effect, object: &RolloutSequence, forecast: &Forecast) -> Self {
        let (mut summary, mut details, mut starts) = (write.summary.clone(), changes.clone(), None);
        match &write.mutation {
            Mutation::Create(_) => details.extend(object.spec.stages.iter().enumerate().map(describe_stage)),
            Mutation::Update { .. } => summary = "update the sequence".into(),
            Mutation::Upgrade(request) => {
                let (kind, version) = (request.upgrade_type, request.version.clone());
                if Version::parse(&version).is_some_and(|version| !version.is_exact()) {
                    details.push(format!("{version} becomes the highest such version that GKE offers"));
                }
                starts = Some(Start { kind, version, force: request.force });
            }
            Mutation::Cancel { rollout } | Mutation::ForceCompleteStage { rollout, .. } => {
                let stays = |id: &String| forecast.effects.iter().all(|effect| !effect.write.cancels.contains(id));
                let queue = object.status.iter().flat_map(|status| status.queued_behind(rollout));
                details.extend(queue.filter(|behind| stays(&behind.id)).map(moves_up));
            }
            _ => {}
        }
        details.extend(cancelled.iter().filter(|_| write.verb != Verb::Cancel).map(describe_cancelled));
        Self { verb: write.verb, summary, details, starts, cancels: write.cancels.clone() }
    }

    fn is_drastic(&self) -> bool {
        self.starts.is_some() || !self.cancels.is_empty()
    }
}

fn describe_stage((index, stage): (usize, &Stage)) -> String {
    let selector =
        stage.cluster_selector.as_ref().map(|it| format!(" where {}", it.label_selector)).unwrap_or_default();
    format!(
        "stage {}: {}{selector}, soak {}",
        stage_title(index + 1, stage.name.as_deref()),
        list(&stage.fleet_projects),
        stage.soak_duration
    )
}

fn describe_cancelled(rollout: &Rollout) -> String {
    let kind = rollout.kind().map(|kind| format!("{} ", kind.noun())).unwrap_or_default();
    let stage =
        rollout.current_stage().map(|stage| format!(", now on stage {}", stage.stage_number)).unwrap_or_default();
    format!("CANCELS {kind}rollout {} of {}{stage}", rollout.id(), rollout.version_upgrade.desired_version)
}

impl Stall {
    fn heading(&self) -> String {
        match &self.action {
            Some(action) => format!("Action {action} would not be carried out ({}):", self.reason),
            None => format!("It would be Stalled ({}):", self.reason),
        }
    }
}

impl Summary {
    pub fn new(sequences: Vec<Report>, no_cluster: bool) -> Self {
        let steps = || sequences.iter().flat_map(|report| &report.steps);
        let starts = steps().filter(|step| step.starts.is_some()).count();
        let cancels = steps().map(|step| step.cancels.len()).sum();
        let stalls = sequences.iter().map(|report| report.stalled.len()).sum();
        let drastic = [("start", starts, "rollout"), ("cancel", cancels, "rollout"), ("stall", stalls, "object")];
        let drastic = drastic.iter().filter(|(_, number, _)| *number > 0);
        let drastic: Vec<_> = drastic.map(|(verb, number, noun)| format!("{verb} {}", count(number, noun))).collect();
        let (exit_code, mut summary) = match steps().count() {
            _ if !drastic.is_empty() => (3, format!("Applying this would {}.", drastic.join(" and "))),
            0 => (0, "No change on Hub.".into()),
            writes => (
                2,
                format!("Applying this would make {} to Hub, and start and cancel nothing.", count(writes, "write")),
            ),
        };
        let gates: usize = sequences.iter().map(|report| report.gates.len()).sum();
        if gates > 0 {
            summary += &format!(" It removes or changes {}.", count(gates, "gate"));
        }
        Self { exit_code, summary, sequences, notes: no_cluster.then_some(NO_CLUSTER).into_iter().collect() }
    }

    pub fn page(&self) -> Page {
        let mut page = Page::default();
        for report in &self.sequences {
            page.gap();
            page.line(&format!("{}  {}", paint(BOLD, &report.object), paint(DIM, format!("in {}", report.project))));
            if report.steps.is_empty() && report.stalled.is_empty() {
                page.hang("  ", "Hub matches it.");
            }
            for (index, step) in report.steps.iter().enumerate() {
                page.hang(
                    &format!("  {}. ", index + 1),
                    &paint(if step.is_drastic() { WARN } else { BUSY }, &step.summary),
                );
                step.details.iter().for_each(|detail| page.hang("     - ", &safe(detail)));
            }
            for stall in &report.stalled {
                page.hang("  ", &format!("{} {}", paint(BAD, stall.heading()), safe(&stall.message)));
            }
            report.gates.iter().for_each(|change| page.hang("  ", &paint(WARN, change)));
            report.pending.iter().for_each(|change| page.hang("  Not done: ", &safe(change)));
            report.notes.iter().for_each(|note| page.hang("  Note: ", &safe(note)));
        }
        page.gap();
        self.notes.iter().for_each(|note| page.hang("Note: ", note));
        page.line(&paint(if self.exit_code == 3 { WARN } else { GOOD }.bold(), &self.summary));
        page
    }

    pub fn markdown(&self) -> String {
        let mut blocks = vec![format!("### rollseq: {}", self.summary)];
        for report in &self.sequences {
            blocks.push(format!("#### {} in {}", escape(&report.object), escape(&report.project)));
            if report.steps.is_empty() && report.stalled.is_empty() {
                blocks.push("Hub matches it.".into());
            }
            let steps = report.steps.iter().enumerate().map(|(index, step)| {
                let details: String = step.details.iter().map(|detail| format!("\n    - {}", escape(detail))).collect();
                let strong = if step.is_drastic() { "**" } else { "" };
                format!("{}. {strong}{}{strong}{details}", index + 1, escape(&step.summary))
            });
            blocks.push(steps.collect::<Vec<_>>().join("\n"));
            blocks.extend(
                report
                    .stalled
                    .iter()
                    .map(|stall| format!("**{}** {}", escape(&stall.heading()), escape(&stall.message))),
            );
            blocks.extend(report.gates.iter().map(|change| format!("**{}**", escape(change))));
            blocks.extend(report.pending.iter().map(|change| format!("Not done: {}", escape(change))));
            blocks.extend(report.notes.iter().map(|note| format!("> {}", escape(note))));
        }
        blocks.extend(self.notes.iter().map(|note| format!("> {note}")));
        blocks.retain(|block| !block.is_empty());
        blocks.join("\n\n") + "\n"
    }
}

/// Text that stays text in a comment. A backslash stops Markdown and HTML, but a forge still turns
/// mentions, references and addresses into links, so words that could be one become code.
fn escape(text: &str) -> String {
    let word = |word: &str| {
        if word.contains(['@', '#']) || word.contains("://") || word.to_lowercase().contains("www.") {
            return format!("`{}`", word.replace('`', "'"));
        }
        word.chars().flat_map(|c| ["\\`*_[]<>&|~!$".contains(c).then_some('\\'), Some(c)]).flatten().collect()
    };
    safe(text).split(' ').map(word).collect::<Vec<_>>().join(" ")
}
