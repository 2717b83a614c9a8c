//! Checks a custom resource against a definition that the server does not have yet.
//!
//! This catches the typos: unknown fields, wrong types, missing fields and values outside an enum.
//! Patterns, bounds and CEL rules are left to the server.

use serde_json::Value;

use crate::model::{items, text};

const METADATA: [&str; 7] =
    ["name", "generateName", "namespace", "labels", "annotations", "finalizers", "ownerReferences"];

pub fn check(definition: &Value, object: &Value) -> Vec<String> {
    let version = text(object, "/apiVersion").rsplit('/').next().unwrap_or_default();
    let Some(version) = items(definition, "/spec/versions").iter().find(|served| served["name"] == version) else {
        return Vec::new();
    };
    let metadata = object["metadata"].as_object().into_iter().flat_map(|metadata| metadata.keys());
    let mut faults: Vec<_> = metadata
        .filter(|key| !METADATA.contains(&key.as_str()))
        .map(|key| format!("metadata.{key}: unknown field"))
        .collect();
    check_value(&version["schema"]["openAPIV3Schema"], object, "", &mut faults);
    faults
}

fn check_value(schema: &Value, value: &Value, path: &str, faults: &mut Vec<String>) {
    let expected = text(schema, "/type");
    let fits = match value {
        Value::Null => return,
        Value::Bool(_) => expected == "boolean",
        Value::Number(number) => expected == "number" || expected == "integer" && !number.is_f64(),
        Value::String(_) => expected == "string",
        Value::Array(_) => expected == "array",
        Value::Object(_) => expected == "object",
    };
    if !fits && !expected.is_empty() {
        return faults.push(format!("{path}: expected {expected}"));
    }
    if let Some(allowed) = schema["enum"].as_array().filter(|allowed| !allowed.contains(value)) {
        faults.push(format!("{path}: must be one of {}", Value::from(allowed.clone())));
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        check_value(&schema["items"], item, &format!("{path}[{index}]"), faults);
    }
    let Some(fields) = value.as_object().filter(|_| schema.is_object()) else { return };
    let within = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
    for name in items(schema, "/required").iter().filter_map(Value::as_str) {
        if !fields.contains_key(name) && schema["properties"][name].get("default").is_none() {
            faults.push(format!("{}: required", within(name)));
        }
    }
    let is_resource = path.is_empty() || schema["x-kubernetes-embedded-resource"] == true;
    for (name, inner) in fields {
        match schema["properties"].get(name).or(schema.get("additionalProperties")) {
            _ if is_resource && matches!(&**name, "apiVersion" | "kind" | "metadata") => {}
            Some(schema) => check_value(schema, inner, &within(name), faults),
            None if schema["x-kubernetes-preserve-unknown-fields"] == true => {}
            None => faults.push(format!("{}: unknown field", within(name))),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn faults(spec: Value) -> Vec<String> {
        let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "required": ["size", "tier"], "properties": {
            "size": {"type": "integer"},
            "tier": {"type": "string", "enum": ["gold", "tin"], "default": "tin"},
            "port": {"x-kubernetes-int-or-string": true},
            "tags": {"type": "object", "additionalProperties": {"type": "string"}},
            "parts": {"type": "array", "items": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
        }}}});
        let definition = json!({"spec": {"versions": [{"name": "v1", "schema": {"openAPIV3Schema": schema}}]}});
        check(
            &definition,
            &json!({"apiVersion": "example.com/v1", "kind": "Gizmo", "metadata": {"name": "g"}, "spec": spec}),
        )
    }

    #[test]
    fn what_the_schema_allows_passes() {
        assert_eq!(
            faults(json!({"size": 1, "port": "http", "tags": {"a": "b"}, "parts": [{"any": {"thing": 1}}]})),
            [""; 0]
        );
    }

    #[test]
    fn each_kind_of_typo_is_named_by_its_path() {
        let expected = [
            "spec.size: required",
            "spec.parts[0]: expected object",
            "spec.sise: unknown field",
            "spec.tags.a: expected string",
            r#"spec.tier: must be one of ["gold","tin"]"#,
        ];
        assert_eq!(faults(json!({"sise": 1, "tier": "lead", "tags": {"a": 1}, "parts": [1]})), expected);
    }
}
