//! One workload or pod that a custom resource owns, judged by the rule for its own kind.

use k8s_openapi::{
    api::{
        apps::v1::{DaemonSet, Deployment, ReplicaSet, StatefulSet},
        core::v1::{Pod, PodSpec, Probe},
    },
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use serde_json::Value;

use crate::{
    model::{ApiKind, Applied, ObjectId},
    verdict::{
        kinds::{daemon_set, deployment, replica_set, stateful_set},
        meta::{created, name},
        owners::Workload,
        pods,
        readiness::{Readiness, unobserved},
        scene::{Assessment, Scene},
        status::count,
        world::World,
    },
};

#[derive(Clone, Copy)]
pub enum Owned<'a> {
    Deployment(&'a Deployment),
    StatefulSet(&'a StatefulSet),
    DaemonSet(&'a DaemonSet),
    ReplicaSet(&'a ReplicaSet),
    Pod(&'a Pod),
}

impl<'a> Owned<'a> {
    /// All that is meant to keep running below a custom resource. Jobs, and pods that are not restarted, are its tasks.
    pub fn below(world: &'a World, uid: &'a str) -> Vec<Self> {
        let mut owned = Vec::new();
        for owner in world.owners.below(uid) {
            let owner = ObjectMeta { uid: Some(owner.into()), ..ObjectMeta::default() };
            owned.extend(world.workloads_of(&owner).map(|workload| match workload {
                Workload::Deployment(workload) => Self::Deployment(workload),
                Workload::StatefulSet(workload) => Self::StatefulSet(workload),
                Workload::DaemonSet(workload) => Self::DaemonSet(workload),
            }));
            owned.extend(world.replica_sets_of(&owner).map(Self::ReplicaSet));
            owned.extend(world.pods_of(&owner).filter(|pod| keeps_running(pod)).map(Self::Pod));
        }
        owned.sort_by_key(|owned| name(owned.meta()));
        owned
    }

    pub fn meta(self) -> &'a ObjectMeta {
        match self {
            Self::Deployment(object) => &object.metadata,
            Self::StatefulSet(object) => &object.metadata,
            Self::DaemonSet(object) => &object.metadata,
            Self::ReplicaSet(object) => &object.metadata,
            Self::Pod(object) => &object.metadata,
        }
    }

    pub fn id(self) -> ObjectId {
        let kind = match self {
            Self::Deployment(_) => ApiKind::of::<Deployment>(),
            Self::StatefulSet(_) => ApiKind::of::<StatefulSet>(),
            Self::DaemonSet(_) => ApiKind::of::<DaemonSet>(),
            Self::ReplicaSet(_) => ApiKind::of::<ReplicaSet>(),
            Self::Pod(_) => ApiKind::of::<Pod>(),
        };
        kind.id(self.meta().namespace.as_deref(), name(self.meta()))
    }

    /// Of every revision.
    pub fn pods(self, world: &'a World) -> Vec<&'a Pod> {
        match self {
            Self::Deployment(_) => {
                world.replica_sets_of(self.meta()).flat_map(|set| world.pods_of(&set.metadata)).collect()
            }
            Self::Pod(pod) => vec![pod],
            _ => world.pods_of(self.meta()).collect(),
        }
    }

    /// Whether its controller has yet to give it all the pods that its spec describes. A pod's spec is its own.
    pub fn is_under_way(self) -> bool {
        let lags = |observed, updated, desired: Option<i32>| {
            unobserved(self.meta(), observed).is_some() || count(updated) < count(desired.or(Some(1)))
        };
        match self {
            Self::Deployment(Deployment { spec: Some(spec), status: Some(status), .. }) => {
                lags(status.observed_generation, status.updated_replicas, spec.replicas)
            }
            Self::StatefulSet(StatefulSet { spec: Some(spec), status: Some(status), .. }) => {
                lags(status.observed_generation, status.updated_replicas, spec.replicas)
            }
            Self::DaemonSet(DaemonSet { status: Some(status), .. }) => {
                lags(status.observed_generation, status.updated_number_scheduled, Some(status.desired_number_scheduled))
            }
            Self::ReplicaSet(ReplicaSet { spec: Some(spec), status: Some(status), .. }) => {
                lags(status.observed_generation, Some(status.replicas), spec.replicas)
            }
            _ => true,
        }
    }

    /// Judges it in a scene of its own, within that of its owner.
    pub fn judge(self, owner: &mut Scene) -> (Readiness, Assessment) {
        let (id, applied) = (self.id(), self.as_applied(owner));
        let memory = owner.memory.owned.entry(self.meta().uid.clone().unwrap_or_default()).or_default();
        let is_first_look = memory.first_look.is_none();
        memory.first_look.get_or_insert(owner.now);
        let mut scene = Scene {
            id: &id,
            world: owner.world,
            policy: owner.policy,
            applied: applied.as_ref(),
            now: owner.now,
            is_first_look,
            is_owned: true,
            memory,
            found: Assessment::default(),
        };
        let readiness = match self {
            Self::Deployment(object) => deployment::judge(&mut scene, object),
            Self::StatefulSet(object) => stateful_set::judge(&mut scene, object),
            Self::DaemonSet(object) => daemon_set::judge(&mut scene, object),
            Self::ReplicaSet(object) => replica_set::judge(&mut scene, object),
            Self::Pod(pod) => judge_pod(&mut scene, pod),
        };
        (readiness, scene.found)
    }

    /// The run set none of its fields, so only the time carries over.
    fn as_applied(self, owner: &Scene) -> Option<Applied> {
        let mut applied = Applied::nothing(&Value::Null, owner.applied_at()?);
        let specs = self.pods(owner.world).into_iter().filter_map(|pod| pod.spec.as_ref());
        let new = specs.flat_map(liveness_probes).filter(|probe| !owner.memory.earlier_probes.contains(probe));
        applied.awaits.probes = new.map(|(container, _)| container).collect();
        Some(applied)
    }

    /// Remembers the liveness probes of its pods and ReplicaSets from before the run, which may soon be gone.
    pub fn note_earlier_probes(self, owner: &mut Scene) {
        let mut sets = Vec::from_iter(owner.world.replica_sets_of(self.meta()));
        if let Self::ReplicaSet(set) = self {
            sets.push(set);
        }
        let templates = sets
            .into_iter()
            .filter_map(|set| Some((&set.metadata, set.spec.as_ref()?.template.as_ref()?.spec.as_ref()?)));
        let pods = self.pods(owner.world).into_iter().filter_map(|pod| Some((&pod.metadata, pod.spec.as_ref()?)));
        let earlier = templates.chain(pods).filter(|(meta, _)| !owner.since_first_try(created(meta)));
        for probe in Vec::from_iter(earlier.flat_map(|(_, spec)| liveness_probes(spec))) {
            if !owner.memory.earlier_probes.contains(&probe) {
                owner.memory.earlier_probes.push(probe);
            }
        }
    }
}

/// Each with its container's name.
fn liveness_probes(pod: &PodSpec) -> impl Iterator<Item = (String, Probe)> {
    let containers = pod.containers.iter().chain(pod.init_containers.iter().flatten());
    containers.filter_map(|container| Some((container.name.clone(), container.liveness_probe.clone()?)))
}

fn keeps_running(pod: &Pod) -> bool {
    pod.spec.as_ref().and_then(|spec| spec.restart_policy.as_deref()).is_none_or(|policy| policy == "Always")
}

/// An operator that runs pods itself deletes one before it creates the next.
fn judge_pod(scene: &mut Scene, pod: &Pod) -> Readiness {
    if pods::is_active(pod) {
        return pods::inspect(scene, [pod], 1).awaited(scene, 1).unwrap_or(Readiness::Ready);
    }
    let deleted = pod.metadata.deletion_timestamp.as_ref().filter(|_| scene.applied.is_some());
    if deleted.is_some_and(|time| scene.during_run(time.0)) {
        Readiness::Pending("being deleted".into())
    } else {
        Readiness::Ready
    }
}
