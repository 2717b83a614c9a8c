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
    history::Underway,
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
            let News { sightings, exit } = match self.next_news_or_stop(&mut scout, roster).await? {
                Next::News(news) => news,
                Next::Stop(finish) => return Ok(wind_up(&mut scout, roster, finish).await),
            };
            roster.activity = Activity::Releasing;
            sightings.into_iter().for_each(|sighting| self.note_sighting(sighting, roster));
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

    /// Waits for the scout's news, while the gate judges what Helm has applied so far. A gate that passes rests and
    /// then runs again, since Helm has yet to end.
    async fn next_news_or_stop(&mut self, scout: &mut Scout<'_>, roster: &mut Roster) -> Result<Next, EngineError> {
        // A Helm that waits for nothing is about to end, and the gate can come after it.
        let is_judged = scout.is_helm_held_up() && !roster.run.trackers().is_empty();
        let mut news = pin!(scout.next());
        for round in 0.. {
            let finish = tokio::select! {
                news = &mut news => return news.map(Next::News),
                finish = self.watch_beside(is_judged, roster) => finish?,
            };
            let is_overdue = self.cluster.is_overdue();
            if ends_the_run(&finish, is_overdue) {
                return Ok(Next::Stop(finish));
            }
            if is_overdue {
                break;
            }
            // Helm is often a moment behind the gate, so only the second pass is worth a line.
            if round == 1 && is_judged {
                self.cluster.events().progress(STILL_WAITING);
            }
            let end_of_rest = self.cluster.deadline.min(Instant::now() + BETWEEN_GATES);
            if let Ok(news) = timeout_at(end_of_rest, &mut news).await {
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

    fn note_sighting(&mut self, Sighting { object, done, has_gone }: Sighting, roster: &mut Roster) {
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

    /// Helm's output is shown only after it has ended, when the values of the release's Secrets are known and can be
    /// hidden.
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

    /// For a Helm that has failed. If that was over a hook or its wait, the gate may know a better cause than Helm's.
    async fn explain_failure(&mut self, scout: &mut Scout<'_>, roster: &mut Roster) -> Result<Finish, EngineError> {
        let has_given_up_waiting = scout.run.waits && scout.run.has_applied;
        let is_verdict = scout.hooks.has_any_failed() || has_given_up_waiting;
        let is_judged = is_verdict && !roster.run.trackers().is_empty();
        let explanation = timeout(TO_EXPLAIN, self.watch_beside(is_judged, roster)).await;
        if let Ok(Ok(finish @ Finish::Concluded(Conclusion::Failed))) = explanation {
            return Ok(wind_up(scout, roster, finish).await);
        }
        roster.activity = Activity::Releasing;
        Err(EngineError::HelmFailed { words: scout.run.failure(), is_verdict })
    }
}

/// Whether the gate's finding stands, although Helm is still at work.
fn ends_the_run(finish: &Finish, is_overdue: bool) -> bool {
    match finish {
        // The change may be Helm's own, to an object that was presumed to stay as it is.
        Finish::Concluded(Conclusion::Superseded) => is_overdue,
        _ => !finish.is_pass(),
    }
}

/// Notes what a hook has kept Helm from applying, and lets Helm clean up after one that has failed.
async fn wind_up(scout: &mut Scout<'_>, roster: &mut Roster, finish: Finish) -> Finish {
    let Some(task) = &scout.last_task else { return finish };
    let Some(tracker) = roster.tracker_of(roster.member(&task.id)) else { return finish };
    let has_failed = tracker.state() == State::Failed;
    let has_succeeded = tracker.outcome() == Some(JobOutcome::Succeeded);
    if !has_succeeded && !scout.run.has_applied {
        roster.is_old_version_untouched = scout.run.plan.history.is_last_deployed() && roster.has_only_hooks();
        for Placed { id, kind, origin, .. } in scout.objects.unseen() {
            roster.enlist(Member::new(id.clone(), kind.clone(), Some(origin.clone()), Handling::Withheld));
        }
    }
    if has_failed && DeletePolicy::of(&task.manifest.unpack()).on_failure {
        scout.run.process.wait_for(TO_CLEAN_UP).await;
        // A Helm that has ended has deleted the hook.
        if matches!(scout.run.process.status(), Ok(Some(_))) {
            roster.logs.note_gone(vec![task.id.clone()]);
        }
    }
    finish
}
