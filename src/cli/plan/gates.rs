//! What a plan says about gates, which Hub's writes show only as a change of soak, or not at all.

use super::report::stage_title;
use crate::{
    api::{ExitGate, RolloutSequence, SequenceStatus, Stage, duration},
    text::list,
};

fn needs(gate: &ExitGate) -> Vec<String> {
    let checks = gate.checks.iter().map(|check| format!("check {}", check.name));
    gate.approval.then(|| "approval".to_owned()).into_iter().chain(checks).collect()
}

/// Why Hub shows a longer soak.
pub fn explain((index, stage): (usize, &Stage)) -> Option<String> {
    let gate = stage.exit_gate.as_ref()?;
    let [on_hub, declared, extra] = [stage.soak_on_hub(), stage.soak(), gate.fail_open_after()].map(duration::format);
    Some(format!(
        "Stage {} has a gate ({}), so Hub shows its soak as {on_hub}: the declared {declared}, plus {extra} \
         (failOpenAfter) so that the gate holds while the operator is down. With the gate open, the stage ends after {declared}.",
        stage_title(index, stage.name.as_deref()),
        list(needs(gate))
    ))
}

/// What each gate in force would no longer ask for, and the rollouts that have yet to pass it.
pub fn loosened(object: &RolloutSequence, after: &SequenceStatus) -> Vec<String> {
    let before = object.status.iter().flat_map(|status| status.records.stages.iter().enumerate());
    let mut said = Vec::new();
    for (index, stage) in before {
        let kept = after.records.stages.iter().find(|kept| kept.key == stage.key);
        let Some((old, kept)) = stage.gate.as_ref().zip(kept) else { continue };
        let title = stage_title(index, stage.name.as_deref());
        let change = match kept.gate.as_ref().map(|new| differences(old, new)) {
            None => format!("This REMOVES the gate of stage {title}: {}.", list(needs(old))),
            Some(differences) if differences.is_empty() => continue,
            Some(differences) => format!("This CHANGES the gate of stage {title}: {}.", list(differences)),
        };
        let live = object.status.iter().flat_map(|status| &status.rollouts).filter(|rollout| rollout.is_live());
        let facing = live.filter(|rollout| rollout.stages.get(index).is_some_and(|stage| stage.gate.is_some()));
        let fates = facing.map(|rollout| {
            let fate = match (after.has_failed_check(rollout), &kept.gate) {
                (true, _) => "stays held by its failed check, until a resume action",
                (_, None) => "then leaves that stage by the clock alone",
                (_, Some(_)) => "then needs only what the new gate asks for",
            };
            format!(" Rollout {} of {} {fate}.", rollout.id, rollout.version)
        });
        said.push(change + &fates.collect::<String>());
    }
    said
}

fn differences(old: &ExitGate, new: &ExitGate) -> Vec<String> {
    let checks = old.checks.iter().filter(|check| !new.checks.contains(check)).map(|check| {
        let edited = new.checks.iter().any(|new| new.name == check.name);
        format!("check {} is {}", check.name, if edited { "edited" } else { "dropped" })
    });
    (old.approval && !new.approval).then(|| "approval is dropped".to_owned()).into_iter().chain(checks).collect()
}
