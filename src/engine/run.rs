//! Runs a plan or only waits, and wraps up however that ends.

use std::{collections::HashSet, future::pending, rc::Rc, time::Duration};

use futures::future::{FutureExt, join, join4, try_join_all};
use tokio::time::{Instant, timeout_at};

use super::{
    clean_up::{self, Outcomes},
    ending::{Finish, Trail},
    error::EngineError,
    gate::{Gate, GateSettings},
    helm::HelmRecord,
    jobs::{self, Work},
    recorder::{self, Recorder, Recording},
    retries,
    roster::Roster,
    steps::Steps,
    tenure::Tenure,
};
use crate::{
    cluster::Cluster,
    history,
    model::{Activity, RunId},
    plan::{Change, Operation, Plan},
};

/// For gathering logs and recording outcomes once the verdict is known.
const WRAP_UP: Duration = Duration::from_secs(3);
/// For deleting hooks after that. It gets the shorter time if the deadline is near.
const SHORTEST_CLEAN_UP: Duration = Duration::from_secs(1);
const LONGEST_CLEAN_UP: Duration = Duration::from_secs(10);

pub struct Engine {
    pub(super) cluster: Cluster,
    pub(super) settings: GateSettings,
    trail: Trail,
    /// Present if one gate serves all waits. Otherwise each ends with its wait, and its watches with it.
    gate: Option<Gate>,
    pub(super) helm_record: Option<HelmRecord>,
    /// Checked before each later step and each deletion, so that a slow run spares the one that has overtaken it.
    pub tenure: Tenure,
}

impl Engine {
    pub fn new(cluster: Cluster, settings: GateSettings) -> Self {
        Self { cluster, settings, trail: Trail::default(), gate: None, helm_record: None, tenure: Tenure::default() }
    }

    /// Says where to record how the run's Jobs end.
    pub fn record_in(&mut self, namespace: &str, run: &RunId) {
        (self.trail.record_namespace, self.trail.run) = (Some(namespace.into()), Some(run.clone()));
    }

    /// Where the run has a record, if it has one.
    pub fn record_namespace(&self) -> Option<&str> {
        self.trail.record_namespace.as_deref()
    }

    /// Only waits, for members that are tracked already.
    pub async fn watch(&mut self, roster: &mut Roster) -> Result<Finish, EngineError> {
        let mut own = Gate::new(&self.cluster, self.settings);
        self.gate.as_mut().unwrap_or(&mut own).wait(roster).await.map(Finish::from)
    }

    /// Judges members that are tracked already as they are now.
    pub async fn glance(&self, roster: &mut Roster) -> Result<Finish, EngineError> {
        roster.run.judge_at_a_glance();
        let conclusion = Gate::new(&self.cluster, self.settings).glance(roster).await;
        roster.activity = Activity::Explaining;
        conclusion.map(Finish::from)
    }

    pub(super) fn keep_gate(&mut self) -> &mut Gate {
        self.gate.get_or_insert_with(|| Gate::new(&self.cluster, self.settings))
    }

    /// This comes before anything is applied, so that a Job which outlasts the deadline leaves the run undone, not half done.
    /// A hook is not waited for until its first step, since an old check may be waiting for what this run mends.
    pub async fn wait_for_old_jobs(&self, plan: &Plan) -> Result<(), EngineError> {
        let wait =
            async |job: &Change| match jobs::wait_for_work(&self.cluster, &job.kind, &job.id, jobs::IDLE_FOR).await? {
                Work::Running => Err(EngineError::AwaitOldJob(job.id.clone())),
                Work::Idle { .. } | Work::Over { .. } => Ok(()),
            };
        let replaced =
            plan.changes.iter().filter(|change| change.operation == Operation::Replace && !change.slot.is_hook);
        try_join_all(replaced.map(wait)).await.map(drop)
    }

