//! Arithmetic on timestamps.

use std::time::Duration;

use jiff::Timestamp;

/// Timestamps are cut to whole seconds.
pub const ROUNDING: Duration = Duration::from_secs(1);

pub fn after(time: Timestamp, span: Duration) -> Timestamp {
    time.checked_add(span).unwrap_or(Timestamp::MAX)
}

pub fn earliest(a: Option<Timestamp>, b: Option<Timestamp>) -> Option<Timestamp> {
    a.into_iter().chain(b).min()
}
