//! Finds objects that no run record lists: by their labels, or for being workloads.

use std::{cell::Cell, sync::Arc, time::Duration};

use futures::future::join_all;
use indexmap::IndexMap;
use k8s_openapi::api::{
    apps::v1::{DaemonSet, Deployment, ReplicaSet, StatefulSet},
    batch::v1::Job,
    core::v1::{Pod, ReplicationController},
};
use serde_json::Value;

use crate::{
    cluster::{Cluster, Error, Query},
    model::{ApiKind, Kind, controller_of, group_of, has_controller, is_terminating, pod, text},
};

/// How long a custom kind, whose API may be down, gets to answer.
const CUSTOM_PATIENCE: Duration = Duration::from_secs(10);
const MOST_NAMED: usize = 8;

type Found = Vec<(Arc<ApiKind>, Value)>;

/// The objects of a namespace, or of all, that match a label selector, but for those that a controller owns.
pub async fn labelled(cluster: &Cluster, namespace: Option<&str>, selector: &str) -> Result<Found, Error> {
    let mut kinds = cluster.all_kinds().await?;
    kinds.retain(|kind| kind.namespaced && kind.watchable && !kind.known_kind().facts().derived);
    let list = async |kind: &Arc<ApiKind>| {
        let query = Query::all(kind.clone(), namespace).labels(selector);
        let mut objects = cluster.list(&if kind.is_custom() { query.optional(CUSTOM_PATIENCE) } else { query }).await?;
        objects.retain(|object| !has_controller(object));
        Ok::<_, Error>(objects)
    };
    let (mut found, mut forbidden) = (Vec::new(), Vec::new());
    for (kind, answer) in kinds.iter().zip(join_all(kinds.iter().map(list)).await) {
        match answer {
            Ok(objects) => found.extend(objects.into_iter().map(|object| (kind.clone(), object))),
            Err(error) if error.code() == Some(403) => forbidden.push((&**kind, error)),
            Err(error) if matches!(error.code(), Some(404 | 405)) => {}
            Err(error) if !kind.is_custom() => return Err(error),
            Err(error) => {
                cluster.events().warn(format!("{} cannot be listed, so they are left out: {error}", kind.plural))
            }
        }
    }
    let sees_a_workload = found.iter().any(|(kind, _)| kind.known_kind().is_workload());
    if let Some(position) = forbidden.iter().position(|(kind, _)| is_needed(kind.known_kind(), sees_a_workload)) {
        return Err(forbidden.swap_remove(position).1);
    }
    warn_of_forbidden(cluster, forbidden.into_iter().map(|(kind, _)| kind).collect());
    Ok(found)
}

/// The workloads of a namespace, or of all. One that is a part of another is judged through that.
pub async fn workloads(cluster: &Cluster, namespace: Option<&str>) -> Result<Found, Error> {
    let kinds = [
        ApiKind::of::<Deployment>(),
        ApiKind::of::<StatefulSet>(),
        ApiKind::of::<DaemonSet>(),
        ApiKind::of::<Job>(),
        ApiKind::of::<ReplicaSet>(),
        ApiKind::of::<ReplicationController>(),
        ApiKind::of::<Pod>(),
    ];
    let has_replicated_pods = Cell::new(false);
    let list = async |kind: &Arc<ApiKind>| {
        // Most pods are dropped as they come, since all those of a cluster would not fit in memory.
        let mut by_uid = IndexMap::new();
        let keep_if_whole = |object: Value| {
            if is_terminating(&object) {
                return;
            }
            let controller = controller_kind(&object);
            if controller == Some(Kind::ReplicationController) {
                has_replicated_pods.set(true);
            }
            if !controller.is_some_and(Kind::is_workload) {
                by_uid.insert(text(&object, "/metadata/uid").to_owned(), object);
            }
        };
        cluster.list_each(&Query::all(kind.clone(), namespace), keep_if_whole).await?;
        Ok::<_, Error>(without_outdated_jobs(by_uid.into_values().collect()))
    };
    let mut found = Vec::new();
    for (kind, answer) in kinds.iter().zip(join_all(kinds.iter().map(list)).await) {
        // To miss a kind would be a false pass, but the example Role leaves out this one, which few have.
        let is_dispensable = kind.known_kind() == Kind::ReplicationController && !has_replicated_pods.get();
        match answer {
            Err(error) if error.code() == Some(403) && is_dispensable => {}
            answer => found.extend(answer?.into_iter().map(|object| (kind.clone(), object))),
        }
    }
    Ok(found)
}

fn controller_kind(object: &Value) -> Option<Kind> {
    controller_of(object).map(|owner| Kind::named(group_of(text(owner, "/apiVersion")), text(owner, "/kind")))
}

/// Of a CronJob's Jobs, those that run and the last that has ended say how things stand.
fn without_outdated_jobs(objects: Vec<Value>) -> Vec<Value> {
    let is_ended_run = |job: &Value| controller_kind(job) == Some(Kind::CronJob) && pod::has_ended(job);
    let (mut ended, mut kept): (Vec<_>, Vec<_>) = objects.into_iter().partition(is_ended_run);
    // Those of one second go by their names, which end in the time that they were due.
    ended.sort_by_key(|job| ["/metadata/creationTimestamp", "/metadata/name"].map(|field| text(job, field).to_owned()));
    let cron_job_of = |job: &Value| controller_of(job).map(|owner| text(owner, "/uid").to_owned());
    let last_of_each: IndexMap<_, _> = ended.into_iter().map(|job| (cron_job_of(&job), job)).collect();
    kept.extend(last_of_each.into_values());
    kept
}

/// Passing on the strength of a ConfigMap, while blind to the Deployment beside it, would be a false pass.
fn is_needed(kind: Kind, sees_a_workload: bool) -> bool {
    match kind {
        Kind::Deployment => true,
        // Hardly anyone has these, and the example Role leaves them out.
        Kind::ReplicationController => false,
        _ => kind.is_workload() && !sees_a_workload,
    }
}

/// Kinds without a readiness would be unchecked anyway, and are not named.
fn warn_of_forbidden(cluster: &Cluster, mut kinds: Vec<&ApiKind>) {
    kinds.retain(|kind| if kind.is_custom() { kind.has_status } else { kind.known_kind().facts().awaited });
    kinds.sort_by_key(|kind| !kind.known_kind().is_workload());
    let named: Vec<_> = kinds.iter().take(MOST_NAMED).map(|kind| &*kind.plural).collect();
    let more = match kinds.len() - named.len() {
        0 => String::new(),
        count => format!(" and {count} more kinds"),
    };
    if !named.is_empty() {
        cluster.events().warn(format!("listing {}{more} is not permitted, so they are left out", named.join(", ")));
    }
}
