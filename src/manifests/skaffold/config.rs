//! One document of a Skaffold file.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    rc::Rc,
};

use serde::Deserialize;
use serde_json::Value;

use super::{
    check,
    schema::Layout,
    spec::{Artifact, ConfigSpec},
};
use crate::{
    manifests::{
        images::Reference,
        limits::Usage,
        reader::{Reader, Text},
        yaml::{self, Dialect, Document, Outline, YamlDoubt},
    },
    model::{InputError, Origin},
};

pub const DEFAULT_FILE: &str = "skaffold.yaml";

/// Whether the first document is a Skaffold config.
pub fn is_config(text: &Text) -> bool {
    if !text.content.contains("skaffold/v") {
        return false;
    }
    let parse = |chunk| yaml::parse(&chunk, Dialect::Skaffold, &mut Usage::default()).ok();
    let first = yaml::chunks(&text.content).map_while(parse).flatten().next();
    first.is_some_and(|document| api_version(&document.value).starts_with("skaffold/"))
}

fn api_version(document: &Value) -> &str {
    document["apiVersion"].as_str().unwrap_or_default()
}

/// A config that follows the schema.
pub struct Config {
    pub spec: ConfigSpec,
    /// What `spec` was read from, for profiles to change.
    pub json: Value,
    pub layout: Layout,
    /// What its paths are relative to.
    pub base: PathBuf,
    pub lines: KeyLines,
    pub active_profiles: BTreeSet<String>,
}

impl Config {
    /// The file's well-formed configs, with no profile applied. The faults of the others are left in the reader.
    pub fn read_all(reader: &mut Reader, text: &Text, base: &Path) -> Vec<Self> {
        let mut configs = Vec::new();
        for chunk in yaml::chunks(&text.content) {
            for document in reader.documents(&chunk, Dialect::Skaffold, &|line| text.origin.at(line)) {
                configs.extend(Self::read(reader, document, &text.origin, base));
            }
        }
        configs
    }

    fn read(reader: &mut Reader, document: Document, file: &Origin, base: &Path) -> Option<Self> {
        let Document { value: json, mut outline } = document;
        for YamlDoubt { line, finding } in outline.take_doubts() {
            reader.doubts.add(finding.at(&file.at(line)));
        }
        let start = file.at(outline.line);
        let layout = reader.check(Layout::of(api_version(&json)).map_err(|message| start.error(message)))?;
        let lines = KeyLines { start, outline: Rc::new(outline), applied_profiles: Vec::new() };
        let spec = read_spec(reader, &json, layout, &lines, ConfigRole::Searched)?;
        Some(Self { spec, json, layout, base: base.to_owned(), lines, active_profiles: BTreeSet::new() })
    }

    /// The config that profiles have made of this one. `None` if it has faults, which are left in the reader.
    pub fn changed_to(&self, reader: &mut Reader, json: Value, lines: KeyLines, role: ConfigRole) -> Option<Self> {
        let spec = read_spec(reader, &json, self.layout, &lines, role)?;
        Some(Self { spec, json, layout: self.layout, base: self.base.clone(), lines, active_profiles: BTreeSet::new() })
    }

    /// Empty if it has none.
    pub fn name(&self) -> &str {
        &self.spec.metadata.name
    }

    /// The images that Skaffold would build.
    pub fn artifact_names(&self) -> impl Iterator<Item = String> {
        self.spec.build.artifacts.iter().map(name_of)
    }

    /// The images that those are built from.
    pub fn base_image_names(&self) -> impl Iterator<Item = String> {
        self.spec.build.artifacts.iter().flat_map(|artifact| &artifact.requires).map(name_of)
    }

    /// An error at the line of a key such as `manifests.helm.releases.0`.
    pub fn error(&self, key: &str, message: impl Into<String>) -> InputError {
        self.lines.of(key).error(message)
    }
}

fn name_of(artifact: &Artifact) -> String {
    Reference::parse(&artifact.image).repository.to_owned()
}

/// Why a config is read.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum ConfigRole {
    /// Its manifests are part of the run, so it must ask for nothing unsupported.
    InUse,
    /// It only may be, or lead to, a config that is in use.
    Searched,
}

fn read_spec(
    reader: &mut Reader,
    json: &Value,
    layout: Layout,
    lines: &KeyLines,
    role: ConfigRole,
) -> Option<ConfigSpec> {
    let mut json = json.clone();
    let mut faults = check::normalize(&mut json, layout);
    faults.retain(|fault| role == ConfigRole::InUse || !fault.is_unsupported);
    if !faults.is_empty() {
        reader.errors.extend(faults.into_iter().map(|fault| lines.of_path(&fault.path).error(fault.message)));
        return None;
    }
    let spec = ConfigSpec::deserialize(json);
    reader.check(spec.map_err(|error| lines.start.error(format!("this config cannot be read: {error}"))))
}

/// Tells where in its file each key of a config was set.
#[derive(Clone)]
pub struct KeyLines {
    start: Origin,
    outline: Rc<Outline>,
    /// Indexes into `profiles`, in the order in which they were applied.
    applied_profiles: Vec<usize>,
}

impl KeyLines {
    pub fn after_profiles(&self, applied: &[usize]) -> Self {
        Self { applied_profiles: applied.to_vec(), ..self.clone() }
    }

    pub fn start(&self) -> &Origin {
        &self.start
    }

    /// For a key such as `manifests.helm.releases.0`.
    pub fn of(&self, key: &str) -> Origin {
        self.of_path(&key.split('.').collect::<Vec<_>>())
    }

    /// In the last profile that has the key, or else in the config itself. A key that is in neither came from a patch.
    fn of_path(&self, path: &[impl AsRef<str>]) -> Origin {
        let profile = |index: &usize| self.outline.part("profiles")?.part(&index.to_string());
        let last_first: Vec<&Outline> = self.applied_profiles.iter().rev().filter_map(profile).collect();
        let in_profile = last_first.iter().find_map(|profile| descend(profile, path));
        let in_config = descend(&self.outline, path);
        let patches = last_first.iter().find_map(|profile| profile.part("patches"));
        match in_profile.or(in_config).or(patches) {
            Some(found) => self.start.at(found.line),
            None => self.start.clone(),
        }
    }
}

fn descend<'a>(top: &'a Outline, path: &[impl AsRef<str>]) -> Option<&'a Outline> {
    path.iter().try_fold(top, |outline, step| outline.part(step.as_ref()))
}
