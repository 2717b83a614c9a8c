//! Chooses what to watch.
//!
//! A few workloads each watch their own selector, which keeps a busy namespace cheap. More share one
//! watch per kind and namespace, which bounds the number of connections.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
    time::Duration,
};

use k8s_openapi::api::{
    apps::v1::{ControllerRevision, DaemonSet, Deployment, ReplicaSet, StatefulSet},
    core::v1::{Event, Node, Pod},
};
use tokio::{sync::mpsc, time::Instant};

use super::{
    inquiries::{DEPENDENCIES_UNSEEN, OWNED_UNSEEN},
    selector::covering_selector,
    view::{Importance, Served, Shows, Subjects, View},
};
use crate::{
    cluster::{Cluster, Course, Error, Feed, Query, Update},
    engine::{
        error::EngineError,
        roster::{Handling, Roster},
    },
    model::{ApiKind, Kind, State},
    verdict::{Extra, ExtraFor, Needs, Related, Run, Tracker},
};

/// Up to this many watches of one kind in one namespace may each have their own selector.
const FEW: usize = 3;
/// Most rollouts are over before events are worth their cost: the server must scan them all to list any.
const BEFORE_EVENTS: Duration = Duration::from_secs(3);
const NOT_ROUTINE: &str = "reason!=Scheduled,reason!=Pulled,reason!=Created,reason!=Started,reason!=SuccessfulCreate,\
                           reason!=SuccessfulDelete,reason!=ScalingReplicaSet,reason!=BackOff,reason!=FailedScheduling";

/// Objects of one kind in one namespace, which one watch can show.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Shelf {
    kind: Arc<ApiKind>,
    namespace: Option<String>,
    /// Absent if it is the run's own objects that are wanted there.
    related: Option<Related>,
}

/// How the trackers that want something from one shelf get it.
enum Sharing {
    /// Each has a watch of its own.
    Apart,
    /// One watch selects what any of them wants.
    Together,
    /// One watch shows the whole shelf. If it is of a related kind, it serves any that come later too.
    Everything,
}

pub struct Watches {
    cluster: Cluster,
    /// By the number of their feed.
    views: BTreeMap<usize, View>,
    feeds_started: usize,
    /// What each tracker has a view of: itself, or a related kind.
    covered: HashSet<(usize, Option<Related>)>,
    subjects: Subjects,
    only_lists: bool,
    sender: mpsc::Sender<Update>,
    updates: mpsc::Receiver<Update>,
}

impl Watches {
    pub fn new(cluster: Cluster) -> Self {
        let (sender, updates) = mpsc::channel(256);
        Self {
            cluster,
            views: BTreeMap::new(),
            feeds_started: 0,
            covered: HashSet::new(),
            subjects: Subjects::default(),
            only_lists: false,
            sender,
            updates,
        }
    }

    /// From now on, each view is listed once and not kept current.
    pub fn only_list(&mut self) {
        self.only_lists = true;
    }

    /// Starts whatever these trackers need and do not have yet.
    pub fn cover(&mut self, roster: &Roster, indexes: impl Iterator<Item = usize>) {
        let mut wanted: BTreeMap<Shelf, Vec<usize>> = BTreeMap::new();
        for index in indexes {
            let tracker = &roster.run.trackers()[index];
            let needs = tracker.needs();
            self.cover_surroundings(tracker, &needs);
            for related in kinds_needed(&needs) {
                if self.covered.insert((index, related)) {
                    let kind = related.map_or_else(|| roster.member(&tracker.id).kind.clone(), api_kind_of);
                    let shelf = Shelf { kind, namespace: tracker.id.namespace.clone(), related };
                    wanted.entry(shelf).or_default().push(index);
                    self.subjects.names.insert(tracker.id.name.clone());
                }
            }
        }
        for (shelf, indexes) in wanted {
            self.cover_shelf(roster, &shelf, &indexes);
        }
    }

    pub fn forget(&mut self, tracker: usize) {
        if !self.covered.remove(&(tracker, None)) {
            return;
        }
        self.covered.retain(|(index, _)| *index != tracker);
        for view in self.views.values_mut() {
            if let Shows::Own(served) = &mut view.shows {
                served.retain(|_, served| served.tracker != tracker);
            }
        }
    }

    fn cover_shelf(&mut self, roster: &Roster, shelf: &Shelf, indexes: &[usize]) {
        let whole = Query::all(shelf.kind.clone(), shelf.namespace.as_deref());
        let sharing = self.sharing(shelf, indexes.len());
        let mut open = |query, group| self.open(query, shows(roster, shelf, group), Importance::Essential);
        match sharing {
            Sharing::Apart => indexes.chunks(1).for_each(|one| open(narrow(whole.clone(), roster, shelf, one), one)),
            Sharing::Together => open(narrow(whole, roster, shelf, indexes), indexes),
            Sharing::Everything => open(whole, indexes),
        }
    }

