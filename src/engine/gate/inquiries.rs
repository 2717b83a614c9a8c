//! Looks up what the rules ask about, and keeps an eye on the objects that no watch covers.

use std::{collections::HashSet, sync::Arc, time::Duration};

use futures::{
    FutureExt, StreamExt,
    future::{LocalBoxFuture, join},
    stream::FuturesUnordered,
};
use jiff::Timestamp;
use k8s_openapi::{
    api::{
        autoscaling::v2::HorizontalPodAutoscaler,
        core::v1::{ConfigMap, Event, Secret, Service},
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use serde_json::Value;
use tokio::time::Instant;

use crate::{
    cluster::{Cluster, Error, Liveness, Proxied, Query},
    engine::{error::EngineError, roster::Roster},
    model::{ApiKind, Kind, ObjectId},
    verdict::{Answer, Question, Run, Tracker},
};

/// How long a node may take to answer. By then Kubernetes has marked a dead one's pods as not ready.
const NODE_PATIENCE: Duration = Duration::from_secs(60);
/// What the run says, once, when it does without something for lack of a permission.
pub const OWNED_UNSEEN: &str = "a custom resource may own workloads that are not judged, for lack of permission to list \
                                workloads, pods or their owners";
pub const DEPENDENCIES_UNSEEN: &str = "a failing workload may have dependencies that are not waited for, for lack of \
                                       permission to read its configuration, or Services and their pods";
const SIDE_PATIENCE: Duration = Duration::from_secs(4);
const MOST_SIBLINGS: u32 = 50;
const MOST_OTHERS: u32 = 500;
/// The unwatched objects are read again after this, then twice as late each time, and before a verdict.
const FIRST_REREAD: Duration = Duration::from_secs(5);
const LONGEST_BETWEEN_REREADS: Duration = Duration::from_secs(60);
/// A node gets this long even at the deadline.
const LEAST_NODE_PATIENCE: Duration = Duration::from_secs(1);

pub enum LookedUp {
    Answer(Question, Answer),
    /// Each tracker's object, unless it is gone.
    Unwatched(Result<Vec<(usize, Option<Value>)>, Error>),
}

pub struct Inquiries {
    cluster: Cluster,
    asked: HashSet<Question>,
    running: FuturesUnordered<LocalBoxFuture<'static, LookedUp>>,
    /// When the unwatched objects were last read. Absent while they are being read.
    last_read: Option<Instant>,
    between_rereads: Duration,
}

impl Inquiries {
    pub fn new(cluster: Cluster) -> Self {
        let (asked, running) = (HashSet::new(), FuturesUnordered::new());
        Self { cluster, asked, running, last_read: None, between_rereads: FIRST_REREAD }
    }

    /// Puts these trackers' new questions.
    pub fn ask(&mut self, roster: &Roster, indexes: impl Iterator<Item = usize>) {
        for tracker in indexes.map(|index| &roster.run.trackers()[index]) {
            for question in tracker.questions().filter(|question| self.asked.insert((*question).clone())) {
                let (cluster, question) = (self.cluster.clone(), question.clone());
                let (kind, namespace) = (roster.member(&tracker.id).kind.clone(), tracker.id.namespace.clone());
                let inquiry = async move {
                    let answer = look_up(&cluster, &question, kind, namespace.as_deref()).await;
                    LookedUp::Answer(question, answer)
                };
                self.running.push(inquiry.boxed_local());
            }
        }
    }

    pub fn is_idle(&self) -> bool {
        self.running.is_empty()
    }

    pub fn note_just_read(&mut self) {
        self.last_read = Some(Instant::now());
    }

    /// When the unwatched objects were read. Nothing while they are being read, and `now` if there are none.
    pub fn read_at(&self, roster: &Roster, now: Instant) -> Option<Instant> {
        if roster.run.trackers().iter().any(Tracker::is_unwatched) { self.last_read } else { Some(now) }
    }

    /// Reads the unwatched objects if that is due, and says when it next is.
    pub fn reread_when_due(&mut self, roster: &Roster) -> Option<Instant> {
        if self.last_read? + self.between_rereads <= Instant::now() {
            self.between_rereads = (self.between_rereads * 2).min(LONGEST_BETWEEN_REREADS);
            self.reread(roster);
        }
        Some(self.last_read? + self.between_rereads)
    }

    pub fn reread_if_older_than(&mut self, roster: &Roster, time: Instant) {
        if self.last_read.is_some_and(|last_read| last_read < time) {
            self.reread(roster);
        }
    }

    fn reread(&mut self, roster: &Roster) {
        let unwatched = roster.run.trackers().iter().enumerate().filter(|(_, tracker)| tracker.is_unwatched());
        let wanted: Vec<_> = unwatched
            .map(|(index, tracker)| (index, roster.member(&tracker.id).kind.clone(), tracker.id.clone()))
            .collect();
        if wanted.is_empty() {
            return self.note_just_read();
        }
        self.last_read = None;
        let cluster = self.cluster.clone();
        self.running.push(async move { LookedUp::Unwatched(read_all(&cluster, &wanted).await) }.boxed_local());
    }

    pub async fn next(&mut self) -> Option<LookedUp> {
        self.running.next().await
    }

    /// Takes this result and any others that are ready, so that a burst is judged once.
    pub fn deliver(&mut self, first: LookedUp, run: &mut Run, now: Timestamp) -> Result<(), EngineError> {
        let mut next = Some(first);
        while let Some(result) = next {
            self.take(result, run, now)?;
            next = self.running.next().now_or_never().flatten();
        }
        Ok(())
    }

    fn take(&mut self, result: LookedUp, run: &mut Run, now: Timestamp) -> Result<(), EngineError> {
        match result {
            LookedUp::Answer(question, answer) => run.answer(question, answer, now),
            LookedUp::Unwatched(Err(cause)) => {
                return Err(EngineError::Observe { what: "the run's objects".into(), cause });
            }
            LookedUp::Unwatched(Ok(objects)) => {
                for (index, object) in objects {
                    match object {
                        Some(object) => {
                            self.cluster.events().saw(&object);
                            run.observe(index, object);
                        }
                        None => run.observe_gone(index, true),
                    }
                }
                self.note_just_read();
            }
        }
        Ok(())
    }
}

async fn read_all(
    cluster: &Cluster,
    wanted: &[(usize, Arc<ApiKind>, ObjectId)],
) -> Result<Vec<(usize, Option<Value>)>, Error> {
    let mut objects: Vec<_> = wanted.iter().map(|(index, ..)| (*index, None)).collect();
    let places: Vec<_> = wanted.iter().map(|(_, kind, id)| (kind, id)).collect();
    cluster.read_each(&places, |position, object| objects[position].1 = Some(object)).await?;
    Ok(objects)
}

/// `kind` and `namespace` are those of the object whose rule asks.
async fn look_up(cluster: &Cluster, question: &Question, kind: Arc<ApiKind>, namespace: Option<&str>) -> Answer {
    let query = match question {
        Question::IsRunning(source) => {
            let left = cluster.deadline.duration_since(Instant::now());
            return match cluster.liveness(source, left.clamp(LEAST_NODE_PATIENCE, NODE_PATIENCE)).await {
                Liveness::Running => Answer::Running,
                Liveness::Stopped => Answer::Stopped,
                Liveness::Silence => Answer::Silence,
                Liveness::Unknown => Answer::Unavailable,
            };
        }
        Question::Kind { .. } => return Answer::Objects(definition_and_siblings(cluster, kind, namespace).await),
        Question::Http { service, target, .. } => {
            return match cluster.get_from_service(service, target).await {
                Proxied::Answer(status, body) => Answer::Http { status, body },
                Proxied::NoAnswer(why) => Answer::NoHttp(why),
                Proxied::Forbidden => Answer::Unavailable,
            };
        }
        Question::Owners { api_version, kind, namespace, .. } => {
            return answer_or_warn(
                cluster,
                owners(cluster, api_version, kind, namespace.as_deref()).await,
                OWNED_UNSEEN,
            );
        }
        Question::Services(namespace) => {
            let services = Query::all(ApiKind::of::<Service>(), Some(namespace)).optional(SIDE_PATIENCE);
            return answer_or_warn(cluster, cluster.list(&services).await, DEPENDENCIES_UNSEEN);
        }
        Question::Config(id) => return answer_or_warn(cluster, config(cluster, id).await, DEPENDENCIES_UNSEEN),
        Question::Autoscalers(_) => Query::all(ApiKind::of::<HorizontalPodAutoscaler>(), namespace),
        Question::Events(_, uid) => {
            Query::all(ApiKind::of::<Event>(), namespace).fields(format!("involvedObject.uid={uid}"))
        }
    };
    cluster.sample(&query, MOST_OTHERS).await.map_or(Answer::Unavailable, Answer::Objects)
}

fn answer_or_warn(cluster: &Cluster, result: Result<Vec<Value>, Error>, if_forbidden: &str) -> Answer {
    if result.as_ref().is_err_and(|error| error.code() == Some(403)) {
        cluster.events().warn(if_forbidden);
    }
    result.map_or(Answer::Unavailable, Answer::Objects)
}

async fn owners(
    cluster: &Cluster,
    api_version: &str,
    kind: &str,
    namespace: Option<&str>,
) -> Result<Vec<Value>, Error> {
    let Some(kind) = cluster.side_kind(api_version, kind).await? else { return Ok(Vec::new()) };
    cluster.list(&Query::all(kind, namespace).metadata_only()).await
}

async fn config(cluster: &Cluster, id: &ObjectId) -> Result<Vec<Value>, Error> {
    let kind = if id.is(Kind::Secret) { ApiKind::of::<Secret>() } else { ApiKind::of::<ConfigMap>() };
    let config = cluster.get(&kind, id).await?;
    config.iter().for_each(|config| cluster.events().saw(config));
    Ok(Vec::from_iter(config))
}

/// As far as they may be read.
async fn definition_and_siblings(cluster: &Cluster, kind: Arc<ApiKind>, namespace: Option<&str>) -> Vec<Value> {
    let definition =
        Query::all(ApiKind::of::<CustomResourceDefinition>(), None).named(&format!("{}.{}", kind.plural, kind.group()));
    let siblings = async {
        match cluster.sample(&Query::all(kind.clone(), None), MOST_SIBLINGS).await {
            Err(_) if namespace.is_some() => cluster.sample(&Query::all(kind.clone(), namespace), MOST_SIBLINGS).await,
            anywhere => anywhere,
        }
    };
    let (definition, siblings) = join(cluster.sample(&definition, 1), siblings).await;
    definition.into_iter().chain(siblings).flatten().collect()
}
