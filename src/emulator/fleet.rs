//! Projects, their fleets and their clusters.

use std::{
    collections::{BTreeSet, VecDeque},
    sync::Arc,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    hub::Hub,
    operation::{Operation, Pending},
    reads::Lagging,
    rollout::{Component, Rollout},
    selector::Labels,
    sequence::{Sequence, is_dns_label},
    version::{Channel, Version},
    world::{ClusterSpec, ProjectSpec, starting_version},
};

/// The most projects, and the most clusters, that a Hub holds.
const MAX_DECLARED: u64 = 1_000_000;
const FIRST_MADE_UP_NUMBER: u64 = 900_000_000_000;

#[derive(Clone, Debug, Default)]
pub struct Project {
    pub id: String,
    pub number: u64,
    pub has_fleet: bool,
    /// Positions in [`Hub::clusters`].
    pub clusters: Vec<usize>,
    pub sequence: Option<Arc<Sequence>>,
    /// Oldest first, those of deleted sequences included.
    pub rollouts: Vec<Arc<Rollout>>,
    /// The host project whose sequence has this fleet.
    pub(super) sequenced_by: Option<usize>,
    pub(super) operations: VecDeque<Operation>,
    pub(super) pending: Vec<Pending>,
    pub(super) lagging_sequence: Lagging<Option<Arc<Sequence>>>,
    pub(super) lagging_rollouts: Lagging<Vec<Arc<Rollout>>>,
    pub(super) wake: Option<Timestamp>,
}

impl Project {
    pub fn has_running_operation(&self) -> bool {
        !self.pending.is_empty()
    }
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Cluster {
    pub name: String,
    /// A position in [`Hub::projects`].
    #[serde(skip)]
    pub project: usize,
    /// Shared by clusters that were declared together, so that a selector judges them once.
    #[serde(serialize_with = "Labels::serialize")]
    pub labels: Arc<Labels>,
    pub version: Version,
    pub node_version: Version,
    pub channel: Channel,
    pub trouble: Option<Trouble>,
}

impl Cluster {
    pub fn version_of(&self, component: Component) -> Version {
        match component {
            Component::ControlPlane => self.version,
            Component::Node => self.node_version,
        }
    }
}

/// Why a cluster does not upgrade.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Trouble {
    pub kind: TroubleKind,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum TroubleKind {
    Fail,
    Wait,
    /// A wait that `ignoreMaintenancePolicies` passes.
    Maintenance,
    /// A wait that `ignoreClusterDisruptionBudgets` passes.
    DisruptionBudget,
}

/// A change to one cluster, or to every cluster of a project.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ClusterChange {
    pub project: String,
    pub cluster: Option<String>,
    pub trouble: Option<Trouble>,
    /// Ends the trouble.
    #[serde(default)]
    pub heal: bool,
    pub labels: Option<Labels>,
    pub version: Option<Version>,
    pub node_version: Option<Version>,
}

fn expand(name: &str, count: Option<u32>) -> Vec<String> {
    match count {
        Some(count) => (1..=count).map(|n| format!("{name}-{n}")).collect(),
        None => vec![name.to_owned()],
    }
}

fn copies(count: Option<u32>) -> u64 {
    count.map_or(1, u64::from)
}

impl Hub {
    /// Adds projects, or clusters to projects that exist. An error changes nothing.
    pub fn add_projects(&mut self, specs: &[ProjectSpec]) -> Result<(), String> {
        self.check_size(specs)?;
        let mut seen = BTreeSet::new();
        for spec in specs {
            self.check_project(spec, &mut seen)?;
        }
        for spec in specs {
            for (id, offset) in expand(&spec.id, spec.count).into_iter().zip(0..) {
                let project =
                    self.find(&id).unwrap_or_else(|| self.add_project(&id, spec.number.map(|number| number + offset)));
                if let Some(clusters) = &spec.clusters {
                    self.add_clusters(project, clusters);
                }
            }
        }
        Ok(())
    }

    fn check_size(&self, specs: &[ProjectSpec]) -> Result<(), String> {
        let (mut projects, mut clusters) = (self.projects.len() as u64, self.clusters.len() as u64);
        for spec in specs {
            let each: u64 = spec.clusters.iter().flatten().map(|c| copies(c.count)).sum();
            projects += copies(spec.count);
            clusters = clusters.saturating_add(each.saturating_mul(copies(spec.count).max(1)));
        }
        if projects.max(clusters) > MAX_DECLARED {
            return Err(format!("a world has at most {MAX_DECLARED} projects and as many clusters"));
        }
        Ok(())
    }

