//! Gives each name in a container's `env` one entry, as server-side apply demands.
//!
//! The kubelet reads the list from the top, expands each `$(NAME)` from the entries above it, and lets the last
//! entry of a name win. The container must get the same values from the shorter list.

use std::{
    collections::{BTreeSet, HashMap},
    hash::{DefaultHasher, Hash, Hasher},
    sync::LazyLock,
};

use regex::Regex;
use serde_json::Value;

use crate::model::text;

/// `$$` is an escaped dollar.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\$|\$\(([^)]*)\)").expect("the pattern is valid"));

/// Stands for a variable's value, which only the node knows. Equal fingerprints mean equal values.
type Fingerprint = u64;

/// An entry uses a value of `name` that a later entry replaces, so neither entry of that name can go.
#[derive(Debug, PartialEq)]
pub struct BothNeeded {
    pub name: String,
    pub used_by: String,
}

/// Returns the names that were repeated.
pub fn drop_repeats(env: &mut Vec<Value>) -> Result<BTreeSet<String>, BothNeeded> {
    // Each map gives the variables' values: after the whole list, after the entries so far, and after the kept ones.
    let mut in_the_end = HashMap::new();
    env.iter().for_each(|entry| define(entry, &mut in_the_end));

    let (mut so_far, mut kept_so_far) = (HashMap::new(), HashMap::new());
    let (mut kept, mut repeated) = (Vec::new(), BTreeSet::new());
    for entry in env.iter() {
        let name = text(entry, "/name");
        let lost = references(entry).find(|other| so_far.get(other) != kept_so_far.get(other));
        define(entry, &mut so_far);
        // If several entries give the final value, keeping the first serves the most references.
        let first_with_final_value = so_far[name] == in_the_end[name] && !kept_so_far.contains_key(name);
        // The server has its own words for an entry without a name.
        if !first_with_final_value && !name.is_empty() {
            repeated.insert(name.to_owned());
            continue;
        }
        if let Some(lost) = lost {
            return Err(BothNeeded { name: lost.into(), used_by: name.into() });
        }
        define(entry, &mut kept_so_far);
        kept.push(entry.clone());
    }
    *env = kept;
    Ok(repeated)
}

/// For an optional key that is missing, the kubelet would have kept the entry before.
pub fn may_be_unset(env: &[Value], name: &str) -> bool {
    let sources = env.iter().filter(|entry| entry["name"] == name).filter_map(|entry| entry["valueFrom"].as_object());
    sources.flatten().any(|(_, source)| source["optional"] == true)
}

fn define<'a>(entry: &'a Value, variables: &mut HashMap<&'a str, Fingerprint>) {
    let mut hasher = DefaultHasher::new();
    entry.hash(&mut hasher);
    references(entry).for_each(|name| variables.get(name).hash(&mut hasher));
    variables.insert(text(entry, "/name"), hasher.finish());
}

fn references(entry: &Value) -> impl Iterator<Item = &str> {
    REFERENCE.captures_iter(text(entry, "/value")).filter_map(|found| Some(found.get(1)?.as_str()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn without_repeats(list: &str) -> Result<String, BothNeeded> {
        let pairs = list.split(' ').filter_map(|pair| pair.split_once('='));
        let mut env = pairs.map(|(name, value)| json!({"name": name, "value": value})).collect();
        drop_repeats(&mut env)?;
        let pairs: Vec<_> =
            env.iter().map(|entry| format!("{}={}", text(entry, "/name"), text(entry, "/value"))).collect();
        Ok(pairs.join(" "))
    }

    #[test]
    fn the_last_value_wins() {
        for (list, shorter) in [
            ("A=1 B=2 A=3", "B=2 A=3"),
            ("A=1 A=2 B=$(A)", "A=2 B=$(A)"),
            ("B=$(A) A=1 A=2", "B=$(A) A=2"),
            ("A=1 B=$$(A) A=2", "B=$$(A) A=2"),
            ("A=1 B=$(A) A=1", "A=1 B=$(A)"),
            ("A=1 B=$(A) A=2 B=3", "A=2 B=3"),
            ("A=1 B=$(A) A=2 B=$(A)", "A=2 B=$(A)"),
        ] {
            assert_eq!(without_repeats(list).as_deref(), Ok(shorter), "{list}");
        }
    }

    #[test]
    fn an_earlier_value_that_is_used_cannot_go() {
        for (list, used_by) in [("A=1 B=$(A) A=2", "B"), ("A=1 A=$(A):2", "A"), ("A=1 A=2 B=$(A) A=1", "B")] {
            assert_eq!(without_repeats(list), Err(BothNeeded { name: "A".into(), used_by: used_by.into() }), "{list}");
        }
    }
}
