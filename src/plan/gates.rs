//! Exit gates: a version leaves a stage only when it is approved and its metrics are good.

use super::{
    actions::Begun,
    cancels, checks, diff, holds,
    pass::{Pass, View},
    queue,
    send::Draft,
    soak::{self, Soak},
    spelling,
    timing::{between, whole_seconds},
};
use crate::{
    api::{
        Act, CheckState, CheckStatus, ExitGate, GateState, GateStatus, Reason, Valid,
        duration::HOUR,
        records::{StageRecord, Verb, WriteState},
    },
    hub::{Mutation, Rollout, RolloutStage, Sequence},
};

/// Works out the name and the gate of each of Hub's stages.
///
/// They are matched to the spec by projects and selector, since a stage edit may be waiting. Until
/// it lands, a gate that it removes stays. An invalid spec changes none.
pub fn update_in_force(pass: &mut Pass<'_>, valid: Option<Valid<'_>>, sequence: &Sequence) {
    let echoes = &pass.records.echoes;
    let on_hub = spelling::of(&sequence.config).stages;
    let declared = valid.map_or(&[][..], |valid| &valid.spec().stages);
    let keys: Vec<_> = declared.iter().map(|stage| spelling::stage_key(&diff::stage(stage))).collect();
    let aligned =
        keys.len() == on_hub.len() && keys.iter().zip(&on_hub).all(|(ours, its)| spelling::could_be(ours, its, echoes));
    let landed = aligned && keys.iter().zip(&on_hub).all(|(ours, its)| spelling::same_stage(ours, its, echoes));
    let stages = on_hub.iter().enumerate().map(|(index, its)| {
        // Stages that are alike are told apart by their order.
        let twins_before = on_hub[..index].iter().filter(|earlier| *earlier == its).count();
        let key = spelling::digest(&format!("{}\n{}\n{twins_before}", its.projects, its.selector));
        let mut alike = (0..keys.len()).filter(|position| spelling::same_stage(&keys[*position], its, echoes));
        let position = if aligned { Some(index) } else { alike.nth(twins_before) };
        // Where Hub shows numbers that we have no echo for, a gated stage is known by its longer soak.
        let fits = |position: &usize| {
            let stage = &declared[*position];
            let same_soak = stage.soak_on_hub() == sequence.config.stages[index].soak_duration.0;
            stage.exit_gate.is_some() && same_soak && spelling::could_be(&keys[*position], its, echoes)
        };
        let position = position.or_else(|| {
            let mut fitting = (0..keys.len()).filter(fits);
            fitting.next().filter(|_| fitting.next().is_none())
        });
        let earlier = pass.records.stages.iter().find(|old| old.key == key).filter(|_| !landed).cloned();
        let mut record = earlier.unwrap_or(StageRecord { key, ..StageRecord::default() });
        if let Some(stage) = position.map(|position| &declared[position]) {
            record.name.clone_from(&stage.name);
            if stage.exit_gate.is_some() && index + 1 < on_hub.len() {
                (record.soak, record.gate) = (stage.soak().as_secs(), stage.exit_gate.clone());
            }
        }
        record
    });
    pass.records.stages = stages.collect();
}

/// Judges every gate and sets its hold. Gives the stages that have earned their promotion.
pub fn evaluate<'a>(pass: &mut Pass<'a>, view: View<'a>, actions: &[Begun<'_>]) -> Vec<(&'a Rollout, i32)> {
    let mut earned = Vec::new();
    for rollout in view.live() {
        let was_gated = std::mem::take(&mut pass.rollout_record(rollout.id()).gated);
        for stage in rollout.stages.iter().filter(|stage| stage.state != "COMPLETED") {
            let number = stage.stage_number;
            let soak = Soak::of(pass, view.sequence, rollout, stage);
            let gate = soak::in_force(pass, number).and_then(|stage| stage.gate.clone());
            let status = gate.map(|gate| judge(pass, view, rollout, stage, &gate, &soak));
            let state = status.as_ref().map_or(GateState::Open, |status| status.state);
            pass.gates.extend(status.map(|status| ((rollout.id(), number), status)));
            let (Some(end), Some(lapse)) = (soak.end(), soak.lapse()) else { continue };
            let over = soak.is_over(pass.now);
            if state != GateState::Open {
                // A gate that only awaits a fresh reading is left as it is for that moment.
                let due = over && (state != GateState::Waiting || was_gated);
                let held = due || between(pass.now, lapse) <= HOUR;
                // Hub completes no stage of a paused rollout, so the gate lets go for a person who forces it.
                pass.rollout_record(rollout.id()).gated = held && !is_forced(actions, rollout, number);
                // The next poll may be later than that.
                pass.wake_at(lapse.checked_sub(HOUR).unwrap_or(lapse));
            } else if over && stage.state == "SOAKING" && soak.on_hub > soak.declared {
                earned.push((rollout, number));
            }
            pass.wake_at(end);
        }
        let current = format!("{}/", rollout.stage_number());
        pass.rollout_record(rollout.id()).breaches.retain(|key, _| key.starts_with(&current));
    }
    earned
}

