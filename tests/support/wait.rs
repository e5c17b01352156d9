//! Waiting for things, with a deadline that a loaded machine meets.

use std::thread::sleep;
use std::time::{Duration, Instant};

const DEADLINE: Duration = Duration::from_secs(90);

/// Polls until `probe` gives `Ok`. On time-out, fails with its last `Err`: what it saw instead.
#[track_caller]
pub fn eventually_ok<T>(what: &str, mut probe: impl FnMut() -> Result<T, String>) -> T {
    let start = Instant::now();
    loop {
        match probe() {
            Ok(value) => return value,
            Err(seen) => assert!(start.elapsed() < DEADLINE, "timed out waiting until {what}\n{seen}"),
        }
        // Quick at first, then gentle on the other tests.
        sleep((start.elapsed() / 10).clamp(Duration::from_millis(10), Duration::from_millis(200)));
    }
}

/// Polls until `probe` gives `Some`.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    eventually_ok(what, || probe().ok_or_else(String::new))
}

/// Polls until `probe` is true.
#[track_caller]
pub fn until(what: &str, mut probe: impl FnMut() -> bool) {
    eventually(what, || probe().then_some(()));
}
