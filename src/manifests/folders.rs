//! Finds the manifest files below a folder.

use std::{
    collections::HashSet,
    io,
    path::{Path, PathBuf},
};

use walkdir::{DirEntry, WalkDir};

use super::{
    kustomize,
    limits::{DEPTH, FOLDER_ENTRIES},
    reader::{Reader, unreadable},
};
use crate::model::{InputError, Origin};

const LOOP: &str = "this symlink leads to a folder that contains it, which makes a loop";

/// Reads a file whatever its name, or a folder's manifest files, depth first and by name.
pub fn read(reader: &mut Reader, path: &Path) {
    if is_folder(path) {
        read_folder(reader, path);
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

/// What a folder holds, sorted by name. An empty path stands for the working directory.
pub fn entries(reader: &mut Reader, folder: &Path) -> Vec<PathBuf> {
    let listed = if folder == "" { Path::new(".") } else { folder };
    let mut paths = Vec::new();
    for entry in WalkDir::new(listed).min_depth(1).max_depth(1) {
        if !may_look_further(reader, listed) {
            return Vec::new();
        }
        match entry {
            Ok(entry) => paths.push(folder.join(entry.file_name())),
            Err(error) => reader.errors.push(walk_error(&error, listed)),
        }
    }
    paths.sort();
    paths
}

fn read_folder(reader: &mut Reader, root: &Path) {
    let mut trail = Trail::default();
    let mut walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
    while let Some(entry) = walk.next() {
        if !may_look_further(reader, root) {
            return;
        }
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {
                let is_entered = reader.check(trail.enter(&entry)).unwrap_or(false);
                if !is_entered {
                    walk.skip_current_dir();
                }
            }
            Ok(entry) => read_file(reader, &entry),
            Err(error) if may_hide_manifests(&error) => reader.errors.push(walk_error(&error, root)),
            Err(_) => {}
        }
    }
}

fn read_file(reader: &mut Reader, entry: &DirEntry) {
    if !has_manifest_extension(entry.path()) {
        return;
    }
    // Opening a named pipe would wait for ever.
    if entry.file_type().is_file() {
        reader.file(entry.path());
    } else {
        reader.errors.push(Origin::whole(entry.path().display()).error("this is not a regular file"));
    }
}

/// Counts one more entry of the folder towards the limit.
fn may_look_further(reader: &mut Reader, folder: &Path) -> bool {
    if reader.has_given_up() {
        return false;
    }
    reader.usage.folder_entries += 1;
    if reader.usage.folder_entries > FOLDER_ENTRIES {
        let message = format!("the folders hold more files than the limit of {FOLDER_ENTRIES}");
        reader.errors.push(Origin::whole(folder.display()).error(message));
        return false;
    }
    true
}

/// A broken link does no harm if it would not have been read anyway.
fn may_hide_manifests(error: &walkdir::Error) -> bool {
    error.path().is_none_or(|path| path.is_dir() || has_manifest_extension(path))
}

fn walk_error(error: &walkdir::Error, root: &Path) -> InputError {
    let origin = Origin::whole(error.path().unwrap_or(root).display());
    match error.io_error() {
        // walkdir gives no path for a link to a folder that may not be opened.
        Some(cause) if error.path().is_none() && cause.kind() == io::ErrorKind::PermissionDenied => {
            origin.error(format!("a symlink below this folder cannot be followed: {cause}"))
        }
        Some(cause) => unreadable(&origin, cause),
        None => origin.error(LOOP),
    }
}

/// The folders of a walk so far, by canonical path.
#[derive(Default)]
struct Trail {
    ancestors: Vec<PathBuf>,
    /// Several links to one folder would otherwise multiply the work at each level.
    visited: HashSet<PathBuf>,
}

impl Trail {
    /// Whether the folder is new, and so is to be read.
    fn enter(&mut self, folder: &DirEntry) -> Result<bool, InputError> {
        let origin = Origin::whole(folder.path().display());
        let real = folder.path().canonicalize().map_err(|error| unreadable(&origin, &error))?;
        self.ancestors.truncate(folder.depth());
        // walkdir notices a link to a folder of the walk, but not one to a folder above its root.
        if self.ancestors.iter().any(|ancestor| ancestor.starts_with(&real)) {
            return Err(origin.error(LOOP));
        }
        if let Some(reason) = refusal(folder) {
            return Err(origin.error(reason));
        }
        self.ancestors.push(real.clone());
        Ok(self.visited.insert(real))
    }
}

fn refusal(folder: &DirEntry) -> Option<String> {
    let path = folder.path();
    if folder.depth() >= DEPTH {
        Some(format!("folders are nested deeper than the limit of {DEPTH}"))
    } else if kustomize::is_kustomization(path) {
        Some(format!(
            "this folder is a kustomization, so its files cannot be applied as they are; build it with \
             `-k {}`, or under manifests.kustomize in a Skaffold config",
            path.display()
        ))
    } else if path.join("Chart.yaml").is_file() {
        Some(format!(
            "this folder is a Helm chart; deploy it with `rollcheck helm upgrade --install NAME {}`",
            path.display()
        ))
    } else {
        None
    }
}
