//! Replaces a Job, or a Pod that is meant to finish, without cutting its work short.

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
    notice::Notice,
    writer::{Writer, wait_until_gone},
};
use crate::{
    cluster::{Cluster, Error, Query, Request},
    model::{ApiKind, Kind, ObjectId, Reason, has_condition, pod::has_ended},
    plan::Change,
    verdict,
};

pub const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// A Job that is between two pods runs nothing for a moment too.
pub const IDLE_FOR: Duration = Duration::from_secs(5);
/// A pod that is still being set up after this long is taken to be stuck, as on a volume that is missing.
const STARTING_TIME: Duration = Duration::from_secs(60);

/// The Job or Pod that a change takes the place of.
pub struct OldJob {
    pub id: ObjectId,
    pub uid: String,
}

impl OldJob {
    pub fn of(change: &Change) -> Self {
        Self { id: change.id.clone(), uid: change.before.as_ref().map(|before| before.uid.clone()).unwrap_or_default() }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    Running,
    /// None runs at this moment.
    Idle {
        pods_succeeded: i32,
    },
    Over {
        has_completed: bool,
    },
}

/// Waits until the Job or Pod has ended, has run none of its own work for `idle_for`, or is still running at the
/// deadline. Once it has been seen to work, it has to be idle for `IDLE_FOR`.
pub async fn wait_for_work(
    cluster: &Cluster,
    kind: &ApiKind,
    id: &ObjectId,
    mut idle_for: Duration,
) -> Result<Work, Error> {
    let (mut idle_since, mut notice) = (Instant::now(), Notice::at_once());
    let mut last_succeeded = None;
    loop {
        let work = work_of(cluster, kind, id).await?;
        let works = match work {
            Work::Over { .. } => return Ok(work),
            Work::Running => true,
            // A short pod may never be seen running.
            Work::Idle { pods_succeeded } => {
                last_succeeded.replace(pods_succeeded).is_some_and(|last| pods_succeeded > last)
            }
        };
        if works {
            idle_since = Instant::now();
            idle_for = IDLE_FOR;
            let stop = id.kubectl("delete");
            let line = format!("Waiting for the running {id} to end before replacing it. To stop it: {stop}");
            notice.give(cluster, line);
        } else if idle_since.elapsed() >= idle_for {
            return Ok(work);
        }
        if cluster.is_overdue() {
            return Ok(Work::Running);
        }
        sleep(POLL_INTERVAL).await;
    }
}

/// Whether it runs none of its own work for a while. False at the first sign of any.
pub async fn stays_idle(cluster: &Cluster, kind: &ApiKind, id: &ObjectId) -> Result<bool, Error> {
    let began = Instant::now();
    let first = work_of(cluster, kind, id).await?;
    if !matches!(first, Work::Idle { .. }) {
        return Ok(false);
    }
    while began.elapsed() < IDLE_FOR {
        sleep(POLL_INTERVAL).await;
        if cluster.is_overdue() || work_of(cluster, kind, id).await? != first {
            return Ok(false);
        }
    }
    Ok(true)
}

async fn work_of(cluster: &Cluster, kind: &ApiKind, id: &ObjectId) -> Result<Work, Error> {
    let object = cluster.get(kind, id).await?.unwrap_or_default();
    if object.is_null() || has_ended(&object) {
        return Ok(Work::Over { has_completed: has_condition(&object, "Complete") });
    }
    let is_young = |pod: &Pod| pod.creation_timestamp().is_some_and(|time| time.0 + STARTING_TIME > cluster.now());
    let works = |pod: &Pod| verdict::is_at_work(pod) || verdict::is_about_to_start(pod) && is_young(pod);
    if id.is(Kind::Pod) {
        let pod = serde_json::from_value(object)?;
        return Ok(if works(&pod) { Work::Running } else { Work::Idle { pods_succeeded: 0 } });
    }
    let job: Job = serde_json::from_value(object)?;
    let status = job.status.clone().unwrap_or_default();
    let works = match pods_of(cluster, &job).await {
        Ok(pods) => pods.iter().any(works),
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
pub async fn delete(writer: Writer<'_>, change: &Change, old: &OldJob, idle_for: Duration) -> Result<(), ApplyError> {
    let cluster = writer.cluster;
    let is_unchanged = change.before.as_ref().is_some_and(|before| before.is_up_to_date);
    match wait_for_work(cluster, &change.kind, &old.id, idle_for).await? {
        Work::Running => return Err(ApplyError::OldJobRuns),
        // One of another name is in the way only while it may still run.
        Work::Over { .. } if old.id != change.id => return Ok(()),
        // An ordinary Job that only seemed to be stuck has done its work, and must not do it twice.
        Work::Over { has_completed: true } if is_unchanged && !change.slot.is_hook => return Ok(()),
        Work::Over { .. } | Work::Idle { .. } => {}
    }
    cluster.events().progress(format!("Deleting {} to run it anew...", old.id));
    let preconditions =
        Preconditions { uid: Some(old.uid.clone()).filter(|uid| !uid.is_empty()), resource_version: None };
    let parameters = DeleteParams::foreground().preconditions(preconditions);
    match writer.send(change, Request::delete(&change.kind, &old.id, &parameters)?).await {
        Ok(_) => {}
        // It has gone, or another has taken its place.
        Err(error) if matches!(error.code(), Some(404 | 409)) => {}
        Err(error) => return Err(error.into()),
    }
    if wait_until_gone(cluster, &change.kind, &old.id, &old.uid).await? {
        Ok(())
    } else {
        Err(ApplyError::OldJobLingers)
    }
}

/// Asks the server, which checks the permission before it looks for the object.
pub async fn may_delete(cluster: &Cluster, change: &Change) -> Result<bool, Error> {
    let request = Request::delete(&change.kind, &change.id, &DeleteParams::background().dry_run())?;
    match cluster.send(request).await {
        Err(error) if error.is(Reason::MissingPermission) => Ok(false),
        Ok(_) | Err(Error::Rejected(_)) => Ok(true),
        Err(error) => Err(error),
    }
}
