//! Rule 1: upgrade when the minimum exceeds the target. And rule 2's order: nodes follow.

use kube::ResourceExt;

use super::{
    pass::{Pass, View},
    request::{self, Wish},
    verdict::Verdict,
};
use crate::{
    api::{
        Reason, UpgradeType, Version, is_live,
        records::{Origin, Verb, Witness, WriteState},
    },
    hub::{Rollout, UpgradeRequest},
    text::clip,
};

pub const BY_STAGE_EDIT: &str = "CANCELLED_INCOMPATIBLE_ROLLOUT_SEQUENCE";
/// The state of a rollout that was live when last seen, and is no longer listed.
const VANISHED: &str = "VANISHED";

enum Need {
    Nothing,
    /// With the rollout that a stage edit cancelled, if that is why.
    Request(Option<String>),
    Person(Verdict),
}

/// `clear` is whether the sequence works and equals the spec, so that an upgrade may start.
pub fn converge(pass: &mut Pass<'_>, view: View<'_>, mut clear: bool) {
    for kind in UpgradeType::ALL {
        let met = pass.spec.minimum(kind).is_none_or(|minimum| meet(pass, view, kind, &minimum, clear));
        let unconfirmed = note_unconfirmed(pass, kind);
        if met {
            drop_refusal(pass, kind);
        }
        clear &= met && !unconfirmed;
        note_lowered(pass, view, kind);
    }
}

/// Lists the rollouts that will follow once the sequence is created, or adopted.
pub fn foresee(pass: &mut Pass<'_>, view: Option<View<'_>>) {
    for kind in UpgradeType::ALL {
        let unmet =
            |minimum: &Version| view.is_none_or(|view| !matches!(need(pass, view, kind, minimum), Need::Nothing));
        if let Some(minimum) = pass.spec.minimum(kind).filter(unmet) {
            pass.pending_change(rollout_of(kind, &minimum));
        }
    }
}

fn rollout_of(kind: UpgradeType, minimum: &Version) -> String {
    format!("start a {} rollout of {minimum}", kind.noun())
}

/// Whether the minimum is met.
fn meet(pass: &mut Pass<'_>, view: View<'_>, kind: UpgradeType, minimum: &Version, clear: bool) -> bool {
    let need = need(pass, view, kind, minimum);
    if !matches!(need, Need::Nothing) {
        pass.pending_change(rollout_of(kind, minimum));
    }
    match need {
        Need::Nothing => return true,
        Need::Person(verdict) => pass.note(verdict),
        Need::Request(retry_of) => match version_to_send(pass, view, kind, minimum, clear) {
            Err(verdict) => pass.note(verdict),
            Ok(version) => {
                let wish = Wish {
                    request: UpgradeRequest {
                        upgrade_type: kind,
                        version: version.to_string(),
                        ..UpgradeRequest::default()
                    },
                    version,
                    origin: Origin { minimum: Some(minimum.to_string()), ..Origin::default() },
                    identity: retry_of.map_or(minimum.to_string(), |id| format!("{minimum} after {id}")),
                    cause: format!("{} is {minimum}", kind.minimum_field()),
                };
                let attempt = request::pursue(pass, view, wish);
                pass.note(attempt.verdict);
            }
        },
    }
    false
}

pub fn covers(version: &str, minimum: &Version) -> bool {
    Version::parse(version).is_some_and(|version| version.covers(minimum))
}

