//! Reads the Secrets that a pod uses before its log is shown, so that their values can be hidden.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use futures::future::try_join_all;
use k8s_openapi::api::core::v1::{Pod, Secret};
use serde_json::Value;
use tokio::time::Instant;

use crate::{
    cluster::{Cluster, Error, Query},
    model::{ApiKind, Kind, LogSource, ObjectId, uses},
};

/// Whether a container's log can be redacted.
#[derive(Clone, PartialEq)]
pub enum Clearance {
    Given,
    PodHasGone,
    /// It was started with this Secret, whose values can no longer be learned.
    SecretHasGone(ObjectId),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Found {
    Values,
    Nothing,
    NoPermission,
}

/// When a Secret was last asked for, unless it has never been found. It stays locked while the Secret is being read.
type LastRead = tokio::sync::Mutex<Option<(Instant, Found)>>;

#[derive(Default)]
pub struct SecretReader(Mutex<Known>);

#[derive(Default)]
struct Known {
    /// The containers whose Secrets are known.
    cleared: HashSet<[String; 3]>,
    secrets: HashMap<ObjectId, Arc<LastRead>>,
}

fn container_of(log: &LogSource) -> [String; 3] {
    [&log.namespace, &log.pod, &log.container].map(String::clone)
}

impl SecretReader {
    fn known(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether what the container has written may be shown.
    pub fn has_cleared(&self, log: &LogSource) -> bool {
        self.known().cleared.contains(&container_of(log))
    }

    /// For a container that has started by `started`. It goes by the pod itself, since an operator or a webhook may have
    /// made that.
    pub async fn learn(&self, cluster: &Cluster, log: &LogSource, started: Instant) -> Result<Clearance, Error> {
        if self.has_cleared(log) {
            return Ok(Clearance::Given);
        }
        let Some(pod) = spec_of(cluster, &log.namespace, &log.pod).await? else { return Ok(Clearance::PodHasGone) };
        // Another container's may not exist yet, as when this one waits for it.
        let own = uses::of_container(&pod, &log.container);
        for used in uses::of_pod(&pod).iter().filter(|used| used.kind == Kind::Secret) {
            let id = ApiKind::of::<Secret>().id(Some(&log.namespace), &used.name);
            match self.look_up(cluster, &id, started).await? {
                Found::Nothing if !used.is_optional && own.contains(used) => return Ok(Clearance::SecretHasGone(id)),
                Found::NoPermission => {
                    cluster.events().warn("a pod's Secrets may not be read, so their values are not hidden in its log")
                }
                Found::Nothing | Found::Values => {}
            }
        }
        self.known().cleared.insert(container_of(log));
        Ok(Clearance::Given)
    }

    /// Reads those of a pod's Secrets that can be read.
    pub async fn learn_what_it_can(&self, cluster: &Cluster, namespace: &str, pod: &str) -> Result<(), Error> {
        let asked = Instant::now();
        let Some(pod) = spec_of(cluster, namespace, pod).await? else { return Ok(()) };
        let secrets = uses::of_pod(&pod).into_iter().filter(|used| used.kind == Kind::Secret);
        let ids: Vec<_> = secrets.map(|used| ApiKind::of::<Secret>().id(Some(namespace), &used.name)).collect();
        try_join_all(ids.iter().map(|id| self.look_up(cluster, id, asked))).await.map(drop)
    }

    /// `Nothing` if it has never been found. One that was read before `since` is read again, since a hook may have changed it.
    async fn look_up(&self, cluster: &Cluster, id: &ObjectId, since: Instant) -> Result<Found, Error> {
        let last_read = self.known().secrets.entry(id.clone()).or_default().clone();
        let mut last_read = last_read.lock().await;
        if last_read.is_none_or(|(at, found)| found == Found::Values && at < since) {
            let (at, found) = (Instant::now(), read(cluster, id).await?);
            if found != Found::Nothing {
                *last_read = Some((at, found));
            }
        }
        Ok(last_read.map_or(Found::Nothing, |(_, found)| found))
    }
}

async fn spec_of(cluster: &Cluster, namespace: &str, pod: &str) -> Result<Option<Value>, Error> {
    let mut pods = cluster.list(&Query::all(ApiKind::of::<Pod>(), Some(namespace)).named(pod)).await?;
    Ok(pods.first_mut().map(|pod| pod["spec"].take()))
}

pub fn warn_of_gone(cluster: &Cluster, log: &LogSource, secret: &ObjectId) {
    let pod = &log.pod;
    cluster
        .events()
        .warn(format!("the log of pod/{pod} is left out: {secret} has gone, so its values cannot be hidden"));
}

pub async fn read(cluster: &Cluster, id: &ObjectId) -> Result<Found, Error> {
    match cluster.get(&ApiKind::of::<Secret>(), id).await {
        Ok(Some(secret)) => {
            cluster.events().saw(&secret);
            Ok(Found::Values)
        }
        Ok(None) => Ok(Found::Nothing),
        Err(error) if error.code() == Some(403) => Ok(Found::NoPermission),
        Err(error) => Err(error),
    }
}
