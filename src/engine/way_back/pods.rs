//! Replaces the pods that restoring their workload does not mend.
//!
//! One that does not serve is deleted at once. Those that do are replaced only when the rest is stable, and so that
//! their workload goes on serving.

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap, HashSet},
    convert::Infallible,
    future::pending,
    ops::RangeInclusive,
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DeleteParams, Preconditions};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::{
    cluster::{Cluster, Error, Mode, Query, Request},
    engine::{
        error::EngineError,
        roster::{Member, Roster},
    },
    model::{
        ApiKind, Applied, Event, Kind, ObjectId, Pods, Unrestored, app::BadConfig, controller_of, has_condition,
        has_controller, is_terminating, pod, text,
    },
    plan::way_back::{Outdated, outdated, started_with_bad_config},
};

pub(super) const BETWEEN_LOOKS: Duration = Duration::from_millis(500);
/// The gate reports a controller that takes longer.
const CONTROLLERS_NOTICE: Duration = Duration::from_secs(3);

pub struct Replacer<'a> {
    cluster: &'a Cluster,
    bad_configs: &'a [BadConfig],
    /// From the start of what is undone until it was restored.
    window: RangeInclusive<Timestamp>,
    /// The restored workloads that may keep the failed release's pods.
    keeping_pods: Vec<(Arc<ApiKind>, ObjectId)>,
    /// The workloads that replace the failed release's pods by themselves, since their template has changed back.
    rolling_back: HashSet<ObjectId>,
    restarted: HashSet<ObjectId>,
    /// The UIDs of the pods that it has tried to delete, with the error if that failed.
    tried: HashMap<String, Option<String>>,
}

/// A pod that has to be replaced.
struct Bad {
    id: ObjectId,
    uid: String,
    workload: Option<ObjectId>,
    is_ready: bool,
    /// The configuration that it started with. Absent if it is only of the failed release's template.
    config: Option<ObjectId>,
    /// Whether the failed release made it, as opposed to an older pod whose container restarted meanwhile.
    is_new: bool,
    /// Whether a partition would make it come back the same.
    is_held: bool,
}

/// What one look has shown.
#[derive(Default)]
struct Look {
    bad: Vec<Bad>,
    /// The workloads that have a ready pod which is not among those.
    with_good_pods: HashSet<ObjectId>,
}

impl<'a> Replacer<'a> {
    /// For a roster whose objects have just been restored.
    pub fn new(cluster: &'a Cluster, bad_configs: &'a [BadConfig], since: Timestamp, roster: &Roster) -> Self {
        let applied = |member: &Member| roster.applied(&member.id);
        let may_keep_pods = |member: &&Member| match (member.id.known_kind(), applied(member)) {
            // Its pods name their revision, so a rollback that is repeated can still tell them.
            (Kind::StatefulSet, Some(applied)) => !applied.outside || applied.new_template,
            (Kind::DaemonSet | Kind::ReplicaSet | Kind::ReplicationController, Some(applied)) => applied.new_template,
            _ => false,
        };
        let is_rolling_back = |member: &&Member| {
            !member.id.is(Kind::StatefulSet) && applied(member).is_some_and(|applied| applied.new_template)
        };
        Self {
            cluster,
            bad_configs,
            window: since..=cluster.now(),
            keeping_pods: roster
                .members()
                .iter()
                .filter(may_keep_pods)
                .map(|set| (set.kind.clone(), set.id.clone()))
                .collect(),
            rolling_back: roster.members().iter().filter(is_rolling_back).map(|member| member.id.clone()).collect(),
            restarted: HashSet::new(),
            tried: HashMap::new(),
        }
    }

    fn namespaces(&self) -> BTreeSet<&str> {
        let ids = self.bad_configs.iter().map(|config| &config.id).chain(self.keeping_pods.iter().map(|(_, id)| id));
        ids.filter_map(|id| id.namespace.as_deref()).collect()
    }

    /// By their UIDs.
    async fn read_keepers(&self) -> Result<HashMap<String, Value>, Error> {
        let mut workloads = HashMap::new();
        let wanted: Vec<_> = self.keeping_pods.iter().map(|(kind, id)| (kind, id)).collect();
        self.cluster
            .read_each(&wanted, |_, workload| workloads.extend([(text(&workload, "/metadata/uid").into(), workload)]))
            .await?;
        Ok(workloads)
    }

