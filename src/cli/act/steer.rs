//! The verbs about an existing rollout, and how they find it.

use anyhow::{Context, bail};
use clap::Args;
use jiff::Timestamp;

use super::{Common, Proposal, upgrade::Part};
use crate::{
    api::{
        ActionSpec, GateState, Reason, RolloutRef, RolloutStatus, SequenceStatus, StageRef, StageStatus, UpgradeType,
        Version,
    },
    cli::{
        output::{count, safe, span},
        status::{is_mandatory, title},
    },
    text::{self, list},
};

#[derive(Debug, Args)]
struct Choice {
    /// The rollout's id [default: the only one that fits]
    #[arg(long, value_name = "ID", conflicts_with_all = ["kind", "version"])]
    rollout: Option<String>,

    /// Only a rollout of this type fits
    #[arg(long = "type", value_name = "TYPE", ignore_case = true)]
    kind: Option<Part>,

    /// Only a rollout whose version matches fits, such as 1.35
    #[arg(long, value_parser = |text: &str| Version::parse(text).ok_or("must be a version, such as 1.35 or 1.35.6-gke.1000"))]
    version: Option<Version>,
}

#[derive(Debug, Args)]
pub struct Rollouts {
    #[command(flatten)]
    choice: Choice,

    /// Act on every rollout that fits
    #[arg(long, conflicts_with = "rollout")]
    all: bool,

    #[command(flatten)]
    pub(super) common: Common,
}

#[derive(Debug, Args)]
pub struct Stage {
    #[command(flatten)]
    choice: Choice,

    /// The stage's number or name [default: the one that the rollout is on]
    #[arg(long)]
    stage: Option<String>,

    #[command(flatten)]
    pub(super) common: Common,
}

/// "rollout r1 (Nodes 1.35.6-gke.1000)".
pub fn describe(rollout: &RolloutStatus) -> String {
    let about = if rollout.version.is_empty() { "not in status".into() } else { title(rollout).to_lowercase() };
    format!("rollout {} ({about})", rollout.id)
}

fn stage_title(stage: &StageStatus) -> String {
    format!("stage {}", text::stage_title(stage.number, stage.name.as_deref()))
}

impl Choice {
    fn matches(&self, rollout: &RolloutStatus) -> bool {
        let has_version = |wanted| Version::parse(&rollout.version).is_some_and(|its| its.matches(wanted));
        self.kind.is_none_or(|kind| UpgradeType::from(kind).to_string() == rollout.kind)
            && self.version.as_ref().is_none_or(has_version)
    }

    /// `need` completes "No rollout ...". `all` is `None` for a verb that has no `--all`.
    fn find(
        &self,
        status: &SequenceStatus,
        (need, fits): (&str, impl Fn(&RolloutStatus) -> bool),
        all: Option<bool>,
    ) -> anyhow::Result<Vec<RolloutStatus>> {
        if let Some(id) = &self.rollout {
            // Status may be minutes behind Hub, so the operator judges an id that it does not have.
            return Ok(vec![
                status.rollout(id).cloned().unwrap_or(RolloutStatus { id: id.clone(), ..RolloutStatus::default() }),
            ]);
        }
        let live = || status.rollouts.iter().filter(|rollout| rollout.is_live());
        let found: Vec<_> = live().filter(|rollout| self.matches(rollout) && fits(rollout)).cloned().collect();
        match found.len() {
            0 if live().next().is_none() => bail!("no rollout is active"),
            0 => {
                let such = if self.kind.is_some() || self.version.is_some() { "such " } else { "" };
                bail!("no {such}rollout {need}. The active ones:{}", menu(live()))
            }
            2.. if all != Some(true) => {
                let or_all = if all.is_some() { ", or take --all" } else { "" };
                bail!(
                    "{} rollouts fit. Choose with --rollout, --type or --version{or_all}:{}",
                    found.len(),
                    menu(found.iter())
                )
            }
            _ => Ok(found),
        }
    }
}

