//! Reads the Secrets that a pod uses before its log is shown, so that their values can be hidden.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{Pod, Secret};

use crate::{
    cluster::{Cluster, Error, Query},
    model::{ApiKind, Kind, LogSource, uses},
};

/// It goes by the pod itself, since an operator or a webhook may have made that.
pub async fn learn_those_of_pod(cluster: &Cluster, log: &LogSource) -> Result<(), Error> {
    let pods = cluster.list(&Query::all(ApiKind::of::<Pod>(), Some(&log.namespace)).named(&log.pod)).await?;
    let secrets = pods.iter().flat_map(|pod| uses::of_pod(&pod["spec"])).filter(|used| used.kind == Kind::Secret);
    let names: BTreeSet<_> = secrets.map(|used| used.name).collect();
    for name in names {
        learn(cluster, Some(&log.namespace), &name).await?;
    }
    Ok(())
}

/// Passes over one that may not be read.
pub async fn learn(cluster: &Cluster, namespace: Option<&str>, name: &str) -> Result<(), Error> {
    let kind = ApiKind::of::<Secret>();
    match cluster.get(&kind, &kind.id(namespace, name)).await {
        Err(error) if error.code() == Some(403) => Ok(()),
        secret => secret.map(|secret| secret.iter().for_each(|secret| cluster.events().saw(secret))),
    }
}
