//! Where the syntax of kubectl's YAML 1.1 and the parser's YAML 1.2 part ways. Each case is either read as
//! kubectl reads it or refused.

use std::borrow::Cow;

use serde_saphyr::granit_parser::{ErrorKind, Event, ScalarStyle, ScanError, Span};

use super::{Chunk, YamlError, text::line_breaks};

/// The chunk's text with kubectl's line breaks.
pub fn characters<'a>(chunk: &Chunk<'a>) -> Result<Cow<'a, str>, YamlError> {
    let text = chunk.text;
    // `changed` stands for the first `copied` bytes of the text.
    let mut changed = String::new();
    let mut copied = 0;
    for (at, found) in text.match_indices(is_unusual) {
        let code = found.chars().next().map_or(0, u32::from);
        let (before, after) = (&text[..at], &text[at + found.len()..]);
        let is_within_word = !before.ends_with(char::is_whitespace) && !after.starts_with(char::is_whitespace);
        let replacement = match code {
            _ if chunk.is_json => format!("\\u{code:04x}"),
            0x85 => "\n".to_owned(),
            // YAML 1.1 keeps these two line breaks, but drops the white space around them.
            0x2028 | 0x2029 if is_within_word => continue,
            _ => {
                let message = format!("the invisible character U+{code:04X} must be removed, or escaped inside \"\"");
                return Err(YamlError::new(chunk.line + line_breaks(before.as_bytes()), message));
            }
        };
        changed.extend([&text[copied..at], &replacement]);
        copied = at + found.len();
    }
    // kubectl ends the last line, which a block scalar can tell.
    let ending = if chunk.is_json || text.ends_with('\n') { "" } else { "\n" };
    if copied == 0 && ending.is_empty() {
        return Ok(text.into());
    }
    changed.extend([&text[copied..], ending]);
    Ok(changed.into())
}

fn is_unusual(c: char) -> bool {
    match c {
        '\t' | '\n' | '\r' => false,
        '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}' => true,
        _ => c.is_control(),
    }
}

/// Why an event that the parser accepts would mean something else to kubectl.
pub fn ambiguity(event: &Event, span: &Span, text: &str, in_flow: bool) -> Option<&'static str> {
    match event {
        Event::Anchor(_, name) if !name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'-' || c == b'_') => {
            Some("an anchor's name can have only letters, digits, - and _; quote a value that starts with &")
        }
        Event::Scalar(value, ScalarStyle::Plain, ..) if in_flow => {
            let after = text.get(span.end.byte_offset()?..)?.trim_start_matches([' ', '\t']);
            let ends_with_colon =
                after.strip_prefix(':').is_some_and(|rest| rest.starts_with([',', '[', ']', '{', '}']));
            (ends_with_colon || value.starts_with('?')).then_some(
                "inside [ ] or { }, a word that starts with ? or ends with : is ambiguous; \
                 put it in quotes, or put a space after the sign",
            )
        }
        _ => None,
    }
}

/// Rewrites the text at an error that kubectl does not raise: `[cat, -]`, and a comment with no space before it.
pub fn repair(text: &str, error: &ScanError) -> Option<String> {
    let (before, after) = text.split_at_checked(error.marker().byte_offset()?)?;
    match error.kind() {
        ErrorKind::CommentNotSeparated
            if before.ends_with(['"', '\'', ']', '}', ',', '[', '{', '|', '>', '-', '+']) =>
        {
            Some(format!("{before} {after}"))
        }
        ErrorKind::PlainScalarStartsWithDashFlowIndicator => {
            let is_alone = before.trim_end().ends_with(['[', ',', ':']);
            Some(format!("{before}{}{}", if is_alone { "\"-\"" } else { "- " }, after.strip_prefix('-')?))
        }
        _ => None,
    }
}
