//! All the objects of a run, and what they add up to.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use jiff::Timestamp;
use serde_json::Value;

use super::{
    backing, hold,
    policy::Policy,
    problem::Class,
    providers,
    questions::{Answer, Question},
    readiness::Readiness,
    time::earliest,
    tracker::Tracker,
    world::{Related, World},
};
use crate::model::State;

/// How a run ends, other than by its deadline.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Conclusion {
    Stable,
    Failed,
    Superseded,
    /// An object's state can never be learned.
    Unknown,
}

#[derive(Default)]
pub struct Run {
    id: Option<String>,
    policy: Policy,
    pub(super) trackers: Vec<Tracker>,
    pub(super) world: World,
    by_uid: HashMap<String, usize>,
    /// Trackers that an observation has touched since they were last judged.
    touched: BTreeSet<usize>,
    pub(super) started: Option<Timestamp>,
    wake_at: Option<Timestamp>,
    /// Whether its objects are whatever was there, and nobody asked for any by name.
    has_strangers: bool,
}

impl Run {
    pub fn new(id: Option<String>, policy: Policy) -> Self {
        Self { id, policy, ..Self::default() }
    }

    /// For a run whose id is learned only from the cluster. This comes before any object is observed.
    pub fn set_id(&mut self, id: String) {
        self.id = Some(id);
    }

    /// Returns the index by which the tracker is known from now on.
    pub fn add(&mut self, tracker: Tracker) -> usize {
        self.trackers.push(tracker);
        self.touched.insert(self.trackers.len() - 1);
        self.trackers.len() - 1
    }

