//! Judges what Helm applies while Helm is still at work, so that a failure need not wait for Helm's timeout.

use std::{pin::pin, time::Duration};

use tokio::time::{Instant, timeout, timeout_at};

use super::{
    helm_run::HelmRun,
    release_plan::ReleasePlan,
    scout::{News, Scout, Sighting},
};
use crate::{
    engine::{
        ending::Finish,
        error::EngineError,
        roster::{Handling, Member, Roster},
        run::Engine,
        streams::Shown,
    },
    history::{Underway, helm::Status},
    model::{Activity, DeletionState, Event, JobOutcome, State, text, timing::DeletePolicy},
    plan::Placed,
    verdict::Conclusion,
};

/// The gate's last look at the deadline must not be cut short by the scout's.
const SCOUTS_MARGIN: Duration = Duration::from_secs(5);
/// How long the gate rests after it has found all stable, if Helm still goes on.
const BETWEEN_GATES: Duration = Duration::from_secs(5);
/// For the gate to find the cause, when Helm has given up on a hook or on its wait.
const TO_EXPLAIN: Duration = Duration::from_secs(5);
/// For Helm to carry out the delete policy of a hook that has failed.
const TO_CLEAN_UP: Duration = Duration::from_secs(2);
const STILL_WAITING: &str = "All that Helm is known to have applied is ready, and Helm is still at work. Before post hooks \
                             it waits by its own rules, unless it has --wait=false.";

/// What has come first.
enum Next {
    News(News),
    Stop(Finish),
}

impl Engine {
    /// Starts Helm, and returns `Finish::Applied` once it has succeeded. With any other result it may still be running,
    /// as the last of the `runs`. `rolls_back` says whether the run goes back on failure.
    pub async fn run_helm(
        &mut self,
        plan: ReleasePlan,
        rolls_back: bool,
        runs: &mut Vec<HelmRun>,
        roster: &mut Roster,
    ) -> Result<Finish, EngineError> {
        let run = runs.push_mut(HelmRun::start(&self.cluster, plan, rolls_back).await?);
        let listing = run.wait_for_revision().await?;
        roster.activity = Activity::Releasing;
        self.save_releases(roster, Underway::Working).await;
        let mut scout = Scout::new(self.cluster.until(self.cluster.deadline + SCOUTS_MARGIN), run, listing).await?;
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
        if !exit.success() {
            return self.explain_failure(&mut scout, roster).await;
        }
        self.pass_on_output(scout.run);
        scout.run.plan.doomed.iter().for_each(|gone| roster.deletions.note(&gone.id, DeletionState::Deleted, ""));
        scout.run.check_is_alone().await.map(|()| Finish::Applied)
    }

    /// The gate runs only beside a Helm that is waiting for something.
    async fn next(&mut self, scout: &mut Scout<'_>, roster: &mut Roster) -> Result<Next, EngineError> {
        let is_judged = scout.is_helm_held_up() && !roster.run.trackers().is_empty();
        let mut news = pin!(scout.next());
        for round in 0.. {
            let finish = tokio::select! {
                news = &mut news => return news.map(Next::News),
                finish = self.watch_beside(is_judged, roster) => finish?,
            };
            // Helm may yet apply an object that was presumed to be as it will stay.
            let may_pass = finish.is_pass()
                || matches!(finish, Finish::Concluded(Conclusion::Superseded)) && !self.cluster.is_overdue();
            if !may_pass {
                return Ok(Next::Stop(finish));
            } else if self.cluster.is_overdue() {
                break;
            } else if round == 1 && is_judged {
                self.cluster.events().progress(STILL_WAITING);
            }
            if let Ok(news) = timeout_at(self.cluster.deadline.min(Instant::now() + BETWEEN_GATES), &mut news).await {
                return news.map(Next::News);
            }
        }
        roster.activity = Activity::Releasing;
        Err(EngineError::HelmInTime(
            "was still applying the release or waiting for it, though rollcheck had nothing to wait for",
        ))
    }

    async fn watch_beside(&mut self, is_judged: bool, roster: &mut Roster) -> Result<Finish, EngineError> {
        if is_judged { self.keep_gate().wait_unannounced(roster).await.map(Finish::from) } else { Ok(Finish::Applied) }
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
    fn pass_on_output(&self, HelmRun { process, plan, .. }: &HelmRun) {
        let (events, mut said) = (self.cluster.events(), process.warnings());
        match plan.line.document_format() {
            Some(format) => events.send(Event::Document { content: process.document(), is_yaml: format == "yaml" }),
            None => said += &process.summary(),
        }
        if self.settings.logs != Shown::Nobodys {
            events.send(Event::Output { source: "helm".into(), lines: said.lines().map(Into::into).collect() });
        }
    }

    async fn explain_failure(&mut self, scout: &mut Scout<'_>, roster: &mut Roster) -> Result<Finish, EngineError> {
        let is_verdict = scout.hooks.has_any_failed() || scout.run.waits && scout.run.has_applied;
        let is_judged = is_verdict && !roster.run.trackers().is_empty();
        if let Ok(Ok(finish @ Finish::Concluded(Conclusion::Failed))) =
            timeout(TO_EXPLAIN, self.watch_beside(is_judged, roster)).await
        {
            return Ok(stop(scout, roster, finish).await);
        }
        roster.activity = Activity::Releasing;
        Err(EngineError::HelmFailed { words: scout.run.failure(), is_verdict })
    }
}

/// Notes what a hook has kept Helm from applying, and lets Helm clean up after one that has failed.
async fn stop(scout: &mut Scout<'_>, roster: &mut Roster, finish: Finish) -> Finish {
    let Some(task) = &scout.last_task else { return finish };
    let Some(tracker) = roster.tracker_of(roster.member(&task.id)) else { return finish };
    let (has_failed, has_succeeded) =
        (tracker.state() == State::Failed, tracker.outcome() == Some(JobOutcome::Succeeded));
    if !has_succeeded && !scout.run.has_applied {
        let was_good = scout.run.plan.history.last().is_some_and(|last| last.status == Status::Deployed);
        roster.is_old_version_untouched = was_good && roster.has_only_hooks();
        for Placed { id, kind, origin, .. } in scout.objects.unseen() {
            roster.enlist(Member::new(id.clone(), kind.clone(), Some(origin.clone()), Handling::Withheld));
        }
    }
    if has_failed && DeletePolicy::of(&task.manifest.unpack()).on_failure {
        scout.run.process.wait_for(TO_CLEAN_UP).await;
        roster
            .logs
            .note_gone(Vec::from_iter(matches!(scout.run.process.status(), Ok(Some(_))).then(|| task.id.clone())));
    }
    finish
}
