//! The real controller pass and planner, against the emulator and a simulated API server, with no
//! I/O. A seed decides everything. `docs/guarantees.md` says what is checked.
//!
//! `ROLLSEQ_SEEDS` is how many seeds to run, or a range such as `500..600`. `ROLLSEQ_SEED` runs one
//! and prints its trace. `ROLLSEQ_THREADS` limits the cores used.

mod checks;
mod events;
mod fixtures;
mod ledger;
mod mishaps;
mod model;
mod random;
mod regressions;
mod replica;
mod run;
mod state;
mod store;
mod story;

use std::{
    collections::BTreeMap,
    env,
    ops::Range,
    sync::atomic::{AtomicU64, Ordering},
    thread,
    time::Instant,
};

use state::Counts;

const DEFAULT_SEEDS: u64 = 2000;

/// What a run of the default size must have seen, for its silence to mean anything.
const MUST_HAPPEN: &[&str] = &[
    "action: done",
    "action: refused",
    "crash after a call",
    "crash before a call",
    "effect: automatic rollout",
    "effect: cancel",
    "effect: cancel by force",
    "effect: cancel by stage edit",
    "effect: mandatory rollout",
    "effect: pause",
    "effect: resume",
    "effect: rollout",
    "effect: rollout completed",
    "end: Ready",
    "end: Stalled",
    "gate: held",
    "gate: lapsed",
    "gate: promoted",
    "restore",
    "store: conflict",
    "write: adoption",
    "write: delete for rule 7",
    "write: delete for rule 8",
];

#[derive(Default)]
struct Tally {
    counts: Counts,
    /// The seeds that failed, by check.
    failures: BTreeMap<&'static str, Vec<u64>>,
}

fn number(text: &str) -> u64 {
    text.parse().unwrap_or_else(|_| panic!("{text:?} is not a number"))
}

fn seeds() -> Range<u64> {
    match env::var("ROLLSEQ_SEEDS") {
        Ok(text) => text.split_once("..").map_or_else(|| 0..number(&text), |(from, to)| number(from)..number(to)),
        Err(_) => 0..DEFAULT_SEEDS,
    }
}

fn run_seeds(seeds: &Range<u64>) -> Tally {
    let cores = thread::available_parallelism().map_or(1, |cores| cores.get() as u64);
    let threads = env::var("ROLLSEQ_THREADS").map_or(cores, |text| number(&text));
    let (next, tally) = (AtomicU64::new(seeds.start), std::sync::Mutex::new(Tally::default()));
    let work = || {
        while let Some(seed) = Some(next.fetch_add(1, Ordering::Relaxed)).filter(|seed| seeds.contains(seed)) {
            let report = std::panic::catch_unwind(|| random::run(seed, false));
            let mut tally = tally.lock().unwrap();
            let failed = match &report {
                Ok(report) => report.violation.as_ref().map(|violation| violation.check),
                Err(_) => Some("panic"),
            };
            if let Some(check) = failed {
                tally.failures.entry(check).or_default().push(seed);
            }
            for (name, count) in report.map(|report| report.counts).unwrap_or_default() {
                *tally.counts.entry(name).or_default() += count;
            }
        }
    };
    thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(work))));
    tally.into_inner().unwrap()
}

#[test]
fn every_seed_keeps_the_rules() {
    if let Ok(seed) = env::var("ROLLSEQ_SEED") {
        let report = random::run(number(&seed), true);
        println!("{}", report.trace);
        return assert!(report.violation.is_none(), "seed {seed} fails");
    }
    let (seeds, started) = (seeds(), Instant::now());
    let Tally { counts, mut failures } = run_seeds(&seeds);
    println!("seeds {seeds:?} in {:.1?}", started.elapsed());
    for (name, count) in &counts {
        println!("{count:>12} {name}");
    }
    for (check, seeds) in &mut failures {
        seeds.sort_unstable();
        println!("violated: {check} ({} seeds, first {:?})", seeds.len(), &seeds[..seeds.len().min(8)]);
    }
    if let Some(seed) = failures.values().flatten().min() {
        println!("{}", random::run(*seed, true).trace);
        panic!("seed {seed} fails; run it alone with `make soak ROLLSEQ_SEED={seed}`");
    }
    if seeds.end - seeds.start >= DEFAULT_SEEDS {
        let missing: Vec<_> = MUST_HAPPEN.iter().filter(|name| !counts.contains_key(*name)).collect();
        assert!(missing.is_empty(), "no seed reached {missing:?}");
    }
}

#[test]
fn a_seed_always_gives_the_same_run() {
    for seed in 0..10 {
        assert_eq!(random::run(seed, true).trace, random::run(seed, true).trace);
    }
}
