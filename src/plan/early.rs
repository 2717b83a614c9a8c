//! Finds what a hook needs from a later step, and is missing.
//!
//! Such an early apply only ever adds. It marks what it has added until the object's own step comes. A later run counts
//! that as missing still, or else it could never mend it for the hook.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{change::Change, supplies::Supplies};
use crate::model::{
    Packed,
    annotations::EARLY,
    timing::annotation,
    uses::{self, Use},
};

const WHOLE: &str = "*";
const MAPS: [&str; 2] = ["data", "binaryData"];

/// An object, or some of its keys, applied before its own step.
#[derive(Clone, Debug)]
pub struct EarlyApply {
    /// The positions of the object, and of the hook that needs it.
    pub position: usize,
    pub hook: usize,
    /// The whole object if empty.
    pub keys: BTreeSet<String>,
    /// A manifest if the object does not exist, and otherwise a merge patch.
    pub body: Packed,
}

impl EarlyApply {
    /// Such as `the key URL of secret/db`. `change` is the one at its position.
    pub fn title(&self, change: &Change) -> String {
        let keys = Vec::from_iter(self.keys.iter().cloned()).join(", ");
        match self.keys.len() {
            0 => change.id.to_string(),
            1 => format!("the key {keys} of {}", change.id),
            _ => format!("the keys {keys} of {}", change.id),
        }
    }
}

/// In the order in which to apply them.
pub fn find(changes: &[Change]) -> Vec<EarlyApply> {
    let mut hooks: Vec<_> = (0..changes.len()).filter(|&position| changes[position].slot.is_hook).collect();
    hooks.sort_by_key(|&position| changes[position].step);
    let supplies = Supplies::new(changes);
    let mut applies: Vec<EarlyApply> = Vec::new();
    for hook in hooks {
        for (position, keys) in missing_for(&changes[hook], changes, &supplies) {
            let earlier = || applies.iter().filter(|earlier| earlier.position == position);
            if !earlier().any(|earlier| earlier.keys.is_superset(&keys)) {
                let marked = earlier().flat_map(|earlier| earlier.keys.clone()).collect();
                applies.push(EarlyApply { position, hook, body: body(&changes[position], &keys, marked), keys });
            }
        }
    }
    applies.sort_by_key(|early| changes[early.position].id.known_kind().facts().stage);
    applies
}

/// The existing ConfigMaps and Secrets that the hook reads, and whose values change only in a later step.
pub fn read_as_they_are<'a>(changes: &'a [Change], hook: &Change, supplies: &Supplies) -> Vec<&'a Change> {
    let mut configs: Vec<&Change> = Vec::new();
    for used in uses::of_pod(&hook.pod_spec()) {
        let Some(config) =
            supplies.named(used.kind, hook.id.namespace.as_deref(), &used.name).map(|position| &changes[position])
        else {
            continue;
        };
        let (live, manifest) = (settled_values(config), values(&config.manifest.unpack()));
        let is_read = |key: &String| used.key.as_ref().is_none_or(|used| used == key);
        let is_outdated =
            live.iter().any(|(key, value)| is_read(key) && manifest.get(key).is_some_and(|new| new != value));
        if config.step > hook.step && is_outdated && configs.iter().all(|other| other.id != config.id) {
            configs.push(config);
        }
    }
    configs
}

/// By position, with the keys unless it is the whole object.
fn missing_for(hook: &Change, changes: &[Change], supplies: &Supplies) -> BTreeMap<usize, BTreeSet<String>> {
    let (pod, namespace) = (hook.pod_spec(), hook.id.namespace.as_deref());
    let is_late = |position: &usize| changes[*position].step > hook.step;
    let mut missing: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for position in supplies.of_pod(&pod, namespace).into_iter().filter(is_late) {
        if is_missing(&changes[position]) {
            missing.entry(position).or_default();
        }
    }
    for used in uses::of_pod(&pod).iter().filter(|used| !used.is_optional) {
        let Some(position) = supplies.named(used.kind, namespace, &used.name).filter(is_late) else { continue };
        if is_missing(&changes[position]) {
            missing.entry(position).or_default();
        } else {
            for key in missing_keys(&changes[position], used) {
                missing.entry(position).or_default().insert(key);
            }
        }
    }
    missing
}

/// What an earlier run has applied early of the object.
fn marks(change: &Change) -> BTreeSet<String> {
    change.before.as_ref().map(|before| marks_on(&before.object.unpack())).unwrap_or_default()
}

fn marks_on(live: &Value) -> BTreeSet<String> {
    annotation(live, EARLY).into_iter().flat_map(|marks| marks.split(',')).map(Into::into).collect()
}

/// The live object as the running pods know it: without the keys that came early.
pub fn without_early_keys(mut live: Value) -> Value {
    for key in marks_on(&live) {
        for map in MAPS {
            live.get_mut(map).and_then(Value::as_object_mut).map(|map| map.remove(&key));
        }
    }
    live
}

fn is_missing(change: &Change) -> bool {
    change.before.is_none() || marks(change).contains(WHOLE)
}

pub fn values(config: &Value) -> BTreeMap<String, Value> {
    MAPS.iter().filter_map(|map| config[map].as_object().cloned()).flatten().collect()
}

/// The live values that did not come early.
fn settled_values(config: &Change) -> BTreeMap<String, Value> {
    let before = config.before.as_ref().filter(|_| !is_missing(config));
    before.map(|before| values(&without_early_keys(before.object.unpack()))).unwrap_or_default()
}

fn missing_keys(config: &Change, used: &Use) -> impl Iterator<Item = String> {
    let live = settled_values(config);
    let is_missing = move |key: &String| !live.contains_key(key) && used.key.as_ref().is_none_or(|used| used == key);
    values(&config.manifest.unpack()).into_keys().filter(is_missing)
}

/// `marked` are the keys that this run has applied early before.
fn body(change: &Change, keys: &BTreeSet<String>, mut marked: BTreeSet<String>) -> Packed {
    let mut manifest = change.manifest.unpack();
    if keys.is_empty() {
        manifest["metadata"]["annotations"][EARLY] = WHOLE.into();
        return Packed::new(&manifest);
    }
    marked.extend(marks(change).into_iter().chain(keys.clone()));
    let mut patch = json!({"metadata": {"annotations": {EARLY: Vec::from_iter(marked).join(",")}}});
    for map in MAPS {
        for key in keys.iter().filter(|key| !manifest[map][key].is_null()) {
            patch[map][key] = manifest[map][key].clone();
        }
    }
    Packed::new(&patch)
}
