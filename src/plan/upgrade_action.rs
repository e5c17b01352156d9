//! The `upgrade` action: the emergency path, and the way to retry.

use std::{collections::BTreeMap, time::Duration};

use kube::ResourceExt;

use super::{
    action_outcomes::{self, Ending, done, not_done},
    actions::Begun,
    pass::{Pass, View},
    request::{self, Wish},
    soak,
    verdict::Verdict,
};
use crate::{
    api::{
        MAX_STAGE_SOAK, Reason, UpgradeAction, Version, duration,
        records::{Origin, Outcome, WriteState},
    },
    hub::{Seconds, SoakOverrides, UpgradeRequest},
};

pub fn carry_out(pass: &mut Pass<'_>, view: View<'_>, upgrade: &UpgradeAction, action: &Begun<'_>) -> Ending {
    let (kind, uid) = (upgrade.kind, action.object.uid().unwrap_or_default());
    let ours = request::last(pass, kind).filter(|(record, _)| record.content == uid);
    if let Some(id) = ours.filter(|(_, request)| request.seen).and_then(|(_, request)| request.rollout.as_ref()) {
        let frozen = if pass.spec.pause_rollouts && !upgrade.bypass_holds { " pauseRollouts holds it." } else { "" };
        return Ok(done(Reason::Done, format!("Started rollout {id}.{frozen}"), id));
    }
    let accepted = ours.is_some_and(|(record, _)| record.state == WriteState::Done);
    if ours.is_some() && request::unlisted(pass, view, kind) {
        let verdict = Verdict::working(Reason::RequestingUpgrade, "Waiting for Hub to list the rollout.");
        pass.claimed.insert(kind, verdict.clone());
        return Err(verdict);
    }
    let wish = match wish(pass, view, upgrade, action) {
        Ok(wish) => wish,
        Err(outcome) => return Ok(outcome),
    };
    if let Some(outcome) = action_outcomes::too_late(action.object, pass.now).filter(|_| !accepted) {
        return Ok(outcome);
    }
    if view.sequence.is_initializing() {
        pass.wait();
        return Err(Verdict::working(Reason::Initializing, "Waiting for Hub to initialize the sequence."));
    }
    let attempt = request::pursue(pass, view, wish);
    if attempt.refused { Ok(not_done(attempt.verdict.reason, attempt.verdict.message)) } else { Err(attempt.verdict) }
}

/// The request to send, or how the action ends without one.
fn wish(pass: &Pass<'_>, view: View<'_>, upgrade: &UpgradeAction, action: &Begun<'_>) -> Result<Wish, Outcome> {
    let version = Version::parse(&upgrade.version).filter(Version::is_exact);
    let version =
        version.ok_or(not_done(Reason::InvalidSpec, "spec.upgrade.version must be exact, such as 1.35.6-gke.1000."))?;
    if let Some(entry) = pass.spec.blocks(&version) {
        return Err(not_done(Reason::VersionBlocked, format!("{version} matches {entry} in blockedVersions.")));
    }
    check_existing(pass, view, upgrade, &version)?;
    let (declared, on_hub) = soaks(pass, view, upgrade)?;
    let uid = action.object.uid().unwrap_or_default();
    Ok(Wish {
        request: UpgradeRequest {
            upgrade_type: upgrade.kind,
            version: version.to_string(),
            force: false,
            patch_only: upgrade.patch_only,
            prioritized: upgrade.prioritized,
            ignore_maintenance_policies: upgrade.ignore_maintenance_policies,
            ignore_cluster_disruption_budgets: upgrade.ignore_cluster_disruption_budgets,
            soak_duration_override_per_stage: (!on_hub.is_empty()).then_some(SoakOverrides { stage_overrides: on_hub }),
        },
        version,
        origin: Origin {
            minimum: None,
            action: Some(uid.clone()),
            bypass_holds: upgrade.bypass_holds,
            soaks: declared,
        },
        identity: uid,
        cause: action.cause(),
    })
}

/// A rollout of this type and version stops another, unless it was cancelled and `retryOf` names it.
fn check_existing(pass: &Pass<'_>, view: View<'_>, upgrade: &UpgradeAction, version: &Version) -> Result<(), Outcome> {
    let listed = view.of(upgrade.kind).rfind(|rollout| rollout.version().as_ref() == Some(version));
    let remembered =
        pass.records.witnesses.get(&upgrade.kind).filter(|old| Version::parse(&old.version).as_ref() == Some(version));
    let newest = listed.map(|rollout| (rollout.id(), rollout.is_cancelled()));
    match (newest.or(remembered.map(|old| (old.id.as_str(), old.state != "COMPLETED"))), upgrade.retry_of.as_deref()) {
        (None, None) => Ok(()),
        (None, Some(id)) => Err(not_done(
            Reason::UnknownRollout,
            format!("retryOf names {id}, but the sequence has no {} rollout of {version}.", upgrade.kind.noun()),
        )),
        (Some((id, true)), Some(retry_of)) if id == retry_of => Ok(()),
        (Some((id, true)), _) => Err(not_done(
            Reason::RolloutCancelled,
            format!("Rollout {id} of {version} was cancelled. To run it again, add retryOf: {id}."),
        )),
        (Some((id, false)), _) => {
            Err(done(Reason::AlreadyDone, format!("Rollout {id} of {version} exists, so none was started."), id))
        }
    }
}

type Soaks = (BTreeMap<String, u64>, BTreeMap<String, Seconds>);

/// The soak overrides by stage: as declared, and as Hub gets them, with each gate's addition.
fn soaks(pass: &Pass<'_>, view: View<'_>, upgrade: &UpgradeAction) -> Result<Soaks, Outcome> {
    let invalid = |message: String| not_done(Reason::InvalidSpec, message);
    let numbers: Vec<i32> = (1..).take(view.sequence.config.stages.len()).collect();
    if let Some(key) =
        upgrade.stage_soak_durations.keys().find(|key| !numbers.iter().any(|number| number.to_string() == **key))
    {
        return Err(invalid(format!(
            "spec.upgrade.stageSoakDurations names stage {key}, and the sequence has {}.",
            numbers.len()
        )));
    }
    let mut soaks = Soaks::default();
    for number in numbers {
        let gated = soak::in_force(pass, number).and_then(|stage| Some((stage.soak, stage.gate.as_ref()?)));
        let given = upgrade.stage_soak_durations.get(&number.to_string()).or(upgrade.soak_duration.as_ref());
        let declared = match (given, gated) {
            (Some(text), _) => duration::parse(text).ok_or(invalid("A soak must be a duration, such as 1h.".into()))?,
            // Without its gate, the stage must not keep the longer soak either.
            (None, Some((soak, _))) if upgrade.bypass_holds => Duration::from_secs(soak),
            (None, _) => continue,
        };
        let addition =
            gated.filter(|_| !upgrade.bypass_holds).map_or(Duration::ZERO, |(_, gate)| gate.fail_open_after());
        let on_hub = declared.saturating_add(addition);
        if on_hub > MAX_STAGE_SOAK {
            let soak = duration::format(on_hub);
            return Err(invalid(format!(
                "The soak of stage {number} comes to {soak} on Hub, which allows 30d. Use a shorter one, such as 1h."
            )));
        }
        soaks.0.insert(number.to_string(), declared.as_secs());
        soaks.1.insert(number.to_string(), Seconds(on_hub));
    }
    Ok(soaks)
}
