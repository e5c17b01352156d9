//! Rollouts in status, and the `Held` condition.

use super::{
    Read, holds, news,
    pass::{Pass, View},
    queue,
    report::shown,
    rolled_out,
    soak::{self, Soak},
    timing::{between, whole_seconds},
};
use crate::{
    api::{ConditionType, HoldStatus, Reason, RolloutStatus, StageStatus, Truth, UpgradeType},
    hub::{ClusterSummary, Rollout},
    text::{clip, list},
};

/// Bounds on the size of status. Hub allows 15 stages, with one rollout of each type on each.
const MAX_LIVE: usize = 32;
const MAX_STAGES: usize = 15;
const MAX_PROBLEMS: usize = 40;

pub fn report(pass: &mut Pass<'_>, view: View<'_>) {
    let last_finished = UpgradeType::ALL
        .into_iter()
        .filter_map(|kind| view.of(kind).filter(|r| !r.is_live()).max_by_key(|r| r.complete_time.or(r.update_time)));
    let chosen = view.live().take(MAX_LIVE).chain(last_finished);
    let mut rollouts: Vec<_> = chosen.map(|rollout| describe(pass, view, rollout)).collect();
    let mut room = MAX_PROBLEMS;
    for stage in rollouts.iter_mut().flat_map(|rollout| rollout.stages.iter_mut().rev()) {
        stage.problems.truncate(room);
        room -= stage.problems.len();
    }
    for rollout in &rollouts {
        pass.events.extend(news::of(pass, view, rollout));
    }
    pass.memory.counted.retain(|id, _| rollouts.iter().any(|rollout| rollout.id == *id));
    pass.status.rollouts = rollouts;
    held(pass);
    rolled_out::report(pass, view);
}

fn describe(pass: &mut Pass<'_>, view: View<'_>, rollout: &Rollout) -> RolloutStatus {
    let earlier = pass.status.rollout(rollout.id()).cloned().unwrap_or_default();
    let mut stages: Vec<_> = rollout.stages.iter().collect();
    stages.sort_by_key(|stage| stage.stage_number);
    // A finished rollout's stages may no longer be the sequence's, so it keeps the names it had.
    let name = |number| match earlier.stages.iter().find(|old| old.number == number) {
        Some(old) if !rollout.is_live() => old.name.clone(),
        _ if rollout.state_reason_type == super::minimums::BY_STAGE_EDIT => None,
        _ => soak::in_force(pass, number).and_then(|stage| stage.name.clone()),
    };
    let stages = stages.into_iter().take(MAX_STAGES).map(|stage| StageStatus {
        number: stage.stage_number,
        name: name(stage.stage_number),
        state: clip(&stage.state, 32),
        start_time: stage.start_time,
        soak_end_time: Soak::of(pass, view.sequence, rollout, stage).end().map(whole_seconds),
        gate: pass.gates.get(&(rollout.id(), stage.stage_number)).cloned(),
        ..StageStatus::default()
    });
    let waits_for: Vec<_> =
        queue::in_the_way(view, rollout).into_iter().take(4).map(|ahead| ahead.id().to_owned()).collect();
    let mut status = RolloutStatus {
        id: clip(rollout.id(), 128),
        kind: rollout.kind().map_or(clip(&rollout.version_upgrade.kind, 32), |kind| kind.to_string()),
        version: clip(&rollout.version_upgrade.desired_version, 64),
        state: clip(&rollout.state, 32),
        reason: shown(&rollout.state_reason_type, 64),
        message: shown(&rollout.state_reason, 200),
        trigger: shown(&rollout.trigger, 32),
        intent: shown(&rollout.intent, 64),
        prioritized: rollout.prioritized,
        create_time: rollout.create_time,
        complete_time: rollout.complete_time,
        paused_since: rollout.is_paused().then(|| earlier.paused_since.unwrap_or(whole_seconds(pass.now))),
        holds: if rollout.is_live() { all_holds(pass, rollout, &waits_for) } else { Vec::new() },
        waits_for,
        stages: stages.collect(),
    };
    add_clusters(pass, rollout, &mut status, &earlier);
    status
}

fn all_holds(pass: &Pass<'_>, rollout: &Rollout, waits_for: &[String]) -> Vec<HoldStatus> {
    let mut holds = holds::ours(pass, rollout);
    if rollout.is_paused_by_user() && !holds::is_our_pause(pass, rollout) {
        let message = "paused outside the operator; a resume action lifts this".into();
        holds.push(HoldStatus { reason: Reason::PausedByUser, message });
    } else if rollout.is_paused_by_gke() {
        let mut message = match waits_for {
            [] => format!("GKE paused it ({}), and resumes it by itself", clip(&rollout.state_reason_type, 64)),
            ahead => format!("GKE paused it behind {}", list(ahead)),
        };
        if !holds.is_empty() {
            message += "; it then runs until the operator next looks, and pauses it";
        }
        holds.push(HoldStatus { reason: Reason::PausedByGKE, message });
    }
    holds
}

/// Clusters are nearly all of a rollout's bytes: a live one's are read once for each poll and when
/// its stages move, and a finished one's once.
fn add_clusters(pass: &mut Pass<'_>, rollout: &Rollout, status: &mut RolloutStatus, earlier: &RolloutStatus) {
    let id = rollout.id();
    let read = pass.input.observed.clusters.get(id);
    if read.is_some() {
        pass.memory.counted.insert(id.to_owned(), pass.now);
    }
    if let Some(Ok(ClusterSummary(by_stage))) = read {
        for stage in &mut status.stages {
            let clusters = by_stage.get(&stage.number).cloned().unwrap_or_default();
            (stage.clusters, stage.problems) = (Some(clusters.counts), clusters.problems);
        }
        return;
    }
    // Counts from before its end would pass for the final ones.
    if earlier.is_live() == status.is_live() {
        for (stage, old) in status.stages.iter_mut().zip(&earlier.stages) {
            (stage.clusters, stage.problems) = (old.clusters, old.problems.clone());
        }
    }
    let moved = !status.stages.iter().map(|stage| &stage.state).eq(earlier.stages.iter().map(|stage| &stage.state));
    let uncounted = status.stages.iter().any(|stage| stage.clusters.is_none());
    let aged =
        pass.memory.counted.get(id).is_none_or(|time| between(*time, pass.now) >= pass.settings.poll.mul_f64(0.9));
    if read.is_none() && (moved || earlier.state != status.state || aged && (uncounted || status.is_live())) {
        pass.memory.counted.remove(id);
        pass.read(Read::Clusters(id.to_owned()));
    }
}

fn held(pass: &mut Pass<'_>) {
    let paused = pass.status.rollouts.iter().filter(|rollout| rollout.state == "PAUSED");
    let holds: Vec<_> = paused.flat_map(|rollout| rollout.holds.iter().map(move |hold| (rollout, hold))).collect();
    // GKE also pauses a rollout that queues behind a held one. The cause goes first.
    let first = holds.iter().min_by_key(|(_, hold)| hold.reason == Reason::PausedByGKE);
    let Some(reason) = first.map(|(_, hold)| hold.reason) else {
        return pass.set_condition(ConditionType::Held, Truth::False, Reason::NotHeld, "No rollout is paused.");
    };
    let sentences: Vec<_> =
        holds.iter().map(|(rollout, hold)| format!("{}: {}.", news::title(rollout), hold.message)).collect();
    pass.set_condition(ConditionType::Held, Truth::True, reason, &sentences.join(" "));
}
