//! The loop that waits: judge, decide, act, and sleep until something happens.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use tokio::time::{Instant, sleep_until};

use super::{
    decision::{GateState, Move, Situation},
    inquiries::Inquiries,
    narrator::Narrator,
    watches::Watches,
};
use crate::{
    cluster::Cluster,
    engine::{error::EngineError, roster::Roster, streams::Shown},
    model::Event,
    verdict::Conclusion,
};

/// For the last lines of a step's hooks. They get the shorter time if the deadline is near.
const SHORTEST_LOG_WAIT: Duration = Duration::from_secs(1);
const LONGEST_LOG_WAIT: Duration = Duration::from_secs(10);
/// For the pause between two judgements.
const OBJECTS_PER_MILLISECOND: u64 = 100;
/// How long a glance waits for events and for the answers to questions, which a dead node never gives.
const DETAILS_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub struct GateSettings {
    pub fail_fast: bool,
    /// How often to say what is awaited.
    pub tick: Duration,
    pub logs: Shown,
}

/// It can wait again when more objects are tracked, and keeps its watches meanwhile.
pub struct Gate {
    cluster: Cluster,
    settings: GateSettings,
    has_waited: bool,
    watches: Watches,
    inquiries: Inquiries,
    narrator: Narrator,
}

/// The server's clock is read once for each wait, so that time as the verdict sees it never jumps.
#[derive(Clone, Copy)]
struct WaitClock {
    began: Instant,
    began_on_server: Timestamp,
}

impl WaitClock {
    fn time_of(self, instant: Instant) -> Timestamp {
        self.began_on_server + instant.duration_since(self.began)
    }

    fn instant_of(self, time: Timestamp) -> Option<Instant> {
        self.began.checked_add(time.duration_since(self.began_on_server).unsigned_abs())
    }
}

impl Gate {
    pub fn new(cluster: &Cluster, settings: GateSettings) -> Self {
        Self {
            cluster: cluster.clone(),
            settings,
            has_waited: false,
            watches: Watches::new(cluster.clone()),
            inquiries: Inquiries::new(cluster.clone()),
            narrator: Narrator::new(cluster.clone(), settings.tick),
        }
    }

    /// Waits for all that the roster tracks. Nothing if the deadline comes first.
    pub async fn wait(&mut self, roster: &mut Roster) -> Result<Option<Conclusion>, EngineError> {
        self.cluster.events().send(Event::Waiting);
        self.wait_unannounced(roster).await
    }

    /// Says that a tracker has been replaced, so that what was watched for the old one is not taken for the new one's.
    pub fn forget(&mut self, tracker: usize) {
        self.watches.forget(tracker);
        self.narrator.forget(tracker);
    }

    /// It may be cancelled, and called again.
    pub async fn wait_unannounced(&mut self, roster: &mut Roster) -> Result<Option<Conclusion>, EngineError> {
        let clock = self.begin(roster);
        let is_first_wait = !std::mem::replace(&mut self.has_waited, true);
        if is_first_wait {
            self.inquiries.note_just_read();
            if self.is_stable_as_read(roster, clock) {
                return Ok(self.stop(roster).await);
            }
        }
        let everything = 0..roster.run.trackers().len();
        self.watches.cover(roster, everything.clone());
        self.inquiries.ask(roster, everything);

        let mut state = GateState::Watching;
        loop {
            self.judge(roster, clock);
            let events_due = self.watches.cover_events(roster, clock.began, state != GateState::Watching);
            let next_move;
            (state, next_move) = state.step(&self.situation(roster, clock));
            let wake_at = match next_move {
                Move::Watch => {
                    self.narrator.tell(roster);
                    let reread_due = self.inquiries.reread_when_due(roster);
                    events_due.into_iter().chain(reread_due).fold(self.cluster.deadline, Instant::min)
                }
                Move::Confirm { listed_since, read_since, until } => {
                    self.watches.refresh_older_than(listed_since);
                    self.inquiries.reread_if_older_than(roster, read_since);
                    until
                }
                Move::LookAgain => continue,
                Move::SettleFailures => {
                    roster.run.settle_failures();
                    roster.logs.fetch_failed(&self.cluster, &roster.secrets, roster.run.trackers());
                    continue;
                }
                Move::Stop => return Ok(self.stop(roster).await),
                Move::GiveUp => return Err(EngineError::ObserveInTime { trouble: self.cluster.trouble() }),
            };
            self.sleep_until_news(roster, clock, wake_at).await?;
        }
    }

    /// Reads all that the rules ask for once, and says nothing meanwhile. Nothing if something is pending.
    pub async fn glance(&mut self, roster: &mut Roster) -> Result<Option<Conclusion>, EngineError> {
        let clock = self.begin(roster);
        self.watches.only_list();
        let everything = 0..roster.run.trackers().len();
        self.watches.cover(roster, everything.clone());
        self.inquiries.ask(roster, everything);
        self.judge_when_listed(roster, clock).await?;

        let patience_ends = self.cluster.deadline.min(Instant::now() + DETAILS_PATIENCE);
        while !self.has_details() && Instant::now() < patience_ends {
            self.take_news(roster, clock, patience_ends).await?;
            self.judge_when_listed(roster, clock).await?;
        }
        Ok(roster.run.conclusion())
    }

