//! Does what server-side apply cannot do by itself: makes a field that has left the manifest leave the object.
//!
//! The server removes a field only if the applier owned it and nobody else does, so ownership is rewritten first.

use serde_json::{Map, Value, json};

use crate::model::{
    Kind, ObjectId, Pods, RESTARTED_AT,
    fields::{self, MANAGER},
    text,
};

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The field that holds a workload's strategy, and the type of strategy that forbids `rollingUpdate`.
const NOT_ROLLING: [(&str, &str); 2] = [("strategy", "Recreate"), ("updateStrategy", "OnDelete")];
/// The field sets of maps in which others keep keys of their own.
const SHARED_MAPS: [&str; 3] = ["/f:metadata/f:annotations", "/f:metadata/f:labels", TEMPLATE_ANNOTATIONS];
const TEMPLATE_ANNOTATIONS: &str = "/f:spec/f:template/f:metadata/f:annotations";

/// What a takeover leaves to others.
#[derive(Clone, Copy, Default)]
pub struct Spared {
    /// The replica count, to an autoscaler.
    pub count: bool,
    /// All that kubectl has applied or edited, even where the manifest does not have it.
    pub edits: bool,
    /// What only Helm or `kubectl create` set is spared too, unless this is set.
    pub adopts: bool,
}

/// What has to be done to a live object before a manifest is applied to it.
#[derive(Debug)]
pub struct Preparation {
    /// New `managedFields`, unless they are right as they are.
    owners: Option<Vec<Value>>,
    /// A strategy's field, and the type that it is set to outright.
    strategy: Option<(&'static str, &'static str)>,
}

/// Nothing if the manifest can be applied as things are.
pub fn preparation(id: &ObjectId, manifest: &Value, live: &Value, spared: Spared) -> Option<Preparation> {
    // A Job's or a Pod's spec cannot change, so Skaffold's labels in it have to stay where they are.
    if id.known_kind().facts().pods == Pods::Once {
        return None;
    }
    let owners = new_owners(id, manifest, live, spared);
    let strategy = NOT_ROLLING.into_iter().find(|switch| !id.is_custom() && is_blocked(*switch, manifest, live));
    (owners.is_some() || strategy.is_some()).then_some(Preparation { owners, strategy })
}

impl Preparation {
    /// As a JSON Patch, which the server answers with a 409 if the object has changed since it was read.
    pub fn patch(&self, live: &Value) -> Value {
        let replace = |path: &str, value: Value| json!({"op": "replace", "path": path, "value": value});
        let mut steps = vec![replace("/metadata/resourceVersion", live["metadata"]["resourceVersion"].clone())];
        if let Some(owners) = &self.owners {
            steps.push(replace("/metadata/managedFields", json!(owners)));
        }
        if let Some((field, kind)) = self.strategy {
            steps.push(replace(&format!("/spec/{field}"), json!({"type": kind})));
        }
        steps.into()
    }

    /// Does to a copy of the object what the patch would do.
    pub fn apply_to(self, live: &mut Value) {
        if let Some(owners) = self.owners {
            live["metadata"]["managedFields"] = owners.into();
        }
        if let Some((field, kind)) = self.strategy {
            live["spec"][field] = json!({"type": kind});
        }
    }
}

/// The server defaulted `rollingUpdate`, so nobody can remove it by leaving it out, and it forbids the new type.
fn is_blocked((field, kind): (&str, &str), manifest: &Value, live: &Value) -> bool {
    let (wanted, current) = (&manifest["spec"][field], &live["spec"][field]);
    let switches = wanted["type"] == kind && current["type"] != kind;
    let leaves_rolling_update = wanted["rollingUpdate"].is_null() && current.get("rollingUpdate").is_some();
    switches && leaves_rolling_update
}

