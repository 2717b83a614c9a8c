//! Finds objects by their labels, when no run record lists them.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use serde_json::Value;

use crate::{
    cluster::{Cluster, Error, Query},
    model::{ApiKind, Kind, has_controller},
};

/// How long a custom kind, whose API may be down, gets to answer.
const CUSTOM_PATIENCE: Duration = Duration::from_secs(10);
const MOST_NAMED: usize = 8;

/// The objects of a namespace, or of all, that match a label selector, but for those that a controller owns.
pub async fn labelled(
    cluster: &Cluster,
    namespace: Option<&str>,
    selector: &str,
) -> Result<Vec<(Arc<ApiKind>, Value)>, Error> {
    let mut kinds = cluster.all_kinds().await?;
    kinds.retain(|kind| kind.namespaced && kind.watchable && !kind.known_kind().facts().derived);
    let list = async |kind: &Arc<ApiKind>| {
        let query = Query::all(kind.clone(), namespace).labels(selector);
        cluster.list(&if kind.is_custom() { query.optional(CUSTOM_PATIENCE) } else { query }).await
    };
    let (mut found, mut forbidden) = (Vec::new(), Vec::new());
    for (kind, answer) in kinds.iter().zip(join_all(kinds.iter().map(list)).await) {
        match answer {
            Ok(objects) => {
                let own = objects.into_iter().filter(|object| !has_controller(object));
                found.extend(own.map(|object| (kind.clone(), object)));
            }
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
