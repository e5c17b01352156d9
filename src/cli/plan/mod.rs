//! `plan`: what the operator would do, were these manifests applied.

mod apply;
mod gates;
mod report;

use std::{collections::BTreeMap, process::ExitCode};

use anyhow::{Context, bail};
use clap::{Args, ValueEnum};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use kube::ResourceExt;

use self::{
    apply::{Applied, Subject},
    report::Report,
};
use super::{
    cluster::{Cluster, Connection},
    google::{HubFlags, cannot_read},
    lint::{Grants, OperatorFlags},
    manifest::{Files, Schemas},
    output::{self, Format},
};
use crate::{
    api::{
        ConditionType, OWNER_LABEL, Reason, RolloutSequence,
        duration::MINUTE,
        records::{Verb, WriteState},
    },
    controller::observe,
    hub::{Hub, Identity},
    plan::{self, Forecast, Grant, Input, Memory, Observed, Read, Settings, owner_mark},
    text::last_segment,
};

pub const EXIT_CODES: &str = "Exit codes:
  0  No change
  2  Changes that start and cancel nothing
  3  A rollout would start or be cancelled, or an object would be Stalled
  1  An error";

const AT_ONCE: usize = 16;

#[derive(Debug, Args)]
pub struct Flags {
    #[command(flatten)]
    files: Files,

    /// Read no Kubernetes cluster, and plan as if the objects had no status yet
    #[arg(long)]
    no_cluster: bool,

    /// The operator's --instance, which is part of the owner label on Hub
    #[arg(long, env = "ROLLSEQ_INSTANCE", value_name = "NAME", default_value = "default")]
    instance: String,

    #[command(flatten)]
    operator: OperatorFlags,

    #[command(flatten)]
    hub: HubFlags,

    /// Print Markdown for a pull request, or data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Style>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Style {
    Markdown,
    Json,
    Yaml,
}

struct Planner {
    cluster: Option<Cluster>,
    google: Identity,
    schemas: Schemas,
    grants: Option<Grants>,
    settings: Settings,
}

/// A subject, with what Kubernetes and Hub have of it.
struct Case {
    applied: Applied,
    observed: Observed,
    neighbour: Option<String>,
}

pub async fn run(flags: &Flags, connection: &Connection) -> anyhow::Result<ExitCode> {
    let schemas = Schemas::new()?;
    let objects = apply::admit(&flags.files, &schemas)?;
    let cluster = if flags.no_cluster { None } else { Some(connection.connect().await.map_err(apply::or_no_cluster)?) };
    let default_namespace = cluster.as_ref().map(|cluster| cluster.namespace.as_str());
    let subjects = apply::subjects(objects, connection.namespace.as_deref(), default_namespace)?;
    // The intervals only time the operator's next look, which a forecast does not wait for.
    let settings =
        Settings { instance: flags.instance.clone(), resync: MINUTE * 5, poll: MINUTE / 2, settle: MINUTE * 10 };
    let planner = Planner { cluster, google: flags.hub.connect()?, schemas, grants: flags.operator.load()?, settings };

    let cases: Vec<_> =
        stream::iter(subjects).map(|subject| planner.read(subject)).buffered(AT_ONCE).try_collect().await?;
    let mut created = BTreeMap::new();
    let mut reports = Vec::new();
    for mut case in cases {
        let object = &case.applied.object;
        let (project, id, title) = (object.spec.project.clone(), object.sequence_id(), report::title(object));
        case.neighbour = case.neighbour.or(created.get(&project).cloned());
        let forecast = planner.forecast(&mut case).await.context(title)?;
        if forecast.effects.iter().any(|effect| effect.write.verb == Verb::Create) {
            created.insert(project, format!("{id}, from an earlier manifest"));
        }
        reports.push(Report::new(&case.applied, &forecast));
    }
    let summary = report::Summary::new(reports, flags.no_cluster);
    output::print(&match flags.output {
        None => summary.page().text(),
        Some(Style::Markdown) => summary.markdown(),
        Some(Style::Json) => Format::Json.render(&summary)?,
        Some(Style::Yaml) => Format::Yaml.render(&summary)?,
    })?;
    Ok(summary.exit_code.into())
}

