//! Gives each manifest its place in the API, its namespace and its name.

use std::{collections::BTreeSet, sync::Arc};

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use futures::future::try_join_all;
use serde_json::Value;

use super::Item;
use crate::{
    cluster::{Cluster, Error},
    model::{Action, ApiKind, InputError, Kind, Manifest, ObjectId, RunId, dedupe, group_of, is_built_in, text},
};

/// What the server sets. A manifest has these when it was saved from a cluster.
const SERVER_METADATA: [&str; 6] =
    ["managedFields", "resourceVersion", "uid", "creationTimestamp", "generation", "selfLink"];

pub struct Namespaces {
    /// For objects that name none. Never empty.
    pub default: String,
    /// Whether `default` comes from `-n`, which a manifest may not contradict.
    pub explicit: bool,
}

impl Namespaces {
    pub fn of<'a>(&'a self, manifest: &'a Manifest) -> Result<&'a str, String> {
        match manifest.namespace() {
            Some(own) if self.explicit && own != self.default => {
                Err(format!("its namespace is {own}, but --namespace says {}", self.default))
            }
            own => Ok(own.unwrap_or(&self.default)),
        }
    }
}

/// Returns the objects that can be applied, and what is wrong with the others.
pub async fn resolve(
    cluster: &Cluster,
    manifests: Vec<Manifest>,
    namespaces: &Namespaces,
) -> Result<(Vec<Item>, Vec<InputError>), Error> {
    let defined: Vec<_> = manifests.iter().flat_map(|manifest| defined_by(&manifest.object)).collect();
    let defined_as = |manifest: &Manifest| {
        defined.iter().find(|kind| kind.api_version == manifest.api_version() && kind.kind == manifest.kind())
    };
    let others = manifests.iter().filter(|manifest| defined_as(manifest).is_none());
    let kinds: BTreeSet<_> = others.map(|manifest| (manifest.api_version(), manifest.kind())).collect();
    cluster.discover(manifests.iter().map(Manifest::api_version)).await?;
    try_join_all(kinds.iter().map(|(api_version, kind)| cluster.await_kind(api_version, kind))).await?;
    let catalog = cluster.catalog();
    let resource_of = |manifest: &Manifest| {
        defined_as(manifest).cloned().or_else(|| catalog.find(manifest.api_version(), manifest.kind()))
    };

    let any_unknown = manifests.iter().any(|manifest| resource_of(manifest).is_none());
    let served = if any_unknown { cluster.all_kinds().await.unwrap_or_default() } else { Vec::new() };
    let (mut placed, mut errors) = (Vec::new(), Vec::new());
    for mut manifest in manifests {
        let namespace = match resource_of(&manifest) {
            None => Err(unknown_kind(cluster, &manifest, &served)),
            Some(resource) if resource.namespaced => {
                namespaces.of(&manifest).map(|namespace| Some(namespace.to_owned()))
            }
            Some(_) => Ok(None),
        };
        match (namespace, manifest.object["metadata"].as_object_mut()) {
            (Ok(namespace), Some(metadata)) => {
                metadata.retain(|key, _| key != "namespace" && !SERVER_METADATA.contains(&key.as_str()));
                metadata.extend(namespace.map(|namespace| ("namespace".into(), namespace.into())));
                placed.push(manifest);
            }
            (namespace, _) => {
                let message = format!("{}: {}", ObjectId::of(&manifest.object), namespace.err().unwrap_or_default());
                errors.push(InputError { origin: Some(manifest.origin), message });
            }
        }
    }
    let (distinct, twins) = dedupe(placed);
    errors.extend(twins);

    let item = |mut manifest: Manifest| {
        let (resource, defined_here) = (resource_of(&manifest)?, defined_as(&manifest).is_some());
        let generate_name = manifest.name().is_none().then(|| generate_name(&mut manifest.object));
        let id = ObjectId::of(&manifest.object);
        if id.is(Kind::Secret) {
            fold_string_data(&mut manifest.object);
        }
        let (origin, manifest) = (manifest.origin, manifest.object);
        Some(Item {
            id,
            resource,
            origin,
            manifest,
            generate_name,
            defined_here,
            expected: Action::Created,
            live: None,
            force: false,
            replace: false,
            deferred: false,
        })
    };
    Ok((distinct.into_iter().filter_map(item).collect(), errors))
}

/// The kinds that a CustomResourceDefinition brings, one for each version.
pub(super) fn defined_by(object: &Value) -> Vec<Arc<ApiKind>> {
    if object["kind"] != "CustomResourceDefinition" {
        return Vec::new();
    }
    ApiKind::defined_by(object)
}

fn unknown_kind(cluster: &Cluster, manifest: &Manifest, everywhere: &[Arc<ApiKind>]) -> String {
    let (api_version, kind) = (manifest.api_version(), manifest.kind());
    let group = group_of(api_version);
    let moved =
        |other: &&Arc<ApiKind>| other.kind == kind && (is_built_in(group) || group_of(&other.api_version) == group);
    if let Some(moved) = everywhere.iter().find(moved) {
        return format!("unknown kind {kind} in {api_version}; the cluster has it in {}", moved.api_version);
    }
    let catalog = cluster.catalog();
    let served = catalog.kinds_in(api_version).unwrap_or_default();
    let distance = |other: &str| strsim::damerau_levenshtein(&kind.to_lowercase(), &other.to_lowercase());
    match served
        .iter()
        .map(|other| &other.kind)
        .filter(|other| distance(other) <= 2)
        .min_by_key(|other| distance(other))
    {
        Some(similar) => format!("unknown kind {kind} in {api_version}; did you mean {similar}?"),
        None if served.is_empty() => format!(
            "unknown kind {kind}: the cluster does not serve {api_version}; check the version, or install its CustomResourceDefinition"
        ),
        None => format!(
            "unknown kind {kind} in {api_version}; check its apiVersion, or install its CustomResourceDefinition"
        ),
    }
}

/// Names the object as the server would, and returns the prefix. Server-side apply needs a name, and with one
/// a retried request cannot create a second object.
fn generate_name(object: &mut Value) -> String {
    let prefix = text(object, "/metadata/generateName").to_owned();
    let kept: String = prefix.chars().take(55).collect();
    object["metadata"]["name"] = format!("{kept}{}", &RunId::random().as_str()[..8]).into();
    prefix
}

/// The server moves `stringData` into `data` without recording who owns the keys, so a removed one would stay.
fn fold_string_data(secret: &mut Value) {
    let is_foldable = secret["stringData"]
        .as_object()
        .is_some_and(|map| map.values().all(|value| value.is_string() || value.is_null()));
    if is_foldable
        && (secret["data"].is_object() || secret["data"].is_null())
        && let Some(Value::Object(plain)) = secret.as_object_mut().and_then(|fields| fields.remove("stringData"))
    {
        for (key, value) in plain {
            secret["data"][key] = BASE64.encode(value.as_str().unwrap_or_default()).into();
        }
    }
}
