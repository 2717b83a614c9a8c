//! The steps from the sources to the objects of a run.

use std::path::{Path, PathBuf};

use super::{
    folders, hooks,
    images::Images,
    kustomize,
    project::Project,
    reader::{Reader, Text, no_objects},
    skaffold::{self, Extras},
    sources::Sources,
    validate,
};
use crate::model::{Finding, InputError, Manifest, Skipped, dedupe};

/// Reads and validates the sources. It blocks on files, stdin and other programs.
pub fn load(sources: &Sources) -> Result<Project, Vec<InputError>> {
    let filenames = filenames(sources).map_err(|error| vec![error])?;
    let mut reader = Reader::default();
    let images = Images::read(&mut reader, sources);
    let configs = read_all_but_configs(&mut reader, &filenames, &sources.kustomizations);
    let Extras { settings, artifacts } = read_configs(&mut reader, &configs, sources, &images);

    let Reader { manifests: objects, errors, doubts, .. } = reader;
    let mut findings = doubts.into_findings();
    let (objects, skipped) = set_hooks_aside(objects, sources);
    // This goes ahead even if reading failed, so that one run reports all the faults.
    let (mut manifests, mut rejected) = validate_all(objects, sources, &mut findings);
    if !errors.is_empty() {
        return Err([errors, rejected].concat());
    }
    if manifests.is_empty() && rejected.is_empty() {
        let error = no_objects(filenames.iter().chain(&sources.kustomizations));
        return Err(vec![with_likely_causes(error, &findings, &skipped, &configs)]);
    }

    match images.replace(&mut manifests, &artifacts) {
        Ok(unused) => findings.extend(unused),
        Err(untagged) => return Err([untagged, rejected].concat()),
    }
    add_labels(&mut manifests, &sources.labels);
    let mut warnings = Vec::new();
    if !sources.already_applied {
        findings.extend(manifests.iter().filter_map(|manifest| hooks::doubt(manifest, sources.ignore_order)));
        warnings = hooks::warnings(&manifests, sources);
    }
    let (manifests, conflicts) = dedupe(manifests);
    rejected.extend(conflicts);
    Ok(Project { manifests, rejected, skipped, settings, findings, warnings })
}

/// Those given to `-f`, or with no source at all, the Skaffold config in the working directory.
fn filenames(sources: &Sources) -> Result<Vec<PathBuf>, InputError> {
    if !sources.filenames.is_empty() || !sources.kustomizations.is_empty() {
        return Ok(sources.filenames.clone());
    }
    let default = Path::new(skaffold::DEFAULT_FILE);
    match [default.to_owned(), default.with_extension("yml")].into_iter().find(|path| path.exists()) {
        Some(path) => Ok(vec![path]),
        None => Err(InputError::general(
            "there is no skaffold.yaml here; name the manifests with -f PATH, or a kustomization with -k",
        )),
    }
}

/// Returns the Skaffold configs among the files, which must be read together.
fn read_all_but_configs(
    reader: &mut Reader,
    filenames: &[PathBuf],
    kustomizations: &[PathBuf],
) -> Vec<(PathBuf, Text)> {
    let mut configs = Vec::new();
    for path in filenames {
        if !folders::is_folder(path) {
            match reader.open(path) {
                Some(text) if skaffold::is_config(&text) => configs.push((path.clone(), text)),
                Some(text) => reader.text(&text),
                None => {}
            }
        } else if kustomize::is_kustomization(path) {
            kustomize::build(reader, path, &[]);
        } else {
            folders::read(reader, path);
        }
    }
    for folder in kustomizations {
        kustomize::build(reader, folder, &[]);
    }
    configs
}

fn read_configs(reader: &mut Reader, configs: &[(PathBuf, Text)], sources: &Sources, images: &Images) -> Extras {
    if configs.is_empty() {
        refuse_skaffold_flags(reader, sources);
        return Extras::default();
    }
    skaffold::read(reader, configs, sources, images)
}

fn refuse_skaffold_flags(reader: &mut Reader, sources: &Sources) {
    // A file that could not be read may have been the config.
    if !reader.errors.is_empty() {
        return;
    }
    let refusal = |flag| InputError::general(format!("{flag} needs a Skaffold config, and none was given to -f"));
    if !sources.profiles.is_empty() && !sources.profiles_from_environment {
        reader.errors.push(refusal("--profile"));
    }
    if !sources.modules.is_empty() {
        reader.errors.push(refusal("--module"));
    }
}

fn set_hooks_aside(objects: Vec<Manifest>, sources: &Sources) -> (Vec<Manifest>, Vec<Skipped>) {
    let (kept, skipped) = hooks::separate(objects, sources);
    // Someone who asks for the status of nothing but such hooks, as after `helm test`, means those hooks.
    if kept.is_empty() && sources.already_applied {
        let hooks = skipped.into_iter().map(|skipped| skipped.manifest).collect();
        return (hooks, Vec::new());
    }
    (kept, skipped)
}

/// The valid objects, and the faults of the others.
fn validate_all(
    objects: Vec<Manifest>,
    sources: &Sources,
    findings: &mut Vec<Finding>,
) -> (Vec<Manifest>, Vec<InputError>) {
    let mut valid = Vec::new();
    let mut rejected = Vec::new();
    for manifest in objects {
        match validate::deployable(manifest, sources.already_applied, findings) {
            Ok(manifest) => valid.push(manifest),
            Err(faults) => rejected.extend(faults),
        }
    }
    (valid, rejected)
}

/// Adds what may explain why no objects were found, as a failed load shows no doubts of its own.
fn with_likely_causes(
    mut error: InputError,
    findings: &[Finding],
    skipped: &[Skipped],
    configs: &[(PathBuf, Text)],
) -> InputError {
    let mut causes: Vec<_> = findings.iter().map(ToString::to_string).collect();
    causes.extend(skipped.iter().map(ToString::to_string));
    if causes.is_empty() && !configs.is_empty() {
        causes.push(format!("a config that lists no manifests reads {}", skaffold::DEFAULT_MANIFESTS));
    }
    error.message.extend(causes.iter().map(|cause| format!("; {cause}")));
    error
}

fn add_labels(manifests: &mut [Manifest], labels: &[(String, String)]) {
    for manifest in manifests {
        for (key, value) in labels {
            manifest.object["metadata"]["labels"][key] = value.as_str().into();
        }
    }
}
