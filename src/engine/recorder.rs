//! Keeps the run record up to date. A run can do without one, so any failure here is only a warning.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use tokio::time::Instant;

use super::{
    installs,
    roster::{Handling, Roster},
};
use crate::{
    cluster::Cluster,
    history::{Entry, Record, RecordError, RunNotes},
    model::{Kind, ObjectId, RunId},
    plan::{Change, Plan},
    verdict::Tracker,
};

/// The record gets this long even at the deadline, since its pulse makes the first attempt conflict.
const LAST_SAVE: Duration = Duration::from_secs(1);

pub fn with_time_to_save(cluster: &Cluster) -> Cluster {
    cluster.until(cluster.deadline.max(Instant::now() + LAST_SAVE))
}

/// A run's record as it was read, and what the run has to say of itself there.
pub struct Recording {
    pub record: Result<Record, RecordError>,
    pub notes: RunNotes,
}

#[derive(Default)]
pub struct Recorder {
    /// Absent once it could not be read or written.
    record: Option<Record>,
    notes: RunNotes,
}

impl Recorder {
    pub fn new(cluster: &Cluster, Recording { record, notes }: Recording) -> Self {
        Self { record: record.inspect_err(|error| warn(cluster, error)).ok(), notes }
    }

    pub fn namespace(&self) -> Option<&str> {
        self.record.as_ref().map(|record| &*record.namespace)
    }

    /// Every object of the plan with what has been applied so far, and the objects outside it that the run gates too.
    /// Nothing while the record's namespace waits for a later step.
    pub fn entries(&self, plan: &Plan, roster: &Roster) -> Vec<Entry> {
        let is_to_come = |change: &Change| change.before.is_none() && roster.member(&change.id).handling.is_unapplied();
        let is_home = |change: &&Change| change.id.is(Kind::Namespace) && Some(&*change.id.name) == self.namespace();
        if plan.changes.iter().find(is_home).is_some_and(is_to_come) {
            return Vec::new();
        }
        let applied = |id| roster.applied_with_outcome(id);
        let is_installing = installs::unfinished_part(plan, roster);
        let of_plan = plan.changes.iter().map(|change| Entry {
            generate_name: change.generate_name.clone(),
            step: (plan.steps.len() > 1).then_some(change.step + 1),
            installing: is_installing(change),
            ..Entry::new(change.id.clone(), applied(&change.id))
        });
        let followed = roster.members().iter().filter(|member| member.handling == Handling::Found);
        of_plan.chain(followed.map(|member| Entry::new(member.id.clone(), applied(&member.id)))).collect()
    }

    pub async fn save(&mut self, cluster: &Cluster, entries: &[Entry]) {
        if !entries.is_empty() {
            self.write(cluster, entries).await;
        }
    }

    /// Saves even without entries.
    pub async fn note(&mut self, cluster: &Cluster, entries: &[Entry], notes: RunNotes) {
        self.notes = notes;
        self.write(cluster, entries).await;
    }

    async fn write(&mut self, cluster: &Cluster, entries: &[Entry]) {
        if let Some(record) = &mut self.record
            && let Err(error) = record.merge(cluster, entries, &self.notes).await
        {
            warn(cluster, &error);
            self.record = None;
        }
    }

    pub fn is_written(&self) -> bool {
        self.record.as_ref().is_some_and(Record::exists)
    }
}

fn warn(cluster: &Cluster, error: &RecordError) {
    cluster.events().warn(format!(
        "the run record cannot be kept, so `status --run-id` may not confirm this run (--namespace says where it goes): {error}"
    ));
}

/// Records what a signal has kept from being saved, how Jobs have ended, before their TTL can delete them, and which
/// objects will not be applied after all.
pub async fn save_ending(
    cluster: &Cluster,
    namespace: &str,
    run: &RunId,
    unsaved: &[Entry],
    trackers: &[Tracker],
    abandoned: &HashSet<ObjectId>,
) -> Result<(), RecordError> {
    let new_outcome = |tracker: &Tracker| {
        let applied = tracker.applied.as_ref().filter(|applied| applied.outcome.is_none())?;
        Some((applied.uid.clone()?, tracker.outcome()?))
    };
    let outcomes: HashMap<_, _> = trackers.iter().filter_map(new_outcome).collect();
    if unsaved.is_empty() && outcomes.is_empty() && abandoned.is_empty() {
        return Ok(());
    }
    Record::read(cluster, namespace, run).await?.add_ending(cluster, unsaved, &outcomes, abandoned).await
}
