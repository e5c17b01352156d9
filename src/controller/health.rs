//! What `/readyz` and `/healthz` rest on.

use std::{sync::Mutex, time::Duration};

use tokio::{sync::watch, time::Instant};

use super::store::{Store, lock};

/// Longer than a control plane takes to restart.
const WATCH_STUCK: Duration = Duration::from_secs(300);
/// A watch that fails says so at least this often, so a longer quiet means that it works.
const WATCH_RECOVERED: Duration = Duration::from_secs(45);
/// Far more than the timeouts of a pass add up to.
const PASS_STUCK: Duration = Duration::from_secs(900);

pub struct Health {
    /// Watches that have not finished their first list.
    unsynced: watch::Sender<usize>,
    /// The first and the last error of the present run of them.
    watch_errors: Mutex<Option<(Instant, Instant)>>,
}

impl Default for Health {
    fn default() -> Self {
        Self { unsynced: watch::Sender::new(usize::MAX), watch_errors: Mutex::default() }
    }
}

impl Health {
    pub fn expect_watches(&self, count: usize) {
        self.unsynced.send_replace(count);
    }

    pub fn watch_synced(&self) {
        self.unsynced.send_modify(|left| *left -= 1);
    }

    /// Whether this error is the first of a run.
    pub fn watch_failed(&self, now: Instant) -> bool {
        let earlier = self.failing_since(now);
        *lock(&self.watch_errors) = Some((earlier.unwrap_or(now), now));
        earlier.is_none()
    }

    fn failing_since(&self, now: Instant) -> Option<Instant> {
        lock(&self.watch_errors).filter(|(_, last)| now - *last < WATCH_RECOVERED).map(|(first, _)| first)
    }

    pub async fn synced(&self) {
        drop(self.unsynced.subscribe().wait_for(|left| *left == 0).await);
    }

    pub fn readiness(&self) -> Result<(), String> {
        if *self.unsynced.borrow() == 0 { Ok(()) } else { Err("the first list of objects is not complete".into()) }
    }

    pub fn liveness(&self, store: &Store, now: Instant) -> Result<(), String> {
        if self.failing_since(now).is_some_and(|since| now - since > WATCH_STUCK) {
            return Err("the watch has been failing for 5 minutes".into());
        }
        match store.slots().iter().find(|slot| slot.state().busy_since.is_some_and(|since| now - since > PASS_STUCK)) {
            Some(slot) => Err(format!("the pass over {}/{} has run for 15 minutes", slot.key.namespace, slot.key.name)),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{super::store::Key, *};

    #[test]
    fn a_watch_that_keeps_failing_is_unhealthy_until_it_recovers() {
        let (health, store, start) = (Health::default(), Store::default(), Instant::now());
        let at = |second| start + Duration::from_secs(second);
        for second in (0..=310).step_by(10) {
            health.watch_failed(at(second));
            assert_eq!(health.liveness(&store, at(second)).is_ok(), second <= 300);
        }
        assert_eq!(health.liveness(&store, at(310) + WATCH_RECOVERED), Ok(()));
    }

    #[test]
    fn a_pass_that_never_ends_is_unhealthy() {
        let (health, store, start) = (Health::default(), Store::default(), Instant::now());
        store.change(Key { namespace: "ns".into(), name: "main".into() }, |slot| slot.state().busy_since = Some(start));
        assert_eq!(health.liveness(&store, start + PASS_STUCK), Ok(()));
        assert!(health.liveness(&store, start + PASS_STUCK * 2).unwrap_err().contains("ns/main"));
    }
}
