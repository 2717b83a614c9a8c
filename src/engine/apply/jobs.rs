//! Replaces a Job without cutting its work short.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{Batch, Item};
use crate::{
    cluster::{Cluster, Error, Query, Request},
    model::{ApiKind, items, text},
    verdict,
};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// A Job that is between two pods runs nothing for a moment too.
pub const IDLE_FOR: Duration = Duration::from_secs(5);
/// A pod that is still being set up after this long is taken to be stuck, as on a volume that is missing.
const STARTING_TIME: Duration = Duration::from_secs(60);

enum Activity {
    Working,
    /// No work runs at this moment. Holds how many of its pods have succeeded.
    Idle(i64),
    Over,
}

/// Waits until the Job has ended, or has run none of its own work for `idle_for`. False if the deadline came first.
pub async fn wait_for_work(cluster: &Cluster, item: &Item, mut idle_for: Duration) -> Result<bool, Error> {
    let (mut idle_since, mut announced) = (Instant::now(), false);
    let mut last_succeeded = None;
    loop {
        let works = match activity(cluster, item).await? {
            Activity::Over => return Ok(true),
            Activity::Working => true,
            // A short pod may never be seen running.
            Activity::Idle(succeeded) => last_succeeded.replace(succeeded).is_some_and(|last| succeeded > last),
        };
        if works {
            (idle_since, idle_for) = (Instant::now(), IDLE_FOR);
        } else if idle_since.elapsed() >= idle_for {
            return Ok(true);
        }
        if works && !std::mem::replace(&mut announced, true) {
            let (id, stop) = (&item.id, item.id.kubectl("delete"));
            cluster
                .events()
                .progress(format!("Waiting for the running {id} to end before replacing it. To stop it: {stop}"));
        }
        if Instant::now() >= cluster.deadline {
            return Ok(false);
        }
        sleep(POLL_INTERVAL).await;
    }
}

async fn activity(cluster: &Cluster, item: &Item) -> Result<Activity, Error> {
    let Some(job) = cluster.get(&item.resource, &item.id).await? else { return Ok(Activity::Over) };
    let ends_it =
        |condition: &Value| matches!(text(condition, "/type"), "Complete" | "Failed") && condition["status"] == "True";
    if items(&job, "/status/conditions").iter().any(ends_it) {
        return Ok(Activity::Over);
    }
    let selector = job["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten();
    let labels: Vec<_> = selector.map(|(key, value)| format!("{key}={}", text(value, ""))).collect();
    let query = Query::all(ApiKind::of::<Pod>(), item.id.namespace.as_deref()).labels(labels.join(","));
    let is_its_own = |pod: &Value| {
        items(pod, "/metadata/ownerReferences").iter().any(|owner| owner["uid"] == job["metadata"]["uid"])
    };
    let working = match cluster.list(&query).await {
        // Without a view of its pods, any that exists may be working.
        Err(error) if error.code() == Some(403) => job["status"]["active"].as_i64() > Some(0),
        listed => {
            let pods: Vec<Pod> = serde_json::from_value(listed?.into_iter().filter(is_its_own).collect())?;
            let is_young =
                |pod: &Pod| pod.creation_timestamp().is_some_and(|time| time.0 + STARTING_TIME > cluster.now());
            pods.iter().any(|pod| verdict::is_at_work(pod) || verdict::is_about_to_start(pod) && is_young(pod))
        }
    };
    Ok(if working { Activity::Working } else { Activity::Idle(job["status"]["succeeded"].as_i64().unwrap_or(0)) })
}

/// The old Job's pods go first, so that two runs of a migration never overlap.
pub async fn delete(batch: Batch<'_>, item: &Item, idle_for: Duration) -> Result<(), Error> {
    let cluster = batch.cluster;
    if !wait_for_work(cluster, item, idle_for).await? {
        return Err(Error::Transport("the old Job was still running at the deadline, and was left alone".into()));
    }
    cluster.events().progress(format!("Deleting {} to run it anew...", item.id));
    let uid = item.live.as_ref().map(|live| live.uid.clone());
    let options =
        kube::api::DeleteParams::foreground().preconditions(kube::api::Preconditions { uid, resource_version: None });
    match batch.send(item, Request::delete(&item.resource, &item.id, &options)?).await {
        Err(error) if !matches!(error.code(), Some(404 | 409)) => Err(error),
        _ if item.wait_until_gone(cluster).await? => Ok(()),
        _ => Err(Error::Transport("the old Job was still being deleted at the deadline".into())),
    }
}
