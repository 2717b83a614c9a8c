//! Puts words in place of values that a diff must not show, or that nobody could read. They differ where the values do.

use serde_json::Value;

use crate::model::Kind;

/// How the annotations begin that say how to deploy a Secret, and nothing of what is in it.
const HARMLESS_ANNOTATIONS: [&str; 5] =
    ["rollcheck.dev/", "helm.sh/", "meta.helm.sh/", "argocd.argoproj.io/", "kubernetes.io/service-account."];

pub fn apply(kind: Kind, before: &mut Value, after: &mut Value) {
    let mut mask = |map, word, is_masked| mask(before, after, map, word, is_masked);
    let always: fn(&str, &str) -> bool = |_, _| true;
    match kind {
        Kind::Secret => {
            mask("/data", "hidden", always);
            mask("/stringData", "hidden", always);
            mask("/metadata/annotations", "hidden", may_tell_of_values);
            mask("/metadata/labels", "hidden", may_be_a_hash);
        }
        Kind::ConfigMap => mask("/binaryData", "binary", always),
        _ => {}
    }
}

/// Tools keep copies of a Secret in its annotations, and hashes, against which a guess can be checked.
fn may_tell_of_values(key: &str, value: &str) -> bool {
    !HARMLESS_ANNOTATIONS.iter().any(|prefix| key.starts_with(prefix)) && !matches!(value, "true" | "false")
}

fn may_be_a_hash(key: &str, value: &str) -> bool {
    let is_hexadecimal = value.len() >= 8 && value.chars().all(|c| c.is_ascii_hexdigit());
    is_hexadecimal || ["hash", "checksum", "digest"].iter().any(|word| key.to_lowercase().contains(word))
}

fn mask(before: &mut Value, after: &mut Value, map: &str, word: &str, is_masked: fn(&str, &str) -> bool) {
    let old = before.pointer(map).cloned().unwrap_or_default();
    let is_masked = |(key, value): &(&String, &mut Value)| is_masked(key, value.as_str().unwrap_or_default());
    for (key, value) in members(after, map).filter(is_masked) {
        *value = if old.get(key) == Some(value) { format!("({word})") } else { format!("({word}, new)") }.into();
    }
    for (_, value) in members(before, map).filter(is_masked) {
        *value = format!("({word})").into();
    }
}

fn members<'a>(object: &'a mut Value, map: &str) -> impl Iterator<Item = (&'a String, &'a mut Value)> {
    object.pointer_mut(map).and_then(Value::as_object_mut).into_iter().flatten()
}
