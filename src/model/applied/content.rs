//! The values that a run gave a Service, an Ingress, a CronJob, a ConfigMap, a Secret or a custom resource.
//!
//! Operators write their resources back with defaults added, zeroes dropped and `60m` spelt `1h0m0s`. None of that is
//! a change here.

use std::collections::HashSet;

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    marks::{Edit, Leaf, Mark, hash, join, list_key, packed, path_of},
    template::has_pod_template,
};
use crate::model::{fields, id::ObjectId, json::text, kinds::Kind};

/// Autoscalers, queues and people steer a running resource with these.
const CONTROLS: [&str; 4] = ["spec.replicas", "spec.paused", "spec.suspend", "spec.restartAt"];
/// What stands in a manifest for a value that a controller or an app fills in. `Cg==` is a newline in base64.
const PLACEHOLDERS: [&str; 7] = ["", "Cg==", "{}", "[]", "placeholder", "changeme", "dummy"];
const MOST_INSERTED: usize = 3;
const DEEPEST_LIST: usize = 4;
const UNITS: [(&str, f64); 11] = [
    ("", 1.0),
    ("u", 1e-6),
    ("m", 1e-3),
    ("k", 1e3),
    ("M", 1e6),
    ("G", 1e9),
    ("T", 1e12),
    ("Ki", (1u64 << 10) as f64),
    ("Mi", (1u64 << 20) as f64),
    ("Gi", (1u64 << 30) as f64),
    ("Ti", (1u64 << 40) as f64),
];

/// The value's half of the mark of a `false` or a `0` in a custom resource, which may be dropped.
const ZERO: [u8; 4] = [0; 4];

/// The hashes are salted with the object's UID, which the record leaves out for a Secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Content(#[serde(with = "packed")] pub(super) Vec<Mark>);

