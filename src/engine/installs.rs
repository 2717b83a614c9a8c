//! Tells an install from an upgrade.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    cluster::{Cluster, Error},
    history::{Record, RecordError},
    model::{ObjectId, RunId, run_id},
    plan::{Past, Placed},
};

/// An install is unfinished only if the record of the run that last applied each object says so. `namespace` holds those.
pub async fn past(cluster: &Cluster, placed: &[Placed], namespace: &str) -> Result<Past, Error> {
    let namespaced = placed.iter().filter(|object| object.id.namespace.is_some());
    let wanted: Vec<_> = namespaced.map(|object| (&object.kind, &object.id)).collect();
    let mut by_run: BTreeMap<String, Vec<ObjectId>> = BTreeMap::new();
    let found = |position: usize, object: Value| {
        if object["metadata"]["deletionTimestamp"].is_null() {
            let run = object["metadata"]["labels"][run_id::LABEL].as_str().unwrap_or_default();
            by_run.entry(run.into()).or_default().push(wanted[position].1.clone());
        }
    };
    cluster.read_each(&wanted, found).await?;

    for (run, ids) in &by_run {
        let Ok(run) = run.parse::<RunId>() else { return Ok(Past::Installed) };
        match Record::read(cluster, namespace, &run).await {
            Ok(record) if record.is_installing(ids) => {}
            Err(RecordError::Cluster(error)) if error.code() != Some(403) => return Err(error),
            Ok(_) | Err(_) => return Ok(Past::Installed),
        }
    }
    Ok(if by_run.is_empty() {
        Past::Nothing
    } else {
        Past::UnfinishedInstall(by_run.into_values().flatten().collect())
    })
}
