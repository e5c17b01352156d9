//! Once edits and faults stop, the world reaches the spec, or `Stalled` with a true reason, and goes
//! quiet.

use jiff::Timestamp;
use rollseq::{
    api::{Condition, ConditionType, Reason, RolloutSequence},
    emulator::{Change, Component, Health, Pause, Phase, Rollout, Verb},
};

use super::{
    Checked, ensure, gates,
    sequence::equals_spec,
    steering,
    upgrades::{self, Need, needs},
};
use crate::{
    ledger::{Ledger, Moment},
    model::{self, COMPONENTS, Mark},
    state::{Signal, State},
};

const QUIET: &str = "rule 9: the operator goes quiet";
const HELD: &str = "rule 2: nothing holds up cancels and pauses";
const RELEASED: &str = "holds: a rollout that nothing holds is resumed";
const LEFT_OVER: &str = "rule 8: a failed create leaves nothing";
const REASON: &str = "status: Stalled gives a true reason";
const ACTIONS: &str = "actions: each ends, with a true outcome";

fn health(object: &RolloutSequence) -> Option<&Condition> {
    let conditions = &object.status.as_ref()?.conditions;
    let current = |it: &&Condition| it.is_true() && Some(it.observed_generation) == object.metadata.generation;
    conditions.iter().filter(current).find(|it| matches!(it.kind, ConditionType::Ready | ConditionType::Stalled))
}

/// Whether nothing has moved for as long as the operator takes to react, and nothing is about to.
pub fn is_at_rest(state: &State) -> Checked {
    let (ledger, object) = (&state.ledger, state.store.objects.sequence.as_deref());
    let since = ledger.now - ledger.reaction;
    let moves = |rollout: &Rollout| rollout.pause.is_none() && rollout.stage().phase != Phase::Running;
    let hub_works = ledger.effects.last().is_some_and(|effect| effect.time >= since)
        || ledger.truth().live().any(moves)
        || state.hub.next_event().is_some_and(|time| time < ledger.now + ledger.reaction);
    ensure!(!hub_works && ledger.troubled < since, QUIET, "Hub never comes to rest");
    for (name, action) in &state.store.objects.actions {
        ensure!(action.outcome().is_some(), ACTIONS, "{name} has no outcome");
    }
    let health = object.map(health);
    ensure!(health != Some(None), QUIET, "the object is neither Ready nor Stalled");
    // A write that Hub refuses is tried again, and rule 3 has each try of an upgrade recorded.
    let recent: Vec<_> = ledger.attempts.iter().rev().take_while(|sent| sent.time >= since).collect();
    let retries = health.flatten().is_some_and(|it| it.kind == ConditionType::Stalled)
        && recent.len() <= 4 * state.replicas.len();
    ensure!(recent.is_empty() || retries, QUIET, "{:?} is sent again and again", recent[0].verb);
    let records_tries = recent.iter().any(|sent| sent.verb == Verb::Upgrade);
    ensure!(ledger.stirred < since || records_tries, QUIET, "Kubernetes is written again and again");
    Ok(None)
}

pub fn rest(state: &State) -> Checked {
    let ledger = &state.ledger;
    actions(ledger)?;
    let Some(object) = state.store.objects.sequence.as_deref() else { return Ok(Some("end: deleted")) };
    let (health, truth) = (health(object).unwrap(), ledger.truth());
    let ours = truth.sequence.as_deref().filter(|it| model::mark(it) == Mark::Ours && !object.spec.observe_only);
    if let Some(sequence) = ours.filter(|_| object.metadata.deletion_timestamp.is_none()) {
        let creation = ledger.effects.iter().rfind(|it| matches!(it.change, Change::SequenceCreated { .. })).unwrap();
        let remembered = ledger.cause(creation).is_some_and(|sent| ledger.is_remembered(sent))
            && ledger.switches.finished_operations_kept.is_none();
        ensure!(
            !(model::is_broken(sequence) && truth.rollouts.is_empty() && remembered),
            LEFT_OVER,
            "it is still there"
        );
        for rollout in truth.live().filter(|rollout| !rollout.intent.is_mandatory()) {
            holds(state, object, rollout)?;
        }
    }
    if health.kind == ConditionType::Ready {
        equals_spec(ledger, ledger.since(ledger.now), object)?;
        return Ok(Some("end: Ready"));
    }
    ensure!(is_true(ledger, object, health.reason), REASON, "{}: {}", health.reason, health.message);
    Ok(Some("end: Stalled"))
}

fn holds(state: &State, object: &RolloutSequence, rollout: &Rollout) -> Checked {
    let (ledger, spec, id) = (&state.ledger, &object.spec, &rollout.id);
    ensure!(!model::is_blocked(spec, rollout.version), HELD, "{id} is blocked, and live");
    let frozen = spec.pause_rollouts && !steering::bypasses_holds(rollout);
    let held = frozen || steering::holding_action(ledger, id, ledger.now).is_some();
    ensure!(!held || rollout.pause.is_some(), HELD, "{id} is held, and runs");

    let by_us = |pause| ledger.cause(pause).is_some_and(|sent| sent.uid() == ledger.uid.as_deref());
    let ours = matches!(rollout.pause, Some((Pause::User, _))) && steering::last_pause(ledger, id).is_some_and(by_us);
    let gated = match ledger.gates.get(rollout.current) {
        Some(Some(gate)) => {
            gate.gate.approval && !is_approved(ledger, rollout)
                || !gate.gate.checks.is_empty() && state.signal != Signal::Good
                || gates::would_queue(ledger.truth(), rollout)
        }
        _ => {
            ledger.had_gates && !model::same_stages(spec, ledger.truth().sequence.as_ref().unwrap())
                || !model::is_valid(spec)
        }
    };
    // Without echoes a stage edit seems to wait, and so a gate that the spec has dropped stays.
    let kept_gate = ledger.had_gates && ledger.lacks_echo();
    let may_be_held = spec.pause_rollouts
        || gated
        || kept_gate
        || paused_on_top(ledger, id)
        || steering::resume_actions(ledger, id).any(|resume| resume.ended.is_some_and(|(.., done)| !done))
        || steering::may_be_held_by_action(ledger, id, ledger.now)
        || ledger.failed_checks.iter().any(|(_, failed)| failed == id);
    ensure!(!ours || may_be_held, RELEASED, "{id} stays paused");
    Ok(None)
}

