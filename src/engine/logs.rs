//! Fetches the container logs that a report shows.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use futures::future::join_all;
use tokio::{
    task::JoinSet,
    time::{Instant, timeout},
};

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
    pub secrets: Arc<SecretReader>,
    asked: HashSet<LogSource>,
    fetching: JoinSet<(ObjectId, LogSource, Vec<String>)>,
    /// The pods, by namespace and name, whose Secrets have been asked for on account of a problem's message.
    quoted: HashSet<(String, String)>,
    /// Whether the objects come from a file, so that there are no Secrets to read.
    is_of_dump: bool,
    /// By the object whose problem they tell of, in the order in which they came.
    fetched: HashMap<ObjectId, Vec<(LogSource, Vec<String>)>>,
    /// The containers of held objects whose lines have been asked for.
    shown: HashSet<(ObjectId, String)>,
    showing: JoinSet<()>,
    /// The objects whose pods have been cleaned up or rolled back, whose logs kubectl can no longer show.
    gone: HashSet<ObjectId>,
}

/// With `secrets`, the values of the container's Secrets are learned first, so that they are hidden. Nothing if
/// they cannot be.
async fn last_lines(cluster: &Cluster, source: &LogSource, secrets: Option<Arc<SecretReader>>) -> Vec<String> {
    let clearance = match secrets {
        Some(secrets) => secrets.learn(cluster, source, Instant::now()).await,
        None => Ok(Clearance::Given),
    };
    match clearance {
        Ok(Clearance::Given) => return cluster.logs(source, PATIENCE).await,
        Ok(Clearance::PodHasGone) => {}
        Ok(Clearance::SecretHasGone(secret)) => warn_of_gone(cluster, source, &secret),
        Err(error) => {
            cluster.events().warn(format!("a pod's last lines are left out, since its Secrets are unknown: {error}"))
        }
    }
    Vec::new()
}

/// For each problem of a container, the namespace and the name of the pod that its message is about.
fn quoted_pods(tracker: &Tracker) -> impl Iterator<Item = (String, String)> {
    let of_containers =
        tracker.problems().iter().filter(|problem| problem.container.is_some() && !problem.is_routine());
    of_containers.filter_map(|problem| {
        let namespace = problem.log.as_ref().map(|log| &log.namespace).or(tracker.id.namespace.as_ref())?;
        Some((namespace.clone(), problem.pods.first()?.clone()))
    })
}

async fn show(cluster: Cluster, id: ObjectId, source: LogSource, secrets: Option<Arc<SecretReader>>) {
    let lines = last_lines(&cluster, &source, secrets).await;
    if !lines.is_empty() {
        cluster.events().send(Event::Logs { id, container: source.container, lines });
    }
}

impl Logs {
    pub fn of_dump() -> Self {
        Self { is_of_dump: true, ..Self::default() }
    }

    /// A problem's message may quote a probe's output or a command, so the pod's Secrets are read before that is shown.
    pub async fn learn_secrets(&mut self, cluster: &Cluster, trackers: &[Tracker], judged: &BTreeSet<usize>) {
        let unknown =
            judged.iter().map(|&index| &trackers[index]).filter(|tracker| self.secrets_for(tracker).is_some());
        let pods: HashSet<_> = unknown.flat_map(quoted_pods).filter(|pod| !self.quoted.contains(pod)).collect();
        let reads = pods.iter().map(|(namespace, name)| self.secrets.learn_what_it_can(cluster, namespace, name));
        let answers = timeout(PATIENCE, join_all(reads)).await;
        if !answers.is_ok_and(|answers| answers.iter().all(Result::is_ok)) {
            cluster.events().warn("a pod's Secrets could not be read, so a message about it may show their values");
        }
        self.quoted.extend(pods);
    }

    /// A Job that fails can take its pods with it, so their logs are fetched as soon as they crash.
    pub fn rescue(&mut self, cluster: &Cluster, trackers: &[Tracker], judged: &BTreeSet<usize>) {
        for job in judged.iter().map(|&index| &trackers[index]).filter(|tracker| tracker.id.is(Kind::Job)) {
            self.fetch(cluster, job, job.problems().iter().filter(|problem| problem.exit_code.is_some()));
        }
    }

    /// A crash that is held may stay so for minutes, so its last lines are shown now, once for each container.
    pub fn show_held(&mut self, cluster: &Cluster, trackers: &[Tracker], judged: &BTreeSet<usize>) {
        for tracker in judged.iter().map(|&index| &trackers[index]).filter(|tracker| tracker.held().is_some()) {
            let crashes = tracker.problems().iter().filter(|problem| problem.exit_code.is_some());
            for source in crashes.filter_map(|problem| problem.log.clone()) {
                if self.shown.insert((tracker.id.clone(), source.container.clone())) {
                    let secrets = self.secrets_for(tracker);
                    self.showing.spawn(show(cluster.clone(), tracker.id.clone(), source, secrets));
                }
            }
        }
    }

    pub fn fetch_failed(&mut self, cluster: &Cluster, trackers: &[Tracker]) {
        for tracker in trackers.iter().filter(|tracker| tracker.state() == State::Failed) {
            self.fetch(cluster, tracker, tracker.problems().iter().take(MOST_PROBLEMS));
        }
    }

    /// Fetches what is still missing, for failed objects first.
    pub async fn gather(&mut self, cluster: &Cluster, trackers: &[Tracker]) {
        self.showing.abort_all();
        self.fetch_failed(cluster, trackers);
        for tracker in trackers {
            self.fetch(cluster, tracker, tracker.problems().iter().take(MOST_PROBLEMS));
        }
        while let Some(fetched) = self.fetching.join_next().await {
            if let Ok((id, source, lines)) = fetched
                && !lines.is_empty()
            {
                self.fetched.entry(id).or_default().push((source, lines));
            }
        }
    }

    fn fetch<'a>(&mut self, cluster: &Cluster, tracker: &Tracker, problems: impl Iterator<Item = &'a Problem>) {
        for source in problems.filter_map(|problem| problem.log.clone()) {
            if self.asked.insert(source.clone()) {
                let (cluster, id) = (cluster.clone(), tracker.id.clone());
                let secrets = self.secrets_for(tracker);
                self.fetching.spawn(async move {
                    let lines = last_lines(&cluster, &source, secrets).await;
                    (id, source, lines)
                });
            }
        }
    }

    /// A hook's lines are redacted as they are when its log is followed. What no run has applied comes without its Secrets.
    fn secrets_for(&self, tracker: &Tracker) -> Option<Arc<SecretReader>> {
        let has_unknown_secrets = tracker.is_hook() || tracker.applied.is_none() && !self.is_of_dump;
        has_unknown_secrets.then(|| self.secrets.clone())
    }

    pub fn note_gone(&mut self, objects: Vec<ObjectId>) {
        self.gone.extend(objects);
    }

    /// The problem with its log lines, and the command that shows more of them.
    pub fn complete(&self, tracker: &Tracker, problem: &Problem) -> Problem {
        let (id, mut problem) = (&tracker.id, problem.clone());
        let Some(source) = problem.log.clone() else { return problem };
        if self.secrets_for(tracker).is_some_and(|secrets| !secrets.has_cleared(&source)) {
            // These lines are the container's termination message, which may be the end of its log.
            problem.logs.clear();
        }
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
        let more = format!("More: kubectl logs -n {namespace} {pod} -c {container}{flag}");
        problem.hint = format!("{}\n{more}", problem.hint).trim_start().into();
        problem
    }
}
