//! Finds what a hook needs from a later step, and is missing.
//!
//! An advance only ever adds, so the old version sees no change if the hook fails. It marks what it has added until the
//! object's own step comes. A later run counts that as missing still, or else it could never mend it for the hook.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::change::Change;
use crate::model::{
    Kind, Packed,
    annotations::AHEAD,
    items, text,
    timing::annotation,
    uses::{self, Use},
};

const WHOLE: &str = "*";
const MAPS: [&str; 2] = ["data", "binaryData"];

/// An object, or some of its keys, applied before its own step.
#[derive(Clone, Debug)]
pub struct Advance {
    /// The positions of the object, and of the hook that needs it.
    pub position: usize,
    pub hook: usize,
    /// The whole object if empty.
    pub keys: BTreeSet<String>,
    /// A manifest if the object does not exist, and otherwise a merge patch.
    pub body: Packed,
}

impl Advance {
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
pub fn find(changes: &[Change]) -> Vec<Advance> {
    let mut hooks: Vec<_> = (0..changes.len()).filter(|&position| changes[position].slot.is_hook).collect();
    hooks.sort_by_key(|&position| changes[position].step);
    let mut advances: Vec<Advance> = Vec::new();
    for hook in hooks {
        for (position, keys) in (Needs { changes, hook: &changes[hook] }).missing() {
            let earlier = || advances.iter().filter(|earlier| earlier.position == position);
            if !earlier().any(|earlier| earlier.keys.is_superset(&keys)) {
                let marked = earlier().flat_map(|earlier| earlier.keys.clone()).collect();
                advances.push(Advance { position, hook, body: body(&changes[position], &keys, marked), keys });
            }
        }
    }
    advances.sort_by_key(|advance| changes[advance.position].id.known_kind().facts().stage);
    advances
}

/// The existing ConfigMaps and Secrets that the hook reads, and whose values change only in a later step.
pub fn read_as_they_are<'a>(changes: &'a [Change], hook: &'a Change) -> Vec<&'a Change> {
    let mut configs: Vec<&Change> = Vec::new();
    for used in uses::of_pod(&hook.pod_spec()) {
        let Some(config) = (Needs { changes, hook }).named(used.kind, &used.name).map(|position| &changes[position])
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

struct Needs<'a> {
    changes: &'a [Change],
    hook: &'a Change,
}

impl Needs<'_> {
    /// By position, with the keys unless it is the whole object.
    fn missing(&self) -> BTreeMap<usize, BTreeSet<String>> {
        let pod = self.hook.pod_spec();
        let is_late = |position: &usize| self.changes[*position].step > self.hook.step;
        let mut missing: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for position in self.objects(&pod).into_iter().filter(is_late) {
            if is_missing(&self.changes[position]) {
                missing.entry(position).or_default();
            }
        }
        for used in uses::of_pod(&pod).iter().filter(|used| !used.is_optional) {
            let Some(position) = self.named(used.kind, &used.name).filter(is_late) else { continue };
            let config = &self.changes[position];
            if is_missing(config) {
                missing.entry(position).or_default();
            } else {
                for key in missing_keys(config, used) {
                    missing.entry(position).or_default().insert(key);
                }
            }
        }
        missing
    }

    /// All that its pods need of the run, but for their configuration.
    fn objects(&self, pod: &Value) -> Vec<usize> {
        let account = pod["serviceAccountName"].as_str().or(pod["serviceAccount"].as_str());
        let account = account.filter(|name| !name.is_empty()).unwrap_or("default");
        let mut needed = self.rights_of(account);
        needed.extend(self.named(Kind::PriorityClass, text(pod, "/priorityClassName")));
        needed.extend(self.named(Kind::RuntimeClass, text(pod, "/runtimeClassName")));
        needed.extend(self.pull_secrets(pod));
        if let Some(position) = self.named(Kind::ServiceAccount, account) {
            needed.push(position);
            needed.extend(self.pull_secrets(&self.changes[position].manifest.unpack()));
        }
        for volume in items(pod, "/volumes") {
            let name = text(volume, "/persistentVolumeClaim/claimName");
            let Some(position) = self.named(Kind::PersistentVolumeClaim, name) else { continue };
            let claim = self.changes[position].manifest.unpack();
            needed.push(position);
            needed.extend(self.named(Kind::StorageClass, text(&claim, "/spec/storageClassName")));
            needed.extend(self.named(Kind::PersistentVolume, text(&claim, "/spec/volumeName")));
        }
        needed
    }

    fn pull_secrets(&self, holder: &Value) -> Vec<usize> {
        let names = items(holder, "/imagePullSecrets").iter().map(|secret| text(secret, "/name"));
        names.filter_map(|name| self.named(Kind::Secret, name)).collect()
    }

    /// The bindings that name the account, and their roles.
    fn rights_of(&self, account: &str) -> Vec<usize> {
        let mut rights = Vec::new();
        for (position, change) in self.changes.iter().enumerate() {
            if !change.id.is(Kind::RoleBinding) && !change.id.is(Kind::ClusterRoleBinding) {
                continue;
            }
            let (binding, own_namespace) = (change.manifest.unpack(), change.id.namespace.as_deref());
            let is_the_account = |subject: &Value| {
                let namespace = subject["namespace"].as_str().filter(|name| !name.is_empty()).or(own_namespace);
                let is_named = subject["kind"] == "ServiceAccount" && subject["name"] == account;
                is_named && namespace == self.hook.id.namespace.as_deref()
            };
            if items(&binding, "/subjects").iter().any(is_the_account) {
                let kind = if binding["roleRef"]["kind"] == "Role" { Kind::Role } else { Kind::ClusterRole };
                rights.push(position);
                rights.extend(self.named_in(own_namespace, kind, text(&binding, "/roleRef/name")));
            }
        }
        rights
    }

    fn named(&self, kind: Kind, name: &str) -> Option<usize> {
        self.named_in(self.hook.id.namespace.as_deref(), kind, name)
    }

    fn named_in(&self, namespace: Option<&str>, kind: Kind, name: &str) -> Option<usize> {
        let namespace = namespace.filter(|_| kind.facts().namespaced);
        let is_it = |change: &Change| change.id.name == name && change.id.is(kind);
        self.changes.iter().position(|change| is_it(change) && change.id.namespace.as_deref() == namespace)
    }
}

/// What an earlier run has advanced of the object.
fn marks(change: &Change) -> BTreeSet<String> {
    let live = change.before.as_ref().map(|before| before.object.unpack()).unwrap_or_default();
    annotation(&live, AHEAD).into_iter().flat_map(|marks| marks.split(',')).map(Into::into).collect()
}

fn is_missing(change: &Change) -> bool {
    change.before.is_none() || marks(change).contains(WHOLE)
}

fn values(config: &Value) -> BTreeMap<String, Value> {
    MAPS.iter().filter_map(|map| config[map].as_object().cloned()).flatten().collect()
}

/// The live values that no advance has put there.
fn settled_values(config: &Change) -> BTreeMap<String, Value> {
    let (before, marks) = (config.before.as_ref().filter(|_| !is_missing(config)), marks(config));
    let mut live = before.map(|before| values(&before.object.unpack())).unwrap_or_default();
    live.retain(|key, _| !marks.contains(key));
    live
}

fn missing_keys(config: &Change, used: &Use) -> impl Iterator<Item = String> {
    let live = settled_values(config);
    let is_missing = move |key: &String| !live.contains_key(key) && used.key.as_ref().is_none_or(|used| used == key);
    values(&config.manifest.unpack()).into_keys().filter(is_missing)
}

/// `marked` are the keys that this run has advanced before.
fn body(change: &Change, keys: &BTreeSet<String>, mut marked: BTreeSet<String>) -> Packed {
    let mut manifest = change.manifest.unpack();
    if keys.is_empty() {
        manifest["metadata"]["annotations"][AHEAD] = WHOLE.into();
        return Packed::new(&manifest);
    }
    marked.extend(marks(change).into_iter().chain(keys.clone()));
    let mut patch = json!({"metadata": {"annotations": {AHEAD: Vec::from_iter(marked).join(",")}}});
    for map in MAPS {
        for key in keys.iter().filter(|key| !manifest[map][key].is_null()) {
            patch[map][key] = manifest[map][key].clone();
        }
    }
    Packed::new(&patch)
}