impl Planner {
    /// Reads Kubernetes and Hub side by side.
    async fn read(&self, subject: Subject) -> anyhow::Result<Case> {
        let mut observed = Observed::default();
        let early = async {
            if let Some((object, _)) = &subject.sequence {
                observe(&self.google, object, vec![Read::Hub { operations: Vec::new() }], &mut observed).await;
            }
            Ok(())
        };
        let (live, ()) = tokio::try_join!(subject.live(self.cluster.as_ref()), early)?;
        let applied = subject.apply(live, &self.schemas)?;
        let object = &applied.object;
        let writes = object.status.iter().flat_map(|status| &status.records.writes);
        // The planner will want those writes' operations with its read.
        if writes.into_iter().any(|write| write.state == WriteState::Accepted) {
            observed.hub = None;
        }
        let mut neighbour = None;
        if !matches!(&observed.hub, Some(Ok(snapshot)) if snapshot.sequence.is_some()) {
            let project = &object.spec.project;
            let sequences = Hub { transport: &self.google, project }.sequences().await;
            let sequences = sequences.map_err(|error| cannot_read(project, &error))?;
            let mut ids = sequences.iter().map(|sequence| last_segment(&sequence.name).to_owned());
            neighbour = ids.find(|id| *id != object.sequence_id());
        }
        Ok(Case { applied, observed, neighbour })
    }

    async fn forecast(&self, case: &mut Case) -> anyhow::Result<Forecast> {
        let Case { applied: Applied { object, actions, .. }, observed, neighbour } = case;
        self.check_instance(object)?;
        let (grant, memory) = (self.grant(object), Memory::default());
        let forecast = loop {
            let errors = [
                observed.hub.as_ref().map(|read| read.as_ref().err()),
                observed.operations.as_ref().map(|read| read.as_ref().err()),
            ];
            if let Some(error) = errors.into_iter().flatten().flatten().next() {
                return Err(cannot_read(&object.spec.project, error));
            }
            let (settings, grant, now) = (&self.settings, grant.as_ref(), Timestamp::now());
            let input = Input { object, actions, settings, grant, observed, memory: &memory, now, jitter: 0.0 };
            match plan::forecast(&input, neighbour.as_deref()) {
                Ok(forecast) => break forecast,
                Err(reads) => observe(&self.google, object, reads, observed).await,
            }
        };
        if let Some(busy) = forecast.status.condition(ConditionType::Reconciling).filter(|busy| busy.is_true()) {
            bail!(
                "the outcome depends on a write that the operator has under way, so plan again when it is over. {}",
                busy.message
            );
        }
        Ok(forecast)
    }

    /// Under the wrong instance, the plan would be that of a stranger to the sequence.
    fn check_instance(&self, object: &RolloutSequence) -> anyhow::Result<()> {
        let owned = object.status.as_ref().filter(|status| status.records.owned);
        let mark = owned.and_then(|status| status.hub.as_ref()?.labels.get(OWNER_LABEL));
        let instance = &self.settings.instance;
        if mark.is_some_and(|mark| {
            *mark != owner_mark(instance, &object.namespace().unwrap_or_default(), &object.name_any())
        }) {
            bail!("its operator does not run with --instance {instance}; give plan the operator's own");
        }
        Ok(())
    }

    /// Without the configuration, a namespace may use whatever its status does not deny.
    fn grant(&self, object: &RolloutSequence) -> Option<Grant> {
        if let Some(grant) = &self.grants {
            return grant(&object.namespace().unwrap_or_default());
        }
        let status = object.status.as_ref();
        let stalled = status.and_then(|status| status.condition(ConditionType::Stalled));
        let in_force = status.into_iter().flat_map(|status| &status.records.stages).map(|stage| &stage.gate);
        let gates = object.spec.stages.iter().map(|stage| &stage.exit_gate).chain(in_force).flatten();
        let providers = gates.flat_map(|gate| &gate.checks).map(|check| check.provider.clone()).collect();
        stalled
            .is_none_or(|stalled| stalled.reason != Reason::NamespaceNotServed)
            .then_some(Grant { projects: None, providers })
    }
}
