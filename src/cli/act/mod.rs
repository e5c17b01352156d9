//! A verb for each `RolloutAction`: create it, and wait for its outcome.

mod steer;
mod upgrade;

pub use steer::moves_up;

use std::{
    io::{self, IsTerminal, Write},
    time::{Duration, Instant},
};

use anyhow::{Context, anyhow, bail, ensure};
use clap::{Args, Subcommand};
use futures::future::join_all;
use jiff::Timestamp;
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use kube::{Api, ResourceExt, api::PostParams};

use super::{
    cluster::{Cluster, Connection, explain, object_name},
    output::{self, Format, Page, safe},
};
use crate::{
    api::{ActionSpec, ConditionType, RolloutAction, RolloutSequence, duration},
    text::list,
};

const POLL: Duration = Duration::from_millis(200);

#[derive(Debug, Subcommand)]
pub enum Verb {
    /// Hold a rollout until it is resumed
    Pause(steer::Rollouts),
    /// Lift a pause, or the hold of a failed check
    Resume(steer::Rollouts),
    /// End a rollout for good; upgraded clusters stay upgraded
    Cancel(steer::Rollouts),
    /// Give the approval that a stage's gate asks for
    Approve(steer::Stage),
    /// End the current stage now, skipping its remaining clusters, soak and gate
    ForceComplete(steer::Stage),
    /// Start a rollout of an exact version: the emergency path, and the way to retry
    Upgrade(upgrade::Flags),
}

#[derive(Debug, Args)]
struct Common {
    /// The RolloutSequence [default: the namespace's only one]
    #[arg(value_parser = object_name)]
    name: Option<String>,

    /// Why; it goes into the Event
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,

    /// Do not ask first
    #[arg(short, long)]
    yes: bool,

    /// Print the action, checked by the API server, and create nothing
    #[arg(long)]
    dry_run: bool,

    /// The operator does not begin the action later than this
    #[arg(long, value_name = "DURATION", default_value = "15m", value_parser = positive_duration)]
    expires_in: Duration,

    /// How long to wait for the outcome
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = positive_duration)]
    timeout: Duration,

    /// Create the action, and do not wait
    #[arg(long, conflicts_with = "timeout")]
    no_wait: bool,

    /// Print the action as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

fn positive_duration(text: &str) -> Result<Duration, &'static str> {
    let fits = |given: &Duration| !given.is_zero() && *given <= duration::DAY * 90;
    duration::parse(text).filter(fits).ok_or("must be a duration from 1s to 90d, such as 30s or 15m")
}

/// An action to create, less what every action has.
struct Proposal {
    spec: ActionSpec,
    /// What it does, then what that cancels or skips.
    consequences: Vec<String>,
}

impl Verb {
    /// Its name, its flags, and whether it asks first.
    fn parts(&self) -> (&'static str, &Common, bool) {
        match self {
            Self::Pause(flags) => ("pause", &flags.common, false),
            Self::Resume(flags) => ("resume", &flags.common, false),
            Self::Cancel(flags) => ("cancel", &flags.common, true),
            Self::Approve(flags) => ("approve", &flags.common, false),
            Self::ForceComplete(flags) => ("force-complete", &flags.common, true),
            Self::Upgrade(flags) => ("upgrade", &flags.common, true),
        }
    }

    fn propose(&self, object: &RolloutSequence) -> anyhow::Result<Vec<Proposal>> {
        let status = object.status.clone().unwrap_or_default();
        match self {
            Self::Pause(flags) => flags.pause(&status),
            Self::Resume(flags) => flags.resume(&status),
            Self::Cancel(flags) => flags.cancel(&status),
            Self::Approve(flags) => flags.approve(&status),
            Self::ForceComplete(flags) => flags.force_complete(&status),
            Self::Upgrade(flags) => Ok(vec![flags.propose(object, &status)]),
        }
    }
}

