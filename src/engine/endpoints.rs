//! Waits until no Service leads to a pod that the run has replaced, so that a check cannot reach the old version.
//!
//! It does not wait for the pods to be gone, since a worker may be given an hour to finish.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use k8s_openapi::api::{core::v1::Pod, discovery::v1::EndpointSlice};
use serde_json::Value;
use tokio::time::sleep;

use super::{error::EngineError, notice::Notice, roster::Roster};
use crate::{
    cluster::{Cluster, Error, Query},
    model::{ApiKind, ObjectId, Pods, is_terminating, items, text},
};

const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// kube-proxy takes up to a second to act on a change, and no object shows when it has.
const PROPAGATION: Duration = Duration::from_secs(2);

pub async fn wait_for_old_pods_to_leave(cluster: &Cluster, roster: &Roster) -> Result<(), EngineError> {
    let may_roll = |id: &&ObjectId| id.known_kind().facts().pods == Pods::Rolled || id.is_custom();
    let mut workloads: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for id in roster.run.trackers().iter().map(|tracker| &tracker.id).filter(may_roll) {
        id.namespace.iter().for_each(|namespace| workloads.entry(namespace).or_default().push(&id.name));
    }
    for (namespace, names) in &workloads {
        let mut notice = Notice::at_once();
        while let Some(pod) = leaving_pod(cluster, namespace, names).await? {
            if cluster.is_overdue() {
                return Err(EngineError::AwaitEndpoints(pod));
            }
            notice.give(cluster, format!("Waiting for the replaced pod {pod} to leave its Service..."));
            sleep(POLL_INTERVAL).await;
        }
    }
    if !workloads.is_empty() {
        sleep(PROPAGATION).await;
    }
    Ok(())
}

/// The name of a pod of these workloads that still gets traffic, though it is being deleted or has gone.
async fn leaving_pod(cluster: &Cluster, namespace: &str, workloads: &[&str]) -> Result<Option<String>, Error> {
    let slices = match cluster.list(&Query::all(ApiKind::of::<EndpointSlice>(), Some(namespace))).await {
        // A pod usually leaves its Services within the pause that follows.
        Err(error) if error.code() == Some(403) => return Ok(None),
        slices => slices?,
    };
    let is_of_run = |pod: &&Value| {
        let is_named_after =
            |workload: &&str| text(pod, "/name").strip_prefix(workload).is_some_and(|rest| rest.starts_with('-'));
        pod["kind"] == "Pod" && workloads.iter().any(is_named_after)
    };
    let endpoints = slices.iter().flat_map(|slice| items(slice, "/endpoints"));
    let ready = endpoints.filter(|endpoint| endpoint["conditions"]["ready"] != false);
    let targets: Vec<_> = ready.map(|endpoint| &endpoint["targetRef"]).filter(is_of_run).collect();
    if targets.is_empty() {
        return Ok(None);
    }

    let pods = cluster.list(&Query::all(ApiKind::of::<Pod>(), Some(namespace)).metadata_only()).await?;
    let staying = pods.iter().filter(|pod| !is_terminating(pod));
    let staying: HashSet<_> = staying.map(|pod| text(pod, "/metadata/name")).collect();
    Ok(targets.into_iter().map(|pod| text(pod, "/name")).find(|name| !staying.contains(name)).map(Into::into))
}
