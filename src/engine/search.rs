//! Finds objects that no run record lists: by their labels, or for being workloads.

use std::{collections::HashSet, sync::Arc, time::Duration};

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
    model::{ApiKind, Kind, controller_of, group_of, has_controller, is_terminating, text},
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
        Ok(objects)
    };
    combine(cluster, &kinds, join_all(kinds.iter().map(list)).await)
}

/// The workloads of a namespace, or of all. One that is a part of another is judged through that, and of a CronJob's
/// Jobs only the latest says how things stand.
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
    let list = async |kind: &Arc<ApiKind>| {
        // Most pods are dropped as they come, since all those of a cluster would not fit in memory.
        let mut by_uid = IndexMap::new();
        let keep_if_whole = |object: Value| {
            if !is_terminating(&object) && !controller_kind(&object).is_some_and(Kind::is_workload) {
                by_uid.insert(text(&object, "/metadata/uid").to_owned(), object);
            }
        };
        cluster.list_each(&Query::all(kind.clone(), namespace), keep_if_whole).await?;
        Ok(without_earlier_jobs(by_uid.into_values().collect()))
    };
    combine(cluster, &kinds, join_all(kinds.iter().map(list)).await)
}

fn controller_kind(object: &Value) -> Option<Kind> {
    controller_of(object).map(|owner| Kind::named(group_of(text(owner, "/apiVersion")), text(owner, "/kind")))
}

fn without_earlier_jobs(mut objects: Vec<Value>) -> Vec<Value> {
    let cron_job_of = |job: &Value| {
        let owner = controller_of(job).filter(|_| controller_kind(job) == Some(Kind::CronJob))?;
        Some(text(owner, "/uid").to_owned())
    };
    // Those of one second go by their names, which end in the time that they were due.
    let mut newest_first: Vec<_> = objects.iter().collect();
    newest_first
        .sort_by_key(|job| std::cmp::Reverse((text(job, "/metadata/creationTimestamp"), text(job, "/metadata/name"))));
    let mut seen = HashSet::new();
    let earlier =
        newest_first.into_iter().filter(|job| cron_job_of(job).is_some_and(|cron_job| !seen.insert(cron_job)));
    let earlier: HashSet<_> = earlier.map(|job| text(job, "/metadata/uid").to_owned()).collect();
    objects.retain(|object| !earlier.contains(text(object, "/metadata/uid")));
    objects
}

/// Puts the lists of these kinds together, and decides whether the search can do without those that have failed.
fn combine(cluster: &Cluster, kinds: &[Arc<ApiKind>], answers: Vec<Result<Vec<Value>, Error>>) -> Result<Found, Error> {
    let (mut found, mut forbidden) = (Vec::new(), Vec::new());
    for (kind, answer) in kinds.iter().zip(answers) {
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
