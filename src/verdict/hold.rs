//! Decides, across the objects of a run, which problems are failures now.
//!
//! Apps crash until their database is up, so a failure that may heal is held while something that it
//! might depend on is still on its way.

use std::{collections::HashSet, fmt::Display, time::Duration};

use jiff::Timestamp;

use super::{
    code::Code,
    problem::{Class, Hold, Problem},
    providers,
    readiness::Readiness,
    supplier::Supplier,
    time::{after, earliest},
    tracker::Tracker,
};
use crate::model::{ObjectId, State};

/// How long others can hold a failure when no object or replica becomes ready.
const LONGEST_HOLD: Duration = Duration::from_secs(120);
/// A Service needs a moment to route to a pod that became ready, and timestamps are whole seconds.
const PROPAGATION: Duration = Duration::from_secs(2);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(300);
/// The kubelet's first back-off of 10 s, and up to 15 s until it looks at the pod again.
const PULL_SLACK: Duration = Duration::from_secs(25);

pub struct Ruling {
    pub state: State,
    pub held: Option<Hold>,
}

/// How near an object is to failing for a cause that may heal. Its worst problem decides.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    /// It has no such problem, or is making another attempt and has restarts left.
    Clear,
    /// It has such a problem, and has restarts or some of its grace period left.
    Down,
    /// It has used up its restarts, but another object has become ready since its last attempt.
    Owed,
    /// It has used up its restarts or its grace period.
    Due,
}

enum Decision<'a> {
    Plain(State),
    /// It stays pending while that is on its way.
    HeldBy(&'a dyn Display),
    /// It stays pending until it has made an attempt with that ready.
    OwedAttempt(&'a dyn Display),
}

/// Something that pods may depend on, and when it became ready.
#[derive(Clone, Copy)]
struct Arrival<'a> {
    title: &'a dyn Display,
    at: Timestamp,
}

/// One object, with what the rest of the run means for it.
struct Case<'a> {
    tracker: &'a Tracker,
    /// The objects that depend on it, and so cannot be what it lacks.
    clients: HashSet<usize>,
    /// The last other object to become ready. It may be what this one lacked.
    arrival: Option<Arrival<'a>>,
    standing: Standing,
}

/// Rules on every tracker, and says when a ruling can next change by time alone.
pub fn rule(trackers: &[Tracker], started: Timestamp, now: Timestamp) -> (Vec<Ruling>, Option<Timestamp>) {
    let hold_ends = after(last_progress(trackers, started), LONGEST_HOLD);
    let arrivals = arrivals(trackers);
    let cases: Vec<_> =
        (0..trackers.len()).map(|index| Case::new(trackers, index, &arrivals, hold_ends, now)).collect();
    let holders = if now < hold_ends { Some(holders(&cases)) } else { None };
    let decisions: Vec<_> = cases.iter().map(|case| case.decide(holders.as_deref(), now)).collect();

    let is_any_held = decisions.iter().any(|decision| matches!(decision, Decision::HeldBy(_)));
    let next_timer = cases.iter().flat_map(Case::timers).filter(|ends| *ends > now).min();
    let wake_at = earliest(next_timer, is_any_held.then_some(hold_ends));
    (decisions.into_iter().map(Ruling::from).collect(), wake_at)
}

/// Rules on a tracker as if there were no other.
pub fn rule_alone(tracker: &Tracker, now: Timestamp) -> Ruling {
    let case = Case { tracker, clients: HashSet::new(), arrival: None, standing: standing(tracker, None, now) };
    case.decide(None, now).into()
}

/// With their indexes, in the order in which they became ready.
fn arrivals(trackers: &[Tracker]) -> Vec<(usize, Arrival<'_>)> {
    let mut arrivals = Vec::new();
    for (index, tracker) in trackers.iter().enumerate() {
        if let Some(at) = tracker.became_ready
            && may_be_awaited(&tracker.id)
        {
            arrivals.push((index, Arrival { title: &tracker.id, at }));
        }
    }
    arrivals.sort_by_key(|(_, arrival)| arrival.at);
    arrivals
}

