//! Takes a plan's steps in turn: for each, records, applies and waits.

use std::rc::Rc;

use futures::future::{LocalBoxFuture, Shared, join};
use serde_json::Value;

use super::{
    apply::Done,
    ending::{Finish, Trail},
    endpoints,
    error::EngineError,
    follow_ups,
    gate::Gate,
    hooks,
    recorder::{self, Recorder},
    retries,
    roster::{Handling, Roster},
    stages::apply_stages,
    tenure::Tenure,
    writer::Writer,
};
use crate::{
    cluster::Cluster,
    model::{Activity, Event, Kind, text, timing::Phase},
    plan::{Change, Plan, Step},
};

/// The run records of the namespace, which are listed while the run applies.
pub type Records<'a> = Shared<LocalBoxFuture<'a, Rc<Vec<Value>>>>;

pub struct Steps<'a> {
    pub cluster: &'a Cluster,
    pub plan: &'a Plan,
    pub recorder: Recorder,
    pub records: Records<'a>,
    /// One serves all the steps, so its watches outlive each.
    pub gate: &'a mut Gate,
    pub roster: &'a mut Roster,
    pub trail: &'a mut Trail,
    pub tenure: &'a Tenure,
}

impl Steps<'_> {
    pub async fn run(mut self) -> Result<Finish, EngineError> {
        let mut finish = Finish::Applied;
        for (index, step) in self.plan.steps.iter().enumerate() {
            self.roster.activity = Activity::Applying;
            if index > 0 {
                self.move_on(&self.plan.steps[index - 1], step).await?;
            }
            finish = self.take(index, step).await?;
            if !finish.is_pass() {
                break;
            }
            if self.plan.is_install && index == self.plan.last_step_of_release() {
                self.record().await;
            }
        }
        Ok(finish)
    }

    async fn move_on(&mut self, passed: &Step, next: &Step) -> Result<(), EngineError> {
        if let Some(namespace) = self.recorder.namespace() {
            // What an earlier run left unproven at this point is proved now.
            let trackers = self.roster.run.trackers();
            retries::save(self.cluster, namespace, &self.plan.options.run, &self.trail.earlier_records, trackers).await;
        }
        let had_only_hooks = passed.hooks(&self.plan.changes).len() == passed.positions().len();
        if next.phase > Phase::Main && (passed.phase <= Phase::Main || !had_only_hooks) {
            endpoints::wait_for_old_pods_to_leave(self.cluster, self.roster).await?;
        }
        if self.cluster.is_overdue() { Err(EngineError::StepInTime) } else { self.tenure.check(self.cluster).await }
    }

    async fn take(&mut self, index: usize, step: &Step) -> Result<Finish, EngineError> {
        let plan = self.plan;
        plan.heading_of(index).into_iter().for_each(|heading| self.cluster.events().send(heading));
        self.roster.is_old_version_untouched = plan.spares_old_version(index);
        let applied = self.apply(index, step).await;
        // What was applied is recorded even after a failure, and while the wait goes on.
        self.trail.unsaved = self.recorder.entries(plan, self.roster);
        let waiting = async {
            applied?;
            if step.waits { self.gate.wait(self.roster).await.map(Finish::from) } else { Ok(Finish::Applied) }
        };
        let for_saving = recorder::with_time_to_save(self.cluster);
        let saving = async {
            self.recorder.save(&for_saving, &self.trail.unsaved).await;
            self.trail.unsaved = Vec::new();
        };
        join(waiting, saving).await.0
    }

    /// The record says what is meant to be applied before that is, so that a run which dies midway is never taken for whole.
    async fn apply(&mut self, index: usize, step: &Step) -> Result<(), EngineError> {
        let (cluster, plan) = (self.cluster, self.plan);
        let (writer, began) = (Writer { cluster, plan }, cluster.now());
        // Objects are judged, and so reported on, in the order of the manifests. Going back judges only what it restores.
        if !plan.options.goes_back() {
            step.positions().into_iter().for_each(|position| self.roster.note_due(&plan.changes[position].id));
        }
        let (namespaces, rest) = step.split_off_namespaces(&plan.changes, self.recorder.namespace());
        self.apply_stages(&[namespaces]).await?;
        self.record().await;
        hooks::make_room(writer, step).await?;
        if !step.hooks(&plan.changes).is_empty() {
            // An earlier hook may have taken long to end.
            self.tenure.check(cluster).await?;
        }
        hooks::apply_early(writer, step).await?;
        self.apply_stages(&rest).await?;

        self.trail.earlier_records = self.records.clone().await;
        let of_retry = retries::follow_ups(cluster, plan, &self.trail.earlier_records, self.roster).await;
        follow_ups::carry_out(cluster, of_retry.iter().chain(plan.follow_ups_of(index)), began, self.roster).await
    }

    async fn record(&mut self) {
        let entries = self.recorder.entries(self.plan, self.roster);
        self.recorder.save(self.cluster, &entries).await;
        self.trail.record_namespace = self.recorder.namespace().filter(|_| self.recorder.is_written()).map(Into::into);
    }

    async fn apply_stages(&mut self, stages: &[Vec<usize>]) -> Result<(), EngineError> {
        let events = self.cluster.events();
        let goes_back = self.plan.options.goes_back();
        let note = |change: &Change, outcome| {
            let Done { action, has_new_body, applied, stored } = match outcome {
                Err(EngineError::Apply { cause, .. }) if goes_back => {
                    self.roster.note_left(&change.id, cause.to_string());
                    return Ok(());
                }
                outcome => outcome?,
            };
            // A Job can finish and be deleted before a list could show it.
            let replay_from =
                text(&stored, "/metadata/resourceVersion").parse().ok().filter(|_| change.id.is(Kind::Job));
            events.saw(&stored);
            let handling = Handling::Applied { action, has_new_body, replay_from };
            self.roster.note_applied(&change.id, handling, applied, stored);
            events.send(Event::Applied { id: change.id.clone(), action, dry_run: false });
            Ok(())
        };
        apply_stages(Writer { cluster: self.cluster, plan: self.plan }, stages, note).await
    }
}
