//! Follows one object of a run.

use jiff::Timestamp;
use serde_json::Value;

use super::{
    awaited::Outline,
    code::Code,
    judgement::{judge_subject, judge_unseen},
    memory::Memory,
    needs::Needs,
    pod_counts::PodCounts,
    policy::Policy,
    problem::{self, Class, Hold, Problem},
    questions::Question,
    readiness::Readiness,
    reverts::{self, Baseline},
    scene::{Assessment, Scene},
    subject::Subject,
    ties::Ties,
    world::World,
};
use crate::model::{Applied, JobOutcome, Kind, Labels, ObjectId, State, text};

pub struct Tracker {
    pub id: ObjectId,
    /// What the run applied. Without a run, the object is pinned as it is first seen.
    pub applied: Option<Applied>,
    pub(super) policy: Policy,
    /// Whether the kind has a status subresource.
    has_status: bool,
    pub(super) uid: Option<String>,
    generation: Option<i64>,
    baseline: Option<Baseline>,
    subject: Option<Subject>,
    outline: Outline,
    /// Set for good once the object is no longer the one that was applied, or cannot be read.
    lost: Option<Problem>,
    /// Set for good once the object has been deleted after its work was done.
    retired: bool,
    /// Set for good once its failure stands, in a run that goes on for the others.
    pub(super) settled: bool,
    memory: Memory,
    pub(super) readiness: Readiness,
    pub(super) found: Assessment,
    pub(super) ties: Ties,
    /// The first time only, so that an object that flaps cannot hold others forever.
    pub(super) became_ready: Option<Timestamp>,
    pub(super) progress: ReadyPeak,
    pub(super) state: State,
    pub(super) held: Option<Hold>,
}

/// The most replicas that have been ready at once.
#[derive(Default)]
pub(super) struct ReadyPeak {
    most_ready: usize,
    /// When that was last seen to rise.
    pub rose_at: Option<Timestamp>,
}

/// How an observed object relates to the one that is being followed.
enum Sighting {
    Current,
    /// It is an earlier generation, from a watch or a cache that lags.
    Outdated,
    /// It is another object of the same name.
    Replacement,
}