fn menu<'a>(rollouts: impl Iterator<Item = &'a RolloutStatus>) -> String {
    let line = |rollout: &RolloutStatus| {
        let facts = [rollout.current_stage().map(stage_title), is_mandatory(rollout).then(|| "mandatory".into())];
        let facts = facts.into_iter().flatten().chain(rollout.holds.iter().map(|hold| hold.message.clone()));
        format!("\n{}", safe(format!("- {}: {}", describe(rollout), list(facts))))
    };
    rollouts.map(line).collect()
}

/// What leaving its stage does to a rollout that is queued behind.
pub fn moves_up(behind: &RolloutStatus) -> String {
    let despite = if is_held(behind) { ", although it is held" } else { "" };
    format!("Once its stage is free, {} MOVES UP{despite}.", describe(behind))
}

fn is_held(rollout: &RolloutStatus) -> bool {
    rollout.holds.iter().any(|hold| hold.reason != Reason::PausedByGKE)
}

/// For a verb that only lets a rollout take its course, which surprises no one unless it breaks a hold.
fn broken_holds(status: &SequenceStatus, rollout: &RolloutStatus) -> Vec<String> {
    status.queued_behind(&rollout.id).into_iter().filter(|behind| is_held(behind)).map(moves_up).collect()
}

impl Rollouts {
    fn takes(&self, rollout: &RolloutStatus) -> bool {
        self.all && self.choice.matches(rollout) && !is_mandatory(rollout)
    }

    fn each(
        &self,
        status: &SequenceStatus,
        fit: (&str, impl Fn(&RolloutStatus) -> bool),
        propose: impl Fn(&RolloutStatus, Option<RolloutRef>) -> (ActionSpec, Vec<String>),
    ) -> anyhow::Result<Vec<Proposal>> {
        let mut rollouts = self.choice.find(status, fit, Some(self.all))?;
        // The operator begins each action as it appears, and a cancel frees a stage for the rollout behind.
        rollouts.sort_by_key(|it| (it.current_stage().map(|stage| stage.number), it.waits_for.is_empty()));
        let proposals =
            rollouts.iter().map(|rollout| propose(rollout, Some(RolloutRef { rollout: rollout.id.clone() })));
        Ok(proposals.map(|(spec, consequences)| Proposal { spec, consequences }).collect())
    }

    pub(super) fn pause(&self, status: &SequenceStatus) -> anyhow::Result<Vec<Proposal>> {
        self.each(status, ("can be paused", |rollout| !is_mandatory(rollout)), |rollout, pause| {
            (ActionSpec { pause, ..ActionSpec::default() }, vec![format!("Pause {}.", describe(rollout))])
        })
    }

    pub(super) fn resume(&self, status: &SequenceStatus) -> anyhow::Result<Vec<Proposal>> {
        let liftable = |rollout: &RolloutStatus| {
            status.has_failed_check(rollout) || rollout.holds.iter().any(|hold| hold.reason == Reason::PausedByUser)
        };
        self.each(status, ("has a hold that resume lifts", liftable), |rollout, resume| {
            let said = [vec![format!("Resume {}.", describe(rollout))], broken_holds(status, rollout)].concat();
            (ActionSpec { resume, ..ActionSpec::default() }, said)
        })
    }

    pub(super) fn cancel(&self, status: &SequenceStatus) -> anyhow::Result<Vec<Proposal>> {
        self.each(status, ("can be cancelled", |rollout| !is_mandatory(rollout)), |rollout, cancel| {
            let mut said = vec![format!("Cancel {}.", describe(rollout))];
            if let Some(stage) = rollout.current_stage() {
                let counts = || rollout.stages.iter().filter_map(|stage| stage.clusters);
                let [done, total] = [
                    counts().map(|it| i64::from(it.succeeded)).sum::<i64>(),
                    counts().map(|it| i64::from(it.total)).sum(),
                ];
                said.push(format!(
                    "It is on {}, and has upgraded {done} of {}.",
                    stage_title(stage),
                    count(total, "cluster")
                ));
            }
            said.extend(
                status.queued_behind(&rollout.id).into_iter().filter(|behind| !self.takes(behind)).map(moves_up),
            );
            said.push("Upgraded clusters stay upgraded. Only a new rollout takes the version further.".into());
            (ActionSpec { cancel, ..ActionSpec::default() }, said)
        })
    }
}