    pub fn replace(&mut self, index: usize, tracker: Tracker) {
        self.trackers[index] = tracker;
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    pub fn trackers(&self) -> &[Tracker] {
        &self.trackers
    }

    pub fn observe(&mut self, index: usize, object: Value) {
        let tracker = &mut self.trackers[index];
        self.world.peers.observe(&tracker.id, &object, tracker.applied.as_ref().is_some_and(|applied| applied.changed));
        if self.has_strangers {
            tracker.unpin(&object);
        }
        tracker.observe(object, self.id.as_deref(), &self.policy);
        if let Some(uid) = tracker.uid.as_ref().filter(|_| tracker.id.is_custom()) {
            self.world.owners.note_top(uid);
        }
        self.by_uid.extend(tracker.uid.clone().map(|uid| (uid, index)));
        self.touched.insert(index);
    }

    /// `witnessed` says whether the deletion itself was seen, as opposed to the object being absent from a list.
    pub fn observe_gone(&mut self, index: usize, witnessed: bool) {
        self.trackers[index].gone(witnessed, "was deleted");
        self.touched.insert(index);
    }

    /// Returns the object's UID if it was kept.
    pub fn observe_related(&mut self, kind: Related, json: &str) -> serde_json::Result<Option<String>> {
        let uid = self.world.put(kind, json)?;
        uid.iter().for_each(|uid| self.touch_owners(uid));
        Ok(uid)
    }

    pub fn observe_related_gone(&mut self, kind: Related, uid: &str) {
        self.touch_owners(uid);
        if kind == Related::Node { self.world.remove_node(uid) } else { self.world.remove(uid) }
    }

    pub fn answer(&mut self, question: Question, answer: Answer, now: Timestamp) {
        let has_asked = |index: &usize| self.trackers[*index].found.questions.contains(&question);
        self.touched.extend((0..self.trackers.len()).filter(has_asked));
        let owners = &mut self.world.owners;
        match (&question, &answer) {
            (Question::Owners { uid, .. }, Answer::Objects(resources)) => {
                owners.note_read(resources);
                owners.note_top(uid);
            }
            (Question::Owners { api_version, kind, .. }, _) => owners.note_hidden(api_version, kind),
            _ => drop(self.world.answers.insert(question, (answer, now))),
        }
    }

    /// Says when the watching will end.
    pub fn observe_deadline(&mut self, deadline: Timestamp) {
        self.world.sight.deadline = Some(deadline);
    }

    /// Says that there will be no watching, so that timestamps alone have to tell how long things have lasted.
    pub fn judge_at_a_glance(&mut self) {
        self.world.sight.is_glance = true;
    }

    /// Others may change such objects, and one that is deleted only drops out.
    pub fn take_for_strangers(&mut self) {
        self.has_strangers = true;
    }

    /// Says by how much the server's clock is ahead of the client's.
    pub fn observe_clock_lead(&mut self, lead: Duration) {
        self.world.sight.clock_lead = lead;
    }

    /// Says that the API server was out of reach until then.
    pub fn observe_outage(&mut self, until: Timestamp) {
        if self.world.sight.last_outage.replace(until) != Some(until) {
            self.touched.extend(0..self.trackers.len());
        }
    }

    /// Says that events, nodes or ControllerRevisions cannot be read, so that no rule waits for them.
    pub fn do_without(&mut self, kind: Related) {
        self.world.without_events |= kind == Related::Event;
        self.world.without_nodes |= kind == Related::Node;
        self.world.without_revisions |= kind == Related::ControllerRevision;
        self.touched.extend(0..self.trackers.len());
    }

    /// Says that this kind cannot be searched for what custom resources own.
    pub fn do_without_owned(&mut self, kind: Related) {
        self.world.unsearched.insert(kind);
        self.touched.extend(0..self.trackers.len());
    }

    /// The index of the tracker that this pod or other child belongs to.
    pub(super) fn owner_of(&self, uid: &str) -> Option<usize> {
        self.world.ancestors(uid).find_map(|uid| self.by_uid.get(uid)).copied()
    }

    fn touch_owners(&mut self, uid: &str) {
        if self.world.ancestors(uid).any(|owner| self.world.owners.is_unclear(owner)) {
            self.touched.extend((0..self.trackers.len()).filter(|&index| self.trackers[index].id.is_custom()));
        }
        self.touched.extend(self.world.ancestors(uid).filter_map(|uid| self.by_uid.get(uid)));
    }

    /// Brings every state up to date, and returns the trackers about which there may be something new to say.
    pub fn judge(&mut self, now: Timestamp) -> BTreeSet<usize> {
        let mut judged = self.take_outdated(now);
        self.judge_each(&judged, now);
        let started = *self.started.get_or_insert(now);
        let (rulings, next_ruling) = if self.has_strangers && self.world.sight.is_glance {
            // That one of them has just started excuses no other, and a glance cannot wait to see whether it would.
            (self.trackers.iter().map(|tracker| hold::rule_alone(tracker, now)).collect(), None)
        } else {
            judged.extend(providers::refresh(&mut self.trackers, &mut self.world, now));
            let hold_began = if self.world.sight.is_glance { self.last_applied() } else { started };
            hold::rule(&self.trackers, hold_began, now)
        };
        for (index, (tracker, mut ruling)) in self.trackers.iter_mut().zip(rulings).enumerate() {
            if self.has_strangers && tracker.is_deleted() {
                ruling.state = State::Unchecked;
            }
            if (tracker.state, &tracker.held) != (ruling.state, &ruling.held) {
                (tracker.state, tracker.held) = (ruling.state, ruling.held);
                judged.insert(index);
            }
        }
        let next_timer = self.trackers.iter().filter_map(|tracker| tracker.found.wake_at).min();
        self.wake_at = earliest(next_ruling, next_timer);
        judged
    }

    /// Without a run, that was long ago.
    fn last_applied(&self) -> Timestamp {
        self.trackers.iter().filter_map(|tracker| Some(tracker.applied.as_ref()?.at)).max().unwrap_or_default()
    }

    /// The trackers whose rule may now give another answer.
    fn take_outdated(&mut self, now: Timestamp) -> BTreeSet<usize> {
        let mut outdated = std::mem::take(&mut self.touched);
        for (index, tracker) in self.trackers.iter().enumerate() {
            let is_timer_due = tracker.found.wake_at.is_some_and(|time| time <= now);
            if is_timer_due || tracker.found.looks_around {
                outdated.insert(index);
            }
        }
        outdated
    }

    /// A custom resource may be waiting for a workload that is its operator, and a Service's check for either.
    fn judge_each(&mut self, indices: &BTreeSet<usize>, now: Timestamp) {
        let (checked, others): (Vec<usize>, Vec<usize>) =
            indices.iter().partition(|&&index| self.trackers[index].policy.check.is_some());
        let (custom, built_in): (Vec<usize>, Vec<usize>) =
            others.iter().partition(|&&index| self.trackers[index].id.is_custom());
        for index in built_in {
            self.trackers[index].judge(&self.world, now);
        }
        if !custom.is_empty() {
            self.note_starting_workloads();
        }
        for index in custom {
            self.trackers[index].judge(&self.world, now);
        }
        for index in checked {
            let service = &self.trackers[index];
            self.world.peers.backings.insert(service.id.clone(), backing::of(service, &self.trackers));
            self.trackers[index].judge(&self.world, now);
        }
    }

    fn note_starting_workloads(&mut self) {
        let may_be_operator = |tracker: &&Tracker| tracker.id.group() == "apps" && !tracker.is_over();
        let workloads = || self.trackers.iter().filter(may_be_operator);
        self.world.peers.any_starting = workloads().any(|tracker| matches!(tracker.readiness, Readiness::Pending(_)));
        self.world.peers.last_started = workloads().filter_map(|tracker| tracker.found.ready_since).max();
    }

    /// Lets the time for which failures can be held count from the next judgement.
    pub fn restart_hold(&mut self) {
        self.started = None;
    }

    /// When `judge` must be called again even if nothing is observed.
    pub fn wake_at(&self) -> Option<Timestamp> {
        self.wake_at
    }

    /// Whether some object has yet to reach a verdict of its own.
    pub fn is_pending(&self) -> bool {
        self.trackers.iter().any(|tracker| tracker.state == State::Pending && !tracker.is_unknowable())
    }

    pub fn has_unsettled_failure(&self) -> bool {
        self.trackers.iter().any(|tracker| tracker.state == State::Failed && !tracker.settled)
    }

    /// Lets the failures so far stand, so that the verdict does not depend on how long the others take.
    pub fn settle_failures(&mut self) {
        for tracker in self.trackers.iter_mut().filter(|tracker| tracker.state == State::Failed) {
            // It is not judged again, so its timer would stay due for ever.
            (tracker.settled, tracker.found.wake_at) = (true, None);
        }
    }

    /// Whether something has happened that no later observation can undo, and that rules out a pass.
    pub fn is_lost(&self) -> bool {
        let fatal = |tracker: &Tracker| {
            tracker.settled || tracker.problems().first().is_some_and(|problem| problem.class == Class::Fatal)
        };
        self.trackers.iter().any(|tracker| fatal(tracker) && matches!(tracker.state, State::Failed | State::Superseded))
    }

    /// What the run comes to if it ends now, or nothing if that would be for lack of time.
    pub fn conclusion(&self) -> Option<Conclusion> {
        let any = |state| self.trackers.iter().any(|tracker| tracker.state == state);
        if any(State::Failed) {
            Some(Conclusion::Failed)
        } else if any(State::Superseded) {
            Some(Conclusion::Superseded)
        } else if self.is_pending() {
            None
        } else if self.trackers.is_empty() || any(State::Pending) {
            Some(Conclusion::Unknown)
        } else {
            Some(Conclusion::Stable)
        }
    }
}
