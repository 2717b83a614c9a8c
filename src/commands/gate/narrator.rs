//! Decides which changes are worth a line.

use std::collections::{BTreeSet, HashSet};

use tokio::time::Instant;

use crate::{
    cluster::Cluster,
    commands::Session,
    model::{Awaited, Event, Kind, State},
    verdict::{Code, Tracker},
};

/// What a line about a pending object said, less the details that change all the time.
#[derive(PartialEq, Eq, Hash)]
enum Topic {
    Problem(Code, Option<String>, Option<i32>, Option<String>),
    /// Tenths of the replicas that are ready.
    Progress(usize),
}

struct Told {
    state: State,
    since: Instant,
    topics: HashSet<Topic>,
}

pub struct Narrator {
    told: Vec<Told>,
    /// Trackers that were judged since the last lines.
    news: BTreeSet<usize>,
    next_tick: Instant,
}

impl Narrator {
    pub fn new(session: &Session) -> Self {
        // An object with nothing to watch is never announced.
        let state = |tracker: &Tracker| {
            if tracker.needs().itself || tracker.is_over() { State::Pending } else { State::Unchecked }
        };
        let told = session.run.trackers().iter().map(|tracker| Told {
            state: state(tracker),
            since: Instant::now(),
            topics: HashSet::new(),
        });
        Self { told: told.collect(), news: BTreeSet::new(), next_tick: Instant::now() + session.console.tick() }
    }

    pub fn note(&mut self, judged: BTreeSet<usize>) {
        self.news.extend(judged);
    }

    pub fn tell(&mut self, session: &Session) {
        let trackers = session.run.trackers();
        let mut counts = None;
        for index in std::mem::take(&mut self.news) {
            let (tracker, told) = (&trackers[index], &self.told[index]);
            let (was, state) = (told.state, tracker.state());
            if was != state {
                let count = |test: fn(State) -> bool| self.told.iter().filter(|told| test(told.state)).count();
                let (pending, checked) = *counts.get_or_insert_with(|| {
                    (count(|state| state == State::Pending), count(|state| state != State::Unchecked))
                });
                let pending = pending + usize::from(state == State::Pending) - usize::from(was == State::Pending);
                counts = Some((pending, checked));
                self.told[index] = Told { state, since: Instant::now(), topics: HashSet::new() };
            }
            let lines = if state == State::Pending {
                self.told[index].lines(tracker, was == State::Ready)
            } else {
                (was != state).then(|| tracker.message().into()).into_iter().collect()
            };
            let (pending, checked) = counts.unwrap_or_default();
            for message in lines {
                session.console.show(Event::Changed { id: tracker.id.clone(), state, message, pending, checked });
            }
        }
    }

    /// Gives the console its heartbeat or its next frame if that is due, and says when the next one is.
    pub fn tick(&mut self, session: &Session, cluster: &Cluster) -> Instant {
        if Instant::now() >= self.next_tick {
            self.next_tick = Instant::now() + session.console.tick();
            let mut pending: Vec<_> = session
                .run
                .trackers()
                .iter()
                .zip(&self.told)
                .filter(|(tracker, _)| tracker.state() == State::Pending)
                .collect();
            pending.sort_by_key(|(tracker, _)| tracker.problems().iter().all(|problem| problem.is_routine()));
            let rows = pending.into_iter().map(|(tracker, told)| Awaited {
                id: tracker.id.clone(),
                replicas: tracker.replicas(),
                message: with_hold(tracker.message(), tracker),
                elapsed: told.since.elapsed(),
            });
            session.console.show(Event::Awaiting {
                objects: rows.collect(),
                trouble: cluster.trouble(),
                left: session.deadline.left(),
            });
        }
        self.next_tick
    }
}

impl Told {
    fn lines(&mut self, tracker: &Tracker, was_ready: bool) -> Vec<String> {
        let mut lines = Vec::new();
        for problem in
            tracker.problems().iter().filter(|problem| !matches!(problem.code, Code::Initializing | Code::Running))
        {
            let topic = |held: Option<&str>| {
                Topic::Problem(problem.code, problem.container.clone(), problem.exit_code, held.map(Into::into))
            };
            // The end of a hold is no news in itself.
            if self.topics.insert(topic(tracker.held())) | self.topics.insert(topic(None)) {
                lines.push(with_hold(&problem.message, tracker));
            }
        }
        // Without a probe, a container that keeps crashing is ready for a moment each time.
        let crashing = tracker.problems().iter().any(|problem| problem.exit_code.is_some());
        if let Some((ready, desired)) = tracker.replicas().filter(|(ready, desired)| (1..*desired).contains(ready))
            && !crashing
            && self.topics.insert(Topic::Progress(ready * 10 / desired))
        {
            lines.push(format!(
                "{ready}/{desired} {}",
                if tracker.id.is(Kind::Job) { "completions" } else { "replicas ready" }
            ));
        }
        if lines.is_empty() && was_ready {
            lines.push(format!("no longer ready: {}", tracker.message()));
        }
        lines
    }
}

fn with_hold(message: &str, tracker: &Tracker) -> String {
    tracker.held().map_or_else(|| message.into(), |held| format!("{message}; {held}"))
}
