//! Knows the values that no output may show, and takes them out of text.

use std::{
    collections::{BTreeSet, HashSet},
    ops::{Bound, Range},
    sync::OnceLock,
};

use aho_corasick::{AhoCorasick, AhoCorasickKind, BuildError, Match};
use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, general_purpose::PAD},
};
use serde_json::Value;

use super::unescape::for_each_reading;
use crate::model::{Kind, items, text};

pub const HIDDEN: &str = "[redacted]";
const FIELDS_OF_A_SECRET: [&str; 7] = ["apiVersion", "kind", "metadata", "type", "immutable", "data", "stringData"];
/// Hiding every `1` and `on` would make a report unreadable and protect nothing.
const SHORTEST: usize = 4;
const LONGEST_PASSWORD: usize = 256;
/// A run of more letters than this is not found inside an ordinary word by chance.
const LONGEST_BY_CHANCE: usize = 5;
/// A long value is found by this many first bytes, and hidden as far as the text agrees with it. That keeps the
/// matcher small, and catches a value that was cut short.
const LEAD: usize = 32;
/// Reads all that the API server does, once the line breaks are out.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    PAD.with_decode_allow_trailing_bits(true).with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

#[derive(Default)]
pub struct Secrets {
    /// Each way in which a value may be written.
    forms: BTreeSet<Vec<u8>>,
    /// Words that the report must be able to show, such as `postgres` when that is also a password.
    names: HashSet<String>,
    /// Made when it is first needed after a change.
    matcher: OnceLock<Result<AhoCorasick, BuildError>>,
}

impl Secrets {
    /// Learns an object's names and, if it is a Secret, its values.
    pub fn learn(&mut self, object: &Value) {
        self.names.extend(names_in(object).map(Into::into));
        self.names.extend(ports_in(object));
        if !text(object, "/kind").eq_ignore_ascii_case(Kind::Secret.name()) {
            return;
        }
        let entries = |field| object[field].as_object().into_iter().flatten();
        // `{key:value}`, with its space missing, is one key.
        for (key, _) in entries("data").chain(entries("stringData")).filter(|(key, _)| key.contains([':', '='])) {
            self.add(key.as_bytes());
        }
        for plain in entries("stringData").filter_map(|(_, value)| value.as_str()) {
            self.add(plain.as_bytes());
        }
        for written in entries("data").filter_map(|(_, value)| value.as_str()) {
            self.add_encoded(written);
        }
        // Someone has forgotten to quote it.
        for (_, number) in entries("data").chain(entries("stringData")).filter(|(_, value)| value.is_number()) {
            self.add(number.to_string().as_bytes());
        }
        // A misspelt or misplaced field still holds values. An operator's kind of that name has fields of its own.
        if !text(object, "/apiVersion").contains('.') {
            let is_stray = |(name, _): &(&String, &Value)| !FIELDS_OF_A_SECRET.contains(&name.as_str());
            object.as_object().into_iter().flatten().filter(is_stray).for_each(|(_, value)| self.add_all(value));
        }
    }

    fn add_encoded(&mut self, written: &str) {
        let encoded: String = written.split_whitespace().collect();
        match BASE64.decode(&encoded) {
            Ok(value) if value.trim_ascii().len() < SHORTEST => {}
            Ok(value) => {
                self.add(&value);
                self.add_form(encoded.as_bytes());
            }
            // Someone has forgotten to encode it.
            Err(_) => self.add(written.as_bytes()),
        }
    }

    /// Each text in the value, both as it is and as base64.
    fn add_all(&mut self, value: &Value) {
        match value {
            Value::String(written) => {
                self.add(written.as_bytes());
                self.add_encoded(written);
            }
            Value::Array(items) => items.iter().for_each(|item| self.add_all(item)),
            Value::Object(map) => map.values().for_each(|member| self.add_all(member)),
            _ => {}
        }
    }

    /// Keeps a word readable, even if it is also a value.
    pub fn allow(&mut self, name: &str) {
        self.names.insert(name.into());
    }