/// The object's `managedFields` with rollcheck owning all that came from earlier manifests. Nothing if it does already.
pub fn new_owners(id: &ObjectId, manifest: &Value, live: &Value, spared: Spared) -> Option<Vec<Value>> {
    let is_taken = |entry: &Value| {
        let is_spared = spared.edits && entry["manager"] != MANAGER;
        let is_adopted = spared.adopts && is_creator(entry);
        is_adopted || is_inherited(entry, live) && !is_spared
    };
    let (inherited, mut others): (Vec<_>, Vec<_>) = fields::entries(live).iter().cloned().partition(is_taken);
    let mut ours = merge_into_ours(&inherited)?;

    let owned = &mut ours["fieldsV1"];
    if id.is(Kind::Secret) {
        own_data_for_string_data(owned);
    }
    let took_from_others = !spared.edits && take_what_was_edited(owned, &mut others, &last_applied(live), manifest);
    own_deprecated_account(owned, id, manifest);
    release_restart_mark(owned, manifest);
    if spared.count {
        // Letting go of the count keeps it from being reset when it is left out.
        release(owned, "/f:spec", "f:replicas");
    }

    let is_as_before = inherited.len() == 1 && fields::ours(live) == Some(owned) && !took_from_others;
    if is_as_before {
        return None;
    }
    // Owning a map itself would delete it, with other managers' keys in it, when the manifest has none.
    SHARED_MAPS.iter().for_each(|map| own_only_keys(owned, map));
    others.push(ours);
    Some(others)
}

/// Whether all of an entry's fields came from an earlier version of the manifests.
fn is_inherited(entry: &Value, live: &Value) -> bool {
    if !fields::is_direct(entry) {
        return false;
    }
    match text(entry, "/manager") {
        // Once rollcheck has an object, `apply --server-side` is how others add to it. An update is `rollout undo`.
        "kubectl" => fields::ours(live).is_none() || entry["operation"] == "Update",
        // rollcheck's own update is a preparation.
        "kubectl-client-side-apply" | MANAGER => true,
        // Only with `--save-config` was it meant to be applied to later.
        "kubectl-create" => {
            fields::has(&entry["fieldsV1"], &["f:metadata", "f:annotations", &format!("f:{LAST_APPLIED}")])
        }
        _ => false,
    }
}

/// Whether Helm or `kubectl create` wrote it.
pub fn is_creator(entry: &Value) -> bool {
    is_creating_manager(text(entry, "/manager")) && fields::is_direct(entry)
}

/// Helm goes by the name of its binary.
pub fn is_creating_manager(manager: &str) -> bool {
    ["helm", "helm3", "helm4", "helm.exe", "kubectl-create"].contains(&manager)
}

/// One entry of rollcheck's that has the fields of all of these.
fn merge_into_ours(entries: &[Value]) -> Option<Value> {
    let mut ours = entries.iter().find(|entry| fields::is_ours(entry)).or(entries.last())?.clone();
    ours["manager"] = MANAGER.into();
    ours["operation"] = "Apply".into();
    entries.iter().for_each(|entry| fields::union(&mut ours["fieldsV1"], &entry["fieldsV1"]));
    Some(ours)
}

/// The keys of a Secret's `stringData` live in its `data`.
fn own_data_for_string_data(owned: &mut Value) {
    if let Some(keys) = owned.as_object_mut().and_then(|owned| owned.remove("f:stringData")) {
        fields::union(owned, &json!({"f:data": keys}));
    }
}

/// `kubectl apply` removes what it once applied even if `kubectl set` or `edit` has touched it since, and so does
/// rollcheck. Says whether there was such a field.
fn take_what_was_edited(owned: &mut Value, others: &mut [Value], last_applied: &Value, manifest: &Value) -> bool {
    let is_by_hand = |entry: &&mut Value| text(entry, "/manager").starts_with("kubectl") && fields::is_direct(entry);
    let mut taken = json!({});
    for entry in others.iter_mut().filter(is_by_hand) {
        fields::union(&mut taken, &take_dropped(&mut entry["fieldsV1"], owned, last_applied, manifest));
    }
    fields::union(owned, &taken);
    taken != json!({})
}

