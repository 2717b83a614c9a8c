//! Writes YAML that means the same under YAML 1.1 and 1.2. When in doubt, it quotes.

use serde_json::Value;

use super::{Dialect, scalar::Scalar};

/// Parsers look only 1,024 characters ahead for a key's colon.
const LONGEST_SIMPLE_KEY: usize = 1000;

pub fn write_document(out: &mut String, value: &Value) {
    write_value(out, value, 0);
}

/// Continues the current line, and indents further lines by `indent`.
fn write_value(out: &mut String, value: &Value, indent: usize) {
    match value {
        Value::Object(map) if !map.is_empty() => {
            for (index, (key, value)) in map.iter().enumerate() {
                pad(out, if index == 0 { 0 } else { indent });
                write_entry(out, key, value, indent);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                pad(out, if index == 0 { 0 } else { indent });
                out.push_str("- ");
                write_value(out, item, indent + 2);
            }
        }
        Value::String(text) if indent > 0 && fits_block(text) => {
            out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
            for line in text.lines() {
                pad(out, if line.is_empty() { 0 } else { indent });
                out.extend([line, "\n"]);
            }
        }
        Value::String(text) => out.extend([&inline(text), "\n"]),
        _ => out.extend([&value.to_string(), "\n"]),
    }
}

fn write_entry(out: &mut String, key: &str, value: &Value, indent: usize) {
    let key = inline(key);
    if key.len() > LONGEST_SIMPLE_KEY {
        out.extend(["? ", &key, "\n"]);
        pad(out, indent);
        out.push_str(": ");
        return write_value(out, value, indent + 2);
    }
    let own_line = match value {
        Value::Object(map) if !map.is_empty() => Some(indent + 2),
        Value::Array(items) if !items.is_empty() => Some(indent),
        _ => None,
    };
    out.extend([key.as_str(), if own_line.is_some() { ":\n" } else { ": " }]);
    pad(out, own_line.unwrap_or(0));
    write_value(out, value, own_line.unwrap_or(indent + 2));
}

fn pad(out: &mut String, width: usize) {
    out.extend(std::iter::repeat_n(' ', width));
}

fn fits_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !text.ends_with("\n\n")
        && text.lines().all(|line| !line.ends_with([' ', '\t']))
        && text.chars().all(|c| matches!(c, '\n' | '\t') || !needs_escape(c))
}

fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn can_be_plain(text: &str) -> bool {
    let word = text.strip_prefix("--").unwrap_or(text);
    let is_quantity = text.bytes().all(|c| c.is_ascii_alphanumeric()) && text.ends_with(['m', 'i', 's']);
    (is_quantity || word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/'))
        && text.bytes().all(|c| c.is_ascii_alphanumeric() || b" -_./:=@+".contains(&c))
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && matches!(Scalar::plain(text, Dialect::Kubectl), Scalar::Text(_))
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
