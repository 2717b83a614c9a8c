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

/// The container whose words a report of the problem would show. Ordinary starting up is not worth a read.
fn speaker(problem: &Problem) -> Option<&LogSource> {
    problem.quoted.as_ref().or(problem.log.as_ref()).filter(|_| !problem.is_routine())
}

/// The problem's message, or what stands in for it while it may show a value that is not known to be secret.
pub fn message(problem: &Problem, secrets: &SecretReader) -> String {
    if problem.quoted.as_ref().is_some_and(|source| secrets.clearance(source).is_none()) {
        format!("{}; details are left out, since its Secrets are still unread", problem.unquoted())
    } else {
        problem.message.clone()
    }
}

/// The problem as far as it may be shown now. Until logs are added, its lines are the container's termination message.
pub fn fit_to_show(problem: &Problem, secrets: &SecretReader) -> Problem {
    let mut shown = Problem { message: message(problem, secrets), ..problem.clone() };
    let Some(source) = problem.log.as_ref().filter(|_| !problem.is_routine()) else { return shown };
    match secrets.clearance(source) {
        Some(Clearance::Given) => {}
        Some(Clearance::PodHasGone) => shown.logs.clear(),
        Some(Clearance::SecretHasGone(_)) | None => {
            shown.logs.clear();
            shown.add_hint("Its last lines are left out, since its Secrets could not be read.");
        }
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
                secrets.learn(&cluster, &source, Instant::now()).await;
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
        // Those that have failed are asked for again.
        self.asked.clone_from(&self.awaited);
        for tracker in trackers {
            self.read_secrets(cluster, secrets, tracker);
        }
        while self.next_read().await.is_some() {}
    }
}
