//! Judges what Helm applies while Helm is still at work, so that a failure need not wait for Helm's timeout.

use std::{pin::pin, time::Duration};

use tokio::time::{timeout, timeout_at};

use super::{
    delivery::Delivery,
    objects,
    prospect::Prospect,
    scout::{News, Scout, Sighting},
};
use crate::{
    engine::{
        ending::Finish,
        error::EngineError,
        follow_ups,
        roster::{Handling, Member, Roster},
        run::Engine,
        streams::Shown,
    },
    history::Underway,
    model::{Activity, Applied, Event, JobOutcome, text, timing::DeletePolicy},
    plan::{FollowUp, Placed},
    verdict::{Conclusion, Tracker},
};

/// The gate's last look at the deadline must not be cut short by the scout's.
const SCOUTS_MARGIN: Duration = Duration::from_secs(5);
/// For the gate to find the cause, when Helm has given up on a hook or on its wait.
const TO_EXPLAIN: Duration = Duration::from_secs(5);
/// For Helm to carry out the delete policy of a hook that has failed.
const TO_CLEAN_UP: Duration = Duration::from_secs(2);

/// What has come first.
enum Next {
    News(News),
    Stop(Finish),
}

impl Engine {
    /// Starts Helm, and returns `Finish::Applied` once it has succeeded. With any other result it may still be running,
    /// as the last of the `deliveries`. `rolls_back` says whether the run goes back on failure.
    pub async fn deliver(
        &mut self,
        prospect: Prospect,
        rolls_back: bool,
        deliveries: &mut Vec<Delivery>,
        roster: &mut Roster,
    ) -> Result<Finish, EngineError> {
        let delivery = deliveries.push_mut(Delivery::start(&self.cluster, prospect, rolls_back).await?);
        self.follow(delivery, roster).await
    }

    async fn follow(&mut self, delivery: &mut Delivery, roster: &mut Roster) -> Result<Finish, EngineError> {
        let listing = delivery.wait_for_revision().await?;
        roster.activity = Activity::Releasing;
        self.save_releases(roster, Underway::Working).await;
        let mut scout =
            Scout::new(self.cluster.until(self.cluster.deadline + SCOUTS_MARGIN), delivery, listing).await?;
        let exit = loop {
            let News { sightings, exit } = match self.next(&mut scout, roster).await? {
                Next::News(news) => news,
                Next::Stop(finish) => return Ok(stop(&mut scout, roster, finish).await),
            };
            roster.activity = Activity::Releasing;
            sightings.into_iter().for_each(|sighting| self.take(sighting, roster));
            self.save_releases(roster, Underway::Working).await;
            if let Some(exit) = exit {
                break exit;
            }
        };
        if exit.success() {
            self.pass_on_output(scout.delivery);
            return Ok(Finish::Applied);
        }
        self.explain_failure(&mut scout, roster).await
    }

    /// The gate runs only beside a Helm that is waiting for something.
    async fn next(&mut self, scout: &mut Scout<'_>, roster: &mut Roster) -> Result<Next, EngineError> {
        let has_reason_to_judge = scout.last_task.is_some() || scout.delivery.waits || scout.has_applied;
        let is_judged = has_reason_to_judge && !roster.run.trackers().is_empty();
        let mut news = pin!(scout.next());
        if is_judged {
            tokio::select! {
                news = &mut news => return news.map(Next::News),
                finish = self.watch_beside(roster) => match finish? {
                    // Helm may yet apply an object that was presumed to be as it will stay.
                    Finish::Concluded(Conclusion::Stable | Conclusion::Superseded) => {}
                    finish => return Ok(Next::Stop(finish)),
                },
            }
        }
        if let Ok(news) = timeout_at(self.cluster.deadline, news).await {
            return news.map(Next::News);
        }
        let last_look = if is_judged { self.watch_beside(roster).await? } else { Finish::Applied };
        if !last_look.is_pass() {
            return Ok(Next::Stop(last_look));
        }
        roster.activity = Activity::Releasing;
        Err(EngineError::HelmInTime(
            "was still applying the release or waiting for it, though rollcheck had nothing to wait for",
        ))
    }

    async fn watch_beside(&mut self, roster: &mut Roster) -> Result<Finish, EngineError> {
        self.keep_gate().wait_unannounced(roster).await.map(Finish::from)
    }

