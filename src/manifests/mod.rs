//! Turns files, kustomizations, Helm charts and Skaffold configs into objects that know their file and line.
//! Nothing here talks to a cluster.

mod doubts;
mod env;
mod folders;
mod helm;
mod hooks;
mod images;
mod kustomize;
mod limits;
mod lookup;
mod program;
mod reader;
mod scope;
mod skaffold;
#[cfg(test)]
mod tests;
mod validate;
mod yaml;

use std::{
    io,
    path::{Path, PathBuf},
    time::Duration,
};

pub use hooks::Skipped;
use images::Images;
use reader::Reader;
pub use scope::Scopes;

use crate::model::{Finding, InputError, Manifest, dedupe};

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
    /// `--context`, or else the kubeconfig's current context, for activating profiles.
    pub kube_context: Option<String>,
    /// Whether `kube_context` came from `--context`, and so wins over a config's.
    pub context_is_explicit: bool,
    /// An explicit `--kubeconfig`. Helm looks up the context's namespace in it.
    pub kubeconfig: Option<PathBuf>,
    /// An explicit `-n`.
    pub namespace: Option<String>,
    /// The manifests only name objects that exist, so what they hold besides need not be valid.
    pub already_applied: bool,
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
    pub skipped: Vec<Skipped>,
    pub settings: Settings,
    pub findings: Vec<Finding>,
}

/// Reads and validates the sources. It blocks on files, stdin and other programs.
pub fn load(sources: &Sources) -> Result<Project, Vec<InputError>> {
    let mut reader = Reader::default();
    let filenames = filenames(sources).map_err(|error| vec![error])?;
    let images = Images::read(&mut reader, sources);
    let mut configs = Vec::new();
    for path in &filenames {
        if !folders::is_folder(path) {
            match reader.open(path) {
                Some(text) if skaffold::is_config(&text) => configs.push((path.clone(), text)),
                Some(text) => reader.text(&text),
                None => {}
            }
        } else if kustomize::is_kustomization(path) {
            kustomize::build(&mut reader, path, &[]);
        } else {
            folders::read(&mut reader, path);
        }
    }
    for folder in &sources.kustomizations {
        kustomize::build(&mut reader, folder, &[]);
    }
    let skaffold::Extras { settings, artifacts } = if configs.is_empty() {
        refuse_skaffold_flags(&mut reader, sources);
        skaffold::Extras::default()
    } else {
        skaffold::read(&mut reader, &configs, sources, &images)
    };

    let Reader { manifests: objects, errors, doubts, .. } = reader;
    let mut findings = doubts.into_findings();
    let (mut objects, mut skipped) = hooks::separate(objects);
    // To ask for the status of nothing but such hooks, as after `helm test`, is to mean them.
    if objects.is_empty() && sources.already_applied {
        objects.extend(skipped.drain(..).map(|skipped| skipped.manifest));
    }
    let (mut manifests, mut rejected) = (Vec::new(), Vec::new());
    for manifest in objects {
        match validate::deployable(manifest, sources.already_applied, &mut findings) {
            Ok(manifest) => manifests.push(manifest),
            Err(faults) => rejected.extend(faults),
        }
    }
    if !errors.is_empty() {
        return Err([errors, rejected].concat());
    }
    if manifests.is_empty() && rejected.is_empty() {
        let mut error = no_objects(filenames.iter().chain(&sources.kustomizations));
        let mut warnings: Vec<_> = findings.iter().map(ToString::to_string).collect();
        warnings.extend(skipped.iter().map(ToString::to_string));
        if !configs.is_empty() && warnings.is_empty() {
            warnings.push(format!("a config that lists no manifests reads {}", skaffold::DEFAULT_MANIFESTS));
        }
        error.message.extend(warnings.iter().map(|warning| format!("; {warning}")));
        return Err(vec![error]);
    }

    match images.replace(&mut manifests, &artifacts) {
        Ok(unused) => findings.extend(unused),
        Err(untagged) => return Err([untagged, rejected].concat()),
    }
    for manifest in &mut manifests {
        for (key, value) in &sources.labels {
            manifest.object["metadata"]["labels"][key] = value.as_str().into();
        }
    }
    findings.extend(manifests.iter().filter(|_| !sources.already_applied).filter_map(hooks::doubt));
    let (manifests, conflicts) = dedupe(manifests);
    rejected.extend(conflicts);
    Ok(Project { manifests, rejected, skipped, settings, findings })
}

fn filenames(sources: &Sources) -> Result<Vec<PathBuf>, InputError> {
    if !sources.filenames.is_empty() || !sources.kustomizations.is_empty() {
        return Ok(sources.filenames.clone());
    }
    let default = Path::new(skaffold::DEFAULT_FILE);
    let found = [default.to_owned(), default.with_extension("yml")].into_iter().find(|path| path.exists());
    found.map(|path| vec![path]).ok_or_else(|| {
        InputError::general(
            "there is no skaffold.yaml here; name the manifests with -f PATH, or a kustomization with -k",
        )
    })
}

fn refuse_skaffold_flags(reader: &mut Reader, sources: &Sources) {
    // A file that could not be read may have been the config.
    if !reader.errors.is_empty() {
        return;
    }
    let has_profiles = !sources.profiles.is_empty() && !sources.profiles_from_environment;
    for (flag, is_given) in [("--profile", has_profiles), ("--module", !sources.modules.is_empty())] {
        if is_given {
            reader
                .errors
                .push(InputError::general(format!("{flag} needs a Skaffold config, and none was given to -f")));
        }
    }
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

/// Writes YAML that kubectl and rollcheck both read back as the same objects.
///
/// Indentation can make it a hundred times as long as its source, so it is never held whole.
pub fn write_yaml(out: &mut dyn io::Write, manifests: &[Manifest]) -> io::Result<()> {
    for (index, manifest) in manifests.iter().enumerate() {
        if index > 0 {
            out.write_all(b"---\n")?;
        }
        yaml::write_document(out, &manifest.object)?;
    }
    Ok(())
}

fn no_objects<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> InputError {
    let names: Vec<_> = paths.map(|path| if path == "-" { "<stdin>".into() } else { path.to_string_lossy() }).collect();
    InputError::general(format!("no objects found in {}", names.join(", ")))
}
