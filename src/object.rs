//! How an object is named, in every layer.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// API groups that the API server itself implements. Every other group holds custom resources.
const BUILT_IN_GROUPS: &[&str] = &[
    "admissionregistration",
    "apiextensions",
    "apiregistration",
    "authentication",
    "authorization",
    "certificates",
    "coordination",
    "discovery",
    "events",
    "flowcontrol.apiserver",
    "internal.apiserver",
    "networking",
    "node",
    "rbac.authorization",
    "resource",
    "scheduling",
    "storage",
    "storagemigration",
];

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectId {
    pub api_version: String,
    pub kind: String,
    /// Absent for cluster-scoped objects, and never empty.
    pub namespace: Option<String>,
    pub name: String,
}

impl ObjectId {
    pub fn of(object: &Value) -> Self {
        let namespace = text(object, "/metadata/namespace");
        Self {
            api_version: text(object, "/apiVersion").into(),
            kind: text(object, "/kind").into(),
            namespace: (!namespace.is_empty()).then(|| namespace.into()),
            name: text(object, "/metadata/name").into(),
        }
    }

    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    /// The kind, if it is one of Kubernetes' own: a Knative `Service` is not a `Service`.
    pub fn built_in_kind(&self) -> Option<&str> {
        is_built_in(self.group()).then_some(&self.kind)
    }

    pub fn is(&self, built_in_kind: &str) -> bool {
        self.kind == built_in_kind && !self.is_custom()
    }

    pub fn is_custom(&self) -> bool {
        self.built_in_kind().is_none()
    }

    /// What two versions of one object have in common.
    pub fn identity(&self) -> (&str, &str, Option<&str>, &str) {
        (self.group(), &self.kind, self.namespace.as_deref(), &self.name)
    }

    /// A kubectl command line that acts on this object.
    pub fn kubectl(&self, verb: &str) -> String {
        match &self.namespace {
            Some(namespace) => format!("kubectl {verb} -n {namespace} {self}"),
            None => format!("kubectl {verb} {self}"),
        }
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = self.kind.to_lowercase();
        let shadows_a_built_in = matches!(&*kind, "service" | "deployment" | "statefulset" | "daemonset" | "job");
        if shadows_a_built_in && self.is_custom() {
            write!(f, "{kind}.{}/{}", self.group(), self.name)
        } else {
            write!(f, "{kind}/{}", self.name)
        }
    }
}

/// What applying did to an object.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    Created,
    Configured,
    Unchanged,
}

pub const NAME_RULE: &str = "may not be . or .., or hold / or %";

/// Whether an object of any kind can have this name. Others would be read as another path of the API.
pub fn is_possible_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(['/', '%'])
}

pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

pub fn is_built_in(group: &str) -> bool {
    !group.contains('.') || group.strip_suffix(".k8s.io").is_some_and(|prefix| BUILT_IN_GROUPS.contains(&prefix))
}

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
