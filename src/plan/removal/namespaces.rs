//! Says what an empty namespace may still hold.

use serde_json::Value;

use crate::model::{Kind, ObjectId, is_terminating, items};

/// Kubernetes, OpenShift and Istio put these into every namespace.
const IN_EVERY_NAMESPACE: [(Kind, &str); 4] = [
    (Kind::ServiceAccount, "default"),
    (Kind::ConfigMap, "kube-root-ca.crt"),
    (Kind::ConfigMap, "openshift-service-ca.crt"),
    (Kind::ConfigMap, "istio-ca-root-cert"),
];

/// Whether nobody would miss the object. What has an owner goes with that, which is either counted itself or has gone.
pub fn is_furniture(object: &Value) -> bool {
    let id = ObjectId::of(object);
    let may_hold_data = id.is(Kind::PersistentVolumeClaim) || id.is_custom();
    let follows_owner = !items(object, "/metadata/ownerReferences").is_empty() && !may_hold_data;
    let is_leader_election = id.group() == "coordination.k8s.io";
    let is_everywhere = IN_EVERY_NAMESPACE.iter().any(|(kind, name)| id.is(*kind) && id.name == *name);
    is_terminating(object) || follows_owner || is_leader_election || is_everywhere
}
