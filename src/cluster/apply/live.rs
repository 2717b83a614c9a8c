//! What applying needs to know about an object that already exists.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

use crate::{
    fields::{self, MANAGER},
    object::{ObjectId, text},
    run_id,
    verdict::Template,
};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// Managers that applied the same manifests before: kubectl in its several modes, which Skaffold also uses.
const PREDECESSORS: [&str; 4] = ["kubectl-client-side-apply", "kubectl-create", "kubectl-last-applied", MANAGER];

pub struct Live {
    pub uid: String,
    pub terminating: bool,
    /// Changes whenever anything but the run id, the status or bookkeeping does.
    pub fingerprint: u64,
    pub template: Template,
    /// Whether applying the manifest provably changes nothing but the run id.
    pub up_to_date: bool,
    pub autoscaled: bool,
    /// Whether `preparation` has something to do.
    pub needs_preparation: bool,
    /// Whether it is a Job that kubectl applied with another pod template.
    pub other_template: bool,
}

impl Live {
    /// Also adjusts the manifest to what must not change.
    pub fn compare(id: &ObjectId, manifest: &mut Value, live: &Value, has_autoscaler: bool) -> Self {
        let scaled_by_controller = |entry: &Value| {
            let manager = text(entry, "/manager");
            entry["subresource"] == "scale"
                && ["kube-controller-manager", "keda", "autoscaler"].iter().any(|name| manager.contains(name))
        };
        let autoscaled = has_autoscaler || fields::entries(live).iter().any(scaled_by_controller);
        if autoscaled && let Some(spec) = manifest.get_mut("spec").and_then(Value::as_object_mut) {
            spec.remove("replicas");
        }
        // Operators copy labels to pods, so a new run id on a custom resource would restart them.
        if id.is_custom()
            && let Some(labels) = manifest["metadata"]["labels"].as_object_mut()
        {
            labels.remove(run_id::LABEL);
            labels.extend(
                live["metadata"]["labels"].get(run_id::LABEL).map(|label| (run_id::LABEL.into(), label.clone())),
            );
        }
        let needs_preparation = preparation(id, manifest, live, autoscaled).is_some();
        let last_applied =
            || serde_json::from_str::<Value>(live["metadata"]["annotations"][LAST_APPLIED].as_str()?).ok();
        Self {
            uid: text(live, "/metadata/uid").into(),
            terminating: !live["metadata"]["deletionTimestamp"].is_null(),
            fingerprint: fingerprint(live),
            template: Template::of(id, live),
            up_to_date: !needs_preparation && is_up_to_date(manifest, live),
            autoscaled,
            needs_preparation,
            other_template: id.is("Job")
                && fields::ours(live).is_none()
                && last_applied().is_some_and(|old| {
                    old["spec"]["template"]["spec"] != manifest["spec"]["template"]["spec"]
                        && !contains(&manifest["spec"]["template"]["spec"], &old["spec"]["template"]["spec"])
                }),
        }
    }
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

/// The manifest adds and changes nothing, and has dropped nothing that the last apply set.
fn is_up_to_date(manifest: &Value, live: &Value) -> bool {
    let Some(owned) = fields::ours(live) else { return false };
    let mut dropped = false;
    fields::walk(owned, manifest, &mut |_, value| dropped |= value.is_none());
    !dropped && contains(live, manifest)
}

fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Object(whole), Value::Object(part)) => part.iter().all(|(key, value)| match whole.get(key) {
            _ if key == run_id::LABEL => true,
            Some(own) => contains(own, value),
            None => key == "creationTimestamp" && value.is_null(),
        }),
        (Value::Array(whole), Value::Array(part)) => {
            whole.len() == part.len() && whole.iter().zip(part).all(|(own, item)| contains(own, item))
        }
        _ => whole == part,
    }
}

/// Whether a field conflict with this manager is only a matter of who applied the manifests last.
pub fn is_predecessor(manager: &str) -> bool {
    PREDECESSORS.contains(&manager) || manager == "before-first-apply"
}

