//! Waits for the verdict: feeds what the cluster shows to the trackers, and acts on what they conclude.

mod inquiries;
mod logs;
mod narrator;
mod selector;
mod watches;

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::{Instant, sleep_until};

pub use logs::Logs;

use super::{Session, Stop, verdict_of};
use crate::{
    cluster::Cluster,
    model::Event,
    report::{Activity, Verdict},
    verdict::Conclusion,
};
use inquiries::Inquiries;
use narrator::Narrator;
use watches::Watches;

/// A view counts as current if it has been listed this shortly before a conclusion.
const FRESH: Duration = Duration::from_millis(250);
/// How long the last look at the deadline may take.
const LAST_LOOK: Duration = Duration::from_secs(3);
/// How long a failure waits for the events that may explain it.
const EVENTS_PATIENCE: Duration = Duration::from_secs(2);

pub async fn wait(session: &mut Session, cluster: &Cluster, fail_fast: bool) -> Result<Verdict, Stop> {
    session.activity = Activity::Waiting;
    session.console.show(Event::Waiting);
    let (started, deadline) = (Instant::now(), session.deadline.instant());
    // The server's clock is read once, so that time as the verdict sees it never jumps.
    let origin = cluster.now();
    let time_of = |instant: Instant| origin + instant.duration_since(started);
    session.run.observe_clock_lead(origin.duration_since(Timestamp::now()).try_into().unwrap_or_default());
    let mut narrator = Narrator::new(session);

    // What was just read is evidence enough, unless pods or events have a say.
    if session.run.trackers().iter().all(|tracker| tracker.needs().is_only_itself()) {
        narrator.note(session.run.judge(origin));
        if session.run.conclusion() == Some(Conclusion::Stable) {
            narrator.tell(session);
            return Ok(Verdict::Stable);
        }
    }
    let mut watches = Watches::new(cluster.clone());
    watches.cover(session, 0..session.members.len());
    let mut inquiries = Inquiries::new(cluster.clone());
    inquiries.ask(session, 0..session.members.len());
    let mut ending_since = None;
    loop {
        let now = Instant::now();
        if watches.have_listed() {
            cluster.last_outage().into_iter().for_each(|outage| session.run.observe_outage(time_of(outage)));
            let judged = session.run.judge(time_of(now));
            inquiries.ask(session, judged.iter().copied());
            watches.cover(session, judged.iter().copied());
            session.logs.rescue(cluster, session.run.trackers(), &judged);
            narrator.note(judged);
        }
        let goes_on = !fail_fast && session.run.is_pending() && now < deadline;
        let conclusion = session.run.conclusion().filter(|_| !goes_on || session.run.has_unsettled_failure());
        let events_due = watches.cover_events(session, now - started, conclusion.is_some() || now >= deadline);

        let wake_at = if conclusion.is_some() || now >= deadline {
            let since = *ending_since.get_or_insert(now);
            // A watch can stall without a sign, so no verdict stands until every view behind it is proved current.
            let (watched, unwatched) = (watches.confirm(since - FRESH), inquiries.confirm(session, since));
            let confirmed = watched && unwatched || conclusion.is_some() && fail_fast && session.run.is_lost();
            let has_details = watches.have_events() && (conclusion.is_some() || inquiries.is_idle());
            let explained = conclusion == Some(Conclusion::Stable) || has_details || now >= since + EVENTS_PATIENCE;
            let out_of_time = now >= deadline.max(started) + LAST_LOOK;
            if confirmed && explained && goes_on {
                session.run.settle_failures();
                session.logs.fetch_failed(cluster, session.run.trackers());
                ending_since = None;
                continue;
            } else if confirmed && explained || out_of_time && (confirmed || session.run.is_lost()) {
                narrator.tell(session);
                return verdict_of(session.run.conclusion());
            } else if out_of_time {
                let cause = cluster.trouble().unwrap_or_else(|| "it does not answer".into());
                return Err(Stop::cluster_error(format!("the cluster could not be observed at the deadline: {cause}")));
            }
            Some(since + EVENTS_PATIENCE).filter(|time| *time > now).unwrap_or(deadline.max(started) + LAST_LOOK)
        } else {
            ending_since = None;
            narrator.tell(session);
            let due = [events_due.map(|after| started + after), inquiries.reread_when_due(session)];
            due.into_iter().flatten().fold(deadline, Instant::min)
        };
        let timer = session.run.wake_at().filter(|_| watches.have_listed());
        let timer = timer.and_then(|time| started.checked_add(time.duration_since(origin).unsigned_abs()));
        let wake_at = wake_at.min(narrator.tick(session, cluster)).min(timer.unwrap_or(wake_at));
        tokio::select! {
            () = sleep_until(wake_at) => {}
            update = watches.next() => watches.deliver(update, session)?,
            Some(reply) = inquiries.next() => inquiries.deliver(reply, session, time_of(Instant::now()))?,
        }
    }
}
