//! Compares each state of an object with the one that the verdict is about.

use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::Timestamp;
use serde_json::Value;

use super::{
    managers::is_canary_controller,
    scaling::Scale,
    superseded::{KNATIVE_SERVICE, Revert, owner_title, superseded},
};
use crate::{
    model::{Applied, Edit, Kind, ObjectId, RESTARTED_AT, Template, controller_of, fields, text},
    verdict::{problem::Problem, scene::Scene},
};

/// What later states of an object are compared with.
pub struct Baseline {
    template: Template,
    generation: Option<i64>,
    /// The restart that is being gated. A later one is followed.
    restart: Option<Timestamp>,
    /// A `rollout undo` counts if it is later than this.
    undos_since: Option<Timestamp>,
    scale: Scale,
    body: u64,
}

impl Baseline {
    pub fn new(id: &ObjectId, applied: Option<&Applied>, first_seen: &Value) -> Self {
        let path = ["f:spec", "f:template", "f:metadata", "f:annotations", &format!("f:{RESTARTED_AT}")];
        let is_in_manifest = fields::ours(first_seen).is_some_and(|ours| fields::has(ours, &path));
        let is_gated = is_in_manifest || applied.is_none_or(|applied| applied.restarted);
        Self {
            template: applied.map_or_else(|| Template::of(id, first_seen), |applied| applied.template.clone()),
            generation: applied.map_or(first_seen["metadata"]["generation"].as_i64(), |applied| applied.generation),
            restart: restart_of(first_seen).filter(|_| is_gated),
            body: body_of(first_seen),
            undos_since: applied.map_or(last_undo(first_seen), |applied| Some(applied.at)),
            scale: Scale::new(applied.is_some_and(|applied| applied.has_replicas)),
        }
    }

    /// Takes each state of the object, and says so if it undoes the baseline.
    pub fn compare(&mut self, id: &ObjectId, applied: Option<&Applied>, live: &Value) -> Option<Problem> {
        let is_edited = live["metadata"]["generation"].as_i64() != self.generation;
        self.scale.observe(live, is_edited);
        // A Pod's generation does not follow its spec on every cluster.
        let may_have_new_template = is_edited || id.is(Kind::Pod);
        let in_template = if may_have_new_template { self.template_undone(id, live) } else { None };
        let message = in_template.or_else(|| describe(applied?.content.undone(id, live), "it"))?;
        Some(superseded(message, owner_of(live)))
    }

    fn template_undone(&self, id: &ObjectId, live: &Value) -> Option<String> {
        let changes = self.template.undone(id, live);
        if !changes.is_empty() {
            describe(changes, "its pod template")
        } else if restart_of(live) < self.restart {
            Some("its restart was reverted".into())
        } else {
            // Going back to an earlier revision can look like a pure addition.
            (last_undo(live) > self.undos_since)
                .then(|| "was taken back to an earlier revision by kubectl rollout undo".into())
        }
    }

    pub fn has_same_body(&self, live: &Value) -> bool {
        self.body == body_of(live)
    }

    pub fn has_manifests_count(&self) -> bool {
        self.scale.is_as_applied
    }

    /// Reports a rollout that was scaled to zero.
    pub fn check_scale(&self, scene: &mut Scene) -> Revert {
        self.scale.check(scene)
    }
}

/// A hash of all but the metadata and the status.
fn body_of(object: &Value) -> u64 {
    let mut hasher = DefaultHasher::new();
    let members = object.as_object().into_iter().flatten();
    members
        .filter(|(key, _)| !matches!(key.as_str(), "metadata" | "status"))
        .for_each(|member| member.hash(&mut hasher));
    hasher.finish()
}

fn restart_of(object: &Value) -> Option<Timestamp> {
    object["spec"]["template"]["metadata"]["annotations"][RESTARTED_AT].as_str()?.parse().ok()
}

/// Of kubectl's commands, only `rollout undo` updates an object under the plain name.
fn last_undo(object: &Value) -> Option<Timestamp> {
    let is_undo = |entry: &&Value| entry["manager"] == "kubectl" && entry["operation"] == "Update";
    let mut undos = fields::entries(object).iter().filter(is_undo);
    text(undos.find(|entry| fields::has(&entry["fieldsV1"], &["f:spec", "f:template"]))?, "/time").parse().ok()
}

/// The first change that is not a canary controller's, whose job it is to steer its objects.
fn describe(changes: Vec<Edit>, what: &str) -> Option<String> {
    let change = changes.into_iter().find(|change| !change.manager.as_deref().is_some_and(is_canary_controller))?;
    let who = change.manager.map_or("another client".into(), |manager| format!("\"{manager}\""));
    Some(match change.field {
        Some(field) => format!("{who} changed {what} ({field})"),
        None => format!("fields were removed from {what}, probably by {who}"),
    })
}

fn owner_of(object: &Value) -> Option<String> {
    let owner = controller_of(object)?;
    let knative_service = object["metadata"]["labels"][KNATIVE_SERVICE].as_str();
    Some(owner_title(text(owner, "/kind"), text(owner, "/name"), knative_service))
}