impl Content {
    /// A value that a webhook has changed is left out.
    pub(super) fn applied(id: &ObjectId, manifest: &Value, reply: &Value) -> Self {
        let salt = text(reply, "/metadata/uid");
        let mut asked: HashSet<_> = leaves(id, manifest, salt, IN_PLACE).iter().map(|leaf| leaf.mark).collect();
        let mut kept = leaves(id, reply, salt, IN_PLACE);
        kept.retain(|leaf| asked.remove(&leaf.mark));
        if id.is(Kind::Secret) {
            seal(&mut kept);
        }
        Self(kept.iter().map(|leaf| leaf.mark).collect())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Empty if the live object still has every value.
    pub fn undone(&self, id: &ObjectId, live: &Value) -> Vec<Edit> {
        let paths: HashSet<_> = self.0.iter().map(path_of).collect();
        let mut leaves = leaves(id, live, text(live, "/metadata/uid"), IN_PLACE);
        leaves.retain(|leaf| paths.contains(&path_of(&leaf.mark)));
        if id.is(Kind::Secret) {
            seal(&mut leaves);
        }
        let mut lost = self.missing_from(&leaves);
        forget_moved(&mut lost, id, live);
        if lost.is_empty() {
            return Vec::new();
        }
        let lost_paths: HashSet<_> = lost.iter().map(path_of).collect();
        leaves.retain(|leaf| lost_paths.contains(&path_of(&leaf.mark)) && !self.0.contains(&leaf.mark));
        if id.is(Kind::Secret) {
            // All its marks differ now. Whoever changes a key takes it over, which tells that one apart.
            let ours = fields::entries(live).iter().find(|entry| fields::is_ours(entry));
            leaves.retain(|leaf| !ours.is_some_and(|entry| leaf.is_owned_by(entry, live, &[])));
        }
        Edit::of(leaves.iter(), live, &[])
    }

    fn missing_from(&self, leaves: &[Leaf]) -> Vec<Mark> {
        let (marks, paths): (HashSet<_>, HashSet<_>) =
            leaves.iter().map(|leaf| (leaf.mark, path_of(&leaf.mark))).unzip();
        let is_dropped_zero = |mark: &Mark| mark[4..] == ZERO && !paths.contains(&path_of(mark));
        self.0.iter().copied().filter(|mark| !marks.contains(mark) && !is_dropped_zero(mark)).collect()
    }
}

/// Drops the values that have only moved down their list. cert-manager, for one, puts an entry at the front of one.
fn forget_moved(lost: &mut Vec<Mark>, id: &ObjectId, live: &Value) {
    let shifts = (0..DEEPEST_LIST).flat_map(|depth| (1..=MOST_INSERTED).map(move |places| Shift { depth, places }));
    for shift in shifts {
        if lost.is_empty() {
            return;
        }
        let shifted: HashSet<_> =
            leaves(id, live, text(live, "/metadata/uid"), shift).iter().map(|leaf| leaf.mark).collect();
        lost.retain(|mark| !shifted.contains(mark));
    }
}

/// Gives all of a Secret's keys the one hash of all their values, so that none can be guessed by itself.
fn seal(leaves: &mut [Leaf]) {
    let all = hash(&leaves.iter().flat_map(|leaf| leaf.mark).collect::<Vec<_>>());
    leaves.iter_mut().for_each(|leaf| leaf.mark[4..].copy_from_slice(&all));
}

/// Supposes that `places` entries were inserted at the front of each list that is nested in `depth` others. It matters
/// only to entries without a key, which are known by their index.
#[derive(Clone, Copy)]
struct Shift {
    depth: usize,
    places: usize,
}

const IN_PLACE: Shift = Shift { depth: 0, places: 0 };

fn leaves(id: &ObjectId, object: &Value, salt: &str, shift: Shift) -> Vec<Leaf> {
    let roots: &[&str] = match id.known_kind() {
        Kind::Custom | Kind::Service | Kind::Ingress | Kind::CronJob => &["spec"],
        Kind::ConfigMap | Kind::Secret => &["data", "binaryData"],
        _ => &[],
    };
    let is_pinned = |path: &str| !(CONTROLS.contains(&path) || path == "spec.template" && has_pod_template(object));
    let mut unread: Vec<_> = roots.iter().map(|root| (root.to_string(), &object[root])).collect();
    let mut leaves = Vec::new();
    while let Some((path, value)) = unread.pop() {
        match value {
            Value::Null => {}
            _ if !is_pinned(&path) => {}
            Value::String(text) if is_placeholder(id, text) => {}
            Value::Object(map) => unread.extend(map.iter().map(|(name, inner)| (join(&path, name), inner))),
            Value::Array(list) => unread.extend(list.iter().enumerate().map(|(index, item)| {
                let places = if path.matches('[').count() == shift.depth { shift.places } else { 0 };
                // An object without a key is known by its place, so that two cannot swap their values unnoticed.
                let key = list_key(item).or_else(|| item.is_object().then(|| index.saturating_sub(places).to_string()));
                (format!("{path}[{}]", key.unwrap_or_default()), item)
            })),
            _ => leaves.push(leaf(id, path, value, salt)),
        }
    }
    leaves
}

fn is_placeholder(id: &ObjectId, written: &str) -> bool {
    let value = if id.is(Kind::Secret) { BASE64.decode(written).unwrap_or_default() } else { written.into() };
    PLACEHOLDERS.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(value.trim_ascii()))
}

fn leaf(id: &ObjectId, path: String, value: &Value, salt: &str) -> Leaf {
    let written = value.as_str().map_or_else(|| value.to_string(), Into::into);
    let value = if id.is_custom() { meaning(&written) } else { written };
    let is_zero = id.is_custom() && ["false", "0"].iter().any(|zero| value == meaning(zero));
    let with_path = format!("{path}={value}");
    let mut leaf = Leaf::new(path, &with_path, salt);
    if is_zero {
        leaf.mark[4..].copy_from_slice(&ZERO);
    }
    leaf
}

