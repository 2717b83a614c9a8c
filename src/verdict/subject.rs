//! An object as the rule for its kind reads it. A new kind is a variant of `Subject`, an arm in `read` and `judge`, and its rule.
//! One that runs pods also gives their selector in `needs`, and their template in `template`.

use k8s_openapi::{
    api::{
        apps::v1::{DaemonSet, Deployment, ReplicaSet, StatefulSet},
        batch::v1::Job,
        core::v1::{Container, Namespace, PersistentVolumeClaim, Pod, PodSpec, Service},
        networking::v1::Ingress,
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinitionStatus,
    apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta},
    kube_aggregator::pkg::apis::apiregistration::v1::APIService,
};
use serde_json::{Value, from_value, to_value};

use super::{
    custom::Custom,
    kinds::{daemon_set, deployment, infrastructure, job, pod, replica_set, stateful_set},
    needs::Needs,
    policy::Policy,
    readiness::Readiness,
    scene::Scene,
};
use crate::model::{Applied, JobOutcome, Kind, Labels, ObjectId, labels};

pub enum Subject {
    Deployment(Box<Deployment>),
    ReplicaSet(Box<ReplicaSet>),
    StatefulSet(Box<StatefulSet>),
    DaemonSet(Box<DaemonSet>),
    Job(Box<Job>),
    SuspendedJob,
    Pod(Box<Pod>),
    Claim(Box<PersistentVolumeClaim>),
    LoadBalancer(Box<Service>),
    Ingress(Box<Ingress>),
    Definition(Box<Option<CustomResourceDefinitionStatus>>),
    ApiService(Box<APIService>),
    Namespace(Box<Namespace>),
    Custom(Box<Custom>),
    Unchecked(&'static str),
}

impl Subject {
    pub fn read(
        id: &ObjectId,
        mut object: Value,
        policy: &Policy,
        has_status: bool,
        applied: Option<&Applied>,
    ) -> serde_json::Result<Self> {
        let is_parked = id.is(Kind::Job) && job::is_meant_to_wait(&object, applied.is_some());
        // They are the bulk of an object, and no rule reads them.
        object.get_mut("metadata").and_then(Value::as_object_mut).map(|metadata| metadata.remove("managedFields"));
        // With `ready-when`, any object is judged as a custom resource is.
        let kind = if policy.ready_when.is_some() { Kind::Custom } else { id.known_kind() };
        Ok(match kind {
            _ if policy.skip => Self::Unchecked("skipped by its rollcheck.dev/skip annotation"),
            Kind::Custom => Self::Custom(Box::new(Custom::new(id, object, has_status, applied))),
            Kind::Deployment => Self::Deployment(from_value(object)?),
            Kind::ReplicaSet => Self::ReplicaSet(from_value(object)?),
            Kind::ReplicationController => Self::ReplicaSet(from_value(replica_set::from_controller(object))?),
            Kind::StatefulSet => Self::StatefulSet(from_value(object)?),
            Kind::DaemonSet => Self::DaemonSet(from_value(object)?),
            Kind::Job if is_parked => Self::SuspendedJob,
            Kind::Job => Self::Job(from_value(object)?),
            Kind::Pod => Self::Pod(from_value(object)?),
            Kind::PersistentVolumeClaim => Self::Claim(from_value(object)?),
            Kind::Service if object["spec"]["type"] == "LoadBalancer" => Self::LoadBalancer(from_value(object)?),
            Kind::Ingress => Self::Ingress(from_value(object)?),
            Kind::CustomResourceDefinition => Self::Definition(from_value(object["status"].take())?),
            Kind::APIService => Self::ApiService(from_value(object)?),
            Kind::Namespace => Self::Namespace(from_value(object)?),
            _ => Self::Unchecked(""),
        })
    }

