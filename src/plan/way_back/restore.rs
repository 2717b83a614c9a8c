//! Makes the manifest that puts an object back as it was before a run.
//!
//! It has the earlier value of each field that the manifests set, before the run or in it. Applying it therefore also
//! removes the fields that the run added, and says nothing about those that others own.

use serde_json::{Map, Value, json};

use crate::{
    model::{ObjectId, fields},
    plan::takeover::{self, Spared},
};

const RESTORED_METADATA: [&str; 4] = ["labels", "annotations", "finalizers", "ownerReferences"];

/// `applied` is the run's manifest, and `live` the object as the run and others have left it.
pub fn manifest(id: &ObjectId, before: &Value, applied: &Value, live: &Value, spared: Spared) -> Value {
    // What kubectl had applied counts as the manifests', as it does in a deploy.
    let owners_before = takeover::new_owners(id, applied, before, spared);
    let (mut ours, theirs_before) = field_sets(owners_before.as_deref().unwrap_or(fields::entries(before)));
    let (ours_now, theirs_now) = field_sets(fields::entries(live));
    fields::union(&mut ours, &ours_now);
    let owners = Owners { ours: &ours, ours_now: &ours_now, theirs_before: &theirs_before, theirs_now: &theirs_now };

    let mut restorable = before.clone();
    restorable.as_object_mut().map(|object| object.remove("status"));
    if let Some(metadata) = restorable["metadata"].as_object_mut() {
        metadata.retain(|key, _| RESTORED_METADATA.contains(&key.as_str()));
    }
    let mut manifest = earlier(&restorable, Some(live), owners).unwrap_or_else(|| json!({}));
    (manifest["apiVersion"], manifest["kind"]) = (id.api_version.clone().into(), id.kind.clone().into());
    manifest["metadata"]["name"] = id.name.clone().into();
    if let Some(namespace) = &id.namespace {
        manifest["metadata"]["namespace"] = namespace.clone().into();
    }
    manifest
}

/// rollcheck's, and everyone else's.
fn field_sets(entries: &[Value]) -> (Value, Value) {
    fields::partition(entries, |entry| entry["manager"] == fields::MANAGER)
}

/// The field sets at one place in the object. Each is null if it has nothing there.
#[derive(Clone, Copy)]
struct Owners<'a> {
    /// Before the run or after it.
    ours: &'a Value,
    ours_now: &'a Value,
    theirs_before: &'a Value,
    theirs_now: &'a Value,
}

impl<'a> Owners<'a> {
    fn at(self, step: &str) -> Self {
        Self {
            ours: &self.ours[step],
            ours_now: &self.ours_now[step],
            theirs_before: &self.theirs_before[step],
            theirs_now: &self.theirs_now[step],
        }
    }

    /// The steps to the parts that someone owns by themselves. A value without any is owned as a whole.
    fn steps(self) -> impl Iterator<Item = &'a String> {
        let sets = [self.ours, self.theirs_before, self.theirs_now].into_iter().filter_map(Value::as_object);
        sets.flat_map(Map::keys).filter(|step| *step != ".")
    }
}

/// The part of an earlier value that belongs into the manifest.
fn earlier(before: &Value, live: Option<&Value>, owners: Owners) -> Option<Value> {
    let Some(live) = live else {
        // What nobody owned was the server's, such as a node port, and has gone as an effect of the run.
        let was_removed_by_run = !owners.ours.is_null() || owners.theirs_before.is_null();
        return was_removed_by_run.then(|| before.clone());
    };
    if owners.ours.is_null() {
        return None;
    }
    let is_only_theirs = owners.ours_now.is_null() && !owners.theirs_now.is_null();
    match before {
        _ if owners.steps().next().is_none() => (!is_only_theirs).then(|| before.clone()),
        Value::Object(members) => {
            let member = |(name, value): (&String, &Value)| {
                Some((name.clone(), earlier(value, live.get(name), owners.at(&format!("f:{name}")))?))
            };
            let members: Map<_, _> = members.iter().filter_map(member).collect();
            (!members.is_empty() || *before == json!({})).then(|| members.into())
        }
        Value::Array(items) => {
            let items: Vec<_> =
                (0..items.len()).filter_map(|index| earlier_item(before, index, live, owners)).collect();
            (!items.is_empty() || *before == json!([])).then(|| items.into())
        }
        _ => Some(before.clone()),
    }
}

fn earlier_item(list: &Value, index: usize, live: &Value, owners: Owners) -> Option<Value> {
    let step = owners.steps().find(|step| fields::position(list, step) == Some(index))?;
    let mut item = earlier(&list[index], fields::follow(live, step), owners.at(step))?;
    // Whoever owns the fields of its key, an item cannot be applied without them.
    let key: Option<Map<String, Value>> = step.strip_prefix("k:").and_then(|key| serde_json::from_str(key).ok());
    for name in key.iter().flat_map(Map::keys).filter(|name| !list[index][name].is_null()) {
        item[name] = list[index][name].clone();
    }
    Some(item)
}
