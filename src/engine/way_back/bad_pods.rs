//! Finds the pods that are left of a failed release, although their workload or their configuration has been restored.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::{
    cluster::{Cluster, Error, Query},
    engine::roster::{Member, Roster},
    model::{ApiKind, Kind, ObjectId, app::BadConfig, controller_of, has_condition, is_terminating, pod, text},
    plan::way_back::{Outdated, outdated, started_with_bad_config},
};

/// For the controllers to see what was restored. The gate reports one that takes longer.
const CONTROLLERS_NOTICE: Duration = Duration::from_secs(3);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub struct PodSearch<'a> {
    cluster: &'a Cluster,
    pub bad_configs: &'a [BadConfig],
    /// When that which is undone began.
    since: Timestamp,
    pub restored_at: Timestamp,
    /// The restored workloads that may keep the failed release's pods.
    keepers: Vec<(Arc<ApiKind>, ObjectId)>,
}

/// A pod that has to be replaced.
pub struct BadPod {
    pub id: ObjectId,
    pub uid: String,
    pub workload: Option<ObjectId>,
    pub is_ready: bool,
    /// The configuration that it started with. Absent if it is only of the failed release's template.
    pub config: Option<ObjectId>,
    /// Whether the failed release made it, as opposed to an older pod whose container restarted meanwhile.
    pub is_new: bool,
    /// Whether a partition would make it come back the same.
    pub is_held: bool,
}

/// What one look has shown.
#[derive(Default)]
pub struct Look {
    pub bad: Vec<BadPod>,
    /// The workloads that have a ready pod which is not among those.
    pub with_good_pods: HashSet<ObjectId>,
}

impl<'a> PodSearch<'a> {
    /// For a roster whose objects have just been restored.
    pub fn new(cluster: &'a Cluster, bad_configs: &'a [BadConfig], since: Timestamp, roster: &Roster) -> Self {
        let may_keep_pods = |member: &&Member| match (member.id.known_kind(), roster.applied(&member.id)) {
            // Its pods name their revision, so a rollback that is repeated can still tell them.
            (Kind::StatefulSet, Some(applied)) => !applied.outside || applied.new_template,
            (Kind::DaemonSet | Kind::ReplicaSet | Kind::ReplicationController, Some(applied)) => applied.new_template,
            _ => false,
        };
        let keepers = roster.members().iter().filter(may_keep_pods);
        let keepers = keepers.map(|keeper| (keeper.kind.clone(), keeper.id.clone())).collect();
        Self { cluster, bad_configs, since, restored_at: cluster.now(), keepers }
    }

    /// Where there may be such pods.
    pub fn namespaces(&self) -> BTreeSet<&str> {
        let ids = self.bad_configs.iter().map(|config| &config.id).chain(self.keepers.iter().map(|(_, id)| id));
        ids.filter_map(|id| id.namespace.as_deref()).collect()
    }

    /// Which pods are outdated shows only once the controllers have seen what was restored.
    pub async fn wait_for_controllers(&self) {
        let lags = |keeper: &Value| keeper["status"]["observedGeneration"] != keeper["metadata"]["generation"];
        let give_up = Instant::now() + CONTROLLERS_NOTICE;
        while Instant::now() < give_up && self.read_keepers().await.is_ok_and(|keepers| keepers.values().any(lags)) {
            sleep(POLL_INTERVAL).await;
        }
    }

    pub async fn look(&self) -> Result<Look, Error> {
        // The workloads come first: a pod that is made after this is of the revision that they name.
        let keepers = self.read_keepers().await?;
        let mut look = Look::default();
        for namespace in self.namespaces() {
            let pods = Query::all(ApiKind::of::<Pod>(), Some(namespace));
            self.cluster.list_each(&pods, |pod| self.classify(&pod, &keepers, &mut look)).await?;
        }
        Ok(look)
    }

    /// By their UIDs.
    async fn read_keepers(&self) -> Result<HashMap<String, Value>, Error> {
        let wanted: Vec<_> = self.keepers.iter().map(|(kind, id)| (kind, id)).collect();
        let mut keepers = HashMap::new();
        let found = |_, keeper: Value| {
            keepers.insert(text(&keeper, "/metadata/uid").into(), keeper);
        };
        self.cluster.read_each(&wanted, found).await?;
        Ok(keepers)
    }

    fn classify(&self, pod: &Value, keepers: &HashMap<String, Value>, look: &mut Look) {
        let (workload, is_ready) = (pod::workload_of(pod), has_condition(pod, "Ready") && !is_terminating(pod));
        let config = started_with_bad_config(pod, self.bad_configs, self.restored_at);
        let keeper = controller_of(pod).and_then(|controller| keepers.get(text(controller, "/uid")));
        let outdated = keeper.and_then(|keeper| outdated(pod, keeper, &(self.since..=self.restored_at)));
        if config.is_none() && outdated.is_none() {
            return look.with_good_pods.extend(workload.filter(|_| is_ready));
        }
        let created = text(pod, "/metadata/creationTimestamp").parse::<Timestamp>().ok();
        look.bad.push(BadPod {
            id: ObjectId::of(pod),
            uid: text(pod, "/metadata/uid").into(),
            workload,
            is_ready,
            config: config.map(|config| config.id.clone()),
            is_new: outdated.is_none() && config.is_some_and(|config| created >= Some(config.since)),
            is_held: outdated == Some(Outdated::HeldByPartition),
        });
    }
}

impl BadPod {
    /// A clause.
    pub fn fault(&self) -> String {
        match &self.config {
            Some(config) => format!("it started with the bad {config}"),
            None if self.is_held => "it is of the failed release, and its partition keeps it so".into(),
            None => "it is of the failed release".into(),
        }
    }
}
