//! `upgrade`: the emergency path, and the way to retry.

use clap::{Args, ValueEnum};

use super::{Common, Proposal, steer::describe};
use crate::{
    api::{ActionSpec, RolloutSequence, SequenceStatus, UpgradeAction, UpgradeType, Version},
    cli::status::is_mandatory,
};

/// [`UpgradeType`], as a flag spells it.
#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Part {
    #[value(alias = "CONTROL_PLANE")]
    ControlPlane,
    #[value(alias = "nodes")]
    Node,
}

impl From<Part> for UpgradeType {
    fn from(part: Part) -> Self {
        match part {
            Part::ControlPlane => Self::ControlPlane,
            Part::Node => Self::Node,
        }
    }
}

#[derive(Debug, Args)]
pub struct Flags {
    /// What to upgrade
    #[arg(long = "type", value_name = "TYPE", ignore_case = true)]
    kind: Part,

    /// An exact version, such as 1.34.9-gke.2100
    #[arg(long, value_parser = |text: &str| Version::parse(text).filter(Version::is_exact).ok_or("must be exact, such as 1.34.9-gke.2100"))]
    version: Version,

    /// The cancelled rollout of this type and version that this one replaces
    #[arg(long, value_name = "ID")]
    retry_of: Option<String>,

    /// Upgrade only the clusters that are on this minor version already
    #[arg(long)]
    patch_only: bool,

    /// Go ahead of other rollouts: Hub cancels the one on stage 1, and pauses others in the way
    #[arg(long)]
    prioritized: bool,

    /// Upgrade outside maintenance windows, and during exclusions
    #[arg(long)]
    ignore_maintenance_policies: bool,

    /// Upgrade regardless of the clusters' disruption budgets
    #[arg(long)]
    ignore_cluster_disruption_budgets: bool,

    /// Exempt this rollout from pauseRollouts and from gates, but not from blockedVersions
    #[arg(long)]
    bypass_holds: bool,

    /// The soak of every stage, for this rollout, such as 1h
    #[arg(long, value_name = "DURATION", conflicts_with = "stage_soak_duration")]
    soak_duration: Option<String>,

    /// The soak of one stage, for this rollout, such as 1=10m; may be repeated
    #[arg(long, value_name = "STAGE=DURATION", value_delimiter = ',', value_parser = stage_soak)]
    stage_soak_duration: Vec<(String, String)>,

    #[command(flatten)]
    pub(super) common: Common,
}

fn stage_soak(text: &str) -> Result<(String, String), &'static str> {
    let (stage, soak) = text.split_once('=').ok_or("must be a stage's number and a duration, such as 1=10m")?;
    Ok((stage.to_owned(), soak.to_owned()))
}

impl Flags {
    pub(super) fn propose(&self, object: &RolloutSequence, status: &SequenceStatus) -> Proposal {
        let upgrade = UpgradeAction {
            kind: self.kind.into(),
            version: self.version.to_string(),
            retry_of: self.retry_of.clone(),
            patch_only: self.patch_only,
            prioritized: self.prioritized,
            ignore_maintenance_policies: self.ignore_maintenance_policies,
            ignore_cluster_disruption_budgets: self.ignore_cluster_disruption_budgets,
            bypass_holds: self.bypass_holds,
            soak_duration: self.soak_duration.clone(),
            stage_soak_durations: self.stage_soak_duration.iter().cloned().collect(),
        };
        let scope = if self.patch_only { "the clusters on that minor version" } else { "every stage" };
        let mut said = vec![format!("Start a {} rollout of {}, for {scope}.", upgrade.kind.noun(), self.version)];
        said.extend(self.displaced(status));
        let remarks = [
            (self.prioritized, "Other rollouts in its way are paused."),
            (self.ignore_maintenance_policies, "It ignores maintenance windows and exclusions."),
            (self.ignore_cluster_disruption_budgets, "It ignores the clusters' disruption budgets."),
            (self.bypass_holds, "It skips every gate, and pauseRollouts."),
            (
                !self.bypass_holds && object.spec.pause_rollouts,
                "pauseRollouts will pause it, unless you add --bypass-holds.",
            ),
        ];
        said.extend(remarks.iter().filter(|(applies, _)| *applies).map(|(_, remark)| (*remark).to_owned()));
        said.extend(
            upgrade.soak_duration.iter().map(|soak| format!("Each stage soaks for {soak}, in place of its own soak.")),
        );
        let soaks = upgrade.stage_soak_durations.iter();
        said.extend(soaks.map(|(stage, soak)| format!("Stage {stage} soaks for {soak}, in place of its own soak.")));
        Proposal { spec: ActionSpec { upgrade: Some(upgrade), ..ActionSpec::default() }, consequences: said }
    }

    /// Rule 4, as far as status shows. The operator decides on a fresh read.
    fn displaced(&self, status: &SequenceStatus) -> Vec<String> {
        let kind = UpgradeType::from(self.kind).to_string();
        let rivals = status.rollouts.iter().filter(|rollout| rollout.is_live() && rollout.kind == kind);
        let occupants = rivals.filter(|rollout| rollout.current_stage().is_none_or(|stage| stage.number <= 1));
        let fate = |rollout: &crate::api::RolloutStatus| {
            let (name, version) = (describe(rollout), Version::parse(&rollout.version));
            if version.as_ref() == Some(&self.version) {
                format!("It starts none while {name} exists.")
            } else if is_mandatory(rollout) || rollout.prioritized || rollout.intent.as_deref() == Some("PARTIAL_PATCH")
            {
                format!("It waits until {name} leaves stage 1.")
            } else if self.prioritized || version.is_some_and(|version| version < self.version) {
                let stalls = self.patch_only && status.records.witnesses.values().any(|it| it.id == rollout.id);
                let then = if stalls { " A minimum needs that one, so the sequence is then Stalled." } else { "" };
                format!("It CANCELS {name}, which is on stage 1.{then}")
            } else {
                format!("It is refused while {name} is on stage 1, unless you add --prioritized.")
            }
        };
        occupants.map(fate).collect()
    }
}
