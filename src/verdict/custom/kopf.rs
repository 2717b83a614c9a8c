//! Reads how far an operator that is built on kopf has come, from the annotations that kopf keeps on a resource.

use serde_json::Value;

use crate::model::text;

const PREFIX: &str = "kopf.zalando.org/";
/// It holds the spec once the handlers are through with it.
const HANDLED: &str = "kopf.zalando.org/last-handled-configuration";

/// Says what the operator has yet to do, if the annotations show anything.
pub fn unfinished(resource: &Value) -> Option<String> {
    let annotations = resource["metadata"]["annotations"].as_object()?;
    let handled_spec = annotations.get(HANDLED).and_then(read).map(|handled| handled["spec"].clone());
    // Going back to the handled spec calls no handler, and so leaves the notes of the failed ones in place.
    if handled_spec.as_ref().is_some_and(|spec| !spec.is_object() || *spec == resource["spec"]) {
        return None;
    }
    let mut of_kopf = annotations.iter().filter(|(key, _)| key.starts_with(PREFIX));
    match of_kopf.find_map(|(key, note)| Some((key, retried_error(&read(note)?)?))) {
        Some((key, error)) => Some(format!("its operator is retrying a handler, by the annotation {key}: {error}")),
        None => handled_spec.map(|_| format!("its operator has not handled this spec, by the annotation {HANDLED}")),
    }
}

fn read(annotation: &Value) -> Option<Value> {
    serde_json::from_str(annotation.as_str()?).ok()
}

/// A handler's note has `failure` only once kopf has given up on it.
fn retried_error(progress: &Value) -> Option<String> {
    let is_for_spec = matches!(text(progress, "/purpose"), "create" | "update");
    let is_open = progress["success"] == false && progress["failure"] == false;
    progress["message"].as_str().filter(|_| is_for_spec && is_open).map(Into::into)
}
