//! What a plan says about gates, which Hub's writes show only as a change of soak, or not at all.

use crate::{
    api::{ExitGate, RolloutSequence, SequenceStatus, Stage, duration, records::StageRecord},
    text::{list, stage_title},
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
        stage_title(index + 1, stage.name.as_deref()),
        list(needs(gate))
    ))
}

/// What each gate in force would no longer ask for, and the rollouts that have yet to pass it.
pub fn loosened(object: &RolloutSequence, after: &SequenceStatus) -> Vec<String> {
    let Some(before) = &object.status else { return Vec::new() };
    let mut said = Vec::new();
    for (index, stage) in before.records.stages.iter().enumerate() {
        let Some(old) = &stage.gate else { continue };
        let changed_now = after.records.stages.iter().find(|it| it.key == stage.key && it.gate != stage.gate);
        let new = changed_now.map_or_else(|| successor(object, stage), |it| it.gate.as_ref());
        let title = stage_title(index + 1, stage.name.as_deref());
        let mut change = match new.map(|new| differences(old, new)) {
            None => format!("This REMOVES the gate of stage {title}: {}.", list(needs(old))),
            Some(differences) if differences.is_empty() => continue,
            Some(differences) => format!("This CHANGES the gate of stage {title}: {}.", list(differences)),
        };
        // A stage edit lands only when today's rollouts have ended.
        let live = before.rollouts.iter().filter(|rollout| rollout.is_live() && changed_now.is_some());
        for rollout in live.filter(|rollout| rollout.stages.get(index).is_some_and(|stage| stage.gate.is_some())) {
            let held_there =
                rollout.current_stage() == rollout.stages.get(index) && before.only_its_gate_holds(rollout);
            let fate = match new {
                _ if after.has_failed_check(rollout) => "stays held by its failed check, until a resume action",
                Some(_) => "then needs only what the new gate asks for",
                None if held_there => "is held by it, and GOES ON at once",
                None => "then leaves that stage by the clock alone",
            };
            change += &format!(" Rollout {} of {} {fate}.", rollout.id, rollout.version);
        }
        said.push(change);
    }
    said
}

/// The gate that the spec has for a stage which may have been edited: by its name, or else by being the same.
fn successor<'a>(object: &'a RolloutSequence, old: &StageRecord) -> Option<&'a ExitGate> {
    let stages = || object.spec.stages.iter();
    let named = stages().find(|stage| stage.name.is_some() && stage.name == old.name);
    named.or_else(|| stages().find(|stage| stage.exit_gate == old.gate))?.exit_gate.as_ref()
}

fn differences(old: &ExitGate, new: &ExitGate) -> Vec<String> {
    let checks = old.checks.iter().filter(|check| !new.checks.contains(check)).map(|check| {
        let edited = new.checks.iter().any(|new| new.name == check.name);
        format!("check {} is {}", check.name, if edited { "edited" } else { "dropped" })
    });
    (old.approval && !new.approval).then(|| "approval is dropped".to_owned()).into_iter().chain(checks).collect()
}
