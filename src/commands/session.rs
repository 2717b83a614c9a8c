//! What a command has found out so far. It outlives the command, so that an interrupted one still has a report.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use tokio::time::{Instant, timeout};

use super::{Stop, gate::Logs};
use crate::{
    cluster::Cluster,
    manifests::Skipped,
    model::{Action, ApiKind, ObjectId, Origin, RunId, State, text},
    report::{self, Activity, Console, Report},
    verdict::{Run, Tracker},
};

const USUAL_DEADLINE: Duration = Duration::from_secs(600);
/// For gathering logs and recording outcomes once the verdict is known.
const WRAP_UP: Duration = Duration::from_secs(3);

/// Counted from the start of the command, and shared because a Skaffold config can change it on the way.
#[derive(Clone)]
pub struct Deadline {
    started: Instant,
    length: Arc<Mutex<Duration>>,
}

impl Deadline {
    pub fn instant(&self) -> Instant {
        self.started + *self.length.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn left(&self) -> Duration {
        self.instant().duration_since(Instant::now())
    }

    pub fn overdue(&self) -> Duration {
        self.instant().elapsed()
    }

    pub(super) fn set(&self, length: Duration) {
        *self.length.lock().unwrap_or_else(PoisonError::into_inner) = length.min(crate::model::duration::LONGEST);
    }
}

/// What is known about an object besides its state. It has the same index as the object's tracker.
#[derive(Default)]
pub(super) struct Member {
    pub resource: Arc<ApiKind>,
    pub origin: Option<Origin>,
    pub action: Option<Action>,
    pub unapplied: bool,
    pub deferred: bool,
    /// The resource version of a Job as it was applied.
    pub applied_version: Option<u64>,
}

pub struct Session {
    pub console: Arc<Console>,
    pub deadline: Deadline,
    pub(super) run_id: Option<RunId>,
    pub(super) activity: Activity,
    pub(super) run: Run,
    pub(super) members: Vec<Member>,
    pub(super) skipped: Vec<Skipped>,
    pub(super) cluster: Option<Cluster>,
    /// The namespace of the run record, if there is one.
    pub(super) recorded_in: Option<String>,
    pub(super) logs: Logs,
}

impl Session {
    pub fn new(console: Console) -> Self {
        Self {
            console: Arc::new(console),
            deadline: Deadline { started: Instant::now(), length: Arc::new(USUAL_DEADLINE.into()) },
            run_id: None,
            activity: Activity::default(),
            run: Run::default(),
            members: Vec::new(),
            skipped: Vec::new(),
            cluster: None,
            recorded_in: None,
            logs: Logs::default(),
        }
    }

    pub(super) fn add(&mut self, tracker: Tracker, member: Member) -> usize {
        self.members.push(member);
        self.run.add(tracker)
    }

    /// Shortens titles when all the objects share a namespace, whichever it is.
    pub(super) fn adopt_common_namespace(&mut self) {
        let mut namespaces = self.run.trackers().iter().filter_map(|tracker| tracker.id.namespace.as_ref());
        if let Some(first) = namespaces.next().filter(|first| namespaces.all(|other| other == *first)) {
            self.console.set_home(first);
        }
    }

    /// Fetches the logs for the report, and records how Jobs ended before their TTL can delete them.
    pub async fn wrap_up(&mut self) {
        let Some(cluster) = self.cluster.clone().filter(|_| self.activity == Activity::Waiting) else { return };
        let trackers = self.run.trackers();
        let news = trackers.iter().filter_map(|tracker| {
            let applied = tracker.applied.as_ref().filter(|applied| applied.outcome.is_none())?;
            Some((applied.uid.clone()?, tracker.outcome()?))
        });
        let outcomes: HashMap<_, _> = news.collect();
        let record_outcomes = async {
            let (namespace, run) =
                self.recorded_in.as_ref().zip(self.run_id.as_ref()).filter(|_| !outcomes.is_empty())?;
            crate::history::Record::read(&cluster, namespace, run)
                .await
                .ok()?
                .add_outcomes(&cluster, &outcomes)
                .await
                .ok()
        };
        let _ = timeout(WRAP_UP, futures::future::join(self.logs.gather(&cluster, trackers), record_outcomes)).await;
    }

    pub fn report(self, stop: Stop, exit_code: u8) {
        let resources = self.run.trackers().iter().zip(&self.members).enumerate().map(|(index, (tracker, member))| {
            let (state, message) = match self.activity {
                _ if member.unapplied => (State::Pending, "not applied"),
                _ if member.deferred => {
                    (State::Unchecked, "denied in the dry run, and may yet be admitted; not applied")
                }
                Activity::DryRun => (State::Unchecked, "valid; not applied"),
                Activity::Applying => (State::Unchecked, "applied; not waited for"),
                _ => (tracker.state(), tracker.message()),
            };
            report::ObjectReport {
                id: tracker.id.clone(),
                action: member.action,
                state,
                message: message.into(),
                problems: tracker.problems().iter().map(|problem| self.logs.complete(index, problem)).collect(),
                notes: tracker.notes().to_vec(),
                title: self.console.title(&tracker.id),
                origin: member.origin.clone(),
                replicas: tracker.replicas().map(|(_, desired)| desired),
                unapplied: member.unapplied,
                deferred: member.deferred,
            }
        });
        let skipped = self.skipped.iter().map(|Skipped { manifest, reason }| {
            let name = manifest.name().unwrap_or(text(&manifest.object, "/metadata/generateName"));
            let id = ObjectId { name: name.into(), ..ObjectId::of(&manifest.object) };
            report::SkippedObject { title: self.console.title(&id), id, reason: reason.clone() }
        });
        self.console.finish(Report {
            schema_version: 1,
            run_id: self.run_id.clone(),
            verdict: stop.verdict,
            exit_code,
            seconds: self.deadline.started.elapsed().as_millis() as f64 / 1000.0,
            error: None,
            warnings: Vec::new(),
            resources: resources.collect(),
            skipped: skipped.collect(),
            errors: stop.errors,
            activity: self.activity,
        });
    }
}
