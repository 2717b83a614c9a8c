//! Decides which profiles are active and applies them to a config.

use json_patch::PatchOperation;
use regex::Regex;
use serde_json::{Map, Value, json};

use super::{
    config::Config,
    schema::{flag, list, text},
    variables::Variables,
};
use crate::{
    manifests::{Sources, limits::DEPTH, reader::Reader},
    model::{Concern, Finding, InputError},
};

/// Patches that copy a value into itself would otherwise double the config each time.
const MAX_VALUES: usize = 100_000;

/// Applies the profiles that activate themselves, then the `named` ones that the config has, and returns
/// their names. `-name` turns one off.
pub fn apply(
    reader: &mut Reader,
    config: &mut Config,
    named: &[String],
    sources: &Sources,
    variables: &Variables,
) -> Result<Vec<String>, InputError> {
    let Some(Value::Array(profiles)) = config.value.as_object_mut().and_then(|map| map.remove("profiles")) else {
        return Ok(Vec::new());
    };
    let mut active = Vec::new();
    for (index, profile) in profiles.iter().enumerate() {
        let activates = activates_itself(profile, sources, variables);
        if activates.map_err(|message| config.error(&format!("profiles.{index}.activation"), message))? {
            active.push(index);
        }
    }
    let by_itself = active.clone();
    for name in named {
        let index = profiles.iter().position(|profile| text(&profile["name"]) == name.trim_start_matches('-'));
        match index {
            Some(index) if name.starts_with('-') => active.retain(|other| *other != index),
            Some(index) if !active.contains(&index) => active.push(index),
            _ => {}
        }
    }
    for &index in &active {
        overlay(&mut config.value, &profiles[index]);
        for (number, step) in list(&profiles[index]["patches"]).iter().enumerate() {
            patch(&mut config.value, step).map_err(|cause| {
                let (name, path) = (text(&profiles[index]["name"]), text(&step["path"]));
                let message = format!("profile {name} cannot patch {path:?}: {cause}");
                config.error(&format!("profiles.{index}.patches.{number}"), message)
            })?;
        }
        config.applied_profiles.push(index);
    }
    let (current, target) =
        (sources.kube_context.as_deref().unwrap_or_default(), text(config.get("deploy.kubeContext")));
    for profile in by_itself.iter().filter(|index| active.contains(index)).map(|index| &profiles[*index]) {
        let is_by_context = list(&profile["activation"]).iter().any(|condition| !condition["kubeContext"].is_null());
        if is_by_context && !target.is_empty() && target != current {
            let name = text(&profile["name"]);
            let message = format!(
                "profile {name} was activated for the context {current}, but without --context this deploys to {target}"
            );
            let next_step = "name the context that is meant with --context, or correct deploy.kubeContext";
            reader.doubts.add(
                Finding::doubt(Concern::OtherContext, message, next_step).at(&config.locate("deploy.kubeContext")),
            );
        }
    }
    Ok(active.iter().map(|index| text(&profiles[*index]["name"])).collect())
}

fn activates_itself(profile: &Value, sources: &Sources, variables: &Variables) -> Result<bool, String> {
    let is_met = |condition: &Value| {
        let variable_matches = match text(&condition["env"]).as_str() {
            "" => true,
            setting => {
                let (name, pattern) = setting.split_once('=').ok_or("an activation's env must be NAME=PATTERN")?;
                let value = variables.get(name)?.unwrap_or_default();
                if pattern.is_empty() { value.is_empty() } else { matches(pattern, &value) }
            }
        };
        Ok(variable_matches
            && matches(&text(&condition["command"]), sources.command)
            && matches(&text(&condition["kubeContext"]), sources.kube_context.as_deref().unwrap_or_default()))
    };
    let met = list(&profile["activation"]).iter().map(is_met).collect::<Result<Vec<bool>, String>>()?;
    let needs_all = flag(&profile["requiresAllActivations"]) == Some(true);
    Ok(met.contains(&true) && !(needs_all && met.contains(&false)))
}

/// The same text or an unanchored regular expression, negated by a leading `!`.
fn matches(pattern: &str, value: &str) -> bool {
    let (wanted, pattern) = pattern.strip_prefix('!').map_or((true, pattern), |pattern| (false, pattern));
    wanted == (pattern.is_empty() || pattern == value || Regex::new(pattern).is_ok_and(|regex| regex.is_match(value)))
}

/// Each key that a profile sets within a section replaces that key whole. The section's other keys stay.
fn overlay(config: &mut Value, profile: &Value) {
    let Value::Object(config) = config else { return };
    for section in ["build", "manifests", "deploy", "resourceSelector"] {
        let Value::Object(changes) = &profile[section] else { continue };
        let mut keys = match config.remove(section) {
            Some(Value::Object(keys)) => keys,
            _ => Map::new(),
        };
        for (key, value) in changes.iter().filter(|(_, value)| !is_unset(value)) {
            let replaced = keys.insert(key.clone(), value.clone()).unwrap_or_default();
            // Skaffold moves the old layout's list out of `kubectl` before it applies profiles.
            if let Some(Value::Object(kubectl)) = keys.get_mut(key).filter(|_| key == "kubectl")
                && is_unset(&value["manifests"])
                && replaced["manifests"].is_array()
            {
                kubectl.insert("manifests".to_owned(), replaced["manifests"].clone());
            }
        }
        config.insert(section.to_owned(), keys.into());
    }
}

fn is_unset(value: &Value) -> bool {
    value.is_null() || value == "" || value == 0 || value.as_array().is_some_and(Vec::is_empty)
}

fn patch(config: &mut Value, step: &Value) -> Result<(), String> {
    let op = Some(text(&step["op"])).filter(|op| !op.is_empty()).unwrap_or_else(|| "replace".to_owned());
    let operation = json!({"op": op, "path": step["path"], "from": step["from"], "value": step["value"]});
    let operation: PatchOperation = serde_json::from_value(operation).map_err(
        |_| "a patch needs a path that starts with /, and its op must be add, remove, replace, move, copy or test",
    )?;
    json_patch::patch(config, &[operation]).map_err(|error| match error.kind {
        json_patch::PatchErrorKind::InvalidPointer if op == "replace" => {
            "nothing is there to replace; use op: add".into()
        }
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
        Value::Object(map) => map.iter().map(|(key, item)| key.len() / 256 + count(item, depth + 1)).sum(),
        Value::String(text) => text.len() / 256,
        _ => 0,
    }
}
