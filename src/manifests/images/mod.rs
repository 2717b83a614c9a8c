//! Puts freshly built images in place of the names that manifests use.

mod default_repo;
mod overrides;

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Sources, reader::Reader};
use crate::model::{Concern, Finding, InputError, Kind, Manifest};
pub use overrides::{Override, Reference};

#[derive(Clone, Default)]
pub struct Images {
    pub overrides: Vec<Override>,
    /// The images that Skaffold would build. To use one with no override is an error, as whatever tag the manifest has
    /// is a placeholder.
    pub artifacts: Vec<String>,
    /// Those that a build's output lists though no manifest need have them: the base images of other artifacts, and
    /// those of the modules that `--module` has left out.
    pub may_be_unused: Vec<String>,
    /// The images that the manifests had, and those that they have now.
    written: BTreeSet<String>,
    deployed: BTreeSet<String>,
}

impl Images {
    /// The end of a sentence about an override that changes nothing.
    pub const NO_RESTART: &str =
        "no pod will restart for it, even if that tag was pushed anew; a digest or a tag for each build avoids that";

    pub fn read(reader: &mut Reader, sources: &Sources) -> Self {
        let mut overrides = overrides::read(reader, sources);
        if let Some(repo) = &sources.default_repo {
            overrides.iter_mut().for_each(|image| image.reference = default_repo::moved_into(repo, &image.reference));
        }
        Self::of(overrides)
    }

    pub fn of(overrides: Vec<Override>) -> Self {
        Self { overrides, ..Self::default() }
    }

    pub fn of_pairs(pairs: &[(String, String)]) -> Self {
        Self::of(pairs.iter().cloned().map(|(name, reference)| Override { name, reference, origin: None }).collect())
    }

    /// Each name with its reference.
    pub fn pairs(&self) -> Vec<(String, String)> {
        self.overrides.iter().map(|image| (image.name.clone(), image.reference.clone())).collect()
    }

    pub fn get(&self, name: &str) -> Option<&Override> {
        self.overrides.iter().find(|image| image.name == name)
    }

    /// Returns an error for each artifact that they use and that has no override.
    pub fn replace(&mut self, manifests: &mut [Manifest]) -> Vec<InputError> {
        if self.overrides.is_empty() && self.artifacts.is_empty() {
            return Vec::new();
        }
        let (mut untagged, mut errors) = (BTreeSet::new(), Vec::new());
        for manifest in manifests.iter_mut().filter(|manifest| can_name_images(manifest)) {
            each_image(&mut manifest.object, &mut |image| {
                self.written.insert(image.clone());
                let Reference { repository: name, digest, .. } = Reference::parse(image);
                let is_pinned = !digest.is_empty();
                if !is_pinned {
                    if let Some(found) = self.get(name) {
                        image.clone_from(&found.reference);
                    } else if self.artifacts.iter().any(|artifact| artifact == name) && untagged.insert(name.to_owned())
                    {
                        errors.push(manifest.origin.error(needs_a_tag(name)));
                    }
                }
                self.deployed.insert(image.clone());
            });
        }
        errors
    }

    /// A doubt for each override that no manifest has used so far.
    pub fn unused(&self) -> Vec<Finding> {
        let is_unused = |wanted: &&Override| {
            !self.may_be_unused.contains(&wanted.name)
                && !self.deployed.iter().any(|image| wanted.is_deployed_as(image))
        };
        self.overrides.iter().filter(is_unused).map(|unused| self.doubt_about(unused)).collect()
    }

    fn doubt_about(&self, Override { name, reference, origin }: &Override) -> Finding {
        let nearest = self.nearest_to(name).map(|image| format!("; the nearest is {image}")).unwrap_or_default();
        let message =
            format!("the image {name} matches nothing in the manifests, so {reference} is not deployed{nearest}");
        let next_step = "check the name: names must match exactly, and an image pinned by digest is left alone";
        Finding { origin: origin.clone(), ..Finding::doubt(Concern::UnusedImage, message, next_step) }
    }

    /// A name's last part counts most, since it is usually the registry that differs.
    fn nearest_to(&self, name: &str) -> Option<&String> {
        let last_part = |name: &str| name.rsplit('/').next().unwrap_or(name).to_owned();
        let likeness = |image: &str| {
            let other = Reference::parse(image).repository;
            2.0 * strsim::jaro_winkler(&last_part(name), &last_part(other)) + strsim::jaro_winkler(name, other)
        };
        self.written.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
    }

    /// About the flags that change nothing.
    pub fn warnings(&self, sources: &Sources) -> Vec<String> {
        let of_needless =
            |tag| format!("the image {tag} is overridden with itself, so where it runs already {}", Self::NO_RESTART);
        let mut warnings: Vec<_> = self.needless().map(of_needless).collect();
        if sources.default_repo.is_some() && self.overrides.is_empty() {
            warnings.push("--default-repo moves only the images of --images and --build-artifacts".into());
        }
        warnings
    }

    /// The overrides that name a tag alone, which can be pushed anew.
    pub fn tags(&self) -> impl Iterator<Item = &str> {
        let references = self.overrides.iter().map(|image| &*image.reference);
        references.filter(|reference| Reference::parse(reference).digest.is_empty())
    }

    /// Those of them that change nothing in the manifests so far.
    pub fn needless(&self) -> impl Iterator<Item = &str> {
        self.tags().filter(|tag| {
            let names =
                Vec::from_iter(self.overrides.iter().filter(|image| image.reference == *tag).map(|image| &*image.name));
            let mut matched =
                self.written.iter().filter(|image| names.contains(&Reference::parse(image).repository)).peekable();
            matched.peek().is_some() && matched.all(|image| image == tag)
        })
    }
}

pub fn images_in(manifest: &Manifest) -> Vec<String> {
    let mut images = Vec::new();
    each_image(&mut manifest.object.clone(), &mut |image| images.push(image.clone()));
    images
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
