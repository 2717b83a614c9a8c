//! Fetches the container logs that a report shows, and holds back what a pod says until its Secrets are known.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use tokio::{task::JoinSet, time::Instant};

use super::secrets::{Clearance, SecretReader, warn_of_gone};
use crate::{
    cluster::Cluster,
    model::{Event, Kind, LogSource, ObjectId, State},
    verdict::{Code, Problem, Tracker},
};

const PATIENCE: Duration = Duration::from_millis(2500);
/// As many of an object's problems as the text report shows.
const MOST_PROBLEMS: usize = 3;

#[derive(Default)]
pub struct Logs {
    pub secrets: Arc<SecretReader>,
    asked: HashSet<LogSource>,
    fetching: JoinSet<(ObjectId, LogSource, Vec<String>)>,
    /// The containers whose Secrets have been asked for on account of a problem's message, with its code.
    quoted: HashSet<(LogSource, Code)>,
    clearing: JoinSet<()>,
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

/// The container that the problem is about, since its message may quote that one's command or a probe's output.
fn quoted_by(tracker: &Tracker, problem: &Problem) -> Option<LogSource> {
    let container = problem.container.clone().filter(|_| !problem.is_routine())?;
    let namespace = problem.log.as_ref().map(|log| &log.namespace).or(tracker.id.namespace.as_ref())?.clone();
    Some(LogSource { namespace, pod: problem.pods.first()?.clone(), container, instance: 0, previous: false })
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

    /// Begins to read the Secrets that the tracker's messages may show.
    pub fn clear_messages(&mut self, cluster: &Cluster, tracker: &Tracker) {
        let Some(secrets) = self.secrets_for(tracker) else { return };
        for problem in tracker.problems() {
            if let Some(container) = quoted_by(tracker, problem)
                && self.quoted.insert((container.clone(), problem.code))
            {
                // A Secret that was missing at its last problem may be what has let it get to this one.
                secrets.forget_unless_given(&container);
                let (cluster, secrets) = (cluster.clone(), secrets.clone());
                // After an error the messages stay held back, which the report says.
                self.clearing.spawn(async move { drop(secrets.learn(&cluster, &container, Instant::now()).await) });
            }
        }
    }

    /// Returns when a message may have been cleared. Nothing if none is being.
    pub async fn next_cleared(&mut self) -> Option<()> {
        self.clearing.join_next().await.map(drop)
    }

    pub fn holds_back_any(&self, tracker: &Tracker) -> bool {
        tracker.problems().iter().any(|problem| self.holds_back(tracker, problem))
    }

    fn holds_back(&self, tracker: &Tracker, problem: &Problem) -> bool {
        let quoted = self.secrets_for(tracker).zip(quoted_by(tracker, problem));
        quoted.is_some_and(|(secrets, container)| secrets.clearance(&container).is_none())
    }

    /// The problem's message, or what stands in for it while it is held back.
    pub fn message(&self, tracker: &Tracker, problem: &Problem) -> String {
        match &problem.container {
            Some(name) if self.holds_back(tracker, problem) => {
                format!(
                    "container {name}: {:?}; details are left out, since its Secrets are still unread",
                    problem.code
                )
            }
            _ => problem.message.clone(),
        }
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
            self.clear_messages(cluster, tracker);
            self.fetch(cluster, tracker, tracker.problems().iter().take(MOST_PROBLEMS));
        }
        while let Some(fetched) = self.fetching.join_next().await {
            if let Ok((id, source, lines)) = fetched
                && !lines.is_empty()
            {
                self.fetched.entry(id).or_default().push((source, lines));
            }
        }
        while self.next_cleared().await.is_some() {}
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
        let (id, mut problem) = (&tracker.id, Problem { message: self.message(tracker, problem), ..problem.clone() });
        let Some(source) = problem.log.clone() else { return problem };
        if self.secrets_for(tracker).is_some_and(|secrets| secrets.clearance(&source) != Some(Clearance::Given)) {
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
