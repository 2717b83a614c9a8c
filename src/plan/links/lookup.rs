//! What the graph asks to have read from the cluster.

use crate::model::{Kind, ObjectId, group_of};

/// The objects of one kind in one namespace.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Shelf {
    pub namespace: String,
    pub api_version: String,
    pub kind: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Which {
    All,
    /// Only their names, to suggest one.
    Names,
    One(String),
}

/// Something to read from the cluster.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Lookup {
    pub shelf: Shelf,
    pub which: Which,
}

/// The namespace, the API group and the kind.
pub(super) type ShelfKey = (String, String, String);

impl Shelf {
    pub fn new(namespace: &str, (api_version, kind): (&str, &str)) -> Self {
        Self { namespace: namespace.into(), api_version: api_version.into(), kind: kind.into() }
    }

    /// For a kind of the core group.
    pub fn core(namespace: &str, kind: Kind) -> Self {
        Self::new(namespace, ("v1", kind.name()))
    }

    pub fn of(id: &ObjectId) -> Self {
        Self::new(id.namespace.as_deref().unwrap_or_default(), (&id.api_version, &id.kind))
    }

    pub fn id(&self, name: &str) -> ObjectId {
        let Self { namespace, api_version, kind } = self.clone();
        ObjectId { api_version, kind, namespace: Some(namespace), name: name.into() }
    }

    pub(super) fn key(&self) -> ShelfKey {
        (self.namespace.clone(), group_of(&self.api_version).into(), self.kind.clone())
    }
}
