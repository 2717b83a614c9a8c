//! The one table of facts about kinds.

use strum::{EnumString, IntoStaticStr};

/// API groups that the API server itself implements. Every other group holds custom resources.
const BUILT_IN_GROUPS: &[&str] = &[
    "admissionregistration",
    "apiextensions",
    "apiregistration",
    "authentication",
    "authorization",
    "certificates",
    "coordination",
    "discovery",
    "events",
    "flowcontrol.apiserver",
    "internal.apiserver",
    "networking",
    "node",
    "rbac.authorization",
    "resource",
    "scheduling",
    "storage",
    "storagemigration",
];

/// Kubernetes' own kinds that rollcheck knows something about, each spelt as the API spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, EnumString, IntoStaticStr)]
pub enum Kind {
    APIService,
    CertificateSigningRequest,
    ClusterRole,
    ClusterRoleBinding,
    ClusterTrustBundle,
    ConfigMap,
    ControllerRevision,
    CronJob,
    CSIDriver,
    CSINode,
    CustomResourceDefinition,
    DaemonSet,
    Deployment,
    DeviceClass,
    Endpoints,
    EndpointSlice,
    Event,
    FlowSchema,
    HorizontalPodAutoscaler,
    Ingress,
    IngressClass,
    Job,
    LimitRange,
    MutatingAdmissionPolicy,
    MutatingAdmissionPolicyBinding,
    MutatingWebhookConfiguration,
    Namespace,
    NetworkPolicy,
    Node,
    PersistentVolume,
    PersistentVolumeClaim,
    Pod,
    PodDisruptionBudget,
    PodTemplate,
    PriorityClass,
    PriorityLevelConfiguration,
    ReplicaSet,
    ReplicationController,
    ResourceQuota,
    Role,
    RoleBinding,
    RuntimeClass,
    Secret,
    Service,
    ServiceAccount,
    ServiceCIDR,
    StatefulSet,
    StorageClass,
    ValidatingAdmissionPolicy,
    ValidatingAdmissionPolicyBinding,
    ValidatingWebhookConfiguration,
    VolumeAttributesClass,
    /// Any other kind of Kubernetes' own.
    Other,
    /// Any kind in another API group, whatever it is called: a Knative `Service` is not a `Service`.
    Custom,
}

/// When an object is applied within its step. Each stage is finished before the next begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// What other objects live in, or are instances of.
    Foundations,
    /// What admission looks up when it sees the others.
    Accounts,
    /// What pods read as they start. A pod gets `NAME_SERVICE_HOST` only for Services that exist by then.
    Configuration,
    Workloads,
    /// What sends requests to a workload of this run, and would block that workload if it came first.
    Callers,
    /// What may need the run's webhooks.
    CustomResources,
}

/// How an object comes to have pods.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pods {
    None,
    /// They keep running, and are replaced when the template changes.
    Rolled,
    /// They keep running, and stay as they are when the template changes.
    Kept,
    /// They are started once, from a spec that cannot change.
    Once,
    /// They are started at another time, which no run waits for.
    Later,
}

#[derive(Clone, Copy)]
pub struct KindFacts {
    pub stage: Stage,
    pub namespaced: bool,
    pub pods: Pods,
    /// A JSON pointer to the `metadata` and `spec` of its pods.
    pub template: Option<&'static str>,
    /// Whether `status` misses something if it may not list objects of this kind.
    pub awaited: bool,
    /// Whether a pod can fail for want of it being ready, so that it may hold back that verdict.
    pub needed_by_pods: bool,
    /// Whether Kubernetes derives its objects from others, labels included.
    pub derived: bool,
}

const PLAIN: KindFacts = KindFacts {
    stage: Stage::Configuration,
    namespaced: true,
    pods: Pods::None,
    template: None,
    awaited: false,
    needed_by_pods: true,
    derived: false,
};
const CLUSTER_WIDE: KindFacts = KindFacts { namespaced: false, ..PLAIN };
const WORKLOAD: KindFacts =
    KindFacts { stage: Stage::Workloads, template: Some("/spec/template"), awaited: true, ..PLAIN };

impl Kind {
    pub fn named(group: &str, kind: &str) -> Self {
        if is_built_in(group) { kind.parse().unwrap_or(Self::Other) } else { Self::Custom }
    }

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn facts(self) -> KindFacts {
        use Kind::*;
        match self {
            Deployment | StatefulSet | DaemonSet => KindFacts { pods: Pods::Rolled, ..WORKLOAD },
            ReplicaSet | ReplicationController => KindFacts { pods: Pods::Kept, ..WORKLOAD },
            Job => KindFacts { pods: Pods::Once, ..WORKLOAD },
            Pod => KindFacts { pods: Pods::Once, template: Some(""), ..WORKLOAD },
            CronJob => {
                let template = Some("/spec/jobTemplate/spec/template");
                KindFacts { pods: Pods::Later, template, awaited: false, ..WORKLOAD }
            }
            PodTemplate => KindFacts { pods: Pods::Later, template: Some("/template"), ..PLAIN },

            Namespace => KindFacts { stage: Stage::Foundations, needed_by_pods: false, ..CLUSTER_WIDE },
            CustomResourceDefinition => KindFacts { stage: Stage::Foundations, ..CLUSTER_WIDE },
            ServiceAccount | Role | ResourceQuota | LimitRange => KindFacts { stage: Stage::Accounts, ..PLAIN },
            ClusterRole | PriorityClass | RuntimeClass | StorageClass | IngressClass => {
                KindFacts { stage: Stage::Accounts, ..CLUSTER_WIDE }
            }
            MutatingWebhookConfiguration | ValidatingWebhookConfiguration | APIService => {
                KindFacts { stage: Stage::Callers, ..CLUSTER_WIDE }
            }
            HorizontalPodAutoscaler => KindFacts { stage: Stage::Callers, ..PLAIN },
            Custom => KindFacts { stage: Stage::CustomResources, ..PLAIN },

            // An address only leads to pods, and a pod whose claim is pending waits by itself.
            Service | PersistentVolumeClaim => KindFacts { awaited: true, needed_by_pods: false, ..PLAIN },
            Event | Endpoints | EndpointSlice | ControllerRevision => KindFacts { derived: true, ..PLAIN },
            ConfigMap | Secret | Ingress | NetworkPolicy | PodDisruptionBudget | RoleBinding | Other => PLAIN,
            CertificateSigningRequest
            | ClusterRoleBinding
            | ClusterTrustBundle
            | CSIDriver
            | CSINode
            | DeviceClass
            | FlowSchema
            | MutatingAdmissionPolicy
            | MutatingAdmissionPolicyBinding
            | Node
            | PersistentVolume
            | PriorityLevelConfiguration
            | ServiceCIDR
            | ValidatingAdmissionPolicy
            | ValidatingAdmissionPolicyBinding
            | VolumeAttributesClass => CLUSTER_WIDE,
        }
    }

    /// A JSON pointer to its pod template. A custom resource that has one keeps it where a Deployment does.
    pub fn likely_template(self) -> &'static str {
        self.facts().template.unwrap_or("/spec/template")
    }

    /// Whether a run waits for its pods.
    pub fn is_workload(self) -> bool {
        matches!(self.facts().pods, Pods::Rolled | Pods::Kept | Pods::Once)
    }
}

pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

pub fn is_built_in(group: &str) -> bool {
    !group.contains('.') || group.strip_suffix(".k8s.io").is_some_and(|prefix| BUILT_IN_GROUPS.contains(&prefix))
}