    pub fn add(&mut self, value: &[u8]) {
        let trimmed = value.trim_ascii();
        if trimmed.len() < SHORTEST {
            return;
        }
        // The last is what `echo "$VALUE" | base64` encodes.
        for variant in [value, trimmed, &[trimmed, b"\n"].concat()] {
            self.add_form(BASE64.encode(variant).as_bytes());
        }
        self.add_form(trimmed);
        if trimmed.len() > LONGEST_PASSWORD && str::from_utf8(trimmed).is_err() {
            // In a binary file, short runs of text are chance.
            let texts = trimmed.utf8_chunks().map(|chunk| chunk.valid()).filter(|text| text.len() >= LEAD);
            return texts.for_each(|text| self.add(text.as_bytes()));
        }
        // Forms write a space as a plus.
        self.add_form(&Vec::from_iter(trimmed.iter().map(|&byte| if byte == b' ' { b'+' } else { byte })));
        for line in trimmed.split(|byte| *byte == b'\n') {
            self.add_form(line);
            // Programs differ in what they print for bytes that are not UTF-8, and agree on what lies between.
            self.add_form(String::from_utf8_lossy(line).as_bytes());
            line.utf8_chunks().for_each(|chunk| self.add_form(chunk.valid().as_bytes()));
            for password in passwords_in_urls(str::from_utf8(line).unwrap_or_default()) {
                for_each_reading(password, &mut |reading| self.add_form(&reading.bytes));
            }
        }
    }

    fn add_form(&mut self, form: &[u8]) {
        let form = form.trim_ascii();
        if form.len() >= SHORTEST && self.forms.insert(form.into()) {
            self.matcher.take();
        }
    }

    pub fn redact(&self, text: &str) -> String {
        self.replace_in(text, |_| HIDDEN.into())
    }

    /// A value of several lines is replaced by as many.
    pub fn redact_line_for_line(&self, text: &str) -> String {
        let hide_line = |line: &str| if line.is_empty() { "" } else { HIDDEN };
        self.replace_in(text, |value| value.split('\n').map(hide_line).collect::<Vec<_>>().join("\n"))
    }

    fn replace_in(&self, text: &str, hide: impl Fn(&str) -> String) -> String {
        let (mut redacted, mut copied_until) = (String::new(), 0);
        for span in self.spans_in(text) {
            redacted += &text[copied_until..span.start];
            copied_until = span.end;
            redacted += &hide(&text[span]);
        }
        redacted + &text[copied_until..]
    }

    /// What has to be hidden, in order. Spans that touch are joined.
    pub fn spans_in(&self, text: &str) -> Vec<Range<usize>> {
        if self.forms.is_empty() {
            return Vec::new();
        }
        let Ok(matcher) = self.matcher.get_or_init(|| self.build_matcher()) else {
            return Vec::from_iter(Some(0..text.len()));
        };
        let mut spans = Vec::new();
        for_each_reading(text, &mut |reading| {
            let found = self.find(matcher, &reading.bytes).into_iter().map(|span| reading.in_original(span));
            spans.extend(found.map(|span| text.floor_char_boundary(span.start)..text.ceil_char_boundary(span.end)));
        });
        spans.retain(|span| !self.is_harmless(text, span));
        spans.sort_by_key(|span| span.start);

        let mut joined: Vec<Range<usize>> = Vec::new();
        for span in spans {
            match joined.last_mut() {
                Some(last) if span.start <= last.end => last.end = last.end.max(span.end),
                _ => joined.push(span),
            }
        }
        joined
    }

    /// Whether the match is a name, or is as much by chance as `test` in `latest`. Hiding those would garble the
    /// report and give the value away.
    fn is_harmless(&self, text: &str, span: &Range<usize>) -> bool {
        let word = whole_word(text, span);
        let is_part_of_plain_word =
            word.len() > span.len() && text[word.clone()].bytes().all(|c| c.is_ascii_lowercase());
        let is_flag = text[..word.start].ends_with('-');
        let is_name = self.names.contains(&text[word.clone()]) || matches!(&text[word], "true" | "false");
        is_name || span.len() <= LONGEST_BY_CHANCE && is_part_of_plain_word && !is_flag
    }

