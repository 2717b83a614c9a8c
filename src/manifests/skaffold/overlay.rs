//! Applies profiles to a config. This works on JSON, as a patch can name any key.

use json_patch::{PatchErrorKind, PatchOperation};
use serde_json::{Map, Value, json};

use super::{config::Config, patch_paths, spec::ProfilePatch};
use crate::{manifests::limits::DEPTH, model::InputError};

/// Patches that copy a value into itself would otherwise double the config each time.
const MAX_VALUES: usize = 100_000;
/// Long text counts as several values.
const BYTES_PER_VALUE: usize = 256;

/// The config's JSON without its `profiles`, and with those at these indexes applied in turn.
pub fn apply(config: &Config, active: &[usize]) -> Result<Value, InputError> {
    let mut json = config.json.clone();
    let written_profiles = json.as_object_mut().and_then(|map| map.remove("profiles")).unwrap_or_default();
    for &index in active {
        overlay(&mut json, &written_profiles[index]);
        let profile = &config.spec.profiles[index];
        for (number, step) in profile.patches.iter().enumerate() {
            patch(&mut json, step).map_err(|cause| {
                let path = step.path.as_deref().unwrap_or_default();
                let message = format!("profile {} cannot patch {path:?}: {cause}", profile.name);
                config.error(&format!("profiles.{index}.patches.{number}"), message)
            })?;
        }
    }
    Ok(json)
}

/// Each key that a profile sets within a section replaces that key whole. The section's other keys stay.
fn overlay(config: &mut Value, profile: &Value) {
    let Value::Object(config) = config else { return };
    if !is_unset(&profile["verify"]) {
        config.insert("verify".to_owned(), profile["verify"].clone());
    }
    // Skaffold passes over this, though it can only mean that the profile builds nothing.
    if profile.get("build").is_some_and(Value::is_null)
        && let Some(Value::Object(build)) = config.get_mut("build")
    {
        build.insert("artifacts".to_owned(), json!([]));
    }
    for section in ["build", "manifests", "deploy", "resourceSelector"] {
        let Value::Object(changes) = &profile[section] else { continue };
        let mut keys = match config.remove(section) {
            Some(Value::Object(keys)) => keys,
            _ => Map::new(),
        };
        for (key, value) in changes.iter().filter(|(_, value)| !is_unset(value)) {
            let mut value = value.clone();
            if let Some(replaced) = keys.get(key).filter(|_| key == "kubectl") {
                keep_manifests(replaced, &mut value);
            }
            keys.insert(key.clone(), value);
        }
        config.insert(section.to_owned(), keys.into());
    }
}

/// Skaffold moves the old layout's list out of `kubectl` before it applies profiles, so the list outlives the block.
fn keep_manifests(replaced: &Value, kubectl: &mut Value) {
    let loses_the_list = replaced["manifests"].is_array() && is_unset(&kubectl["manifests"]);
    if loses_the_list && kubectl.is_object() {
        kubectl["manifests"] = replaced["manifests"].clone();
    }
}

fn is_unset(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Number(_) => value == 0,
        Value::Array(items) => items.is_empty(),
        Value::Bool(_) | Value::Object(_) => false,
    }
}

fn patch(config: &mut Value, step: &ProfilePatch) -> Result<(), String> {
    // The last comes first, so that removing an item does not move the others.
    let paths = patch_paths::expand(config, step.path.as_deref().unwrap_or_default())?;
    paths.iter().rev().try_for_each(|path| patch_at(config, step, step.path.as_ref().and(Some(path))))
}

fn patch_at(config: &mut Value, step: &ProfilePatch, path: Option<&String>) -> Result<(), String> {
    let op = if step.op.is_empty() { "replace" } else { &step.op };
    let operation = json!({"op": op, "path": path, "from": step.from, "value": step.value});
    let operation: PatchOperation = serde_json::from_value(operation).map_err(
        |_| "a patch needs a path that starts with /, and its op must be add, remove, replace, move, copy or test",
    )?;
    json_patch::patch(config, &[operation]).map_err(|error| match error.kind {
        PatchErrorKind::InvalidPointer if op == "replace" => "nothing is there to replace; use op: add".into(),
        kind => kind.to_string(),
    })?;
    if count(config, 0) > MAX_VALUES {
        return Err(format!("the config grows past the limit of {MAX_VALUES} values or {DEPTH} levels"));
    }
    Ok(())
}

fn count(value: &Value, depth: usize) -> usize {
    1 + match value {
        _ if depth > DEPTH => MAX_VALUES,
        Value::Array(items) => items.iter().map(|item| count(item, depth + 1)).sum(),
        Value::Object(map) => map.iter().map(|(key, item)| key.len() / BYTES_PER_VALUE + count(item, depth + 1)).sum(),
        Value::String(text) => text.len() / BYTES_PER_VALUE,
        _ => 0,
    }
}