pub async fn run(verb: &Verb, connection: &Connection) -> anyhow::Result<()> {
    let (word, flags, asks) = verb.parts();
    let cluster = connection.connect().await?;
    let (object, caller) = tokio::try_join!(cluster.sequence(flags.name.as_deref()), caller(&cluster))?;
    let proposals = verb.propose(&object)?;
    let api = Api::<RolloutAction>::namespaced(cluster.client.clone(), &cluster.namespace);
    let create = async |proposal: &Proposal, dry_run| {
        let expires_at = Timestamp::from_second((Timestamp::now() + flags.expires_in).as_second())?;
        let spec = ActionSpec {
            sequence: object.name_any(),
            reason: flags.reason.clone(),
            requested_by: Some(caller.clone()),
            expires_at: Some(expires_at),
            ..proposal.spec.clone()
        };
        let mut action = RolloutAction::new("", spec);
        (action.metadata.name, action.metadata.generate_name) = (None, Some(format!("{}-{word}-", object.name_any())));
        let stored = api.create(&PostParams { dry_run, ..PostParams::default() }, &action).await.map_err(explain)?;
        anyhow::Ok(if dry_run { action } else { stored })
    };

    // A mistake or a missing permission shows before the question, and before the first of several.
    let mut drafts = Vec::new();
    let mut page = Page::default();
    for proposal in &proposals {
        drafts.push(create(proposal, true).await?);
        for (index, line) in proposal.consequences.iter().enumerate() {
            page.hang(if index == 0 { "" } else { "  - " }, &safe(line));
        }
    }
    page.print_to_stderr();
    if flags.dry_run {
        return print(&drafts, flags.output.unwrap_or(Format::Yaml));
    }
    if asks && !flags.yes {
        confirm(&format!("{}/{}", cluster.namespace, object.name_any()))?;
    }
    let mut actions = Vec::new();
    for proposal in &proposals {
        let action = create(proposal, false).await?;
        output::remark(format!("rolloutaction/{} created", action.name_any()));
        actions.push(action);
    }
    if !flags.no_wait {
        join_all(actions.iter_mut().map(|action| follow(&api, action, flags.timeout))).await;
    }
    conclude(&actions, flags)
}

/// The name that the admission policy expects in `requestedBy`.
async fn caller(cluster: &Cluster) -> anyhow::Result<String> {
    let reviews = Api::<SelfSubjectReview>::all(cluster.client.clone());
    let review = reviews.create(&PostParams::default(), &SelfSubjectReview::default()).await.map_err(explain)?;
    review.status.and_then(|status| status.user_info?.username).context("the API server did not say who you are")
}

fn confirm(sequence: &str) -> anyhow::Result<()> {
    ensure!(io::stdin().is_terminal(), "nothing was done: there is no terminal to ask on, so pass --yes");
    write!(io::stderr(), "Go ahead on {}? [y/N] ", safe(sequence))?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    ensure!(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"), "nothing was done");
    Ok(())
}

/// Reads the action until it has ended or the time is up, and says what it waits for meanwhile.
async fn follow(api: &Api<RolloutAction>, action: &mut RolloutAction, timeout: Duration) {
    let (deadline, mut said) = (Instant::now() + timeout, String::new());
    while action.outcome().is_none() && Instant::now() < deadline {
        tokio::time::sleep(POLL).await;
        let news = match api.get_opt(&action.name_any()).await {
            Ok(None) => return output::remark(format!("rolloutaction/{} was deleted", action.name_any())),
            Ok(Some(current)) => {
                *action = current;
                let conditions = action.status.iter().flat_map(|status| &status.conditions);
                let mut waits = conditions.filter(|it| it.kind == ConditionType::Reconciling && it.is_true());
                waits.next().map(|wait| wait.message.clone())
            }
            Err(error) => Some(explain(error).to_string()),
        };
        if let Some(news) = news.filter(|news| *news != said) {
            output::remark(&news);
            said = news;
        }
    }
}

fn conclude(actions: &[RolloutAction], flags: &Common) -> anyhow::Result<()> {
    if let Some(format) = flags.output {
        print(actions, format)?;
    }
    let mut failures = Vec::new();
    for action in actions.iter().filter(|_| !flags.no_wait) {
        let name = action.name_any();
        match action.outcome() {
            Some(outcome) if outcome.kind == ConditionType::Stalled => {
                failures.push(anyhow!("{name} was not carried out ({}): {}", outcome.reason, safe(&outcome.message)));
            }
            Some(outcome) if flags.output.is_none() => drop(output::print(&(safe(&outcome.message) + "\n"))?),
            Some(_) => {}
            None => {
                let prospect = if action.status.as_ref().is_none_or(|status| status.conditions.is_empty()) {
                    format!(
                        "the operator has not seen it, and may be down. It can begin until {}",
                        list(action.spec.expires_at)
                    )
                } else {
                    "the operator is still at work on it".into()
                };
                failures.push(anyhow!(
                    "{name} has no outcome yet, and may still take effect: {prospect}. See `kubectl get ract -n {} {name} -o wide`.",
                    action.namespace().unwrap_or_default(),
                ));
            }
        }
    }
    if !failures.is_empty() {
        bail!(failures.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"));
    }
    Ok(())
}

fn print(actions: &[RolloutAction], format: Format) -> anyhow::Result<()> {
    let render = |action: &RolloutAction| {
        let mut action = action.clone();
        action.metadata.managed_fields = None;
        format.render(&action)
    };
    let documents = actions.iter().map(render).collect::<Result<Vec<_>, _>>()?;
    output::print(&documents.join(if format == Format::Yaml { "---\n" } else { "" }))?;
    Ok(())
}
