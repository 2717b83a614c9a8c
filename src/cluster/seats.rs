//! Keeps watches within the limit on open files, where each takes a connection of its own.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use http::Version;
use rustix::process::{Resource, getrlimit};

/// For requests, logs, files and other programs.
const OTHER_FILES: u64 = 96;

pub struct Seats {
    most: u64,
    /// Each open watch holds a clone.
    taken: Arc<()>,
    /// Whether a connection carries many watches.
    are_shared: AtomicBool,
}

/// The right to keep one watch open.
pub struct Seat {
    _taken: Arc<()>,
}

impl Seats {
    pub fn within_file_limit() -> Self {
        let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        Self::new(files.saturating_sub(OTHER_FILES))
    }

    fn new(most: u64) -> Self {
        Self { most, taken: Arc::default(), are_shared: false.into() }
    }

    pub fn note_protocol(&self, version: Version) {
        self.are_shared.store(version == Version::HTTP_2, Ordering::Relaxed);
    }

    pub fn take(&self) -> Option<Seat> {
        let taken = Arc::strong_count(&self.taken) as u64 - 1;
        (taken < self.most || self.are_shared.load(Ordering::Relaxed)).then(|| Seat { _taken: self.taken.clone() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn seats_run_out_only_without_http2_and_come_back() {
        let seats = Seats::new(1);
        let first = seats.take();
        assert!(first.is_some() && seats.take().is_none());
        seats.note_protocol(Version::HTTP_2);
        assert!(seats.take().is_some());
        seats.note_protocol(Version::HTTP_11);
        drop(first);
        assert!(seats.take().is_some());
    }
}
