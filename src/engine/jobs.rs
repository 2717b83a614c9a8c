//! Replaces a Job without cutting its work short.

use std::time::Duration;

use k8s_openapi::api::{batch::v1::Job, core::v1::Pod};
use kube::{
    ResourceExt,
    api::{DeleteParams, Preconditions},
    core::Selector,
};
use tokio::time::{Instant, sleep};

use super::{
    error::ApplyError,
    writer::{Writer, wait_until_gone},
};
use crate::{
    cluster::{Cluster, Error, Query, Request},
    model::ApiKind,
    plan::Change,
    verdict,
};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// A Job that is between two pods runs nothing for a moment too.
pub const IDLE_FOR: Duration = Duration::from_secs(5);
/// A pod that is still being set up after this long is taken to be stuck, as on a volume that is missing.
const STARTING_TIME: Duration = Duration::from_secs(60);

enum Work {
    Running,
    /// None runs at this moment.
    Idle {
        pods_succeeded: i32,
    },
    Over,
}

/// Waits until the Job has ended, or has run none of its own work for `idle_for`. False if the deadline came first.
pub async fn wait_for_work(cluster: &Cluster, job: &Change, mut idle_for: Duration) -> Result<bool, Error> {
    let (mut idle_since, mut is_announced) = (Instant::now(), false);
    let mut last_succeeded = None;
    loop {
        let works = match work_of(cluster, job).await? {
            Work::Over => return Ok(true),
            Work::Running => true,
            // A short pod may never be seen running.
            Work::Idle { pods_succeeded } => {
                last_succeeded.replace(pods_succeeded).is_some_and(|last| pods_succeeded > last)
            }
        };
        if works {
            idle_since = Instant::now();
            idle_for = IDLE_FOR;
        } else if idle_since.elapsed() >= idle_for {
            return Ok(true);
        }
        if works && !is_announced {
            let (id, stop) = (&job.id, job.id.kubectl("delete"));
            cluster
                .events()
                .progress(format!("Waiting for the running {id} to end before replacing it. To stop it: {stop}"));
            is_announced = true;
        }
        if cluster.is_overdue() {
            return Ok(false);
        }
        sleep(POLL_INTERVAL).await;
    }
}

async fn work_of(cluster: &Cluster, change: &Change) -> Result<Work, Error> {
    let Some(job) = cluster.get(&change.kind, &change.id).await? else { return Ok(Work::Over) };
    let job: Job = serde_json::from_value(job)?;
    let status = job.status.clone().unwrap_or_default();
    let mut conditions = status.conditions.iter().flatten().filter(|condition| condition.status == "True");
    if conditions.any(|condition| matches!(&*condition.type_, "Complete" | "Failed")) {
        return Ok(Work::Over);
    }
    let is_young = |pod: &Pod| pod.creation_timestamp().is_some_and(|time| time.0 + STARTING_TIME > cluster.now());
    let works = match pods_of(cluster, &job).await {
        Ok(pods) => pods.iter().any(|pod| verdict::is_at_work(pod) || verdict::is_about_to_start(pod) && is_young(pod)),
        // Without a view of its pods, any that exists may be working.
        Err(error) if error.code() == Some(403) => status.active > Some(0),
        Err(error) => return Err(error),
    };
    Ok(if works { Work::Running } else { Work::Idle { pods_succeeded: status.succeeded.unwrap_or(0) } })
}

async fn pods_of(cluster: &Cluster, job: &Job) -> Result<Vec<Pod>, Error> {
    let selector = job.spec.as_ref().and_then(|spec| Selector::try_from(spec.selector.clone()?).ok());
    let query = Query::all(ApiKind::of::<Pod>(), job.namespace().as_deref()).labels(selector.unwrap_or_default());
    let mut pods: Vec<Pod> = serde_json::from_value(cluster.list(&query).await?.into())?;
    pods.retain(|pod| pod.owner_references().iter().any(|owner| Some(&owner.uid) == job.metadata.uid.as_ref()));
    Ok(pods)
}

/// The old Job's pods go first, so that two runs of a migration never overlap.
pub async fn delete(writer: Writer<'_>, job: &Change, idle_for: Duration) -> Result<(), ApplyError> {
    let cluster = writer.cluster;
    if !wait_for_work(cluster, job, idle_for).await? {
        return Err(ApplyError::OldJobRuns);
    }
    cluster.events().progress(format!("Deleting {} to run it anew...", job.id));
    let uid = job.before.as_ref().map(|before| before.uid.clone());
    let parameters = DeleteParams::foreground().preconditions(Preconditions { uid, resource_version: None });
    match writer.send(job, Request::delete(&job.kind, &job.id, &parameters)?).await {
        Ok(_) => {}
        // It has gone, or another has taken its place.
        Err(error) if matches!(error.code(), Some(404 | 409)) => {}
        Err(error) => return Err(error.into()),
    }
    if wait_until_gone(cluster, job).await? { Ok(()) } else { Err(ApplyError::OldJobLingers) }
}