    /// Judging may start further lists, so this goes on until it starts none.
    async fn judge_when_listed(&mut self, roster: &mut Roster, clock: WaitClock) -> Result<(), EngineError> {
        loop {
            while !self.watches.have_listed() {
                if self.cluster.is_overdue() {
                    return Err(EngineError::ObserveInTime { trouble: self.cluster.trouble() });
                }
                self.take_news(roster, clock, self.cluster.deadline).await?;
            }
            self.judge_silently(roster, clock);
            self.watches.cover_events(roster, clock.began, true);
            if self.watches.have_listed() {
                return Ok(());
            }
        }
    }

    fn has_details(&self) -> bool {
        self.watches.have_events() && self.inquiries.is_idle()
    }

    fn begin(&mut self, roster: &mut Roster) -> WaitClock {
        roster.begin_waiting();
        self.narrator.begin(&roster.run);
        let clock = WaitClock { began: Instant::now(), began_on_server: self.cluster.now() };
        let lead = clock.began_on_server.duration_since(Timestamp::now());
        roster.run.observe_clock_lead(lead.try_into().unwrap_or_default());
        roster.run.observe_deadline(clock.time_of(self.cluster.deadline));
        clock
    }

    /// What was just read is evidence enough, unless pods or events have a say.
    fn is_stable_as_read(&mut self, roster: &mut Roster, clock: WaitClock) -> bool {
        if !roster.run.trackers().iter().all(|tracker| tracker.needs().is_only_itself()) {
            return false;
        }
        self.narrator.note(roster.run.judge(clock.began_on_server));
        roster.run.conclusion() == Some(Conclusion::Stable)
    }

    /// Brings the verdicts up to date, and starts whatever they newly need. Half a view is not judged.
    fn judge(&mut self, roster: &mut Roster, clock: WaitClock) {
        if !self.watches.have_listed() {
            return;
        }
        let judged = self.judge_silently(roster, clock);
        roster.logs.rescue(&self.cluster, &roster.secrets, roster.run.trackers(), &judged);
        roster.logs.show_held(&self.cluster, &roster.secrets, roster.run.trackers(), &judged);
        roster.follow_logs(&self.cluster, &judged, self.settings.logs);
        self.narrator.note(judged);
    }

    /// Returns the trackers about which there may be something new to say.
    fn judge_silently(&mut self, roster: &mut Roster, clock: WaitClock) -> BTreeSet<usize> {
        if let Some(outage) = self.cluster.last_outage() {
            roster.run.observe_outage(clock.time_of(outage));
        }
        let judged = roster.run.judge(clock.time_of(Instant::now()));
        self.inquiries.ask(roster, judged.iter().copied());
        self.watches.cover(roster, judged.iter().copied());
        for &index in &judged {
            roster.quotes.read_secrets(&self.cluster, &roster.secrets, &roster.run.trackers()[index]);
        }
        judged
    }

    fn situation(&self, roster: &Roster, clock: WaitClock) -> Situation {
        let (run, now) = (&roster.run, Instant::now());
        Situation {
            now,
            // A wait that begins after the deadline still gets its last look.
            deadline: self.cluster.deadline.max(clock.began),
            fail_fast: self.settings.fail_fast,
            conclusion: run.conclusion(),
            is_pending: run.is_pending(),
            has_unsettled_failure: run.has_unsettled_failure(),
            is_lost: run.is_lost(),
            listed_at: self.watches.listed_at(now),
            read_at: self.inquiries.read_at(roster, now),
            has_events: self.watches.have_events(),
            has_open_questions: !self.inquiries.is_idle(),
        }
    }

    /// Returns at `latest`, or sooner if something arrives or a rule or the narrator has asked for that.
    async fn sleep_until_news(
        &mut self,
        roster: &mut Roster,
        clock: WaitClock,
        latest: Instant,
    ) -> Result<(), EngineError> {
        let next_tick = self.narrator.tick(roster);
        let rule_timer =
            roster.run.wake_at().filter(|_| self.watches.have_listed()).and_then(|time| clock.instant_of(time));
        let wake_at = rule_timer.into_iter().fold(latest.min(next_tick), Instant::min);
        self.take_news(roster, clock, wake_at).await
    }

    /// Waits for a watch or an inquiry to bring something, and hands that to the run. It also returns when
    /// a container's Secrets have been read, since the narrator may be waiting for those.
    async fn take_news(&mut self, roster: &mut Roster, clock: WaitClock, latest: Instant) -> Result<(), EngineError> {
        // Each judgement goes through every object, so a large run lets news gather, and is judged less often.
        let pause = Duration::from_millis(roster.run.trackers().len() as u64 / OBJECTS_PER_MILLISECOND);
        if !pause.is_zero() {
            sleep_until(latest.min(Instant::now() + pause)).await;
        }
        tokio::select! {
            () = sleep_until(latest) => Ok(()),
            Some(()) = roster.quotes.next_read() => Ok(()),
            Some(update) = self.watches.next() => self.watches.deliver(update, &mut roster.run),
            Some(result) = self.inquiries.next() => {
                self.inquiries.deliver(result, &mut roster.run, clock.time_of(Instant::now()))
            }
        }
    }