fn is_forced(actions: &[Begun<'_>], rollout: &Rollout, stage: i32) -> bool {
    let forces =
        |act: Act<'_>| matches!(act, Act::ForceCompleteStage(it) if it.rollout == rollout.id() && it.stage == stage);
    actions.iter().any(|action| forces(action.act))
}

fn judge(
    pass: &mut Pass<'_>,
    view: View<'_>,
    rollout: &Rollout,
    stage: &RolloutStage,
    gate: &ExitGate,
    soak: &Soak,
) -> GateStatus {
    let (id, number) = (rollout.id(), stage.stage_number);
    let refused = rollout.is_mandatory() && pass.attempt(&force_draft(rollout, number, ""), Reason::Steering).refused;
    let finished = queue::has_finished(pass, view, rollout, number);
    let record = pass.rollout_record(id);
    let approved_by = record.approvals.get(&number.to_string()).cloned();
    let exemption = match (rollout.is_mandatory(), record.origin.bypass_holds) {
        _ if finished => Some("the rollout has finished this stage, so the gate can no longer hold it"),
        _ if refused => Some(
            "Hub will not end a mandatory rollout's soak early, so it lasts until failOpenAfter is over too, or the gate is removed",
        ),
        (true, _) => Some("a mandatory rollout cannot be held"),
        (_, true) => Some("this rollout has bypassHolds"),
        _ => None,
    };
    let begun =
        stage.state != "PENDING" && rollout.current_stage().is_some_and(|current| current.stage_number == number);
    let running = gate.checks.iter().filter(|_| begun && exemption.is_none());
    let checks: Vec<_> = running.map(|check| checks::evaluate(pass, id, number, check, soak.began())).collect();
    let needs_approval = gate.approval && approved_by.is_none() && exemption.is_none();
    let with = |state| checks.iter().find(|check| check.state == state);
    let (state, message) = if let Some(exemption) = exemption {
        (GateState::Open, exemption.into())
    } else if !begun {
        (GateState::Waiting, "the stage has not begun".into())
    } else if let Some(failed) = &pass.rollout_record(id).failed_check {
        (GateState::CheckFailed, failed.clone())
    } else if let Some(CheckStatus { name, limit, .. }) = with(CheckState::Breached) {
        (GateState::CheckFailed, format!("check {name} is not {limit}"))
    } else if let Some(CheckStatus { name, message, .. }) = with(CheckState::NoData) {
        (GateState::NoData, format!("check {name} has no data: {}", message.as_deref().unwrap_or_default()))
    } else if soak.began().is_none() {
        (GateState::Waiting, "the stage's clusters are not done".into())
    } else if needs_approval {
        (GateState::AwaitingApproval, "it needs an approve action".into())
    } else if let Some(ahead) = queue::on_next_stage(view, rollout) {
        // Once promoted it would wait in GKE's queue, perhaps for days, where no failed check could hold it.
        (GateState::NextStageTaken, format!("rollout {} has the next stage", ahead.id()))
    } else if let Some(CheckStatus { name, .. }) = with(CheckState::Waiting) {
        (GateState::Waiting, format!("check {name} awaits a new reading"))
    } else {
        (GateState::Open, "the stage ends with its soak".into())
    };
    let lapse_time = soak.lapse().filter(|_| !rollout.is_paused_by_user() && exemption.is_none()).map(whole_seconds);
    GateStatus { state, message, needs_approval, approved_by, lapse_time, checks }
}

/// Ends the soak that was lengthened on Hub.
pub fn promote(pass: &mut Pass<'_>, view: View<'_>, earned: &[(&Rollout, i32)]) {
    for (rollout, stage) in earned {
        let id = rollout.id();
        if rollout.is_paused()
            || !holds::ours(pass, rollout).is_empty()
            || cancels::doomed(pass, rollout)
            || pass.in_flight(Verb::Pause, id)
            || queue::may_free(pass, view, rollout).is_err()
        {
            continue;
        }
        let draft = force_draft(rollout, *stage, "its declared soak is over, and no gate holds it");
        let earlier = pass.sent(Verb::ForceCompleteStage, id).filter(|record| record.content == draft.content);
        let tried = earlier.is_some_and(|record| record.state == WriteState::Done)
            || pass.attempt(&draft, Reason::Steering).refused;
        if rollout.is_mandatory() && tried {
            continue;
        }
        let verdict = pass.pursue(draft, Reason::Steering).verdict;
        if verdict.stalled && !rollout.is_mandatory() {
            pass.note(verdict);
        }
    }
}

pub fn force_draft(rollout: &Rollout, stage: i32, cause: &str) -> Draft {
    let id = rollout.id();
    Draft::new(
        Mutation::ForceCompleteStage { rollout: id.to_owned(), stage },
        format!("complete stage {stage} of rollout {id} ({cause})"),
    )
}