    async fn look(&self) -> Result<Look, Error> {
        // The workloads come first: a pod that is made after this is of the revision that they name.
        let sets = self.read_keepers().await?;
        let look = RefCell::new(Look::default());
        for namespace in self.namespaces() {
            let pods = Query::all(ApiKind::of::<Pod>(), Some(namespace));
            self.cluster.list_each(&pods, |pod| self.sort(&pod, &sets, &mut look.borrow_mut())).await?;
        }
        Ok(look.into_inner())
    }

    fn sort(&self, pod: &Value, sets: &HashMap<String, Value>, look: &mut Look) {
        let (workload, is_ready) = (pod::workload_of(pod), has_condition(pod, "Ready") && !is_terminating(pod));
        let config = started_with_bad_config(pod, self.bad_configs, *self.window.end());
        let set = controller_of(pod).and_then(|controller| sets.get(text(controller, "/uid")));
        let outdated = set.and_then(|set| outdated(pod, set, &self.window));
        if config.is_none() && outdated.is_none() {
            return look.with_good_pods.extend(workload.filter(|_| is_ready));
        }
        let created = text(pod, "/metadata/creationTimestamp").parse::<Timestamp>().ok();
        look.bad.push(Bad {
            id: ObjectId::of(pod),
            uid: text(pod, "/metadata/uid").into(),
            workload,
            is_ready,
            config: config.map(|config| config.id.clone()),
            is_new: outdated.is_none() && config.is_some_and(|config| created >= Some(config.since)),
            is_held: outdated == Some(Outdated::HeldByPartition),
        });
    }

    /// Which pods are outdated shows only once the controllers have seen what was restored.
    pub async fn wait_for_controllers(&self) {
        let is_observed =
            |workload: &Value| workload["status"]["observedGeneration"] == workload["metadata"]["generation"];
        let give_up = Instant::now() + CONTROLLERS_NOTICE;
        while Instant::now() < give_up
            && self.read_keepers().await.is_ok_and(|workloads| !workloads.values().all(is_observed))
        {
            sleep(BETWEEN_LOOKS / 10).await;
        }
    }

    /// A look that fails is made again, and `report_rest` has the last word.
    pub async fn replace_broken(&mut self) {
        for pod in self.look().await.unwrap_or_default().bad.iter().filter(|pod| !pod.is_ready) {
            // Its ReplicaSet would make another of the same before being scaled down.
            let goes_anyway = |workload| pod.is_new && self.rolling_back.contains(workload);
            if pod.workload.as_ref().is_some_and(|workload| !goes_anyway(workload)) {
                self.delete(pod).await;
            }
        }
    }

    /// A pod that was ready at one look may have crashed by the next.
    pub async fn keep_replacing_broken(&mut self) -> Infallible {
        while !self.namespaces().is_empty() {
            sleep(BETWEEN_LOOKS).await;
            self.replace_broken().await;
        }
        pending().await
    }

    /// Replaces one pod of each workload, or all by a restart if none of its others serves. Says whether it did any.
    pub async fn replace_next_serving(&mut self, roster: &mut Roster) -> Result<bool, EngineError> {
        let Look { bad, with_good_pods } = self.look().await?;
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
                roster.applied(workload).cloned().unwrap_or_else(|| Applied::nothing(&live, *self.window.end()));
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
        let live = self
            .cluster
            .send(Request::restart(kind, id, self.cluster.now().to_string().into(), Mode::Real)?)
            .await?
            .json()?;
        self.cluster.events().send(Event::Restarted { id: id.clone(), config: config.clone() });
        Ok(live)
    }

    /// Says whether it has deleted the pod now. None is tried twice.
    async fn delete(&mut self, pod: &Bad) -> bool {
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
        let look = self.look().await.inspect_err(|error| {
            let reason = format!("the pods that started with its bad values cannot be found: {error}");
            let configs =
                self.bad_configs.iter().map(|config| Unrestored { id: config.id.clone(), reason: reason.clone() });
            roster.unrestored.extend(configs);
        });
        for pod in look.unwrap_or_default().bad {
            let reason = match (self.tried.get(&pod.uid), &pod.workload) {
                (Some(Some(error)), _) => {
                    format!("{}, and {error}. To replace it: {}", pod.fault(), pod.id.kubectl("delete"))
                }
                (_, None) => format!("{}, and nothing would make it anew", pod.fault()),
                _ => pod.fault(),
            };
            roster.unrestored.push(Unrestored { id: pod.id, reason });
        }
    }
}

impl Bad {
    fn fault(&self) -> String {
        match &self.config {
            Some(config) => format!("it started with the bad {config}"),
            None if self.is_held => "it is of the failed release, and its partition keeps it so".into(),
            None => "it is of the failed release".into(),
        }
    }
}
