//! Compares an object with a manifest, or with another state of itself.

use serde_json::{Map, Value};

use super::takeover::{self, LAST_APPLIED};
use crate::model::{OWED_RESTARTS, annotations, fields, run_id};

/// The parts of `metadata` that say something about an object, other than which it is.
const TELLING_METADATA: [&str; 4] = ["labels", "annotations", "finalizers", "ownerReferences"];
/// Labels and annotations that change without the object doing so.
const BOOKKEEPING: [&str; 7] = [
    run_id::LABEL,
    annotations::APP,
    annotations::CREATED_FOR,
    LAST_APPLIED,
    OWED_RESTARTS,
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
];

/// The object without its name, its status, the run id or any bookkeeping.
pub fn essence(object: Value) -> Value {
    let Value::Object(mut object) = object else { return object };
    object.retain(|key, _| !matches!(key.as_str(), "apiVersion" | "kind" | "status"));
    if let Some(Value::Object(mut metadata)) = object.remove("metadata") {
        for map in metadata.values_mut().filter_map(Value::as_object_mut) {
            map.retain(|key, _| !BOOKKEEPING.contains(&key.as_str()));
        }
        let is_empty = |value: &Value| value.as_object().is_some_and(Map::is_empty);
        metadata.retain(|key, value| TELLING_METADATA.contains(&key.as_str()) && !is_empty(value));
        object.extend((!metadata.is_empty()).then(|| ("metadata".into(), metadata.into())));
    }
    object.into()
}

/// Whether an apply did more than relabel the object. Controllers add finalizers and owners at any time, so those
/// say nothing about it.
pub fn was_changed(before: &Value, after: &Value) -> bool {
    let differ_in = |pointer| !members(before, pointer, &BOOKKEEPING).eq(members(after, pointer, &BOOKKEEPING));
    has_new_body(before, after) || differ_in("/metadata/labels") || differ_in("/metadata/annotations")
}

/// Whether an apply changed more than the object's metadata.
pub fn has_new_body(before: &Value, after: &Value) -> bool {
    let body = |object| members(object, "", &["metadata", "status"]);
    !body(before).eq(body(after))
}

fn members<'a>(object: &'a Value, pointer: &str, ignored: &'a [&str]) -> impl Iterator<Item = (&'a String, &'a Value)> {
    let map = object.pointer(pointer).and_then(Value::as_object);
    map.into_iter().flatten().filter(|(key, _)| !ignored.contains(&key.as_str()))
}

/// Whether `whole` has every value that `part` has, but for the run id.
pub fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Object(whole), Value::Object(part)) => part.iter().all(|(key, value)| has_member(whole, key, value)),
        (Value::Array(whole), Value::Array(part)) => {
            whole.len() == part.len() && whole.iter().zip(part).all(|(own, item)| contains(own, item))
        }
        _ => whole == part,
    }
}

fn has_member(whole: &Map<String, Value>, key: &str, value: &Value) -> bool {
    match (key, whole.get(key)) {
        (run_id::LABEL, _) => true,
        (_, Some(own)) => contains(own, value),
        // The run id may be the only label.
        ("labels", None) => contains(&Map::new().into(), value),
        // Generators write this into pod templates, and the server drops it.
        ("creationTimestamp", None) => value.is_null(),
        (_, None) => false,
    }
}

/// Whether the manifest still has everything that rollcheck's last apply set.
pub fn drops_nothing(manifest: &Value, live: &Value) -> bool {
    let Some(owned) = fields::ours(live) else { return false };
    let mut has_all = true;
    fields::walk(owned, manifest, &mut |path, wanted| {
        has_all &= match (wanted, fields::at(live, path)) {
            // A map or list that is owned as a whole, such as a selector, can lose a part and still be there.
            (Some(wanted), Some(current)) if current.is_object() || current.is_array() => wanted == current,
            (Some(_), Some(_)) => true,
            _ => false,
        };
    });
    has_all
}

/// Whether the manifest would cut short a map or a list that another manager owns as a whole, such as a selector.
pub fn narrows_what_others_own(manifest: &Value, live: &Value) -> bool {
    let mut narrows = false;
    for entry in takeover::lasting_entries(live) {
        fields::walk(&entry["fieldsV1"], manifest, &mut |path, wanted| {
            narrows |= wanted.is_some_and(|wanted| Some(wanted) != fields::at(live, path));
        });
    }
    narrows
}
