//! Reads objects that were saved from a cluster.

use std::path::PathBuf;

use super::{
    folders,
    reader::{Reader, no_objects},
    validate,
};
use crate::model::{InputError, Manifest};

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