/// When an object or a further replica last became ready.
fn last_progress(trackers: &[Tracker], started: Timestamp) -> Timestamp {
    let times = trackers.iter().filter_map(|tracker| tracker.became_ready.max(tracker.progress.rose_at));
    times.fold(started, Ord::max)
}

/// The objects that failures can be held for, with their indexes. One that is only slow is a likelier dependency than
/// one that is itself down, and comes first.
fn holders<'c, 'a>(cases: &'c [Case<'a>]) -> Vec<(usize, &'c Case<'a>)> {
    let mut holders: Vec<_> =
        cases.iter().enumerate().filter(|(_, case)| case.is_on_its_way() && case.may_be_dependency()).collect();
    holders.sort_by_key(|(_, case)| case.standing != Standing::Clear);
    holders
}

/// What a crashing workload may be waiting for, besides the run's objects. None of it supplies an image or a Secret.
fn suppliers(tracker: &Tracker) -> impl Iterator<Item = &Supplier> {
    let is_crashing = tracker.is_crashing();
    tracker.found.suppliers.iter().chain(&tracker.ties.suppliers).filter(move |_| is_crashing)
}

impl<'a> Case<'a> {
    fn new(
        trackers: &'a [Tracker],
        index: usize,
        arrivals: &[(usize, Arrival<'a>)],
        hold_ends: Timestamp,
        now: Timestamp,
    ) -> Self {
        let tracker = &trackers[index];
        let clients = if tracker.may_be_held() { providers::clients_of(trackers, index) } else { HashSet::new() };
        let in_run = arrivals.iter().rfind(|(other, _)| *other != index && !clients.contains(other));
        // One that keeps coming and going must not earn it attempts for ever.
        let arrived = |supplier: &'a Supplier| {
            Some(Arrival { title: &supplier.title, at: supplier.up_since(now).filter(|at| *at <= hold_ends)? })
        };
        let all = in_run.map(|(_, arrival)| *arrival).into_iter().chain(suppliers(tracker).filter_map(arrived));
        let arrival = all.max_by_key(|arrival| arrival.at);
        Self { tracker, clients, arrival, standing: standing(tracker, arrival, now) }
    }

    /// `holders` is absent once the hold has run out.
    fn decide(&self, holders: Option<&[(usize, &Case<'a>)]>, now: Timestamp) -> Decision<'a> {
        if let Some(state) = state_by_itself(self.tracker) {
            return Decision::Plain(state);
        }
        let is_looking_for_dependencies = !self.tracker.ties.questions.is_empty();
        if self.standing == Standing::Clear || is_looking_for_dependencies {
            return Decision::Plain(State::Pending);
        }
        if let Some(holder) = holders.and_then(|holders| self.holder(holders, now)) {
            return Decision::HeldBy(holder);
        }
        match (self.standing, self.arrival) {
            (Standing::Due, _) => Decision::Plain(State::Failed),
            (Standing::Owed, Some(arrival)) => Decision::OwedAttempt(arrival.title),
            _ => Decision::Plain(State::Pending),
        }
    }

    fn holder(&self, holders: &[(usize, &Case<'a>)], now: Timestamp) -> Option<&'a dyn Display> {
        if let Some(supplier) = suppliers(self.tracker).find(|supplier| supplier.is_starting(now)) {
            return Some(&supplier.title);
        }
        let (_, holder) = holders.iter().find(|(index, _)| !self.clients.contains(index))?;
        // Two objects that are both down would each be said to wait for the other.
        let is_held = self.standing == Standing::Due || holder.standing == Standing::Clear;
        is_held.then_some(&holder.tracker.id)
    }

    /// Whether it may yet become ready. One that is down may, until it has used up its own restarts or grace.
    fn is_on_its_way(&self) -> bool {
        let has_final_problem = self.tracker.problems().first().is_some_and(|problem| problem.class >= Class::Final);
        let is_hopeless = self.tracker.settled || has_final_problem || self.standing == Standing::Due;
        matches!(self.tracker.readiness, Readiness::Pending(_)) && !is_hopeless
    }

    fn may_be_dependency(&self) -> bool {
        may_be_awaited(&self.tracker.id) && !self.tracker.found.awaits_workloads
    }

    /// When its grace periods end, and when its suppliers are presumed to be up.
    fn timers(&self) -> impl Iterator<Item = Timestamp> {
        let problems = self.tracker.problems().iter();
        let graces = problems.filter_map(|problem| grace_end(problem, self.tracker.policy.grace, self.arrival));
        graces.chain(suppliers(self.tracker).filter_map(|supplier| supplier.up_since(Timestamp::MAX)))
    }
}

impl From<Decision<'_>> for Ruling {
    fn from(decision: Decision) -> Self {
        let held = match decision {
            Decision::Plain(state) => return Self { state, held: None },
            Decision::HeldBy(id) => Hold::Until(id.to_string()),
            Decision::OwedAttempt(id) => Hold::AnotherTry(id.to_string()),
        };
        Self { state: State::Pending, held: Some(held) }
    }
}

/// The object's state, if no other object can make a difference to it.
fn state_by_itself(tracker: &Tracker) -> Option<State> {
    if tracker.settled {
        return Some(State::Failed);
    }
    match tracker.readiness {
        Readiness::Ready => return Some(State::Ready),
        Readiness::Unchecked(_) => return Some(State::Unchecked),
        Readiness::Pending(_) => {}
    }
    let Some(worst) = tracker.problems().first() else { return Some(State::Pending) };
    match (worst.code, worst.class) {
        (Code::Superseded | Code::Deleted, _) => Some(State::Superseded),
        (Code::OutcomeUnknown, _) => Some(State::Pending),
        (_, Class::Fatal) => Some(State::Failed),
        _ if tracker.policy.tolerate_failures => Some(State::Pending),
        (_, Class::Final) => Some(State::Failed),
        // Whoever allows no restart wants the first crash to end the run.
        (_, Class::Crash { exhausted: true, .. }) if tracker.policy.max_restarts == 0 => Some(State::Failed),
        _ => None,
    }
}

fn standing(tracker: &Tracker, arrival: Option<Arrival>, now: Timestamp) -> Standing {
    let has_arrived_since = |attempt| arrival.is_some_and(|arrival| after(arrival.at, PROPAGATION) > attempt);
    let is_grace_over = |problem| grace_end(problem, tracker.policy.grace, arrival).is_some_and(|end| end <= now);
    let standings = tracker.problems().iter().map(|problem| match problem.class {
        Class::Crash { exhausted: true, attempt, .. } if has_arrived_since(attempt) => Standing::Owed,
        Class::Crash { exhausted: true, .. } => Standing::Due,
        Class::Crash { down: true, .. } => Standing::Down,
        Class::Grace { .. } if is_grace_over(problem) => Standing::Due,
        Class::Grace { .. } => Standing::Down,
        Class::Crash { .. } | Class::Waiting | Class::Final | Class::Fatal => Standing::Clear,
    });
    standings.max().unwrap_or(Standing::Clear)
}

/// Whether a pod can fail for want of this object being ready. Routes, scalers and Canaries only lead to pods.
fn may_be_awaited(id: &ObjectId) -> bool {
    id.known_kind().facts().needed_by_pods
        && !matches!(id.group(), "gateway.networking.k8s.io" | "keda.sh" | "flagger.app")
}

/// When the problem's grace period ends, if it has one.
fn grace_end(problem: &Problem, grace: Duration, arrival: Option<Arrival>) -> Option<Timestamp> {
    let Class::Grace { since } = problem.class else { return None };
    // What became ready may have supplied the missing Secret, so the period starts again.
    let start = arrival.map_or(since, |arrival| since.max(arrival.at));
    let end = after(start, grace);
    // An image that arrives within the period must get its pull, so the period lasts until one has failed after it.
    let awaits_pull = !grace.is_zero() && problem.last_pull.is_some_and(|pull| after(pull, PROPAGATION) < end);
    if awaits_pull {
        // The kubelet's back-off doubles, so the next pull is about as far away as the first.
        return Some(after(end, grace.min(LONGEST_BACK_OFF) + PULL_SLACK));
    }
    Some(end)
}
