//! Finds the objects of a run: by its record or, failing that, by its label.

use std::{collections::HashSet, time::Duration};

use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::Finder;
use crate::{
    commands::stop::Stop,
    engine::{Handling, Member, Remainder, Roster, search, secrets},
    history::{Entry, Record, RecordError},
    model::{Activity, Kind, RunId, run_id},
    plan::Namespaces,
    report::Verdict,
};

const BETWEEN_READS: Duration = Duration::from_secs(1);

impl Finder<'_> {
    /// Returns the run's record without its entries, if it has one.
    pub async fn by_run(&mut self, namespaces: &Namespaces, run: &RunId) -> Result<Option<Record>, Stop> {
        if let Some(record) = self.find_record(namespaces, run).await? {
            return self.by_record(record, run).await.map(Some);
        }
        let namespace = &namespaces.default;
        let is_found = self.by_run_label(Some(namespace), run).await?
            || !namespaces.explicit && self.by_run_label(None, run).await?;
        if !is_found {
            return Err(Stop::bad_input(format!(
                "unknown run id {run}: no run record and no labelled object in namespace {namespace}; check --namespace and --context"
            )));
        }
        Ok(None)
    }

    async fn find_record(&self, namespaces: &Namespaces, run: &RunId) -> Result<Option<Record>, Stop> {
        match Record::read(self.cluster, &namespaces.default, run).await {
            Ok(record) if record.exists() => return Ok(Some(record)),
            Ok(_) => {}
            Err(RecordError::Cluster(error)) if error.code() == Some(403) => {
                self.cluster.events().warn(format!("the run record cannot be read: {error}"));
            }
            Err(error) => return Err(error.into()),
        }
        if namespaces.explicit {
            return Ok(None);
        }
        let elsewhere = match Record::locate(self.cluster, run).await {
            Err(error) if error.code() == Some(403) => Vec::new(),
            located => located?,
        };
        match &elsewhere[..] {
            [] => Ok(None),
            [namespace] => Ok(Some(Record::read(self.cluster, namespace, run).await?).filter(Record::exists)),
            _ => Err(Stop::bad_input(format!(
                "run {run} exists in the namespaces {}; choose one with --namespace",
                elsewhere.join(", ")
            ))),
        }
    }

    /// Reads the record again and again, until its deploy has applied the last step or has stopped short of that.
    async fn follow_steps(&self, mut record: Record, run: &RunId) -> Result<Record, Stop> {
        let mut announced = None;
        while let Some(next) = self.to_come(&record)
            && Instant::now() + BETWEEN_READS < self.cluster.deadline
        {
            if announced.replace(next.clone()).as_ref() != Some(&next) {
                self.cluster.events().progress(format!("Waiting for the deploy of run {run} to apply {next}..."));
            }
            sleep(BETWEEN_READS).await;
            record = Record::read(self.cluster, &record.namespace, run).await?;
        }
        Ok(record)
    }

    /// What the deploy applies next, if it is still at work.
    fn to_come(&self, record: &Record) -> Option<String> {
        let now = self.cluster.now();
        let step = record.next_step(now).map(|number| format!("step {number}"));
        step.or_else(|| record.is_helm_working(now).then(|| "its releases".into()))
    }

    /// Returns the record as it was last read, without its entries.
    pub async fn by_record(&mut self, record: Record, run: &RunId) -> Result<Record, Stop> {
        let mut record = if self.waits { self.follow_steps(record, run).await? } else { record };
        self.roster.remainder = match self.to_come(&record) {
            Some(next) if !self.waits => Remainder::Coming(next),
            _ if record.notes.underway.is_some() => Remainder::Unknown,
            _ => Remainder::Nothing,
        };
        let (entries, notes) = (std::mem::take(&mut record.entries), &record.notes);
        if notes.rolled_back {
            return Err(Stop::failed(format!(
                "run {run} has failed, and its deploy began a rollback, whose outcome is in that deploy's report"
            )));
        }
        // The steps before those that were withheld have a verdict of their own.
        let can_be_judged = entries.iter().all(|entry| entry.applied.is_some() || entry.step.is_some())
            && entries.iter().any(|entry| entry.applied.is_some());
        self.cluster.discover(entries.iter().map(|entry| (&*entry.id.api_version, &*entry.id.kind))).await?;
        let catalog = self.cluster.catalog();
        let (mut served, mut missing) = (Vec::new(), HashSet::new());
        for Entry { id, applied, .. } in entries {
            // A kind that is no longer served has taken its objects with it.
            let kind = catalog.find(&id.api_version, &id.kind);
            let handling = if applied.is_some() {
                Handling::Found
            } else if can_be_judged {
                Handling::Withheld
            } else {
                Handling::Unapplied
            };
            self.roster.enlist(Member::new(id.clone(), kind.clone().unwrap_or_default(), None, handling));
            if applied.is_none() {
                if can_be_judged && id.is(Kind::Secret) {
                    // It is one of the run's objects, so no output may show the values that it has now.
                    secrets::read(self.cluster, &id).await?;
                }
                continue;
            }
            let tracker = self.roster.track(&id, applied);
            missing.insert(tracker);
            served.extend(kind.map(|kind| (tracker, kind, id)));
        }
        if !can_be_judged {
            return Err(incomplete(self.roster, run));
        }
        let wanted: Vec<_> = served.iter().map(|(_, kind, id)| (kind, id)).collect();
        let found = |position: usize, object: Value| {
            let (tracker, ..) = served[position];
            self.cluster.events().saw(&object);
            missing.remove(&tracker);
            self.roster.run.observe(tracker, object);
        };
        self.cluster.read_each(&wanted, found).await?;
        missing.into_iter().for_each(|tracker| self.roster.run.observe_gone(tracker, false));
        Ok(record)
    }

    /// Looks in one namespace, or in all if that is permitted. Says whether anything was found.
    async fn by_run_label(&mut self, namespace: Option<&str>, run: &RunId) -> Result<bool, Stop> {
        for label in [run_id::LABEL, run_id::SKAFFOLD_LABEL] {
            let found = match (search::labelled(self.cluster, namespace, &format!("{label}={run}")).await, namespace) {
                (Err(error), None) if error.code() == Some(403) => break,
                (Err(error), Some(namespace)) if error.code() == Some(403) => {
                    return Err(Stop::cluster_error(format!(
                        "cannot look for run {run} in namespace {namespace}, which --namespace sets: {error}"
                    )));
                }
                (found, _) => found?,
            };
            if !found.is_empty() {
                self.cluster.events().warn(format!(
                    "no record of run {run} was found, so this goes by the label {label} and cannot tell whether an object is missing"
                ));
                return self.track_labelled(found).map(|()| true);
            }
        }
        Ok(false)
    }
}

pub fn incomplete(roster: &mut Roster, run: &RunId) -> Stop {
    if roster.remainder.coming().is_some() {
        roster.activity = Activity::Explaining;
        return Verdict::DeadlineExceeded.into();
    }
    roster.activity = Activity::Applying;
    Stop::cluster_error(format!(
        "run {run} has not applied all its objects: its deploy failed, ran out of time, was stopped, or is still applying"
    ))
}