/// One spelling for all the ways to write a quantity or a duration, and for words in any case.
fn meaning(written: &str) -> String {
    let (digits, unit) = written.split_at(written.find(char::is_alphabetic).unwrap_or(written.len()));
    let factor = UNITS.iter().find(|(name, _)| *name == unit).map(|(_, factor)| factor);
    // `1.10` as a version is not `1.1`.
    let has_telling_zero = digits.contains('.') && digits.ends_with('0') && !digits.ends_with(".0");
    let is_version = unit.is_empty() && has_telling_zero;
    let quantity =
        digits.parse::<f64>().ok().zip(factor).filter(|_| !is_version).map(|(number, factor)| number * factor);
    // `30m` may be either, so a minute counts as a thousandth.
    let duration = || Some(humantime::parse_duration(written).ok()?.as_secs_f64() / 60_000.0);
    quantity.or_else(duration).map_or_else(|| written.trim().to_lowercase(), |number| format!("{number:.14e}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn gizmo(spec: Value) -> Value {
        json!({"apiVersion": "example.com/v1", "kind": "Gizmo", "metadata": {"uid": "u"}, "spec": spec})
    }

    fn pinned(object: &Value) -> Content {
        Content::applied(&ObjectId::of(object), object, object)
    }

    /// The field that is blamed, if going from one spec to the other is a change.
    fn change(applied: Value, live: Value) -> Option<String> {
        let live = gizmo(live);
        Some(pinned(&gizmo(applied)).undone(&ObjectId::of(&live), &live).pop()?.field.unwrap_or_default())
    }

    #[test]
    fn what_an_operator_does_in_writing_a_resource_back_is_no_change() {
        for (applied, live) in [
            (
                json!({"every": "60m", "cpu": 0.5, "memory": "1024Mi"}),
                json!({"every": "1h0m0s", "cpu": "500m", "memory": "1Gi"}),
            ),
            (
                json!({"rules": [{"a": 1}, {"paths": [{"to": "web"}]}]}),
                json!({"rules": [{"a": 1}, {"paths": [{"to": "acme"}, {"to": "web"}]}]}),
            ),
            (json!({"debug": false, "retries": 0, "mode": "fast"}), json!({"mode": "Fast", "added": 1})),
            (json!({"rules": [{"a": 1}, {"a": 2}]}), json!({"rules": [{"a": 1, "b": 1}, {"a": 2}, {"a": 3}]})),
            (
                json!({"replicas": 1, "address": "", "state": "{}"}),
                json!({"replicas": 5, "address": "10.0.0.1", "state": "x"}),
            ),
        ] {
            assert_eq!(change(applied.clone(), live), None, "{applied}");
        }
    }

    #[test]
    fn another_value_or_a_missing_one_is_a_change() {
        for (applied, live, field) in [
            (json!({"size": 2}), json!({"size": 1}), "spec.size"),
            (json!({"version": "1.10"}), json!({"version": "1.1"}), "spec.version"),
            (json!({"debug": false}), json!({"debug": true}), "spec.debug"),
            (json!({"users": [{"name": "a", "admin": true}]}), json!({"users": [{"name": "a"}]}), ""),
            (
                json!({"to": [{"weight": 0}, {"weight": 9}]}),
                json!({"to": [{"weight": 9}, {"weight": 0}]}),
                "spec.to[1].weight",
            ),
            (json!({"hosts": ["a", "b"]}), json!({"hosts": ["a"]}), ""),
        ] {
            assert_eq!(change(applied, live).as_deref(), Some(field));
        }
    }

    #[test]
    fn no_mark_of_a_secret_stands_for_one_value() {
        let marks = |other| pinned(&json!({"apiVersion": "v1", "kind": "Secret", "data": {"a": "YQ==", "b": other}})).0;
        assert!(marks("Yg==").iter().all(|mark| !marks("Yw==").contains(mark)));
    }

    #[test]
    fn the_hashes_are_those_that_records_hold() {
        assert_eq!(json!(pinned(&gizmo(json!({"size": "1Ki"})))), "m7/uCR2LcEQ");
    }
}
