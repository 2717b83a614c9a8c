//! Finds the objects that `status` is asked about, when no run record lists them.

use std::sync::Arc;

use futures::future::join_all;
use serde_json::Value;

use super::{Cluster, Error, Query, Resource, client::Request, discovery::SIDE_GROUP_PATIENCE};
use crate::model::{group_of, has_controller, is_built_in};

/// Kinds that Kubernetes derives from others, labels included.
const DERIVED: [&str; 4] = ["Event", "Endpoints", "EndpointSlice", "ControllerRevision"];
const WORKLOADS: [&str; 7] =
    ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job", "Pod"];
const MOST_NAMED: usize = 8;

/// The kind that kubectl would take a word such as `deploy` for.
pub async fn kind_called(cluster: &Cluster, word: &str) -> Result<Option<Arc<Resource>>, Error> {
    const USUAL: [&str; 3] = ["v1", "apps/v1", "batch/v1"];
    cluster.discover(USUAL).await?;
    let mut usual = USUAL.into_iter().filter_map(|api_version| cluster.known_kinds(api_version)).flatten();
    match usual.find(|resource| resource.is_called(word)) {
        Some(resource) => Ok(Some(resource)),
        None => Ok(cluster.all_kinds().await?.into_iter().find(|resource| resource.is_called(word))),
    }
}

/// The objects of a namespace, or of all, that match a label selector, but for those that a controller owns.
pub async fn labelled(
    cluster: &Cluster,
    namespace: Option<&str>,
    selector: &str,
) -> Result<Vec<(Arc<Resource>, Value)>, Error> {
    let mut kinds = cluster.all_kinds().await?;
    kinds.retain(|kind| kind.namespaced && kind.watchable && !DERIVED.contains(&&*kind.kind));
    let list = async |kind: &Arc<Resource>| {
        let query = Query { labels: selector.into(), ..Query::all(kind.clone(), namespace) };
        let optional: fn(Request) -> Request = |request| request.optional(SIDE_GROUP_PATIENCE * 5);
        cluster.list(&query, if is_built_in(group_of(&kind.api_version)) { |request| request } else { optional }).await
    };
    let (mut found, mut forbidden) = (Vec::new(), Vec::new());
    for (kind, answer) in kinds.iter().zip(join_all(kinds.iter().map(list)).await) {
        let built_in = is_built_in(group_of(&kind.api_version));
        match answer {
            Ok(objects) => found.extend(
                objects.into_iter().filter(|object| !has_controller(object)).map(|object| (kind.clone(), object)),
            ),
            Err(error) if error.code() == Some(403) => forbidden.push((kind, error)),
            Err(error) if matches!(error.code(), Some(404 | 405)) => {}
            Err(error) if built_in => return Err(error),
            Err(error) => cluster.warn(format!("{} cannot be listed, so they are left out: {error}", kind.plural)),
        }
    }
    // Passing on the strength of a ConfigMap, while blind to the Deployment beside it, would be a false pass.
    let sees_a_workload = found.iter().any(|(kind, _)| is_workload(kind));
    // Hardly anyone has ReplicationControllers, and the example Role leaves them out.
    let is_needed = |kind: &Resource| match &*kind.kind {
        "Deployment" => true,
        "ReplicationController" => false,
        _ => !sees_a_workload,
    };
    if let Some((_, error)) = forbidden.iter().find(|(kind, _)| is_workload(kind) && is_needed(kind)) {
        return Err(error.clone());
    }
    forbidden.retain(|(kind, _)| has_readiness(kind));
    forbidden.sort_by_key(|(kind, _)| !is_workload(kind));
    let named: Vec<_> = forbidden.iter().take(MOST_NAMED).map(|(kind, _)| &*kind.plural).collect();
    let more = forbidden.len() - named.len();
    let more = if more > 0 { format!(" and {more} more kinds") } else { String::new() };
    if !named.is_empty() {
        cluster.warn(format!("listing {}{more} is not permitted, so they are left out", named.join(", ")));
    }
    Ok(found)
}

fn is_workload(kind: &Resource) -> bool {
    is_built_in(group_of(&kind.api_version)) && WORKLOADS.contains(&&*kind.kind)
}

/// Other kinds would be unchecked anyway.
fn has_readiness(kind: &Resource) -> bool {
    match is_built_in(group_of(&kind.api_version)) {
        true => is_workload(kind) || matches!(&*kind.kind, "PersistentVolumeClaim" | "Service"),
        false => kind.has_status,
    }
}
