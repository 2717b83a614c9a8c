//! Reads the conditions of an object that is known only as JSON.

use serde_json::Value;

use super::status::words;
use crate::model::{items, text};

/// A generation, which Argo Rollouts writes as a string.
pub fn generation(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

#[derive(Clone, Copy)]
pub struct Condition<'a>(pub &'a Value);

impl<'a> Condition<'a> {
    pub fn kind(self) -> &'a str {
        text(self.0, "/type")
    }

    pub fn reason(self) -> &'a str {
        text(self.0, "/reason")
    }

    pub fn status(self) -> &'a str {
        match self.0["status"].as_bool() {
            Some(true) => "True",
            Some(false) => "False",
            None => text(self.0, "/status"),
        }
    }

    pub fn is(self, status: &str) -> bool {
        self.status().eq_ignore_ascii_case(status)
    }

    pub fn is_stale(self, object: &Value) -> bool {
        generation(&self.0["observedGeneration"])
            .is_some_and(|seen| Some(seen) < generation(&object["metadata"]["generation"]))
    }
}

impl std::fmt::Display for Condition<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let detail = words(Some(self.reason()), self.0["message"].as_str());
        f.write_str(&words(Some(&format!("{} is {}", self.kind(), self.status())), Some(&detail)))
    }
}

pub fn conditions(status: &Value) -> impl Iterator<Item = Condition<'_>> {
    items(status, "/conditions").iter().map(Condition)
}

/// Some controllers append conditions instead of updating them, so the last one counts.
pub fn condition<'a>(object: &'a Value, kind: &str) -> Option<Condition<'a>> {
    conditions(&object["status"]).filter(|condition| condition.kind().eq_ignore_ascii_case(kind)).last()
}

/// The condition, if it has this status and describes the current spec.
pub fn current<'a>(object: &'a Value, kind: &str, status: &str) -> Option<Condition<'a>> {
    condition(object, kind).filter(|found| found.is(status) && !found.is_stale(object))
}
