//! Keeps the run record up to date. A run can do without one, so any failure here is only a warning.

use std::collections::HashMap;

use super::roster::{Handling, Roster};
use crate::{
    cluster::Cluster,
    history::{Entry, Record, RecordError},
    model::{Applied, RunId},
    plan::{Change, Plan},
    verdict::Tracker,
};

pub struct Recorder {
    /// Absent once it could not be read or written.
    record: Option<Record>,
}

impl Recorder {
    pub fn new(cluster: &Cluster, record: Result<Record, RecordError>) -> Self {
        Self { record: record.inspect_err(|error| warn(cluster, error)).ok() }
    }

    pub fn namespace(&self) -> Option<&str> {
        self.record.as_ref().map(|record| &*record.namespace)
    }

    pub async fn save(&mut self, cluster: &Cluster, entries: Vec<Entry>) {
        if let Some(record) = &mut self.record
            && let Err(error) = record.merge(cluster, &entries).await
        {
            warn(cluster, &error);
            self.record = None;
        }
    }
}

fn warn(cluster: &Cluster, error: &RecordError) {
    cluster.events().warn(format!(
        "the run record cannot be kept, so `status --run-id` may not confirm this run (--namespace says where it goes): {error}"
    ));
}

/// Every object of the plan with what has been applied so far, and the objects outside it that the run gates too.
pub fn entries(plan: &Plan, roster: &Roster) -> Vec<Entry> {
    let applied = |tracker: &Tracker| Some(Applied { outcome: tracker.outcome(), ..tracker.applied.clone()? });
    let entry = |change: &Change| Entry {
        id: change.id.clone(),
        generate_name: change.generate_name.clone(),
        applied: roster.tracker_of(roster.member(&change.id)).and_then(applied),
    };
    let followed = roster.members().iter().filter(|member| member.handling == Handling::Found).map(|member| Entry {
        id: member.id.clone(),
        generate_name: None,
        applied: roster.tracker_of(member).and_then(applied),
    });
    plan.changes.iter().map(entry).chain(followed).collect()
}

/// Records how Jobs have ended, before their TTL can delete them.
pub async fn save_outcomes(
    cluster: &Cluster,
    namespace: &str,
    run: &RunId,
    trackers: &[Tracker],
) -> Result<(), RecordError> {
    let new_outcome = |tracker: &Tracker| {
        let applied = tracker.applied.as_ref().filter(|applied| applied.outcome.is_none())?;
        Some((applied.uid.clone()?, tracker.outcome()?))
    };
    let outcomes: HashMap<_, _> = trackers.iter().filter_map(new_outcome).collect();
    if outcomes.is_empty() {
        return Ok(());
    }
    Record::read(cluster, namespace, run).await?.add_outcomes(cluster, &outcomes).await
}
