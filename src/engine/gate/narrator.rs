//! Decides which changes are worth a line.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    mem::{Discriminant, discriminant},
    time::Duration,
};

use indexmap::IndexSet;
use tokio::time::Instant;

use crate::{
    cluster::Cluster,
    engine::{quotes, roster::Roster},
    model::{Awaited, Event, Kind, ObjectId, State},
    verdict::{Code, Hold, Problem, Run, Tracker},
};

/// Of how many objects the same cause is told as it is found. The final report counts them all.
const MOST_ALIKE: usize = 3;

/// What a line about a pending object said, less the details that change all the time.
#[derive(PartialEq, Eq, Hash)]
enum Topic {
    Problem {
        code: Code,
        container: Option<String>,
        exit_code: Option<i32>,
        /// Not what it is held for: among many failing workloads, that changes each time one of them gives up.
        held: Option<Discriminant<Hold>>,
    },
    /// Tenths of the replicas that are ready.
    Progress(usize),
}

/// What has been said about one object.
struct Told {
    state: State,
    since: Instant,
    topics: HashSet<Topic>,
}

/// The first objects of which each message has been told in this wait, apart for those that were held.
#[derive(Default)]
struct Causes(HashMap<(String, bool), IndexSet<ObjectId>>);

pub struct Narrator {
    cluster: Cluster,
    /// By tracker.
    told: HashMap<usize, Told>,
    causes: Causes,
    /// How many objects were last said to be pending, and how many have anything to check.
    pending: usize,
    checked: usize,
    /// Trackers that were judged since the last lines.
    news: BTreeSet<usize>,
    tick: Duration,
    next_tick: Instant,
}

impl Narrator {
    pub fn new(cluster: Cluster, tick: Duration) -> Self {
        let (told, causes, news) = (HashMap::new(), Causes::default(), BTreeSet::new());
        Self { cluster, told, causes, pending: 0, checked: 0, news, tick, next_tick: Instant::now() }
    }

    /// Takes in the trackers that are new.
    pub fn begin(&mut self, run: &Run) {
        for (index, tracker) in run.trackers().iter().enumerate().skip(self.told.len()) {
            // An object with nothing to watch is never announced.
            let is_awaited = tracker.needs().itself || tracker.is_over();
            self.set_state(index, if is_awaited { State::Pending } else { State::Unchecked });
        }
        self.causes = Causes::default();
        self.next_tick = Instant::now() + self.tick;
    }

    /// A hook that runs a second time is told of again.
    pub fn forget(&mut self, index: usize) {
        if self.told.get(&index).is_some_and(|told| told.state == State::Ready) {
            self.set_state(index, State::Pending);
        }
    }

    pub fn note(&mut self, judged: BTreeSet<usize>) {
        self.news.extend(judged);
    }

    pub fn tell(&mut self, roster: &Roster) {
        for index in std::mem::take(&mut self.news) {
            let tracker = &roster.run.trackers()[index];
            if tracker.state() == State::Pending && roster.quotes.awaits_any(tracker) {
                self.news.insert(index);
                continue;
            }
            let (was, state) = (self.told[&index].state, tracker.state());
            if was != state {
                self.set_state(index, state);
            }
            let lines = match self.told.get_mut(&index) {
                Some(told) if state == State::Pending => {
                    told.new_lines(roster, tracker, was == State::Ready, &mut self.causes)
                }
                _ if was != state => vec![roster.message_of(tracker)],
                _ => Vec::new(),
            };
            for message in lines {
                let (id, pending, checked) = (tracker.id.clone(), self.pending, self.checked);
                self.cluster.events().send(Event::Changed { id, state, message, pending, checked });
            }
        }
    }

    fn set_state(&mut self, index: usize, state: State) {
        let told = Told { state, since: Instant::now(), topics: HashSet::new() };
        let was = self.told.insert(index, told).map_or(State::Unchecked, |told| told.state);
        self.pending = self.pending + usize::from(state == State::Pending) - usize::from(was == State::Pending);
        self.checked = self.checked + usize::from(state != State::Unchecked) - usize::from(was != State::Unchecked);
    }

    /// Says what is awaited if that is due, and returns when it next is.
    pub fn tick(&mut self, roster: &Roster) -> Instant {
        let now = Instant::now();
        if now >= self.next_tick {
            self.next_tick = now + self.tick;
            let (trouble, left) = (self.cluster.trouble(), self.cluster.deadline.duration_since(now));
            self.cluster.events().send(Event::Awaiting { objects: self.awaited(roster), trouble, left });
        }
        self.next_tick
    }

