//! Turns files, kustomizations, Helm charts and Skaffold configs into objects that know their file and line.
//! Nothing here talks to a cluster.

mod folders;
mod kustomize;
mod limits;
mod object;
mod program;
mod reader;
mod validate;
mod yaml;

use std::{path::PathBuf, time::Duration};

pub use object::{InputError, Manifest, Origin, dedupe};
use reader::Reader;

/// What to read, and how to change it.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    /// Files, folders, kustomization folders, Skaffold configs or `-`. With no source at all, `skaffold.yaml`.
    pub filenames: Vec<PathBuf>,
    pub kustomizations: Vec<PathBuf>,
    pub profiles: Vec<String>,
    /// Profiles from a variable are meant for every command of a job, so they need no Skaffold config.
    pub profiles_from_environment: bool,
    pub modules: Vec<String>,
    pub images: Vec<String>,
    pub build_artifacts: Option<PathBuf>,
    /// Valid labels, for the top level of each object.
    pub labels: Vec<(String, String)>,
    /// `deploy` or `render`, for activating profiles.
    pub command: &'static str,
    /// For activating profiles.
    pub kube_context: Option<String>,
    /// An explicit `-n`.
    pub namespace: Option<String>,
}

/// What a Skaffold config says about the run. Strings are never empty.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub status_check: Option<bool>,
    pub deadline: Option<Duration>,
    pub tolerate_failures: Option<bool>,
    pub kube_context: Option<String>,
    pub default_namespace: Option<String>,
}

pub struct Project {
    /// Each has a map as its metadata, and its labels and annotations are maps of strings or absent.
    pub manifests: Vec<Manifest>,
    /// The faults of objects that were left out of `manifests`.
    pub rejected: Vec<InputError>,
    pub settings: Settings,
    pub warnings: Vec<String>,
}

/// Reads and validates the sources. It blocks on files, stdin and other programs.
pub fn load(sources: &Sources) -> Result<Project, Vec<InputError>> {
    let mut reader = Reader::default();
    for path in &sources.filenames {
        if folders::is_folder(path) && kustomize::is_kustomization(path) {
            kustomize::build(&mut reader, path, &[]);
        } else {
            folders::read(&mut reader, path);
        }
    }
    for folder in &sources.kustomizations {
        kustomize::build(&mut reader, folder, &[]);
    }
    let (mut manifests, mut rejected) = (Vec::new(), Vec::new());
    for manifest in reader.manifests {
        match validate::deployable(manifest) {
            Ok(manifest) => manifests.push(manifest),
            Err(errors) => rejected.extend(errors),
        }
    }
    if !reader.errors.is_empty() {
        return Err([reader.errors, rejected].concat());
    }
    if manifests.is_empty() && rejected.is_empty() {
        return Err(vec![no_objects(sources.filenames.iter().chain(&sources.kustomizations))]);
    }
    for manifest in &mut manifests {
        for (key, value) in &sources.labels {
            manifest.object["metadata"]["labels"][key] = value.as_str().into();
        }
    }
    let (manifests, conflicts) = dedupe(manifests);
    rejected.extend(conflicts);
    Ok(Project { manifests, rejected, settings: Settings::default(), warnings: reader.warnings })
}

/// Reads saved `kubectl get` output. Its objects need only an `apiVersion` and a `kind`.
pub fn read_dump(paths: &[PathBuf]) -> Result<Vec<Manifest>, Vec<InputError>> {
    let mut reader = Reader::default();
    for path in paths {
        folders::read(&mut reader, path);
    }
    let Reader { manifests, mut errors, .. } = reader;
    errors.extend(manifests.iter().filter_map(|manifest| validate::typed(manifest).err()));
    if errors.is_empty() && manifests.is_empty() {
        errors.push(no_objects(paths.iter()));
    }
    if errors.is_empty() { Ok(manifests) } else { Err(errors) }
}

/// YAML that kubectl and rollcheck both read back as the same objects.
pub fn to_yaml(manifests: &[Manifest]) -> String {
    let mut out = String::new();
    for manifest in manifests {
        if !out.is_empty() {
            out.push_str("---\n");
        }
        yaml::write_document(&mut out, &manifest.object);
    }
    out
}

fn no_objects<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> InputError {
    let names: Vec<_> = paths.map(|path| if path == "-" { "<stdin>".into() } else { path.to_string_lossy() }).collect();
    InputError::general(format!("no objects found in {}", names.join(", ")))
}
