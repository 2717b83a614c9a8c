//! Writes YAML that means the same under YAML 1.1 and 1.2. When in doubt, it quotes.
//!
//! A crate's emitter chooses quotes by its own reading of scalars, whereas this one must go by kubectl's.

use std::io::{self, Write};

use serde_json::Value;

use super::{Dialect, scalar::Scalar};
use crate::model::Manifest;

/// Parsers look only 1,024 characters ahead for a key's colon.
const LONGEST_SIMPLE_KEY: usize = 1000;

/// Writes YAML that kubectl and rollcheck both read back as the same objects.
///
/// Indentation can make it a hundred times as long as its source, so it is never held whole.
pub fn write_yaml(out: &mut dyn Write, manifests: &[Manifest]) -> io::Result<()> {
    for (index, manifest) in manifests.iter().enumerate() {
        if index > 0 {
            out.write_all(b"---\n")?;
        }
        write_document(out, &manifest.object)?;
    }
    Ok(())
}

pub fn write_document(out: &mut dyn Write, value: &Value) -> io::Result<()> {
    write_value(out, value, 0)
}

/// Continues the current line, and indents further lines by `indent`.
fn write_value(out: &mut dyn Write, value: &Value, indent: usize) -> io::Result<()> {
    match value {
        Value::Object(map) if !map.is_empty() => {
            for (index, (key, value)) in map.iter().enumerate() {
                pad(out, if index == 0 { 0 } else { indent })?;
                write_entry(out, key, value, indent)?;
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                pad(out, if index == 0 { 0 } else { indent })?;
                write!(out, "- ")?;
                write_value(out, item, indent + 2)?;
            }
        }
        Value::String(text) if indent > 0 && fits_block(text) => {
            writeln!(out, "{}", if text.ends_with('\n') { "|" } else { "|-" })?;
            for line in text.lines() {
                pad(out, if line.is_empty() { 0 } else { indent })?;
                writeln!(out, "{line}")?;
            }
        }
        Value::String(text) => writeln!(out, "{}", inline(text))?,
        _ => writeln!(out, "{value}")?,
    }
    Ok(())
}

fn write_entry(out: &mut dyn Write, key: &str, value: &Value, indent: usize) -> io::Result<()> {
    let key = inline(key);
    if key.len() > LONGEST_SIMPLE_KEY {
        writeln!(out, "? {key}")?;
        pad(out, indent)?;
        write!(out, ": ")?;
        return write_value(out, value, indent + 2);
    }
    let own_line = match value {
        Value::Object(map) if !map.is_empty() => Some(indent + 2),
        Value::Array(items) if !items.is_empty() => Some(indent),
        _ => None,
    };
    write!(out, "{key}:{}", if own_line.is_some() { "\n" } else { " " })?;
    pad(out, own_line.unwrap_or(0))?;
    write_value(out, value, own_line.unwrap_or(indent + 2))
}

fn pad(out: &mut dyn Write, width: usize) -> io::Result<()> {
    out.write_all(" ".repeat(width).as_bytes())
}

fn fits_block(text: &str) -> bool {
    if !text.contains('\n') {
        return false;
    }
    let has_loose_edges = text.starts_with(char::is_whitespace) || text.ends_with("\n\n");
    let has_trailing_space = text.lines().any(|line| line.ends_with([' ', '\t']));
    let is_printable = text.chars().all(|c| matches!(c, '\n' | '\t') || !needs_escape(c));
    is_printable && !has_loose_edges && !has_trailing_space
}

fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn can_be_plain(text: &str) -> bool {
    let word = text.strip_prefix("--").unwrap_or(text);
    let is_quantity = text.bytes().all(|c| c.is_ascii_alphanumeric()) && text.ends_with(['m', 'i', 's']);
    let starts_safely = is_quantity || word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/');
    starts_safely && has_no_syntax(text) && matches!(Scalar::plain(text, Dialect::Kubectl), Scalar::Text(_))
}

fn has_no_syntax(text: &str) -> bool {
    let has_only_safe_characters = text.bytes().all(|c| c.is_ascii_alphanumeric() || b" -_./:=@+".contains(&c));
    let looks_like_key = text.ends_with(':') || text.contains(": ");
    has_only_safe_characters && !looks_like_key && !text.ends_with(' ')
}

fn inline(text: &str) -> String {
    if can_be_plain(text) {
        return text.to_owned();
    }
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => quoted.extend(c.escape_default()),
            _ if needs_escape(c) => quoted.push_str(&format!("\\u{:04x}", u32::from(c))),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}
