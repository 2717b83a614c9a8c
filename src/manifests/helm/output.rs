//! Reads the YAML that Helm prints and stores.

use serde_json::Value;

use crate::{
    manifests::{
        reader::{Reader, Text},
        validate,
        yaml::{self, Chunk},
    },
    model::{InputError, Manifest, Origin},
};

/// Each object's place is its template, which Helm names in a comment above it.
pub(super) fn read(reader: &mut Reader, output: &Text) {
    let mut template = output.origin.clone();
    for chunk in yaml::chunks(&output.content) {
        template = source_of(&chunk).map_or(template, Origin::whole);
        reader.chunk(&chunk, &|_| template.clone());
    }
}

pub(super) fn source_of<'a>(chunk: &Chunk<'a>) -> Option<&'a str> {
    chunk.text.lines().next()?.strip_prefix("# Source: ")
}

/// The objects of a release. Helm has accepted them, so nothing about them is doubted here.
pub fn objects_in(origin: Origin, text: &str) -> Result<Vec<Manifest>, Vec<InputError>> {
    let mut reader = Reader::default();
    read(&mut reader, &Text { origin, content: text.into() });
    reader.manifests.retain(|manifest| manifest.object["metadata"].is_object());
    for manifest in &mut reader.manifests {
        validate::tidy(&mut manifest.object);
        // Helm looks into a hook only when that is due.
        for field in ["labels", "annotations"] {
            if manifest.object["metadata"].get(field).is_some_and(|value| !value.is_object()) {
                reader
                    .errors
                    .push(manifest.origin.error(format!("{}: metadata.{field} must be a map", manifest.title())));
            }
        }
    }
    if reader.errors.is_empty() { Ok(reader.manifests) } else { Err(reader.errors) }
}

/// The release that Helm has printed, without the parts that hold values. A password among them may be only a piece of a
/// Secret, and would not be recognised.
pub fn release_without_values(output: &str) -> Value {
    let mut release = release_in(output);
    if let Value::Object(members) = &mut release {
        members.retain(|key, _| !["config", "manifest", "hooks"].contains(&&**key));
    }
    if let Some(Value::Object(chart)) = release.get_mut("chart") {
        chart.retain(|key, _| key == "metadata");
    }
    release
}

/// The release that Helm has printed as JSON or YAML, after any lines about charts that it has fetched. Null if there is none.
fn release_in(output: &str) -> Value {
    let start: usize = output
        .split_inclusive('\n')
        .take_while(|line| !line.starts_with('{') && !is_first_key(line))
        .map(str::len)
        .sum();
    let mut reader = Reader::default();
    reader.text(&Text { origin: Origin::whole("helm"), content: output[start..].into() });
    reader.manifests.pop().map(|document| document.object).unwrap_or_default()
}

/// Helm sorts the keys.
fn is_first_key(line: &str) -> bool {
    line.starts_with("apply_method:") || line.starts_with("chart:")
}
