//! Works out what server-side apply would make of an object, where a dry run cannot show that.
//!
//! A dry run sees the owners of fields as they are, not as a takeover leaves them, and admission may deny it.
//! No crate has the server's merge. Its schemas are not needed here: `managedFields` show how each list is keyed.

use serde_json::{Map, Value, json};

use super::{
    change::{Before, Change, Operation},
    takeover,
};
use crate::model::fields;

/// The object after the change, though without any default that the server would add or put back.
pub fn forecast(change: &Change, before: &Before, operation: Operation) -> Value {
    let (mut live, written) = (before.object.unpack(), change.as_written());
    if operation == Operation::Replace {
        // A Job is never taken over, but nothing of an earlier manifest outlives it.
        if let Some(owners) = takeover::new_owners(&change.id, &written, &live, false) {
            live["metadata"]["managedFields"] = owners.into();
        }
    } else if let Some(preparation) = takeover::preparation(&change.id, &written, &live, before.autoscaled) {
        preparation.apply_to(&mut live);
    }
    let (mut ours, mut theirs) = (json!({}), json!({}));
    for entry in fields::entries(&live) {
        fields::union(if fields::is_ours(entry) { &mut ours } else { &mut theirs }, &entry["fieldsV1"]);
    }
    let mut after = merge(&live, &change.manifest.unpack(), Owners { ours: &ours, theirs: &theirs });
    after["metadata"]["managedFields"] = before.object.unpack()["metadata"]["managedFields"].take();
    after
}

/// The field sets at one place in an object. Each is null if it has nothing there.
#[derive(Clone, Copy)]
struct Owners<'a> {
    ours: &'a Value,
    theirs: &'a Value,
}

impl<'a> Owners<'a> {
    fn of_member(self, name: &str) -> Self {
        let step = format!("f:{name}");
        Self { ours: &self.ours[&step], theirs: &self.theirs[&step] }
    }

    fn of_item(self, list: &Value, position: usize) -> Self {
        let within = |set: &'a Value| {
            let mut steps = set.as_object().into_iter().flatten();
            steps.find(|(step, _)| fields::position(list, step) == Some(position)).map_or(&Value::Null, |(_, set)| set)
        };
        Self { ours: within(self.ours), theirs: within(self.theirs) }
    }

    /// The steps to parts that someone owns by themselves.
    fn steps(self) -> impl Iterator<Item = &'a String> {
        [self.ours, self.theirs]
            .into_iter()
            .filter_map(Value::as_object)
            .flat_map(Map::keys)
            .filter(|step| *step != ".")
    }

    /// Whether the server treats the value as one, as it does a selector or a list of arguments.
    fn is_atomic(self) -> bool {
        let is_owned = !self.ours.is_null() || !self.theirs.is_null();
        is_owned && self.steps().next().is_none()
    }
}

fn merge(live: &Value, wanted: &Value, owners: Owners) -> Value {
    match (live, wanted) {
        (Value::Object(live), Value::Object(wanted)) if !owners.is_atomic() => merge_maps(live, wanted, owners),
        (Value::Array(_), Value::Array(_)) if owners.steps().next().is_some() => merge_lists(live, wanted, owners),
        _ => wanted.clone(),
    }
}

fn merge_maps(live: &Map<String, Value>, wanted: &Map<String, Value>, owners: Owners) -> Value {
    let mut merged = Map::new();
    for (name, value) in live {
        let kept = match wanted.get(name).filter(|wanted| !wanted.is_null()) {
            Some(wanted) => Some(merge(value, wanted, owners.of_member(name))),
            None => what_stays(value, owners.of_member(name)),
        };
        merged.extend(kept.map(|kept| (name.clone(), kept)));
    }
    let added = wanted.iter().filter(|(name, value)| !live.contains_key(*name) && !value.is_null());
    merged.extend(added.map(|(name, value)| (name.clone(), value.clone())));
    merged.into()
}

/// The manifest's items come in its order, and any other that stays comes after the one that it followed.
fn merge_lists(live: &Value, wanted: &Value, owners: Owners) -> Value {
    let counterparts: Vec<_> =
        owners.steps().filter_map(|step| fields::position(live, step).zip(fields::position(wanted, step))).collect();
    let mut merged: Vec<Vec<Value>> = vec![Vec::new()];
    merged.extend(wanted.as_array().into_iter().flatten().map(|item| vec![item.clone()]));
    let mut group = 0;
    for (position, item) in live.as_array().into_iter().flatten().enumerate() {
        let owners = owners.of_item(live, position);
        if let Some((_, in_wanted)) = counterparts.iter().find(|(in_live, _)| *in_live == position) {
            group = in_wanted + 1;
            merged[group][0] = merge(item, &wanted[in_wanted], owners);
        } else if owners.ours.is_null() || owns_itself(owners.theirs) {
            merged[group].extend(what_stays(item, owners));
        }
    }
    merged.concat().into()
}

/// As opposed to owning only some parts. To own a part of a list's item does not keep that item.
fn owns_itself(set: &Value) -> bool {
    set.as_object().is_some_and(|steps| steps.is_empty() || steps.contains_key("."))
}

/// What is left of a value that the manifest lacks.
fn what_stays(value: &Value, owners: Owners) -> Option<Value> {
    match value {
        _ if owners.ours.is_null() => Some(value.clone()),
        _ if owners.theirs.is_null() => None,
        _ if owners.is_atomic() => Some(value.clone()),
        Value::Array(_) => Some(merge_lists(value, &json!([]), owners)),
        Value::Object(map) => Some(merge_maps(map, &Map::new(), owners)),
        _ => Some(value.clone()),
    }
}
