//! Something besides the run's objects that a crashing container may be waiting for.

use jiff::Timestamp;

pub struct Supplier {
    /// Such as `pod/db-1`.
    pub title: String,
    pub supply: Supply,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Supply {
    Starting,
    /// Nothing tells when it has started, so it is taken to be starting until then, and up from then on.
    PresumedAt(Timestamp),
    UpSince(Timestamp),
}

impl Supplier {
    pub fn is_starting(&self, now: Timestamp) -> bool {
        self.up_since(now).is_none()
    }

    pub fn up_since(&self, now: Timestamp) -> Option<Timestamp> {
        match self.supply {
            Supply::Starting => None,
            Supply::PresumedAt(time) => (time <= now).then_some(time),
            Supply::UpSince(time) => Some(time),
        }
    }
}
