//! Does what server-side apply cannot do by itself: makes a field that has left the manifest leave the object.
//!
//! The server removes a field only if the applier owned it and nobody else does, so ownership is rewritten first.

use serde_json::{Map, Value, json};

use crate::model::{
    Kind, ObjectId,
    fields::{self, MANAGER},
    text,
};

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const RESTARTED: &str = "kubectl.kubernetes.io/restartedAt";

/// A merge patch that removes the fields which `old` has and `new` lacks, outside lists. Nothing if there are none.
pub fn removals(old: &Value, new: &Value) -> Option<Value> {
    let removal = |(name, value): (&String, &Value)| match new.get(name) {
        None => Some((name.clone(), Value::Null)),
        Some(new) => Some((name.clone(), removals(value, new)?)),
    };
    let patch: Map<_, _> = old.as_object()?.iter().filter_map(removal).collect();
    (!patch.is_empty()).then(|| patch.into())
}

/// The manifest that `kubectl apply` last applied, or null.
pub fn last_applied(live: &Value) -> Value {
    serde_json::from_str(live["metadata"]["annotations"][LAST_APPLIED].as_str().unwrap_or_default()).unwrap_or_default()
}

/// Whether a field conflict with this manager is only a matter of who applied the manifests last.
pub fn is_predecessor(manager: &str) -> bool {
    ["kubectl-client-side-apply", "kubectl-create", "kubectl-last-applied", "before-first-apply", MANAGER]
        .contains(&manager)
}

/// A JSON Patch that must come before the apply, if one must.
pub fn preparation(id: &ObjectId, manifest: &Value, live: &Value, autoscaled: bool) -> Option<Value> {
    let mut steps = Vec::new();
    if let Some(entries) = take_over(id, manifest, live, autoscaled) {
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

/// The entries of other managers that will still be theirs once rollcheck has taken the object over.
pub fn lasting_entries(live: &Value) -> impl Iterator<Item = &Value> {
    let first_time = fields::ours(live).is_none();
    fields::entries(live).iter().filter(move |entry| entry["subresource"].is_null() && !is_inherited(entry, first_time))
}

/// Whether all of an entry's fields came from an earlier version of the manifests.
fn is_inherited(entry: &Value, first_time: bool) -> bool {
    let keeps_last_applied = || entry["fieldsV1"]["f:metadata"]["f:annotations"].get(format!("f:{LAST_APPLIED}"));
    entry["subresource"].is_null()
        && match text(entry, "/manager") {
            // Once rollcheck has an object, `apply --server-side` is how others add to it. An update is `rollout undo`.
            "kubectl" => first_time || entry["operation"] == "Update",
            // rollcheck's own update is a `preparation`.
            "kubectl-client-side-apply" | MANAGER => true,
            "kubectl-create" => keeps_last_applied().is_some(),
            _ => false,
        }
}

/// New `managedFields`, unless they are right as they are.
fn take_over(id: &ObjectId, manifest: &Value, live: &Value, autoscaled: bool) -> Option<Vec<Value>> {
    // A Job's or a Pod's spec cannot change, so Skaffold's labels in it have to stay where they are.
    if id.is(Kind::Job) || id.is(Kind::Pod) {
        return None;
    }
    let first_time = fields::ours(live).is_none();
    let (inherited, mut others): (Vec<_>, Vec<_>) =
        fields::entries(live).iter().cloned().partition(|entry| is_inherited(entry, first_time));
    let mut ours = inherited.iter().find(|entry| fields::is_ours(entry)).or(inherited.last())?.clone();
    (ours["manager"], ours["operation"]) = (MANAGER.into(), "Apply".into());
    let set = &mut ours["fieldsV1"];
    inherited.iter().for_each(|entry| fields::union(set, &entry["fieldsV1"]));
    if id.is(Kind::Secret)
        && let Some(keys) = set.as_object_mut()?.remove("f:stringData")
    {
        fields::union(set, &json!({"f:data": keys}));
    }

    // `kubectl apply` removes what it once applied even if `kubectl set` or `edit` has touched it since.
    let (before, last_applied) = (set.clone(), last_applied(live));
    let by_hand = |entry: &&mut Value| text(entry, "/manager").starts_with("kubectl") && entry["subresource"].is_null();
    for entry in others.iter_mut().filter(by_hand) {
        fields::union(set, &take_dropped(&mut entry["fieldsV1"], &before, &last_applied, manifest));
    }
    // The server copies serviceAccountName to its deprecated twin, and back if only the twin is left.
    for (owned, pod) in [
        ("/f:spec/f:template/f:spec", "/spec/template/spec"),
        ("/f:spec/f:jobTemplate/f:spec/f:template/f:spec", "/spec/jobTemplate/spec/template/spec"),
    ] {
        if let Some(owned) = set.pointer_mut(owned).filter(|owned| owned.get("f:serviceAccountName").is_some())
            && manifest.pointer(pod).is_some_and(|pod| !id.is_custom() && pod["serviceAccountName"].is_null())
        {
            owned["f:serviceAccount"] = json!({});
        }
    }
    // Removing the mark of a restart, which `rollout undo` can bring back, would restart the pods again.
    if manifest["spec"]["template"]["metadata"]["annotations"][RESTARTED].is_null()
        && let Some(Value::Object(owned)) = set.pointer_mut("/f:spec/f:template/f:metadata/f:annotations")
    {
        owned.remove(&format!("f:{RESTARTED}"));
    }
    // Letting go of the count keeps it from being reset when it is left out.
    if autoscaled && let Some(spec) = set.get_mut("f:spec").and_then(Value::as_object_mut) {
        spec.remove("f:replicas");
    }
    let shed_by_others = others.iter().any(|entry| !fields::entries(live).contains(entry));
    if inherited.len() == 1 && fields::ours(live) == Some(set) && !shed_by_others {
        return None;
    }
    // Owning a map itself would delete it, with other managers' keys in it, when the manifest has none.
    for (parent, map) in [
        ("/f:metadata", "f:annotations"),
        ("/f:metadata", "f:labels"),
        ("/f:spec/f:template/f:metadata", "f:annotations"),
    ] {
        set.pointer_mut(parent).and_then(|parent| parent.get_mut(map)?.as_object_mut()?.remove("."));
    }
    others.push(ours);
    Some(others)
}

/// Takes out of a field set, and returns, what was `owned` or `last_applied` and is no longer in the manifest.
fn take_dropped(set: &mut Value, owned: &Value, last_applied: &Value, manifest: &Value) -> Value {
    let mut taken = json!({});
    let Some(members) = set.as_object_mut() else { return taken };
    members.retain(|step, inner| {
        let [last_applied, manifest] =
            [last_applied, manifest].map(|at| fields::follow(at, step).unwrap_or(&Value::Null));
        if step == "." || owned.get(step).is_none() && last_applied.is_null() {
            return true;
        }
        // Others keep their own keys in these.
        let is_shared = matches!(&**step, "f:metadata" | "f:labels" | "f:annotations" | "f:data");
        if manifest.is_null() && !is_shared {
            taken[step] = inner.take();
            return false;
        }
        let below = take_dropped(inner, &owned[step], last_applied, manifest);
        if below == json!({}) {
            return true;
        }
        taken[step] = below;
        // An empty set would mean that the field itself is owned.
        *inner != json!({})
    });
    taken
}
