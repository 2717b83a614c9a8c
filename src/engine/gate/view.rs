//! One feed, and what it has shown. It passes its news on to the run.

use std::collections::{HashMap, HashSet};

use k8s_openapi::api::core::v1::ObjectReference;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::Instant;

use crate::{
    cluster::{Error, Feed, Header, News, Query},
    model::Kind,
    verdict::{ExtraFor, Related, Run},
};

/// One of the run's own objects that a view is for.
pub struct Served {
    pub tracker: usize,
    /// The resource version from which no change may be missed.
    pub replay_from: Option<u64>,
}

pub enum Shows {
    /// By name.
    Own(HashMap<String, Served>),
    Related(Related),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Importance {
    /// No verdict stands unless it is current.
    Essential,
    /// The same, but the run does without it if it is not permitted.
    Extra(ExtraFor),
    /// It can only explain or excuse what is not ready.
    Helpful,
    /// It cannot be read, and the run does without it.
    Lost,
}

impl Importance {
    /// For a view that a second tracker wants too.
    pub fn raise_to(&mut self, wanted: Self) {
        if !matches!(self, Self::Lost | Self::Essential) && wanted != Self::Helpful {
            *self = wanted;
        }
    }
}

/// The objects whose events are worth keeping.
#[derive(Default)]
pub struct Subjects {
    /// The names of the run's objects, with which their pods' names begin.
    pub names: HashSet<String>,
    /// An operator may call its workloads anything.
    pub may_be_any: bool,
}

pub struct View {
    pub query: Query,
    pub shows: Shows,
    pub importance: Importance,
    /// When it was last listed. A change proves nothing, since a watch can lag.
    pub listed_at: Option<Instant>,
    feed: Feed,
    is_refreshing: bool,
    /// The UIDs or, for the run's own objects, the names that it has shown to exist.
    present: HashSet<String>,
    /// Those of them that the list in progress has not shown again.
    unconfirmed: HashSet<String>,
}

impl Shows {
    pub fn related(&self) -> Option<Related> {
        match self {
            Self::Own(_) => None,
            Self::Related(kind) => Some(*kind),
        }
    }

    /// The oldest version that one of its objects is to be replayed from.
    pub fn replay_from(&self) -> Option<u64> {
        match self {
            Self::Own(served) => served.values().filter_map(|served| served.replay_from).min(),
            Self::Related(_) => None,
        }
    }
}

impl View {
    pub fn new(query: Query, shows: Shows, importance: Importance, feed: Feed) -> Self {
        // A feed that replays starts from what the apply returned, which is as good as a list.
        let listed_at = shows.replay_from().map(|_| Instant::now());
        let present = match &shows {
            Shows::Own(served) => served.keys().cloned().collect(),
            Shows::Related(_) => HashSet::new(),
        };
        Self { query, shows, importance, listed_at, feed, is_refreshing: false, present, unconfirmed: HashSet::new() }
    }

    /// Whether its first list will show all that the other would have. A view that replays must not miss a change.
    pub fn can_replace(&self, earlier: &Self) -> bool {
        let lists_own_objects = |view: &Self| view.shows.related().is_none() && view.shows.replay_from().is_none();
        self.query == earlier.query && lists_own_objects(self) && lists_own_objects(earlier)
    }

    /// Serves the other's objects too, and ends its feed.
    pub fn take_over(&mut self, earlier: Self) {
        if let (Shows::Own(served), Shows::Own(more)) = (&mut self.shows, earlier.shows) {
            served.extend(more);
            self.present.extend(earlier.present);
        }
    }

    pub fn must_be_current(&self) -> bool {
        matches!(self.importance, Importance::Essential | Importance::Extra(_))
    }

    /// Asks for a new list, unless one is on its way.
    pub fn refresh(&mut self) {
        if self.listed_at.is_some() && !self.is_refreshing {
            self.is_refreshing = true;
            self.feed.refresh();
        }
    }

    pub fn take(&mut self, news: News, run: &mut Run, subjects: &Subjects) -> Result<(), Error> {
        match news {
            News::Listing => self.unconfirmed.clone_from(&self.present),
            News::Page(objects) => objects.into_iter().try_for_each(|object| self.put(&object, run, subjects))?,
            News::Listed(at) => {
                std::mem::take(&mut self.unconfirmed).iter().for_each(|key| self.remove(key, false, run));
                self.listed_at = Some(at);
                self.is_refreshing = false;
            }
            News::Changed(object) => self.put(&object, run, subjects)?,
            News::Deleted(object) => {
                let header = Header::of(&object)?;
                if !self.is_from_before_apply(&header) {
                    self.put(&object, run, subjects)?;
                    let key = if self.shows.related().is_some() { &header.uid } else { &header.name };
                    self.remove(key, true, run);
                }
            }
            News::Failed(error) => return Err(error),
        }
        Ok(())
    }

    fn put(&mut self, object: &RawValue, run: &mut Run, subjects: &Subjects) -> Result<(), Error> {
        let key = match &self.shows {
            Shows::Related(Related::Event) if !subjects.may_be_any && !is_about(object, &subjects.names) => None,
            Shows::Related(kind) => run.observe_related(*kind, object.get())?,
            Shows::Own(served) => {
                let header = Header::of(object)?;
                let Some(served) = served.get(&header.name) else { return Ok(()) };
                if !self.is_from_before_apply(&header) {
                    run.observe(served.tracker, self.query.parse(object)?);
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

    /// A feed that several Jobs share replays from the oldest of their versions, and so shows the others' past.
    fn is_from_before_apply(&self, object: &Header) -> bool {
        let Shows::Own(served) = &self.shows else { return false };
        let applied = served.get(&object.name).and_then(|served| served.replay_from);
        object.resource_version.parse().is_ok_and(|version: u64| Some(version) < applied)
    }

    /// `witnessed` says whether the deletion itself was seen.
    fn remove(&mut self, key: &str, witnessed: bool, run: &mut Run) {
        self.present.remove(key);
        match &self.shows {
            Shows::Related(kind) => run.observe_related_gone(*kind, key),
            Shows::Own(served) => {
                served.get(key).into_iter().for_each(|served| run.observe_gone(served.tracker, witnessed))
            }
        }
    }
}

/// An event can arrive before its pod, so it is kept if its subject is named after one of the run's objects. A pod's
/// claim may have any name.
fn is_about(event: &RawValue, names: &HashSet<String>) -> bool {
    /// Longer names may have been cut short to make room for a suffix.
    const LONGEST_INTACT: usize = 57;
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct WithSubject {
        involved_object: ObjectReference,
    }
    let Ok(WithSubject { involved_object: subject }) = serde_json::from_str(event.get()) else { return false };
    let name = subject.name.unwrap_or_default();
    let is_named_after_one =
        names.contains(&name) || name.match_indices('-').any(|(end, _)| names.contains(&name[..end]));
    let is_claim = subject.kind.as_deref() == Some(Kind::PersistentVolumeClaim.name());
    is_named_after_one || name.len() > LONGEST_INTACT || is_claim
}
