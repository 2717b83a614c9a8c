//! Tells whether anyone has changed what rollcheck applied.

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD as BASE64};
use ring::digest::{Context, SHA256};
use serde_json::Value;

use super::OWED_RESTARTS;
use crate::model::{annotations::APP, fields, run_id, text};

/// The server does not store these maps while they are empty.
const OMITTED_IF_EMPTY: [&str; 6] = ["f:annotations", "f:labels", "f:data", "f:binaryData", "f:limits", "f:requests"];

/// It changes whenever someone changes or takes a field that rollcheck has applied, bookkeeping and replicas aside.
pub fn digest_of_our_fields(object: &Value) -> String {
    let (_, of_others) = fields::partition(fields::entries(object), fields::is_ours);
    let mut hash = Context::new(&SHA256);
    hash.update(text(object, "/metadata/uid").as_bytes());
    fields::walk(fields::ours(object).unwrap_or(&Value::Null), object, &mut |path, value| match path {
        [] | ["f:spec", "f:replicas"] | ["f:status", ..] => {}
        ["f:metadata", "f:labels", label] if label.strip_prefix("f:") == Some(run_id::LABEL) => {}
        ["f:metadata", "f:annotations", key] if matches!(key.strip_prefix("f:"), Some(OWED_RESTARTS | APP)) => {}
        _ => {
            let value = without_others_members(path, value.unwrap_or(&Value::Null), &of_others);
            hash.update(format!("{}={value}\n", path.join("/")).as_bytes());
        }
    });
    BASE64.encode(&hash.finish().as_ref()[..9])
}

/// A manifest with `annotations: {}` makes that map a field of ours. What others then put into it is not.
fn without_others_members(path: &[&str], value: &Value, of_others: &Value) -> Value {
    let mut value = value.clone();
    let Some(map) = value.as_object_mut().filter(|map| !map.is_empty()) else { return value };
    map.retain(|key, _| !fields::has(of_others, &[path, &[&format!("f:{key}")]].concat()));
    let is_omitted = map.is_empty() && path.last().is_some_and(|name| OMITTED_IF_EMPTY.contains(name));
    if is_omitted { Value::Null } else { value }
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

        live["spec"]["selector"]["app"] = json!("other");
        assert_ne!(digest_of_our_fields(&live), digest_of_our_fields(&applied));
    }
}
