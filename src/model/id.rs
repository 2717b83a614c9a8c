//! How an object is named, in every layer.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    json::text,
    kinds::{Kind, group_of, is_built_in},
};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectId {
    pub api_version: String,
    pub kind: String,
    /// Absent for cluster-scoped objects, and never empty.
    pub namespace: Option<String>,
    pub name: String,
}

/// An object without its API version, which a cluster may stop serving while the object lives on.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Identity {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub group: String,
    pub kind: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub name: String,
}

impl From<&ObjectId> for Identity {
    fn from(id: &ObjectId) -> Self {
        let ObjectId { kind, namespace, name, .. } = id.clone();
        Self { group: id.group().into(), kind, namespace, name }
    }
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

    /// For a manifest, which may have only the prefix of its name.
    pub fn as_written(manifest: &Value) -> Self {
        let id = Self::of(manifest);
        if id.name.is_empty() { Self { name: text(manifest, "/metadata/generateName").into(), ..id } } else { id }
    }

    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    pub fn known_kind(&self) -> Kind {
        Kind::named(self.group(), &self.kind)
    }

    /// For one of Kubernetes' own kinds.
    pub fn is(&self, kind: Kind) -> bool {
        self.kind == kind.name() && !self.is_custom()
    }

    pub fn is_custom(&self) -> bool {
        !is_built_in(self.group())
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
