//! The upgrade of each cluster within a stage.

use std::sync::Arc;

use jiff::Timestamp;

use super::{Component, Intent, Member, MemberState, Rollout, Trigger};
use crate::emulator::{
    fleet::{Cluster, TroubleKind},
    hub::Hub,
    settings::{NodeAhead, Switches},
};

impl Member {
    fn is_open(&self) -> bool {
        use MemberState::{Failed, Pending, Running};
        matches!(self.state, Pending | Running | Failed)
    }

    /// Returns whether that changed anything.
    fn set(&mut self, state: MemberState, reason: Option<&str>, now: Timestamp) -> bool {
        let changed = self.state != state || self.reason.as_deref() != reason;
        if changed {
            (self.state, self.reason, self.update_time) = (state, reason.map(Arc::from), now);
        }
        changed
    }
}

impl Rollout {
    /// What keeps a cluster from starting its upgrade, if anything does.
    fn obstacle<'a>(
        &self,
        member: &Member,
        cluster: &'a Cluster,
        switches: &Switches,
    ) -> Option<(MemberState, &'a str)> {
        use MemberState::{Failed, Ineligible, Pending, Succeeded};
        let running = cluster.version_of(self.component);
        let patch_only = matches!(self.intent, Intent::PartialPatch | Intent::ControlPlanePatchEnforcement);
        if running == self.version {
            return Some((Succeeded, "The cluster already runs this version."));
        } else if running > self.version {
            return Some((Ineligible, "The cluster runs a later version."));
        } else if patch_only && running.minor() != self.version.minor() {
            return Some((Ineligible, "The cluster runs another minor version."));
        }
        match self.component {
            Component::ControlPlane if self.version.minor() > running.minor() + 1 => {
                return Some((Ineligible, "A control plane moves one minor at a time."));
            }
            Component::Node if self.version > cluster.version => {
                let skips = switches.node_ahead == NodeAhead::Skips && self.trigger == Trigger::User;
                let state = if skips { Ineligible } else { Pending };
                return Some((state, "The control plane runs an earlier version."));
            }
            _ => {}
        }
        let trouble = cluster.trouble.as_ref()?;
        let state = match trouble.kind {
            // Retries would fail alike, so the next one waits until the trouble ends.
            TroubleKind::Fail if member.state == Failed => Failed,
            TroubleKind::Wait => Pending,
            TroubleKind::Maintenance if !self.ignores_maintenance => Pending,
            TroubleKind::DisruptionBudget if !self.ignores_disruption_budgets => Pending,
            _ => return None,
        };
        Some((state, &trouble.reason))
    }

    pub(super) fn stage_has_open_members(&self) -> bool {
        (self.members.iter()).any(|member| member.stage == self.current && member.is_open())
    }

    /// Gives up on the current stage's clusters that are not upgraded, and counts them.
    pub(super) fn drop_open_members(&mut self, reason: &str, now: Timestamp) -> usize {
        let mut dropped = 0;
        self.upgrading.clear();
        for member in Arc::make_mut(&mut self.members) {
            if member.stage == self.current && member.is_open() {
                dropped += 1;
                if member.state != MemberState::Failed {
                    member.set(MemberState::Skipped, Some(reason), now);
                }
            }
        }
        dropped
    }
}

impl Hub {
    /// Starts every upgrade of the current stage that can start. Returns whether anything changed.
    pub(super) fn start_upgrades(&mut self, host: usize, index: usize) -> bool {
        let rollout = Arc::make_mut(&mut self.projects[host].rollouts[index]);
        let at_once = self.switches.clusters_at_once.map_or(usize::MAX, |n| n.get());
        let mut changed = false;
        for position in 0..rollout.members.len() {
            let member = &rollout.members[position];
            let waits = matches!(member.state, MemberState::Pending | MemberState::Failed);
            if member.stage != rollout.current || !waits {
                continue;
            }
            let cluster = &self.clusters[member.cluster];
            let (state, reason) = match rollout.obstacle(member, cluster, &self.switches) {
                Some((state, reason)) => (state, Some(reason)),
                None if rollout.upgrading.len() >= at_once => (MemberState::Pending, None),
                None => {
                    let end = self.now + self.timings.cluster_upgrade;
                    rollout.upgrading.push((end, position));
                    (MemberState::Running, None)
                }
            };
            changed |= Arc::make_mut(&mut rollout.members)[position].set(state, reason, self.now);
        }
        if changed {
            rollout.update_time = self.now;
        }
        changed
    }

    /// Ends the upgrades that are due. They finish even in a paused or cancelled rollout.
    pub(super) fn finish_upgrades(&mut self, host: usize, index: usize) -> bool {
        let (now, rollout) = (self.now, &mut self.projects[host].rollouts[index]);
        if !rollout.upgrading.iter().any(|(end, _)| *end <= now) {
            return false;
        }
        let rollout = Arc::make_mut(rollout);
        let members = Arc::make_mut(&mut rollout.members);
        for (_, position) in rollout.upgrading.extract_if(.., |(end, _)| *end <= now) {
            let member = &mut members[position];
            let cluster = &mut self.clusters[member.cluster];
            if let Some(trouble) = cluster.trouble.as_ref().filter(|t| t.kind == TroubleKind::Fail) {
                member.set(MemberState::Failed, Some(&trouble.reason), now);
                continue;
            }
            member.set(MemberState::Succeeded, None, now);
            let version = match rollout.component {
                Component::ControlPlane => &mut cluster.version,
                Component::Node => &mut cluster.node_version,
            };
            *version = rollout.version.max(*version);
        }
        rollout.update_time = now;
        true
    }

    /// Spares clusters that left the sequence, unless their upgrade is under way.
    pub(in crate::emulator) fn remove_unassigned(&mut self, host: usize, kept: &[(usize, usize)]) {
        let rollouts = self.projects[host].rollouts.iter_mut();
        for rollout in rollouts.filter(|rollout| rollout.is_active()) {
            for member in Arc::make_mut(&mut Arc::make_mut(rollout).members) {
                let gone = kept.binary_search_by_key(&member.cluster, |(c, _)| *c).is_err();
                if gone && matches!(member.state, MemberState::Pending | MemberState::Failed) {
                    let reason = "The cluster is no longer in the sequence.";
                    member.set(MemberState::Removed, Some(reason), self.now);
                }
            }
        }
    }
}
