//! Asking for a rollout. Rule 3: one request makes one. Rule 4: force only what must be forced.

use std::time::Duration;

use super::{
    pass::{Pass, View},
    read_back,
    send::{Attempt, Draft},
    timing::{after, between},
    verdict::Verdict,
};
use crate::{
    api::{
        Reason, UpgradeType, Version,
        duration::MINUTE,
        records::{FailureKind, Origin, UpgradeRecord, Verb, WriteRecord, WriteState},
    },
    hub::{Mutation, Operation, Rollout, UpgradeRequest},
    text::clip,
};

/// How long Hub's `active_rollout_exists` is a ground for force, if `--settle` is not longer. Later,
/// ask unforced again.
const REFUSAL_STANDS: Duration = MINUTE;
/// How far Hub's clock may be ahead of ours.
const SKEW: Duration = MINUTE;

/// A rollout that a minimum or an action wants.
pub struct Wish {
    pub request: UpgradeRequest,
    pub version: Version,
    pub origin: Origin,
    /// Names the wish. Once Hub has accepted it, the same one is never sent again.
    pub identity: String,
    /// Who wants it, for the Event.
    pub cause: String,
}

pub fn last<'p>(pass: &'p Pass<'_>, kind: UpgradeType) -> Option<(&'p WriteRecord, &'p UpgradeRecord)> {
    let record = pass.sent(Verb::Upgrade, &kind.to_string())?;
    Some((record, record.upgrade.as_ref()?))
}

fn fitting<'a>(view: View<'a>, kind: UpgradeType, version: &str) -> impl Iterator<Item = &'a Rollout> {
    let version = Version::parse(version);
    view.of(kind).filter(move |rollout| {
        rollout.trigger != "GKE"
            && rollout.version().zip(version.as_ref()).is_some_and(|(its, ours)| its.overlaps(ours))
    })
}

/// Finds the rollout of each request that has not shown one yet.
pub fn absorb(pass: &mut Pass<'_>, view: View<'_>) {
    let (now, settle, records) = (pass.now, pass.settings.settle, &mut pass.records);
    for record in records.writes.iter_mut().filter(|record| record.state != WriteState::Refused) {
        let Some(upgrade) = record.upgrade.as_mut().filter(|upgrade| !upgrade.seen) else { continue };
        let found = match &upgrade.rollout {
            Some(id) => view.rollout(id),
            // A minimum never asks for a patch-only rollout, so such a one is someone else's.
            None => fitting(view, upgrade.kind, &upgrade.version)
                .filter(|rollout| upgrade.origin.minimum.is_none() || rollout.is_regular())
                .find(|rollout| !upgrade.earlier.iter().any(|id| id == rollout.id())),
        };
        let Some(rollout) = found else { continue };
        // One that began long after a lost request is someone else's, and gets none of its exemptions.
        let too_late =
            between(record.time, now) >= settle && rollout.create_time > Some(after(record.time, settle + SKEW));
        if upgrade.rollout.is_some() || record.state == WriteState::Accepted || !too_late {
            records.rollouts.entry(rollout.id().to_owned()).or_default().origin = upgrade.origin.clone();
        }
        (upgrade.rollout, upgrade.seen) = (Some(rollout.id().to_owned()), true);
        upgrade.earlier.clear();
        pass.memory.retries.remove(&(Verb::Upgrade, record.subject.clone()));
        if record.state != WriteState::Accepted {
            (record.state, record.failure) = (WriteState::Done, None);
        }
    }
}

