//! Reads live pods and workloads as JSON.

use serde_json::Value;

use super::{
    id::ObjectId,
    json::{controller_of, has_condition, text},
};

/// The labels by which a ReplicaSet's name differs from its owner's, with that one's API version and kind.
const TEMPLATE_HASHES: [(&str, &str, &str); 2] =
    [("pod-template-hash", "apps/v1", "Deployment"), ("rollouts-pod-template-hash", "argoproj.io/v1alpha1", "Rollout")];

/// For a Job or a Pod.
pub fn has_ended(object: &Value) -> bool {
    has_condition(object, "Complete")
        || has_condition(object, "Failed")
        || matches!(text(object, "/status/phase"), "Succeeded" | "Failed")
}

/// For a Job or a Pod.
pub fn has_succeeded(object: &Value) -> bool {
    has_condition(object, "Complete") || text(object, "/status/phase") == "Succeeded"
}

/// For a workload or a pod.
pub fn has_ready_pods(object: &Value) -> bool {
    let is_some = |count: &str| object["status"][count].as_i64() > Some(0);
    is_some("readyReplicas") || is_some("numberReady") || has_condition(object, "Ready")
}

/// For a Job or a CronJob.
pub fn is_suspended(object: &Value) -> bool {
    object["spec"]["suspend"] == true
}

/// A StatefulSet updates only its pods from this number up.
pub fn partition_of(workload: &Value) -> i64 {
    workload["spec"]["updateStrategy"]["rollingUpdate"]["partition"].as_i64().unwrap_or(0)
}

/// How many of a workload's pods would keep an old template.
pub fn held_back(workload: &Value) -> i64 {
    let spec = &workload["spec"];
    if spec["paused"] == true || spec["updateStrategy"]["type"] == "OnDelete" {
        i64::MAX
    } else {
        partition_of(workload)
    }
}

/// What controls the pod, or else what controls its ReplicaSet.
pub fn workload_of(pod: &Value) -> Option<ObjectId> {
    let owner = controller_of(pod)?;
    let (api_version, kind, name) = (text(owner, "/apiVersion"), text(owner, "/kind"), text(owner, "/name"));
    let above_replica_set = TEMPLATE_HASHES.into_iter().find_map(|(label, api_version, kind)| {
        Some((api_version, kind, name.strip_suffix(&format!("-{}", pod["metadata"]["labels"][label].as_str()?))?))
    });
    let (api_version, kind, name) = above_replica_set.unwrap_or((api_version, kind, name));
    Some(ObjectId { api_version: api_version.into(), kind: kind.into(), name: name.into(), ..ObjectId::of(pod) })
}
