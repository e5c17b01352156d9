//! Turns a seed into a world, and plays a story in it.

use std::{num::NonZeroUsize, time::Duration};

use fastrand::Rng;
use rollseq::emulator::{ListOrder, NodeAhead, Switches, TargetSet, Timings};

use crate::{
    run::{Report, Run},
    state::{HOUR, MINUTE, SECOND, Setup},
    story::Story,
};

pub fn run(seed: u64, traced: bool) -> Report {
    let mut rng = Rng::with_seed(seed);
    let setup = setup(&mut rng);
    let story = Story::new(rng.fork(), setup.poll);
    story.play(Run::new(setup, rng, traced))
}

pub fn pick<T>(rng: &mut Rng, items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>) -> T {
    rng.choice(items).unwrap()
}

fn setup(rng: &mut Rng) -> Setup {
    let poll = pick(rng, [HOUR, 3 * HOUR, 24 * HOUR]);
    let mut lag = || pick(rng, [Duration::ZERO, Duration::ZERO, 3 * SECOND, MINUTE, 6 * MINUTE]);
    let (sequence_read_delay, rollout_read_delay) = (lag(), lag());
    let timings = Timings {
        operation: pick(rng, [Duration::ZERO, SECOND, SECOND, 20 * SECOND, 2 * MINUTE]),
        initializing: pick(rng, [Duration::ZERO, SECOND, MINUTE]),
        lock: pick(rng, [Duration::ZERO, SECOND, MINUTE]),
        cluster_upgrade: pick(rng, [MINUTE, poll / 8, poll / 2]),
        sequence_read_delay,
        rollout_read_delay,
        ..Timings::default()
    };
    Setup {
        switches: switches(rng, poll),
        timings,
        poll,
        replicas: pick(rng, [1, 1, 1, 2]),
        watch_lag: pick(rng, [Duration::ZERO, SECOND, MINUTE]),
        timer_floor: pick(rng, [Duration::ZERO, 5 * SECOND, 30 * SECOND, 30 * SECOND, 2 * MINUTE, 2 * MINUTE]),
        mishap_rate: pick(rng, [0.0, 0.1, 0.3, 0.5]),
    }
}

/// Every field is named, so that a new switch cannot be left out.
fn switches(rng: &mut Rng, poll: Duration) -> Switches {
    let chance = pick(rng, [0.0, 0.15, 0.15, 0.5]);
    let mut flips = rng.fork();
    let mut flip = || flips.f64() < chance;
    Switches {
        projects_as_numbers: flip(),
        lists_reordered: flip(),
        etag_honoured: flip(),
        ignored_selector_edit_cancels: flip(),
        state_absent_while_initializing: flip(),
        only_stage_edits_initialize: flip(),
        operations_overlap: flip(),
        delete_removes_rollouts: flip(),
        target_set: if flip() {
            pick(rng, [TargetSet::AfterFirstStage, TargetSet::AtCompletion])
        } else {
            TargetSet::AtCreation
        },
        cancel_takes_target_back: flip(),
        paused_frees_first_stage: flip(),
        lower_version_refused: flip(),
        skipped_minor_accepted: flip(),
        node_ahead: if flip() { pick(rng, [NodeAhead::Skips, NodeAhead::Refused]) } else { NodeAhead::Waits },
        response_rollout_absent: flip(),
        active_rollout_exists_is_409: flip(),
        active_rollout_exists_in_operation: flip(),
        stage_end_time_absent: flip(),
        soak_runs_while_paused: flip(),
        waiting_frees_stage: flip(),
        user_overrides_gke_pause: flip(),
        repeated_pause_accepted: flip(),
        mandatory_force_completable: flip(),
        clusters_at_once: flip().then_some(NonZeroUsize::MIN),
        list_order: if flip() {
            pick(rng, [ListOrder::NewestFirst, ListOrder::Shuffled])
        } else {
            ListOrder::OldestFirst
        },
        max_page_size: NonZeroUsize::new(3).filter(|_| flip()),
        finished_rollouts_kept: flip().then_some(poll * 5),
        finished_operations_kept: flip().then_some(poll * 5),
        fields_ignored: flip(),
        unknown_fields: flip(),
        unknown_enums: flip(),
    }
}
