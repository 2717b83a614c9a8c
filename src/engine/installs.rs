//! Tells an install from an upgrade.

use std::collections::BTreeMap;

use serde_json::Value;

use super::roster::Roster;
use crate::{
    cluster::{Cluster, Error},
    history::{Record, RecordError},
    model::{ObjectId, RunId, State, is_terminating, pod, run_id, timing},
    plan::{Change, Past, Placed, Plan},
};

/// An install is unfinished only if, for each object, the record of the run that last applied it says so. The records
/// are in `namespace`.
pub async fn past(cluster: &Cluster, placed: &[Placed], namespace: &str) -> Result<Past, Error> {
    let namespaced = placed.iter().filter(|object| object.id.namespace.is_some());
    let wanted: Vec<_> = namespaced.map(|object| (&object.kind, &object.id)).collect();
    let mut by_run: BTreeMap<String, Vec<ObjectId>> = BTreeMap::new();
    let mut unproven = Vec::new();
    let found = |position: usize, object: Value| {
        let (_, id) = wanted[position];
        if timing::runs_once(&object) && !pod::has_succeeded(&object) {
            unproven.push(id.clone());
        }
        if !is_terminating(&object) {
            let run = object["metadata"]["labels"][run_id::LABEL].as_str().unwrap_or_default();
            by_run.entry(run.into()).or_default().push(id.clone());
        }
    };
    cluster.read_each(&wanted, found).await?;

    for (run, ids) in &by_run {
        let Ok(run) = run.parse::<RunId>() else { return Ok(Past::Installed) };
        match Record::read(cluster, namespace, &run).await {
            Ok(record) if record.is_installing(ids, &unproven) => {}
            Err(RecordError::Cluster(error)) if error.code() != Some(403) => return Err(error),
            Ok(_) | Err(_) => return Ok(Past::Installed),
        }
    }
    Ok(if by_run.is_empty() {
        Past::Nothing
    } else {
        Past::UnfinishedInstall(by_run.into_values().flatten().collect())
    })
}

/// Says which of the plan's objects to record as part of an unfinished install, as things stand.
///
/// An install is finished once its last step is applied and that one's hooks have succeeded. If the deploy does not wait
/// for those, they alone keep the mark, which then counts for as long as one has not succeeded.
pub fn unfinished_part(plan: &Plan, roster: &Roster) -> impl Fn(&Change) -> bool {
    let last = plan.last_step_of_release();
    let is_awaited = plan.steps.get(last).is_some_and(|step| step.waits);
    let is_open = |change: &Change| {
        let member = roster.member(&change.id);
        let has_passed =
            roster.tracker_of(member).is_some_and(|tracker| matches!(tracker.state(), State::Ready | State::Unchecked));
        let is_awaited_hook = change.slot.is_hook && is_awaited;
        member.handling.is_unapplied() || is_awaited_hook && !has_passed
    };
    let is_install = plan.is_install;
    let is_unfinished = plan.changes.iter().filter(|change| change.step == last).any(is_open);
    move |change| {
        let is_unawaited_hook = change.slot.is_hook && change.step == last && !is_awaited;
        is_install && (is_unfinished || is_unawaited_hook)
    }
}
