//! Builds a kustomization with `kustomize`, or else with the copy inside kubectl.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use super::{program, reader::Reader, yaml};
use crate::model::Origin;

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

pub fn is_kustomization(folder: &Path) -> bool {
    FILE_NAMES.iter().any(|name| folder.join(name).is_file())
}

pub fn build(reader: &mut Reader, folder: &Path, arguments: &[String]) {
    let origin = Origin::whole(folder.display());
    if !is_kustomization(folder) {
        return reader.errors.push(origin.error(if folder.is_dir() {
            "this folder has no kustomization.yaml"
        } else if folder.exists() {
            "this is a file; name the folder that holds the kustomization.yaml"
        } else {
            "no such folder; a remote kustomization works only under `resources` in a local one"
        }));
    }
    // The leading ./ keeps a name from being taken for a flag or a repository.
    let folder = PathBuf::from(".").join(folder);
    let mut run =
        |name, verb| program::run(reader, &origin, Command::new(name).arg(verb).args(arguments).arg(&folder), "");
    match run("kustomize", "build").or_else(|_| run("kubectl", "kustomize")) {
        Ok(Some(text)) => yaml::chunks(&text.content).for_each(|chunk| reader.chunk(&chunk, &|_| origin.clone())),
        Ok(None) => {}
        Err(program::NotInstalled) => {
            reader
                .errors
                .push(origin.error("building a kustomization needs kustomize or kubectl, and neither is on PATH"));
        }
    }
}
