//! A rollout's clusters, counted as they are parsed, so that thousands take no memory.

use std::{collections::BTreeMap, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};

use crate::{
    api::{ClusterCounts, ClusterProblem},
    text::clip,
};

const PROBLEMS_PER_STAGE: usize = 10;

/// By stage number.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClusterSummary(pub BTreeMap<i32, StageClusters>);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StageClusters {
    pub counts: ClusterCounts,
    /// Failures first, then by name, whatever order Hub used.
    pub problems: Vec<ClusterProblem>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Membership {
    stage_assignment: i32,
    targets: Vec<Target>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Target {
    state: String,
    reason: String,
}

impl Target {
    /// A cluster is in the state of its node pool that ranks first.
    fn rank(&self) -> u8 {
        match self.state.as_str() {
            "FAILED" => 0,
            "RUNNING" => 1,
            "SUCCEEDED" => 3,
            "SKIPPED" | "INELIGIBLE" | "REMOVED" => 4,
            _ => 2,
        }
    }
}

impl StageClusters {
    fn add(&mut self, membership: &str, targets: &[Target]) {
        let target = targets.iter().min_by_key(|target| (target.rank(), target.reason.is_empty()));
        let rank = target.map_or(2, Target::rank);
        let counts = &mut self.counts;
        counts.total += 1;
        *[&mut counts.failed, &mut counts.running, &mut counts.pending, &mut counts.succeeded, &mut counts.skipped]
            [usize::from(rank)] += 1;
        if let Some(target) = target.filter(|target| rank == 0 || rank == 2 && !target.reason.is_empty()) {
            // projects/P/locations/L/memberships/M
            let cluster = membership.split('/').skip(1).step_by(2).collect::<Vec<_>>().join("/");
            self.problems.push(ClusterProblem {
                cluster: clip(if cluster.is_empty() { membership } else { &cluster }, 120),
                state: clip(&target.state, 32),
                reason: clip(&target.reason, 160),
            });
            self.problems.sort_by(|a, b| (a.state != "FAILED", &a.cluster).cmp(&(b.state != "FAILED", &b.cluster)));
            self.problems.truncate(PROBLEMS_PER_STAGE);
        }
    }
}

impl<'de> Deserialize<'de> for ClusterSummary {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for ClusterSummary {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("membership states")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((name, membership)) = entries.next_entry::<String, Membership>()? {
            self.0.entry(membership.stage_assignment).or_default().add(&name, &membership.targets);
        }
        Ok(self)
    }
}
