//! Hides the old value of a Secret in an object that held a copy of it.
//!
//! When a password is rotated under a new name, the run never sees the Secret that had it. Only its place tells what
//! it is, and it still works when the diff is read.

use serde_json::Value;
use similar::DiffTag;

use super::hunks::compare;
use crate::{
    model::Kind,
    plan::Preview,
    report::secrets::{HIDDEN, Secrets},
};

pub fn hide_replaced_values(preview: &mut Preview, secrets: &Secrets) {
    // A Secret's own values are masked already.
    for object in preview.objects.iter_mut().filter(|object| !object.id.is(Kind::Secret)) {
        for difference in &mut object.differences {
            if let (Some(before), Some(after)) = (&mut difference.before, &difference.after) {
                hide_in(before, after, secrets);
            }
        }
    }
}

/// Only values that plainly take each other's place are paired, since to be wrong is to hide a change.
fn hide_in(before: &mut Value, after: &Value, secrets: &Secrets) {
    match (before, after) {
        (Value::String(old), Value::String(new)) if old != new => *old = hide_in_text(old, new, secrets),
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            old.iter_mut().zip(new).for_each(|(old, new)| hide_in(old, new, secrets));
        }
        (Value::Object(old), Value::Object(new)) => {
            for (name, old) in old {
                new.get(name).into_iter().for_each(|new| hide_in(old, new, secrets));
            }
        }
        _ => {}
    }
}

fn hide_in_text(old: &str, new: &str, secrets: &Secrets) -> String {
    let [old, new]: [Vec<_>; 2] = [old, new].map(|text| text.split('\n').collect());
    let mut lines: Vec<String> = old.iter().map(ToString::to_string).collect();
    for (tag, old_lines, new_lines) in compare(&old, &new).iter().map(|operation| operation.as_tag_tuple()) {
        if tag == DiffTag::Replace && old_lines.len() == new_lines.len() {
            old_lines.zip(new_lines).for_each(|(at, new_at)| lines[at] = hide_in_line(old[at], new[new_at], secrets));
        }
    }
    lines.join("\n")
}

/// Hides what follows the same words as a Secret's value does in the new line, up to the same delimiter.
fn hide_in_line(old: &str, new: &str, secrets: &Secrets) -> String {
    let (mut hidden, mut old_rest, mut read_until) = (String::new(), old, 0);
    for span in secrets.spans_in(new) {
        let lead = &new[read_until..span.start];
        let Some(from_value) = old_rest.strip_prefix(lead) else { break };
        let delimiter = new[span.end..].chars().next();
        let end = delimiter.and_then(|delimiter| from_value.find(delimiter)).unwrap_or(from_value.len());
        hidden.extend([lead, if end == 0 { "" } else { HIDDEN }]);
        old_rest = &from_value[end..];
        read_until = span.end;
    }
    hidden + old_rest
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_stood_in_the_place_of_a_secret_is_hidden() {
        let mut secrets = Secrets::default();
        secrets.add(b"NEW-PASSWORD");
        for (mut before, after, expected) in [
            (json!("old"), json!("NEW-PASSWORD"), json!("[redacted]")),
            (json!("db://app:old@db1"), json!("db://app:NEW-PASSWORD@db2"), json!("db://app:[redacted]@db1")),
            (
                json!("tls=on\nkey=old # a\n"),
                json!("tls=no\nkey=NEW-PASSWORD # b\n"),
                json!("tls=on\nkey=[redacted] # a\n"),
            ),
            (json!(["-p", "old"]), json!(["-p", "NEW-PASSWORD"]), json!(["-p", "[redacted]"])),
            (json!(["--tls", "guest"]), json!(["NEW-PASSWORD"]), json!(["--tls", "guest"])),
            (json!("auth=yes\ntls=on"), json!("NEW-PASSWORD"), json!("auth=yes\ntls=on")),
        ] {
            hide_in(&mut before, &after, &secrets);
            assert_eq!(before, expected);
        }
    }
}
