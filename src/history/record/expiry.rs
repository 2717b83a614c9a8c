//! Deletes run records that are too old or too many.

use std::{cmp::Reverse, collections::HashSet};

use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::Value;

use super::{
    format::{UPDATED, name_of},
    store::delete,
};
use crate::{
    cluster::{Cluster, Query},
    history::PATIENCE,
    model::{ApiKind, RunId, run_id::RECORD_LABEL, text},
};

pub(super) const KEPT_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);
/// With the current run's.
const MOST_KEPT: usize = 200;

/// A record, or a part of one.
struct Stored<'a> {
    name: &'a str,
    version: &'a str,
    record: &'a str,
    updated: Timestamp,
}

impl<'a> Stored<'a> {
    fn read(config_map: &'a Value) -> Option<Self> {
        let metadata = &config_map["metadata"];
        Some(Self {
            name: text(metadata, "/name"),
            version: text(metadata, "/resourceVersion"),
            record: metadata["labels"][RECORD_LABEL].as_str()?,
            updated: metadata["annotations"][UPDATED].as_str()?.parse().ok()?,
        })
    }
}

/// The metadata of a namespace's records. Empty if they cannot be listed.
pub async fn list_records(cluster: &Cluster, namespace: &str) -> Vec<Value> {
    let query = Query::all(ApiKind::of::<ConfigMap>(), Some(namespace)).labels(RECORD_LABEL);
    // The cache spares the server reading every ConfigMap. Each deletion checks the version.
    cluster.list_cached(&query.metadata_only().optional(PATIENCE)).await.unwrap_or_else(|error| {
        if error.code() != Some(403) {
            cluster.events().warn(format!("what earlier runs left unproven is not known: {error}"));
        }
        Vec::new()
    })
}

/// Spares the current run's. A failure only leaves them for the next deploy.
pub async fn remove_old_records(cluster: &Cluster, namespace: &str, records: &[Value], current: &RunId) {
    let own = name_of(current);
    let stored: Vec<_> = records.iter().filter_map(Stored::read).filter(|stored| stored.record != own).collect();
    let doomed = expired(&stored, cluster.now());
    join_all(doomed.iter().map(|stored| delete(cluster, namespace, stored.name, Some(stored.version)))).await;
}

fn expired<'a>(all: &'a [Stored<'a>], now: Timestamp) -> Vec<&'a Stored<'a>> {
    let is_old = |stored: &Stored| now.duration_since(stored.updated) >= KEPT_FOR;
    let mut records: Vec<_> = all.iter().filter(|stored| stored.name == stored.record && !is_old(stored)).collect();
    records.sort_by_key(|record| Reverse(record.updated));
    let surplus: HashSet<_> = records.iter().skip(MOST_KEPT - 1).map(|record| record.name).collect();
    all.iter().filter(|stored| is_old(stored) || surplus.contains(stored.record)).collect()
}
