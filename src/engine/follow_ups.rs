//! Does what follows once the changes are applied: restarts workloads, and tells the verdict what else to await.

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde_json::Value;

use super::{error::EngineError, roster::Roster};
use crate::{
    cluster::{CONCURRENCY, Cluster, Error, Mode, Request},
    model::{Applied, Event, ObjectId, template_fingerprint},
    plan::{Duty, FollowUp, Plan},
};

/// Finds out before anything is applied whether the restarts will be let through.
pub async fn rehearse(cluster: &Cluster, plan: &Plan) -> Result<(), EngineError> {
    let try_restart = async |FollowUp { id, kind, .. }: &FollowUp| {
        let trial =
            async { cluster.send(Request::restart(kind, id, cluster.now(), Mode::DryRun)?.metadata_only()).await };
        trial.await.map(drop).map_err(|cause| restart_error(id, cause))
    };
    let restarts = plan.follow_ups.iter().filter(|follow_up| matches!(follow_up.duty, Duty::Restart { .. }));
    stream::iter(restarts).map(Ok).try_for_each_concurrent(CONCURRENCY, try_restart).await
}

fn restart_error(id: &ObjectId, cause: Error) -> EngineError {
    EngineError::Restart { id: id.clone().into(), cause }
}

/// `began` is when the run began to apply, by the server's clock.
pub async fn carry_out(
    cluster: &Cluster,
    plan: &Plan,
    began: Timestamp,
    roster: &mut Roster,
) -> Result<(), EngineError> {
    for follow_up in &plan.follow_ups {
        let FollowUp { id, kind, duty } = follow_up;
        if !is_called_for(duty, roster) {
            continue;
        }
        // What is not in the run may have been deleted meanwhile, which leaves nothing to do.
        let Some(mut live) = cluster.get(kind, id).await? else { continue };
        let mut applied = roster.applied(id).cloned().unwrap_or_else(|| Applied::nothing(&live, began));
        match duty {
            Duty::Restart { from, config } if template_fingerprint(&live) == *from => {
                live = restart(cluster, follow_up).await.map_err(|cause| restart_error(id, cause))?;
                (applied.restarted, applied.changed, applied.new_template) = (true, true, true);
                applied.generation = live["metadata"]["generation"].as_i64();
                cluster.events().send(Event::Restarted { id: id.clone(), config: config.clone() });
            }
            // It has a new pod template already, and so gets new pods.
            Duty::Restart { .. } => {}
            Duty::AwaitReloader { from } => applied.awaits.reload_from = Some(from.clone()),
            Duty::AwaitReplicas(minimum) => applied.awaits.replicas = Some(*minimum),
            Duty::AwaitAnalysis { last, .. } => applied.awaits.analysis_after = Some(last.clone()),
        }
        roster.follow(id, kind, applied, live);
    }
    Ok(())
}

/// Only the server's answer to the apply shows for certain whether a pod template has changed.
fn is_called_for(duty: &Duty, roster: &Roster) -> bool {
    let Duty::AwaitAnalysis { target, last } = duty else { return true };
    last.has_new_config || roster.applied(target).is_some_and(|applied| applied.new_template)
}

async fn restart(cluster: &Cluster, FollowUp { id, kind, .. }: &FollowUp) -> Result<Value, Error> {
    cluster.send(Request::restart(kind, id, cluster.now(), Mode::Real)?).await?.json()
}
