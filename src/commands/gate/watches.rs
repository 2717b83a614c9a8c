//! Chooses what to watch, and routes what arrives to the run.
//!
//! A few workloads each watch their own selector, which keeps a busy namespace cheap. More share one
//! watch per kind and namespace, which bounds the number of connections.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use k8s_openapi::{api::core::v1::ObjectReference, apimachinery::pkg::apis::meta::v1::LabelSelector};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::{sync::mpsc, time::Instant};

use super::selector::covering_selector;
use crate::{
    cluster::{Cluster, Error, Feed, Header, News, Query, Update},
    commands::{Session, Stop},
    model::{ApiKind, Kind, ObjectId, State},
    verdict::{Needs, Related, Run},
};

/// Up to this many watches of one kind in one namespace may each have their own selector.
const FEW: usize = 3;
/// Most rollouts are over before events are worth their cost: the server must scan them all to list any.
const BEFORE_EVENTS: Duration = Duration::from_secs(3);
const ROUTINE_EVENTS: &str = "reason!=Scheduled,reason!=Pulled,reason!=Created,reason!=Started,reason!=SuccessfulCreate,\
                              reason!=SuccessfulDelete,reason!=ScalingReplicaSet,reason!=BackOff,reason!=FailedScheduling";

struct Served {
    index: usize,
    applied_version: Option<u64>,
}

struct Watch {
    query: Query,
    feed: Feed,
    /// Absent for a watch of the run's own objects.
    related: Option<Related>,
    /// The trackers that it serves, by name.
    trackers: HashMap<String, Served>,
    /// The UIDs or, for the run's own objects, the names that it has shown to exist.
    present: HashSet<String>,
    /// Those of them that the list in progress has not shown again.
    unconfirmed: HashSet<String>,
    /// When it was last listed. A change proves nothing, since a watch can lag.
    heard: Option<Instant>,
    refreshing: bool,
    failed: bool,
    /// Whether it only helps to explain, so that no verdict waits for it.
    optional: bool,
}

impl Watch {
    fn is_essential(&self) -> bool {
        !self.optional && !self.failed
    }
}

pub struct Watches {
    cluster: Cluster,
    watches: Vec<Watch>,
    covered: HashSet<(usize, Option<Related>)>,
    /// The names of the run's objects, with which their pods' names begin.
    names: HashSet<String>,
    sender: mpsc::Sender<Update>,
    updates: mpsc::Receiver<Update>,
}

impl Watches {
    pub fn new(cluster: Cluster) -> Self {
        let (sender, updates) = mpsc::channel(256);
        Self { cluster, watches: Vec::new(), covered: HashSet::new(), names: HashSet::new(), sender, updates }
    }

    /// Starts whatever these trackers need and do not have yet.
    pub fn cover(&mut self, session: &Session, indexes: impl Iterator<Item = usize>) {
        let trackers = session.run.trackers();
        let mut wanted: BTreeMap<_, Vec<(usize, Option<LabelSelector>)>> = BTreeMap::new();
        for index in indexes {
            let needs = trackers[index].needs();
            self.cover_surroundings(&trackers[index].id, &needs);
            let kinds = [
                (needs.itself, None),
                (needs.selector.is_some(), Some(Related::Pod)),
                (needs.replica_sets, Some(Related::ReplicaSet)),
                (needs.revisions, Some(Related::ControllerRevision)),
            ];
            for (_, related) in
                kinds.into_iter().filter(|(needed, related)| *needed && self.covered.insert((index, *related)))
            {
                let resource = related.map_or_else(|| session.members[index].resource.clone(), resource_of);
                wanted
                    .entry((resource, trackers[index].id.namespace.as_deref(), related))
                    .or_default()
                    .push((index, needs.selector.clone()));
                self.names.insert(trackers[index].id.name.clone());
            }
        }
        for ((resource, namespace, related), wanted) in wanted {
            let all = Query::all(resource, namespace);
            let open = self
                .watches
                .iter()
                .filter(|watch| watch.query.kind.kind == all.kind.kind && watch.query.namespace == all.namespace)
                .count();
            for group in wanted.chunks(if open + wanted.len() <= FEW { 1 } else { wanted.len() }) {
                let mut query = all.clone();
                match (related, group) {
                    _ if open > FEW => {}
                    (Some(_), _) => {
                        query = query.labels(covering_selector(
                            &group.iter().filter_map(|(_, selector)| selector.as_ref()).collect::<Vec<_>>(),
                        ))
                    }
                    (None, [(index, _)]) => query = query.named(&trackers[*index].id.name),
                    (None, _) => {}
                }
                // A Job can finish and be deleted before a list could show it, so its history is replayed instead.
                let own = group.iter().filter(|_| related.is_none()).map(|&(index, _)| {
                    (
                        trackers[index].id.name.clone(),
                        Served { index, applied_version: session.members[index].applied_version },
                    )
                });
                self.open(query, related, own.collect());
            }
        }
    }