/// Whether a request of this type may have made, or may yet make, a rollout that is not listed.
pub fn unlisted(pass: &mut Pass<'_>, view: View<'_>, kind: UpgradeType) -> bool {
    let Some((record, upgrade)) = last(pass, kind) else { return false };
    let listed = upgrade.seen && upgrade.rollout.as_ref().is_some_and(|id| view.rollout(id).is_some());
    let unanswered = !listed && matches!(record.state, WriteState::Sending | WriteState::Unclear);
    let unlisted = match record.state {
        _ if listed => false,
        WriteState::Sending | WriteState::Unclear if pass.settled(record.time) => hub_at_work(pass),
        _ => pass.in_flight(Verb::Upgrade, &record.subject),
    };
    if unlisted {
        pass.wait();
    } else if unanswered {
        // It is lost. Were it judged anew each time, every later operation would revive it.
        let of_kind = |record: &&mut WriteRecord| record.upgrade.as_ref().is_some_and(|upgrade| upgrade.kind == kind);
        pass.records.writes.iter_mut().filter(of_kind).for_each(|record| record.state = WriteState::Refused);
    }
    unlisted
}

/// Whether an operation on the sequence runs, or ended so lately that reads may not show it.
fn hub_at_work(pass: &mut Pass<'_>) -> bool {
    let Some(operations) = pass.operations() else { return true };
    let id = pass.input.object.sequence_id();
    // What Hub names as the target of an upgrade is not known: the sequence, its rollout, or nothing.
    let bears_on_it = |operation: &&Operation| {
        let target = &operation.metadata.target;
        target.is_empty() || target.contains("/rollouts/") || operation.targets("rolloutSequences", &id)
    };
    operations.iter().filter(bears_on_it).any(|operation| {
        let lately = |end| !pass.settled(end) && end <= after(pass.now, SKEW);
        !operation.done || operation.has_verb("upgrade") && operation.metadata.end_time.is_some_and(lately)
    })
}

/// Takes the next step towards the rollout. The caller has found that it does not exist.
pub fn pursue(pass: &mut Pass<'_>, view: View<'_>, wish: Wish) -> Attempt {
    let kind = wish.request.upgrade_type;
    if let Some(ahead) = pass.claimed.get(&kind) {
        let message =
            format!("The {} upgrade to {} waits behind an action. {}", kind.noun(), wish.version, ahead.message);
        return Attempt { verdict: Verdict { message, ..ahead.clone() }, refused: false };
    }
    let attempt = next_step(pass, view, &wish);
    // An action that has just been refused is over, and holds up nothing.
    if !attempt.refused || wish.origin.action.is_none() {
        pass.claimed.insert(kind, attempt.verdict.clone());
    }
    attempt
}

fn next_step(pass: &mut Pass<'_>, view: View<'_>, wish: &Wish) -> Attempt {
    let kind = wish.request.upgrade_type;
    let mut draft = draft(view, wish, false);
    if unlisted(pass, view, kind) || hub_is_locked(pass) {
        pass.wait();
        return pass.attempt(&draft, Reason::RequestingUpgrade);
    }
    let earlier = last(pass, kind).filter(|(record, _)| record.content == wish.identity);
    if earlier.is_some_and(|(record, upgrade)| record.state == WriteState::Done || upgrade.seen) {
        return Attempt { verdict: unconfirmed(wish), refused: true };
    }
    let occupied = earlier.filter(|(record, _)| {
        record.state == WriteState::Refused
            && record.failure.as_ref().is_some_and(|failure| failure.kind == FailureKind::ActiveRolloutExists)
    });
    // A prioritized request cancels what is on stage 1 without being forced.
    if occupied.is_some() || wish.request.prioritized {
        let occupants: Vec<_> = view.live().filter(|rollout| on_first_stage(rollout, kind)).collect();
        if let Some(attempt) = occupants.iter().find_map(|occupant| must_yield(wish, occupant)) {
            return attempt;
        }
        let stands = REFUSAL_STANDS.max(pass.settings.settle);
        let just_refused =
            occupied.is_some_and(|(record, upgrade)| !upgrade.forced && between(record.time, pass.now) < stands);
        let force = just_refused && !occupants.is_empty() && list_is_current(view, wish);
        if force || wish.request.prioritized {
            draft = self::draft(view, wish, force);
            draft.write.cancels = occupants.iter().map(|rollout| rollout.id().to_owned()).collect();
        }
    }
    let attempt = pass.attempt(&draft, Reason::RequestingUpgrade);
    // A minimum outlasts a refusal. An action ends with it.
    if attempt.refused && wish.origin.action.is_some() { attempt } else { pass.send(draft, Reason::RequestingUpgrade) }
}

