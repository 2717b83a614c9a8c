//! Go's file patterns, which Skaffold uses: `*`, `?` and `[a-z]` within one name. `**` is no more than `*`.

use std::path::{Component, Path, PathBuf};

use regex::Regex;

use crate::manifests::{folders, reader::Reader};

pub fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

/// The paths below `base` that match, sorted. `None` if the pattern is malformed.
pub fn expand(reader: &mut Reader, base: &Path, pattern: &str) -> Option<Vec<PathBuf>> {
    let mut paths = vec![base.to_owned()];
    for part in Path::new(pattern).components().filter(|part| *part != Component::CurDir) {
        let name = part.as_os_str().to_string_lossy();
        if !is_pattern(&name) {
            paths.iter_mut().for_each(|path| path.push(part));
            continue;
        }
        let regex = to_regex(&name)?;
        let parents = paths.iter().filter(|path| *path == "" || path.is_dir());
        let entries = parents.flat_map(|parent| folders::entries(reader, parent));
        paths = entries
            .filter(|entry| entry.file_name().is_some_and(|name| regex.is_match(&name.to_string_lossy())))
            .collect();
    }
    paths.retain(|path| path.symlink_metadata().is_ok());
    Some(paths)
}

fn to_regex(name: &str) -> Option<Regex> {
    let (mut regex, mut in_class, mut chars) = (String::from("(?s)^"), false, name.chars());
    while let Some(c) = chars.next() {
        match (c, in_class) {
            ('*', false) => regex.push_str(".*"),
            ('?', false) => regex.push('.'),
            ('[', false) | (']' | '^' | '-', true) => {
                in_class = c != ']';
                regex.push(c);
            }
            ('\\', _) => regex.push_str(&regex::escape(&chars.next()?.to_string())),
            _ => regex.push_str(&regex::escape(&c.to_string())),
        }
    }
    Regex::new(&(regex + "$")).ok()
}
