//! Puts freshly built images in place of the names that manifests use.

use std::{collections::BTreeSet, path::Path};

use serde_json::Value;

use super::{Sources, reader::Reader};
use crate::model::{InputError, Manifest};

/// `repository[:tag][@digest]`. Missing parts are empty.
pub struct Reference<'a> {
    pub repository: &'a str,
    pub tag: &'a str,
    pub digest: &'a str,
}

impl<'a> Reference<'a> {
    pub fn parse(text: &'a str) -> Self {
        let (named, digest) = text.split_once('@').unwrap_or((text, ""));
        // A colon before the last slash belongs to a registry's port.
        let (repository, tag) = named.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((named, ""));
        Self { repository, tag, digest }
    }
}

pub struct Override {
    pub name: String,
    pub reference: String,
}

#[derive(Default)]
pub struct Images {
    pub overrides: Vec<Override>,
}

impl Images {
    /// From `--images`, then from `--build-artifacts`, which wins as it does in Skaffold.
    pub fn read(reader: &mut Reader, sources: &Sources) -> Self {
        let mut images = Self::default();
        for image in &sources.images {
            let (name, reference) = image.split_once('=').unwrap_or((image, image));
            let names_no_version = Reference::parse(image).repository == image && name == image;
            if names_no_version || images.add(name, reference).is_none() {
                let message = format!("--images {image:?} is not NAME:TAG, NAME@DIGEST or NAME=REFERENCE");
                reader.errors.push(InputError::general(message));
            }
        }
        if let Some(path) = &sources.build_artifacts {
            images.read_artifacts(reader, path);
        }
        images
    }

    fn read_artifacts(&mut self, reader: &mut Reader, path: &Path) {
        let Some(text) = reader.open(path) else { return };
        let mut add_builds = |file: Value| match file.get("builds")? {
            Value::Null => Some(()),
            builds => {
                builds.as_array()?.iter().try_for_each(|b| self.add(b["imageName"].as_str()?, b["tag"].as_str()?))
            }
        };
        let origin = match serde_json::from_str(&text.content).map(&mut add_builds) {
            Ok(Some(())) => return,
            Ok(None) => text.origin,
            Err(error) => text.origin.at(error.line()),
        };
        reader.errors.push(origin.error(
            r#"--build-artifacts needs the JSON that `skaffold build --file-output` writes: {"builds": [{"imageName": "app", "tag": "registry/app:v1"}]}"#,
        ));
    }

    /// `None` if either is malformed, as when a variable in `app:$TAG` was empty.
    fn add(&mut self, name: &str, reference: &str) -> Option<()> {
        let is_valid = |text: &str| {
            text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '[')
                && !text.ends_with([':', '@', '/'])
                && !text.contains(":@")
                && text.bytes().all(|c| c.is_ascii_alphanumeric() || b"._-/:@+[]".contains(&c))
        };
        (is_valid(name) && is_valid(reference)).then(|| {
            let name = Reference::parse(name).repository;
            self.overrides.retain(|earlier| earlier.name != name);
            self.overrides.push(Override { name: name.to_owned(), reference: reference.to_owned() });
        })
    }

    pub fn get(&self, name: &str) -> Option<&Override> {
        self.overrides.iter().find(|image| image.name == name)
    }

    /// `artifacts` are the images that Skaffold would build. To use one with no override is an error, as
    /// whatever tag the manifest has is a placeholder.
    pub fn replace(
        &self,
        manifests: &mut [Manifest],
        artifacts: &[String],
        warnings: &mut Vec<String>,
    ) -> Vec<InputError> {
        if self.overrides.is_empty() && artifacts.is_empty() {
            return Vec::new();
        }
        let (mut used, mut untagged, mut errors) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
        for manifest in manifests.iter_mut().filter(|manifest| can_name_images(manifest)) {
            each_image(&mut manifest.object, &mut |image| {
                let Reference { repository: name, digest, .. } = Reference::parse(image);
                if digest.is_empty() {
                    if let Some(found) = self.get(name) {
                        image.clone_from(&found.reference);
                    } else if artifacts.iter().any(|artifact| artifact == name) && untagged.insert(name.to_owned()) {
                        errors.push(manifest.origin.error(format!(
                            "the image {name} is built by the Skaffold config, and no tag was given for it; pass \
                             `--images {name}:TAG`, or `--build-artifacts FILE` after `skaffold build --file-output FILE`"
                        )));
                    }
                }
                used.insert(image.clone());
            });
        }
        // A chart may have put the reference together from its parts, with or without the digest.
        let used: BTreeSet<_> = used.iter().map(|image| Reference::parse(image)).flat_map(versions).collect();
        for Override { name, reference } in &self.overrides {
            let wanted = Reference::parse(reference);
            let is_bare = wanted.tag.is_empty() && wanted.digest.is_empty();
            if !versions(wanted).iter().any(|version| used.contains(version) && (is_bare || !version.1.is_empty())) {
                warnings.push(format!(
                    "the image {name} matches nothing in the manifests, so {reference} is not deployed; \
                     names must match exactly, and an image pinned by digest is left alone"
                ));
            }
        }
        errors
    }
}

fn versions(reference: Reference<'_>) -> [(&str, &str); 2] {
    [(reference.repository, reference.tag), (reference.repository, reference.digest)]
}

fn can_name_images(manifest: &Manifest) -> bool {
    !matches!((manifest.group(), manifest.kind()), ("", "ConfigMap" | "Secret") | ("apiextensions.k8s.io", _))
}

/// Visits every `image` field, so that custom resources work too. Labels and selectors are not images.
fn each_image(value: &mut Value, visit: &mut impl FnMut(&mut String)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| each_image(item, visit)),
        Value::Object(map) => {
            for (key, value) in map {
                match (key.as_str(), value) {
                    ("metadata" | "labels" | "selector" | "matchLabels" | "nodeSelector", _) => {}
                    ("image", Value::String(image)) => visit(image),
                    (_, value) => each_image(value, visit),
                }
            }
        }
        _ => {}
    }
}
