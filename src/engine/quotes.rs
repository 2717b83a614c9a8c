//! Keeps what a problem quotes of a container out of the output until that container's Secrets have been read.

use std::{collections::HashSet, sync::Arc};

use tokio::{task::JoinSet, time::Instant};

use super::secrets::{Clearance, SecretReader};
use crate::{
    cluster::Cluster,
    model::LogSource,
    verdict::{Problem, Tracker},
};

#[derive(Default)]
pub struct Quotes {
    /// The containers whose Secrets have been asked for. A read that fails is repeated only for the final report.
    asked: HashSet<LogSource>,
    /// Those of them that have had no answer yet.
    awaited: HashSet<LogSource>,
    reading: JoinSet<LogSource>,
}

/// The container whose words the problem has: in its message, or as the termination message among its lines.
fn speaker(problem: &Problem) -> Option<&LogSource> {
    let has_last_words = !problem.logs.is_empty();
    problem.quoted.as_ref().or(problem.log.as_ref().filter(|_| has_last_words))
}

/// The problem's message, or what stands in for it while it may show a value that is not known to be secret.
pub fn message(problem: &Problem, secrets: &SecretReader) -> String {
    match &problem.quoted {
        Some(source) if secrets.clearance(source).is_none() => {
            let (container, code) = (&source.container, problem.code);
            format!("container {container}: {code:?}; details are left out, since its Secrets are still unread")
        }
        _ => problem.message.clone(),
    }
}

/// The problem as far as it may be shown now.
pub fn fit_to_show(problem: &Problem, secrets: &SecretReader) -> Problem {
    let mut shown = Problem { message: message(problem, secrets), ..problem.clone() };
    if problem.log.as_ref().is_some_and(|source| secrets.clearance(source) != Some(Clearance::Given)) {
        // These lines are the container's termination message, which may be the end of its log.
        shown.logs.clear();
    }
    shown
}

impl Quotes {
    /// Begins to read the Secrets that the tracker's problems may show.
    pub fn read_secrets(&mut self, cluster: &Cluster, secrets: &Arc<SecretReader>, tracker: &Tracker) {
        for source in tracker.problems().iter().filter_map(speaker) {
            if secrets.clearance(source).is_some() || !self.asked.insert(source.clone()) {
                continue;
            }
            self.awaited.insert(source.clone());
            let (cluster, secrets, source) = (cluster.clone(), secrets.clone(), source.clone());
            self.reading.spawn(async move {
                secrets.learn_or_warn(&cluster, &source, Instant::now()).await;
                source
            });
        }
    }

    /// Returns when a read has ended. Nothing if none is under way.
    pub async fn next_read(&mut self) -> Option<()> {
        if let Ok(source) = self.reading.join_next().await? {
            self.awaited.remove(&source);
        }
        Some(())
    }

    /// Whether a message of the tracker is about to be fit to show, so that it is worth waiting for.
    pub fn awaits_any(&self, tracker: &Tracker) -> bool {
        let mut quoted = tracker.problems().iter().filter_map(|problem| problem.quoted.as_ref());
        quoted.any(|source| self.awaited.contains(source))
    }

    /// Reads all that is still missing for the final report.
    pub async fn finish(&mut self, cluster: &Cluster, secrets: &Arc<SecretReader>, trackers: &[Tracker]) {
        self.asked.clone_from(&self.awaited);
        for tracker in trackers {
            self.read_secrets(cluster, secrets, tracker);
        }
        while self.next_read().await.is_some() {}
    }
}