/// The rollout that answers a minimum: a completed one, else a live one, else the newest cancelled.
pub fn witness(pass: &Pass<'_>, view: View<'_>, kind: UpgradeType, minimum: &Version) -> Option<Witness> {
    let remembered = pass.records.witnesses.get(&kind);
    let unlisted = remembered.filter(|old| view.rollout(&old.id).is_none()).map(|old| Witness {
        state: if is_live(&old.state) { VANISHED.into() } else { old.state.clone() },
        ..old.clone()
    });
    let listed = view.of(kind).filter(|rollout| rollout.is_regular()).map(|rollout| Witness {
        id: rollout.id().to_owned(),
        version: clip(&rollout.version_upgrade.desired_version, 64),
        state: if rollout.is_live() { "RUNNING".into() } else { rollout.state.clone() },
        reason: if rollout.is_cancelled() { clip(&rollout.state_reason_type, 64) } else { String::new() },
        left_behind: remembered.filter(|old| old.id == rollout.id()).and_then(|old| old.left_behind),
    });
    // Of equal rank the last wins. An unlisted one is older than the listed, unless it was live.
    let rank = |witness: &Witness| match witness.state.as_str() {
        "COMPLETED" => 3,
        "RUNNING" => 2,
        VANISHED => 1,
        _ => 0,
    };
    unlisted.into_iter().chain(listed).filter(|witness| covers(&witness.version, minimum)).max_by_key(rank)
}

/// The table of rule 1.
fn need(pass: &Pass<'_>, view: View<'_>, kind: UpgradeType, minimum: &Version) -> Need {
    let target = view.sequence.target(kind);
    if covers(view.sequence.last_qualified(kind), minimum) {
        return Need::Nothing;
    }
    match witness(pass, view, kind, minimum) {
        Some(found) if found.state == "CANCELLED" && found.reason == BY_STAGE_EDIT => Need::Request(Some(found.id)),
        Some(found) if found.state == "CANCELLED" || found.state == VANISHED => {
            Need::Person(cancelled(pass, kind, &found))
        }
        Some(_) => Need::Nothing,
        None if covers(target, minimum) => Need::Nothing,
        None if !target.is_empty() && Version::parse(target).is_none() => Need::Person(Verdict::stalled(
            Reason::HubError,
            format!(
                "Hub's {} target, {}, cannot be compared with {minimum}, so no upgrade is requested.",
                kind.noun(),
                clip(target, 64)
            ),
        )),
        None => Need::Request(None),
    }
}

fn cancelled(pass: &Pass<'_>, kind: UpgradeType, witness: &Witness) -> Verdict {
    let Witness { id, version, reason, .. } = witness;
    let field = kind.minimum_field();
    if let Some(entry) = Version::parse(version).and_then(|version| pass.spec.blocks(&version)) {
        return Verdict::stalled(
            Reason::VersionBlocked,
            format!(
                "Rollout {id} of {version} was cancelled, and blockedVersions has {entry}. Set {field} to another, exact \
                 version: a higher one starts by itself, and a lower one with `kubectl rollseq upgrade`."
            ),
        );
    }
    let fate = match reason.as_str() {
        _ if witness.state == VANISHED => "is no longer listed by Hub, and did not finish".into(),
        "" => "was cancelled".into(),
        reason => format!("was cancelled ({reason})"),
    };
    Verdict::stalled(
        Reason::RolloutCancelled,
        format!(
            "Rollout {id} of {version} {fate}, so {field} is not met. Change it, or retry with a RolloutAction: sequence: {}, \
             upgrade: {{type: {kind}, version: {version}, retryOf: {id}}}",
            pass.input.object.name_any()
        ),
    )
}

/// What to ask Hub for, or what stands in the way.
fn version_to_send(
    pass: &mut Pass<'_>,
    view: View<'_>,
    kind: UpgradeType,
    minimum: &Version,
    clear: bool,
) -> Result<Version, Verdict> {
    let upgrade = format!("The {} upgrade to {minimum}", kind.noun());
    if pass.spec.pause_rollouts {
        return Err(Verdict::stalled(
            Reason::PausedBySpec,
            format!("{upgrade} is held by pauseRollouts. Remove that to start it."),
        ));
    }
    // A cancel on its way may be of the rollout that this one would follow.
    let cancelling = view.live().any(|rollout| pass.in_flight(Verb::Cancel, rollout.id()));
    let behind_control_plane = kind == UpgradeType::Node && request::unlisted(pass, view, UpgradeType::ControlPlane);
    if !clear || cancelling || behind_control_plane {
        return Err(Verdict::working(Reason::RequestingUpgrade, format!("{upgrade} waits for the steps before it.")));
    }
    let version = match kind {
        UpgradeType::ControlPlane => minimum.clone(),
        UpgradeType::Node => follow_control_plane(pass, view, minimum)?,
    };
    match pass.spec.blocks(&version) {
        None => Ok(version),
        Some(entry) => Err(Verdict::stalled(
            Reason::VersionBlocked,
            format!(
                "{upgrade} is not requested: {version} is or could resolve to {entry}, which is in blockedVersions. Set {} to \
                 another, exact version, of the form 1.35.6-gke.1000.",
                kind.minimum_field()
            ),
        )),
    }
}