/// Whether Hub took a person's pause of a rollout that we had paused. It has no effect to show.
fn paused_on_top(ledger: &Ledger, id: &str) -> bool {
    let Some(ours) = steering::last_pause(ledger, id) else { return false };
    let theirs = |(time, rollout): &(Timestamp, String)| rollout == id && *time + crate::state::SETTLE >= ours.time;
    ledger.switches.repeated_pause_accepted && ledger.persons_pauses.iter().any(theirs)
}

fn is_approved(ledger: &Ledger, rollout: &Rollout) -> bool {
    let done =
        ledger.actions.iter().filter(|it| it.ended.is_some_and(|(.., done)| done) && it.created > ledger.uid_since);
    done.filter_map(|action| action.spec.approve.as_ref()).any(|it| gates::names(it, &rollout.id, rollout.current + 1))
}

fn actions(ledger: &Ledger) -> Checked {
    for action in &ledger.actions {
        let (name, Some((end, reason, done))) = (&action.name, action.ended) else { continue };
        if let Some(cancel) = action.spec.cancel.as_ref().filter(|_| done) {
            let live = ledger.truth().live().any(|rollout| rollout.id == cancel.rollout);
            ensure!(!live, ACTIONS, "{name} is {reason}, and its rollout is live");
        }
        let Some(upgrade) = action.spec.upgrade.as_ref().filter(|_| reason == Reason::Done) else { continue };
        let started = |moment: &Moment| {
            moment.rollouts.iter().any(|it| it.create_time <= end && model::matches(it.version, &upgrade.version))
        };
        ensure!(ledger.since(action.created).iter().any(started), ACTIONS, "{name} is done, and there is no rollout");
    }
    Ok(None)
}

fn is_true(ledger: &Ledger, object: &RolloutSequence, reason: Reason) -> bool {
    let (spec, truth) = (&object.spec, ledger.truth());
    let sequence = truth.sequence.as_deref();
    let mark = sequence.map(model::mark);
    let has = |component, need| {
        model::minimum(spec, component)
            .is_some_and(|it| needs(ledger, ledger.since(ledger.now), component, it).contains(&need))
    };
    let any = |need| COMPONENTS.into_iter().any(|component| has(component, need));
    // A rollout that Hub stopped listing before its end was read is not known to have finished.
    let vanished =
        ledger.switches.finished_rollouts_kept.is_some() && truth.rollouts.iter().any(|it| upgrades::is_cancelled(it));
    let unreadable = ledger.lacks_echo();
    match reason {
        Reason::InvalidSpec => !model::is_valid(spec),
        Reason::ObserveOnly => spec.observe_only,
        Reason::HubRefused => ledger.writes.last().is_some_and(|sent| matches!(sent.status, 400 | 404)),
        Reason::HubError => sequence.is_some_and(|sequence| sequence.health == Health::Error),
        Reason::OwnedByOther => mark == Some(Mark::Foreign),
        Reason::NotOwned => mark == Some(Mark::Absent) && !spec.adopt,
        Reason::AdoptionBlocked => {
            mark == Some(Mark::Absent) && (unreadable || model::difference(spec, sequence.unwrap()).is_some())
        }
        Reason::StageEditWaiting => {
            sequence.is_some_and(|sequence| unreadable || !model::same_stages(spec, sequence))
                && truth.live().any(|rollout| !spec.cancel_for_stage_change.contains(&rollout.id))
        }
        Reason::RolloutCancelled => any(Need::Person) || vanished,
        Reason::VersionBlocked => {
            !spec.blocked_versions.is_empty() && (any(Need::Person) || any(Need::Request) || vanished)
        }
        Reason::PausedBySpec => spec.pause_rollouts && any(Need::Request),
        Reason::WaitingForControlPlane => has(Component::Node, Need::Request),
        Reason::FirstStageOccupied => any(Need::Request) && truth.live().any(|rollout| rollout.current == 0),
        Reason::MandatoryRollout => truth.live().any(|rollout| rollout.intent.is_mandatory()),
        Reason::MinimumLowered => truth.live().any(|rollout| {
            // A person's rollout may have been taken for that of a lost request.
            let upgrades = ledger.attempts.iter().filter(|sent| sent.verb == Verb::Upgrade && !sent.is_for_action());
            let asked = upgrades.filter(|sent| sent.component() == rollout.component);
            let now = model::minimum(spec, rollout.component).map(model::numbers);
            asked
                .filter(|sent| model::matches(rollout.version, sent.version()))
                .any(|sent| now < model::minimum(sent.spec(), rollout.component).map(model::numbers))
        }),
        _ => false,
    }
}