    fn build_matcher(&self) -> Result<AhoCorasick, BuildError> {
        let mut leads: Vec<_> = self.forms.iter().map(|form| &form[..form.len().min(LEAD)]).collect();
        leads.dedup();
        // There is much to look for and little text, so this kind is best: it is the quickest to build.
        AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).dense_depth(1).build(leads)
    }

    fn find(&self, matcher: &AhoCorasick, text: &[u8]) -> Vec<Range<usize>> {
        let span = |found: Match| {
            let length = if found.len() == LEAD { self.longest_agreement(&text[found.start()..]) } else { found.len() };
            found.start()..found.start() + length
        };
        matcher.find_overlapping_iter(text).map(span).collect()
    }

    /// The most first bytes that the text has in common with any form, which is one of its neighbours in order.
    fn longest_agreement(&self, text: &[u8]) -> usize {
        let before = self.forms.range::<[u8], _>((Bound::Unbounded, Bound::Included(text))).next_back();
        let after = self.forms.range::<[u8], _>((Bound::Included(text), Bound::Unbounded)).next();
        let agreement = |form: &Vec<u8>| form.iter().zip(text).take_while(|(a, b)| a == b).count();
        before.into_iter().chain(after).map(agreement).max().unwrap_or(LEAD)
    }
}

/// An object's name, namespace, images and role, and the words in them.
fn names_in(object: &Value) -> impl Iterator<Item = &str> {
    let images = items(object, "/spec/template/spec/containers").iter().map(|container| text(container, "/image"));
    let names = images.chain(["/metadata/name", "/metadata/namespace", "/roleRef/name"].map(|name| text(object, name)));
    names.flat_map(|name| name.split(['-', '.', '/', ':']).chain([name]))
}

fn ports_in(object: &Value) -> impl Iterator<Item = String> {
    let of_containers =
        items(object, "/spec/template/spec/containers").iter().flat_map(|container| items(container, "/ports"));
    let ports = of_containers
        .map(|port| &port["containerPort"])
        .chain(items(object, "/spec/ports").iter().map(|port| &port["port"]));
    ports.filter(|port| port.is_u64()).map(Value::to_string)
}

/// A password may hold an unescaped `@`, and so may what follows the host, so both readings are given.
fn passwords_in_urls(text: &str) -> impl Iterator<Item = &str> {
    let after_user = text.split("://").skip(1).filter_map(|rest| Some(rest.split_once(':')?.1));
    after_user.flat_map(|rest| [rest.split_once('@'), rest.rsplit_once('@')]).flatten().map(|(password, _)| password)
}

