//! Says which objects to list or watch, and reads the items that come back.

use std::{sync::Arc, time::Duration};

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::error::Error;
use crate::model::{ApiKind, Kind, run_id::RECORD_LABEL};

#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    pub kind: Arc<ApiKind>,
    /// All namespaces if absent.
    pub namespace: Option<String>,
    pub(super) labels: Option<String>,
    pub(super) fields: Option<String>,
    pub(super) metadata_only: bool,
    pub(super) patience: Option<Duration>,
}

impl Query {
    pub fn all(kind: Arc<ApiKind>, namespace: Option<&str>) -> Self {
        let namespace = namespace.map(Into::into);
        Self { kind, namespace, labels: None, fields: None, metadata_only: false, patience: None }
    }

    pub fn labels(self, selector: impl ToString) -> Self {
        Self { labels: Some(selector.to_string()).filter(|selector| !selector.is_empty()), ..self }
    }

    /// A namespace's run records can be a hundred times as large as its other ConfigMaps together. This takes the place
    /// of a label selector, and does nothing to a query for another kind.
    pub fn without_records(self) -> Self {
        if self.kind.known_kind() == Kind::ConfigMap { self.labels(format!("!{RECORD_LABEL}")) } else { self }
    }

    pub fn fields(self, selector: impl Into<String>) -> Self {
        Self { fields: Some(selector.into()), ..self }
    }

    pub fn named(self, name: &str) -> Self {
        self.fields(format!("metadata.name={name}"))
    }

    /// Asks for the objects without their spec, status and data.
    pub fn metadata_only(self) -> Self {
        Self { metadata_only: true, ..self }
    }

    /// Gives up after this long, and in silence, because the run can do without the answer.
    pub fn optional(self, patience: Duration) -> Self {
        Self { patience: Some(patience), ..self }
    }

    /// Items of a list lack their kind, which this adds.
    pub fn parse(&self, item: &RawValue) -> Result<Value, Error> {
        let mut fields: serde_json::Map<String, Value> = serde_json::from_str(item.get())?;
        fields.insert("apiVersion".into(), self.kind.api_version.clone().into());
        fields.insert("kind".into(), self.kind.kind.clone().into());
        Ok(fields.into())
    }
}

/// The little of an item that is needed to route it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Header {
    pub name: String,
    pub uid: String,
    pub resource_version: String,
}

impl Header {
    pub fn of(item: &RawValue) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct WithHeader {
            metadata: Header,
        }
        Ok(serde_json::from_str::<WithHeader>(item.get())?.metadata)
    }
}
