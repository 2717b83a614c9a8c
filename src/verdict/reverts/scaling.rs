//! A workload without pods is ready at once, so scaling a failing rollout to zero would pass it.

use serde_json::Value;

use super::{managers::scales_by_itself, superseded::Revert};
use crate::{
    model::{autoscaling, fields, has_controller, text},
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
        let is_by_person = manager.is_some_and(|name| name.starts_with("kubectl"));
        let is_by_owner = has_controller(live) && !is_by_person;
        let is_routine = is_by_owner || manager.is_some_and(scales_by_itself);
        let fell = self.had_replicas && is_edited && replicas == Some(0);
        self.zeroed = (fell && !is_routine).then(|| Zeroed { manager: manager.map(Into::into) });
    }

    pub fn check(&self, scene: &mut Scene) -> Revert {
        let Some(Zeroed { manager }) = &self.zeroed else { return Revert::RuledOut };
        let who = match manager {
            Some(manager) => format!(" by \"{manager}\""),
            None => match is_autoscaled_to_zero(scene) {
                Some(true) => return Revert::RuledOut,
                Some(false) => String::new(),
                None => return Revert::Undecided,
            },
        };
        let hint = "Nothing runs now. Find out who stopped it and why, then deploy again.";
        scene.report(Code::Superseded, Class::Fatal, format!("was scaled to zero{who}"), hint);
        Revert::Found
    }
}

/// Whether it is some controller's job to take the workload to zero. Nothing until the autoscalers have been read.
fn is_autoscaled_to_zero(scene: &mut Scene) -> Option<bool> {
    let id = scene.id;
    if scene.world.peers.is_steered(id) {
        return Some(true);
    }
    let autoscalers = scene.ask_for_objects(Question::Autoscalers(id.namespace.clone()))?;
    Some(autoscalers.iter().any(|autoscaler| {
        let target = &autoscaler["spec"]["scaleTargetRef"];
        let targets_it = target["kind"] == *id.kind && target["name"] == *id.name;
        targets_it && autoscaling::reaches_zero(autoscaler)
    }))
}

/// A DaemonSet is stopped with a selector that no node matches. Flagger does that too.
fn nodes_of_daemon_set(live: &Value) -> Option<i64> {
    let is_flaggers = live["spec"]["template"]["spec"]["nodeSelector"].get("flagger.app/scale-to-zero").is_some();
    live["status"]["desiredNumberScheduled"].as_i64().filter(|_| !is_flaggers)
}
