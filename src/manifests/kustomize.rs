//! Builds a kustomization with `kustomize`, or else with the copy inside kubectl.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use super::{
    program::{self, Failure},
    reader::Reader,
    yaml,
};
use crate::model::Origin;

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

pub fn is_kustomization(folder: &Path) -> bool {
    FILE_NAMES.iter().any(|name| folder.join(name).is_file())
}

pub fn build(reader: &mut Reader, folder: &Path, arguments: &[String]) {
    let origin = Origin::whole(folder.display());
    if reader.has_given_up() {
        return;
    }
    if !is_kustomization(folder) {
        reader.errors.push(origin.error(why_not_a_kustomization(folder)));
        return;
    }
    // The leading ./ keeps a name from being taken for a flag or a repository.
    let folder = PathBuf::from(".").join(folder);
    for (name, verb) in [("kustomize", "build"), ("kubectl", "kustomize")] {
        let mut command = Command::new(name);
        command.arg(verb).args(arguments).arg(&folder);
        let said = match program::output(&mut command, b"") {
            Err(Failure::NotInstalled) => continue,
            Err(Failure::Failed(message)) => return reader.errors.push(origin.error(message)),
            Ok(said) => said,
        };
        if let Some(text) = said.into_text(reader, &origin) {
            // Nobody can look up a line of the output, so every place is the folder.
            yaml::chunks(&text.content).for_each(|chunk| reader.chunk(&chunk, &|_| origin.clone()));
        }
        return;
    }
    reader.errors.push(origin.error("building a kustomization needs kustomize or kubectl, and neither is on PATH"));
}

fn why_not_a_kustomization(path: &Path) -> &'static str {
    if path.is_dir() {
        "this folder has no kustomization.yaml"
    } else if path.exists() {
        "this is a file; name the folder that holds the kustomization.yaml"
    } else {
        "no such folder; a remote kustomization works only under `resources` in a local one"
    }
}
