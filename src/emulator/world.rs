//! What exists before the first request: the world file.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::{
    access::Identity,
    fault::Quota,
    selector::Labels,
    settings::{Switches, Timings},
    version::{Channel, Channels, Version},
};

/// A key that is left out keeps its value in the default world.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct World {
    pub projects: Vec<ProjectSpec>,
    pub channels: Channels,
    /// Clusters that run one of these report a high error rate.
    pub bad_versions: BTreeSet<Version>,
    /// Callers whose access is limited. Anyone else may do everything.
    pub identities: BTreeMap<String, Identity>,
    pub quota: Option<Quota>,
    pub timings: Timings,
    pub switches: Switches,
    /// How many requests, and how many effects, the journal keeps.
    pub journal_limit: usize,
    /// Whether the journal keeps the body of each reply.
    pub journal_replies: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProjectSpec {
    pub id: String,
    /// Made up when absent.
    pub number: Option<u64>,
    /// Declares `ID-1` to `ID-count` instead of `ID`.
    pub count: Option<u32>,
    /// Absent: the project has no fleet. Empty: its fleet has no clusters.
    pub clusters: Option<Vec<ClusterSpec>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ClusterSpec {
    pub name: String,
    /// Declares `NAME-1` to `NAME-count` instead of `NAME`.
    pub count: Option<u32>,
    #[serde(default)]
    pub labels: Labels,
    /// Of the control plane: 1.34.9-gke.2000 when absent.
    pub version: Option<Version>,
    /// That of the control plane when absent.
    pub node_version: Option<Version>,
    #[serde(default)]
    pub channel: Channel,
}

impl World {
    /// Reads a world file. Rules across entries are checked by [`super::Hub::new`].
    pub fn from_yaml(text: &str) -> Result<Self, String> {
        serde_saphyr::from_str::<Option<Self>>(text).map(Option::unwrap_or_default).map_err(|error| error.to_string())
    }
}

pub fn starting_version() -> Version {
    known("1.34.9-gke.2000")
}

fn known(version: &str) -> Version {
    version.parse().expect("a version in the source is valid")
}

impl Default for World {
    fn default() -> Self {
        let cluster = |name: &str, count, label: Option<&str>| ClusterSpec {
            name: name.to_owned(),
            count,
            labels: Labels::from_iter(label.map(|key| (key.to_owned(), "true".to_owned()))),
            ..ClusterSpec::default()
        };
        let project =
            |id: &str, number, clusters| ProjectSpec { id: id.to_owned(), number: Some(number), count: None, clusters };
        let dev = vec![cluster("dev", Some(2), None), cluster("dev-scratch", None, Some("ignored"))];
        let staging = vec![cluster("staging", Some(2), None)];
        let prod = vec![cluster("prod-canary", None, Some("canary")), cluster("prod", Some(3), None)];
        let offered =
            ["1.34.9-gke.2000", "1.34.9-gke.2100", "1.34.10-gke.1000", "1.35.2-gke.045000", "1.35.6-gke.1000"];
        Self {
            projects: vec![
                project("acme-rollouts", 100_000_000_001, None),
                project("acme-dev", 100_000_000_002, Some(dev)),
                project("acme-staging", 100_000_000_003, Some(staging)),
                project("acme-prod", 100_000_000_004, Some(prod)),
            ],
            channels: Channels::from([(Channel::Regular, offered.map(known).into())]),
            bad_versions: BTreeSet::new(),
            identities: BTreeMap::new(),
            quota: None,
            timings: Timings::default(),
            switches: Switches::default(),
            journal_limit: 100_000,
            journal_replies: false,
        }
    }
}