/// The span with the letters and digits that touch it.
fn whole_word(text: &str, span: &Range<usize>) -> Range<usize> {
    /// No name is longer.
    const REACH: usize = 253;
    let before = text[..span.start].bytes().rev().take(REACH).take_while(u8::is_ascii_alphanumeric).count();
    let after = text[span.end..].bytes().take(REACH).take_while(u8::is_ascii_alphanumeric).count();
    span.start - before..span.end + after
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    fn with_data(encoded: &str) -> Secrets {
        let mut secrets = Secrets::default();
        secrets.learn(&json!({"kind": "Secret", "data": {"key": encoded}}));
        secrets
    }

    #[track_caller]
    fn assert_hidden(value: impl AsRef<[u8]>, shown: &str) {
        assert_eq!(with_data(&BASE64.encode(value)).redact(&format!("a{shown}z")), "a[redacted]z");
    }

    #[test]
    fn base64_is_read_as_the_server_reads_it() {
        for written in ["aHVudGVyNw==", "aHVudGVyNw==\n", "aHVu\r\ndGVy\nNw==", "aHVudGVyNx==", "aHVudGVyNwo="] {
            assert_eq!(with_data(written).redact(&format!("hunter7 {}", written.trim())), "[redacted] [redacted]");
        }
    }

    #[test]
    fn a_value_is_hidden_whatever_it_is_made_of_and_whatever_touches_it() {
        for value in ["hunter7", "secret", "r00t", "!@#$%^&*", "пароль"] {
            assert_hidden(value, value);
        }
        assert_hidden(b"pass\xffword\xfe", "pass\u{fffd}word\u{fffd}");
        assert_hidden(b"pass\xffword", r"pass\xffword");
        assert_eq!(with_data(&BASE64.encode(b"pass\xffword")).redact("passÿword"), "[redacted]ÿ[redacted]");
    }

    #[test]
    fn a_value_is_hidden_however_it_is_escaped() {
        let value = "a&b/\"é😀%41";
        for escaped in [
            r#"a\u0026b/\"é😀%41"#,
            r#"a\u0026b\/\u0022\u00E9\ud83d\ude00%41"#,
            r#"a\\u0026b/\\\"é😀%41"#,
            "a%26b%2F%22%C3%A9%F0%9F%98%80%2541",
        ] {
            assert_hidden(value, escaped);
        }
        assert_hidden(r#"b\%aa""#, r#"b\\%aa\""#);
        assert_hidden("my pass phrase", "my+pass+phrase");
        assert_hidden("first\"line\nend", r#"first\"line\nend"#);
    }

    #[test]
    fn a_long_value_is_hidden_whole_cut_short_and_in_wrapped_base64() {
        let value: String = (0..60).map(|number| number.to_string()).collect();
        assert_hidden(&value, &value);
        assert_hidden(&value, &value[..50]);
        let encoded = BASE64.encode(format!("{value}\n"));
        assert_hidden(&value, &format!("{}\n{}", &encoded[..76], &encoded[76..]));
    }

    #[test]
    fn values_that_overlap_or_begin_alike_are_all_hidden() {
        let mut secrets = Secrets::default();
        let lead = "x".repeat(LEAD);
        for value in ["abcdef", "defghi", &format!("{lead}-first"), &format!("{lead}-second")] {
            secrets.add(value.as_bytes());
        }
        assert_eq!(
            secrets.redact(&format!("abcdefghi {lead}-first {lead}-second.")),
            "[redacted] [redacted] [redacted]."
        );
    }

    #[test]
    fn a_long_value_is_hidden_though_it_begins_inside_another() {
        let mut secrets = Secrets::default();
        let header = "eyJhbGciOiJSUzI1NiIsInR5cCI6IkpXVCJ9";
        secrets.add(format!("Bearer {header}.one").as_bytes());
        secrets.add(format!("{header}.two").as_bytes());
        assert_eq!(secrets.redact(&format!("Bearer {header}.two")), HIDDEN);
    }

    #[test]
    fn a_few_letters_are_not_hidden_inside_an_ordinary_word() {
        let secrets = with_data(&BASE64.encode("test"));
        assert_eq!(secrets.redact("latest test -ptest Xtest"), "latest [redacted] -p[redacted] X[redacted]");
    }

    #[test]
    fn lines_passwords_in_urls_and_mistyped_keys_are_hidden_on_their_own() {
        let values = json!({"url": "postgres://app:hunter2%21@db/shop", "pin:90210": null, "pem": "first\nsecond"});
        let mut secrets = Secrets::default();
        secrets.learn(&json!({"kind": "Secret", "stringData": values}));
        assert_eq!(
            secrets.redact("app has hunter2!, data[pin:90210], second"),
            "app has [redacted], data[[redacted]], [redacted]"
        );
    }

    #[test]
    fn every_url_of_a_value_gives_its_password() {
        let secrets = with_data(&BASE64.encode(r#"["db://app:first1@db/?as=me@ci", "mq://app:sec@nd2@mq"]"#));
        assert_eq!(secrets.redact("first1 sec@nd2"), "[redacted] [redacted]");
    }

    #[test]
    fn short_values_and_the_names_of_objects_stay_readable() {
        let metadata = json!({"name": "postgres-login", "namespace": "production"});
        let mut secrets = Secrets::default();
        secrets.learn(&json!({"kind": "Secret", "metadata": metadata, "stringData": {"user": "postgres", "pin": "1", "stage": "prod"}}));
        assert_eq!(
            secrets.redact("postgres-login code 1 -n production prod"),
            "postgres-login code 1 -n production [redacted]"
        );
    }

    #[test]
    fn a_role_a_port_and_a_switch_stay_readable() {
        let mut secrets = Secrets::default();
        secrets.learn(
            &json!({"kind": "Secret", "stringData": {"user": "admin", "port": "5432", "debug": "true", "pin": "9021"}}),
        );
        secrets.learn(&json!({"roleRef": {"name": "cluster-admin"}, "spec": {"ports": [{"port": 5432}]}}));
        assert_eq!(secrets.redact("cluster-admin 5432 true 9021"), "cluster-admin 5432 true [redacted]");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn no_value_is_left_in_any_text_plain_or_as_json(value in r#"[!#-@\\"éa]{4,40}"#, around in r"[\\%u0é\n]{0,6}") {
            let secrets = with_data(&BASE64.encode(&value));
            let quoted = Value::from(&*value).to_string();
            prop_assert!(!secrets.redact(&[&*around, &value, &around].concat()).contains(&value), "plain");
            prop_assert_eq!(secrets.redact(&quoted).replace('"', ""), HIDDEN);
        }
    }
}
