//! The steps from the sources to the objects of a run.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use super::{
    folders,
    helm::{Chart, Release, Rendered},
    hooks,
    images::Images,
    kustomize,
    project::Project,
    reader::{Reader, Text, no_objects},
    skaffold::{self, Extras},
    sources::Sources,
    validate,
};
use crate::model::{Finding, InputError, Manifest, Skipped, dedupe, duration};

/// All that the sources say, but for the charts, which may need to see the cluster that the settings name.
pub struct Gathered {
    pub extras: Extras,
    sources: Sources,
    reader: Reader,
    images: Images,
    filenames: Vec<PathBuf>,
    has_configs: bool,
    skipped: Vec<Skipped>,
    /// How many objects the charts have added.
    inserted: usize,
}

/// It blocks on files, stdin and other programs.
pub fn gather(sources: Sources) -> Result<Gathered, Vec<InputError>> {
    let filenames = filenames(&sources).map_err(|error| vec![error])?;
    let mut reader = Reader::default();
    let mut images = Images::read(&mut reader, &sources);
    let configs = read_all_but_configs(&mut reader, &filenames, &sources.kustomizations);
    let mut extras = read_configs(&mut reader, &configs, &sources, &mut images);
    if let Some(line) = &sources.helm {
        extras.releases.extend(reader.check(Release::of_command_line(line.clone(), sources.namespace.clone())));
    }
    let has_configs = !configs.is_empty();
    Ok(Gathered { extras, sources, reader, images, filenames, has_configs, skipped: Vec::new(), inserted: 0 })
}

impl Gathered {
    pub fn has_errors(&self) -> bool {
        !self.reader.errors.is_empty()
    }

    pub fn add_error(&mut self, error: InputError) {
        self.reader.errors.push(error);
    }

    /// The charts must come in their order.
    pub fn add(&mut self, chart: &Chart, Rendered { reader, definitions, skipped }: Rendered) {
        let at = chart.position + self.inserted;
        self.inserted += definitions.len() + reader.manifests.len();
        self.reader.manifests.splice(at..at, definitions.into_iter().chain(reader.manifests));
        self.reader.errors.extend(reader.errors);
        reader.doubts.into_findings().into_iter().for_each(|doubt| self.reader.doubts.add(doubt));
        self.skipped.extend(skipped);
    }

    /// Validates the objects, and gives them their images and labels.
    pub fn finish(self) -> Result<Project, Vec<InputError>> {
        let Self { extras: Extras { mut settings, releases, .. }, sources, reader, mut images, .. } = self;
        let Reader { manifests: objects, errors, doubts, .. } = reader;
        let mut findings = doubts.into_findings();
        let (objects, mut skipped) = set_hooks_aside(objects, &sources);
        skipped.extend(self.skipped);
        // This goes ahead even if reading failed, so that one run reports all the faults.
        let (mut manifests, mut rejected) = validate_all(objects, &sources, &mut findings);
        if !errors.is_empty() {
            return Err([errors, rejected].concat());
        }
        if manifests.is_empty() && rejected.is_empty() && releases.is_empty() {
            let error = no_objects(self.filenames.iter().chain(&sources.kustomizations));
            return Err(vec![with_likely_causes(error, &findings, &skipped, self.has_configs)]);
        }

        let untagged = images.replace(&mut manifests);
        if !untagged.is_empty() {
            return Err([untagged, rejected].concat());
        }
        if releases.is_empty() {
            findings.extend(images.unused());
        }
        add_labels(&mut manifests, &sources.labels);
        let mut warnings = Vec::new();
        if !sources.already_applied {
            findings.extend(manifests.iter().filter_map(|manifest| hooks::doubt(manifest, sources.ignore_order)));
            // A release may have tests of its own.
            warnings = hooks::warnings(
                &manifests,
                &Sources { verify: sources.verify && releases.is_empty(), ..sources.clone() },
            );
            warnings.extend(images.warnings(&sources));
        }
        settings.deadline = settings.deadline.max(time_for(&releases, &manifests));
        let (manifests, conflicts) = dedupe(manifests);
        rejected.extend(conflicts);
        Ok(Project { manifests, releases, images, rejected, skipped, settings, findings, warnings })
    }
}

/// The sum of the releases' timeouts. It is less than the usual deadline only if the run has nothing without one.
fn time_for(releases: &[Release], manifests: &[Manifest]) -> Option<Duration> {
    let sum = releases.iter().filter_map(Release::timeout).reduce(|sum, timeout| sum + timeout)?;
    let covers_all = manifests.is_empty() && releases.iter().all(|release| release.timeout().is_some());
    Some(sum).filter(|sum| covers_all || *sum > duration::USUAL_DEADLINE)
}

/// Those given to `-f`, or with no source at all, the Skaffold config in the working directory.
fn filenames(sources: &Sources) -> Result<Vec<PathBuf>, InputError> {
    if !sources.filenames.is_empty() || !sources.kustomizations.is_empty() || sources.helm.is_some() {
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

fn read_configs(reader: &mut Reader, configs: &[(PathBuf, Text)], sources: &Sources, images: &mut Images) -> Extras {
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
    has_configs: bool,
) -> InputError {
    let mut causes: Vec<_> = findings.iter().map(ToString::to_string).collect();
    causes.extend(skipped.iter().map(ToString::to_string));
    if causes.is_empty() && has_configs {
        causes.push(format!("a config that lists no manifests reads {}", skaffold::DEFAULT_MANIFESTS));
    }
    error.message.extend(causes.iter().map(|cause| format!("; {cause}")));
    error
}

pub fn add_labels(manifests: &mut [Manifest], labels: &[(String, String)]) {
    for manifest in manifests {
        for (key, value) in labels {
            manifest.object["metadata"]["labels"][key] = value.as_str().into();
        }
    }
}