    /// Those with something wrong come first.
    fn awaited(&self, roster: &Roster) -> Vec<Awaited> {
        let trackers = roster.run.trackers().iter().enumerate();
        let mut pending: Vec<_> = trackers.filter(|(_, tracker)| tracker.state() == State::Pending).collect();
        pending.sort_by_key(|(_, tracker)| tracker.problems().iter().all(Problem::is_routine));
        let awaited = |(index, tracker): (usize, &Tracker)| Awaited {
            id: tracker.id.clone(),
            replicas: tracker.replicas(),
            message: match Problem::most_telling(tracker.problems()) {
                Some(problem) => quotes::message(problem, &roster.secrets),
                None => tracker.message().into(),
            },
            hold: tracker.held().map(Hold::to_string),
            elapsed: self.told[&index].since.elapsed(),
        };
        pending.into_iter().map(awaited).collect()
    }
}

impl Told {
    fn new_lines(&mut self, roster: &Roster, tracker: &Tracker, was_ready: bool, causes: &mut Causes) -> Vec<String> {
        let mut lines = Vec::new();
        for problem in tracker.problems() {
            let is_worth_telling = !matches!(problem.code, Code::Initializing | Code::Running);
            if is_worth_telling && self.is_news(problem, tracker.held()) {
                let message = quotes::message(problem, &roster.secrets);
                lines.extend(causes.line(&tracker.id, &message, tracker.held()));
            }
        }
        lines.extend(self.new_progress(tracker));
        if lines.is_empty() && was_ready {
            lines.push(format!("no longer ready: {}", roster.message_of(tracker)));
        }
        lines
    }

    fn is_news(&mut self, problem: &Problem, held: Option<&Hold>) -> bool {
        let topic = |held: Option<&Hold>| Topic::Problem {
            code: problem.code,
            container: problem.container.clone(),
            exit_code: problem.exit_code,
            held: held.map(discriminant),
        };
        let is_new = self.topics.insert(topic(held));
        // The end of a hold is no news in itself.
        self.topics.insert(topic(None));
        is_new
    }

    fn new_progress(&mut self, tracker: &Tracker) -> Option<String> {
        let (ready, desired) = tracker.replicas().filter(|(ready, desired)| (1..*desired).contains(ready))?;
        // Without a probe, a container that keeps crashing is ready for a moment each time.
        let is_crashing = tracker.problems().iter().any(|problem| problem.exit_code.is_some());
        if is_crashing || !self.topics.insert(Topic::Progress(ready * 10 / desired)) {
            return None;
        }
        let what = if tracker.id.is(Kind::Job) { "completions" } else { "replicas ready" };
        Some(format!("{ready}/{desired} {what}"))
    }
}

impl Causes {
    /// Nothing if that has been said of enough other objects.
    fn line(&mut self, id: &ObjectId, message: &str, held: Option<&Hold>) -> Option<String> {
        let objects = self.0.entry((message.into(), held.is_some())).or_default();
        if objects.len() < MOST_ALIKE {
            objects.insert(id.clone());
        }
        let is_last = objects.get_index_of(id)? + 1 == MOST_ALIKE;
        let line = held.map_or_else(|| message.into(), |held| format!("{message}; {held}"));
        Some(if is_last { format!("{line} (not repeated for further objects)") } else { line })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::verdict::{Policy, judge_dump};

    #[test]
    fn a_cause_of_many_objects_is_told_of_the_first_few() {
        let mut causes = Causes::default();
        let mut line = |number: usize, message| {
            let id = ObjectId::of(&json!({"kind": "Pod", "metadata": {"name": format!("web-{number}")}}));
            causes.line(&id, message, None)
        };
        for _ in 0..5 {
            assert_eq!(line(0, "no node fits").unwrap(), "no node fits");
        }
        let lines: Vec<_> = (1..200).filter_map(|number| line(number, "no node fits")).collect();
        assert_eq!(lines, ["no node fits", "no node fits (not repeated for further objects)"]);
        assert_eq!(line(199, "exited with 3").unwrap(), "exited with 3");
    }

    #[test]
    fn a_problem_is_told_once_however_often_its_holder_changes() {
        let failed =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "status": {"phase": "Failed"}});
        let (run, _) = judge_dump(vec![failed], Policy::default()).unwrap();
        let problem = &run.trackers()[0].problems()[0];
        let mut told = Told { state: State::Pending, since: Instant::now(), topics: HashSet::new() };
        let holds = (0..200).map(|number| format!("deployment/d{number}"));
        let holds = holds.flat_map(|other| [Some(Hold::Until(other.clone())), Some(Hold::AnotherTry(other)), None]);
        let news: Vec<_> = holds.filter(|hold| told.is_news(problem, hold.as_ref())).collect();
        assert_eq!(news, [Some(Hold::Until("deployment/d0".into())), Some(Hold::AnotherTry("deployment/d0".into()))]);
    }
}
