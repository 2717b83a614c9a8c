//! Reads objects as JSON.

use serde::Serialize;
use serde_json::{
    Value,
    value::{RawValue, to_raw_value},
};

/// The string at a JSON pointer, or an empty one.
pub fn text<'a>(value: &'a Value, pointer: &str) -> &'a str {
    value.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The list at a JSON pointer, or an empty one.
pub fn items<'a>(value: &'a Value, pointer: &str) -> &'a [Value] {
    value.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// Every string in the value, at any depth.
pub fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(list) => list.iter().flat_map(strings).collect(),
        Value::Object(map) => map.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

/// The reference to the object that manages this one, as a Deployment does its ReplicaSets.
pub fn controller_of(object: &Value) -> Option<&Value> {
    items(object, "/metadata/ownerReferences").iter().find(|owner| owner["controller"] == true)
}

pub fn has_controller(object: &Value) -> bool {
    controller_of(object).is_some()
}

pub fn is_terminating(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

/// Whether its status has this condition, and that holds.
pub fn has_condition(object: &Value, kind: &str) -> bool {
    find_condition(object, kind, "True").is_some()
}

pub fn find_condition<'a>(object: &'a Value, kind: &str, status: &str) -> Option<&'a Value> {
    items(object, "/status/conditions").iter().find(|found| found["type"] == kind && found["status"] == status)
}

/// An object as compact text, which takes far less room than a `Value`. What is kept for a whole run is kept so.
#[derive(Clone, Debug, Serialize)]
pub struct Packed(Box<RawValue>);

impl Packed {
    pub fn new(object: &Value) -> Self {
        Self(to_raw_value(object).expect("any value can be written as JSON"))
    }

    pub fn unpack(&self) -> Value {
        serde_json::from_str(self.0.get())
            .expect("it was written from a value that had been read under the same limits")
    }
}