    async fn stop(&mut self, roster: &mut Roster) -> Option<Conclusion> {
        let now = Instant::now();
        let everything = (0..roster.run.trackers().len()).collect();
        roster.follow_logs(&self.cluster, &everything, self.settings.logs);
        roster.streams.finish_hooks(self.cluster.deadline.clamp(now + SHORTEST_LOG_WAIT, now + LONGEST_LOG_WAIT)).await;
        self.narrator.tell(roster);
        roster.run.conclusion()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use k8s_openapi::api::core::v1::Namespace;
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        cluster::scripted::{Scripted, Server},
        engine::roster::{Handling, Member},
        model::{ApiKind, ObjectId},
    };

    const SETTINGS: GateSettings = GateSettings { fail_fast: true, tick: Duration::from_secs(30), logs: Shown::Hooks };

    /// The simplest object that can be pending.
    fn namespace(name: &str, phase: &str) -> Value {
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "uid": name}, "status": {"phase": phase}})
    }

    fn track_pending(roster: &mut Roster, name: &str) {
        let object = namespace(name, "Terminating");
        let id = ObjectId::of(&object);
        roster.enlist(Member::new(id.clone(), ApiKind::of::<Namespace>(), None, Handling::Found));
        let index = roster.track(&id, None);
        roster.run.observe(index, object);
    }

    /// Its lists give what `items` holds, or fail if that is null. Its watches never say anything.
    fn server(items: &Arc<Mutex<Value>>) -> Server {
        let items = items.clone();
        Server::new(move |request| match &*items.lock().unwrap() {
            _ if request.contains("watch=true") => Scripted::Silence,
            Value::Null => Scripted::Status(503),
            items => Scripted::Json(json!({"metadata": {"resourceVersion": "1"}, "items": items})),
        })
    }

    #[tokio::test(start_paused = true)]
    async fn a_second_wait_still_sees_the_objects_of_the_first() {
        let items = Arc::new(Mutex::new(json!([namespace("a", "Active"), namespace("b", "Active")])));
        let (mut gate, mut roster) = (Gate::new(&server(&items).cluster(), SETTINGS), Roster::default());
        track_pending(&mut roster, "a");
        assert_eq!(gate.wait(&mut roster).await.unwrap(), Some(Conclusion::Stable));

        tokio::time::sleep(Duration::from_secs(1)).await;
        *items.lock().unwrap() = json!([namespace("b", "Active")]);
        track_pending(&mut roster, "b");
        assert_eq!(gate.wait(&mut roster).await.unwrap(), Some(Conclusion::Superseded));
    }

    #[tokio::test(start_paused = true)]
    async fn many_waits_share_a_watch_that_still_sees_the_objects_of_each() {
        let names: Vec<_> = (0..12).map(|number| format!("wave-{number}")).collect();
        let active = |names: &[String]| names.iter().map(|name| namespace(name, "Active")).collect::<Value>();
        let items = Arc::new(Mutex::new(active(&names)));
        let server = server(&items);
        let (mut gate, mut roster) = (Gate::new(&server.cluster(), SETTINGS), Roster::default());
        let lists = || server.requests().iter().filter(|request| !request.contains("watch=true")).count();
        let mut lists_of_each_wait = Vec::new();
        for name in &names[..11] {
            let before = lists();
            track_pending(&mut roster, name);
            assert_eq!(gate.wait(&mut roster).await.unwrap(), Some(Conclusion::Stable));
            lists_of_each_wait.push(lists() - before);
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        assert_eq!(lists_of_each_wait[5..], [lists_of_each_wait[5]; 6]);

        *items.lock().unwrap() = active(&[&names[..6], &names[7..]].concat());
        track_pending(&mut roster, &names[11]);
        assert_eq!(gate.wait(&mut roster).await.unwrap(), Some(Conclusion::Superseded));
    }

    #[tokio::test(start_paused = true)]
    async fn the_wait_ends_at_the_deadline_with_a_verdict_only_if_the_cluster_answers() {
        for (items, answers) in [(json!([namespace("a", "Terminating")]), true), (Value::Null, false)] {
            let cluster = server(&Arc::new(items.into())).cluster();
            let mut roster = Roster::default();
            track_pending(&mut roster, "a");
            let ending = Gate::new(&cluster, SETTINGS).wait(&mut roster).await;
            assert_eq!(ending.ok(), answers.then_some(None));
            let off_by = cluster.deadline.elapsed().max(cluster.deadline.duration_since(Instant::now()));
            assert!(off_by <= Duration::from_secs(3), "{off_by:?}");
        }
    }
}
