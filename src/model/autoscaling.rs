//! Facts about autoscalers: HorizontalPodAutoscalers, and KEDA's ScaledObjects.

use serde_json::Value;

use super::{
    id::ObjectId,
    json::{has_controller, text},
    kinds::{Kind, group_of},
    labels,
};

pub fn is_scaled_object(id: &ObjectId) -> bool {
    id.group() == "keda.sh" && id.kind == "ScaledObject"
}

/// Whether a HorizontalPodAutoscaler's target goes to zero and back. KEDA owns the one that it makes, and takes those
/// steps itself.
pub fn reaches_zero(autoscaler: &Value) -> bool {
    autoscaler["spec"]["minReplicas"] == 0 || has_controller(autoscaler)
}

/// Whether a HorizontalPodAutoscaler looks for a workload outside the group `apps`, where its controller finds none.
pub fn has_wrong_group(id: &ObjectId, object: &Value) -> bool {
    let target = &object["spec"]["scaleTargetRef"];
    let is_built_in = matches!(text(target, "/kind"), "Deployment" | "StatefulSet" | "ReplicaSet");
    id.is(Kind::HorizontalPodAutoscaler)
        && is_built_in
        && matches!(group_of(text(target, "/apiVersion")), "" | "extensions")
}

/// The count to which it raises a target that is not at zero. Nothing if the object is no autoscaler, is paused, or is
/// not to be waited for.
pub fn minimum(id: &ObjectId, object: &Value) -> Option<i64> {
    let annotations = labels::read(&object["metadata"]["annotations"]);
    let switches_off = |(key, value): (&String, &String)| {
        (key.starts_with("autoscaling.keda.sh/paused") || key == super::annotations::SKIP) && value != "false"
    };
    if annotations.iter().any(switches_off) || has_wrong_group(id, object) {
        None
    } else if id.is(Kind::HorizontalPodAutoscaler) {
        object["spec"]["minReplicas"].as_i64()
    } else {
        object["spec"]["minReplicaCount"].as_i64().filter(|_| is_scaled_object(id))
    }
}

/// Whether this field manager sets replica counts by itself.
pub fn is_autoscaler(manager: &str) -> bool {
    ["kube-controller-manager", "keda", "autoscaler"].iter().any(|name| manager.contains(name))
}
