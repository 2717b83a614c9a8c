//! The API server's time, by which all timestamps in objects are read.

use std::sync::{Mutex, PoisonError};

use jiff::Timestamp;
use tokio::time::Instant;

/// Holds the server's time at some instant. Dates are cut to the second, so that is never later than the truth.
#[derive(Default)]
pub struct ServerClock(Mutex<Option<(Timestamp, Instant)>>);

impl ServerClock {
    /// The local clock serves only if the server has never sent a date.
    pub fn now(&self) -> Timestamp {
        let known = *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        known.map_or_else(Timestamp::now, |(time, at)| time + at.elapsed())
    }

    /// Takes the date of an answer. A failure may come from a gateway, so its date only serves until there is another.
    pub fn observe(&self, date: Timestamp, is_success: bool) {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if known.is_none_or(|(time, at)| is_success && date > time + at.elapsed()) {
            *known = Some((date, Instant::now()));
        }
    }
}
