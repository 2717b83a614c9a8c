//! Puts words in place of values that a diff must not show, or that nobody could read. They differ where the values do.

use serde_json::{Value, json};

use super::difference::{Difference, How};
use crate::model::Kind;

/// How the annotations begin that say how to deploy a Secret, and nothing of what is in it.
const HARMLESS_ANNOTATIONS: [&str; 5] =
    ["rollcheck.dev/", "helm.sh/", "meta.helm.sh/", "argocd.argoproj.io/", "kubernetes.io/service-account."];

pub fn apply(kind: Kind, before: &mut Value, after: &mut Value) {
    if kind == Kind::Secret {
        mask_stray_fields(after);
    }
    let mut mask = |map, word, is_masked| mask(before, after, map, word, is_masked);
    let always: fn(&str, &str) -> bool = |_, _| true;
    match kind {
        Kind::Secret => {
            mask("/data", "hidden", always);
            mask("/metadata/annotations", "hidden", may_tell_of_values);
            mask("/metadata/labels", "hidden", may_be_a_hash);
        }
        Kind::ConfigMap => mask("/binaryData", "binary", always),
        _ => {}
    }
}

/// The server has not checked the manifest, so a misspelt `data` may be there, or one that is no map.
fn mask_stray_fields(secret: &mut Value) {
    for (name, value) in members(secret, "") {
        let is_known =
            matches!(name.as_str(), "metadata" | "type" | "immutable") || name == "data" && value.is_object();
        if !is_known {
            *value = "(hidden)".into();
        }
    }
}

/// Where pods begin to read a Secret, the variables that go may be what has moved into it.
pub fn hide_what_moves_into_a_secret(differences: &mut [Difference]) {
    if !differences.iter().any(|difference| difference.how == How::Added && refers_to_a_secret(difference)) {
        return;
    }
    for Difference { parent, field, before, .. } in
        differences.iter_mut().filter(|difference| difference.how == How::Removed)
    {
        let is_in_env = parent.last_name() == "env";
        match (field.name(), before) {
            ("value", Some(value)) if is_in_env => *value = "(hidden)".into(),
            ("", Some(variable)) if is_in_env => hide_variable(variable),
            ("env", Some(Value::Array(variables))) => variables.iter_mut().for_each(hide_variable),
            _ => {}
        }
    }
}

fn refers_to_a_secret(difference: &Difference) -> bool {
    let after = json!({difference.field.name(): difference.after}).to_string();
    ["\"secretKeyRef\":", "\"secretRef\":"].iter().any(|field| after.contains(field))
}

fn hide_variable(variable: &mut Value) {
    if let Some(value) = variable.get_mut("value") {
        *value = "(hidden)".into();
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
