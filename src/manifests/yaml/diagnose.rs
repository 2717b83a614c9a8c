//! Words for syntax errors.

use serde_saphyr::granit_parser::{ErrorKind, ScanError};

use super::{Chunk, YamlError};
use crate::manifests::limits::DEPTH;

pub const TEMPLATE: &str = "this looks like an unrendered {{ }} template; render it first, or quote it if the \
                            braces are meant. If it is a chart's, let Helm install the chart";

pub fn too_deep(line: usize) -> YamlError {
    YamlError::new(line, format!("maps and lists are nested deeper than the limit of {DEPTH}"))
}

/// Names the likely cause, which the parser's own message seldom does.
pub fn syntax_error(chunk: &Chunk, error: &ScanError) -> YamlError {
    let index = error.marker().line().saturating_sub(1);
    let line = chunk.line + index;
    let text = chunk.text.lines().nth(index).unwrap_or_default();
    let indentation = &text[..text.len() - text.trim_start().len()];
    if let Some(conflict) = chunk.text.lines().position(|text| text.starts_with("<<<<<<< ")) {
        return YamlError::new(chunk.line + conflict, "this is an unresolved merge conflict");
    }
    if let Some(fence) = chunk.text.lines().take(index + 1).position(|text| text.starts_with("```")) {
        return YamlError::new(chunk.line + fence, "this is a Markdown code fence; remove it");
    }
    if let Some(line) = nearby(chunk, line, |text| text.starts_with('\u{a0}') || text.contains(":\u{a0}")) {
        return YamlError::new(line, "this line has a non-breaking space where YAML needs a plain one");
    }
    if let Some(line) = template_line(chunk, line) {
        return YamlError::new(line, TEMPLATE);
    }
    let looks_like_json = chunk.text.trim_start().starts_with('{');
    let cause = match error.kind() {
        ErrorKind::RecursionLimitExceeded => return too_deep(line),
        ErrorKind::BomInsideDocument => "a byte order mark inside a document; put --- between joined files".into(),
        ErrorKind::UnknownAnchor => "an alias has no anchor in its document; quote a value that starts with *".into(),
        _ if indentation.contains('\t') && !looks_like_json => "this line is indented with a tab; use spaces".into(),
        ErrorKind::UnexpectedCharacter { .. } => "a value cannot start with this character; put it in quotes".into(),
        _ => error.info(),
    };
    let format = if looks_like_json { "JSON or YAML" } else { "YAML" };
    YamlError::new(line, format!("invalid {format} at column {}: {cause}", error.marker().col() + 1))
}

/// The line of an unquoted `{{` that may have caused an error at `line`.
pub fn template_line(chunk: &Chunk, line: usize) -> Option<usize> {
    nearby(chunk, line, |text| text.split_once("{{").is_some_and(|(before, _)| !before.contains(['"', '\'', '#'])))
}

/// Looks at a line and then at the one before, since the parser may notice a fault late.
fn nearby(chunk: &Chunk, line: usize, has_fault: fn(&str) -> bool) -> Option<usize> {
    let lines = (chunk.line..=line).zip(chunk.text.lines()).skip((line - chunk.line).saturating_sub(1));
    lines.filter(|(_, text)| has_fault(text.trim_ascii_start())).map(|(line, _)| line).last()
}
