//! Finds the manifest files below a folder.

use std::{
    collections::HashSet,
    fs, io,
    path::{Path, PathBuf},
};

use super::{
    kustomize,
    limits::{DEPTH, FOLDER_ENTRIES},
    reader::{Reader, unreadable},
};
use crate::model::Origin;

/// Reads a file whatever its name, or a folder's manifest files, depth first and by name.
pub fn read(reader: &mut Reader, path: &Path) {
    if is_folder(path) {
        Walk { reader, ancestors: Vec::new(), visited: HashSet::new() }.folder(path);
    } else {
        reader.file(path);
    }
}

pub fn is_folder(path: &Path) -> bool {
    path != "-" && path.is_dir()
}

pub fn has_manifest_extension(path: &Path) -> bool {
    path.extension().is_some_and(|found| ["yaml", "yml", "json"].iter().any(|known| found.eq_ignore_ascii_case(known)))
}

/// What a folder holds, sorted by name.
pub fn entries(reader: &mut Reader, folder: &Path) -> Vec<PathBuf> {
    if reader.has_given_up() {
        return Vec::new();
    }
    let origin = Origin::whole(folder.display());
    let listing = fs::read_dir(if folder == "" { Path::new(".") } else { folder }).and_then(|entries| {
        entries.take(FOLDER_ENTRIES + 1).map(|entry| Ok(folder.join(entry?.file_name()))).collect::<io::Result<_>>()
    });
    let mut paths: Vec<PathBuf> =
        reader.check(listing.map_err(|error| unreadable(&origin, &error))).unwrap_or_default();
    reader.usage.folder_entries += paths.len();
    if reader.usage.folder_entries > FOLDER_ENTRIES {
        reader.errors.push(origin.error(format!("the folders hold more files than the limit of {FOLDER_ENTRIES}")));
        return Vec::new();
    }
    paths.sort();
    paths
}

struct Walk<'a> {
    reader: &'a mut Reader,
    ancestors: Vec<PathBuf>,
    /// Several links to one folder would otherwise multiply the work at each level.
    visited: HashSet<PathBuf>,
}

impl Walk<'_> {
    fn folder(&mut self, path: &Path) {
        let origin = Origin::whole(path.display());
        let Some(real) = self.reader.check(path.canonicalize().map_err(|error| unreadable(&origin, &error))) else {
            return;
        };
        if let Some(reason) = self.refusal(path, &real) {
            return self.reader.errors.push(origin.error(reason));
        }
        if !self.visited.insert(real.clone()) {
            return;
        }
        self.ancestors.push(real);
        for entry in entries(self.reader, path) {
            match fs::metadata(&entry) {
                Ok(found) if found.is_dir() => self.folder(&entry),
                _ if !has_manifest_extension(&entry) => {}
                // Opening a named pipe would wait for ever.
                Ok(found) if !found.is_file() => {
                    self.reader.errors.push(Origin::whole(entry.display()).error("this is not a regular file"));
                }
                _ => self.reader.file(&entry),
            }
        }
        self.ancestors.pop();
    }

    fn refusal(&self, path: &Path, real: &Path) -> Option<String> {
        let shown = path.display();
        if self.ancestors.iter().any(|ancestor| ancestor.starts_with(real)) {
            Some("this symlink leads to a folder that contains it, which makes a loop".to_owned())
        } else if self.ancestors.len() >= DEPTH {
            Some(format!("folders are nested deeper than the limit of {DEPTH}"))
        } else if kustomize::is_kustomization(path) {
            Some(format!(
                "this folder is a kustomization, so its files cannot be applied as they are; build it with \
                 `-k {shown}`, or under manifests.kustomize in a Skaffold config"
            ))
        } else if path.join("Chart.yaml").is_file() {
            Some(format!("this folder is a Helm chart; {}", super::helm::LET_HELM_INSTALL))
        } else {
            None
        }
    }
}
