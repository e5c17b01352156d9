//! No rollout leaves a gated stage while its gate is closed, unless it is mandatory, a person forced
//! it, or the operator was down until the gate lapsed.

use jiff::Timestamp;
use rollseq::{
    api::{Check, StageRef},
    emulator::{Change, Phase, Rollout},
};

use super::{
    Checked, ensure,
    steering::{as_read, bypasses_holds, has_failed_check},
};
use crate::{
    ledger::{Gate, Ledger, Moment, Sent},
    model,
};

const CLOSED: &str = "gates: no rollout leaves a stage whose gate is closed";
const SOAK: &str = "gates: only a stage whose declared soak is over is completed";

pub fn is_exempt(rollout: &Rollout) -> bool {
    rollout.intent.is_mandatory() || bypasses_holds(rollout)
}

pub fn names(target: &StageRef, id: &str, stage: usize) -> bool {
    target.rollout == id && target.stage as usize == stage
}

fn lacks_approval(ledger: &Ledger, gate: &Gate, id: &str, stage: usize) -> bool {
    let mut approvals = ledger.actions.iter().filter_map(|action| action.spec.approve.as_ref());
    gate.gate.approval && !approvals.any(|approval| names(approval, id, stage))
}

/// Whether a person's action to force the stage was open at or after this time.
fn is_forced(ledger: &Ledger, id: &str, stage: usize, since: Timestamp) -> bool {
    let open = ledger.actions.iter().filter(|action| action.ended.is_none_or(|(end, ..)| end >= since));
    open.filter_map(|action| action.spec.force_complete_stage.as_ref()).any(|it| names(it, id, stage))
}

/// Whether completing its stage would put the rollout in GKE's queue, where nothing can hold it.
pub fn would_queue(moment: &Moment, rollout: &Rollout) -> bool {
    let passes = |other: &Rollout| rollout.prioritized && !other.prioritized && !other.intent.is_mandatory();
    let next_stage = |other: &Rollout| {
        let shown_as_left = other.stage().phase == Phase::Completed;
        other.current == rollout.current + 1 || shown_as_left && other.current == rollout.current
    };
    moment.live().any(|it| it.id != rollout.id && it.component == rollout.component && next_stage(it) && !passes(it))
}

/// Why the gate was closed, for all that the pass knew.
fn closed(ledger: &Ledger, sent: &Sent, gate: &Gate, rollout: &Rollout) -> Option<&'static str> {
    let passed = |check: &Check| {
        sent.pass.reading.as_ref().is_some_and(|reading| {
            let in_range = |values: &Vec<f64>| !values.is_empty() && values.iter().all(|it| Some(*it) <= check.max);
            reading.values.as_ref().is_ok_and(in_range)
                && rollout.stage().end_time.is_some_and(|soak_began| soak_began <= reading.asked)
                && sent.pass.began <= reading.answered + 2 * model::duration(check.interval.as_ref().unwrap())
        })
    };
    if lacks_approval(ledger, gate, &rollout.id, rollout.current + 1) {
        Some("nobody approved")
    } else if has_failed_check(ledger, &rollout.id) {
        Some("a check failed, and nobody resumed")
    } else {
        (!gate.gate.checks.iter().all(passed)).then_some("a check has not passed")
    }
}

pub fn force(ledger: &Ledger, sent: &Sent) -> Checked {
    let (id, stage) = (&sent.rollout, sent.body["stageNumber"].as_u64().unwrap() as usize);
    if is_forced(ledger, id, stage, sent.pass.began) {
        return Ok(None);
    }
    let soaking = as_read(ledger, sent).find(|it| it.current + 1 == stage && it.stage().phase == Phase::Soaking);
    ensure!(ledger.had_gates && soaking.is_some(), SOAK, "stage {stage} of {id} is not gated and soaking");
    let (rollout, Some(Some(gate))) = (soaking.unwrap(), sent.gates.get(stage - 1)) else { return Ok(None) };
    // The shortest soak that an action overrides with, or that a spec declares.
    let declared = if rollout.stage().soak_overridden { ledger.poll / 10 } else { gate.soak };
    ensure!(rollout.stage().end_time.unwrap() + declared <= sent.time, SOAK, "stage {stage} of {id} still soaks");
    let why = closed(ledger, sent, gate, rollout).filter(|_| !is_exempt(rollout));
    ensure!(why.is_none(), CLOSED, "stage {stage} of {id}: {}", why.unwrap());
    let queues = |moment: &Moment| moment.rollout(id).is_some_and(|it| would_queue(moment, it));
    let certain = !ledger.switches.waiting_frees_stage && ledger.readable(&sent.pass).iter().all(queues);
    ensure!(!certain || is_exempt(rollout), CLOSED, "{id} is promoted into the queue for a taken stage");
    Ok(Some("gate: promoted"))
}

/// A resume lets no rollout out through a closed gate, whose soak on Hub may have run out meanwhile.
pub fn resume(ledger: &Ledger, sent: &Sent) -> Checked {
    let lets_out = |rollout: &Rollout| {
        let (stage, Some(Some(gate))) = (rollout.stage(), sent.gates.get(rollout.current)) else { return false };
        let spent = stage.end_time.is_some_and(|began| began + stage.declared.soak <= sent.pass.began);
        let runs_on = ledger.switches.soak_runs_while_paused && stage.phase == Phase::Soaking;
        let forced = is_forced(ledger, &rollout.id, rollout.current + 1, sent.pass.began);
        runs_on && spent && !is_exempt(rollout) && !forced && closed(ledger, sent, gate, rollout).is_some()
    };
    let mut read = as_read(ledger, sent).peekable();
    ensure!(read.peek().is_none() || !read.all(lets_out), CLOSED, "resuming {} ends its stage", sent.rollout);
    Ok(None)
}

/// Hub's own clock has ended a stage.
pub fn lapsed(ledger: &Ledger, id: &str, stage: usize) -> Checked {
    let (Some(rollout), Some(Some(gate))) = (ledger.truth().rollout(id), ledger.gates.get(stage - 1)) else {
        return Ok(None);
    };
    let since = ledger.now - ledger.reaction;
    let failing = !gate.gate.checks.is_empty() && ledger.failing_since.is_some_and(|time| time < since);
    if is_exempt(rollout)
        || is_forced(ledger, id, stage, since)
        || !(failing || lacks_approval(ledger, gate, id, stage))
    {
        return Ok(None);
    }
    let recent = || ledger.effects.iter().rev().take_while(|effect| effect.time >= since);
    let resumed_by_others = recent().any(|effect| {
        matches!(&effect.change, Change::RolloutResumed { rollout, .. } if rollout == id)
            && ledger.cause(effect).is_none()
    });
    let had_time =
        [ledger.troubled, gate.since, rollout.stages[stage - 1].end_time.unwrap()].iter().all(|it| *it < since);
    // Without Hub's word on when the soak began, its last hour is known only to within a poll.
    let blurred = ledger.switches.stage_end_time_absent && rollout.stages[stage - 1].soak_overridden;
    ensure!(!had_time || blurred || resumed_by_others, CLOSED, "{id} leaves stage {stage} while the operator runs");
    Ok(Some("gate: lapsed"))
}
