//! Sequences, rollouts and operations as Hub's replies show them.

use super::Object;
use crate::emulator::{
    duration,
    hub::{Hub, scramble},
    operation::{Operation, Response},
    rollout::{CancelReason, Component, Member, MemberState, Outcome, Pause, Phase, Rollout},
    selector::Selector,
    sequence::{Health, Sequence, UpgradeType},
};

const TYPES: &str = "type.googleapis.com/google.cloud.gkehub.v1";
const REGION: &str = "us-central1";

fn uid(serial: u64) -> String {
    let bits = scramble(serial);
    format!("{:08x}-{:04x}-4000-8000-{serial:012x}", bits >> 32, bits & 0xffff)
}

fn write_selector(out: &mut Object, key: &str, selector: Option<&Selector>) {
    if let Some(selector) = selector {
        out.object(key, |out| out.value("labelSelector", selector.text()));
    }
}

/// The state, the type of its reason, and the reason in words.
fn rollout_state(rollout: &Rollout) -> (&'static str, Option<(&'static str, &'static str)>) {
    const INCOMPATIBLE: &str = "CANCELLED_INCOMPATIBLE_ROLLOUT_SEQUENCE";
    const WAITING: &str = "PAUSED_WAITING_FOR_NEXT_STAGE";
    let cancelled = |reason| match reason {
        CancelReason::User => ("CANCELLED_BY_USER", "A user cancelled it."),
        CancelReason::Forced => ("CANCELLED_SUPERSEDED_BY_USER_ROLLOUT", "A user's rollout replaced it."),
        CancelReason::SequenceEdited => (INCOMPATIBLE, "Its sequence changed."),
        CancelReason::SequenceDeleted => (INCOMPATIBLE, "Its sequence was deleted."),
        CancelReason::PausedTooLong => ("CANCELLED_PAUSED_TOO_LONG", "It was paused for 90 days."),
        CancelReason::Superseded => ("CANCELLED_SUPERSEDED", "Its version is too old."),
    };
    let paused = |pause| match pause {
        Pause::User => ("PAUSED_BY_USER", "A user paused it."),
        Pause::Gke => ("PAUSED_BY_SYSTEM_CONFIG", "GKE paused it."),
        Pause::NextStageTaken => (WAITING, "Another rollout is on the next stage."),
        Pause::Overtaken => (WAITING, "Another rollout goes through this stage first."),
    };
    match (rollout.outcome, rollout.pause) {
        (Some((Outcome::Completed, _)), _) => ("COMPLETED", None),
        (Some((Outcome::Cancelled(reason), _)), _) => ("CANCELLED", Some(cancelled(reason))),
        (None, Some((pause, _))) => ("PAUSED", Some(paused(pause))),
        (None, None) => ("RUNNING", None),
    }
}

impl Hub {
    pub(in crate::emulator) fn name(&self, host: usize, collection: &str, id: &str) -> String {
        let project = &self.projects[host];
        let project: &dyn std::fmt::Display =
            if self.switches.projects_as_numbers { &project.number } else { &project.id };
        format!("projects/{project}/locations/global/{collection}/{id}")
    }

    fn numbered(&self, project: usize) -> String {
        format!("projects/{}", self.projects[project].number)
    }

    /// A list whose order means nothing.
    fn unordered<T>(&self, items: impl Iterator<Item = T>) -> Vec<T> {
        let mut items: Vec<T> = items.collect();
        if self.switches.lists_reordered {
            items.reverse();
        }
        items
    }

    fn write_unknown_field(&self, out: &mut Object) {
        if self.switches.unknown_fields {
            out.object("futureField", |out| out.values("values", [1, 2]));
        }
    }

    fn write_scope(&self, out: &mut Object, types: &[UpgradeType]) {
        out.object("rolloutCreationScope", |out| {
            out.values("upgradeTypes", self.unordered(types.iter()));
        });
    }