/// Takes out of a field set, and returns, what was `owned` or `last_applied` and is no longer in the manifest.
fn take_dropped(set: &mut Value, owned: &Value, last_applied: &Value, manifest: &Value) -> Value {
    let Some(members) = set.as_object_mut() else { return json!({}) };
    let mut taken = Map::new();
    for (step, mut inner) in std::mem::take(members) {
        let last_applied = fields::follow(last_applied, &step).unwrap_or(&Value::Null);
        let manifest = fields::follow(manifest, &step).unwrap_or(&Value::Null);
        let came_from_manifests = step != "." && (owned.get(&step).is_some() || !last_applied.is_null());
        // Others keep their own keys in these, so only single keys are taken from them.
        let is_shared = matches!(&*step, "f:metadata" | "f:labels" | "f:annotations" | "f:data");
        if !came_from_manifests {
            members.insert(step, inner);
        } else if manifest.is_null() && !is_shared {
            taken.insert(step, inner);
        } else {
            let below = take_dropped(&mut inner, &owned[&step], last_applied, manifest);
            let took_some = below != json!({});
            // A set that was emptied would say that the field itself is owned.
            if !took_some || inner != json!({}) {
                members.insert(step.clone(), inner);
            }
            taken.extend(took_some.then_some((step, below)));
        }
    }
    taken.into()
}

/// The server copies `serviceAccountName` to its deprecated twin, and back if only the twin is left.
fn own_deprecated_account(owned: &mut Value, id: &ObjectId, manifest: &Value) {
    let Some(template) = id.known_kind().facts().template else { return };
    let pod = format!("{template}/spec");
    let drops_the_name = manifest.pointer(&pod).is_some_and(|pod| pod["serviceAccountName"].is_null());
    let Some(owned) = owned.pointer_mut(&pod.replace('/', "/f:")) else { return };
    if drops_the_name && owned.get("f:serviceAccountName").is_some() {
        owned["f:serviceAccount"] = json!({});
    }
}

/// Removing the mark of a restart, which `rollout undo` can bring back, would restart the pods again.
fn release_restart_mark(owned: &mut Value, manifest: &Value) {
    if manifest["spec"]["template"]["metadata"]["annotations"][RESTARTED_AT].is_null() {
        release(owned, TEMPLATE_ANNOTATIONS, &format!("f:{RESTARTED_AT}"));
    }
}

/// A set says that the map itself is owned if it has a `.`, and also if it is empty.
fn own_only_keys(owned: &mut Value, map: &str) {
    release(owned, map, ".");
    if let Some((parent, name)) = map.rsplit_once('/').filter(|_| owned.pointer(map) == Some(&json!({}))) {
        release(owned, parent, name);
    }
}

fn release(owned: &mut Value, parent: &str, member: &str) {
    if let Some(Value::Object(members)) = owned.pointer_mut(parent) {
        members.remove(member);
    }
}

/// The entries of other managers that will still be theirs once rollcheck has taken the object over.
pub fn lasting_entries(live: &Value) -> impl Iterator<Item = &Value> {
    fields::entries(live).iter().filter(|entry| fields::is_direct(entry) && !is_inherited(entry, live))
}

/// Whether a field conflict with this manager is only a matter of who applied the manifests last.
pub fn is_predecessor(manager: &str) -> bool {
    ["kubectl-client-side-apply", "kubectl-create", "kubectl-last-applied", "before-first-apply", MANAGER]
        .contains(&manager)
}

/// The manifest that `kubectl apply` last applied, or null.
pub fn last_applied(live: &Value) -> Value {
    serde_json::from_str(live["metadata"]["annotations"][LAST_APPLIED].as_str().unwrap_or_default()).unwrap_or_default()
}

/// A merge patch that removes the fields which `old` has and `new` lacks, outside lists. Nothing if there are none.
pub fn removals(old: &Value, new: &Value) -> Option<Value> {
    let removal = |(name, value): (&String, &Value)| match new.get(name) {
        None => Some((name.clone(), Value::Null)),
        Some(new) => Some((name.clone(), removals(value, new)?)),
    };
    let patch: Map<_, _> = old.as_object()?.iter().filter_map(removal).collect();
    (!patch.is_empty()).then(|| patch.into())
}
