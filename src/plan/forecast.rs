//! Works out what server-side apply would make of an object, where a dry run cannot show that.
//!
//! A dry run sees the owners of fields as they are, not as a takeover leaves them, and admission may deny it.
//! No crate has the server's merge. Its schemas are not needed here: `managedFields` show how each list is keyed.

use serde_json::{Map, Value, json};

use super::{
    before::Before,
    change::{Change, Operation},
    defaults,
    takeover::{self, Spared},
};
use crate::model::fields;

/// The object as it will be: by the server's word if there is one, and otherwise as far as can be told here.
pub fn expected(change: &Change) -> Value {
    match (&change.after, &change.before) {
        (Some(after), _) => after.unpack(),
        (None, Some(before)) if change.operation == Operation::Keep => before.object.unpack(),
        (None, Some(before)) if change.operation != Operation::Create => {
            forecast(change, before, !change.id.is_custom())
        }
        (None, _) => change.manifest.unpack(),
    }
}

/// The object as the server has it after merging, and before it puts defaults back.
pub fn before_defaulting(change: &Change, before: &Before) -> Value {
    forecast(change, before, false)
}

fn forecast(change: &Change, before: &Before, keeps_defaults: bool) -> Value {
    let (mut live, written) = (before.object.unpack(), change.as_written());
    let owners_now = live["metadata"]["managedFields"].clone();
    if change.operation == Operation::Replace {
        // A Job is never taken over, but nothing of an earlier manifest outlives it.
        if let Some(owners) = takeover::new_owners(&change.id, &written, &live, Spared::default()) {
            live["metadata"]["managedFields"] = owners.into();
        }
    } else if let Some(preparation) = takeover::preparation(&change.id, &written, &live, before.spared) {
        preparation.apply_to(&mut live);
    }
    let (ours, theirs) = fields::partition(fields::entries(&live), fields::is_ours);
    let mut after =
        merge(&live, &change.manifest.unpack(), Spot { name: "", ours: &ours, theirs: &theirs, keeps_defaults });
    after["metadata"]["managedFields"] = owners_now;
    after
}

/// One place in an object.
#[derive(Clone, Copy)]
struct Spot<'a> {
    /// The name of the field, or of the list that the item is in.
    name: &'a str,
    /// The field sets there. Each is null if it has nothing there.
    ours: &'a Value,
    theirs: &'a Value,
    /// Whether a default stays, as opposed to being left for the server to put back.
    keeps_defaults: bool,
}

impl<'a> Spot<'a> {
    fn of_member(self, name: &'a str) -> Self {
        let step = format!("f:{name}");
        Self { name, ours: &self.ours[&step], theirs: &self.theirs[&step], ..self }
    }

    fn of_item(self, list: &Value, position: usize) -> Self {
        let within = |set: &'a Value| {
            let mut steps = set.as_object().into_iter().flatten();
            steps.find(|(step, _)| fields::position(list, step) == Some(position)).map_or(&Value::Null, |(_, set)| set)
        };
        Self { ours: within(self.ours), theirs: within(self.theirs), ..self }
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

fn merge(live: &Value, wanted: &Value, spot: Spot) -> Value {
    match (live, wanted) {
        (Value::Object(live), Value::Object(wanted)) if !spot.is_atomic() => merge_maps(live, wanted, spot),
        (Value::Array(_), Value::Array(_)) if spot.steps().next().is_some() => merge_lists(live, wanted, spot),
        _ if spot.keeps_defaults && defaults::without(spot.name, live) == defaults::without(spot.name, wanted) => {
            live.clone()
        }
        _ => wanted.clone(),
    }
}

fn merge_maps(live: &Map<String, Value>, wanted: &Map<String, Value>, spot: Spot) -> Value {
    let mut merged = Map::new();
    for (name, value) in live {
        let kept = match wanted.get(name).filter(|wanted| !wanted.is_null()) {
            Some(wanted) => Some(merge(value, wanted, spot.of_member(name))),
            None if spot.keeps_defaults && defaults::is_default(spot.name, name, value) => Some(value.clone()),
            None => what_stays(value, spot.of_member(name)),
        };
        merged.extend(kept.map(|kept| (name.clone(), kept)));
    }
    let added = wanted.iter().filter(|(name, value)| !live.contains_key(*name) && !value.is_null());
    merged.extend(added.map(|(name, value)| (name.clone(), value.clone())));
    merged.into()
}

/// The manifest's items come in its order, and any other that stays comes after the one that it followed.
fn merge_lists(live: &Value, wanted: &Value, spot: Spot) -> Value {
    let counterparts: Vec<_> =
        spot.steps().filter_map(|step| fields::position(live, step).zip(fields::position(wanted, step))).collect();
    // Each group is one of the manifest's items and those that follow it. The first has those that follow none.
    let mut groups: Vec<Vec<Value>> = vec![Vec::new()];
    groups.extend(wanted.as_array().into_iter().flatten().map(|item| vec![item.clone()]));
    let mut current = 0;
    for (position, item) in live.as_array().into_iter().flatten().enumerate() {
        let spot = spot.of_item(live, position);
        if let Some((_, in_wanted)) = counterparts.iter().find(|(in_live, _)| *in_live == position) {
            current = in_wanted + 1;
            groups[current][0] = merge(item, &wanted[in_wanted], spot);
        } else if spot.ours.is_null() || owns_itself(spot.theirs) {
            groups[current].extend(what_stays(item, spot));
        }
    }
    groups.concat().into()
}

/// As opposed to owning only some parts. To own a part of a list's item does not keep that item.
fn owns_itself(set: &Value) -> bool {
    set.as_object().is_some_and(|steps| steps.is_empty() || steps.contains_key("."))
}

/// What is left of a value that the manifest lacks.
fn what_stays(value: &Value, spot: Spot) -> Option<Value> {
    match value {
        _ if spot.ours.is_null() => Some(value.clone()),
        _ if spot.theirs.is_null() => None,
        _ if spot.is_atomic() => Some(value.clone()),
        Value::Array(_) => Some(merge_lists(value, &json!([]), spot)),
        Value::Object(map) => Some(merge_maps(map, &Map::new(), spot)),
        _ => Some(value.clone()),
    }
}
