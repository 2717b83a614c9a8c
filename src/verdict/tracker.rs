//! Follows one object of a run.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::{
    Applied, JobOutcome, Needs, Policy, Template,
    kinds::Subject,
    problem::{self, Class, Code, Problem},
    scene::{Findings, Memory, Readiness, Scene},
    world::World,
};
use crate::object::{ObjectId, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum State {
    Ready,
    Pending,
    Failed,
    Superseded,
    Unchecked,
}

pub struct Tracker {
    pub id: ObjectId,
    /// What the run applied. Without a run, the object is pinned as it is first seen.
    pub applied: Option<Applied>,
    pub(super) policy: Policy,
    /// Whether the kind has a status subresource.
    has_status: bool,
    pub(super) uid: Option<String>,
    generation: Option<i64>,
    template: Option<Template>,
    subject: Option<Subject>,
    /// Set for good once the object is no longer the one that was applied, or cannot be read.
    lost: Option<Problem>,
    /// Set for good once the object has been deleted after its work was done.
    retired: bool,
    /// Set for good once its failure stands, in a run that goes on for the others.
    pub(super) settled: bool,
    memory: Memory,
    pub(super) readiness: Readiness,
    pub(super) found: Findings,
    /// The first time only, so that an object that flaps cannot hold others forever.
    pub(super) became_ready: Option<Timestamp>,
    /// The most replicas that have been ready, and when that last rose.
    pub(super) progress: (usize, Option<Timestamp>),
    pub(super) state: State,
    /// Why a failure is not being acted on yet.
    pub(super) held: Option<String>,
}

impl Tracker {
    pub fn new(id: ObjectId, applied: Option<Applied>, has_status: bool) -> Self {
        Self {
            id,
            uid: applied.as_ref().and_then(|applied| applied.uid.clone()),
            generation: applied.as_ref().and_then(|applied| applied.generation),
            template: applied.as_ref().map(|applied| applied.template.clone()),
            applied,
            policy: Policy::default(),
            has_status,
            subject: None,
            lost: None,
            retired: false,
            settled: false,
            memory: Memory::default(),
            readiness: Readiness::Pending("not observed yet".into()),
            found: Findings::default(),
            became_ready: None,
            progress: (0, None),
            state: State::Pending,
            held: None,
        }
    }

    pub fn state(&self) -> State {
        self.state
    }

    pub fn problems(&self) -> &[Problem] {
        &self.found.problems
    }

    pub fn notes(&self) -> &[String] {
        &self.found.notes
    }

    pub fn replicas(&self) -> Option<(usize, usize)> {
        self.found.replicas
    }

    pub fn held(&self) -> Option<&str> {
        self.held.as_deref()
    }

    /// The cause if one is known, else what is awaited.
    pub fn message(&self) -> &str {
        match (self.problems().first(), &self.readiness) {
            (Some(problem), _) => &problem.message,
            (None, Readiness::Ready) => "ready",
            (None, Readiness::Unchecked(why)) if why.is_empty() => "has no readiness to check",
            (None, Readiness::Pending(message) | Readiness::Unchecked(message)) => message,
        }
    }

    /// Whether nothing that is observed from now on can matter.
    pub fn is_over(&self) -> bool {
        self.lost.is_some() || self.retired || self.settled
    }

    /// What must be watched to judge the object.
    pub fn needs(&self) -> Needs {
        match &self.subject {
            _ if self.is_over() => Needs::default(),
            Some(subject) => Needs { revisions: self.found.needs_revisions, ..subject.needs(&self.policy) },
            None => Needs { itself: true, ..Needs::default() },
        }
    }

    /// How the Job ended, if this is a Job that has.
    pub fn outcome(&self) -> Option<JobOutcome> {
        self.subject.as_ref().and_then(Subject::outcome).or(self.applied.as_ref()?.outcome)
    }

    /// Whether the object's state can never be learned.
    pub(super) fn is_unknowable(&self) -> bool {
        self.lost.as_ref().is_some_and(|problem| problem.code == Code::OutcomeUnknown)
    }

    pub(super) fn follows_labels(&self) -> bool {
        self.subject.as_ref().is_some_and(Subject::follows_labels)
    }

    pub(super) fn observe(&mut self, mut object: Value, run: Option<&str>, defaults: &Policy) {
        if self.is_over() {
            return;
        }
        if self.subject.is_none() {
            match defaults.for_object(&object) {
                Ok(policy) => self.policy = policy,
                Err(cause) => return self.lose(Code::OutcomeUnknown, format!("cannot be judged: its {cause}")),
            }
        }
        let uid = text(&object, "/metadata/uid");
        if self.uid.get_or_insert_with(|| uid.into()) != uid {
            return self.gone(true, "was deleted and created anew by someone else");
        }
        let generation = object["metadata"]["generation"].as_i64();
        if generation < self.generation {
            return;
        }
        let later_run = || self.applied.as_ref()?.changed_by_later_run(&self.id, run?, &object);
        let edited = generation != self.generation || self.id.is("Pod");
        let template = || self.template.as_ref().filter(|_| edited)?.undone(&self.id, &object);
        if let Some(message) = later_run().or_else(template).filter(|_| !self.policy.skip) {
            return self.lose(Code::Superseded, message);
        }
        self.template.get_or_insert_with(|| Template::of(&self.id, &object));
        self.generation = generation;

        let deleting = !object["metadata"]["deletionTimestamp"].is_null();
        if deleting && self.subject.as_ref().is_some_and(Subject::is_finished) {
            return self.gone(true, "was deleted");
        }
        if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.remove("managedFields");
        }
        let changed = self.applied.as_ref().is_some_and(|applied| applied.changed);
        match Subject::read(&self.id, object, &self.policy, self.has_status, changed) {
            Ok(subject) => self.subject = Some(subject),
            Err(error) => return self.lose(Code::OutcomeUnknown, format!("cannot be read: {error}")),
        }
        if deleting {
            self.gone(true, "is being deleted");
        }
    }

    /// The object no longer exists. `witnessed` is false if it may have finished unseen before that.
    pub(super) fn gone(&mut self, witnessed: bool, how: &str) {
        let expires = self.applied.as_ref().is_some_and(|applied| applied.expires);
        if self.is_over() {
            return;
        }
        if self.policy.skip || self.outcome().is_some() || self.subject.as_ref().is_some_and(Subject::is_finished) {
            self.retired = true;
        } else if expires && !witnessed {
            let message = "was deleted by its ttlSecondsAfterFinished before anyone recorded how it ended";
            self.lose(Code::OutcomeUnknown, message.into());
        } else {
            self.lose(Code::Deleted, how.into());
        }
    }

    fn lose(&mut self, code: Code, message: String) {
        let hint = match code {
            Code::Superseded => "What runs now is not what was deployed. If a controller owns this object, change the \
                                 object that it is generated from."
                .into(),
            Code::Deleted => "Look for another pipeline, a controller or a clean-up job that acts on it.".into(),
            _ if self.id.is("Job") => "Raise ttlSecondsAfterFinished, or let deploy wait for the Job.".into(),
            _ => format!("More: {} -o yaml", self.id.kubectl("get")),
        };
        self.lost = Some(Problem::new(code, Class::Fatal, message, hint));
    }

    /// Applies the rule for the object's kind. Whether a problem fails the run is decided across objects, in `hold`.
    pub(super) fn judge(&mut self, world: &World, now: Timestamp) {
        if self.settled {
            return;
        }
        let first_look = self.memory.first_look.is_none();
        self.memory.first_look.get_or_insert(now);
        let outcome = self.outcome();
        let mut scene = Scene {
            id: &self.id,
            world,
            policy: &self.policy,
            applied: self.applied.as_ref(),
            now,
            first_look,
            memory: &mut self.memory,
            found: Findings::default(),
        };
        self.readiness = match (&self.lost, &self.subject, outcome) {
            (Some(problem), ..) => {
                scene.found.problems.push(problem.clone());
                Readiness::Pending(String::new())
            }
            (None, Some(subject), _) => subject.judge(&mut scene),
            (None, None, Some(JobOutcome::Succeeded)) => Readiness::Ready,
            (None, None, Some(JobOutcome::Failed)) => {
                let hint = "See the output of the deploy that waited for it.";
                scene.report(Code::JobFailed, Class::Fatal, "failed, and has since been deleted", hint);
                Readiness::Pending(String::new())
            }
            (None, None, None) => Readiness::Pending("not observed yet".into()),
        };
        self.found = scene.found;
        if self.readiness == Readiness::Ready {
            self.found.problems.clear();
            let witnessed = (!first_look).then_some(now);
            self.became_ready = self.became_ready.or(witnessed).or(self.found.ready_since);
        }
        if let Some((ready, _)) = self.found.replicas.filter(|(ready, _)| *ready > self.progress.0) {
            self.progress = (ready, (!first_look).then_some(now));
        }
        self.date_graces();
        self.found.problems = problem::merge(std::mem::take(&mut self.found.problems));
    }

    /// Gives each problem in its grace period the time at which it was first found.
    fn date_graces(&mut self) {
        let before = std::mem::take(&mut self.memory.graces);
        for problem in &mut self.found.problems {
            let key = (problem.pods.first().cloned(), problem.container.clone());
            let began = match (&mut problem.class, before.get(&key)) {
                (Class::Grace { since }, began) => {
                    *since = began.copied().unwrap_or(*since);
                    *since
                }
                // Another attempt to pull does not start the period again.
                (_, Some(began)) if problem.code == Code::Pulling => *began,
                _ => continue,
            };
            self.memory.graces.insert(key, began);
        }
    }
}
