//! What limits the trust in timestamps and statuses.

use std::time::Duration;

use jiff::Timestamp;

/// How well the cluster has been in view.
#[derive(Clone, Copy, Default)]
pub struct Sight {
    /// How far the server's clock is ahead of the client's. Either may be wrong, so only the time that has passed by
    /// both is taken to have passed.
    pub clock_lead: Duration,
    /// When the API server was last found to be out of reach.
    pub last_outage: Option<Timestamp>,
    /// When the watching will end.
    pub deadline: Option<Timestamp>,
    /// Whether the objects are judged as they are now, and not watched.
    pub is_glance: bool,
}
