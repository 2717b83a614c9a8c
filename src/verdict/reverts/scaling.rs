//! A workload without pods is ready at once, so scaling a failing rollout to zero would pass it.

use serde_json::Value;

use super::is_canary_controller;
use crate::{
    fields,
    object::{has_controller, text},
    verdict::{
        Question,
        problem::{Class, Code},
        scene::Scene,
    },
};

#[derive(Default)]
pub struct Scale {
    had_replicas: bool,
    /// Whether the count is the one in the manifest.
    pub is_as_applied: bool,
    /// Set while the count has fallen to zero and nothing in the object says that this is routine.
    zeroed: Option<Zeroed>,
}

struct Zeroed {
    /// The scale subresource records none for a count of zero.
    manager: Option<String>,
}

impl Scale {
    pub fn observe(&mut self, live: &Value) {
        let replicas = live["spec"]["replicas"].as_i64();
        self.had_replicas |= replicas > Some(0);
        let sets_it = |entry: &&Value| fields::has(&entry["fieldsV1"], &["f:spec", "f:replicas"]);
        let manager = fields::entries(live).iter().find(sets_it).map(|entry| text(entry, "/manager"));
        self.is_as_applied = manager == Some(fields::MANAGER);
        let is_routine = has_controller(live) || manager.is_some_and(scales_by_itself);
        let fell = self.had_replicas && replicas == Some(0);
        self.zeroed = (fell && !is_routine).then(|| Zeroed { manager: manager.map(Into::into) });
    }

    pub fn check(&self, scene: &mut Scene) -> bool {
        let Some(Zeroed { manager }) = &self.zeroed else { return true };
        let id = scene.id;
        if manager.is_none() {
            if scene.world.peers.is_steered(id) {
                return true;
            }
            let Some(autoscalers) = scene.ask_for_objects(Question::Autoscalers(id.namespace.clone())) else {
                return false;
            };
            // KEDA owns the autoscaler that it makes, and takes the step to zero itself.
            let reaches_zero =
                |autoscaler: &Value| autoscaler["spec"]["minReplicas"] == 0 || has_controller(autoscaler);
            let targets_it = |target: &Value| target["kind"] == *id.kind && target["name"] == *id.name;
            if autoscalers.iter().any(|found| targets_it(&found["spec"]["scaleTargetRef"]) && reaches_zero(found)) {
                return true;
            }
        }
        let who = manager.as_ref().map(|manager| format!(" by \"{manager}\"")).unwrap_or_default();
        let hint = "Nothing runs now. Find out who stopped it and why, then deploy again.";
        scene.report(Code::Superseded, Class::Fatal, format!("was scaled to zero{who} during its rollout"), hint);
        false
    }
}

fn scales_by_itself(manager: &str) -> bool {
    is_canary_controller(manager)
        || ["keda", "autoscaler", "kube-controller-manager"].iter().any(|name| manager.contains(name))
}
