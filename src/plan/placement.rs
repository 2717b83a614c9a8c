//! Gives each manifest its place in the API, its namespace and its name.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use serde_json::Value;

use super::slot::Slot;
use crate::model::{ApiKind, Catalog, InputError, Kind, Manifest, ObjectId, Origin, Packed, dedupe, is_built_in, text};

/// What the server sets. A manifest has these when it was saved from a cluster.
const SERVER_METADATA: [&str; 6] =
    ["managedFields", "resourceVersion", "uid", "creationTimestamp", "generation", "selfLink"];
/// Leaves room for a suffix of 8 characters in a name of 63.
const LONGEST_PREFIX: usize = 55;

#[derive(Clone)]
pub struct Placed {
    pub id: ObjectId,
    pub kind: Arc<ApiKind>,
    pub origin: Origin,
    pub manifest: Packed,
    /// The prefix, if the name was generated from one.
    pub generate_name: Option<String>,
    /// The position of the object that defines its kind, if the run has that.
    pub definition: Option<usize>,
    /// The schedule fills this in.
    pub slot: Slot,
}

impl Placed {
    /// Whether an autoscaler could have it as its target.
    pub fn is_scalable(&self) -> bool {
        let spec = &self.manifest.unpack()["spec"];
        spec.get("replicas").is_some() || spec.get("template").is_some() && !self.id.is(Kind::Job)
    }
}

#[derive(Clone)]
pub struct Namespaces {
    /// For objects that name none.
    pub default: String,
    /// Whether `default` comes from `-n`, which a manifest may not contradict.
    pub explicit: bool,
}

impl Namespaces {
    /// For manifests that are free to name another.
    pub fn defaulting_to(namespace: &str) -> Self {
        Self { default: namespace.into(), explicit: false }
    }

    pub fn of<'a>(&'a self, manifest: &'a Manifest) -> Result<&'a str, String> {
        match manifest.namespace() {
            Some(own) if self.explicit && own != self.default => {
                Err(format!("its namespace is {own}, but --namespace says {}", self.default))
            }
            own => Ok(own.unwrap_or(&self.default)),
        }
    }
}

/// The API version and the name of each kind that the cluster has to know, since the manifests do not define it.
pub fn kinds_to_find(manifests: &[Manifest]) -> BTreeSet<(&str, &str)> {
    let defined = catalog_of(manifests);
    let others = manifests.iter().filter(|manifest| defined.find(manifest.api_version(), manifest.kind()).is_none());
    others.map(|manifest| (manifest.api_version(), manifest.kind())).collect()
}

/// Returns the objects that can be applied, and what is wrong with the others.
///
/// `everywhere` holds kinds to suggest for an unknown one, and `new_suffix` makes 8 characters for a generated name.
pub fn place(
    manifests: Vec<Manifest>,
    catalog: &Catalog,
    everywhere: &[Arc<ApiKind>],
    namespaces: &Namespaces,
    mut new_suffix: impl FnMut() -> String,
) -> (Vec<Placed>, Vec<InputError>) {
    let defined = catalog_of(&manifests);
    let kind_of = |manifest: &Manifest| {
        [&defined, catalog].into_iter().find_map(|kinds| kinds.find(manifest.api_version(), manifest.kind()))
    };
    let (mut in_place, mut errors) = (Vec::new(), Vec::new());
    for mut manifest in manifests {
        let settled = match kind_of(&manifest) {
            Some(kind) => settle_metadata(&mut manifest, &kind, namespaces),
            None => Err(unknown_kind(&manifest, catalog, everywhere)),
        };
        match settled {
            Ok(()) => in_place.push(manifest),
            Err(fault) => errors.push(manifest.origin.error(format!("{}: {fault}", ObjectId::of(&manifest.object)))),
        }
    }
    // Two objects may have turned out to be in one namespace.
    let (distinct, twins) = dedupe(in_place);
    errors.extend(twins);

    let definitions: HashMap<_, _> = defined_kinds(&distinct).into_iter().collect();
    let finish = |mut manifest: Manifest| {
        let kind = kind_of(&manifest)?;
        let generate_name = manifest.name().is_none().then(|| generate_name(&mut manifest.object, &new_suffix()));
        if kind.known_kind() == Kind::Secret {
            fold_string_data(&mut manifest.object);
        }
        Some(Placed {
            id: ObjectId::of(&manifest.object),
            origin: manifest.origin,
            manifest: Packed::new(&manifest.object),
            generate_name,
            definition: definitions.get(&kind).copied(),
            slot: Slot::default(),
            kind,
        })
    };
    (distinct.into_iter().filter_map(finish).collect(), errors)
}

