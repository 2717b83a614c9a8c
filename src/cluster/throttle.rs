//! Bounds the load on the API server, which others need too.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::{Instant, sleep_until},
};

/// The most requests in flight, watches aside. With a distant server, most of them are on the wire.
pub const CONCURRENCY: usize = 24;
const FEWEST_SLOTS: usize = 2;

pub struct Throttle {
    slots: Semaphore,
    restraint: Mutex<Restraint>,
}

#[derive(Default)]
struct Restraint {
    paused_until: Option<Instant>,
    /// Slots given up because the server was busy.
    withheld: usize,
    successes: usize,
}

impl Throttle {
    pub fn new() -> Self {
        Self { slots: Semaphore::new(CONCURRENCY), restraint: Mutex::default() }
    }

    fn restraint(&self) -> MutexGuard<'_, Restraint> {
        self.restraint.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for a free slot, and for the end of any pause that the server has asked for.
    pub async fn slot(&self, deadline: Instant) -> SemaphorePermit<'_> {
        let slot = self.slots.acquire().await.expect("the semaphore is never closed");
        let paused_until = self.restraint().paused_until;
        if let Some(until) = paused_until.filter(|until| *until > Instant::now()) {
            sleep_until(until.min(deadline)).await;
        }
        slot
    }

    /// When the server says that it is busy, every request waits, and fewer are sent at once.
    pub fn back_off(&self, slot: SemaphorePermit, pause: Duration) {
        let mut restraint = self.restraint();
        restraint.paused_until = restraint.paused_until.max(Some(Instant::now() + pause));
        if restraint.withheld < CONCURRENCY - FEWEST_SLOTS {
            restraint.withheld += 1;
            slot.forget();
        }
    }

    /// Slots come back one at a time.
    pub fn note_success(&self) {
        let mut restraint = self.restraint();
        restraint.successes += 1;
        if restraint.withheld > 0 && restraint.successes.is_multiple_of(CONCURRENCY) {
            restraint.withheld -= 1;
            self.slots.add_permits(1);
        }
    }
}
