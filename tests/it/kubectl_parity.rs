//! kubectl is the reference: it must see the same objects in a file and in what `render` makes of that file.

use serde_json::{Value, json};

use crate::{
    support::rendered::config_map,
    support::{Folder, Outcome},
};

const HEAD: &str = "apiVersion: example.com/v1\nkind: Sample\nmetadata:\n  name: sample\n";

fn kubectl_reads(folder: &Folder, file: &str) -> Vec<Value> {
    let outcome =
        Outcome::of(folder.command("kubectl").args(["label", "--local", "-o", "json", "-f", file, "read=yes"]));
    serde_json::Deserializer::from_str(&outcome.exits(0).stdout).into_iter().map(Result::unwrap).collect()
}

#[track_caller]
fn assert_parity(content: impl AsRef<[u8]>) {
    let folder = Folder::new();
    folder.write("input.yaml", &content);
    let rendered = folder.run("render -f input.yaml");
    folder.write("rendered.yaml", &rendered.exits(0).stdout);
    let expected = kubectl_reads(&folder, "input.yaml");
    assert!(!expected.is_empty());
    assert_eq!(kubectl_reads(&folder, "rendered.yaml"), expected, "for {}", String::from_utf8_lossy(content.as_ref()));
    assert_eq!(folder.run("render -f rendered.yaml").stdout, rendered.stdout);
}

const SCALARS: &str = "0644 0o17 0O17 0x1F -0x1f 0b101 -0b11 +12 1_000 _1 1_ 08 09.5 00 -0 1e3 1E3 1e+3 1e 1. .5 -.5 ._5 \
    .5_0 1.10 -0.0 1e20 1e21 1e-7 1e999 9223372036854775807 9223372036854775808 18446744073709551616 \
    123456789012345678.0 0x 0x1p3 1,000 1.2.3 12:30:45 2001-01-01 2001-01-01T10:00:00Z y Y n yes No ON off oN True \
    FALSE tRUE ~ null Null nULL +inf nan = << 100m 1Gi 5s --flag=on a:b a#b /path";

#[test]
#[ignore = "needs kubectl"]
fn scalars_mean_the_same_plain_and_quoted() {
    let items: String = SCALARS.split_whitespace().map(|text| format!("- {text}\n- '{text}'\n")).collect();
    assert_parity(format!("{HEAD}spec:\n{items}"));
}

#[test]
#[ignore = "needs kubectl"]
fn structures_mean_the_same() {
    for body in [
        "spec: {80: a, 0x10: b, 1.5: c, 1e3: d, 1234567.8: e, 0.00001: f, .inf: g, on: h, 'off': i, 2001-01-01: j}",
        "spec: {a: 1, a: 2, b: {x: 1}, b: {z: 2}}",
        "base: &base {a: 1, b: 1}\nspec:\n  a: 0\n  <<: *base\n  b: 2",
        "one: &one {a: 1}\ntwo: &two {a: 2, b: 2}\nlisted: {<<: [*one, *two]}\ntwice: {<<: *one, <<: *two}",
        "spec: {'<<': {a: 1}}",
        "&key a: &value [1]\nspec: [*key, *value]",
        "spec: [!!str 1, !!int '3', !!float 1, !!bool yes, !!null '', !!binary aGk=, !own 12, ! 12]",
        "spec: |\n  first\n  ---\n  ...\n  # kept\n  last",
        "spec: >\n  folded\n  line\n   indented\n\n  after\nkeep: |+\n  text\n\n  ",
        "spec: \"\\x41\\e\\N\\_\\L\\0 \\\n  joined\n\n  broken\"\nsingle: 'it''s'",
        "spec: [cat, -]\nquoted: 'a'# comment\nflow: [a,\nb, c: d, http://host:80/, ]",
        "spec:\tafter a tab\nnext: line\u{85}  continued\nword: 'a\u{2028}b'",
        "  labels:\n    empty:\nspec:\n- - nested\n-\n- {}\n- []",
        "  labels:\nspec: end\n...\n",
    ] {
        assert_parity(format!("{HEAD}{body}"));
    }
}

#[test]
#[ignore = "needs kubectl"]
fn streams_and_lists_hold_the_same_objects() {
    let (a, b) = (config_map("a"), config_map("b"));
    let object = |name| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}});
    for text in [
        format!("---\n# only a comment\n---\n\n--- # note\n{a}---   \nnull\n---\n{b}---"),
        format!("{a}---\n\u{feff}{b}"),
        format!("{}{:#}\n", object("a"), object("b")).replace("  ", "\t"),
        format!("{}\n---\n{b}", object("a")),
        json!({"apiVersion": "v1", "kind": "List", "items": [object("a"), object("b")]}).to_string(),
        "apiVersion: v1\nkind: ConfigMapList\nitems:\n- metadata: {name: a}\n- metadata: {name: b}\n".to_owned(),
        format!("apiVersion: v1\nkind: List\nitems:\n---\n{a}"),
    ] {
        assert_parity(text);
    }
}

#[test]
#[ignore = "needs kubectl"]
fn encodings_and_line_endings_mean_the_same() {
    let text = format!("\u{feff}{HEAD}spec: |\n  café\n  🚀\n---\n{}", config_map("a")).replace('\n', "\r\n");
    assert_parity(&text);
    assert_parity(text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_parity(text.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
}

#[test]
#[ignore = "needs kubectl"]
fn awkward_strings_survive_rendering() {
    let pieces =
        ["", "a", "1", " ", "\t", "\n", "\r", ":", "-", "#", "\"", "\\", "---", "\u{85}", "\u{2028}", "\u{feff}", "\0"];
    let strings = pieces.iter().flat_map(|a| pieces.iter().flat_map(move |b| pieces.map(|c| [a, b, c].concat())));
    let spec: Value = strings.map(|text| (text.clone(), json!([text, format!("a\n{text}")]))).collect();
    assert_parity(json!({"apiVersion": "a/v1", "kind": "Sample", "metadata": {"name": "a"}, "spec": spec}).to_string());
    assert_parity(format!("{HEAD}spec:\n  ? {}\n  : [long key]\n", "k".repeat(2000)));
}
