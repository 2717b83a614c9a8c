//! Lays a value out as YAML for people to read.
//!
//! A serialiser would put a text with, say, a space at the end of a line in quotes on one line. Here each of its lines
//! stays a line, so that a change to one can be shown by itself.

use serde_json::Value;

use crate::plan::PathStep;

pub fn lines(field: &PathStep, value: &Value) -> Vec<String> {
    match field {
        PathStep::Member(name) => member(name, value),
        PathStep::Item(_) => item(value),
    }
}

pub fn items(items: &[Value]) -> Vec<String> {
    items.iter().flat_map(item).collect()
}

fn member(name: &str, value: &Value) -> Vec<String> {
    let name = scalar(name);
    match value {
        Value::Object(map) if !map.is_empty() => headed(format!("{name}:"), "  ", block(value)),
        Value::Array(items) if !items.is_empty() => headed(format!("{name}:"), "", block(value)),
        _ => prefixed(&format!("{name}: "), block(value)),
    }
}

fn item(value: &Value) -> Vec<String> {
    prefixed("- ", block(value))
}

fn block(value: &Value) -> Vec<String> {
    match value {
        Value::Object(map) if !map.is_empty() => {
            let mut members: Vec<_> = map.iter().collect();
            members.sort_by_key(|(name, _)| *name != "name");
            members.into_iter().flat_map(|(name, value)| member(name, value)).collect()
        }
        Value::Array(list) if !list.is_empty() => items(list),
        Value::String(text) if text.contains('\n') => {
            let indicator = if text.ends_with('\n') { "|" } else { "|-" };
            [indicator].into_iter().chain(text.split_terminator('\n')).map(Into::into).collect()
        }
        Value::String(text) => vec![scalar(text)],
        _ => vec![value.to_string()],
    }
}

fn headed(heading: String, indent: &str, lines: Vec<String>) -> Vec<String> {
    [heading].into_iter().chain(lines.into_iter().map(|line| indented(indent, line))).collect()
}

/// The first line goes after the prefix, and the others below it.
fn prefixed(prefix: &str, mut lines: Vec<String>) -> Vec<String> {
    let first = lines.remove(0);
    headed(format!("{prefix}{first}"), "  ", lines)
}

fn indented(indent: &str, line: String) -> String {
    if line.is_empty() { line } else { format!("{indent}{line}") }
}

/// In quotes if it could be taken for a JSON number, boolean or collection, or has blanks that would not show.
fn scalar(text: &str) -> String {
    let is_other_type = serde_json::from_str::<Value>(text).is_ok();
    let has_hidden_blanks = text.is_empty() || text != text.trim() || text.contains(char::is_control);
    if is_other_type || has_hidden_blanks { Value::from(text).to_string() } else { text.into() }
}