/// Each with the position of its definition.
fn defined_kinds(manifests: &[Manifest]) -> Vec<(Arc<ApiKind>, usize)> {
    let mut kinds = Vec::new();
    for (position, manifest) in manifests.iter().enumerate() {
        if manifest.known_kind() == Kind::CustomResourceDefinition {
            kinds.extend(ApiKind::defined_by(&manifest.object).into_iter().map(|kind| (kind, position)));
        }
    }
    kinds
}

/// The kinds that the manifests define.
fn catalog_of(manifests: &[Manifest]) -> Catalog {
    defined_kinds(manifests).into_iter().map(|(kind, _)| kind).collect()
}

/// Sets or removes the namespace, and drops what the server sets.
fn settle_metadata(manifest: &mut Manifest, kind: &ApiKind, namespaces: &Namespaces) -> Result<(), String> {
    let namespace = if kind.namespaced { Some(namespaces.of(manifest)?.to_owned()) } else { None };
    if let Some(metadata) = manifest.object["metadata"].as_object_mut() {
        metadata.retain(|key, _| key != "namespace" && !SERVER_METADATA.contains(&key.as_str()));
        metadata.extend(namespace.map(|namespace| ("namespace".into(), namespace.into())));
    }
    Ok(())
}

fn unknown_kind(manifest: &Manifest, catalog: &Catalog, everywhere: &[Arc<ApiKind>]) -> String {
    let (api_version, group, kind) = (manifest.api_version(), manifest.group(), manifest.kind());
    let has_moved_to = |other: &&Arc<ApiKind>| other.kind == kind && (is_built_in(group) || other.group() == group);
    if let Some(moved) = everywhere.iter().find(has_moved_to) {
        return format!("unknown kind {kind} in {api_version}; the cluster has it in {}", moved.api_version);
    }
    let served = catalog.kinds_in(api_version).unwrap_or_default();
    if served.is_empty() {
        return format!(
            "unknown kind {kind}: the cluster does not serve {api_version}; check the version, or install its CustomResourceDefinition"
        );
    }
    let distance =
        |other: &&Arc<ApiKind>| strsim::damerau_levenshtein(&kind.to_lowercase(), &other.kind.to_lowercase());
    match served.iter().filter(|other| distance(other) <= 2).min_by_key(distance) {
        Some(similar) => format!("unknown kind {kind} in {api_version}; did you mean {}?", similar.kind),
        None => format!(
            "unknown kind {kind} in {api_version}; check its apiVersion, or install its CustomResourceDefinition"
        ),
    }
}

/// Names the object as the server would, and returns the prefix. Server-side apply needs a name, and with one
/// a retried request cannot create a second object.
fn generate_name(object: &mut Value, suffix: &str) -> String {
    let prefix = text(object, "/metadata/generateName").to_owned();
    let kept: String = prefix.chars().take(LONGEST_PREFIX).collect();
    object["metadata"]["name"] = format!("{kept}{suffix}").into();
    prefix
}

/// The server moves `stringData` into `data` without recording who owns the keys, so a removed one would stay.
fn fold_string_data(secret: &mut Value) {
    let Some(plain) = secret["stringData"].as_object().cloned() else { return };
    let has_only_text = plain.values().all(|value| value.is_string() || value.is_null());
    let data_is_a_map = secret["data"].is_object() || secret["data"].is_null();
    // The server has its own words for a malformed Secret.
    if !has_only_text || !data_is_a_map {
        return;
    }
    secret.as_object_mut().map(|fields| fields.remove("stringData"));
    for (key, value) in plain {
        secret["data"][key] = BASE64.encode(value.as_str().unwrap_or_default()).into();
    }
}
