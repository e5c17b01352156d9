//! `export`: a manifest that adopts a sequence, and changes nothing else.

use anyhow::{Context, bail, ensure};
use clap::Args;
use serde_json::json;

use super::{
    cluster::Connection,
    google::{HubFlags, cannot_read},
    manifest::Schemas,
    output::{self, Format},
};
use crate::{
    api::{
        AutoUpgradeConfig, ClusterSelector, OWNER_LABEL, RolloutCreationScope, RolloutSequence, SequenceSpec, Stage,
        bare_project, duration, validate,
    },
    hub::{self, Config, Hub, Selector},
    text::{last_segment, list},
};

#[derive(Debug, Args)]
pub struct Flags {
    /// The host project, which holds the sequence
    #[arg(long)]
    project: String,

    #[command(flatten)]
    hub: HubFlags,

    /// The manifest's format
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
}

pub async fn run(flags: &Flags, connection: &Connection) -> anyhow::Result<()> {
    let project = bare_project(&flags.project);
    let hub = Hub { transport: &flags.hub.connect()?, project };
    let sequences = hub.sequences().await.map_err(|error| cannot_read(project, &error))?;
    ensure!(!sequences.is_empty(), "project {project} has no rollout sequence; is it the host project?");
    let schemas = Schemas::new()?;
    let mut documents = Vec::new();
    for sequence in sequences {
        let id = last_segment(&sequence.name);
        let unfit = || format!("sequence {id} cannot be written as a manifest");
        let mut object = RolloutSequence::new(id, spec(project, &sequence.config).with_context(unfit)?);
        object.metadata.namespace.clone_from(&connection.namespace);
        let mut problems = schemas.check(&json!(object), None, &|_| None);
        problems.extend(validate(&object, None).err().unwrap_or_default());
        if !problems.is_empty() {
            bail!("{}: {}", unfit(), list(problems));
        }
        if let Some(owner) = sequence.config.labels.get(OWNER_LABEL) {
            output::remark(format!(
                "warning: rollseq manages {id} already ({OWNER_LABEL}={owner}), so no other object can adopt it. \
                 Hub does not know its minimums, stage names or gates, and a gated stage's soak includes failOpenAfter."
            ));
        }
        documents.push(flags.output.render(&object)?);
    }
    output::print(&documents.join(if flags.output == Format::Yaml { "---\n" } else { "" }))?;
    Ok(())
}

/// It has no minimum, so it starts nothing, and spells projects as Hub does.
fn spec(project: &str, config: &Config) -> anyhow::Result<SequenceSpec> {
    let mut labels = config.labels.clone();
    // Google's tools set the goog- ones. Left out, they stay on Hub.
    labels.retain(|key, _| key != OWNER_LABEL && !key.starts_with("goog-"));
    let upgrade_types = config.auto_upgrade_types().map(|types| serde_json::from_value(json!(types))).transpose();
    let upgrade_types = upgrade_types.context("it has an upgrade type that this release does not know")?;
    Ok(SequenceSpec {
        project: project.to_owned(),
        display_name: Some(config.display_name.clone()).filter(|name| !name.is_empty()),
        labels,
        stages: config.stages.iter().map(stage).collect::<Result<_, _>>()?,
        ignored_clusters_selector: selector(config.ignored_clusters_selector.as_ref()),
        auto_upgrade_config: upgrade_types.map(|upgrade_types| AutoUpgradeConfig {
            rollout_creation_scope: Some(RolloutCreationScope { upgrade_types }),
        }),
        adopt: true,
        ..SequenceSpec::default()
    })
}

fn stage(stage: &hub::Stage) -> anyhow::Result<Stage> {
    let soak = stage.soak_duration.0;
    ensure!(soak.subsec_nanos() == 0, "a soak of {soak:?} is not whole seconds; round it on Hub first");
    Ok(Stage {
        fleet_projects: stage.fleet_projects.clone(),
        cluster_selector: selector(stage.cluster_selector.as_ref()),
        soak_duration: duration::format(soak),
        ..Stage::default()
    })
}

fn selector(selector: Option<&Selector>) -> Option<ClusterSelector> {
    let text = selector?.label_selector.trim();
    (!text.is_empty()).then(|| ClusterSelector { label_selector: text.to_owned() })
}
