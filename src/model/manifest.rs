//! An object and the place it came from.

use std::{collections::HashMap, fmt};

use serde_json::Value;

use super::{
    kinds::{Kind, group_of},
    origin::{InputError, Origin},
    timing,
};

#[derive(Clone, Debug)]
pub struct Manifest {
    pub origin: Origin,
    pub object: Value,
}

impl Manifest {
    pub fn api_version(&self) -> &str {
        self.object["apiVersion"].as_str().unwrap_or_default()
    }

    pub fn kind(&self) -> &str {
        self.object["kind"].as_str().unwrap_or_default()
    }

    /// `None` for an object that has only a `generateName`.
    pub fn name(&self) -> Option<&str> {
        self.metadata("name")
    }

    pub fn namespace(&self) -> Option<&str> {
        self.metadata("namespace")
    }

    pub fn metadata(&self, field: &str) -> Option<&str> {
        self.object["metadata"][field].as_str().filter(|text| !text.is_empty())
    }

    pub fn group(&self) -> &str {
        group_of(self.api_version())
    }

    pub fn known_kind(&self) -> Kind {
        Kind::named(self.group(), self.kind())
    }

    /// Leaves a namespace that is set, or malformed, as it is.
    pub fn default_to_namespace(&mut self, namespace: &str) {
        if let Some(Value::Object(metadata)) = self.object.get_mut("metadata")
            && metadata.get("namespace").is_none_or(|own| own.is_null() || own == "")
        {
            metadata.insert("namespace".to_owned(), namespace.into());
        }
    }

    /// Such as `deployment/web`.
    pub fn title(&self) -> String {
        let kind = self.kind().to_lowercase();
        match self.name().or(self.metadata("generateName")) {
            Some(name) => format!("{kind}/{name}"),
            None => kind,
        }
    }
}

/// An object in the manifests that this run does not apply.
pub struct Skipped {
    pub manifest: Manifest,
    /// Such as `a Helm hook for pre-delete`.
    pub reason: String,
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} is skipped, as it is {}", self.manifest.origin, self.manifest.title(), self.reason)
    }
}

/// Keeps the first definition of each object. A later one that differs from it is an error, unless the two take turns.
pub fn dedupe(manifests: Vec<Manifest>) -> (Vec<Manifest>, Vec<InputError>) {
    let mut seen: HashMap<_, Vec<&Manifest>> = HashMap::with_capacity(manifests.len());
    let mut errors = Vec::new();
    let is_first = manifests.iter().map(|manifest| {
        let Some(name) = manifest.name() else { return true };
        let namesakes = seen.entry((manifest.group(), manifest.kind(), manifest.namespace(), name)).or_default();
        let Some(first) = namesakes.iter().find(|other| !timing::take_turns(&other.object, &manifest.object)) else {
            namesakes.push(manifest);
            return true;
        };
        if first.object != manifest.object {
            let (title, first) = (manifest.title(), &first.origin);
            let message = format!("{title} is also defined at {first}, with different content; keep only one");
            errors.push(manifest.origin.error(message));
        }
        false
    });
    let is_first: Vec<bool> = is_first.collect();
    (manifests.into_iter().zip(is_first).filter_map(|(manifest, keep)| keep.then_some(manifest)).collect(), errors)
}
