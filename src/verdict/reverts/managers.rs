//! Tells from the name of a field manager what kind of client it is.

use crate::model::autoscaling;

pub fn is_canary_controller(manager: &str) -> bool {
    // The last is Argo Rollouts' plugin for the Gateway API. `kubectl-argo-rollouts` is a person.
    ["flagger", "rollouts-", "argo-rollouts", "gatewayapi"].iter().any(|name| manager.to_lowercase().starts_with(name))
}

pub fn scales_by_itself(manager: &str) -> bool {
    is_canary_controller(manager) || autoscaling::is_autoscaler(manager)
}
