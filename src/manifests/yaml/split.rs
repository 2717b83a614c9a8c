//! Cuts text into documents before parsing, as kubectl does. One broken document then hides no other's errors.
//!
//! A parser's own stream of documents ends at the first error, and does not take JSON objects with no `---` between.

use serde::de::IgnoredAny;

use super::text::line_breaks;

pub struct Chunk<'a> {
    pub text: &'a str,
    /// The line of the file on which `text` starts.
    pub line: usize,
    pub is_json: bool,
}

pub fn chunks(text: &str) -> impl Iterator<Item = Chunk<'_>> {
    let (mut rest, mut line) = (text, 1);
    std::iter::from_fn(move || {
        if rest.is_empty() {
            return None;
        }
        let json = json_length(rest);
        let (end, next) = match json {
            Some(length) => (length, length),
            None => separator(rest),
        };
        let chunk = Chunk { text: rest[..end].trim_start_matches('\u{feff}'), line, is_json: json.is_some() };
        line += line_breaks(&rest.as_bytes()[..next]);
        rest = &rest[next..];
        Some(chunk)
    })
}

/// The length of the JSON object with which the text starts. A JSON stream needs no `---`.
fn json_length(text: &str) -> Option<usize> {
    let json = text.trim_start_matches([' ', '\t', '\r', '\n', '\u{feff}']);
    if !json.starts_with('{') {
        return None;
    }
    let mut stream = serde_json::Deserializer::from_str(json).into_iter::<IgnoredAny>();
    stream.next()?.ok()?;
    Some(text.len() - json.len() + stream.byte_offset())
}

/// Where the first `---` line starts and ends. An indented one is block text.
fn separator(text: &str) -> (usize, usize) {
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        if is_separator(line) {
            return (start, start + line.len());
        }
        start += line.len();
    }
    (start, start)
}

fn is_separator(line: &str) -> bool {
    // `cat` leaves each file's byte order mark in place.
    let Some(after) = line.trim_start_matches('\u{feff}').strip_prefix("---").map(str::trim) else { return false };
    // A lone carriage return ends a comment, so more than a comment follows one.
    let is_comment = after.starts_with('#') && !after.contains('\r');
    after.is_empty() || is_comment
}
