//! The command to run next.

use kube::ResourceExt;

use super::picture::is_mandatory;
use crate::{
    api::{ConditionType, GateState, Reason, RolloutSequence, RolloutStatus, SequenceStatus, UpgradeType, Version},
    cli::cluster::quote,
};

pub struct Advice {
    pub purpose: &'static str,
    /// The parts between which a line may break.
    pub command: Vec<String>,
}

fn plugin(purpose: &'static str, verb: &str, object: &RolloutSequence, flags: &[(&str, &str)]) -> Advice {
    let flags = flags.iter().map(|(flag, value)| format!("--{flag} {}", quote(value)));
    let command = [format!("kubectl rollseq {verb}"), quote(&object.name_any())].into_iter().chain(flags).collect();
    Advice { purpose, command }
}

/// For a stall that a command ends. The message of any other says what to change in the manifest.
pub fn for_sequence(object: &RolloutSequence, status: &SequenceStatus) -> Vec<Advice> {
    let Some(stalled) = status.condition(ConditionType::Stalled).filter(|stalled| stalled.is_true()) else {
        return Vec::new();
    };
    match stalled.reason {
        Reason::RolloutCancelled | Reason::WaitingForControlPlane => {
            let witnesses =
                status.records.witnesses.iter().filter(|(_, it)| !matches!(it.state.as_str(), "RUNNING" | "COMPLETED"));
            let allowed = witnesses
                .filter(|(_, it)| Version::parse(&it.version).is_some_and(|it| object.spec.blocks(&it).is_none()));
            let retry = |(kind, witness): (&UpgradeType, &crate::api::records::Witness)| {
                let (purpose, kind) = match kind {
                    UpgradeType::ControlPlane => ("To retry the control plane:", "control-plane"),
                    UpgradeType::Node => ("To retry the nodes:", "node"),
                };
                plugin(
                    purpose,
                    "upgrade",
                    object,
                    &[("type", kind), ("version", &witness.version), ("retry-of", &witness.id)],
                )
            };
            allowed.map(retry).collect()
        }
        Reason::MinimumLowered => {
            let named =
                status.rollouts.iter().filter(|rollout| stalled.message.contains(&format!("rollout {} ", rollout.id)));
            named.map(|rollout| plugin("To stop it:", "cancel", object, &[("rollout", &rollout.id)])).collect()
        }
        Reason::NotOwned | Reason::AdoptionBlocked => vec![Advice {
            purpose: "For a manifest that adopts it:",
            command: vec!["kubectl rollseq export".into(), format!("--project {}", quote(&object.spec.project))],
        }],
        _ => Vec::new(),
    }
}

pub fn for_rollout(object: &RolloutSequence, status: &SequenceStatus, rollout: &RolloutStatus) -> Vec<Advice> {
    let Some(stage) = rollout.current_stage().filter(|_| !is_mandatory(rollout)) else { return Vec::new() };
    let about = |purpose, verb| plugin(purpose, verb, object, &[("rollout", &rollout.id)]);
    let held = |reason| rollout.holds.iter().any(|hold| hold.reason == reason);
    let gate = stage.gate.as_ref();
    let mut advice = Vec::new();
    if status.has_failed_check(rollout) {
        advice.push(about("If the version is bad, stop it:", "cancel"));
        advice.push(about("If it is not, go on:", "resume"));
    } else if held(Reason::PausedByUser) {
        advice.push(about("To go on:", "resume"));
    } else if gate.is_some_and(|gate| gate.state == GateState::AwaitingApproval) {
        let flags = [("rollout", rollout.id.as_str()), ("stage", &stage.number.to_string())];
        advice.push(plugin("To let it leave the stage:", "approve", object, &flags));
    } else if status.only_its_gate_holds(rollout) && !held(Reason::NextStageTaken) {
        advice.push(about("It goes on when its gate opens. If the version is bad, stop it:", "cancel"));
        advice.push(about("To let it pass the closed gate:", "force-complete"));
    } else if rollout.state != "PAUSED" && stage.clusters.is_some_and(|clusters| clusters.failed > 0) {
        advice.push(about("Hub retries failed clusters. To hold the rollout while you look:", "pause"));
    }
    advice
}
