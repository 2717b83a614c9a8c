//! The time that a command has.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

use crate::model::duration;

/// Counted from the start of the command. Clones share its length, which a Skaffold config can change on the way.
#[derive(Clone)]
pub struct Budget {
    started: Instant,
    length: Arc<Mutex<Duration>>,
}

impl Budget {
    pub fn start() -> Self {
        Self { started: Instant::now(), length: Arc::new(duration::USUAL_DEADLINE.into()) }
    }

    fn length(&self) -> MutexGuard<'_, Duration> {
        self.length.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn set(&self, length: Duration) {
        *self.length() = length.min(duration::LONGEST);
    }

    /// Gives it as much time from now as it had from the start. That holds only if nothing has moved the deadline yet.
    pub fn renew(&self) {
        *self.length() += self.spent();
    }

    /// Moves the deadline, if less than this is left.
    pub fn leave_at_least(&self, time: Duration) {
        let mut length = self.length();
        *length = (self.spent() + time).max(*length);
    }

    pub fn deadline(&self) -> Instant {
        self.started + *self.length()
    }

    pub fn spent(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn left(&self) -> Duration {
        self.deadline().duration_since(Instant::now())
    }

    pub fn overdue(&self) -> Duration {
        self.deadline().elapsed()
    }
}