    fn sharing(&self, shelf: &Shelf, newcomers: usize) -> Sharing {
        let is_of_shelf =
            |view: &&View| view.query.kind.kind == shelf.kind.kind && view.query.namespace == shelf.namespace;
        let open = self.views.values().filter(is_of_shelf).count();
        if open + newcomers <= FEW {
            Sharing::Apart
        } else if open <= FEW {
            Sharing::Together
        } else {
            Sharing::Everything
        }
    }

    fn cover_surroundings(&mut self, tracker: &Tracker, needs: &Needs) {
        if needs.nodes {
            self.open(Query::all(ApiKind::of::<Node>(), None), Shows::Related(Related::Node), Importance::Helpful);
        }
        if needs.events {
            let events = Query::all(ApiKind::of::<Event>(), tracker.id.namespace.as_deref());
            let warnings = events.fields(format!("involvedObject.kind={},type=Warning", tracker.id.kind));
            self.open(warnings, Shows::Related(Related::Event), Importance::Essential);
        }
        for extra in &needs.extras {
            self.cover_extra(extra);
        }
    }

    fn cover_extra(&mut self, Extra { kind, namespace, labels, purpose }: &Extra) {
        let all = Query::all(api_kind_of(*kind), namespace.as_deref());
        let query = if *kind == Related::Event { all.fields(NOT_ROUTINE) } else { all.labels(labels) };
        self.subjects.may_be_any |= *purpose == ExtraFor::OwnedWorkloads;
        self.open(query, Shows::Related(*kind), Importance::Extra(*purpose));
    }

    /// Starts watching events where something is wrong, slow or about to be reported. Says when to ask again.
    pub fn cover_events(&mut self, roster: &Roster, began: Instant, is_closing: bool) -> Option<Instant> {
        let slow_from = began + BEFORE_EVENTS;
        let is_slow = Instant::now() >= slow_from;
        for (index, tracker) in roster.run.trackers().iter().enumerate() {
            let is_unready = matches!(tracker.state(), State::Pending | State::Failed);
            let wants_events = is_unready && (is_closing || is_slow || is_troubled(tracker));
            if !wants_events {
                continue;
            }
            // A resource without a namespace has its pods in those of its workloads.
            let extras = if tracker.id.namespace.is_none() { tracker.needs().extras } else { Vec::new() };
            let mut namespaces = Vec::from_iter(extras.into_iter().filter_map(|extra| extra.namespace));
            namespaces
                .extend(tracker.id.namespace.clone().filter(|_| self.covered.insert((index, Some(Related::Event)))));
            for namespace in namespaces {
                let events = Query::all(ApiKind::of::<Event>(), Some(&namespace));
                self.open(events.fields(NOT_ROUTINE), Shows::Related(Related::Event), Importance::Helpful);
            }
        }
        (!is_slow).then_some(slow_from)
    }

    fn open(&mut self, query: Query, shows: Shows, importance: Importance) {
        let is_the_same = |view: &&mut View| view.query == query && view.shows.related() == shows.related();
        let existing = self.views.values_mut().find(is_the_same).filter(|_| shows.related().is_some());
        // A view that the run has done without is tried again if a verdict now depends on it.
        let is_vital = importance == Importance::Essential && !is_dispensable(shows.related());
        if let Some(view) = existing.filter(|view| view.importance != Importance::Lost || !is_vital) {
            return view.importance.raise_to(importance);
        }
        let course = match shows.replay_from() {
            _ if self.only_lists => Course::ListOnce,
            Some(version) => Course::ReplayFrom(version),
            None => Course::ListAndWatch,
        };
        let number = self.feeds_started;
        self.feeds_started += 1;
        let feed = Feed::start(self.cluster.clone(), number, query.clone(), course, self.sender.clone());
        let mut view = View::new(query, shows, importance, feed);
        // Otherwise each step would add a watch of the same objects, and list them all again.
        let earlier = self.views.iter().find(|(_, earlier)| view.can_replace(earlier)).map(|(&number, _)| number);
        if let Some(earlier) = earlier.and_then(|number| self.views.remove(&number)) {
            view.take_over(earlier);
        }
        self.views.insert(number, view);
    }

    fn essential(&self) -> impl Iterator<Item = &View> {
        self.views.values().filter(|view| view.must_be_current())
    }

    pub fn have_listed(&self) -> bool {
        self.essential().all(|view| view.listed_at.is_some())
    }

    /// When the oldest essential view was listed. Nothing if one has not been, and `now` if there is none.
    pub fn listed_at(&self, now: Instant) -> Option<Instant> {
        self.essential().map(|view| view.listed_at).fold(Some(now), Option::min)
    }

