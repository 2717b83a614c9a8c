//! Says once what a loop is waiting for.

use std::time::Duration;

use tokio::time::Instant;

use crate::cluster::Cluster;

const SHORT_WAIT: Duration = Duration::from_secs(2);

pub struct Notice {
    /// Absent once it has been given.
    due: Option<Instant>,
}

impl Notice {
    pub fn at_once() -> Self {
        Self { due: Some(Instant::now()) }
    }

    /// For a wait that is usually too short to be worth a line.
    pub fn if_slow() -> Self {
        Self { due: Some(Instant::now() + SHORT_WAIT) }
    }

    /// Shows the line, unless it is too early or one has been shown.
    pub fn give(&mut self, cluster: &Cluster, line: String) {
        if self.due.take_if(|due| *due <= Instant::now()).is_some() {
            cluster.events().progress(line);
        }
    }
}
