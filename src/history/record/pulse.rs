//! Tells a deploy that is between two steps from one that was killed.

use std::{convert::Infallible, time::Duration};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::Patch;
use serde_json::json;
use tokio::time::sleep;

use super::{
    format::{UPDATED, Underway, name_of},
    store::Record,
};
use crate::{
    cluster::{Cluster, Mode, Request},
    history::PATIENCE,
    model::{ApiKind, RunId},
};

const INTERVAL: Duration = Duration::from_secs(10);
const LONGEST_SILENCE: Duration = Duration::from_secs(35);

/// Renews the record's time of update, for as long as this is awaited.
pub async fn keep_pulse(cluster: &Cluster, namespace: &str, run: &RunId) -> Infallible {
    let kind = ApiKind::of::<ConfigMap>();
    let id = kind.id(Some(namespace), &name_of(run));
    loop {
        sleep(INTERVAL).await;
        let patch = Patch::Merge(json!({"metadata": {"annotations": {UPDATED: cluster.now()}}}));
        if let Ok(request) = Request::patch(&kind, &id, &patch, Mode::Real) {
            let _ = cluster.send(request.metadata_only().optional(PATIENCE)).await;
        }
    }
}

impl Record {
    fn has_pulse(&self, now: Timestamp) -> bool {
        self.updated > now - LONGEST_SILENCE
    }

    /// Whether its deploy has releases, and is still applying.
    pub fn is_helm_working(&self, now: Timestamp) -> bool {
        self.notes.underway == Some(Underway::Working) && self.has_pulse(now)
    }

    /// The number of the step that the deploy has yet to apply, unless it has given that up or fallen silent.
    pub fn next_step(&self, now: Timestamp) -> Option<usize> {
        let to_come = self.entries.iter().filter(|entry| entry.applied.is_none() && !entry.abandoned);
        to_come.filter_map(|entry| entry.step).min().filter(|_| self.has_pulse(now))
    }
}
