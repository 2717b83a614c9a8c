//! Makes text from pods, manifests and servers safe to show: no secrets, and nothing that a terminal or a CI system obeys.

use serde_json::Value;

use super::secrets::Secrets;

const LONGEST_LINE: usize = 1000;

#[derive(Default)]
pub struct Cleaner {
    pub secrets: Secrets,
}

impl Cleaner {
    /// The text as one line of limited length.
    pub fn line(&self, text: &str) -> String {
        inert(&self.redact(text))
    }

    pub fn lines(&self, text: &str) -> String {
        let quote_commands =
            |line: String| if line.trim_start().starts_with("::") { format!("> {line}") } else { line };
        self.redact(text).lines().map(inert).map(quote_commands).collect::<Vec<_>>().join("\n")
    }

    /// The lines are redacted together, since a value may be wrapped over several.
    pub fn log(&self, lines: &[String]) -> Vec<String> {
        self.redact(&lines.join("\n")).lines().map(inert).collect()
    }

    /// Each text in the value keeps its number of lines, since a diff goes by those, and is not cut short.
    pub fn value(&self, value: &Value) -> Value {
        let text = |text: &str| self.whole(text);
        match value {
            Value::String(string) => text(string).into(),
            Value::Number(number) if text(&number.to_string()) != number.to_string() => {
                text(&number.to_string()).into()
            }
            Value::Array(items) => items.iter().map(|item| self.value(item)).collect(),
            Value::Object(map) => map.iter().map(|(key, value)| (key.clone(), self.value(value))).collect(),
            _ => value.clone(),
        }
    }

    /// Escape codes are made visible, since they may be what changes. They are removed only if one sits in a secret.
    pub fn whole(&self, text: &str) -> String {
        let redacted = self.secrets.redact_line_for_line(text);
        if !text.contains('\x1b') {
            return without_commands(&redacted);
        }
        let plain = self.secrets.redact_line_for_line(&without_escapes(text));
        let splits_a_secret = plain != without_escapes(&redacted);
        without_commands(&if splits_a_secret { plain } else { redacted.replace('\x1b', "␛") })
    }

    fn redact(&self, text: &str) -> String {
        // Colours go first, since one can sit in the middle of a secret.
        self.secrets.redact(&without_escapes(text))
    }
}

fn inert(text: &str) -> String {
    let mut line: String = text.trim_end().chars().map(harmless).take(LONGEST_LINE + 1).collect();
    if line.chars().count() > LONGEST_LINE {
        line.pop();
        line.push_str("...");
    }
    without_commands(&line)
}

/// CI runners obey these anywhere in a line.
fn without_commands(text: &str) -> String {
    text.replace("##[", "## [").replace("##vso[", "##vso [").replace("##teamcity[", "##teamcity [")
}

/// Line by line, since a sequence that is never finished takes all that follows it.
fn without_escapes(text: &str) -> String {
    text.split('\n').map(console::strip_ansi_codes).collect::<Vec<_>>().join("\n")
}

fn harmless(c: char) -> char {
    match c {
        '\t' | '\n' | '\r' | '\u{2028}' | '\u{2029}' => ' ',
        // Direction overrides reorder what is shown, and XML forbids the last two.
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' => char::REPLACEMENT_CHARACTER,
        _ if c.is_control() => char::REPLACEMENT_CHARACTER,
        _ => c,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_a_terminal_or_a_runner_obeys_is_left() {
        let line = Cleaner::default().line("\x1b[31mred\x1b[0m\r::error::x\x07 ##[error]y \x1b]0;title\x07\u{202e}");
        assert_eq!(line, "red ::error::x\u{fffd} ## [error]y \u{fffd}");
        assert_eq!(Cleaner::default().lines("\x1b]0;never ends\nfatal"), "\nfatal");
        assert_eq!(Cleaner::default().lines("one\n ::stop-commands::x"), "one\n>  ::stop-commands::x");
    }

    #[test]
    fn a_secret_is_hidden_across_colours_and_lines() {
        let mut cleaner = Cleaner::default();
        cleaner.secrets.add(b"hunter2!hunter2");
        assert_eq!(cleaner.line("is hunter2\x1b[1m!hunter2"), "is [redacted]");
        assert_eq!(
            cleaner.log(&["key: aHVudGVy", "MiFodW50ZXIy", "done"].map(String::from)),
            ["key: [redacted]", "done"]
        );
    }
}