impl Stage {
    fn of<'a>(&self, rollout: &'a RolloutStatus) -> Option<&'a StageStatus> {
        let Some(given) = &self.stage else { return rollout.current_stage() };
        let by_number = rollout.stages.iter().find(|stage| stage.number.to_string() == *given);
        by_number.or(rollout.stages.iter().find(|stage| stage.name.as_ref() == Some(given)))
    }

    fn find(
        &self,
        status: &SequenceStatus,
        fit: (&str, impl Fn(&RolloutStatus) -> bool),
    ) -> anyhow::Result<(RolloutStatus, StageStatus)> {
        let rollout = self.choice.find(status, fit, None)?.remove(0);
        let unlisted = || Some(StageStatus { number: self.stage.as_ref()?.parse().ok()?, ..StageStatus::default() });
        let stage = self.of(&rollout).cloned().or_else(unlisted);
        let stage = stage.with_context(|| {
            format!("status shows no such stage of rollout {}; give its number with --stage", rollout.id)
        })?;
        Ok((rollout, stage))
    }

    /// A later stage must be named, so that running the command twice does not approve the next.
    pub(super) fn approve(&self, status: &SequenceStatus) -> anyhow::Result<Vec<Proposal>> {
        let need = match &self.stage {
            Some(stage) => format!("needs approval for stage {stage}"),
            None => "needs approval for the stage that it is on (--stage approves a later one)".into(),
        };
        let waits = |rollout: &RolloutStatus| {
            self.of(rollout).and_then(|stage| stage.gate.as_ref()).is_some_and(|gate| gate.needs_approval)
        };
        let (rollout, stage) = self.find(status, (&need, waits))?;
        let approve = Some(StageRef { rollout: rollout.id.clone(), stage: stage.number });
        let mut consequences = vec![format!("Approve {} of {}.", stage_title(&stage), describe(&rollout))];
        consequences.extend(broken_holds(status, &rollout));
        Ok(vec![Proposal { spec: ActionSpec { approve, ..ActionSpec::default() }, consequences }])
    }

    pub(super) fn force_complete(&self, status: &SequenceStatus) -> anyhow::Result<Vec<Proposal>> {
        let fits = |rollout: &RolloutStatus| {
            let on_it = self.of(rollout).is_some_and(|stage| Some(stage) == rollout.current_stage());
            on_it && (rollout.state != "PAUSED" || status.only_its_gate_holds(rollout))
        };
        let (rollout, stage) = self.find(status, ("is upgrading, soaking or held by a gate on that stage", fits))?;
        let mut said = vec![format!("Complete {} of {} now.", stage_title(&stage), describe(&rollout))];
        let dropped = stage.clusters.map(|it| it.total - it.succeeded - it.skipped);
        match dropped {
            Some(0) => {}
            Some(left) => said.push(format!("It drops {} that it has not upgraded.", count(left, "cluster"))),
            None => said.push("It drops the clusters that it has not upgraded.".into()),
        }
        if rollout.kind == UpgradeType::ControlPlane.to_string() && dropped != Some(0) {
            said.push("Nodes cannot pass their control plane, so a node rollout may wait for those clusters.".into());
        }
        match stage.soak_end_time.map(|end| span(Timestamp::now(), end)) {
            Some(Some(left)) => said.push(format!("It skips the last {left} of the soak.")),
            Some(None) => {}
            None => said.push("It skips the whole soak.".into()),
        }
        if let Some(gate) = stage.gate.as_ref().filter(|gate| gate.state != GateState::Open) {
            said.push(format!("It skips the gate, which is closed: {}.", gate.message));
        }
        if let Some(next) = rollout.stages.iter().find(|next| next.number > stage.number) {
            said.push(format!("The version goes on to {}, as soon as that is free.", stage_title(next)));
        }
        said.extend(status.queued_behind(&rollout.id).into_iter().map(moves_up));
        let force_complete_stage = Some(StageRef { rollout: rollout.id, stage: stage.number });
        Ok(vec![Proposal { spec: ActionSpec { force_complete_stage, ..ActionSpec::default() }, consequences: said }])
    }
}
