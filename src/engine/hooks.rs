//! Makes room for a step's hooks, and gives them what they need of later steps.

use std::collections::HashSet;

use futures::future::try_join_all;
use kube::api::Patch;

use super::{
    error::{ApplyError, EngineError},
    jobs::{self, OldRun},
    stages::failure,
    writer::Writer,
};
use crate::{
    cluster::{Cluster, Error, Mode, Query, Request},
    model::{ObjectId, run_id, text},
    plan::{Advance, Change, Operation, Step},
};

/// Waits for the earlier runs of the step's hooks to end, and deletes them. This comes before the rest of the step,
/// which could let one start that has been stuck.
pub async fn make_room(writer: Writer<'_>, step: &Step) -> Result<(), EngineError> {
    let clear = async |hook: &Change| {
        let mut old_runs = unfinished_namesakes(writer.cluster, hook).await?;
        old_runs.extend((hook.operation == Operation::Replace).then(|| OldRun::of(hook)));
        for old in old_runs {
            match jobs::delete(writer, hook, &old, jobs::IDLE_FOR).await {
                Err(ApplyError::OldJobRuns) => return Err(EngineError::AwaitOldHook(old.id)),
                Err(ApplyError::Send(error)) if error.code() == Some(403) && hook.generate_name.is_some() => {
                    writer.cluster.events().warn(format!("{} may yet run beside its successor: {error}", old.id));
                }
                result => result.map_err(|cause| failure(hook, cause))?,
            }
        }
        Ok(())
    };
    try_join_all(step.hooks(&writer.plan.changes).into_iter().map(clear)).await.map(drop)
}

/// A hook with a `generateName` has another name in each run. Those that have ended can stay.
async fn unfinished_namesakes(cluster: &Cluster, hook: &Change) -> Result<Vec<OldRun>, Error> {
    let Some(prefix) = &hook.generate_name else { return Ok(Vec::new()) };
    let of_any_run = Query::all(hook.kind.clone(), hook.id.namespace.as_deref()).labels(run_id::LABEL);
    let mut namesakes = cluster.list(&of_any_run).await?;
    namesakes.retain(|other| text(other, "/metadata/generateName") == prefix && !jobs::has_ended(other));
    let old_run = |other| OldRun { id: ObjectId::of(other), uid: text(other, "/metadata/uid").into() };
    Ok(namesakes.iter().map(old_run).collect())
}

pub async fn apply_advances(writer: Writer<'_>, step: &Step) -> Result<(), EngineError> {
    let mut told = HashSet::new();
    for advance in &step.advances {
        let (change, hook) = (&writer.plan.changes[advance.position], &writer.plan.changes[advance.hook]);
        send(writer, change, advance).await.map_err(|error| failure(change, error.into()))?;
        if told.insert(advance.position) {
            writer.cluster.events().progress(format!(" - {} applied early, for {}", advance.title(change), hook.id));
        }
    }
    Ok(())
}

async fn send(writer: Writer<'_>, change: &Change, advance: &Advance) -> Result<(), Error> {
    let request = match change.before {
        None => Request::apply(&change.kind, &change.id, &advance.body, change.force, Mode::Real)?,
        // An apply would remove the fields that it leaves out.
        Some(_) => Request::patch(&change.kind, &change.id, &Patch::Merge(advance.body.unpack()), Mode::Real)?,
    };
    writer.send(change, request.metadata_only()).await.map(drop)
}
