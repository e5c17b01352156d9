//! The Events of a rollout's progress, from its status before and after a pass.

use super::{
    Event,
    pass::{Pass, View},
    queue,
};
use crate::{
    api::{
        GateState, Reason, RolloutStatus, StageStatus,
        records::{Verb, WriteState},
    },
    text::stage_title,
};

pub fn title(rollout: &RolloutStatus) -> String {
    format!("Rollout {} ({} {})", rollout.id, rollout.kind, rollout.version)
}

/// The pass's status must still have the rollouts as they were.
pub fn of(pass: &Pass<'_>, view: View<'_>, rollout: &RolloutStatus) -> Vec<Event> {
    let earlier = pass.status.rollout(&rollout.id);
    let mut events = lapses(pass, view, earlier, rollout);
    events.extend(moves(earlier, rollout));
    events.extend(gate(earlier, rollout));
    events
}

/// Gates that were closed when last seen, on stages that have ended through no write of ours.
fn lapses(pass: &Pass<'_>, view: View<'_>, earlier: Option<&RolloutStatus>, rollout: &RolloutStatus) -> Vec<Event> {
    let left = |old: &&StageStatus| {
        rollout.stages.iter().any(|it| it.number == old.number && it.state == "COMPLETED")
            || view.rollout(&rollout.id).is_some_and(|it| queue::has_finished(pass, view, it, old.number))
    };
    // As stored, since a rollout that has just finished has lost its records.
    let writes = pass.input.object.status.iter().flat_map(|status| &status.records.writes);
    let forced = writes.filter(|it| it.verb == Verb::ForceCompleteStage && it.subject == rollout.id);
    let forced: Vec<_> = forced.filter(|it| it.state != WriteState::Refused).map(|it| &it.content).collect();
    let stages = earlier.iter().flat_map(|earlier| &earlier.stages).filter(left);
    let lapse = |stage: &StageStatus| {
        let gate = stage.gate.as_ref().filter(|gate| gate.state != GateState::Open)?;
        let note = format!(
            "{} has left stage {}, whose gate was closed when last seen ({}). It lapsed, or someone forced it on Hub.",
            title(rollout),
            stage.number,
            gate.message
        );
        (!forced.contains(&&stage.number.to_string())).then(|| Event::warning("GateLapsed", note))
    };
    stages.filter_map(lapse).collect()
}

fn moves(earlier: Option<&RolloutStatus>, rollout: &RolloutStatus) -> Vec<Event> {
    let title = title(rollout);
    let stage = |rollout: &RolloutStatus| rollout.current_stage().map(|stage| (stage.number, stage.name.clone()));
    let holds = |rollout: &RolloutStatus| {
        rollout.holds.iter().filter(|_| rollout.state == "PAUSED").map(|hold| hold.reason).collect::<Vec<_>>()
    };
    let mut events = Vec::new();
    match (earlier, rollout.state.as_str()) {
        (None, _) if rollout.is_live() => events.push(Event::normal("RolloutStarted", format!("{title} has started."))),
        (Some(earlier), "COMPLETED") if earlier.is_live() => {
            events.push(Event::normal("RolloutCompleted", format!("{title} has finished its last stage.")));
        }
        (Some(earlier), "CANCELLED") if earlier.is_live() => {
            let reason = rollout.reason.as_deref().unwrap_or("no reason given");
            events.push(Event::warning("RolloutCancelled", format!("{title} was cancelled: {reason}.")));
        }
        (Some(earlier), _) if rollout.is_live() => {
            if let Some((number, name)) = stage(rollout).filter(|now| Some(now.0) != stage(earlier).map(|then| then.0))
            {
                let stage = stage_title(number, name.as_deref());
                events.push(Event::normal("StageChanged", format!("{title} has reached stage {stage}.")));
            }
            if earlier.state == "PAUSED" && rollout.state != "PAUSED" {
                events.push(Event::normal("RolloutResumed", format!("{title} is moving again.")));
            }
        }
        _ => {}
    }
    let known = earlier.map(holds).unwrap_or_default();
    for hold in
        rollout.holds.iter().filter(|hold| holds(rollout).contains(&hold.reason) && !known.contains(&hold.reason))
    {
        let warning = matches!(hold.reason, Reason::CheckFailed | Reason::NoData);
        events.push(Event { warning, ..Event::normal("RolloutHeld", format!("{title} is held: {}.", hold.message)) });
    }
    events
}

fn gate(earlier: Option<&RolloutStatus>, rollout: &RolloutStatus) -> Option<Event> {
    use GateState::{CheckFailed, NoData, Waiting};
    let stage = rollout.current_stage()?;
    let gate = stage.gate.as_ref().filter(|gate| gate.state != Waiting)?;
    let before =
        earlier.and_then(|earlier| earlier.stages.iter().find(|old| old.number == stage.number)?.gate.as_ref());
    before.is_none_or(|before| before.state != gate.state).then(|| Event {
        warning: matches!(gate.state, CheckFailed | NoData),
        ..Event::normal(
            format!("Gate{}", gate.state),
            format!("{}, gate of stage {}: {}.", title(rollout), stage.number, gate.message),
        )
    })
}
