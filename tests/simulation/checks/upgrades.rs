//! Rules 1 to 4: when a rollout may be asked for, how often, and what it may displace.

use jiff::Timestamp;
use rollseq::{
    api::UpgradeAction,
    emulator::{CancelReason, Change, Component, Intent, Outcome, Rollout, Verb},
};

use super::{Checked, ensure};
use crate::{
    ledger::{Ledger, Moment, Sent},
    model::{self, covers},
};

const WANTED: &str = "rule 1: an upgrade is asked for only when it is wanted";
const ORDER: &str = "rule 2: upgrades go in order";
const ONCE: &str = "rule 3: one request makes one rollout";
const FORCE: &str = "rule 4: only what must be forced is";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Need {
    Nothing,
    Request,
    Person,
}

const BY_EDIT: Option<Outcome> = Some(Outcome::Cancelled(CancelReason::SequenceEdited));

fn outcome(rollout: &Rollout) -> Option<Outcome> {
    rollout.outcome.map(|(outcome, _)| outcome)
}

pub fn is_cancelled(rollout: &Rollout) -> bool {
    matches!(outcome(rollout), Some(Outcome::Cancelled(_)))
}

pub fn regular(moment: &Moment, component: Component) -> impl DoubleEndedIterator<Item = &Rollout> {
    let rollouts = moment.rollouts.iter().map(|rollout| &**rollout);
    rollouts.filter(move |rollout| rollout.component == component && rollout.intent == Intent::RegularUpgrade)
}

/// The table of rule 1, for each pairing of a sequence and a list of rollouts from these moments,
/// since the two are read apart. A rollout that Hub no longer lists may be remembered or not.
pub fn needs(ledger: &Ledger, moments: &[Moment], component: Component, minimum: &str) -> Vec<Need> {
    let sequences = || moments.iter().filter_map(|moment| moment.sequence.as_ref());
    let covered = |version: Option<_>| version.is_some_and(|version| covers(version, minimum));
    let mut needs = Vec::new();
    for (moment, listed_at) in moments.iter().flat_map(|moment| [(moment, Timestamp::MIN), (moment, ledger.now)]) {
        let covering = regular(moment, component).filter(|it| covers(it.version, minimum));
        let covering: Vec<_> = covering.filter(|it| ledger.is_listed(it, listed_at)).collect();
        needs.extend(sequences().map(|sequence| match covering.last() {
            _ if covered(sequence.last_qualified(component)) => Need::Nothing,
            _ if !covering.iter().all(|rollout| is_cancelled(rollout)) => Need::Nothing,
            Some(newest) if outcome(newest) == BY_EDIT => Need::Request,
            Some(_) => Need::Person,
            None if covered(sequence.target(component)) => Need::Nothing,
            None => Need::Request,
        }));
    }
    needs
}

pub fn request(ledger: &Ledger, sent: &Sent) -> Checked {
    let version = sent.version();
    let blocked = sent.spec().blocked_versions.iter().any(|entry| model::overlap(entry, version));
    ensure!(!blocked, WANTED, "{version} could be a blocked version");
    if sent.is_for_action() {
        let asks = ledger.open_actions(sent).filter_map(|action| action.spec.upgrade.as_ref()).any(|it| fits(it, sent));
        ensure!(asks, ONCE, "no open action asks for {version}");
    } else {
        for_minimum(ledger, sent)?;
    }
    if sent.has("force") {
        let same_type = |earlier: &&Sent| earlier.verb == Verb::Upgrade && earlier.component() == sent.component();
        let earlier = ledger.writes.iter().rfind(same_type);
        let refused = earlier.is_some_and(|earlier| !earlier.has("force") && made_by(ledger, earlier).is_none());
        ensure!(refused, FORCE, "it does not follow the refusal of an unforced request");
    }
    Ok(None)
}

pub fn fits(action: &UpgradeAction, sent: &Sent) -> bool {
    sent.body["upgradeType"] == action.kind.to_string()
        && sent.version() == action.version
        && sent.has("patchOnly") == action.patch_only
        && sent.has("prioritized") == action.prioritized
        && sent.has("ignoreClusterDisruptionBudgets") == action.bypass_holds
}

pub fn made_by<'a>(ledger: &'a Ledger, sent: &Sent) -> Option<&'a str> {
    ledger.effects.iter().filter(|effect| effect.request == Some(sent.id)).find_map(|effect| match &effect.change {
        Change::RolloutCreated { rollout, .. } => Some(rollout.as_str()),
        _ => None,
    })
}

