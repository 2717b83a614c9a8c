//! Finds a chart's calls of `lookup`, which under `helm template` see an empty cluster.
//!
//! A chart that looks up its own Secret to keep a generated password then makes a new one each time.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
    sync::LazyLock,
};

use flate2::read::GzDecoder;
use regex::bytes::Regex;
use walkdir::WalkDir;

use crate::manifests::reader::read_limited;

/// A template's comment, or else an action, which is captured.
static ACTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s-u)\{\{-?\s*/\*.*?\*/|\{\{(.*?)\}\}").expect("the pattern is valid"));
/// Within an action: a string, or a name with the dot or dollar that would make it a field or a variable.
static WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?s-u)"(?:\\.|[^"\\])*"|`[^`]*`|[.$]?\w+"#).expect("the pattern is valid"));

/// The files of a chart, of its dependencies and of values that call `lookup`. Helm has just read them, and has said if it could not.
pub fn callers(chart: &Path, values_files: &[String]) -> Vec<String> {
    let mut callers = values_files.to_vec();
    callers.retain(|file| File::open(file).is_ok_and(calls_lookup));
    for entry in WalkDir::new(chart).follow_links(true).sort_by_file_name().into_iter().flatten() {
        let path = entry.path();
        if !entry.file_type().is_file() {
            continue;
        }
        if path.extension().is_some_and(|extension| extension == "tgz") {
            let packed = callers_in_archive(path).unwrap_or_default();
            callers.extend(packed.iter().map(|name| format!("{name} in {}", path.display())));
        } else if is_rendered(path) && File::open(path).is_ok_and(calls_lookup) {
            callers.push(path.display().to_string());
        }
    }
    callers
}

fn callers_in_archive(path: &Path) -> io::Result<Vec<String>> {
    let mut callers = Vec::new();
    for entry in tar::Archive::new(GzDecoder::new(File::open(path)?)).entries()? {
        let entry = entry?;
        let name = entry.path()?.into_owned();
        if is_rendered(&name) && calls_lookup(entry) {
            callers.push(name.display().to_string());
        }
    }
    Ok(callers)
}

/// Values count, because charts pass them to `tpl`.
fn is_rendered(path: &Path) -> bool {
    path.ends_with("values.yaml") || path.iter().any(|part| part == "templates")
}

fn calls_lookup(template: impl Read) -> bool {
    let text = read_limited(template).unwrap_or_default();
    let mut actions = ACTION.captures_iter(&text).filter_map(|found| found.get(1));
    actions.any(|action| WORD.find_iter(action.as_bytes()).any(|word| word.as_bytes() == b"lookup"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_call_counts() {
        for call in [r#"{{- $old := (lookup "v1" "Secret" .Release.Namespace "db").data }}"#, "{{if\n lookup $a}}"] {
            assert!(calls_lookup(call.as_bytes()), "{call}");
        }
        for other in [
            "dns: lookup {{ .Values.lookup }} {{ $lookup }} {{ lookupHost }}",
            r#"{{ include "db.lookup" . }} {{ fail `no lookup` }}"#,
            r#"{{- /* Usage: {{ a }} {{ lookup "v1" }} */}}"#,
        ] {
            assert!(!calls_lookup(other.as_bytes()), "{other}");
        }
    }
}
