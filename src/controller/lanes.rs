//! Bounds on how many passes run at once, and the slowing down that a 429 asks for.

use std::{sync::Mutex, time::Duration};

use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::{Instant, sleep_until},
};

use super::store::lock;

const WIDTH: u32 = 16;
const FIRST_GAP: Duration = Duration::from_millis(10);
const WIDEST_GAP: Duration = Duration::from_secs(2);

/// Each lane has its own queue, so that a crowd in one delays no other. The most pressing is first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    /// An edit or an action.
    Urgent,
    /// A live rollout, or a write under way.
    Active,
    New,
    Routine,
    Failing,
}

pub struct Turn<'a> {
    pub lane: Lane,
    _permit: Option<SemaphorePermit<'a>>,
}

pub struct Lanes {
    lanes: [Semaphore; 5],
    pace: Mutex<Pace>,
}

/// The gap between passes. It doubles when Hub says 429, and shrinks while it does not.
struct Pace {
    gap: Duration,
    widened: Instant,
    next: Instant,
}

impl Default for Lanes {
    fn default() -> Self {
        let now = Instant::now();
        Self {
            lanes: std::array::from_fn(|_| Semaphore::new(WIDTH as usize)),
            pace: Mutex::new(Pace { gap: Duration::ZERO, widened: now, next: now }),
        }
    }
}

impl Lanes {
    /// First come, first served, so that none starves.
    pub async fn enter(&self, lane: Lane) -> Turn<'_> {
        let turn = Turn { lane, _permit: self.lanes[lane as usize].acquire().await.ok() };
        if lane != Lane::Urgent {
            sleep_until(self.reserve()).await;
        }
        turn
    }

    fn reserve(&self) -> Instant {
        let mut pace = lock(&self.pace);
        let start = pace.next.max(Instant::now());
        pace.next = start + pace.gap;
        start
    }

    pub fn hub_answered(&self, lane: Lane, status: u16) {
        let mut pace = lock(&self.pace);
        if status != 429 {
            pace.gap = pace.gap.mul_f64(0.95);
        } else if lane != Lane::Failing && pace.widened.elapsed() > pace.gap.max(FIRST_GAP * 10) {
            // A failing object has its own back-off, and its errors must not slow the others.
            (pace.gap, pace.widened) = ((pace.gap * 2).clamp(FIRST_GAP, WIDEST_GAP), Instant::now());
        }
    }

    /// Waits for the passes that are running.
    pub async fn drain(&self) {
        for lane in &self.lanes {
            drop(lane.acquire_many(WIDTH).await);
        }
    }
}
