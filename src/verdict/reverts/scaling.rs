//! A workload without pods is ready at once, so scaling a failing rollout to zero would pass it.

use serde_json::Value;

use super::managers::scales_by_itself;
use crate::{
    model::{fields, has_controller, text},
    verdict::{code::Code, problem::Class, questions::Question, scene::Scene},
};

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
    pub fn new(had_replicas: bool) -> Self {
        Self { had_replicas, is_as_applied: false, zeroed: None }
    }

    /// `is_edited` says that its spec has changed since the apply or the first look.
    pub fn observe(&mut self, live: &Value, is_edited: bool) {
        let replicas = live["spec"]["replicas"].as_i64().or_else(|| nodes_of_daemon_set(live));
        self.had_replicas |= replicas > Some(0);
        let sets_it = |entry: &&Value| fields::has(&entry["fieldsV1"], &["f:spec", "f:replicas"]);
        let manager = fields::entries(live).iter().find(sets_it).map(|entry| text(entry, "/manager"));
        self.is_as_applied = manager == Some(fields::MANAGER);
        let is_routine = has_controller(live) && !manager.is_some_and(|name| name.starts_with("kubectl"))
            || manager.is_some_and(scales_by_itself);
        let fell = self.had_replicas && is_edited && replicas == Some(0);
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
        scene.report(Code::Superseded, Class::Fatal, format!("was scaled to zero{who}"), hint);
        false
    }
}

/// A DaemonSet is stopped with a selector that no node matches. Flagger does that too.
fn nodes_of_daemon_set(live: &Value) -> Option<i64> {
    let is_flaggers = live["spec"]["template"]["spec"]["nodeSelector"].get("flagger.app/scale-to-zero").is_some();
    live["status"]["desiredNumberScheduled"].as_i64().filter(|_| !is_flaggers)
}