    pub(in crate::emulator) fn write_sequence(&self, out: &mut Object, host: usize, sequence: &Sequence) {
        let spec = &sequence.spec;
        out.value("name", self.name(host, "rolloutSequences", &sequence.id));
        out.optional("displayName", Some(&spec.display_name).filter(|n| !n.is_empty()));
        out.value("uid", uid(sequence.serial));
        out.value("etag", sequence.etag());
        out.time("createTime", sequence.create_time);
        out.time("updateTime", sequence.update_time);
        out.map("labels", &spec.labels, |out, key, value| out.value(key, value));
        out.objects("stages", &spec.stages, |out, stage| {
            let fleets = stage.fleets.iter().map(|(project, as_sent)| {
                if self.switches.projects_as_numbers { self.numbered(*project) } else { as_sent.clone() }
            });
            out.values("fleetProjects", self.unordered(fleets));
            write_selector(out, "clusterSelector", stage.selector.as_ref());
            out.value("soakDuration", duration::to_wire(stage.soak));
            self.write_unknown_field(out);
        });
        write_selector(out, "ignoredClustersSelector", spec.ignored.as_ref());
        if let Some(config) = &spec.auto_upgrade {
            out.object("autoUpgradeConfig", |out| {
                if let Some(scope) = &config.scope {
                    self.write_scope(out, scope);
                }
            });
        }
        out.object("effectiveAutoUpgradeConfig", |out| {
            self.write_scope(out, spec.automatic_types());
            out.object("enforcedRollouts", |out| {
                out.value("ENFORCED_CONTROL_PLANE_PATCH", "Old control planes are patched.");
            });
        });
        let initializing = sequence.health == Health::Initializing;
        if !(initializing && self.switches.state_absent_while_initializing) {
            out.object("operationalState", |out| {
                let unknown = self.switches.unknown_enums.then_some(&"FUTURE_NOTICE");
                let reasons = sequence.reasons.iter().chain(unknown);
                out.value("state", sequence.health);
                out.values("reasons", reasons.filter(|_| !initializing));
                out.time("stateChangeTime", sequence.health_time);
            });
        }
        out.value("computedReleaseChannel", sequence.channel);
        let (control_plane, node) = (Component::ControlPlane, Component::Node);
        out.optional("targetControlPlaneVersion", sequence.target(control_plane));
        out.optional("targetNodeVersion", sequence.target(node));
        out.optional("lastQualifiedControlPlaneVersion", sequence.last_qualified(control_plane));
        out.optional("lastQualifiedNodeVersion", sequence.last_qualified(node));
        self.write_unknown_field(out);
    }

    pub(in crate::emulator) fn write_rollout(&self, out: &mut Object, host: usize, rollout: &Rollout) {
        let (state, reason) = rollout_state(rollout);
        let changed = rollout.update_time.as_nanosecond() as u64;
        out.value("name", self.name(host, "rollouts", &rollout.id));
        out.value("uid", uid(rollout.serial));
        out.value("etag", format_args!("{:016x}", scramble(changed ^ rollout.serial)));
        out.time("createTime", rollout.create_time);
        out.time("updateTime", rollout.update_time);
        out.time("completeTime", rollout.end_time());
        out.value("rolloutSequence", self.name(host, "rolloutSequences", &rollout.sequence_id));
        out.value("state", state);
        out.optional("stateReasonType", reason.map(|(kind, _)| kind));
        out.optional("stateReason", reason.map(|(_, words)| words));
        out.value("intent", rollout.intent);
        out.value("trigger", rollout.trigger);
        out.object("versionUpgrade", |out| {
            out.value("type", ["TYPE_CONTROL_PLANE", "TYPE_NODE_POOL"][rollout.component as usize]);
            out.value("desiredVersion", rollout.version);
        });
        out.flag("prioritized", rollout.prioritized);
        out.flag("ignoreMaintenancePolicies", rollout.ignores_maintenance);
        out.flag("ignoreClusterDisruptionBudgets", rollout.ignores_disruption_budgets);
        let overrides = (rollout.stages.iter().zip(1..))
            .filter(|(stage, _)| stage.soak_overridden)
            .map(|(stage, number)| (u8::to_string(&number), stage.declared.soak));
        out.map("stageSoakDurationOverrides", overrides, |out, number, soak| {
            out.value(number, duration::to_wire(soak));
        });
        out.objects("stages", 0..rollout.stages.len(), |out, index| {
            self.write_stage(out, rollout, index);
        });
        let members = rollout.members.iter().map(|member| {
            let cluster = &self.clusters[member.cluster];
            let number = self.projects[cluster.project].number;
            let name = format!("projects/{number}/locations/{REGION}/memberships/{}", cluster.name);
            (name, member)
        });
        out.map("membershipStates", members, |out, name, member| {
            out.object(name, |out| self.write_member(out, rollout, member));
        });
        self.write_unknown_field(out);
    }

