//! Puts freshly built images in place of the names that manifests use.

use std::{collections::BTreeSet, path::Path};

use serde::Deserialize;
use serde_json::Value;

use super::{Sources, reader::Reader};
use crate::model::{Concern, Finding, InputError, Kind, Manifest, Origin};

const NOT_BUILD_OUTPUT: &str = r#"--build-artifacts needs the JSON that `skaffold build --file-output` writes: {"builds": [{"imageName": "app", "tag": "registry/app:v1"}]}"#;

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
    /// The file that it came from. Absent for `--images`.
    pub origin: Option<Origin>,
}

impl Override {
    /// `None` if either is malformed, as when a variable in `app:$TAG` was empty.
    fn new(name: &str, reference: &str, origin: Option<&Origin>) -> Option<Self> {
        if !is_well_formed(name) || !is_well_formed(reference) {
            return None;
        }
        let name = Reference::parse(name).repository.to_owned();
        Some(Self { name, reference: reference.to_owned(), origin: origin.cloned() })
    }

    /// From `NAME=REFERENCE`, or from a reference that names itself.
    fn from_flag(value: &str) -> Option<Self> {
        if let Some((name, reference)) = value.split_once('=') {
            return Self::new(name, reference, None);
        }
        let names_a_version = Reference::parse(value).repository != value;
        Self::new(value, value, None).filter(|_| names_a_version)
    }

    /// A chart may have put the reference together from its parts, so either the tag or the digest is enough.
    fn is_deployed_as(&self, image: &str) -> bool {
        let (wanted, found) = (Reference::parse(&self.reference), Reference::parse(image));
        let names_no_version = wanted.tag.is_empty() && wanted.digest.is_empty();
        let has_version = |version: &str| found.tag == version || found.digest == version;
        let mut versions =
            [wanted.tag, wanted.digest].into_iter().filter(|version| names_no_version || !version.is_empty());
        found.repository == wanted.repository && versions.any(has_version)
    }

    fn unused(&self) -> Finding {
        let Self { name, reference, origin } = self;
        let message = format!("the image {name} matches nothing in the manifests, so {reference} is not deployed");
        let next_step = "check the name: names must match exactly, and an image pinned by digest is left alone";
        let doubt = Finding::doubt(Concern::UnusedImage, message, next_step);
        match origin {
            Some(origin) => doubt.at(origin),
            None => doubt,
        }
    }
}

fn is_well_formed(reference: &str) -> bool {
    // A registry's IPv6 address is in brackets.
    let starts_well = reference.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '[');
    let has_empty_part = reference.ends_with([':', '@', '/']) || reference.contains(":@");
    let has_only_known_characters = reference.bytes().all(|c| c.is_ascii_alphanumeric() || b"._-/:@+[]".contains(&c));
    starts_well && !has_empty_part && has_only_known_characters
}

/// What `skaffold build --file-output` writes.
#[derive(Deserialize)]
struct BuildOutput {
    /// Null if nothing was built. Naming the function keeps the key required all the same.
    #[serde(deserialize_with = "Option::deserialize")]
    builds: Option<Vec<BuiltImage>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BuiltImage {
    image_name: String,
    tag: String,
}

fn built_images(json: &str, origin: &Origin) -> Result<Vec<Override>, InputError> {
    let json: Value = serde_json::from_str(json).map_err(|error| origin.at(error.line()).error(NOT_BUILD_OUTPUT))?;
    let output = BuildOutput::deserialize(json).map_err(|_| origin.error(NOT_BUILD_OUTPUT))?;
    let to_override = |built: &BuiltImage| {
        Override::new(&built.image_name, &built.tag, Some(origin)).ok_or_else(|| origin.error(NOT_BUILD_OUTPUT))
    };
    output.builds.iter().flatten().map(to_override).collect()
}

#[derive(Default)]
pub struct Images {
    pub overrides: Vec<Override>,
}

impl Images {
    /// From `--images`, then from `--build-artifacts`, which wins as it does in Skaffold.
    pub fn read(reader: &mut Reader, sources: &Sources) -> Self {
        let mut images = Self::default();
        for value in &sources.images {
            match Override::from_flag(value) {
                Some(image) => images.add(image),
                None => {
                    let message = format!("--images {value:?} is not NAME:TAG, NAME@DIGEST or NAME=REFERENCE");
                    reader.errors.push(InputError::general(message));
                }
            }
        }
        if let Some(path) = &sources.build_artifacts {
            images.read_artifacts(reader, path);
        }
        images
    }

    fn read_artifacts(&mut self, reader: &mut Reader, path: &Path) {
        let Some(text) = reader.open(path) else { return };
        for image in reader.check(built_images(&text.content, &text.origin)).unwrap_or_default() {
            self.add(image);
        }
    }

    fn add(&mut self, image: Override) {
        self.overrides.retain(|earlier| earlier.name != image.name);
        self.overrides.push(image);
    }

    pub fn get(&self, name: &str) -> Option<&Override> {
        self.overrides.iter().find(|image| image.name == name)
    }

    /// Returns a doubt for each override that is not used.
    ///
    /// `artifacts` are the images that Skaffold would build. To use one with no override is an error, as
    /// whatever tag the manifest has is a placeholder.
    pub fn replace(&self, manifests: &mut [Manifest], artifacts: &[String]) -> Result<Vec<Finding>, Vec<InputError>> {
        if self.overrides.is_empty() && artifacts.is_empty() {
            return Ok(Vec::new());
        }
        let mut deployed = BTreeSet::new();
        let mut untagged = BTreeSet::new();
        let mut errors = Vec::new();
        for manifest in manifests.iter_mut().filter(|manifest| can_name_images(manifest)) {
            each_image(&mut manifest.object, &mut |image| {
                let Reference { repository: name, digest, .. } = Reference::parse(image);
                let is_pinned = !digest.is_empty();
                if !is_pinned {
                    if let Some(found) = self.get(name) {
                        image.clone_from(&found.reference);
                    } else if artifacts.iter().any(|artifact| artifact == name) && untagged.insert(name.to_owned()) {
                        errors.push(manifest.origin.error(needs_a_tag(name)));
                    }
                }
                deployed.insert(image.clone());
            });
        }
        if !errors.is_empty() {
            return Err(errors);
        }
        let is_unused = |wanted: &&Override| !deployed.iter().any(|image| wanted.is_deployed_as(image));
        Ok(self.overrides.iter().filter(is_unused).map(Override::unused).collect())
    }
}

fn needs_a_tag(name: &str) -> String {
    format!(
        "the image {name} is built by the Skaffold config, and no tag was given for it; pass \
         `--images {name}:TAG`, or `--build-artifacts FILE` after `skaffold build --file-output FILE`"
    )
}

fn can_name_images(manifest: &Manifest) -> bool {
    !matches!(manifest.known_kind(), Kind::ConfigMap | Kind::Secret | Kind::CustomResourceDefinition)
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
