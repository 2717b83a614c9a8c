//! Runs a plan: for each step, records, applies and waits.

use std::{rc::Rc, time::Duration};

use futures::future::{FutureExt, LocalBoxFuture, Shared, join, try_join_all};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::{
    apply::Done,
    error::EngineError,
    follow_ups,
    gate::{Gate, GateSettings},
    jobs,
    recorder::{self, Recorder},
    retries,
    roster::{Handling, Roster},
    stages::apply_stages,
    writer::Writer,
};
use crate::{
    cluster::Cluster,
    history::{self, Record, RecordError},
    model::{Activity, Event, Kind, RunId, text},
    plan::{Change, Operation, Plan, Step},
    verdict::Conclusion,
};

/// For gathering logs and recording outcomes once the verdict is known.
const WRAP_UP: Duration = Duration::from_secs(3);

/// The run records of the namespace, which are listed while the run applies.
type Records<'a> = Shared<LocalBoxFuture<'a, Rc<Vec<Value>>>>;

pub enum Finish {
    /// Everything was applied, and the last step was not to be waited for.
    Applied,
    Concluded(Conclusion),
    OutOfTime,
}

impl From<Option<Conclusion>> for Finish {
    fn from(conclusion: Option<Conclusion>) -> Self {
        conclusion.map_or(Self::OutOfTime, Self::Concluded)
    }
}

pub struct Engine {
    cluster: Cluster,
    settings: GateSettings,
    /// The namespace of the run's record, if it has one, and its id.
    record: Option<(String, RunId)>,
    /// The metadata of that namespace's records, as the run found them.
    earlier_records: Rc<Vec<Value>>,
}

impl Engine {
    pub fn new(cluster: Cluster, settings: GateSettings) -> Self {
        Self { cluster, settings, record: None, earlier_records: Rc::default() }
    }

    /// Says where to record how the run's Jobs end.
    pub fn record_in(&mut self, namespace: &str, run: &RunId) {
        self.record = Some((namespace.into(), run.clone()));
    }

    /// Only waits, for members that are tracked already.
    pub async fn watch(&self, roster: &mut Roster) -> Result<Finish, EngineError> {
        Gate::new(&self.cluster, self.settings).wait(roster).await.map(Finish::from)
    }

    /// This comes before anything is applied, so that a Job which outlasts the deadline leaves the run undone, not half done.
    pub async fn wait_for_old_jobs(&self, plan: &Plan) -> Result<(), EngineError> {
        let wait = async |job: &Change| match jobs::wait_for_work(&self.cluster, job, jobs::IDLE_FOR).await? {
            true => Ok(()),
            false => Err(EngineError::AwaitOldJob(job.id.clone())),
        };
        let replaced = plan.changes.iter().filter(|change| change.operation == Operation::Replace);
        try_join_all(replaced.map(wait)).await.map(drop)
    }

    /// The roster must hold the plan's objects. `record` is the run's as it was read.
    pub async fn run(
        &mut self,
        plan: &Plan,
        record: Result<Record, RecordError>,
        roster: &mut Roster,
    ) -> Result<Finish, EngineError> {
        let cluster = self.cluster.clone();
        let recorder = Recorder::new(&cluster, record);
        let namespace = recorder.namespace().map(String::from);
        let listing = async {
            let Some(namespace) = &namespace else { return Rc::default() };
            Rc::new(history::list_records(&cluster, namespace).await)
        };
        let records = listing.boxed_local().shared();
        let tidy_up = async {
            if let Some(namespace) = &namespace {
                history::remove_old_records(&cluster, namespace, &records.clone().await, &plan.options.run).await;
            }
        };
        join(self.run_steps(plan, recorder, &records, roster), tidy_up).await.0
    }

    async fn run_steps(
        &mut self,
        plan: &Plan,
        mut recorder: Recorder,
        records: &Records<'_>,
        roster: &mut Roster,
    ) -> Result<Finish, EngineError> {
        // One gate serves all the steps, so its watches outlive each.
        let mut gate = Gate::new(&self.cluster, self.settings);
        let mut finish = Finish::Applied;
        for step in &plan.steps {
            let applied = self.apply(plan, step, &mut recorder, records, roster).await;
            // What was applied is recorded even after a failure, and while the wait goes on.
            let saving = recorder.save(&self.cluster, recorder::entries(plan, roster));
            let waiting = async {
                applied?;
                if step.waits { gate.wait(roster).await.map(Finish::from) } else { Ok(Finish::Applied) }
            };
            finish = join(waiting, saving).await.0?;
            if !matches!(finish, Finish::Applied | Finish::Concluded(Conclusion::Stable)) {
                break;
            }
        }
        Ok(finish)
    }

    /// The record says what is meant to be applied before that is, so that a run which dies midway is never taken for whole.
    async fn apply(
        &mut self,
        plan: &Plan,
        step: &Step,
        recorder: &mut Recorder,
        records: &Records<'_>,
        roster: &mut Roster,
    ) -> Result<(), EngineError> {
        let began = self.cluster.now();
        roster.activity = Activity::Applying;
        // Objects are judged, and so reported on, in the order of the manifests.
        for position in step.positions() {
            roster.track(&plan.changes[position].id, None);
        }
        let (before_record, after_record) = step.split_for_record(&plan.changes, recorder.namespace());
        self.apply_stages(plan, &[before_record], roster).await?;
        recorder.save(&self.cluster, recorder::entries(plan, roster)).await;
        if let Some(namespace) = recorder.namespace() {
            self.record_in(namespace, &plan.options.run);
        }
        self.apply_stages(plan, &after_record, roster).await?;
        self.earlier_records = records.clone().await;
        let of_retry = retries::follow_ups(&self.cluster, plan, &self.earlier_records, roster).await;
        follow_ups::carry_out(&self.cluster, of_retry.iter().chain(&plan.follow_ups), began, roster).await
    }

    async fn apply_stages(&self, plan: &Plan, stages: &[Vec<usize>], roster: &mut Roster) -> Result<(), EngineError> {
        let events = self.cluster.events();
        let note = |change: &Change, Done { action, has_new_body, applied, stored }| {
            // A Job can finish and be deleted before a list could show it.
            let replay_from =
                text(&stored, "/metadata/resourceVersion").parse().ok().filter(|_| change.id.is(Kind::Job));
            events.saw(&stored);
            let handling = Handling::Applied { action, has_new_body, replay_from };
            roster.note_applied(&change.id, handling, applied, stored);
            events.send(Event::Applied { id: change.id.clone(), action, dry_run: false });
        };
        apply_stages(Writer { cluster: &self.cluster, plan }, stages, note).await
    }

    /// Fetches the logs for the report, and records how Jobs ended and what is unproven. This has a moment of its own,
    /// even after the deadline.
    pub async fn wrap_up(&self, roster: &mut Roster) {
        if !roster.members().iter().any(|member| member.is_awaited) {
            return;
        }
        let cluster = self.cluster.until(Instant::now() + WRAP_UP);
        let trackers = roster.run.trackers();
        let saving = async {
            let Some((namespace, run)) = &self.record else { return };
            let _ = recorder::save_outcomes(&cluster, namespace, run, trackers).await;
            retries::save(&cluster, namespace, run, &self.earlier_records, trackers).await;
        };
        let _ = timeout_at(cluster.deadline, join(roster.logs.gather(&cluster, trackers), saving)).await;
    }
}
