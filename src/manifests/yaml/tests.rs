use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};
use serde_json::{Value, json};

use super::{emit::write_document, *};
use crate::manifests::limits::Usage;

fn read_as(dialect: Dialect, bytes: &[u8]) -> Result<Vec<Value>, YamlError> {
    let (text, mut usage, mut values) = (decode(bytes)?, Usage::default(), Vec::new());
    for chunk in chunks(&text) {
        values.extend(parse(&chunk, dialect, &mut usage)?.into_iter().map(|document| document.value));
    }
    Ok(values)
}

fn read(text: &str) -> Value {
    read_as(Dialect::Kubectl, text.as_bytes()).unwrap().remove(0)
}

#[test]
fn scalars_follow_yaml_1_1() {
    assert_eq!(read("[0644, 0o17, 0x1F, 0b11, 1_000, +7, 08]"), json!([420, 15, 31, 3, 1000, 7, 8]));
    assert_eq!(read("[1e3, 2.0, 1.10, .5, -0.0]"), json!([1000, 2, 1.1, 0.5, 0]));
    assert_eq!(read("[yes, Off, y, oN, ~, 'no']"), json!([true, false, true, "oN", null, "no"]));
    assert_eq!(
        read("[2024-02-29, 12:30, 1e999, 1.2.3, +inf]"),
        json!(["2024-02-29", "12:30", "1e999", "1.2.3", "+inf"])
    );
    assert_eq!(read("[!!str 1, !!int '2', !!binary aGk=]"), json!(["1", 2, "hi"]));
}

#[test]
fn keys_become_strings() {
    assert_eq!(
        read("{80: a, 0x10: b, 1.5: c, 1e7: d, no: e}"),
        json!({"80": "a", "16": "b", "1.5": "c", "1e+07": "d", "false": "e"})
    );
}

#[test]
fn a_merge_overwrites_earlier_keys_only_for_kubectl() {
    let text = "a: own\n<<: [{a: first, b: first, c: first}, {b: second}]\nc: own\nd: on";
    assert_eq!(read(text), json!({"a": "first", "b": "first", "c": "own", "d": true}));
    assert_eq!(
        read_as(Dialect::Skaffold, text.as_bytes()).unwrap(),
        [json!({"a": "own", "b": "first", "c": "own", "d": "on"})]
    );
}

#[test]
fn what_only_yaml_1_1_allows_is_read() {
    assert_eq!(
        read("a: [cat, -]\nb: 'x'# note\nc: |+\n  text\n  "),
        json!({"a": ["cat", "-"], "b": "x", "c": "text\n\n"})
    );
}

#[test]
fn what_the_two_versions_read_differently_is_refused() {
    for text in ["a: [echo, done:]", "a: [?x]", "a: &pass:word x", "a: \"x\u{2028} y\""] {
        assert!(read_as(Dialect::Kubectl, text.as_bytes()).is_err(), "{text}");
    }
}

#[test]
fn aliases_count_towards_the_depth() {
    let nested = |inner: &str| format!("{}{inner}{}", "[".repeat(60), "]".repeat(60));
    let text = format!("a: &a {}\nb: {}", nested("1"), nested("*a"));
    assert!(read_as(Dialect::Kubectl, text.as_bytes()).unwrap_err().message.contains("deeper than the limit"));
}

const PIECES: &[&str] = &[
    "a", "é", "0", "7", "e", "y", "on", "null", "0x", "_", ".", " ", "  ", "\t", "\n", "\n  ", "\r", ":", ": ", "-",
    "- ", "[", "]", "{", "}", "{{", ",", "\"", "'", "\\", "#", "|", ">+", "&a ", "*a", "?", "<<", "!!int ", "!", "%",
    "---", "...", "\u{feff}", "\u{85}", "\u{2028}", "\u{0}",
];

fn yaml_like(pieces: usize) -> impl Strategy<Value = String> {
    vec(select(PIECES), 0..pieces).prop_map(|pieces| pieces.concat())
}

fn any_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        1 => Just(Value::Null),
        1 => any::<bool>().prop_map(Value::from),
        1 => any::<i64>().prop_map(Value::from),
        1 => any::<f64>().prop_filter("whole floats become integers", |float| float.fract() != 0.0).prop_map(Value::from),
        1 => any::<String>().prop_map(Value::from),
        8 => yaml_like(6).prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::from),
            vec((yaml_like(4), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_bytes_panic(mark in select(vec![&b""[..], b"\xff\xfe", b"\xfe\xff"]), bytes in vec(any::<u8>(), 0..40)) {
        let _ = read_as(Dialect::Kubectl, &[mark, &bytes].concat());
    }

    #[test]
    fn no_text_panics(text in yaml_like(24)) {
        let _ = read_as(Dialect::Kubectl, text.as_bytes());
    }

    #[test]
    fn written_yaml_and_json_read_back_the_same(value in any_value()) {
        let (document, mut text) = (json!({"value": value}), Vec::new());
        write_document(&mut text, &document).unwrap();
        prop_assert_eq!(&read(&String::from_utf8(text).unwrap()), &document);
        prop_assert_eq!(&read(&format!("{document:#}")), &document);
    }
}
