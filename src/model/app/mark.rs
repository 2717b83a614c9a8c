//! An app's name, and the mark that it puts on its objects.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{
    annotations::{APP, CREATED_FOR},
    id::ObjectId,
    names::is_dns_label,
};

/// Always a DNS label, so that it fits into names and labels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AppName(String);

impl FromStr for AppName {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match is_dns_label(name) {
            true => Ok(Self(name.into())),
            false => Err("must be 1 to 63 lower-case letters, digits or '-', with a letter or digit at each end"),
        }
    }
}

impl fmt::Display for AppName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AppId {
    pub namespace: String,
    pub name: AppName,
}

impl AppId {
    /// The mark names the object too, so that it is void on any other to which an operator copies it.
    pub fn mark_for(&self, id: &ObjectId) -> String {
        let (group, kind, namespace, name) = id.identity();
        format!("{}/{}:{group}/{kind}/{}/{name}", self.namespace, self.name, namespace.unwrap_or_default())
    }

    /// The app that the object belongs to.
    pub fn of(object: &Value) -> Option<Self> {
        Self::read(object, APP)
    }

    /// The app for which `--create-namespace` made this namespace.
    pub fn that_created(namespace: &Value) -> Option<Self> {
        Self::read(namespace, CREATED_FOR)
    }

    fn read(object: &Value, annotation: &str) -> Option<Self> {
        let mark = object["metadata"]["annotations"][annotation].as_str()?;
        let (namespace, name) = mark.split_once(':')?.0.split_once('/')?;
        let app = Self { namespace: namespace.into(), name: name.parse().ok()? };
        (app.mark_for(&ObjectId::of(object)) == mark).then_some(app)
    }

    /// A command line that acts on this app.
    pub fn command(&self, verb: &str) -> String {
        format!("rollcheck {verb} --app {} -n {}", self.name, self.namespace)
    }
}

impl fmt::Display for AppId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "app {} in namespace {}", self.name, self.namespace)
    }
}
