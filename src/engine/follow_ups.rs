//! Does what follows once the changes are applied: restarts workloads, and tells the verdict what else to await.

use futures::{StreamExt, TryStreamExt, stream};
use indexmap::IndexMap;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{error::EngineError, roster::Roster};
use crate::{
    cluster::{CONCURRENCY, Cluster, Error, Mode, Request},
    model::{Applied, Event, Kind, ObjectId, RESTARTED_AT, Unrestored, template_fingerprint},
    plan::{Duty, FollowUp, Plan},
    verdict::Policy,
};

/// Finds out before anything is applied whether the restarts will be let through.
pub async fn rehearse(cluster: &Cluster, plan: &Plan) -> Result<(), EngineError> {
    let try_restart = async |FollowUp { id, kind, .. }: &FollowUp| {
        let trial = async {
            cluster.send(Request::restart(kind, id, json!(cluster.now()), Mode::DryRun)?.metadata_only()).await
        };
        trial.await.map(drop).map_err(|cause| restart_error(id, cause))
    };
    let restarts = plan.follow_ups.iter().filter(|follow_up| is_restart(follow_up));
    stream::iter(restarts).map(Ok).try_for_each_concurrent(CONCURRENCY, try_restart).await
}

fn restart_error(id: &ObjectId, cause: Error) -> EngineError {
    EngineError::Restart { id: id.clone().into(), cause }
}

/// `began` is when the run began to apply, by the server's clock.
pub async fn carry_out(
    cluster: &Cluster,
    follow_ups: impl Iterator<Item = &FollowUp>,
    began: Timestamp,
    roster: &mut Roster,
) -> Result<(), EngineError> {
    let mut by_object: IndexMap<&ObjectId, Vec<&FollowUp>> = IndexMap::new();
    for follow_up in follow_ups.filter(|follow_up| is_called_for(&follow_up.duty, roster)) {
        by_object.entry(&follow_up.id).or_default().push(follow_up);
    }
    let tasks: Vec<_> = by_object.into_iter().map(|(id, all)| (all, roster.applied(id).cloned())).collect();
    let mut results =
        stream::iter(tasks).map(|(all, applied)| follow(cluster, all, applied, began)).buffered(CONCURRENCY);
    while let Some(found) = results.try_next().await? {
        match found {
            Found::Followed(followed) => {
                let Followed { first, applied, live, undo } = *followed;
                roster.follow(&first.id, &first.kind, applied, live);
                roster.restarts.extend(undo);
            }
            Found::MissedFromRelease(id) => {
                roster.unrestored.push(Unrestored::new(id.clone(), "someone has deleted it since"))
            }
            Found::NothingToGate => {}
        }
    }
    Ok(())
}

enum Found<'a> {
    Followed(Box<Followed<'a>>),
    /// A part of the release that going back is to prove has gone.
    MissedFromRelease(&'a ObjectId),
    NothingToGate,
}

struct Followed<'a> {
    /// The first of the object's follow-ups.
    first: &'a FollowUp,
    /// What the run has now done to it.
    applied: Applied,
    live: Value,
    /// What would undo its restart.
    undo: Option<FollowUp>,
}

/// Does all that concerns one object.
async fn follow<'a>(
    cluster: &Cluster,
    all: Vec<&'a FollowUp>,
    applied: Option<Applied>,
    began: Timestamp,
) -> Result<Found<'a>, EngineError> {
    let first @ FollowUp { id, kind, .. } = all[0];
    let mut live = match cluster.get(kind, id).await {
        Ok(Some(live)) => live,
        Ok(None) if all.iter().any(|follow_up| matches!(follow_up.duty, Duty::Watch)) => {
            return Ok(Found::MissedFromRelease(id));
        }
        // What is not in the run may have been deleted meanwhile, which leaves nothing to do.
        Ok(None) => return Ok(Found::NothingToGate),
        Err(error) if error.code() == Some(403) && !all.iter().any(|follow_up| is_restart(follow_up)) => {
            cluster.events().warn(format!("{id} is not waited for: {error}"));
            return Ok(Found::NothingToGate);
        }
        Err(error) => return Err(error.into()),
    };
    // A Service is followed only for its check, and a mistake in that one is not in the manifests.
    if id.is(Kind::Service)
        && let Err(cause) = Policy::default().for_object(&live)
    {
        cluster.events().warn(format!("{id} is not waited for: its {cause}"));
        return Ok(Found::NothingToGate);
    }
    let mut applied = applied.unwrap_or_else(|| Applied::nothing(&live, began));
    let mut undo = None;
    for follow_up in all {
        match &follow_up.duty {
            Duty::Restart { from, config } if template_fingerprint(&live) == *from => {
                let earlier = restart_mark(&live).clone();
                live = restart(cluster, follow_up, json!(cluster.now())).await?;
                let duty = Duty::UndoRestart { earlier, own: restart_mark(&live).clone() };
                undo = Some(FollowUp { duty, ..follow_up.clone() });
                applied.note_restart(&live);
                cluster.events().send(Event::Restarted { id: id.clone(), config: config.clone() });
            }
            // It has a new pod template already, and so gets new pods.
            Duty::Restart { .. } => {}
            Duty::UndoRestart { earlier, own } if restart_mark(&live) == own => {
                live = restart(cluster, follow_up, earlier.clone()).await?;
                applied.note_restart(&live);
                cluster.events().progress(format!(" - {id} is back at its pods from before the restart"));
            }
            Duty::UndoRestart { .. } | Duty::Watch => {}
            // The verdict reads the annotation.
            Duty::Check => {}
            Duty::CheckAfter(_) => applied.awaits.check_is_put_off = false,
            Duty::Retry(awaits) => {
                applied.awaits.probes.extend(awaits.probes.iter().cloned());
                applied.awaits.first_tried = applied.awaits.first_tried.or(awaits.first_tried);
                if applied.outside {
                    let why = "the last run of these manifests left it unproven";
                    cluster.events().progress(format!("{id} is gated too: {why}"));
                }
            }
            Duty::AwaitReloader { from } => applied.awaits.reload_from = Some(from.clone()),
            Duty::AwaitReplicas(minimum) => applied.awaits.replicas = Some(*minimum),
            Duty::AwaitAnalysis { last, .. } => applied.awaits.analysis_after = Some(last.clone()),
        }
    }
    Ok(Found::Followed(Followed { first, applied, live, undo }.into()))
}

fn is_restart(follow_up: &FollowUp) -> bool {
    matches!(follow_up.duty, Duty::Restart { .. })
}

/// Only the server's answer to the apply shows for certain whether a pod template has changed.
fn is_called_for(duty: &Duty, roster: &Roster) -> bool {
    let Duty::AwaitAnalysis { target, last } = duty else { return true };
    last.has_new_config || roster.applied(target).is_some_and(|applied| applied.new_template)
}

async fn restart(cluster: &Cluster, FollowUp { id, kind, .. }: &FollowUp, mark: Value) -> Result<Value, EngineError> {
    let restarting = async { cluster.send(Request::restart(kind, id, mark, Mode::Real)?).await?.json() };
    restarting.await.map_err(|cause| restart_error(id, cause))
}

fn restart_mark(workload: &Value) -> &Value {
    &workload["spec"]["template"]["metadata"]["annotations"][RESTARTED_AT]
}
