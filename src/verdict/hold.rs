//! Decides, across the objects of a run, which problems are failures now.
//!
//! Apps crash until their database is up, so a failure that may heal is held while something that it
//! might depend on is still on its way.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    code::Code,
    problem::{Class, Problem},
    readiness::Readiness,
    time::{after, earliest},
    tracker::Tracker,
};
use crate::model::{Kind, ObjectId, State};

/// How long others can hold a failure when no object or replica becomes ready.
const LONGEST_HOLD: Duration = Duration::from_secs(120);
/// A Service needs a moment to route to a pod that became ready, and timestamps are whole seconds.
const PROPAGATION: Duration = Duration::from_secs(2);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(300);
/// The kubelet's first back-off of 10 s, and up to 15 s until it looks at the pod again.
const PULL_SLACK: Duration = Duration::from_secs(25);

/// Where one object stands before others are taken into account.
#[derive(Default)]
struct Standing {
    /// It has a failure that may heal, and has used up its restarts or its grace period.
    due: bool,
    /// Such a failure would be due, had another object not become ready since its last attempt.
    owed: bool,
    /// It has such a failure, whether or not that is due.
    down: bool,
}

pub struct Ruling {
    pub state: State,
    pub held: Option<String>,
}

/// Rules on every tracker, and says when a ruling can next change by time alone.
pub fn rule(trackers: &[Tracker], started: Timestamp, now: Timestamp) -> (Vec<Ruling>, Option<Timestamp>) {
    // The two latest, so that each object can leave itself out.
    let mut latest: [Option<(Timestamp, usize)>; 2] = [None; 2];
    for (index, tracker) in trackers.iter().enumerate() {
        let ready = tracker.became_ready.filter(|_| may_be_awaited(&tracker.id)).map(|time| (time, index));
        latest = if ready > latest[0] { [ready, latest[0]] } else { [latest[0], latest[1].max(ready)] };
    }
    let other_ready = |index| latest.into_iter().flatten().find(|(_, other)| *other != index);

    let mut wake_at = None;
    let standings: Vec<_> = (trackers.iter().enumerate())
        .map(|(index, tracker)| standing(tracker, other_ready(index).map(|(time, _)| time), now, &mut wake_at))
        .collect();

    let progress = trackers.iter().filter_map(|tracker| tracker.became_ready.max(tracker.progress.rose_at));
    let hold_ends = after(progress.fold(started, Ord::max), LONGEST_HOLD);
    // An object that is down holds others too, until it has used up its own restarts or grace.
    let holds = |&index: &usize| {
        let (tracker, standing) = (&trackers[index], &standings[index]);
        let hopeless =
            tracker.settled || tracker.problems().first().is_some_and(|problem| problem.class >= Class::Final);
        let is_on_its_way = matches!(tracker.readiness, Readiness::Pending(_)) && !hopeless && !standing.due;
        now < hold_ends && is_on_its_way && may_be_awaited(&tracker.id) && !tracker.found.awaits_workloads
    };
    // What is only slow is a likelier dependency than what is itself down, so it is the one to name.
    let holder = (0..trackers.len()).filter(holds).min_by_key(|&index| standings[index].down);
    let is_held = |standing: &Standing, holder: usize| standing.due || standing.down && !standings[holder].down;

    let rulings = trackers.iter().zip(&standings).enumerate().map(|(index, (tracker, standing))| {
        let worst = tracker.problems().first();
        let (state, held) = match (&tracker.readiness, worst.map(|problem| (problem.code, problem.class))) {
            _ if tracker.settled => (State::Failed, None),
            (Readiness::Ready, _) => (State::Ready, None),
            (Readiness::Unchecked(_), _) => (State::Unchecked, None),
            (_, Some((Code::Superseded | Code::Deleted, _))) => (State::Superseded, None),
            (_, Some((Code::OutcomeUnknown, _))) => (State::Pending, None),
            (_, Some((_, Class::Fatal))) => (State::Failed, None),
            _ if tracker.policy.tolerate_failures => (State::Pending, None),
            (_, Some((_, Class::Final))) => (State::Failed, None),
            (_, Some((_, Class::Crash { exhausted: true, .. }))) if tracker.policy.max_restarts == 0 => {
                (State::Failed, None)
            }
            _ => match (holder.filter(|&holder| is_held(standing, holder)), other_ready(index)) {
                (Some(holder), _) => {
                    wake_at = earliest(wake_at, Some(hold_ends));
                    (State::Pending, Some(format!("waiting for {} before judging it", trackers[holder].id)))
                }
                _ if standing.due => (State::Failed, None),
                (_, Some((_, ready))) if standing.owed => {
                    (State::Pending, Some(format!("it gets another try now that {} is ready", trackers[ready].id)))
                }
                _ => (State::Pending, None),
            },
        };
        Ruling { state, held }
    });
    (rulings.collect(), wake_at)
}

/// Whether a pod can fail for want of this object being ready. Routes, addresses and scalers only lead to pods, and a
/// pod whose claim is pending waits by itself.
fn may_be_awaited(id: &ObjectId) -> bool {
    let is_apart = matches!(id.known_kind(), Kind::Namespace | Kind::Service | Kind::PersistentVolumeClaim);
    !is_apart && !matches!(id.group(), "gateway.networking.k8s.io" | "keda.sh")
}

/// An image that arrives within the grace period must get its pull, so the period lasts until one has failed after it.
fn grace_ends(problem: &Problem, since: Timestamp, grace: Duration) -> Timestamp {
    let ends = after(since, grace);
    let awaits_pull = !grace.is_zero() && problem.last_pull.is_some_and(|pull| after(pull, PROPAGATION) < ends);
    // The kubelet's back-off doubles, so the next pull is about as far away as the first.
    if awaits_pull { after(ends, grace.min(LONGEST_BACK_OFF) + PULL_SLACK) } else { ends }
}

fn standing(
    tracker: &Tracker,
    other_ready: Option<Timestamp>,
    now: Timestamp,
    wake_at: &mut Option<Timestamp>,
) -> Standing {
    let mut standing = Standing::default();
    for problem in tracker.problems() {
        match problem.class {
            Class::Crash { exhausted, down, attempt } => {
                let owed = other_ready.is_some_and(|ready| after(ready, PROPAGATION) > attempt);
                standing.due |= exhausted && !owed;
                standing.owed |= exhausted && owed;
                standing.down |= exhausted || down;
            }
            // What became ready may have supplied the missing Secret, so the period starts again.
            Class::Grace { since } => {
                let ends = grace_ends(problem, since.max(other_ready.unwrap_or(since)), tracker.policy.grace);
                standing.due |= now >= ends;
                standing.down = true;
                *wake_at = earliest(*wake_at, Some(ends).filter(|ends| *ends > now));
            }
            Class::Waiting | Class::Final | Class::Fatal => {}
        }
    }
    standing
}
