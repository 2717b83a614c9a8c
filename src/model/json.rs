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

/// Whether another object manages this one, as a Deployment does its ReplicaSets.
pub fn has_controller(object: &Value) -> bool {
    items(object, "/metadata/ownerReferences").iter().any(|owner| owner["controller"] == true)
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
