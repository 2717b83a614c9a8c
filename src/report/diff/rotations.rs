//! Finds the old value of a Secret in an object that held a copy of it.
//!
//! When a password is rotated under a new name, or moved into a Secret, the run never sees the Secret that had it. Only
//! its place tells what it is, and it still works when the diff is read.

use std::collections::HashSet;

use serde_json::Value;

use crate::{
    model::Kind,
    plan::{Difference, How, Preview},
    report::secrets::Secrets,
};

pub fn learn_old_values(preview: &Preview, secrets: &mut Secrets) {
    let mut old_values = Vec::new();
    // A Secret's own values are masked already.
    for object in preview.objects.iter().filter(|object| !object.id.is(Kind::Secret)) {
        for difference in &object.differences {
            let (Some(before), after) = (&difference.before, difference.after.as_ref()) else { continue };
            if moves_into_a_secret(difference, &object.differences) {
                old_values.extend(lines_in(before));
            }
            old_values.extend(replaced_by_secrets(before, after.unwrap_or(&Value::Null), secrets));
        }
    }
    old_values.iter().for_each(|value| secrets.add(value.as_bytes()));
}

/// Whether it is a variable's `value`, which gives way to a `secretKeyRef`.
fn moves_into_a_secret(difference: &Difference, all: &[Difference]) -> bool {
    let refers_to_a_secret = |other: &Difference| {
        other.parent == difference.parent
            && other.after.as_ref().is_some_and(|source| source.get("secretKeyRef").is_some())
    };
    difference.how == How::Removed && difference.field.name() == "value" && all.iter().any(refers_to_a_secret)
}

/// What stood between the same words as a Secret's value does now.
fn replaced_by_secrets<'a>(before: &'a Value, after: &Value, secrets: &Secrets) -> Vec<&'a str> {
    let (old, new): (HashSet<_>, HashSet<_>) =
        (lines_in(before).into_iter().collect(), lines_in(after).into_iter().collect());
    let mut replaced = Vec::new();
    for line in new.iter().filter(|line| !old.contains(**line)) {
        let spans = secrets.spans_in(line);
        let Some((first, last)) = spans.first().zip(spans.last()) else { continue };
        let (lead, rest) = (&line[..first.start], &line[last.end..]);
        let gone = old.iter().filter(|line| !new.contains(**line));
        replaced.extend(gone.filter_map(|line| line.strip_prefix(lead)?.strip_suffix(rest)));
    }
    replaced
}

fn lines_in(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => text.lines().collect(),
        Value::Array(items) => items.iter().flat_map(lines_in).collect(),
        Value::Object(map) => map.values().flat_map(lines_in).collect(),
        _ => Vec::new(),
    }
}