    /// The roster must hold the plan's objects. Undoing a run has no `recording`: its record must go on saying that it failed.
    pub async fn run(
        &mut self,
        plan: &Plan,
        recording: Option<Recording>,
        roster: &mut Roster,
    ) -> Result<Finish, EngineError> {
        let (cluster, run, takes_steps) = (&self.cluster, &plan.options.run, plan.steps.len() > 1);
        self.trail = Trail { run: Some(run.clone()), takes_steps, ..Trail::default() };
        let mut own_gate = Gate::new(cluster, self.settings);
        let recorder = recording.map(|recording| Recorder::new(cluster, recording)).unwrap_or_default();
        let namespace = recorder.namespace().map(String::from);
        let listing = async {
            let Some(namespace) = &namespace else { return Rc::default() };
            Rc::new(history::list_records(cluster, namespace).await)
        };
        let records = listing.boxed_local().shared();
        let tidy_up = async {
            if let Some(namespace) = &namespace {
                history::remove_old_records(cluster, namespace, &records.clone().await, run).await;
            }
        };
        let pulse = async {
            match namespace.as_ref().filter(|_| takes_steps) {
                Some(namespace) => history::keep_pulse(cluster, namespace, run).await,
                None => pending().await,
            }
        };
        let steps = Steps {
            cluster,
            plan,
            recorder,
            records: records.clone(),
            gate: self.gate.as_mut().unwrap_or(&mut own_gate),
            roster,
            trail: &mut self.trail,
            tenure: &self.tenure,
        };
        tokio::select! {
            (finish, ()) = join(steps.run(), tidy_up) => finish,
            never = pulse => match never {},
        }
    }

    /// Fetches the logs for the report, records how the run has ended, and then cleans up after its hooks. This has a
    /// moment of its own, even after the deadline.
    pub async fn wrap_up(&mut self, roster: &mut Roster) {
        self.abandon_record(roster).await;
        let has_waited = roster.members().iter().any(|member| member.is_awaited);
        if !has_waited && !self.trail.takes_steps {
            return;
        }
        let cluster = self.cluster.until(Instant::now() + WRAP_UP);
        let is_recorded = self.keep_logs_and_ending(&cluster, roster, has_waited).await;

        // `status` leaves the hooks of an incomplete run to its deploy, which may only have been cut off.
        let is_complete = roster.members().iter().all(|member| !member.handling.is_unapplied());
        let Some(run) = self.trail.run.as_ref().filter(|_| self.trail.takes_steps || is_complete) else { return };
        let outcomes = match (&self.trail.record_namespace, is_recorded) {
            (None, _) => Outcomes::WithoutRecord,
            (Some(_), true) => Outcomes::Recorded,
            (Some(_), false) => Outcomes::Unrecorded,
        };
        let now = Instant::now();
        let cluster = self.cluster.until(self.cluster.deadline.clamp(now + SHORTEST_CLEAN_UP, now + LONGEST_CLEAN_UP));
        let cleaned = timeout_at(cluster.deadline, clean_up::carry_out(&cluster, roster, run, outcomes)).await;
        roster.logs.note_gone(cleaned.unwrap_or_default());
    }

    /// Says whether the record has the outcomes.
    async fn keep_logs_and_ending(&self, cluster: &Cluster, roster: &mut Roster, has_waited: bool) -> bool {
        // A step that was cut short counts as unapplied in the record, so its members are given up with the later ones.
        let is_cut_short =
            self.trail.takes_steps && roster.members().iter().any(|member| member.handling.is_unapplied());
        let abandoned: HashSet<_> =
            roster.members().iter().filter(|_| is_cut_short).map(|member| member.id.clone()).collect();
        let (trackers, mut is_recorded) = (roster.run.trackers(), false);
        let saving = async {
            let (Some(namespace), Some(run)) = (&self.trail.record_namespace, &self.trail.run) else { return };
            is_recorded =
                recorder::save_ending(cluster, namespace, run, &self.trail.unsaved, trackers, &abandoned).await.is_ok();
            if has_waited {
                retries::save(cluster, namespace, run, &self.trail.earlier_records, trackers).await;
            }
        };
        let quotes = roster.quotes.finish(cluster, &roster.secrets, trackers);
        let logs = roster.logs.gather(cluster, &roster.secrets, trackers);
        let all = join4(quotes, logs, roster.streams.finish_all(cluster.deadline), saving);
        let _ = timeout_at(cluster.deadline, all).await;
        is_recorded
    }
}