    fn cover_surroundings(&mut self, id: &ObjectId, needs: &Needs) {
        if needs.nodes {
            self.open(Query::all(resource_of(Related::Node), None), Some(Related::Node), HashMap::new());
        }
        if needs.events {
            let all = Query::all(resource_of(Related::Event), id.namespace.as_deref());
            let fields = format!("involvedObject.kind={},type=Warning", id.kind);
            self.open(all.fields(fields), Some(Related::Event), HashMap::new());
        }
    }

    /// Starts watching events where something is wrong, slow or about to be reported. Says when to ask again.
    pub fn cover_events(&mut self, session: &Session, waited: Duration, ending: bool) -> Option<Duration> {
        for (index, tracker) in session.run.trackers().iter().enumerate() {
            let troubled = || {
                tracker.problems().iter().any(|problem| !problem.is_routine())
                    || tracker.id.is(Kind::PersistentVolumeClaim)
            };
            if matches!(tracker.state(), State::Pending | State::Failed)
                && (ending || waited >= BEFORE_EVENTS || troubled())
                && let Some(namespace) = &tracker.id.namespace
                && self.covered.insert((index, Some(Related::Event)))
            {
                let query = Query::all(resource_of(Related::Event), Some(namespace)).fields(ROUTINE_EVENTS);
                self.open(query, Some(Related::Event), HashMap::new());
            }
        }
        (waited < BEFORE_EVENTS).then_some(BEFORE_EVENTS)
    }

    fn open(&mut self, query: Query, related: Option<Related>, trackers: HashMap<String, Served>) {
        if related.is_some() && self.watches.iter().any(|watch| watch.query == query && watch.related == related) {
            return;
        }
        let resume_from =
            trackers.values().filter_map(|served| served.applied_version).min().map(|version| version.to_string());
        // A watch that is resumed starts from what the apply returned.
        let heard = resume_from.as_ref().map(|_| Instant::now());
        // Other events, and nodes, can only explain or excuse what is not ready.
        let optional = query == query.clone().fields(ROUTINE_EVENTS) || related == Some(Related::Node);
        let feed =
            Feed::start(self.cluster.clone(), self.watches.len(), query.clone(), resume_from, self.sender.clone());
        let (present, unconfirmed) = (trackers.keys().cloned().collect(), HashSet::new());
        self.watches.push(Watch {
            query,
            feed,
            related,
            trackers,
            present,
            unconfirmed,
            heard,
            refreshing: false,
            failed: false,
            optional,
        });
    }

    pub fn have_listed(&self) -> bool {
        self.watches.iter().all(|watch| watch.heard.is_some() || !watch.is_essential())
    }

    pub fn have_events(&self) -> bool {
        self.watches.iter().all(|watch| watch.heard.is_some() || watch.failed)
    }

    /// Whether every view has shown itself current since then. Those that have not are asked to.
    pub fn confirm(&mut self, since: Instant) -> bool {
        let mut confirmed = true;
        for watch in self.watches.iter_mut().filter(|watch| watch.is_essential() && watch.heard < Some(since)) {
            confirmed = false;
            if watch.heard.is_some() && !std::mem::replace(&mut watch.refreshing, true) {
                watch.feed.refresh();
            }
        }
        confirmed
    }

    pub async fn next(&mut self) -> Option<Update> {
        self.updates.recv().await
    }

