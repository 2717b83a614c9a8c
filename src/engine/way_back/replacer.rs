//! Replaces the pods that restoring their workload does not mend.
//!
//! One that does not serve is deleted at once. Those that do are replaced only when the rest is stable, and so that
//! their workload goes on serving.

use std::{
    collections::{HashMap, HashSet},
    convert::Infallible,
    future::pending,
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DeleteParams, Preconditions};
use serde_json::Value;
use tokio::time::sleep;

use super::bad_pods::{BadPod, Look, PodSearch};
use crate::{
    cluster::{Cluster, Error, Mode, Request},
    engine::{
        error::EngineError,
        roster::{Member, Roster},
    },
    model::{ApiKind, Applied, Event, Kind, ObjectId, Pods, Remedy, Unrestored, app::BadConfig, has_controller},
};

pub(super) const BETWEEN_LOOKS: Duration = Duration::from_millis(500);

pub struct Replacer<'a> {
    cluster: &'a Cluster,
    search: PodSearch<'a>,
    /// The workloads that replace the failed release's pods by themselves, since their template has changed back.
    rolling_back: HashSet<ObjectId>,
    restarted: HashSet<ObjectId>,
    /// The UIDs of the pods that it has tried to delete, with the error if that failed.
    tried: HashMap<String, Option<String>>,
}

impl<'a> Replacer<'a> {
    /// For a roster whose objects have just been restored. `since` is when that which is undone began.
    pub async fn start(cluster: &'a Cluster, bad_configs: &'a [BadConfig], since: Timestamp, roster: &Roster) -> Self {
        let is_rolling_back = |member: &&Member| {
            !member.id.is(Kind::StatefulSet) && roster.applied(&member.id).is_some_and(|applied| applied.new_template)
        };
        let rolling_back = roster.members().iter().filter(is_rolling_back).map(|member| member.id.clone()).collect();
        let search = PodSearch::new(cluster, bad_configs, since, roster);
        search.wait_for_controllers().await;
        Self { cluster, search, rolling_back, restarted: HashSet::new(), tried: HashMap::new() }
    }

    /// Deletes the bad pods that are not ready. If the look fails, a later one finds them, or `report_rest` tells of
    /// them.
    pub async fn replace_broken(&mut self) {
        for pod in self.search.look().await.unwrap_or_default().bad.iter().filter(|pod| !pod.is_ready) {
            // Its ReplicaSet would make another of the same before being scaled down.
            let goes_anyway = |workload| pod.is_new && self.rolling_back.contains(workload);
            if pod.workload.as_ref().is_some_and(|workload| !goes_anyway(workload)) {
                self.delete(pod).await;
            }
        }
    }

    /// A pod that was ready at one look may have crashed by the next.
    pub async fn keep_replacing_broken(&mut self) -> Infallible {
        while !self.search.namespaces().is_empty() {
            sleep(BETWEEN_LOOKS).await;
            self.replace_broken().await;
        }
        pending().await
    }

    /// Replaces one pod of each workload, or all by a restart if none of its others serves. Says whether it did any.
    pub async fn replace_next_serving(&mut self, roster: &mut Roster) -> Result<bool, EngineError> {
        let Look { bad, with_good_pods } = self.search.look().await?;
        let mut touched = HashSet::new();
        for pod in &bad {
            let Some(workload) = pod.workload.as_ref().filter(|workload| !touched.contains(workload)) else { continue };
            let Some((kind, live)) = self.read_workload(workload).await? else { continue };
            // An operator would undo a restart.
            let can_restart = workload.known_kind().facts().pods == Pods::Rolled && !has_controller(&live);
            let needs_restart =
                can_restart && !with_good_pods.contains(workload) && self.restarted.insert(workload.clone());
            let live = match &pod.config {
                Some(config) if needs_restart => self.restart(&kind, workload, config).await?,
                _ if self.delete(pod).await => live,
                _ => continue,
            };
            let applied =
                roster.applied(workload).cloned().unwrap_or_else(|| Applied::nothing(&live, self.search.restored_at));
            roster.follow(workload, &kind, applied, live);
            touched.insert(workload);
        }
        Ok(!touched.is_empty())
    }

    /// Nothing if it has gone, or could not be gated.
    async fn read_workload(&self, id: &ObjectId) -> Result<Option<(Arc<ApiKind>, Value)>, Error> {
        let Some(kind) = self.cluster.side_kind(&id.api_version, &id.kind).await? else { return Ok(None) };
        match self.cluster.get(&kind, id).await {
            Err(error) if error.code() == Some(403) => Ok(None),
            live => Ok(live?.map(|live| (kind, live))),
        }
    }

    async fn restart(&self, kind: &ApiKind, id: &ObjectId, config: &ObjectId) -> Result<Value, Error> {
        let request = Request::restart(kind, id, self.cluster.now().to_string().into(), Mode::Real)?;
        let live = self.cluster.send(request).await?.json()?;
        self.cluster.events().send(Event::Restarted { id: id.clone(), config: config.clone() });
        Ok(live)
    }

    /// Says whether it has deleted the pod now. None is tried twice.
    async fn delete(&mut self, pod: &BadPod) -> bool {
        if pod.is_held || self.tried.contains_key(&pod.uid) {
            return false;
        }
        let parameters =
            DeleteParams::default().preconditions(Preconditions { uid: Some(pod.uid.clone()), resource_version: None });
        let deleting = async { self.cluster.send(Request::delete(&ApiKind::of::<Pod>(), &pod.id, &parameters)?).await };
        let error = deleting.await.err().filter(|error| !matches!(error.code(), Some(404 | 409)));
        if error.is_none() {
            self.cluster.events().progress(format!(" - {} replaced, since {}", pod.id, pod.fault()));
        }
        self.tried.insert(pod.uid.clone(), error.as_ref().map(Error::to_string));
        error.is_none()
    }

    /// Notes the pods that should have been replaced, and are still there.
    pub async fn report_rest(&self, roster: &mut Roster) {
        let look = match self.search.look().await {
            Ok(look) => look,
            Err(error) => {
                let reason = format!("the pods that started with its bad values cannot be found: {error}");
                let unrestored = |config: &BadConfig| Unrestored::new(config.id.clone(), &reason);
                return roster.unrestored.extend(self.search.bad_configs.iter().map(unrestored));
            }
        };
        for pod in look.bad {
            let reason = match (self.tried.get(&pod.uid), &pod.workload) {
                (Some(Some(error)), _) => {
                    format!("{}, and {error}. To replace it: {}", pod.fault(), pod.id.kubectl("delete"))
                }
                (_, None) => format!("{}, and nothing would make it anew", pod.fault()),
                _ => pod.fault(),
            };
            roster.unrestored.push(Unrestored { id: pod.id, reason, remedy: Remedy::Replace });
        }
    }
}
