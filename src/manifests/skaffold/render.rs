//! Reads the files, kustomizations, charts and tests that one config names.

use std::path::{Path, PathBuf};

use super::{expander::Expander, patterns, releases, schema::Layout, spec::KustomizeSection, verify};
use crate::{
    manifests::{Sources, folders, helm::Chart, kustomize, reader::Reader},
    model::{Concern, Finding, InputError},
};

pub const DEFAULT_MANIFESTS: &str = "k8s/*.yaml";

/// Which of a pattern's matches count.
type PathFilter = fn(&Path) -> bool;

/// Returns the charts, which are yet to be rendered.
pub fn render(reader: &mut Reader, expander: Expander, sources: &Sources) -> Vec<Chart> {
    let config = expander.config;
    let (deploy, manifests) = (&config.spec.deploy, &config.spec.manifests);
    let (files, files_key) = match config.layout {
        Layout::Old => (&deploy.kubectl.manifests, "deploy.kubectl.manifests"),
        Layout::New => (&manifests.raw_yaml, "manifests.rawYaml"),
    };
    let (kustomize, kustomize_key) = match config.layout {
        Layout::Old => (&deploy.kustomize, "deploy.kustomize.paths"),
        Layout::New => (&manifests.kustomize, "manifests.kustomize.paths"),
    };

    let has_helm = manifests.helm.is_some() || deploy.helm.is_some();
    let names_no_source = files.is_empty() && kustomize.is_none() && !has_helm;
    let paths = if names_no_source {
        patterns::expand(reader, &config.base, DEFAULT_MANIFESTS).unwrap_or_default()
    } else {
        find_all(reader, expander, files, files_key, |path| path.is_dir() || folders::has_manifest_extension(path))
    };
    for path in paths {
        folders::read(reader, &path);
    }
    if let Some(section) = kustomize {
        build_kustomizations(reader, expander, section, kustomize_key);
    }
    let charts = releases::charts(reader, expander, sources);
    if sources.verify {
        verify::add_tests(reader, config);
    }
    charts
}

fn build_kustomizations(reader: &mut Reader, expander: Expander, section: &KustomizeSection, key: &str) {
    let paths = if section.paths.is_empty() {
        vec![expander.config.base.join(".")]
    } else {
        find_all(reader, expander, &section.paths, key, |path| kustomize::is_kustomization(&folder_of(path)))
    };
    let mut folders: Vec<_> = paths.iter().map(|path| folder_of(path)).collect();
    folders.dedup();
    // Skaffold splits these at spaces. Unlike a shell, it gives no meaning to quotes, backslashes or `#`.
    let words = section.build_args.iter().flat_map(|argument| argument.split_whitespace());
    let arguments: Vec<_> = words.map(str::to_owned).collect();
    for folder in folders {
        kustomize::build(reader, &folder, &arguments);
    }
}

/// A file stands for the kustomization that it is in.
fn folder_of(path: &Path) -> PathBuf {
    if path.is_file() { path.with_file_name(".") } else { path.to_owned() }
}

/// The paths that the entries of the list at `key` stand for.
fn find_all(
    reader: &mut Reader,
    expander: Expander,
    entries: &[String],
    key: &str,
    wanted: PathFilter,
) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        let found = find(reader, expander, entry, &format!("{key}.{index}"), wanted);
        paths.extend(reader.check(found).unwrap_or_default());
    }
    paths
}

fn find(
    reader: &mut Reader,
    expander: Expander,
    entry: &str,
    key: &str,
    wanted: PathFilter,
) -> Result<Vec<PathBuf>, InputError> {
    let config = expander.config;
    let pattern = expander.optional(entry, key)?.ok_or_else(|| config.error(key, "this path is empty"))?;
    let path = config.base.join(&pattern);
    if path.exists() {
        return Ok(vec![path]);
    }
    if is_remote(&pattern) {
        let message = "remote manifests are not supported; fetch them in an earlier step and name the local path";
        return Err(config.error(key, message));
    }
    let hint = if config.base == Path::new("") { "; paths are relative to the working directory" } else { "" };
    if !patterns::is_pattern(&pattern) {
        return Err(config.error(key, format!("{} does not exist{hint}", path.display())));
    }
    let mut paths = patterns::expand(reader, &config.base, &pattern)
        .ok_or_else(|| config.error(key, format!("{pattern} is not a valid pattern")))?;
    paths.retain(|path| wanted(path));
    if paths.is_empty() {
        let message = format!("{pattern} matches no manifests{hint}");
        let doubt = Finding::doubt(Concern::EmptyPattern, message, "correct the pattern or remove it");
        reader.doubts.add(doubt.at(&config.lines.of(key)));
    }
    Ok(paths)
}

fn is_remote(path: &str) -> bool {
    path.contains("://") || path.starts_with("git@") || path.starts_with("github.com/")
}