/// A JSON Patch that must come before the apply, for what server-side apply cannot do by itself.
pub fn preparation(id: &ObjectId, manifest: &Value, live: &Value, autoscaled: bool) -> Option<Value> {
    let mut steps = Vec::new();
    if let Some(entries) = take_over(id, live, autoscaled) {
        steps.push(json!({"op": "replace", "path": "/metadata/managedFields", "value": entries}));
    }
    // The server defaulted rollingUpdate, so nobody can remove it by leaving it out, and it forbids the new type.
    for (strategy, kind) in [("strategy", "Recreate"), ("updateStrategy", "OnDelete")] {
        let (wanted, current) = (&manifest["spec"][strategy], &live["spec"][strategy]);
        if !id.is_custom()
            && wanted["type"] == kind
            && wanted["rollingUpdate"].is_null()
            && current["type"] != kind
            && current.get("rollingUpdate").is_some()
        {
            steps.push(json!({"op": "replace", "path": format!("/spec/{strategy}"), "value": {"type": kind}}));
        }
    }
    // Setting the version makes the server answer 409 if the object has changed since it was read.
    let guard =
        json!({"op": "replace", "path": "/metadata/resourceVersion", "value": live["metadata"]["resourceVersion"]});
    (!steps.is_empty()).then(|| [guard].into_iter().chain(steps).collect())
}

/// Makes the fields that kubectl or an earlier `preparation` set part of rollcheck's apply, so that leaving one
/// out removes it, and lets go of an autoscaled replica count, so that leaving it out does not reset it.
/// Nothing if the entries are right as they are.
fn take_over(id: &ObjectId, live: &Value, autoscaled: bool) -> Option<Vec<Value>> {
    let entries = fields::entries(live);
    let inherited = |entry: &Value| {
        let applied_by_kubectl = entry["manager"] == "kubectl" && entry["operation"] == "Apply";
        let keeps_last_applied =
            entry["fieldsV1"]["f:metadata"]["f:annotations"].get(format!("f:{LAST_APPLIED}")).is_some();
        let client_side = entry["manager"] == "kubectl-client-side-apply"
            || entry["manager"] == "kubectl-create" && keeps_last_applied;
        let prepared = entry["manager"] == MANAGER && entry["operation"] == "Update";
        // A Job's or a Pod's spec cannot change, so Skaffold's labels in it have to stay where they are.
        (applied_by_kubectl || client_side || prepared)
            && entry["subresource"].is_null()
            && !id.is("Job")
            && !id.is("Pod")
    };
    let owns_replicas = fields::ours(live).is_some_and(|set| set["f:spec"].get("f:replicas").is_some());
    if !(entries.iter().any(inherited) || autoscaled && owns_replicas) {
        return None;
    }
    let (merged, mut kept): (Vec<_>, Vec<_>) =
        entries.iter().cloned().partition(|entry| inherited(entry) || fields::is_ours(entry));
    let mut ours = merged.iter().find(|entry| fields::is_ours(entry)).or(merged.last())?.clone();
    (ours["manager"], ours["operation"]) = (MANAGER.into(), "Apply".into());
    let set = &mut ours["fieldsV1"];
    merged.iter().for_each(|entry| fields::union(set, &entry["fieldsV1"]));
    if id.is("Secret")
        && let Some(keys) = set.as_object_mut()?.remove("f:stringData")
    {
        fields::union(set, &json!({"f:data": keys}));
    }
    if autoscaled && let Some(spec) = set.get_mut("f:spec").and_then(Value::as_object_mut) {
        spec.remove("f:replicas");
    }
    // Owning a map itself would delete it, with other managers' keys in it, when the manifest has none.
    for (parent, map) in [
        ("/f:metadata", "f:annotations"),
        ("/f:metadata", "f:labels"),
        ("/f:spec/f:template/f:metadata", "f:annotations"),
    ] {
        set.pointer_mut(parent).and_then(|parent| parent.get_mut(map)?.as_object_mut()?.remove("."));
    }
    kept.push(ours);
    Some(kept)
}