    fn check_project(&self, spec: &ProjectSpec, seen: &mut BTreeSet<String>) -> Result<(), String> {
        let mut names = BTreeSet::new();
        for cluster in spec.clusters.iter().flatten() {
            for name in expand(&cluster.name, cluster.count) {
                if !is_dns_label(&name) {
                    return Err(format!("{name:?} is not a cluster name such as prod-1"));
                }
                if let Some(name) = names.replace(name) {
                    return Err(format!("cluster {name} is declared twice in {}", spec.id));
                }
            }
        }
        for (id, offset) in expand(&spec.id, spec.count).into_iter().zip(0..) {
            if !is_dns_label(&id) {
                return Err(format!("{id:?} is not a project id such as acme-prod"));
            }
            if !seen.insert(id.clone()) {
                return Err(format!("project {id} is declared twice"));
            }
            let existing = self.find(&id);
            if let Some(number) = spec.number.map(|number| number.saturating_add(offset)) {
                let text = number.to_string();
                if number >= FIRST_MADE_UP_NUMBER {
                    return Err(format!("the number of {id} must be below {FIRST_MADE_UP_NUMBER}"));
                }
                if self.find(&text) != existing || !seen.insert(text) {
                    return Err(format!("project {id} cannot have the number {number}"));
                }
            }
            let mut present = existing.iter().flat_map(|&p| &self.projects[p].clusters);
            if let Some(&cluster) = present.find(|&&c| names.contains(&self.clusters[c].name)) {
                let name = &self.clusters[cluster].name;
                return Err(format!("project {id} already has a cluster {name}"));
            }
        }
        Ok(())
    }

    fn add_project(&mut self, id: &str, number: Option<u64>) -> usize {
        let position = self.projects.len();
        let number = number.unwrap_or(FIRST_MADE_UP_NUMBER + position as u64);
        self.project_names.insert(id.to_owned(), position);
        self.project_names.insert(number.to_string(), position);
        self.projects.push(Project { id: id.into(), number, ..Project::default() });
        position
    }

    fn add_clusters(&mut self, project: usize, specs: &[ClusterSpec]) {
        self.projects[project].has_fleet = true;
        for spec in specs {
            let labels = Arc::new(spec.labels.clone());
            let version = spec.version.unwrap_or_else(starting_version);
            for name in expand(&spec.name, spec.count) {
                self.projects[project].clusters.push(self.clusters.len());
                self.clusters.push(Cluster {
                    name,
                    project,
                    labels: labels.clone(),
                    version,
                    node_version: spec.node_version.unwrap_or(version),
                    channel: spec.channel,
                    trouble: None,
                });
            }
        }
        self.fleet_changed(project);
    }

    pub fn change_clusters(&mut self, change: &ClusterChange) -> Result<(), String> {
        let project = self.require(&change.project)?;
        let labels = change.labels.clone().map(Arc::new);
        let mut found = false;
        for &position in &self.projects[project].clusters {
            let cluster = &mut self.clusters[position];
            if change.cluster.as_ref().is_some_and(|n| *n != cluster.name) {
                continue;
            }
            found = true;
            if change.heal || change.trouble.is_some() {
                cluster.trouble.clone_from(&change.trouble);
            }
            if let Some(labels) = &labels {
                cluster.labels = labels.clone();
            }
            cluster.version = change.version.unwrap_or(cluster.version);
            cluster.node_version = change.node_version.unwrap_or(cluster.node_version);
        }
        if !found {
            return Err(format!("project {} has no such cluster", change.project));
        }
        self.fleet_changed(project);
        Ok(())
    }

    /// Deletes a project's fleet, which puts its sequence in ERROR, or brings it back.
    pub fn set_fleet(&mut self, project: &str, exists: bool) -> Result<(), String> {
        let project = self.require(project)?;
        self.projects[project].has_fleet = exists;
        self.fleet_changed(project);
        Ok(())
    }

    fn fleet_changed(&mut self, project: usize) {
        if let Some(host) = self.projects[project].sequenced_by {
            self.assign_clusters(host);
            self.settle(host);
        }
    }
}