    /// Takes this update and any that are queued behind it, so that a burst is judged once.
    pub fn deliver(&mut self, first: Option<Update>, session: &mut Session) -> Result<(), Stop> {
        for Update { feed, news: change } in
            first.into_iter().chain(std::iter::from_fn(|| self.updates.try_recv().ok()))
        {
            let watch = &mut self.watches[feed];
            match (watch.apply(change, &mut session.run, &self.names), watch.related) {
                (Ok(()), _) => {}
                (Err(error), Some(kind @ (Related::Event | Related::ControllerRevision | Related::Node))) => {
                    watch.failed = true;
                    session.run.do_without(kind);
                    if kind == Related::Event && error.rejection().is_some() {
                        self.cluster
                            .events()
                            .warn(format!("without events, failing probes and mounts cannot be explained: {error}"));
                    }
                }
                (Err(error), _) => {
                    return Err(Stop::cluster_error(format!("cannot observe {}: {error}", watch.query.kind.plural)));
                }
            }
        }
        Ok(())
    }
}

impl Watch {
    fn apply(&mut self, change: News, run: &mut Run, names: &HashSet<String>) -> Result<(), Error> {
        match change {
            News::Listing => self.unconfirmed.clone_from(&self.present),
            News::Page(objects) => objects.into_iter().try_for_each(|object| self.put(&object, run, names))?,
            News::Listed => {
                std::mem::take(&mut self.unconfirmed).iter().for_each(|key| self.remove(key, false, run));
                (self.heard, self.refreshing) = (Some(Instant::now()), false);
            }
            News::Changed(object) => {
                self.put(&object, run, names)?;
            }
            News::Deleted(object) => {
                let header = Header::of(&object)?;
                if !self.is_from_before_apply(&header) {
                    self.put(&object, run, names)?;
                    self.remove(if self.related.is_some() { &header.uid } else { &header.name }, true, run);
                }
            }
            News::Failed(error) => return Err(error),
        }
        Ok(())
    }

    fn put(&mut self, object: &RawValue, run: &mut Run, names: &HashSet<String>) -> Result<(), Error> {
        let key = match self.related {
            Some(Related::Event) if !is_about(object, names) => None,
            Some(kind) => run.observe_related(kind, object.get())?,
            None => {
                let header = Header::of(object)?;
                let Some(served) = self.trackers.get(&header.name) else { return Ok(()) };
                if !self.is_from_before_apply(&header) {
                    run.observe(served.index, self.query.parse(object)?);
                }
                Some(header.name)
            }
        };
        if let Some(key) = key {
            self.unconfirmed.remove(&key);
            self.present.insert(key);
        }
        Ok(())
    }

    /// A watch that several Jobs share replays from the oldest of their versions, and so shows the others' past.
    fn is_from_before_apply(&self, object: &Header) -> bool {
        let applied = self.trackers.get(&object.name).and_then(|served| served.applied_version);
        applied.zip(object.resource_version.parse().ok()).is_some_and(|(applied, version): (_, u64)| version < applied)
    }

    fn remove(&mut self, key: &str, witnessed: bool, run: &mut Run) {
        self.present.remove(key);
        match (self.related, self.trackers.get(key)) {
            (Some(kind), _) => run.observe_related_gone(kind, key),
            (None, Some(served)) => run.observe_gone(served.index, witnessed),
            (None, None) => {}
        }
    }
}

fn resource_of(related: Related) -> Arc<ApiKind> {
    use k8s_openapi::api::{apps::v1 as apps, core::v1 as core};
    match related {
        Related::Pod => ApiKind::of::<core::Pod>(),
        Related::Node => ApiKind::of::<core::Node>(),
        Related::Event => ApiKind::of::<core::Event>(),
        Related::ReplicaSet => ApiKind::of::<apps::ReplicaSet>(),
        Related::ControllerRevision => ApiKind::of::<apps::ControllerRevision>(),
    }
}

/// An event can arrive before its pod, so it is kept if its subject is named after one of the run's objects. A pod's
/// claim may have any name.
fn is_about(event: &RawValue, names: &HashSet<String>) -> bool {
    /// Longer names may have been cut short to make room for a suffix.
    const LONGEST_INTACT: usize = 57;
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Event {
        involved_object: ObjectReference,
    }
    let Ok(Event { involved_object: subject }) = serde_json::from_str(event.get()) else { return false };
    let name = subject.name.unwrap_or_default();
    let is_named_after_one =
        names.contains(&name) || name.match_indices('-').any(|(end, _)| names.contains(&name[..end]));
    is_named_after_one || name.len() > LONGEST_INTACT || subject.kind.as_deref() == Some("PersistentVolumeClaim")
}
