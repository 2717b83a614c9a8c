//! What a rule may look at, and where it writes down what it finds.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::{
    Applied, Policy,
    pods::ContainerMemory,
    problem::{Class, Code, LogSource, Problem},
    world::{Event, World, created},
};
use crate::object::ObjectId;

/// Timestamps are cut to whole seconds.
pub const ROUNDING: Duration = Duration::from_secs(1);

/// A rule's answer.
#[derive(Clone, Debug, PartialEq)]
pub enum Readiness {
    Ready,
    /// Says what is awaited.
    Pending(String),
    /// Says why there is nothing to check, if that is not obvious.
    Unchecked(String),
}

/// What one observation cannot show, kept for the next.
#[derive(Default)]
pub struct Memory {
    /// When the object was first judged.
    pub first_look: Option<Timestamp>,
    /// By pod UID and container name.
    pub containers: HashMap<(String, String), ContainerMemory>,
    /// UIDs of evicted pods, which their controller may delete.
    pub evicted: HashSet<String>,
    pub last_eviction: Option<Problem>,
    /// A Job that gives up may delete the pods that show why.
    pub job_problems: Vec<Problem>,
    /// The log of a Job's running container, which may say what it hung on when its own deadline stops it.
    pub job_log: Option<LogSource>,
    /// When a pod was last seen terminating, and so freeing quota.
    pub freed_at: Option<Timestamp>,
    /// When each problem in its grace period began, by pod and container.
    pub graces: HashMap<(Option<String>, Option<String>), Timestamp>,
}

#[derive(Default)]
pub struct Findings {
    pub problems: Vec<Problem>,
    /// Things that the user should know even if the object is ready.
    pub notes: Vec<String>,
    /// Ready and desired replicas.
    pub replicas: Option<(usize, usize)>,
    /// When the object became ready, if its pods or status say.
    pub ready_since: Option<Timestamp>,
    /// When the answer can change without anything being observed.
    pub wake_at: Option<Timestamp>,
    pub needs_revisions: bool,
}

pub struct Scene<'a> {
    pub id: &'a ObjectId,
    pub world: &'a World,
    pub policy: &'a Policy,
    /// What this run applied. Without a run, all of history counts.
    pub applied: Option<&'a Applied>,
    pub now: Timestamp,
    /// True the first time that the object is judged, when only timestamps can tell how old things are.
    pub first_look: bool,
    pub memory: &'a mut Memory,
    pub found: Findings,
}

impl Scene<'_> {
    pub fn report(&mut self, code: Code, class: Class, message: impl Into<String>, hint: impl Into<String>) {
        self.found.problems.push(Problem::new(code, class, message, hint));
    }

    pub fn note(&mut self, note: impl Into<String>) {
        self.found.notes.push(note.into());
    }

    pub fn applied_at(&self) -> Option<Timestamp> {
        self.applied.map(|applied| applied.at)
    }

    /// Whether something that was created at this time was there before the run.
    pub fn predates_run(&self, created: Timestamp) -> bool {
        !self.during_run(after(created, ROUNDING))
    }

    /// Whether a failure was last seen before something changed that may have mended it. Kubernetes backs off for
    /// minutes, so until it has tried again the failure says nothing about now.
    pub fn awaits_retry(&self, changed: Option<Timestamp>, last_failure: Option<&Event>) -> bool {
        !self.world.without_events
            && changed.is_some_and(|changed| last_failure.is_none_or(|event| event.at <= changed))
    }

    /// When this run was applied, if that came after the object was created.
    pub fn applied_since(&self, meta: &ObjectMeta) -> Option<Timestamp> {
        self.applied_at().filter(|_| self.predates_run(created(meta)))
    }

    /// Whether something happened during this run. Timestamps are whole seconds, so the apply's own second counts.
    pub fn during_run(&self, time: Timestamp) -> bool {
        self.applied_at().is_none_or(|applied_at| time >= applied_at)
    }

    /// The class of a problem that may heal and that cannot have begun before `earliest`.
    pub fn grace(&self, earliest: Timestamp) -> Class {
        let since = if self.first_look { earliest.max(self.applied_at().unwrap_or(earliest)) } else { self.now };
        Class::Grace { since: since.min(self.now) }
    }

    /// Whether `span` has passed since `start`. If not, asks to be judged again when it has.
    pub fn has_lasted(&mut self, start: Timestamp, span: Duration) -> bool {
        let end = after(start, span);
        let over = span.is_zero() || self.world.frozen || end <= self.now;
        if !over {
            self.found.wake_at = earliest(self.found.wake_at, Some(end));
        }
        over
    }

    pub fn describe(&self) -> String {
        format!("More: {}", self.id.kubectl("describe"))
    }
}

pub fn after(time: Timestamp, span: Duration) -> Timestamp {
    time.checked_add(span).unwrap_or(Timestamp::MAX)
}

pub fn earliest(a: Option<Timestamp>, b: Option<Timestamp>) -> Option<Timestamp> {
    a.into_iter().chain(b).min()
}

/// A status describes the current spec only once the controller has seen that spec.
pub fn unobserved(meta: &ObjectMeta, observed_generation: Option<i64>) -> Option<Readiness> {
    let behind = observed_generation.unwrap_or(0) < meta.generation.unwrap_or(0);
    behind.then(|| Readiness::Pending("waiting for its controller to see the change".into()))
}

pub fn count(number: Option<i32>) -> usize {
    number.and_then(|number| number.try_into().ok()).unwrap_or(0)
}

/// `Reason: message`, or whichever of the two there is.
pub fn words(reason: Option<&str>, message: Option<&str>) -> String {
    let parts = [reason, message].into_iter().flatten().map(str::trim).filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join(": ")
}
