//! Reads which image is to stand for which name, from `--images` and `--build-artifacts`.

use serde::Deserialize;
use serde_json::Value;

use crate::{
    manifests::{Sources, reader::Reader},
    model::{InputError, Origin},
};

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

#[derive(Clone)]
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
    pub(super) fn is_deployed_as(&self, image: &str) -> bool {
        let (wanted, found) = (Reference::parse(&self.reference), Reference::parse(image));
        let names_no_version = wanted.tag.is_empty() && wanted.digest.is_empty();
        let has_version = |version: &str| found.tag == version || found.digest == version;
        let mut versions =
            [wanted.tag, wanted.digest].into_iter().filter(|version| names_no_version || !version.is_empty());
        found.repository == wanted.repository && versions.any(has_version)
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

/// From `--images`, then from `--build-artifacts`, which wins as it does in Skaffold.
pub(super) fn read(reader: &mut Reader, sources: &Sources) -> Vec<Override> {
    let mut given = Vec::new();
    for value in &sources.images {
        let malformed =
            || InputError::general(format!("--images {value:?} is not NAME:TAG, NAME@DIGEST or NAME=REFERENCE"));
        given.extend(reader.check(Override::from_flag(value).ok_or_else(malformed)));
    }
    if let Some(text) = sources.build_artifacts.as_ref().and_then(|path| reader.open(path)) {
        given.extend(reader.check(built_images(&text.content, &text.origin)).unwrap_or_default());
    }
    let mut overrides: Vec<Override> = Vec::new();
    for image in given {
        overrides.retain(|earlier| earlier.name != image.name);
        overrides.push(image);
    }
    overrides
}
