//! Remembers how the API server has been answering.

use std::{collections::HashSet, time::Duration};

use tokio::time::Instant;

use super::error::Error;

/// A recovery is worth a line if a connection failed within this time.
const RECENTLY: Duration = Duration::from_secs(8);
/// Watches are renewed this often, so those of one dead connection are found out within this time.
const SAME_STALL: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct ServerHealth {
    /// Whether there has been any sign that the cluster is there.
    pub has_answered: bool,
    /// Whether it has ever accepted the credentials.
    pub has_accepted: bool,
    pub last_failed_connection: Option<Instant>,
    /// The last moment of the latest time in which reads failed for long enough to miss something.
    pub last_outage: Option<Instant>,
    /// What is being retried now.
    pub trouble: Option<String>,
    told: HashSet<String>,
    last_stall: Option<Instant>,
}

impl ServerHealth {
    /// Returns a line for the user if this ends an outage.
    pub fn note_success(&mut self) -> Option<&'static str> {
        self.has_answered = true;
        self.has_accepted = true;
        let was_troubled = self.trouble.take().is_some();
        let was_away = self.last_failed_connection.is_some_and(|time| time.elapsed() < RECENTLY);
        (was_troubled && was_away).then_some("The API server answers again.")
    }

    /// Says whether it is news that a watch has stalled. Those that share a connection stall together.
    pub fn note_stall(&mut self) -> bool {
        self.last_stall.replace(Instant::now()).is_none_or(|last| last.elapsed() >= SAME_STALL)
    }

    /// Returns a line for the user if this is news. An outage is each time that it begins. Any other fault is only
    /// once, since other requests succeed in between.
    pub fn note_retry(&mut self, error: &Error) -> Option<String> {
        let begins = self.trouble.replace(error.to_string()).is_none();
        let is_news = begins && (matches!(error, Error::Transport(_)) || self.told.insert(error.to_string()));
        is_news.then(|| format!("Trouble with the API server, retrying: {error}"))
    }
}