    pub fn judge(&self, scene: &mut Scene) -> Readiness {
        match self {
            Self::Deployment(object) => deployment::judge(scene, object),
            Self::ReplicaSet(object) => replica_set::judge(scene, object),
            Self::StatefulSet(object) => stateful_set::judge(scene, object),
            Self::DaemonSet(object) => daemon_set::judge(scene, object),
            Self::Job(object) => job::judge(scene, object),
            Self::SuspendedJob => {
                scene.note("is suspended, so it did not run");
                Readiness::Unchecked("is suspended".into())
            }
            Self::Pod(object) => pod::judge(scene, object),
            Self::Claim(object) => infrastructure::claim(scene, object),
            Self::LoadBalancer(object) => infrastructure::load_balancer(scene, object),
            Self::Ingress(object) => infrastructure::ingress(scene, object),
            Self::Definition(status) => infrastructure::definition(scene, status.as_ref().as_ref()),
            Self::ApiService(object) => infrastructure::api_service(scene, object),
            Self::Namespace(object) => infrastructure::namespace(object),
            Self::Custom(object) => object.judge(scene),
            Self::Unchecked(why) => Readiness::Unchecked((*why).into()),
        }
    }

    /// A hook's pods are needed even once it has succeeded, for their logs.
    pub fn needs(&self, id: &ObjectId, policy: &Policy, is_hook: bool) -> Needs {
        // A workload that is scaled to zero is judged by its status alone.
        let wanted = |replicas: Option<i32>, selector: &LabelSelector| {
            (replicas != Some(0) || policy.wait_for_old_pods).then(|| selector.clone())
        };
        let selector = match self {
            Self::Deployment(object) => object.spec.as_ref().and_then(|spec| wanted(spec.replicas, &spec.selector)),
            Self::ReplicaSet(object) => object.spec.as_ref().and_then(|spec| wanted(spec.replicas, &spec.selector)),
            Self::StatefulSet(object) => object.spec.as_ref().map(|spec| spec.selector.clone()),
            Self::DaemonSet(object) => object.spec.as_ref().map(|spec| spec.selector.clone()),
            Self::Job(job) if is_hook || self.outcome() != Some(JobOutcome::Succeeded) => {
                job.spec.as_ref().and_then(|spec| spec.selector.clone())
            }
            Self::Custom(object) => return object.needs(id, policy),
            Self::Ingress(_) | Self::Unchecked(_) => return Needs::default(),
            _ => None,
        };
        let replica_sets = selector.is_some() && matches!(self, Self::Deployment(_));
        Needs { itself: true, selector, replica_sets, ..Needs::default() }
    }

    fn template(&self) -> Option<(&ObjectMeta, &PodSpec)> {
        let template = match self {
            Self::Deployment(object) => &object.spec.as_ref()?.template,
            Self::ReplicaSet(object) => object.spec.as_ref()?.template.as_ref()?,
            Self::StatefulSet(object) => &object.spec.as_ref()?.template,
            Self::DaemonSet(object) => &object.spec.as_ref()?.template,
            Self::Job(object) => &object.spec.as_ref()?.template,
            Self::Pod(pod) => return Some((&pod.metadata, pod.spec.as_ref()?)),
            _ => return None,
        };
        template.metadata.as_ref().zip(template.spec.as_ref())
    }

    /// Whether a Service with this selector leads to the pods of its template.
    pub fn is_selected_by(&self, selector: &Labels) -> bool {
        let own = self.template().and_then(|(meta, _)| meta.labels.as_ref());
        own.is_some_and(|own| labels::selects(selector, own))
    }

    /// Whether its pods keep running, and are ready as soon as they do.
    pub fn has_no_readiness_probe(&self) -> bool {
        let has_probe =
            |container: &Container| container.readiness_probe.is_some() || container.startup_probe.is_some();
        !matches!(self, Self::Job(_)) && self.template().is_some_and(|(_, pod)| !pod.containers.iter().any(has_probe))
    }

    /// Where it may name what it depends on: the spec of its pods and, for a custom resource, its own.
    pub fn description(&self) -> Option<(Value, &Value)> {
        match self {
            Self::Custom(object) => Some((object.spec()["template"]["spec"].clone(), object.spec())),
            _ => Some((to_value(self.template()?.1).ok()?, &Value::Null)),
        }
    }

    pub fn outcome(&self) -> Option<JobOutcome> {
        match self {
            Self::Job(object) => job::ending(object).map(|(outcome, _)| outcome),
            Self::Pod(object) => pod::outcome(object),
            _ => None,
        }
    }
}
