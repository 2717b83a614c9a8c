//! Reads the Secrets that a pod uses before its log is shown, so that their values can be hidden.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use k8s_openapi::api::core::v1::{Pod, Secret};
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
    /// What came of the last try for each container.
    clearances: HashMap<[String; 3], Clearance>,
    secrets: HashMap<ObjectId, Arc<LastRead>>,
}

fn container_of(log: &LogSource) -> [String; 3] {
    [&log.namespace, &log.pod, &log.container].map(String::clone)
}

impl SecretReader {
    fn known(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Nothing until all that can be learned for the container has been.
    pub fn clearance(&self, log: &LogSource) -> Option<Clearance> {
        self.known().clearances.get(&container_of(log)).cloned()
    }

    pub fn forget_unless_given(&self, log: &LogSource) {
        if self.clearance(log) != Some(Clearance::Given) {
            self.known().clearances.remove(&container_of(log));
        }
    }

    /// For a container that has started by `started`. It goes by the pod itself, since an operator or a webhook may have
    /// made that.
    pub async fn learn(&self, cluster: &Cluster, log: &LogSource, started: Instant) -> Result<Clearance, Error> {
        if self.clearance(log) == Some(Clearance::Given) {
            return Ok(Clearance::Given);
        }
        let clearance = self.read_all(cluster, log, started).await?;
        self.known().clearances.insert(container_of(log), clearance.clone());
        Ok(clearance)
    }

    async fn read_all(&self, cluster: &Cluster, log: &LogSource, started: Instant) -> Result<Clearance, Error> {
        let pods = cluster.list(&Query::all(ApiKind::of::<Pod>(), Some(&log.namespace)).named(&log.pod)).await?;
        let Some(pod) = pods.first().map(|pod| &pod["spec"]) else { return Ok(Clearance::PodHasGone) };
        // Another container's may not exist yet, as when this one waits for it.
        let own = uses::of_container(pod, &log.container);
        let mut clearance = Clearance::Given;
        for used in uses::of_pod(pod).iter().filter(|used| used.kind == Kind::Secret) {
            let id = ApiKind::of::<Secret>().id(Some(&log.namespace), &used.name);
            match self.look_up(cluster, &id, started).await? {
                Found::Nothing if !used.is_optional && own.contains(used) => clearance = Clearance::SecretHasGone(id),
                Found::NoPermission => {
                    cluster.events().warn("a pod's Secrets may not be read, so their values are not hidden in its log")
                }
                Found::Nothing | Found::Values => {}
            }
        }
        Ok(clearance)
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
