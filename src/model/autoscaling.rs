//! Facts about autoscalers: HorizontalPodAutoscalers, and KEDA's ScaledObjects.

use serde_json::Value;

use super::{id::ObjectId, json::has_controller, kinds::Kind, labels};

pub fn is_scaled_object(id: &ObjectId) -> bool {
    id.group() == "keda.sh" && id.kind == "ScaledObject"
}

/// Whether a HorizontalPodAutoscaler's target goes to zero and back. KEDA owns the one that it makes, and takes those
/// steps itself.
pub fn reaches_zero(autoscaler: &Value) -> bool {
    autoscaler["spec"]["minReplicas"] == 0 || has_controller(autoscaler)
}

/// The count to which it raises a target that is not at zero. Nothing if the object is no autoscaler, is paused, or is
/// not to be waited for.
pub fn minimum(id: &ObjectId, object: &Value) -> Option<i64> {
    let annotations = labels::read(&object["metadata"]["annotations"]);
    let switches_off = |(key, value): (&String, &String)| {
        (key.starts_with("autoscaling.keda.sh/paused") || key == super::annotations::SKIP) && value != "false"
    };
    if annotations.iter().any(switches_off) {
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