/// Whether a write of ours holds Hub's lock, or would cancel the new rollout.
fn hub_is_locked(pass: &Pass<'_>) -> bool {
    let on_sequence = |verb| matches!(verb, Verb::Create | Verb::Update | Verb::Delete | Verb::Upgrade);
    read_back::restaging(pass)
        || pass.records.writes.iter().any(|record| record.state == WriteState::Accepted && on_sequence(record.verb))
}

pub fn on_first_stage(rollout: &Rollout, kind: UpgradeType) -> bool {
    rollout.kind().is_none_or(|its| its == kind) && rollout.current_stage().is_none_or(|stage| stage.stage_number <= 1)
}

/// A higher target with no rollout in the list means that the list is behind.
fn list_is_current(view: View<'_>, wish: &Wish) -> bool {
    let kind = wish.request.upgrade_type;
    let higher = Version::parse(view.sequence.target(kind)).filter(|target| target.covers(&wish.version));
    higher.is_none_or(|target| view.of(kind).any(|rollout| rollout.version().as_ref() == Some(&target)))
}

fn must_yield(wish: &Wish, occupant: &Rollout) -> Option<Attempt> {
    let ordinary =
        occupant.intent == "REGULAR_UPGRADE" && occupant.kind().is_some() && occupant.current_stage().is_some();
    let lower = occupant.version().is_some_and(|version| version < wish.version);
    let (what, advice, refused) = if occupant.is_mandatory() {
        ("is mandatory", "It starts when that one leaves stage 1", false)
    } else if occupant.prioritized || !ordinary {
        ("is an emergency rollout", "It starts when that one leaves stage 1, or is cancelled", false)
    } else if !lower && !wish.request.prioritized {
        ("is not of a lower version", "Cancel that one, or ask again with prioritized: true", true)
    } else {
        return None;
    };
    let message = format!(
        "The {} upgrade to {} is held up: rollout {} ({}) is on stage 1 and {what}. {advice}.",
        wish.request.upgrade_type.noun(),
        wish.version,
        occupant.id(),
        clip(&occupant.version_upgrade.desired_version, 64),
    );
    Some(Attempt { verdict: Verdict::stalled(Reason::FirstStageOccupied, message), refused })
}

fn unconfirmed(wish: &Wish) -> Verdict {
    let message = format!(
        "Hub accepted the {} upgrade to {}, and lists no rollout for it. It is not sent again. Look with `gcloud container \
         fleet rollouts list`; a RolloutAction with upgrade asks anew.",
        wish.request.upgrade_type.noun(),
        wish.version
    );
    Verdict::stalled(Reason::UpgradeUnconfirmed, message)
}

fn draft(view: View<'_>, wish: &Wish, force: bool) -> Draft {
    let request = UpgradeRequest { force, ..wish.request.clone() };
    let (kind, version) = (request.upgrade_type, request.version.clone());
    let summary = format!(
        "start a {} rollout of {version}{} ({})",
        kind.noun(),
        if force { " by force" } else { "" },
        wish.cause
    );
    let earlier = fitting(view, kind, &version).map(|rollout| rollout.id().to_owned()).collect();
    Draft {
        content: wish.identity.clone(),
        upgrade: Some(UpgradeRecord {
            kind,
            version,
            forced: force,
            earlier,
            origin: wish.origin.clone(),
            ..UpgradeRecord::default()
        }),
        ..Draft::new(Mutation::Upgrade(request), summary)
    }
}