    fn take(&mut self, Sighting { object, done, has_gone }: Sighting, roster: &mut Roster) {
        let Placed { id, kind, origin, .. } = object;
        if roster.find(&id).is_none() {
            roster.enlist(Member::new(id.clone(), kind, Some(origin), Handling::Unapplied));
        }
        // A task can finish and be deleted before a list could show it.
        let is_task = done.applied.hook || done.applied.expires;
        let replay_from = text(&done.stored, "/metadata/resourceVersion").parse().ok().filter(|_| is_task);
        let handling = Handling::Applied { action: done.action, has_new_body: done.has_new_body, replay_from };
        let index = roster.note_applied(&id, handling, done.applied, done.stored);
        if has_gone {
            roster.note_gone_unseen(&id);
        }
        self.keep_gate().forget(index);
        self.cluster.events().send(Event::Applied { id: id.clone(), action: done.action, dry_run: false });
        self.add_to_record(id);
    }

    /// It comes only now, when the values of the release's Secrets are known and can be hidden.
    fn pass_on_output(&self, Delivery { process, prospect, .. }: &Delivery) {
        let (events, mut said) = (self.cluster.events(), process.messages());
        match prospect.line.prints_document() {
            true => events.send(Event::Document(process.output())),
            false => said += &process.output(),
        }
        if self.settings.logs != Shown::Nobodys {
            events.send(Event::Output { source: "helm".into(), lines: said.lines().map(Into::into).collect() });
        }
    }

    async fn explain_failure(&mut self, scout: &mut Scout<'_>, roster: &mut Roster) -> Result<Finish, EngineError> {
        let is_verdict = scout.has_failed_hook() || scout.delivery.waits && scout.unseen().next().is_none();
        if is_verdict
            && !roster.run.trackers().is_empty()
            && let Ok(Ok(finish @ Finish::Concluded(Conclusion::Failed))) =
                timeout(TO_EXPLAIN, self.watch_beside(roster)).await
        {
            return Ok(stop(scout, roster, finish).await);
        }
        roster.activity = Activity::Releasing;
        Err(EngineError::HelmFailed { words: scout.delivery.failure(), is_verdict })
    }

    /// Gates a release that is not upgraded, as it is.
    pub async fn take_as_it_is(&mut self, prospect: &Prospect, roster: &mut Roster) -> Result<(), EngineError> {
        let (cluster, namespace) = (&self.cluster.clone(), &prospect.history.namespace);
        let manifests = objects::stored_manifests(cluster, &prospect.history).await?.unwrap_or_default();
        let placed = objects::placed(cluster, manifests, namespace).await?;
        let live = objects::read_live(cluster, &Vec::from_iter(&placed)).await?;
        for Placed { id, kind, .. } in placed {
            let Some(live) = live.get(&id).map(|live| live.unpack()) else { continue };
            roster.follow(&id, &kind, Applied::nothing(&live, cluster.now()), live);
            self.add_to_record(id);
        }
        Ok(())
    }

    /// For those that a plan has foreseen, once Helm has applied their objects.
    pub async fn follow_up(
        &mut self,
        due: &[&FollowUp],
        began: jiff::Timestamp,
        roster: &mut Roster,
    ) -> Result<(), EngineError> {
        follow_ups::carry_out(&self.cluster, due.iter().copied(), began, roster).await?;
        let followed = due.iter().map(|follow_up| &follow_up.id).filter(|id| roster.applied(id).is_some());
        followed.for_each(|id| self.add_to_record(id.clone()));
        Ok(())
    }
}

/// Notes what a hook has kept Helm from applying.
async fn stop(scout: &mut Scout<'_>, roster: &mut Roster, finish: Finish) -> Finish {
    let task = scout.last_task.as_ref().and_then(|task| roster.tracker_of(roster.find(&task.id)?));
    let outcome = task.map(Tracker::outcome);
    if outcome.is_some_and(|outcome| outcome != Some(JobOutcome::Succeeded)) && !scout.has_applied {
        roster.is_old_version_untouched = scout.delivery.prospect.history.is_installed() && roster.has_only_hooks();
        for Placed { id, kind, origin, .. } in scout.unseen() {
            roster.enlist(Member::new(id.clone(), kind.clone(), Some(origin.clone()), Handling::Withheld));
        }
    }
    if let Some(task) = scout.last_task.as_ref().filter(|_| outcome == Some(Some(JobOutcome::Failed))) {
        let is_deleted = DeletePolicy::of(&task.manifest.unpack()).on_failure;
        roster.logs.note_gone(Vec::from_iter(is_deleted.then(|| task.id.clone())));
        scout.delivery.process.wait_for(TO_CLEAN_UP).await;
    }
    finish
}
