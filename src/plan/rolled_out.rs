//! The `RolledOut` condition: whether each minimum has finished the last stage.

use super::{
    Read,
    minimums::{covers, witness},
    pass::{Pass, View},
};
use crate::api::{ConditionType, Reason, UpgradeType, Version, records::Witness};

pub fn report(pass: &mut Pass<'_>, view: View<'_>) {
    let mut findings = Vec::new();
    for kind in UpgradeType::ALL {
        match pass.spec.minimum(kind) {
            Some(minimum) => findings.push(judge(pass, view, kind, &minimum)),
            None => drop(pass.records.witnesses.remove(&kind)),
        }
    }
    let worst_first = [
        Reason::RolloutCancelled,
        Reason::InProgress,
        Reason::NotStarted,
        Reason::ClustersLeftBehind,
        Reason::Completed,
    ];
    let Some(reason) = worst_first.into_iter().find(|reason| findings.iter().any(|(found, _)| found == reason)) else {
        return pass.status.conditions.retain(|condition| condition.kind != ConditionType::RolledOut);
    };
    let message = findings.into_iter().map(|(_, sentence)| sentence).collect::<Vec<_>>().join(" ");
    let finished = matches!(reason, Reason::Completed | Reason::ClustersLeftBehind);
    pass.set_condition(ConditionType::RolledOut, finished.into(), reason, &message);
}

fn judge(pass: &mut Pass<'_>, view: View<'_>, kind: UpgradeType, minimum: &Version) -> (Reason, String) {
    let mut witness = witness(pass, view, kind, minimum);
    let counted = witness
        .as_mut()
        .filter(|witness| witness.state == "COMPLETED")
        .is_none_or(|witness| count(pass, view, witness));
    let qualified = covers(view.sequence.last_qualified(kind), minimum);
    let (reason, news) = match &witness {
        Some(Witness { id, .. }) if !counted => {
            (Reason::InProgress, format!("rollout {id} is done, and its clusters are being counted"))
        }
        Some(Witness { id, left_behind: Some((failed, skipped)), .. }) if failed + skipped > 0 => (
            Reason::ClustersLeftBehind,
            format!(
                "rollout {id} finished the last stage, but {failed} of its clusters failed and {skipped} were skipped"
            ),
        ),
        _ if qualified || witness.as_ref().is_some_and(|witness| witness.state == "COMPLETED") => {
            (Reason::Completed, "finished the last stage".into())
        }
        Some(Witness { id, state, .. }) if state == "RUNNING" => {
            let stage = view
                .rollout(id)
                .and_then(|rollout| Some((rollout.current_stage()?.stage_number, rollout.stages.len())));
            let place = stage.map_or("under way".into(), |(number, of)| format!("on stage {number} of {of}"));
            (Reason::InProgress, format!("rollout {id} is {place}"))
        }
        Some(Witness { id, .. }) => (Reason::RolloutCancelled, format!("rollout {id} was cancelled")),
        None => (Reason::NotStarted, "no rollout has started".into()),
    };
    pass.records.witnesses.extend(witness.map(|witness| (kind, witness)));
    (reason, format!("{} {minimum}: {news}.", kind.minimum_field()))
}

/// Counts the clusters that a completed rollout left behind. False while that is still to do.
fn count(pass: &mut Pass<'_>, view: View<'_>, witness: &mut Witness) -> bool {
    if witness.left_behind.is_some() || view.rollout(&witness.id).is_none() {
        return true;
    }
    match pass.input.observed.clusters.get(&witness.id) {
        Some(Ok(summary)) => {
            let counts = summary.0.values().map(|stage| stage.counts);
            let sum =
                |(failed, skipped), c: crate::api::ClusterCounts| (failed + c.failed, skipped + c.skipped + c.pending);
            witness.left_behind = Some(counts.fold((0, 0), sum));
        }
        Some(Err(_)) => pass.wake_in(pass.settings.poll),
        None => pass.read(Read::Clusters(witness.id.clone())),
    }
    witness.left_behind.is_some()
}
