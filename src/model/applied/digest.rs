//! Tells whether anyone has changed what rollcheck applied.

use std::borrow::Cow;

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD as BASE64};
use ring::digest::{Context, SHA256};
use serde_json::{Map, Value};

use super::OWED_RESTARTS;
use crate::model::{annotations::APP, fields, run_id, text};

/// The server does not store these maps while they are empty, and gives them to whoever adds the first member.
const OPEN_MAPS: [&str; 4] = ["f:annotations", "f:labels", "f:limits", "f:requests"];
/// Whoever fills one of these has put something there that must not be lost.
const DATA: [&str; 2] = ["f:data", "f:binaryData"];

/// It changes whenever someone changes or takes a field that rollcheck has applied, bookkeeping and replicas aside.
pub fn digest_of_our_fields(object: &Value) -> String {
    digest(object, |path, value| our_part(path, value, object))
}

/// A run record may hold the digest of an earlier release, which took each field whole.
pub fn has_digest(object: &Value, stored: &str) -> bool {
    digest_of_our_fields(object) == stored || digest(object, |_, value| Some(Cow::Borrowed(value))) == stored
}

/// `what_counts` gets each field of ours, with its path.
fn digest(object: &Value, what_counts: impl for<'a> Fn(&[&str], &'a Value) -> Option<Cow<'a, Value>>) -> String {
    let mut hash = Context::new(&SHA256);
    hash.update(text(object, "/metadata/uid").as_bytes());
    fields::walk(fields::ours(object).unwrap_or(&Value::Null), object, &mut |path, value| match path {
        [] | ["f:spec", "f:replicas"] | ["f:status", ..] => {}
        ["f:metadata", "f:labels", label] if label.strip_prefix("f:") == Some(run_id::LABEL) => {}
        ["f:metadata", "f:annotations", key] if matches!(key.strip_prefix("f:"), Some(OWED_RESTARTS | APP)) => {}
        _ => {
            if let Some(value) = what_counts(path, value.unwrap_or(&Value::Null)) {
                hash.update(format!("{}={value}\n", path.join("/")).as_bytes());
            }
        }
    });
    BASE64.encode(&hash.finish().as_ref()[..9])
}

/// A manifest with `annotations: {}` makes that map a field of ours. What others then put into it is not.
fn our_part<'a>(path: &[&str], value: &'a Value, object: &Value) -> Option<Cow<'a, Value>> {
    let name = path.last()?;
    let part = match value.as_object().filter(|_| !DATA.contains(name)) {
        Some(map) => {
            let mut ours = map.clone();
            ours.retain(|key, _| !has_other_owner(object, &[path, &[&format!("f:{key}")]].concat()));
            Cow::Owned(ours.into())
        }
        None => Cow::Borrowed(value),
    };
    let is_empty = part.is_null() || part.as_object().is_some_and(Map::is_empty);
    (!is_empty || !OPEN_MAPS.contains(name)).then_some(part)
}

fn has_other_owner(object: &Value, path: &[&str]) -> bool {
    fields::entries(object).iter().any(|entry| !fields::is_ours(entry) && fields::has(&entry["fieldsV1"], path))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_others_put_into_a_map_that_was_applied_empty_is_no_change() {
        let ours = json!({"f:metadata": {"f:annotations": {}}, "f:spec": {"f:resources": {}, "f:selector": {}}});
        let theirs =
            json!({"f:metadata": {"f:annotations": {"f:revision": {}}}, "f:spec": {"f:resources": {"f:limits": {}}}});
        let applied = json!({
            "metadata": {"managedFields": [{"manager": "rollcheck", "operation": "Apply", "fieldsV1": ours}]},
            "spec": {"resources": {}, "selector": {"app": "web"}},
        });
        let mut live = applied.clone();
        live["metadata"]["managedFields"].as_array_mut().unwrap().push(json!({"manager": "other", "fieldsV1": theirs}));
        live["metadata"]["annotations"] = json!({"revision": "2"});
        live["spec"]["resources"] = json!({"limits": {"cpu": "1"}});
        assert_eq!(digest_of_our_fields(&live), digest_of_our_fields(&applied));

        // The first writer may take the map itself.
        live["metadata"]["managedFields"][0]["fieldsV1"].as_object_mut().unwrap().remove("f:metadata");
        assert_eq!(digest_of_our_fields(&live), digest_of_our_fields(&applied));
        assert!(has_digest(&applied, &digest(&applied, |_, value| Some(Cow::Borrowed(value)))));

        live["spec"]["selector"]["app"] = json!("other");
        assert_ne!(digest_of_our_fields(&live), digest_of_our_fields(&applied));
    }
}