    pub fn have_events(&self) -> bool {
        self.views.values().all(|view| view.listed_at.is_some() || view.importance == Importance::Lost)
    }

    pub fn refresh_older_than(&mut self, time: Instant) {
        let is_stale = |view: &&mut View| view.must_be_current() && view.listed_at < Some(time);
        self.views.values_mut().filter(is_stale).for_each(View::refresh);
    }

    pub async fn next(&mut self) -> Option<Update> {
        self.updates.recv().await
    }

    /// Takes this update and any that are queued behind it, so that a burst is judged once.
    pub fn deliver(&mut self, first: Update, run: &mut Run) -> Result<(), EngineError> {
        let mut next = Some(first);
        while let Some(Update { feed, news }) = next {
            // The last news of a view that has been replaced is dropped.
            if let Some(view) = self.views.get_mut(&feed)
                && let Err(error) = view.take(news, run, &self.subjects)
            {
                do_without(&self.cluster, view, error, run)?;
            }
            next = self.updates.try_recv().ok();
        }
        Ok(())
    }
}

/// Fails if no verdict is possible without the view.
fn do_without(cluster: &Cluster, view: &mut View, cause: Error, run: &mut Run) -> Result<(), EngineError> {
    let (importance, kind) = (std::mem::replace(&mut view.importance, Importance::Lost), view.shows.related());
    let warn = |what: &str| cluster.events().warn(what);
    match (importance, kind) {
        (_, Some(kind)) if is_dispensable(Some(kind)) => {
            run.do_without(kind);
            if kind == Related::Event && cause.rejection().is_some() {
                warn(&format!("without events, failing probes and mounts cannot be explained: {cause}"));
            }
        }
        (Importance::Extra(ExtraFor::OwnedWorkloads), Some(kind)) if cause.code() == Some(403) => {
            run.do_without_owned(kind);
            warn(OWNED_UNSEEN);
        }
        (Importance::Extra(_), _) if cause.code() == Some(403) => warn(DEPENDENCIES_UNSEEN),
        _ => return Err(EngineError::Observe { what: view.query.kind.plural.clone(), cause }),
    }
    Ok(())
}

/// Whether these only ever explain or excuse.
fn is_dispensable(kind: Option<Related>) -> bool {
    matches!(kind, Some(Related::Event | Related::ControllerRevision | Related::Node))
}

/// `None` stands for the object itself.
fn kinds_needed(needs: &Needs) -> impl Iterator<Item = Option<Related>> {
    let kinds = [
        (needs.itself, None),
        (needs.selector.is_some(), Some(Related::Pod)),
        (needs.replica_sets, Some(Related::ReplicaSet)),
        (needs.revisions, Some(Related::ControllerRevision)),
    ];
    kinds.into_iter().filter_map(|(is_needed, kind)| is_needed.then_some(kind))
}

/// The query for as little of the shelf as serves all these trackers.
fn narrow(whole: Query, roster: &Roster, shelf: &Shelf, indexes: &[usize]) -> Query {
    let trackers = roster.run.trackers();
    match (shelf.related, indexes) {
        (Some(_), _) => {
            let selectors: Vec<_> = indexes.iter().filter_map(|&index| trackers[index].needs().selector).collect();
            whole.labels(covering_selector(&selectors))
        }
        (None, [only]) => whole.named(&trackers[*only].id.name),
        // A field selector cannot hold several names.
        (None, _) => whole,
    }
}

fn shows(roster: &Roster, shelf: &Shelf, indexes: &[usize]) -> Shows {
    let served = |&tracker: &usize| {
        let member = roster.member(&roster.run.trackers()[tracker].id);
        let replay_from = match member.handling {
            Handling::Applied { replay_from, .. } => replay_from,
            _ => None,
        };
        (member.id.name.clone(), Served { tracker, replay_from })
    };
    shelf.related.map_or_else(|| Shows::Own(indexes.iter().map(served).collect()), Shows::Related)
}

/// Only events say why a claim is pending.
fn is_troubled(tracker: &Tracker) -> bool {
    tracker.problems().iter().any(|problem| !problem.is_routine()) || tracker.id.is(Kind::PersistentVolumeClaim)
}

fn api_kind_of(related: Related) -> Arc<ApiKind> {
    match related {
        Related::Deployment => ApiKind::of::<Deployment>(),
        Related::StatefulSet => ApiKind::of::<StatefulSet>(),
        Related::DaemonSet => ApiKind::of::<DaemonSet>(),
        Related::ReplicaSet => ApiKind::of::<ReplicaSet>(),
        Related::ControllerRevision => ApiKind::of::<ControllerRevision>(),
        Related::Pod => ApiKind::of::<Pod>(),
        Related::Node => ApiKind::of::<Node>(),
        Related::Event => ApiKind::of::<Event>(),
    }
}