/// Nodes cannot pass their control plane.
fn follow_control_plane(pass: &Pass<'_>, view: View<'_>, minimum: &Version) -> Result<Version, Verdict> {
    let kind = UpgradeType::ControlPlane;
    let regular = view.of(kind).filter(|rollout| rollout.is_regular());
    // Hub may move its target only after the rollout is listed.
    let going = regular.clone().filter(|rollout| !rollout.is_cancelled()).filter_map(Rollout::version);
    let Some(target) = going.chain(Version::parse(view.sequence.target(kind))).max() else {
        return Ok(minimum.clone());
    };
    let wait = |why: String| {
        Verdict::stalled(Reason::WaitingForControlPlane, format!("The node upgrade to {minimum} waits: {why}."))
    };
    if !target.covers(minimum) {
        return Err(wait(format!(
            "the control plane's target is {target}. Raise minControlPlaneVersion to \"{minimum}\""
        )));
    }
    let qualified = covers(view.sequence.last_qualified(kind), &target);
    if let Some(stopped) = witness(pass, view, kind, &target)
        .filter(|found| !qualified && !matches!(found.state.as_str(), "RUNNING" | "COMPLETED"))
    {
        return Err(wait(format!(
            "control plane rollout {} of {target} was cancelled. Retry it, or start another",
            stopped.id
        )));
    }
    Ok(if target.matches(minimum) { target } else { minimum.clone() })
}

/// Whether a request for a minimum is still on its way, whatever the minimum is now.
fn note_unconfirmed(pass: &mut Pass<'_>, kind: UpgradeType) -> bool {
    let last = request::last(pass, kind).filter(|(_, upgrade)| upgrade.origin.minimum.is_some() && !upgrade.seen);
    let Some((record, upgrade)) = last.filter(|(record, _)| pass.in_flight(Verb::Upgrade, &record.subject)) else {
        return false;
    };
    let task = format!("list the {} rollout of {}", kind.noun(), upgrade.version);
    pass.note(pass.while_hub_works(Some(record), &task, Reason::RequestingUpgrade));
    pass.wait();
    true
}

fn drop_refusal(pass: &mut Pass<'_>, kind: UpgradeType) {
    let refused =
        request::last(pass, kind).is_some_and(|(record, upgrade)| record.state == WriteState::Refused && !upgrade.seen);
    if refused && !pass.claimed.contains_key(&kind) {
        pass.forget(Verb::Upgrade, &kind.to_string());
    }
}

/// A `git revert` must not look like a stop.
fn note_lowered(pass: &mut Pass<'_>, view: View<'_>, kind: UpgradeType) {
    let minimum = pass.spec.minimum(kind);
    for rollout in view.of(kind).filter(|rollout| rollout.is_live()) {
        let started_for = pass.records.rollouts.get(rollout.id()).and_then(|record| record.origin.minimum.as_deref());
        let Some(higher) = started_for.and_then(Version::parse) else { continue };
        if !minimum.as_ref().is_some_and(|minimum| minimum.covers(&higher)) {
            let (id, version, field) =
                (rollout.id(), clip(&rollout.version_upgrade.desired_version, 64), kind.minimum_field());
            pass.note(Verdict::stalled(
                Reason::MinimumLowered,
                format!(
                    "Lowering or removing {field} stops nothing: rollout {id} of {version}, started for {higher}, goes on. To stop \
                     it, add \"{version}\" to blockedVersions, or cancel it. To keep it, set {field} back."
                ),
            ));
        }
    }
}
