//! Makes room for a step's hooks, and gives them what they need of later steps.

use std::collections::HashSet;

use futures::future::try_join_all;
use k8s_openapi::api::core::v1::Pod;
use kube::api::Patch;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::sleep;

use super::{
    error::{ApplyError, EngineError},
    jobs::{self, OldJob},
    notice::Notice,
    stages::failure,
    writer::Writer,
};
use crate::{
    cluster::{Cluster, Error, Mode, Query, Request},
    model::{ApiKind, Kind, ObjectId, pod, run_id, text, timing::Timing},
    plan::{Change, EarlyApply, Operation, Step},
    verdict,
};

/// Waits for the earlier runs of the step's hooks to end, and deletes them. This comes before the rest of the step,
/// which could let one start that has been stuck.
pub async fn make_room(writer: Writer<'_>, step: &Step) -> Result<(), EngineError> {
    let hooks = step.positions().into_iter().filter(|&position| writer.plan.changes[position].slot.is_hook);
    try_join_all(hooks.map(|position| make_room_for(writer, position))).await.map(drop)
}

async fn make_room_for(writer: Writer<'_>, position: usize) -> Result<(), EngineError> {
    let (cluster, hook) = (writer.cluster, &writer.plan.changes[position]);
    let later_turns = writer.plan.changes.iter().filter(|other| other.slot.first_turn == Some(position));
    let turns: Vec<_> = later_turns.chain([hook]).filter(|turn| is_created(turn)).collect();
    // Another deploy may have been waiting for the same one, and have started its own since.
    while let Some(old) = first_in_the_way(cluster, hook, &turns).await? {
        match jobs::delete(writer, hook, &old, jobs::IDLE_FOR).await {
            Err(ApplyError::OldJobRuns) => return Err(EngineError::AwaitOldHook(old.id)),
            Err(ApplyError::Send(error)) if error.code() == Some(403) && hook.generate_name.is_some() => {
                cluster.events().warn(format!("{} may yet run beside its successor: {error}", old.id));
                break;
            }
            result => result.map_err(|cause| failure(hook, cause))?,
        }
    }
    if is_created(hook) && hook.id.is(Kind::Job) { wait_for_stray_pods(cluster, &hook.id).await } else { Ok(()) }
}

/// An existing hook that the account may not delete is only updated.
fn is_created(hook: &Change) -> bool {
    matches!(hook.operation, Operation::Create | Operation::Replace)
}

/// A live Job or Pod that has the hook's name, or that was made for any of its turns and has not ended. A hook that
/// runs in several phases has a turn in each.
async fn first_in_the_way(cluster: &Cluster, hook: &Change, turns: &[&Change]) -> Result<Option<OldJob>, Error> {
    for turn in turns {
        for live in made_for(cluster, turn).await? {
            let id = ObjectId::of(&live);
            let uid = text(&live, "/metadata/uid");
            // What has appeared since the plan was made is another deploy's hook, or else none of this run's business.
            let is_known = turn.before.as_ref().is_some_and(|before| before.uid == uid) || Timing::of(&live).is_some();
            if is_known && (id == hook.id || !pod::has_ended(&live)) {
                return Ok(Some(OldJob { id, uid: uid.into() }));
            }
        }
    }
    Ok(None)
}

/// A hook with a `generateName` has another name in each deploy.
async fn made_for(cluster: &Cluster, hook: &Change) -> Result<Vec<Value>, Error> {
    let Some(prefix) = &hook.generate_name else { return Ok(Vec::from_iter(cluster.get(&hook.kind, &hook.id).await?)) };
    let of_any_run = Query::all(hook.kind.clone(), hook.id.namespace.as_deref()).labels(run_id::LABEL);
    let mut all = cluster.list(&of_any_run).await?;
    all.retain(|other| text(other, "/metadata/generateName") == prefix);
    Ok(all)
}

/// `kubectl delete` removes a Job at once, while its pods take their time to stop.
async fn wait_for_stray_pods(cluster: &Cluster, job: &ObjectId) -> Result<(), EngineError> {
    let of_job = Query::all(ApiKind::of::<Pod>(), job.namespace.as_deref()).labels(format!("job-name={}", job.name));
    let mut notice = Notice::at_once();
    loop {
        let pods = match cluster.list(&of_job).await {
            Err(error) if error.code() == Some(403) => return Ok(()),
            pods => pods?,
        };
        let is_at_work = |pod: &&Value| Pod::deserialize(*pod).is_ok_and(|pod| verdict::is_at_work(&pod));
        let Some(pod) = pods.iter().find(is_at_work).map(ObjectId::of) else { return Ok(()) };
        if cluster.is_overdue() {
            return Err(EngineError::AwaitOldHook(pod));
        }
        notice.give(cluster, format!("Waiting for {pod}, of an earlier {job}, to stop..."));
        sleep(jobs::POLL_INTERVAL).await;
    }
}

pub async fn apply_early(writer: Writer<'_>, step: &Step) -> Result<(), EngineError> {
    let mut told = HashSet::new();
    for early in &step.early {
        let (change, hook) = (&writer.plan.changes[early.position], &writer.plan.changes[early.hook]);
        send(writer, change, early).await.map_err(|error| failure(change, error.into()))?;
        if told.insert(early.position) {
            writer.cluster.events().progress(format!(" - {} applied early, for {}", early.title(change), hook.id));
        }
    }
    Ok(())
}

async fn send(writer: Writer<'_>, change: &Change, early: &EarlyApply) -> Result<(), Error> {
    let request = match change.before {
        None => Request::apply(&change.kind, &change.id, &early.body, change.force, Mode::Real)?,
        // An apply would remove the fields that it leaves out.
        Some(_) => Request::patch(&change.kind, &change.id, &Patch::Merge(early.body.unpack()), Mode::Real)?,
    };
    writer.send(change, request.metadata_only()).await.map(drop)
}
