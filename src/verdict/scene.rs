//! What a rule may look at, and where it writes down what it finds.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::{
    Policy, Question,
    pods::{ContainerMemory, ReadyMemory},
    problem::{Class, Code, Problem},
    world::World,
};
use crate::model::{Applied, LogSource, ObjectId};

pub const UNSEEN: &str = "waiting for its controller to see the change";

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
    /// By pod UID.
    pub readiness: HashMap<String, ReadyMemory>,
    /// The ReplicaSets that were older than the one which a Deployment was first seen to roll out.
    pub earlier_revisions: Option<HashSet<String>>,
    /// UIDs of evicted pods, which their controller may delete.
    pub evicted: HashSet<String>,
    pub last_eviction: Option<Problem>,
    pub last_rejection: Option<Problem>,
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
    pub needs_nodes: bool,
    pub questions: Vec<Question>,
    /// Set if the answer rests on objects that are not its own, so that any change may alter it.
    pub looks_around: bool,
    /// Set if it waits for the run's workloads, so that they cannot be waiting for it.
    pub awaits_workloads: bool,
    /// Set if it is to have no pods.
    pub is_idle: bool,
    /// The containers that have only just been up for long enough, and since when.
    pub just_proved: Vec<(Timestamp, LogSource)>,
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

    pub fn describe(&self) -> String {
        format!("More: {}", self.id.kubectl("describe"))
    }
}

/// A status describes the current spec only once the controller has seen that spec.
pub fn unobserved(meta: &ObjectMeta, observed_generation: Option<i64>) -> Option<Readiness> {
    let behind = observed_generation.unwrap_or(0) < meta.generation.unwrap_or(0);
    behind.then(|| Readiness::Pending(UNSEEN.into()))
}

pub fn count(number: Option<i32>) -> usize {
    number.and_then(|number| number.try_into().ok()).unwrap_or(0)
}

/// `Reason: message`, or whichever of the two there is.
pub fn words(reason: Option<&str>, message: Option<&str>) -> String {
    let parts = [reason, message].into_iter().flatten().map(str::trim).filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join(": ")
}
