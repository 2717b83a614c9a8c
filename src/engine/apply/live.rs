//! What applying needs to know about an object that already exists.

use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::Timestamp;
use serde_json::Value;

use super::{
    autoscalers::Autoscalers,
    placeholders::{self, Filled},
    takeover::{self, LAST_APPLIED},
};
use crate::model::{Kind, ObjectId, Template, fields, items, run_id, text};

pub struct Live {
    pub uid: String,
    pub terminating: bool,
    pub applied_at: Option<Timestamp>,
    /// Changes whenever anything but the run id, the status or bookkeeping does.
    pub fingerprint: u64,
    pub template: Template,
    /// Whether applying the manifest provably changes nothing but the run id.
    pub up_to_date: bool,
    /// Whether it already has every value in the manifest.
    pub matches: bool,
    pub autoscaled: bool,
    /// The replica count that stays, though the manifest has another.
    pub kept_replicas: Option<i64>,
    /// The fields that stay, though the manifest has a placeholder for them.
    pub filled: Vec<Filled>,
    /// The manifest with those placeholders. A takeover goes by this, or it would remove them as dropped fields.
    pub with_placeholders: Option<Value>,
    pub node_ports: Vec<i64>,
    /// Whether `takeover::preparation` has something to do.
    pub needs_preparation: bool,
    /// Whether the takeover will remove something that kubectl applied, which a dry run does not show.
    pub drops_fields: bool,
    /// The patch that removes from the spec what the takeover will.
    pub removals: Option<Value>,
    /// Whether it is a Job that kubectl applied with another pod template.
    pub other_template: bool,
    /// The other field managers that have written to it.
    pub other_writers: Vec<String>,
}

impl Live {
    /// Also adjusts the manifest to what must not change.
    pub fn compare(id: &ObjectId, manifest: &mut Value, live: &Value, autoscalers: &Autoscalers) -> Self {
        let autoscaled = autoscalers.govern(id, manifest, live);
        let spec = manifest.get_mut("spec").and_then(Value::as_object_mut).filter(|_| autoscaled);
        let overruled =
            spec.and_then(|spec| spec.remove("replicas")).filter(|asked| *asked != live["spec"]["replicas"]);
        // Operators copy labels to pods, so a new run id on a custom resource would restart them.
        if id.is_custom()
            && let Some(labels) = manifest["metadata"]["labels"].as_object_mut()
        {
            labels.remove(run_id::LABEL);
            labels.extend(
                live["metadata"]["labels"].get(run_id::LABEL).map(|label| (run_id::LABEL.into(), label.clone())),
            );
        }
        let filled = placeholders::find(id, manifest, live);
        let with_placeholders = (!filled.is_empty()).then(|| manifest.clone());
        filled.iter().for_each(|field| field.remove_from(manifest));
        let written = with_placeholders.as_ref().unwrap_or(manifest);

        let needs_preparation = takeover::preparation(id, written, live, autoscaled).is_some();
        let matches = contains(live, manifest);
        let last_applied = takeover::last_applied(live);
        let differs = |part| {
            last_applied.pointer(part).is_some_and(|old| !contains(written.pointer(part).unwrap_or(&Value::Null), old))
        };
        let writers =
            fields::entries(live).iter().filter(|entry| entry["subresource"].is_null() && !fields::is_ours(entry));
        Self {
            uid: text(live, "/metadata/uid").into(),
            terminating: !live["metadata"]["deletionTimestamp"].is_null(),
            applied_at: fields::applied_at(live),
            fingerprint: fingerprint(live),
            template: Template::of(id, live),
            up_to_date: matches && !needs_preparation && keeps_all(manifest, live),
            matches,
            autoscaled,
            kept_replicas: overruled.and(live["spec"]["replicas"].as_i64()),
            filled,
            node_ports: node_ports(live),
            needs_preparation,
            drops_fields: needs_preparation && (differs("/spec") || differs("/data")),
            removals: takeover::removals(&last_applied["spec"], &written["spec"]).filter(|_| needs_preparation),
            other_template: id.is(Kind::Job) && differs("/spec/template/spec"),
            other_writers: writers.map(|entry| text(entry, "/manager").into()).collect(),
            with_placeholders,
        }
    }
}

pub fn node_ports(service: &Value) -> Vec<i64> {
    items(service, "/spec/ports").iter().filter_map(|port| port["nodePort"].as_i64()).collect()
}

pub fn fingerprint(object: &Value) -> u64 {
    let mut hasher = DefaultHasher::new();
    let members = |value: &'_ Value| {
        value.as_object().into_iter().flatten().map(|(key, value)| (key.clone(), value.to_string())).collect::<Vec<_>>()
    };
    for (key, value) in
        object.as_object().into_iter().flatten().filter(|(key, _)| !matches!(key.as_str(), "metadata" | "status"))
    {
        (key, value).hash(&mut hasher);
    }
    for part in ["labels", "annotations"] {
        let bookkeeping = [run_id::LABEL, LAST_APPLIED, "deployment.kubernetes.io/revision"];
        members(&object["metadata"][part])
            .iter()
            .filter(|(key, _)| !bookkeeping.contains(&key.as_str()))
            .for_each(|member| member.hash(&mut hasher));
    }
    hasher.finish()
}

/// Whether the manifest has dropped nothing that rollcheck's last apply set.
fn keeps_all(manifest: &Value, live: &Value) -> bool {
    let Some(owned) = fields::ours(live) else { return false };
    // A map or list that is owned as a whole, such as a selector, can lose a part and still be there.
    let outline = |object| {
        let mut parts = Vec::new();
        let mut add = |_: &[&str], value: Option<&Value>| {
            parts.push(value.map(|value| (value.is_object() || value.is_array()).then(|| value.clone())))
        };
        fields::walk(owned, object, &mut add);
        parts
    };
    let wanted = outline(manifest);
    !wanted.contains(&None) && wanted == outline(live)
}

fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Object(whole), Value::Object(part)) => part.iter().all(|(key, value)| match whole.get(key) {
            _ if key == run_id::LABEL => true,
            Some(own) => contains(own, value),
            None if key == "labels" => contains(&Value::Object(Default::default()), value),
            None => key == "creationTimestamp" && value.is_null(),
        }),
        (Value::Array(whole), Value::Array(part)) => {
            whole.len() == part.len() && whole.iter().zip(part).all(|(own, item)| contains(own, item))
        }
        _ => whole == part,
    }
}