fn for_minimum(ledger: &Ledger, sent: &Sent) -> Checked {
    let (spec, component, version) = (sent.spec(), sent.component(), sent.version());
    let minimum = model::minimum(spec, component).filter(|minimum| model::overlap(minimum, version));
    ensure!(minimum.is_some(), WANTED, "no minimum asks for {version}");
    ensure!(!spec.pause_rollouts && model::is_valid(spec), WANTED, "the spec is frozen or invalid");
    let readable = ledger.readable(&sent.pass);
    let mut deletions = ledger.effects.iter().filter(|effect| matches!(effect.change, Change::SequenceDeleted { .. }));
    if deletions.any(|deletion| ledger.is_unseen(deletion, sent)) {
        return Ok(None);
    }
    let need = needs(ledger, readable, component, minimum.unwrap());
    ensure!(need.contains(&Need::Request), WANTED, "the minimum needs {:?}", need.last());

    let sequences = || readable.iter().filter_map(|moment| moment.sequence.as_deref());
    let in_sync = sequences().any(|sequence| model::works(sequence) && model::difference(spec, sequence).is_none());
    ensure!(in_sync, ORDER, "the sequence does not work, or differs from the spec");
    if component == Component::ControlPlane {
        return Ok(None);
    }
    let leader = Component::ControlPlane;
    let met =
        model::minimum(spec, leader).is_none_or(|it| needs(ledger, readable, leader, it).contains(&Need::Nothing));
    ensure!(met, ORDER, "nodes go before the control plane's minimum is met");
    let leads = |target: Option<_>| {
        target.is_none_or(|target| {
            let is_alias = model::numbers(version).len() < 4;
            covers(target, version) && !(is_alias && model::matches(target, version))
        })
    };
    let follows = readable.iter().any(|moment| {
        let going = regular(moment, leader).filter(|it| !is_cancelled(it) && ledger.is_listed(it, ledger.now));
        let going = going.map(|rollout| rollout.version).max();
        sequences().any(|sequence| leads(sequence.target(leader).max(going)))
    });
    ensure!(follows, ORDER, "nodes on {version} could pass their control plane");
    Ok(None)
}

/// No rollout that the sender made, or could have read, already answers its wish.
pub fn made(ledger: &Ledger, sent: &Sent, id: &str) -> Checked {
    let known = |rollout: &&Rollout| {
        rollout.id != id
            && ledger.is_listed(rollout, ledger.now)
            && ledger.creation(&rollout.id).is_some_and(|creation| !ledger.is_unseen(creation, sent))
    };
    let component = sent.component();
    // Hub often refuses a repeat, so counting rollouts alone would let most of them pass.
    let mut later = ledger.attempts.iter().filter(|it| it.verb == Verb::Upgrade && it.time > sent.time);
    let repeated = later.any(|it| it.component() == component && it.uid() == sent.uid());
    ensure!(!repeated, ONCE, "another request left while the one for {id} was under way");
    if sent.is_for_action() {
        let rollouts = ledger.truth().rollouts.iter().map(|rollout| &**rollout).filter(known);
        let mut same = rollouts.filter(|it| it.component == component && model::matches(it.version, sent.version()));
        if let Some(newest) = same.next_back() {
            let actions = ledger.open_actions(sent).filter_map(|action| action.spec.upgrade.as_ref());
            let retries = actions.filter(|it| fits(it, sent)).any(|it| it.retry_of.as_ref() == Some(&newest.id));
            ensure!(is_cancelled(newest) && retries, ONCE, "{id} repeats {}", newest.id);
        }
    } else {
        let minimum = model::minimum(sent.spec(), component).unwrap_or(sent.version());
        let covering = regular(ledger.truth(), component).filter(|it| covers(it.version, minimum));
        // One that a stage edit cancelled calls for a request, however lately it was made.
        let mut covering = covering.filter(|it| known(it) || outcome(it) == BY_EDIT);
        if let Some(newest) = covering.next_back() {
            ensure!(outcome(newest) == BY_EDIT, ONCE, "{id} repeats {}", newest.id);
        }
    }
    Ok(Some("effect: rollout"))
}

pub fn forced_over(ledger: &Ledger, sent: &Sent, id: &str) -> Checked {
    let victim = ledger.truth().rollout(id).unwrap();
    if ledger.creation(id).is_some_and(|creation| ledger.is_unseen(creation, sent)) {
        return Ok(Some("allowed: force over an unseen rollout"));
    }
    ensure!(victim.intent == Intent::RegularUpgrade && !victim.prioritized, FORCE, "{id} is an emergency rollout");
    ensure!(sent.has("prioritized") || !covers(victim.version, sent.version()), FORCE, "{id} is not lower");
    Ok(Some("effect: cancel by force"))
}
