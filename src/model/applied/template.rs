//! The fields of a pod template that must stay, and those that must not come back.

use std::collections::HashSet;

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD as BASE64};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::marks::{Edit, Leaf, Mark, join, list_key, packed, path_of};
use crate::model::{id::ObjectId, kinds::Kind};

/// The annotation that `kubectl rollout restart` puts on a pod template.
pub const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";
/// The annotation on a ConfigMap or Secret that lists the workloads which a change of it has yet to restart.
pub const OWED_RESTARTS: &str = "rollcheck.dev/restarts";
/// Restarting a workload rewrites these and undoes nothing. Flagger parks a DaemonSet with the last.
const COME_AND_GO: [&str; 4] = [RESTARTED_AT, "reloader.stakater.com/", "[STAKATER_", "flagger.app/scale-to-zero"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Template {
    #[serde(default, with = "packed")]
    pub(super) set: Vec<Mark>,
    #[serde(default, with = "packed", skip_serializing_if = "Vec::is_empty")]
    pub(super) removed: Vec<Mark>,
}

impl Template {
    /// The whole template as it is now.
    pub fn of(id: &ObjectId, object: &Value) -> Self {
        Self { set: leaves(id, object).iter().map(|leaf| leaf.mark).collect(), removed: Vec::new() }
    }

    pub(super) fn applied(id: &ObjectId, manifest: &Value, before: &Self, reply: &Value) -> Self {
        let asked: HashSet<_> = Self::of(id, manifest).set.iter().map(path_of).collect();
        let after = Self::of(id, reply).set;
        Self {
            // The entries of a list without keys share one path, so a path that is still there proves nothing.
            removed: before.set.iter().copied().filter(|mark| !after.contains(mark)).collect(),
            set: after.into_iter().filter(|mark| asked.contains(&path_of(mark))).collect(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.set.is_empty() && self.removed.is_empty()
    }

    /// Empty if the live template only adds to this one.
    pub fn undone(&self, id: &ObjectId, live: &Value) -> Vec<Edit> {
        let leaves = leaves(id, live);
        let marks: HashSet<Mark> = leaves.iter().map(|leaf| leaf.mark).collect();
        let lost: Vec<_> = self.set.iter().filter(|mark| !marks.contains(*mark)).map(path_of).collect();
        let is_changed = |leaf: &&Leaf| lost.contains(&path_of(&leaf.mark)) || self.removed.contains(&leaf.mark);
        if lost.is_empty() && !leaves.iter().any(|leaf| is_changed(&leaf)) {
            return Vec::new();
        }
        Edit::of(leaves.iter().filter(is_changed), live, if id.is(Kind::Pod) { &[] } else { &["f:spec", "f:template"] })
    }
}

pub fn has_pod_template(object: &Value) -> bool {
    object["spec"]["template"]["spec"].get("containers").is_some()
}

/// Tells one pod template from another. Unlike the marks of a `Template`, it changes with a restart too.
pub fn template_fingerprint(workload: &Value) -> String {
    let whole = digest(&SHA256, workload["spec"]["template"].to_string().as_bytes());
    BASE64.encode(&whole.as_ref()[..9])
}

fn leaves(id: &ObjectId, object: &Value) -> Vec<Leaf> {
    let mut leaves = Vec::new();
    if id.is(Kind::Pod) {
        collect(&object["spec"], "spec".into(), &mut leaves);
    } else if has_pod_template(object) {
        collect(&object["spec"]["template"], String::new(), &mut leaves);
    }
    leaves.retain(|leaf| !COME_AND_GO.iter().any(|mark| leaf.path.contains(mark)));
    leaves
}

fn collect(value: &Value, path: String, leaves: &mut Vec<Leaf>) {
    match value {
        Value::Null => {}
        Value::Object(map) => map.iter().for_each(|(name, inner)| collect(inner, join(&path, name), leaves)),
        // Adding an item to a list of objects is an addition; adding one to `args` is a change.
        Value::Array(list) if list.iter().all(Value::is_object) => {
            for item in list {
                match list_key(item) {
                    Some(key) => collect(item, format!("{path}[{key}]"), leaves),
                    None => leaves.push(Leaf::new(path.clone(), &item.to_string(), "")),
                }
            }
        }
        _ => leaves.push(Leaf::new(path, &value.to_string(), "")),
    }
}
