//! Arithmetic on time: back-off, polling, and the spread of resyncs.

use std::time::Duration;

use jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::Settings;

/// Zero when `then` is still to come.
pub fn between(then: Timestamp, now: Timestamp) -> Duration {
    now.duration_since(then).try_into().unwrap_or_default()
}

pub fn after(time: Timestamp, delay: Duration) -> Timestamp {
    time.checked_add(delay).unwrap_or(Timestamp::MAX)
}

pub fn whole_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

/// About 1 s after the first try, doubling up to the resync interval. A hint can only lengthen it.
pub fn back_off(tries: u32, hint: Option<Duration>, jitter: f64, settings: &Settings) -> Duration {
    let full = Duration::from_secs(1 << tries.saturating_sub(1).min(24)).min(settings.resync);
    full.mul_f64(1.0 - 0.3 * jitter).max(hint.unwrap_or_default()).min(settings.resync)
}

/// A wait that may be over at any moment is looked at less often as it goes on.
pub fn soon(waited: Duration, settings: &Settings) -> Duration {
    (waited / 3).max(Duration::from_millis(100)).min(settings.poll)
}

/// Each object has its own fixed place in the interval, so that resyncs stay spread out.
pub fn until_resync(key: &str, now: Timestamp, settings: &Settings) -> Duration {
    let interval = settings.resync.as_millis().max(1);
    let place = Sha256::digest(key).iter().take(8).fold(0, |sum, byte| sum << 8 | u128::from(*byte));
    let elapsed = (u128::from(now.as_millisecond().unsigned_abs()) + place) % interval;
    // A timer that fires a little early must not cause a second read.
    let wait = match interval - elapsed {
        left if left < interval / 20 => left + interval,
        left => left,
    };
    Duration::from_millis(wait.try_into().unwrap_or(u64::MAX))
}
