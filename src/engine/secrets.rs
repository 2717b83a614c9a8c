//! Reads the Secrets that a pod uses before its log or other words of its own are shown, so that their values can be hidden.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use k8s_openapi::api::core::v1::{Pod, Secret};
use serde_json::Value;
use tokio::time::{Instant, timeout};

use crate::{
    cluster::{Cluster, Error, Query},
    model::{ApiKind, Kind, LogSource, ObjectId, text, uses},
};

/// It outlasts the time for which a restarted server refuses valid users. The requests are optional, so that their faults
/// are not taken for an outage, which would change a verdict.
const PATIENCE: Duration = Duration::from_secs(12);
const NOT_HIDDEN: &str = "what a pod says may show the values of its Secrets, for lack of permission to get secrets";

/// Whether what a container says can be redacted.
#[derive(Clone, PartialEq)]
pub enum Clearance {
    Given,
    PodHasGone,
    /// It was started with this Secret, whose values can no longer be learned.
    SecretHasGone(ObjectId),
}

#[derive(Clone, Copy, PartialEq)]
enum Found {
    Values,
    Nothing,
    NoPermission,
}

/// When a Secret was last asked for, and what is known of it since. It stays locked while the Secret is being read.
type LastRead = tokio::sync::Mutex<Option<(Instant, Found)>>;

/// A pod's UID, a container's name, and which run of it. Each run gets the values that its Secrets have by then.
type Start = (String, String, i32);

#[derive(Default)]
pub struct SecretReader {
    /// Whether the pods come from a file, so that there are no Secrets to read.
    is_of_dump: bool,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    clearances: HashMap<Start, Clearance>,
    secrets: HashMap<ObjectId, Arc<LastRead>>,
}

fn start_of(log: &LogSource) -> Start {
    (log.pod_uid.clone(), log.container.clone(), log.instance)
}

impl SecretReader {
    pub fn of_dump() -> Self {
        Self { is_of_dump: true, ..Self::default() }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Nothing until all that can be learned for this run of the container has been.
    pub fn clearance(&self, log: &LogSource) -> Option<Clearance> {
        if self.is_of_dump { Some(Clearance::Given) } else { self.known().clearances.get(&start_of(log)).cloned() }
    }

    /// For a container that has started by `started`. Nothing, after a warning, if the cluster does not answer.
    pub async fn learn(&self, cluster: &Cluster, log: &LogSource, started: Instant) -> Option<Clearance> {
        if self.clearance(log) == Some(Clearance::Given) {
            return Some(Clearance::Given);
        }
        let in_time = timeout(PATIENCE, self.read_all(cluster, log, started)).await;
        match in_time.unwrap_or_else(|_| Err(Error::Transport("no answer in time".into()))) {
            Ok(clearance) => self.note(log, clearance),
            Err(error) => {
                cluster.events().warn(format!("what a pod says is withheld until its Secrets are read: {error}"))
            }
        }
        self.clearance(log)
    }

    /// Values that have been learned stay known, even if a read beside that one finds the pod gone.
    fn note(&self, log: &LogSource, clearance: Clearance) {
        let mut known = self.known();
        if known.clearances.get(&start_of(log)) != Some(&Clearance::Given) {
            known.clearances.insert(start_of(log), clearance);
        }
    }

    /// It goes by the pod itself, since an operator or a webhook may have made that.
    async fn read_all(&self, cluster: &Cluster, log: &LogSource, started: Instant) -> Result<Clearance, Error> {
        let by_name = Query::all(ApiKind::of::<Pod>(), Some(&log.namespace)).named(&log.pod);
        let pods = cluster.list(&by_name.optional(PATIENCE)).await?;
        let Some(pod) = pods.iter().find(|pod| text(pod, "/metadata/uid") == log.pod_uid) else {
            return Ok(Clearance::PodHasGone);
        };
        // Another container's may not exist yet, as when this one waits for it.
        let own = uses::of_container(&pod["spec"], &log.container);
        let mut clearance = Clearance::Given;
        for used in uses::of_pod(&pod["spec"]).iter().filter(|used| used.kind == Kind::Secret) {
            let id = ApiKind::of::<Secret>().id(Some(&log.namespace), &used.name);
            match self.look_up(cluster, &id, started).await? {
                Found::Nothing if !used.is_optional && own.contains(used) => clearance = Clearance::SecretHasGone(id),
                Found::NoPermission => cluster.events().warn(NOT_HIDDEN),
                Found::Nothing | Found::Values => {}
            }
        }
        Ok(clearance)
    }

    /// `Nothing` if it has never been found. One that was read before `since` is read again, since a hook may have changed it.
    async fn look_up(&self, cluster: &Cluster, id: &ObjectId, since: Instant) -> Result<Found, Error> {
        let last_read = self.known().secrets.entry(id.clone()).or_default().clone();
        let mut last_read = last_read.lock().await;
        let earlier = match *last_read {
            Some((at, found)) if at >= since || found == Found::NoPermission => return Ok(found),
            Some((_, found)) => found,
            None => Found::Nothing,
        };
        let at = Instant::now();
        let answer = cluster.get_within(&ApiKind::of::<Secret>(), id, PATIENCE).await;
        let found = match take_in(cluster, answer)? {
            Found::Nothing => earlier,
            found => found,
        };
        *last_read = Some((at, found));
        Ok(found)
    }
}

pub fn warn_of_gone(cluster: &Cluster, log: &LogSource, secret: &ObjectId) {
    let pod = &log.pod;
    cluster
        .events()
        .warn(format!("the log of pod/{pod} is left out: {secret} has gone, so its values cannot be hidden"));
}

/// Reads a Secret that no output may show, whichever pod uses it.
pub async fn read(cluster: &Cluster, id: &ObjectId) -> Result<(), Error> {
    take_in(cluster, cluster.get(&ApiKind::of::<Secret>(), id).await).map(drop)
}

fn take_in(cluster: &Cluster, answer: Result<Option<Value>, Error>) -> Result<Found, Error> {
    match answer {
        Ok(Some(secret)) => {
            cluster.events().saw(&secret);
            Ok(Found::Values)
        }
        Ok(None) => Ok(Found::Nothing),
        Err(error) if error.code() == Some(403) => Ok(Found::NoPermission),
        Err(error) => Err(error),
    }
}
