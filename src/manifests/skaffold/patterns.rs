//! Go's file patterns, which Skaffold uses: `*`, `?` and `[a-z]` within one name. `**` is no more than `*`.

use std::{
    path::{Component, Path, PathBuf},
    sync::LazyLock,
};

use glob::Pattern;
use regex::{Captures, Regex};

use crate::manifests::{folders, reader::Reader};

/// The parts of a pattern that Go and the glob crate spell differently: stars, escapes and classes.
static SPELT_DIFFERENTLY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)\*+|\\(?<escaped>.)|\[(?<class>(?:\\.|[^\]\\])*)\]").expect("the pattern is valid")
});

pub fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

/// The paths below `base` that match, sorted. `None` if the pattern is malformed.
///
/// It goes name by name, and not through `glob::glob`, so that the limit on files looked at holds.
pub fn expand(reader: &mut Reader, base: &Path, pattern: &str) -> Option<Vec<PathBuf>> {
    let mut paths = vec![base.to_owned()];
    for part in Path::new(pattern).components().filter(|part| *part != Component::CurDir) {
        let name = part.as_os_str().to_string_lossy();
        if is_pattern(&name) {
            paths = matching_entries(reader, &paths, &compile(&name)?);
        } else {
            paths.iter_mut().for_each(|path| path.push(part));
        }
    }
    paths.retain(|path| path.symlink_metadata().is_ok());
    Some(paths)
}

fn matching_entries(reader: &mut Reader, parents: &[PathBuf], pattern: &Pattern) -> Vec<PathBuf> {
    let parents = parents.iter().filter(|path| *path == "" || path.is_dir());
    let entries = parents.flat_map(|parent| folders::entries(reader, parent));
    entries.filter(|entry| entry.file_name().is_some_and(|name| pattern.matches(&name.to_string_lossy()))).collect()
}

fn compile(name: &str) -> Option<Pattern> {
    let backslashes_at_end = name.len() - name.trim_end_matches('\\').len();
    let escapes_nothing = backslashes_at_end % 2 == 1;
    let mut classes = SPELT_DIFFERENTLY.captures_iter(name).filter_map(|found| found.name("class"));
    let has_empty_class = classes.any(|class| matches!(class.as_str(), "" | "^"));
    if escapes_nothing || has_empty_class {
        return None;
    }
    let respell = |found: &Captures| match (found.name("escaped"), found.name("class")) {
        (Some(character), _) => Pattern::escape(character.as_str()),
        (_, Some(class)) => respell_class(class.as_str()),
        _ => "*".to_owned(),
    };
    Pattern::new(&SPELT_DIFFERENTLY.replace_all(name, respell)).ok()
}

/// Go negates a class with `^` and escapes with `\`. The glob crate negates with `!` and has no escapes: it takes
/// `]` literally only in the first place, and `-` in the last.
fn respell_class(class: &str) -> String {
    let (negation, members) = class.strip_prefix('^').map_or(("", class), |members| ("!", members));
    let bracket = if members.contains(r"\]") { "]" } else { "" };
    let dash = if members.contains(r"\-") { "-" } else { "" };
    let others = members.replace(r"\]", "").replace(r"\-", "").replace('\\', "");
    // No name holds a slash, so it only keeps a literal `!` out of the first place.
    let filler = if others.starts_with('!') { "/" } else { "" };
    format!("[{negation}{bracket}{filler}{others}{dash}]")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_means_what_it_does_in_go() {
        for (pattern, matched, unmatched) in [
            ("a**.yaml", "ab.yaml", "b.yaml"),
            ("*.yaml", ".hidden.yaml", "a.YAML"),
            ("caf?", "café", "caf"),
            ("[^a-c]", "d", "b"),
            ("[!a]", "a", "b"),
            (r"[a\-z]", "-", "b"),
            (r"[a\]]", "]", "b"),
            (r"\[a\]\*?", "[a]*b", "[a]bb"),
            ("{a,b}*", "{a,b}", "a"),
        ] {
            let compiled = compile(pattern).unwrap();
            assert!(compiled.matches(matched) && !compiled.matches(unmatched), "{pattern}");
        }
        for malformed in ["[a", "[]a]", "[^]a]", r"*\"] {
            assert!(compile(malformed).is_none(), "{malformed}");
        }
    }
}
