//! Facts about autoscalers.

use serde_json::Value;

use super::json::has_controller;

/// Whether a HorizontalPodAutoscaler's target goes to zero and back. KEDA owns the one that it makes, and takes those
/// steps itself.
pub fn reaches_zero(autoscaler: &Value) -> bool {
    autoscaler["spec"]["minReplicas"] == 0 || has_controller(autoscaler)
}

/// Whether this field manager sets replica counts by itself.
pub fn is_autoscaler(manager: &str) -> bool {
    ["kube-controller-manager", "keda", "autoscaler"].iter().any(|name| manager.contains(name))
}