    fn write_stage(&self, out: &mut Object, rollout: &Rollout, index: usize) {
        let (stage, switches) = (&rollout.stages[index], &self.switches);
        let paused = rollout.pause.is_some() && index == rollout.current;
        let state = match stage.phase {
            Phase::Completed if !paused || switches.waiting_frees_stage => "COMPLETED",
            _ if paused => "PAUSED",
            Phase::Running => "RUNNING",
            Phase::Soaking => "SOAKING",
            _ if switches.unknown_enums => "SCHEDULED",
            _ => "PENDING",
        };
        out.value("stageNumber", index + 1);
        out.value("state", state);
        out.time("startTime", stage.start_time);
        out.time("endTime", stage.end_time.filter(|_| !switches.stage_end_time_absent));
        out.value("soakDuration", duration::to_wire(stage.declared.soak));
        let fleets = stage.declared.fleets.iter().map(|(project, _)| self.numbered(*project));
        out.values("fleetProjects", self.unordered(fleets));
        write_selector(out, "clusterSelector", stage.declared.selector.as_ref());
        self.write_unknown_field(out);
    }

    fn write_member(&self, out: &mut Object, rollout: &Rollout, member: &Member) {
        let cluster = &self.clusters[member.cluster];
        let (number, name) = (self.projects[cluster.project].number, &cluster.name);
        let link = format_args!("//container.googleapis.com/projects/{number}/locations/{REGION}/clusters/{name}");
        out.value("stageAssignment", member.stage + 1);
        out.time("lastUpdateTime", member.update_time);
        out.objects("targets", [member], |out, member| {
            match rollout.component {
                Component::ControlPlane => out.value("cluster", link),
                Component::Node => out.value("nodePool", format_args!("{link}/nodePools/default-pool")),
            }
            match member.state {
                MemberState::Pending if rollout.pause.is_some() && member.stage == rollout.current => {
                    out.value("state", "PAUSED");
                }
                MemberState::Pending if self.switches.unknown_enums => out.value("state", "SCHEDULED"),
                state => out.value("state", state),
            }
            out.optional("reason", member.reason.as_deref());
        });
    }

    pub(in crate::emulator) fn write_operation(&self, out: &mut Object, host: usize, operation: &Operation) {
        use crate::emulator::request::Verb;
        out.value("name", self.name(host, "operations", &operation.id));
        out.object("metadata", |out| {
            out.value("@type", format_args!("{TYPES}.OperationMetadata"));
            out.time("createTime", operation.create_time);
            out.time("endTime", operation.end_time());
            out.value("target", self.name(host, operation.collection, &operation.target));
            out.value(
                "verb",
                match operation.verb {
                    Verb::DeleteRollout => Verb::Delete,
                    verb => verb,
                },
            );
            out.value("cancelRequested", false);
            out.value("apiVersion", "v1");
        });
        out.value("done", operation.end.is_some());
        match &operation.end {
            Some((_, Ok(response))) => out.object("response", |out| self.write_response(out, host, response)),
            Some((_, Err(status))) => out.value("error", status.in_operation()),
            None => {}
        }
        self.write_unknown_field(out);
    }

    fn write_response(&self, out: &mut Object, host: usize, response: &Response) {
        match response {
            Response::Empty => out.value("@type", "type.googleapis.com/google.protobuf.Empty"),
            Response::Sequence(sequence) => {
                out.value("@type", format_args!("{TYPES}.RolloutSequence"));
                self.write_sequence(out, host, sequence);
            }
            Response::Rollout(rollout) => {
                out.value("@type", format_args!("{TYPES}.Rollout"));
                self.write_rollout(out, host, rollout);
            }
            Response::Upgraded(id) => {
                out.value("@type", format_args!("{TYPES}.UpgradeRolloutSequenceResponse"));
                if !self.switches.response_rollout_absent {
                    out.value("rollout", self.name(host, "rollouts", id));
                }
            }
        }
    }
}
