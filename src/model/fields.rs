//! Reads `metadata.managedFields`: which client set which field.
//!
//! Each entry there has a field set, which is a tree of steps: `f:spec` is a map's member, `k:{"name":"app"}` a list's
//! item with that key, `v:"a"` a list's item with that value, and `.` the map or item itself.

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use crate::model::json::{items, text};

/// The field manager that rollcheck applies as.
pub const MANAGER: &str = "rollcheck";

pub fn entries(object: &Value) -> &[Value] {
    items(object, "/metadata/managedFields")
}

pub fn is_ours(entry: &Value) -> bool {
    entry["manager"] == MANAGER && entry["operation"] == "Apply"
}

/// Whether it is of a write to the object itself, as opposed to its status or its scale.
pub fn is_direct(entry: &Value) -> bool {
    entry["subresource"].is_null()
}

/// Whether another client wrote it, and directly.
pub fn is_anothers(entry: &Value) -> bool {
    !text(entry, "/manager").starts_with(MANAGER) && is_direct(entry)
}

/// The set of fields that rollcheck applied.
pub fn ours(object: &Value) -> Option<&Value> {
    entries(object).iter().find(|entry| is_ours(entry)).map(|entry| &entry["fieldsV1"])
}

/// When an apply of rollcheck's last changed the object, by the API server's own clock.
pub fn applied_at(object: &Value) -> Option<Timestamp> {
    entries(object).iter().find(|entry| is_ours(entry))?["time"].as_str()?.parse().ok()
}

/// Calls `visit` with the path of each leaf of a field set, and with its value in `object` if it has one.
pub fn walk<'a>(set: &'a Value, object: &'a Value, visit: &mut impl FnMut(&[&str], Option<&Value>)) {
    descend(set, Some(object), &mut Vec::new(), visit);
}

fn descend<'a>(
    set: &'a Value,
    value: Option<&'a Value>,
    path: &mut Vec<&'a str>,
    visit: &mut impl FnMut(&[&str], Option<&Value>),
) {
    match set.as_object().filter(|members| !members.is_empty()) {
        None => visit(path, value),
        Some(members) => {
            for (step, inner) in members.iter().filter(|(step, _)| *step != ".") {
                path.push(step);
                descend(inner, value.and_then(|value| follow(value, step)), path, visit);
                path.pop();
            }
        }
    }
}

/// The value one step of a field set further down.
pub fn follow<'a>(value: &'a Value, step: &str) -> Option<&'a Value> {
    match step.strip_prefix("f:") {
        Some(name) => value.get(name),
        None => value.get(position(value, step)?),
    }
}

/// Where in a list the item is that a step stands for.
pub fn position(list: &Value, step: &str) -> Option<usize> {
    let mut items = list.as_array()?.iter();
    match step.split_once(':')? {
        ("k", key) => {
            let key: Map<String, Value> = serde_json::from_str(key).ok()?;
            // A manifest may leave out a port's protocol, which is part of its key.
            let has = |item: &Value, name: &str, part: &Value| item.get(name).map_or(part == "TCP", |own| own == part);
            items.position(|item| key.iter().all(|(name, part)| has(item, name, part)))
        }
        ("v", member) => {
            let member: Value = serde_json::from_str(member).ok()?;
            items.position(|item| *item == member)
        }
        _ => None,
    }
}

/// The value at a path that `walk` has given.
pub fn at<'a>(object: &'a Value, path: &[&str]) -> Option<&'a Value> {
    path.iter().try_fold(object, |value, step| follow(value, step))
}

/// Whether a field set has this path.
pub fn has(set: &Value, path: &[&str]) -> bool {
    path.iter().try_fold(set, |set, step| set.get(step)).is_some()
}

/// Removes the member of a map, or the item of a list, that the path leads to.
pub fn remove(object: &mut Value, path: &[&str]) -> Option<Value> {
    let (last, steps) = path.split_last()?;
    let parent = steps.iter().try_fold(object, |value, step| match step.strip_prefix("f:") {
        Some(name) => value.get_mut(name),
        None => position(value, step).and_then(|index| value.get_mut(index)),
    })?;
    match last.strip_prefix("f:") {
        Some(name) => parent.as_object_mut()?.remove(name),
        None => position(parent, last).and_then(|index| Some(parent.as_array_mut()?.remove(index))),
    }
}

/// Such as `webhooks[name="guard"].clientConfig`, as the server writes it.
pub fn show(path: &[&str]) -> String {
    let show_step = |step: &&str| match step.split_once(':') {
        Some(("f", name)) => format!(".{name}"),
        Some((_, key)) => {
            format!("[{}]", key.trim_start_matches("{\"").trim_end_matches('}').replace("\":", "=").replace(",\"", ","))
        }
        None => String::new(),
    };
    path.iter().map(show_step).collect::<String>().trim_start_matches('.').into()
}

/// The fields of the entries that pass the test as one set, and those of the others as another.
pub fn partition<'a>(entries: impl IntoIterator<Item = &'a Value>, test: fn(&Value) -> bool) -> (Value, Value) {
    let (mut passed, mut others) = (json!({}), json!({}));
    for entry in entries {
        union(if test(entry) { &mut passed } else { &mut others }, &entry["fieldsV1"]);
    }
    (passed, others)
}

/// Adds the fields of one set to another.
pub fn union(set: &mut Value, other: &Value) {
    if let (Some(set), Some(other)) = (set.as_object_mut(), other.as_object()) {
        for (step, inner) in other {
            union(set.entry(step).or_insert_with(|| Value::Object(Map::new())), inner);
        }
    }
}
