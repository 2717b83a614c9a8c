//! Fetches the container logs that a report shows.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use futures::future::join;
use tokio::{task::JoinSet, time::Instant};

use super::secrets::{Clearance, SecretReader, warn_of_gone};
use crate::{
    cluster::Cluster,
    model::{Event, Kind, LogSource, ObjectId, State},
    verdict::{Problem, Tracker},
};

const PATIENCE: Duration = Duration::from_millis(2500);
/// As many of an object's problems as the text report shows.
const MOST_PROBLEMS: usize = 3;

#[derive(Default)]
pub struct Logs {
    asked: HashSet<LogSource>,
    fetching: JoinSet<(ObjectId, LogSource, Vec<String>)>,
    /// By the object whose problem they tell of, in the order in which they came.
    fetched: HashMap<ObjectId, Vec<(LogSource, Vec<String>)>>,
    /// The containers of held objects whose lines have been asked for.
    shown: HashSet<(ObjectId, String)>,
    showing: JoinSet<()>,
    /// The objects whose pods have been cleaned up or rolled back, whose logs kubectl can no longer show.
    gone: HashSet<ObjectId>,
}

/// Nothing unless the values of the container's Secrets are known, so that they are hidden. Both are asked for at once,
/// since the pod may be about to go.
async fn last_lines(cluster: &Cluster, source: &LogSource, secrets: &SecretReader) -> Vec<String> {
    let (lines, clearance) = join(cluster.logs(source, PATIENCE), secrets.learn(cluster, source, Instant::now())).await;
    match clearance {
        Some(Clearance::Given) => return lines,
        Some(Clearance::SecretHasGone(secret)) => warn_of_gone(cluster, source, &secret),
        Some(Clearance::PodHasGone) | None => {}
    }
    Vec::new()
}

async fn show(cluster: Cluster, id: ObjectId, source: LogSource, secrets: Arc<SecretReader>) {
    let lines = last_lines(&cluster, &source, &secrets).await;
    if !lines.is_empty() {
        cluster.events().send(Event::Logs { id, container: source.container, lines });
    }
}

impl Logs {
    /// A Job that fails can take its pods with it, so their logs are fetched as soon as they crash.
    pub fn rescue(
        &mut self,
        cluster: &Cluster,
        secrets: &Arc<SecretReader>,
        trackers: &[Tracker],
        judged: &BTreeSet<usize>,
    ) {
        for job in judged.iter().map(|&index| &trackers[index]).filter(|tracker| tracker.id.is(Kind::Job)) {
            self.fetch(cluster, secrets, job, job.problems().iter().filter(|problem| problem.exit_code.is_some()));
        }
    }

    /// A crash that is held may stay so for minutes, so its last lines are shown now, once for each container.
    pub fn show_held(
        &mut self,
        cluster: &Cluster,
        secrets: &Arc<SecretReader>,
        trackers: &[Tracker],
        judged: &BTreeSet<usize>,
    ) {
        for tracker in judged.iter().map(|&index| &trackers[index]).filter(|tracker| tracker.held().is_some()) {
            let crashes = tracker.problems().iter().filter(|problem| problem.exit_code.is_some());
            for source in crashes.filter_map(|problem| problem.log.clone()) {
                if self.shown.insert((tracker.id.clone(), source.container.clone())) {
                    self.showing.spawn(show(cluster.clone(), tracker.id.clone(), source, secrets.clone()));
                }
            }
        }
    }

    pub fn fetch_failed(&mut self, cluster: &Cluster, secrets: &Arc<SecretReader>, trackers: &[Tracker]) {
        for tracker in trackers.iter().filter(|tracker| tracker.state() == State::Failed) {
            self.fetch(cluster, secrets, tracker, tracker.problems().iter().take(MOST_PROBLEMS));
        }
    }

    /// Fetches what is still missing, for failed objects first.
    pub async fn gather(&mut self, cluster: &Cluster, secrets: &Arc<SecretReader>, trackers: &[Tracker]) {
        self.showing.abort_all();
        self.fetch_failed(cluster, secrets, trackers);
        for tracker in trackers {
            self.fetch(cluster, secrets, tracker, tracker.problems().iter().take(MOST_PROBLEMS));
        }
        while let Some(fetched) = self.fetching.join_next().await {
            if let Ok((id, source, lines)) = fetched
                && !lines.is_empty()
            {
                self.fetched.entry(id).or_default().push((source, lines));
            }
        }
    }

    fn fetch<'a>(
        &mut self,
        cluster: &Cluster,
        secrets: &Arc<SecretReader>,
        tracker: &Tracker,
        problems: impl Iterator<Item = &'a Problem>,
    ) {
        for source in problems.filter_map(|problem| problem.log.clone()) {
            if self.asked.insert(source.clone()) {
                let (cluster, secrets, id) = (cluster.clone(), secrets.clone(), tracker.id.clone());
                self.fetching.spawn(async move {
                    let lines = last_lines(&cluster, &source, &secrets).await;
                    (id, source, lines)
                });
            }
        }
    }

    pub fn note_gone(&mut self, objects: Vec<ObjectId>) {
        self.gone.extend(objects);
    }

    /// The problem with its log lines, and the command that shows more of them.
    pub fn complete(&self, id: &ObjectId, mut problem: Problem) -> Problem {
        let Some(source) = problem.log.clone() else { return problem };
        // If the pod has gone, an earlier attempt's lines are better than none.
        let fetched =
            || self.fetched.get(id).into_iter().flatten().filter(|(other, _)| other.container == source.container);
        let earlier = || fetched().next_back().filter(|_| problem.exit_code.is_some());
        if let Some((_, lines)) = fetched().find(|(other, _)| *other == source).or_else(earlier) {
            problem.attach_logs(lines);
        }
        if self.gone.contains(id) {
            return problem;
        }
        let LogSource { namespace, pod, container, previous, .. } = source;
        let flag = if previous { " --previous" } else { "" };
        problem.add_hint(&format!("More: kubectl logs -n {namespace} {pod} -c {container}{flag}"));
        problem
    }
}