impl Tracker {
    pub fn new(id: ObjectId, applied: Option<Applied>, has_status: bool) -> Self {
        Self {
            id,
            uid: applied.as_ref().and_then(|applied| applied.uid.clone()),
            generation: applied.as_ref().and_then(|applied| applied.generation),
            baseline: None,
            applied,
            policy: Policy::default(),
            has_status,
            subject: None,
            outline: Outline::default(),
            lost: None,
            retired: false,
            settled: false,
            memory: Memory::default(),
            readiness: Readiness::Pending("not observed yet".into()),
            found: Assessment::default(),
            ties: Ties::default(),
            became_ready: None,
            progress: ReadyPeak::default(),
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

    pub fn notes(&self) -> impl Iterator<Item = &String> {
        self.found.notes.iter().chain(&self.ties.advice)
    }

    pub fn replicas(&self) -> Option<(usize, usize)> {
        self.found.replicas
    }

    /// How many pods of the template from before the run are ready. Nothing unless the run has changed that.
    pub fn old_serving(&self) -> Option<usize> {
        let has_new_template = self.applied.as_ref().is_some_and(|applied| applied.new_template);
        self.found.pods.filter(|_| has_new_template).map(|pods| pods.old_serving)
    }

    pub fn pods(&self) -> Option<PodCounts> {
        self.found.pods
    }

    /// How many pods are still on their way out, though it is ready.
    pub fn terminating_pods(&self) -> usize {
        if self.state == State::Ready { self.found.terminating } else { 0 }
    }

    /// Whether it is a Job or a Pod that is ready by having run to its end.
    pub fn is_complete(&self) -> bool {
        let outcome = self.outcome().or_else(|| self.subject.as_ref()?.outcome());
        self.readiness == Readiness::Ready && outcome == Some(JobOutcome::Succeeded)
    }

    pub fn held(&self) -> Option<&Hold> {
        self.held.as_ref()
    }

    /// The cause if one is known, else what is awaited.
    pub fn message(&self) -> &str {
        match (self.problems().first(), &self.readiness) {
            (Some(problem), _) => &problem.message,
            (None, Readiness::Ready) if self.found.is_idle => "ready with 0 replicas, so no pod ran",
            (None, Readiness::Ready) if self.is_complete() => "complete",
            (None, Readiness::Ready) => "ready",
            (None, Readiness::Unchecked(why)) if why.is_empty() => "has no readiness to check",
            (None, Readiness::Pending(message) | Readiness::Unchecked(message)) => message,
        }
    }

    pub fn is_hook(&self) -> bool {
        self.applied.as_ref().is_some_and(|applied| applied.hook)
    }

    /// Whether it is a hook that is still there, and has not been seen to end.
    pub fn is_unfinished_hook(&self) -> bool {
        self.is_hook() && self.outcome().is_none() && self.lost.is_none()
    }

    /// Whether nothing that is observed from now on can matter.
    pub fn is_over(&self) -> bool {
        self.lost.is_some() || self.retired || self.settled
    }

    /// What must be watched to judge the object.
    pub fn needs(&self) -> Needs {
        match &self.subject {
            _ if self.is_over() => Needs::default(),
            Some(subject) => {
                let mut needs = subject.needs(&self.id, &self.policy, self.is_hook());
                (needs.revisions, needs.nodes) = (self.found.needs_revisions, self.found.needs_nodes);
                needs.extras.extend(self.found.extras.iter().chain(&self.ties.watches).cloned());
                needs
            }
            None => Needs { itself: true, ..Needs::default() },
        }
    }

    /// What must be looked up before it can be judged.
    pub fn questions(&self) -> impl Iterator<Item = &Question> {
        self.found.questions.iter().chain(&self.ties.questions)
    }

    /// Whether a change to it would matter, though no watch would show one.
    pub fn is_unwatched(&self) -> bool {
        !self.is_over() && !self.policy.skip && !self.needs().itself
    }

    /// How it ended, if this is a Job or a hook that has.
    pub fn outcome(&self) -> Option<JobOutcome> {
        let subject = self.subject.as_ref().filter(|_| self.id.is(Kind::Job) || self.is_hook());
        subject.and_then(Subject::outcome).or(self.applied.as_ref()?.outcome)
    }

    pub(super) fn subject(&self) -> Option<&Subject> {
        self.subject.as_ref()
    }

    /// Whether the Service selects the pods of its template.
    pub(super) fn is_behind(&self, service: &ObjectId, selector: &Labels) -> bool {
        self.id.namespace == service.namespace && self.subject().is_some_and(|subject| subject.is_selected_by(selector))
    }

    pub(super) fn is_crashing(&self) -> bool {
        self.problems().iter().any(|problem| matches!(problem.class, Class::Crash { .. }))
    }

    /// Whether it has a problem that may heal, and whose verdict can therefore depend on others.
    pub(super) fn may_be_held(&self) -> bool {
        let is_in_grace = self.problems().iter().any(|problem| matches!(problem.class, Class::Grace { .. }));
        let may_heal = is_in_grace || self.is_crashing() && self.policy.max_restarts > 0;
        may_heal && !self.policy.tolerate_failures && !self.is_over()
    }

    /// Takes the object as it is now for the one that was meant, even if it has been created anew.
    pub(super) fn unpin(&mut self, object: &Value) {
        if self.uid.as_ref().is_some_and(|uid| uid != text(object, "/metadata/uid")) {
            *self = Self::new(self.id.clone(), None, self.has_status);
        }
        self.baseline = None;
    }

    pub(super) fn is_deleted(&self) -> bool {
        self.lost.as_ref().is_some_and(|problem| problem.code == Code::Deleted)
    }

    /// Whether the object's state can never be learned.
    pub(super) fn is_unknowable(&self) -> bool {
        self.lost.as_ref().is_some_and(|problem| problem.code == Code::OutcomeUnknown)
    }

    pub(super) fn observe(&mut self, object: Value, run: Option<&str>, defaults: &Policy) {
        if self.is_over() {
            return;
        }
        // The annotations that the object has when it is first read hold for the whole run.
        if self.subject.is_none() {
            match defaults.for_object(&object) {
                Ok(policy) => self.policy = policy,
                Err(cause) => return self.lose(Code::OutcomeUnknown, format!("cannot be judged: its {cause}")),
            }
        }
        match self.identify(&object) {
            Sighting::Replacement => self.gone(true, "was deleted and created anew by someone else"),
            Sighting::Outdated => {}
            Sighting::Current => match self.find_revert(&object, run) {
                Some(revert) if !self.policy.skip => self.lost = Some(revert),
                _ => self.accept(object),
            },
        }
    }

    /// Without a run, the first object that is seen is the one to follow.
    fn identify(&mut self, object: &Value) -> Sighting {
        let uid = text(object, "/metadata/uid");
        let followed = self.uid.get_or_insert_with(|| uid.into());
        if followed != uid {
            Sighting::Replacement
        } else if object["metadata"]["generation"].as_i64() < self.generation {
            Sighting::Outdated
        } else {
            Sighting::Current
        }
    }

    /// The problem, if a later run or another client has undone what the verdict is about.
    fn find_revert(&mut self, object: &Value, run: Option<&str>) -> Option<Problem> {
        let is_unwatched = self.is_unwatched();
        let applied = self.applied.as_ref();
        let baseline = self.baseline.get_or_insert_with(|| Baseline::new(&self.id, applied, object));
        if let (Some(applied), Some(run)) = (applied, run)
            && let Some(message) = applied.changed_by_later_run(&self.id, run, object)
        {
            // Pipelines that run at once may share a ConfigMap or an account, and each give it their own labels.
            let is_only_relabelled = is_unwatched && baseline.has_same_body(object);
            if !is_only_relabelled {
                return Some(reverts::superseded(message, None));
            }
        }
        baseline.compare(&self.id, applied, object)
    }

    /// Makes this state of the object the one that is judged.
    fn accept(&mut self, object: Value) {
        self.generation = object["metadata"]["generation"].as_i64();
        let is_being_deleted = !object["metadata"]["deletionTimestamp"].is_null();
        // A Pod that is being deleted no longer reads as finished, so its last state is kept.
        if is_being_deleted && self.is_finished_pod() {
            return self.gone(true, "was deleted");
        }
        self.outline = Outline::read(&object, self.applied.as_ref());
        match Subject::read(&self.id, object, &self.policy, self.has_status, self.applied.as_ref()) {
            Ok(subject) => self.subject = Some(subject),
            Err(error) => return self.lose(Code::OutcomeUnknown, format!("cannot be read: {error}")),
        }
        if is_being_deleted {
            self.gone(true, "is being deleted");
        }
    }

    fn is_finished_pod(&self) -> bool {
        self.id.is(Kind::Pod) && self.subject.as_ref().and_then(Subject::outcome).is_some()
    }

    /// The object no longer exists. `witnessed` is false if it may have finished unseen before that.
    pub(super) fn gone(&mut self, witnessed: bool, how: &str) {
        let expires = self.applied.as_ref().is_some_and(|applied| applied.expires);
        if self.is_over() {
            return;
        }
        let has_ended = self.outcome().is_some() || self.is_finished_pod();
        if self.policy.skip || has_ended || self.applied.as_ref().is_some_and(Applied::is_temporary) {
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
            Code::Deleted => "Look for another pipeline, a controller or a clean-up job that acts on it.".into(),
            _ if self.id.is(Kind::Job) => "Raise ttlSecondsAfterFinished, or let deploy wait for the Job.".into(),
            _ => format!("More: {} -o yaml", self.id.kubectl("get")),
        };
        self.lost = Some(Problem::new(code, Class::Fatal, message, hint));
    }

    /// Applies the rule for the object's kind. Whether a problem fails the run is decided across objects, in `hold`.
    pub(super) fn judge(&mut self, world: &World, now: Timestamp) {
        if self.settled {
            return;
        }
        let is_first_look = self.memory.first_look.is_none();
        let was_pending = !is_first_look && self.readiness != Readiness::Ready;
        self.memory.first_look.get_or_insert(now);
        let outcome = self.outcome();
        let mut scene = Scene {
            id: &self.id,
            world,
            policy: &self.policy,
            applied: self.applied.as_ref(),
            now,
            is_first_look,
            is_owned: false,
            memory: &mut self.memory,
            found: Assessment::default(),
        };
        self.readiness = if let Some(problem) = &self.lost {
            scene.found.problems.push(problem.clone());
            Readiness::Pending(String::new())
        } else if let Some(subject) = &self.subject {
            judge_subject(&mut scene, subject, &self.outline, self.baseline.as_ref())
        } else {
            judge_unseen(&mut scene, outcome)
        };
        self.found = scene.found;

        if self.readiness == Readiness::Ready {
            self.found.problems.clear();
            let seen_to_turn = was_pending.then_some(now);
            self.became_ready = self.became_ready.or(seen_to_turn).or(self.found.ready_since);
        }
        if let Some((ready, _)) = self.found.replicas
            && ready > self.progress.most_ready
        {
            self.progress = ReadyPeak { most_ready: ready, rose_at: (!is_first_look).then_some(now) };
        }
        self.date_graces(world.sight.last_outage);
        self.found.problems = problem::merge(std::mem::take(&mut self.found.problems));
    }

    /// Gives each problem in its grace period the time at which it was first found. Nothing can heal during an outage,
    /// so after one the period starts again.
    fn date_graces(&mut self, last_outage: Option<Timestamp>) {
        let before = std::mem::take(&mut self.memory.graces);
        for problem in &mut self.found.problems {
            let key = (problem.pods.first().cloned(), problem.container.clone());
            let began_before = before.get(&key).copied();
            if let Class::Grace { since } = &mut problem.class {
                let began = began_before.unwrap_or(*since);
                *since = last_outage.map_or(began, |outage| began.max(outage));
                self.memory.graces.insert(key, *since);
            } else if let (Code::Pulling, Some(began)) = (problem.code, began_before) {
                // Another attempt to pull does not start the period again.
                self.memory.graces.insert(key, began);
            }
        }
    }
}
