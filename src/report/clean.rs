//! Makes text from pods, manifests and servers safe to show: no secrets, and nothing that a terminal or a CI system obeys.

use std::collections::BTreeSet;

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use serde_json::Value;

use crate::object::{items, text};

const HIDDEN: &str = "[redacted]";
/// Hiding every `1` and `on` would make a report unreadable and protect nothing.
const SHORTEST_SECRET: usize = 4;
/// A shorter secret is hidden only where it stands as a word of its own.
const DISTINCTIVE: usize = 8;
const LONGEST_LINE: usize = 1000;

#[derive(Default)]
pub struct Cleaner {
    /// Longest first, so that a secret which contains another is hidden whole.
    secrets: BTreeSet<(std::cmp::Reverse<usize>, String)>,
}

impl Cleaner {
    pub fn hide(&mut self, secret: &str) {
        let quoted = Value::from(secret).to_string();
        let forms = [secret, &quoted[1..quoted.len() - 1], &BASE64.encode(secret)].map(String::from);
        for form in forms.iter().flat_map(|form| form.lines()).map(str::trim) {
            if secret.len() >= SHORTEST_SECRET && form.len() >= SHORTEST_SECRET && form.contains(char::is_alphanumeric)
            {
                self.secrets.insert((std::cmp::Reverse(form.len()), form.into()));
            }
        }
    }

    /// Hides the values of the Secrets among these objects, but for any that the report must show as a name.
    pub fn hide_secrets_in<'a>(&mut self, objects: impl Iterator<Item = &'a Value> + Clone) {
        let names = std::cell::LazyCell::new(|| objects.clone().flat_map(names_in).collect::<BTreeSet<_>>());
        for secret in objects.clone().filter(|object| object["kind"] == "Secret") {
            // `{key:value}`, with its space missing, is one key.
            let keys =
                ["data", "stringData"].iter().filter_map(|field| secret[field].as_object()).flat_map(|map| map.keys());
            keys.filter(|key| key.contains([':', '='])).for_each(|key| self.hide(key));
            let values = |field: &str| {
                secret[field].as_object().into_iter().flat_map(|map| map.values()).filter_map(Value::as_str)
            };
            let decoded = values("data").map(|encoded| {
                BASE64.decode(encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or(encoded.into())
            });
            for value in
                decoded.chain(values("stringData").map(Into::into)).filter(|value| !names.contains(value.as_str()))
            {
                self.hide(&value);
                password_in_url(&value)
                    .into_iter()
                    .filter(|password| !names.contains(password))
                    .for_each(|password| self.hide(password));
            }
        }
    }

    /// The text as one line of limited length.
    pub fn line(&self, text: &str) -> String {
        // Colours go first, since one can sit in the middle of a secret.
        let plain = without_escapes(text);
        let hidden = self.secrets.iter().fold(plain, |text, (_, secret)| redact(text, secret));
        let mut line: String = hidden.trim_end().chars().map(harmless).take(LONGEST_LINE + 1).collect();
        if line.chars().count() > LONGEST_LINE {
            line.pop();
            line.push_str("...");
        }
        // CI runners obey these anywhere in a line.
        ["##[", "##vso[", "##teamcity["]
            .iter()
            .fold(line, |line, command| line.replace(command, &command.replace('[', " [")))
    }

    pub fn lines(&self, text: &str) -> String {
        let lines = text.lines().map(|line| self.line(line));
        lines
            .map(|line| if line.trim_start().starts_with("::") { format!("> {line}") } else { line })
            .collect::<Vec<_>>()
            .join("\n")
    }
}

/// An object's name, namespace and images, and the words in them.
fn names_in(object: &Value) -> impl Iterator<Item = &str> {
    let images = items(object, "/spec/template/spec/containers").iter().map(|container| text(container, "/image"));
    let names = images.chain([text(object, "/metadata/name"), text(object, "/metadata/namespace")]);
    names.flat_map(|name| name.split(['-', '.', '/', ':']).chain([name]))
}

fn password_in_url(url: &str) -> Option<&str> {
    Some(url.split_once("://")?.1.rsplit_once('@')?.0.split_once(':')?.1)
}

fn redact(text: String, secret: &str) -> String {
    if !text.contains(secret) {
        return text;
    }
    let (mut redacted, mut copied) = (String::new(), 0);
    for (start, _) in text.match_indices(secret) {
        let end = start + secret.len();
        let inside_word =
            text[..start].ends_with(char::is_alphanumeric) || text[end..].starts_with(char::is_alphanumeric);
        if secret.len() >= DISTINCTIVE || !inside_word {
            redacted.extend([&text[copied..start], HIDDEN]);
            copied = end;
        }
    }
    redacted + &text[copied..]
}

fn without_escapes(text: &str) -> String {
    let mut parts = text.split("\x1b[");
    let first = parts.next().unwrap_or_default();
    let after_sequence = |part| {
        let rest = str::trim_start_matches(part, |c| (' '..='?').contains(&c));
        rest.strip_prefix(|c| ('@'..='~').contains(&c)).unwrap_or(rest)
    };
    [first].into_iter().chain(parts.map(after_sequence)).collect()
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
    use serde_json::json;

    use super::*;

    #[test]
    fn nothing_that_a_terminal_or_a_runner_obeys_is_left() {
        let line = Cleaner::default().line("\x1b[31mred\x1b[0m\r::error::x\x07 ##[error]y \x1b]0;t\u{202e}");
        assert_eq!(line, "red ::error::x\u{fffd} ## [error]y \u{fffd}]0;t\u{fffd}");
        assert_eq!(Cleaner::default().lines("one\n ::stop-commands::x"), "one\n>  ::stop-commands::x");
    }

    #[test]
    fn a_secret_is_hidden_plain_encoded_quoted_and_line_by_line() {
        let secret = json!({"kind": "Secret", "data": {"a": "aHVudGVyMiFodW50ZXIy"}, "stringData": {"b": "first\"line\nsecond-line"}});
        let mut cleaner = Cleaner::default();
        cleaner.hide_secrets_in([&secret].into_iter());
        let shown = cleaner.line(r#"xhunter2!hunter2 aHVudGVyMiFodW50ZXIy "first\"line\nsecond-line" second-line"#);
        assert_eq!(shown, r#"x[redacted] [redacted] "[redacted]" [redacted]"#);
    }

    #[test]
    fn a_password_is_hidden_apart_from_its_url_and_as_part_of_a_mistyped_key() {
        let secret =
            json!({"kind": "Secret", "stringData": {"url": "postgres://app:hunter2!@db/shop", "pin:90210": null}});
        let mut cleaner = Cleaner::default();
        cleaner.hide_secrets_in([&secret].into_iter());
        assert_eq!(cleaner.line("app has hunter2!, data[pin:90210]"), "app has [redacted], data[[redacted]]");
    }

    #[test]
    fn short_values_and_the_names_of_objects_stay_readable() {
        let secret = json!({"kind": "Secret", "metadata": {"name": "postgres-login"}, "stringData": {"user": "postgres", "pin": "1", "p": "root"}});
        let mut cleaner = Cleaner::default();
        cleaner.hide_secrets_in([&secret].into_iter());
        assert_eq!(cleaner.line("postgres code 1 chroot root"), "postgres code 1 chroot [redacted]");
    }
}
