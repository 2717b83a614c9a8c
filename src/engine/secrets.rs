//! Reads the Secrets that a pod uses before its log is shown, so that their values can be hidden.

use std::collections::{HashMap, HashSet};

use k8s_openapi::api::core::v1::{Pod, Secret};
use tokio::{sync::Mutex, time::Instant};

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

#[derive(Default)]
pub struct SecretReader {
    /// The containers whose Secrets are known.
    cleared: Mutex<HashSet<(String, String, String)>>,
    /// When each Secret that exists was last asked for. It stays locked while one is being read.
    asked: Mutex<HashMap<ObjectId, (Instant, Found)>>,
}

impl SecretReader {
    /// For a container that has started by `started`. It goes by the pod itself, since an operator or a webhook may have
    /// made that.
    pub async fn learn(&self, cluster: &Cluster, log: &LogSource, started: Instant) -> Result<Clearance, Error> {
        let container = (log.namespace.clone(), log.pod.clone(), log.container.clone());
        if self.cleared.lock().await.contains(&container) {
            return Ok(Clearance::Given);
        }
        let pods = cluster.list(&Query::all(ApiKind::of::<Pod>(), Some(&log.namespace)).named(&log.pod)).await?;
        let Some(pod) = pods.first().map(|pod| &pod["spec"]) else { return Ok(Clearance::PodHasGone) };
        // Another container's may not exist yet, as when this one waits for it.
        let own = uses::of_container(pod, &log.container);
        for used in uses::of_pod(pod).iter().filter(|used| used.kind == Kind::Secret) {
            let id = ApiKind::of::<Secret>().id(Some(&log.namespace), &used.name);
            if !self.knows(cluster, &id, started).await? && !used.is_optional && own.contains(used) {
                return Ok(Clearance::SecretHasGone(id));
            }
        }
        self.cleared.lock().await.insert(container);
        Ok(Clearance::Given)
    }

    /// False if it has never been found. One that was read before `since` is read again, since a hook may have changed it.
    async fn knows(&self, cluster: &Cluster, id: &ObjectId, since: Instant) -> Result<bool, Error> {
        let mut asked = self.asked.lock().await;
        if asked.get(id).is_none_or(|(at, found)| *found == Found::Values && *at < since) {
            let (at, found) = (Instant::now(), read(cluster, id).await?);
            if found == Found::NoPermission {
                cluster.events().warn("a pod's Secrets may not be read, so their values are not hidden in its log");
            }
            if found != Found::Nothing {
                asked.insert(id.clone(), (at, found));
            }
        }
        Ok(asked.contains_key(id))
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
