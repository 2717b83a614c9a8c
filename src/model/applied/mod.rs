//! What a run applied, in a form that shows later whether someone has undone it.
//!
//! These types are stored in run records, so they hold hashes rather than content. A field that may be absent can be
//! added. Any other change, to a field or to the way that the hashes are computed, needs a new record version.

mod awaits;
mod clean_up;
mod content;
mod digest;
mod marks;
mod template;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use awaits::{Analysis, Awaits, new_probes};
pub use clean_up::CleanUp;
pub use content::Content;
pub use digest::digest_of_our_fields;
pub use marks::Edit;
pub use template::{OWED_RESTARTS, RESTARTED_AT, Template, has_pod_template, template_fingerprint};

use crate::model::{
    fields,
    id::ObjectId,
    json::{items, text},
    kinds::Kind,
    run_id,
};
use marks::{Leaf, Mark};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Applied {
    /// By the server's clock.
    pub at: Timestamp,
    /// Absent for a Secret. The UID salts `digest`, so without it the record cannot confirm a guessed value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub generation: Option<i64>,
    /// Covers every field that the run set, but for the run id and the replica count.
    pub digest: String,
    #[serde(default, skip_serializing_if = "Template::is_empty")]
    pub template: Template,
    #[serde(default, skip_serializing_if = "Content::is_empty")]
    pub content: Content,
    /// Whether the apply created or changed the object.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub changed: bool,
    /// Whether the apply changed the pod template of an object that existed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub new_template: bool,
    /// Whether it had a replica count above zero.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_replicas: bool,
    /// A Pod's containers that got a new image, each with how often it had been started until then.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub new_images: BTreeMap<String, i32>,
    /// Whether it is a Job that deletes itself when it has finished.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub expires: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<JobOutcome>,
    /// Whether the run restarted it, because its configuration changed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub restarted: bool,
    /// Whether it is outside the manifests, so that the run only gates it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub outside: bool,
    #[serde(default, skip_serializing_if = "Awaits::is_empty")]
    pub awaits: Awaits,
    /// Whether it is a Job or a Pod that runs anew on each deploy.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hook: bool,
    #[serde(default, skip_serializing_if = "CleanUp::is_empty")]
    pub clean_up: CleanUp,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum JobOutcome {
    Succeeded,
    Failed,
}

impl Applied {
    /// `before` is the template as it was before the apply, and `reply` the server's answer to it.
    pub fn new(manifest: &Value, before: &Template, reply: &Value, at: Timestamp, changed: bool) -> Self {
        let id = ObjectId::of(reply);
        let template = Template::applied(&id, manifest, before, reply);
        let is_new = |mark: &Mark| !before.is_empty() && !before.set.contains(mark);
        Self {
            at,
            uid: (!id.is(Kind::Secret)).then(|| text(reply, "/metadata/uid").into()),
            generation: reply["metadata"]["generation"].as_i64(),
            digest: digest_of_our_fields(reply),
            new_template: !template.removed.is_empty() || template.set.iter().any(is_new),
            has_replicas: reply["spec"]["replicas"].as_i64() > Some(0),
            new_images: if id.is(Kind::Pod) { new_images(reply, is_new) } else { BTreeMap::new() },
            template,
            content: Content::applied(&id, manifest, reply),
            changed,
            expires: id.is(Kind::Job) && reply["spec"].get("ttlSecondsAfterFinished").is_some(),
            outcome: None,
            restarted: false,
            outside: false,
            awaits: Awaits::default(),
            hook: false,
            clean_up: CleanUp::default(),
        }
    }

    /// For an object that the run gates without having set any of its fields.
    pub fn nothing(live: &Value, at: Timestamp) -> Self {
        Self { outside: true, ..Self::new(&Value::Null, &Template::default(), live, at, false) }
    }

    /// Whether its delete policy removes it once the hooks have run, so that its absence is no fault.
    pub fn is_temporary(&self) -> bool {
        !self.hook && !self.clean_up.delete.is_never()
    }

    /// Takes the server's answer to a restart.
    pub fn note_restart(&mut self, reply: &Value) {
        (self.restarted, self.changed, self.new_template) = (true, true, true);
        (self.generation, self.digest) = (reply["metadata"]["generation"].as_i64(), digest_of_our_fields(reply));
    }

    /// Hashes of its pod template's fields and its other values, which are the same whenever its manifest is.
    pub fn values(&self) -> Vec<u8> {
        self.template.set.iter().chain(&self.content.0).flatten().copied().collect()
    }

    /// Says so if a later deploy did more to the object than relabel it.
    pub fn changed_by_later_run(&self, id: &ObjectId, run: &str, live: &Value) -> Option<String> {
        let label = live["metadata"]["labels"][run_id::LABEL].as_str();
        let later = if id.is_custom() {
            // A custom resource keeps its first label, so the time of the last apply has to tell.
            (fields::applied_at(live)? > self.at).then(|| "a later run".to_owned())
        } else {
            label.filter(|label| *label != run).map(|label| format!("a later run, {label}"))
        };
        later
            .filter(|_| !self.outside && !digest::has_digest(live, &self.digest))
            .map(|who| format!("was changed by {who}"))
    }
}

fn new_images(pod: &Value, is_new: impl Fn(&Mark) -> bool) -> BTreeMap<String, i32> {
    let mut found = BTreeMap::new();
    for (list, statuses) in
        [("containers", "/status/containerStatuses"), ("initContainers", "/status/initContainerStatuses")]
    {
        for container in items(&pod["spec"], &format!("/{list}")) {
            let name = text(container, "/name");
            let status = items(pod, statuses).iter().find(|status| status["name"] == name).unwrap_or(&Value::Null);
            let starts = status["restartCount"].as_i64().unwrap_or(0) + i64::from(status["containerID"].is_string());
            if is_new(&Leaf::new(format!("spec.{list}[{name}].image"), &container["image"].to_string(), "").mark) {
                found.insert(name.into(), starts.try_into().unwrap_or(0));
            }
        }
    }
    found
}
