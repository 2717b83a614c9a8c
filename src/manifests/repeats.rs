//! Shortens the lists of a pod in which server-side apply takes each key only once.

use serde_json::Value;

use super::{
    env::{self, BothNeeded},
    faults::{Faults, dotted},
};
use crate::model::{Concern, Finding, Manifest, items};

/// Returns a doubt for each name that a container repeats. One whose repeats are all needed is a fault.
pub fn drop_env_names(manifest: &mut Manifest, faults: &mut Faults) -> Vec<Finding> {
    let Some(template) = manifest.known_kind().facts().template else { return Vec::new() };
    let mut doubts = Vec::new();
    for list in ["initContainers", "containers"] {
        let pointer = format!("{template}/spec/{list}");
        let Some(Value::Array(containers)) = manifest.object.pointer_mut(&pointer) else { continue };
        for (index, container) in containers.iter_mut().enumerate() {
            let Some(Value::Array(entries)) = container.get_mut("env") else { continue };
            let field = format!("{}[{index}].env", dotted(&pointer));
            match env::drop_repeats(entries) {
                Ok(names) => doubts.extend(names.iter().map(|name| repeated_name(&field, name, entries))),
                Err(BothNeeded { name, used_by }) => faults.add(format!(
                    "{field} sets {name} twice, and {used_by} uses the earlier value as $({name}). \
                     Server-side apply takes each name once, so rename that one"
                )),
            }
        }
    }
    doubts.into_iter().map(|doubt| doubt.at(&manifest.origin).about(&manifest.object)).collect()
}

fn repeated_name(field: &str, name: &str, kept_entries: &[Value]) -> Finding {
    let mut message = format!("{field} sets {name} more than once; the last value is used");
    if env::may_be_unset(kept_entries, name) {
        message.push_str(", so it is unset if that optional key is missing");
    }
    Finding::doubt(Concern::RepeatedEnv, message, "keep only one entry")
}

/// Gives each pull secret and each host alias's address one entry. The shorter lists mean the same.
pub fn merge_pod_lists(manifest: &mut Manifest) {
    let Some(template) = manifest.known_kind().facts().template else { return };
    let Some(spec) = manifest.object.pointer_mut(&format!("{template}/spec")) else { return };
    if let Some(Value::Array(secrets)) = spec.get_mut("imagePullSecrets") {
        merge_by(secrets, "name", |_, _| {});
    }
    if let Some(Value::Array(aliases)) = spec.get_mut("hostAliases") {
        merge_by(aliases, "ip", |first, repeat| {
            first["hostnames"] = [items(first, "/hostnames"), items(repeat, "/hostnames")].concat().into();
        });
    }
}

/// Keeps the first entry with each value of `key`, and lets it absorb the later ones.
fn merge_by(entries: &mut Vec<Value>, key: &str, absorb: fn(&mut Value, &Value)) {
    for entry in std::mem::take(entries) {
        match entries.iter_mut().find(|first| first[key].is_string() && first[key] == entry[key]) {
            Some(first) => absorb(first, &entry),
            None => entries.push(entry),
        }
    }
}
