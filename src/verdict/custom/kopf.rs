//! Reads how far an operator that is built on kopf has come, from the annotations that kopf keeps on a resource.

use serde_json::Value;

use crate::model::text;

const PREFIX: &str = "kopf.zalando.org/";
/// It holds the spec once the handlers are through with it.
const HANDLED: &str = "kopf.zalando.org/last-handled-configuration";

/// Says what the operator has yet to do, if the annotations show anything.
pub fn unfinished(resource: &Value) -> Option<String> {
    let annotations = resource["metadata"]["annotations"].as_object()?;
    let mut of_kopf = annotations.iter().filter(|(key, _)| key.starts_with(PREFIX));
    if let Some((key, error)) = of_kopf.find_map(|(key, note)| Some((key, retried_error(&read(note)?)?))) {
        return Some(format!("its operator is retrying a handler, by the annotation {key}: {error}"));
    }
    let handled = read(annotations.get(HANDLED)?)?;
    let is_outdated = handled["spec"].is_object() && handled["spec"] != resource["spec"];
    is_outdated.then(|| format!("its operator has not handled this spec, by the annotation {HANDLED}"))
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
