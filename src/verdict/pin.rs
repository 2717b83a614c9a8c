//! What a run applied, in a form that shows later whether someone has undone it.
//!
//! These types are stored in run records, so they hold hashes rather than content, and neither their
//! fields nor the way that the hashes are computed may change without a new record version.

use std::collections::{BTreeMap, HashSet};

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD as BASE64};
use jiff::Timestamp;
use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    fields,
    object::{ObjectId, items, text},
    run_id,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Applied {
    /// By the server's clock.
    pub at: Timestamp,
    /// Absent for a Secret. The UID salts `digest`, so without it the record cannot confirm a guessed value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub generation: Option<i64>,
    /// Covers every field that the run set, but for the run id and the replica count.
    pub digest: String,
    #[serde(default, skip_serializing_if = "Template::is_empty")]
    pub template: Template,
    /// Whether the apply created or changed the object.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub changed: bool,
    /// Whether the apply changed the pod template of an object that existed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub new_template: bool,
    /// A Pod's containers that got a new image, each with how often it had been started until then.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub new_images: BTreeMap<String, i32>,
    /// Whether it is a Job that deletes itself when it has finished.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub expires: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<JobOutcome>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum JobOutcome {
    Succeeded,
    Failed,
}

impl Applied {
    /// `before` is the template as it was before the apply, and `reply` the server's answer to it.
    pub fn new(manifest: &Value, before: &Template, reply: &Value, at: Timestamp, changed: bool) -> Self {
        let id = ObjectId::of(reply);
        let template = Template::applied(&id, manifest, before, reply);
        let is_new = |mark: &Mark| !before.is_empty() && !before.set.contains(mark);
        Self {
            at,
            uid: (!id.is("Secret")).then(|| text(reply, "/metadata/uid").into()),
            generation: reply["metadata"]["generation"].as_i64(),
            digest: digest(reply),
            new_template: !template.removed.is_empty() || template.set.iter().any(is_new),
            new_images: if id.is("Pod") { new_images(reply, is_new) } else { BTreeMap::new() },
            template,
            changed,
            expires: id.is("Job") && reply["spec"].get("ttlSecondsAfterFinished").is_some(),
            outcome: None,
        }
    }

    /// Says so if a later deploy did more to the object than relabel it.
    pub(super) fn changed_by_later_run(&self, id: &ObjectId, run: &str, live: &Value) -> Option<String> {
        let label = live["metadata"]["labels"][run_id::LABEL].as_str();
        let later = if id.is_custom() {
            // A custom resource keeps its first label, so the time of the last apply has to tell.
            let entry = fields::entries(live).iter().find(|entry| fields::is_ours(entry))?;
            let time: Timestamp = text(entry, "/time").parse().ok()?;
            (time > self.at).then(|| "a later run".to_owned())
        } else {
            label.filter(|label| *label != run).map(|label| format!("a later run, {label}"))
        };
        later.filter(|_| digest(live) != self.digest).map(|who| format!("was changed by {who}"))
    }
}

fn new_images(pod: &Value, is_new: impl Fn(&Mark) -> bool) -> BTreeMap<String, i32> {
    let mut found = BTreeMap::new();
    for (list, statuses) in
        [("containers", "/status/containerStatuses"), ("initContainers", "/status/initContainerStatuses")]
    {
        for container in items(&pod["spec"], &format!("/{list}")) {
            let name = text(container, "/name");
            let status = items(pod, statuses).iter().find(|status| status["name"] == name).unwrap_or(&Value::Null);
            let starts = status["restartCount"].as_i64().unwrap_or(0) + i64::from(status["containerID"].is_string());
            if is_new(&leaf(format!("spec.{list}[{name}].image"), &container["image"]).mark) {
                found.insert(name.into(), starts.try_into().unwrap_or(0));
            }
        }
    }
    found
}

fn digest(object: &Value) -> String {
    let mut hash = Context::new(&SHA256);
    hash.update(text(object, "/metadata/uid").as_bytes());
    fields::walk(fields::ours(object).unwrap_or(&Value::Null), object, &mut |path, value| match path {
        [] | ["f:spec", "f:replicas"] | ["f:status", ..] => {}
        ["f:metadata", "f:labels", label] if label.strip_prefix("f:") == Some(run_id::LABEL) => {}
        _ => hash.update(format!("{}={}\n", path.join("/"), value.unwrap_or(&Value::Null)).as_bytes()),
    });
    BASE64.encode(&hash.finish().as_ref()[..9])
}

/// One field of a pod template: four bytes of its path's hash, then four of its value's.
type Mark = [u8; 8];

/// The fields of a pod template that must stay, and those that must not come back.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Template {
    #[serde(default, with = "packed")]
    set: Vec<Mark>,
    #[serde(default, with = "packed", skip_serializing_if = "Vec::is_empty")]
    removed: Vec<Mark>,
}

impl Template {
    /// The whole template as it is now.
    pub fn of(id: &ObjectId, object: &Value) -> Self {
        Self { set: leaves(id, object).iter().map(|leaf| leaf.mark).collect(), removed: Vec::new() }
    }

    fn applied(id: &ObjectId, manifest: &Value, before: &Self, reply: &Value) -> Self {
        let paths = |leaves: &[Leaf]| leaves.iter().map(|leaf| path_of(&leaf.mark)).collect::<HashSet<_>>();
        let after = leaves(id, reply);
        let (asked, present) = (paths(&leaves(id, manifest)), paths(&after));
        Self {
            set: after.iter().map(|leaf| leaf.mark).filter(|mark| asked.contains(&path_of(mark))).collect(),
            removed: before.set.iter().copied().filter(|mark| !present.contains(&path_of(mark))).collect(),
        }
    }

    fn is_empty(&self) -> bool {
        self.set.is_empty() && self.removed.is_empty()
    }

    /// Says what was changed and by whom, unless the live template only adds to this one.
    pub(super) fn undone(&self, id: &ObjectId, live: &Value) -> Option<String> {
        let leaves = leaves(id, live);
        let marks: HashSet<Mark> = leaves.iter().map(|leaf| leaf.mark).collect();
        let lost: Vec<_> = self.set.iter().filter(|mark| !marks.contains(*mark)).map(path_of).collect();
        let changed =
            leaves.iter().find(|leaf| lost.contains(&path_of(&leaf.mark)) || self.removed.contains(&leaf.mark));
        if lost.is_empty() && changed.is_none() {
            return None;
        }
        let who = culprit(id, live, changed).map_or("another client".into(), |manager| format!("\"{manager}\""));
        Some(match changed {
            Some(leaf) => format!("{who} changed its pod template ({})", leaf.path),
            None => format!("fields were removed from its pod template, probably by {who}"),
        })
    }
}

/// The manager of the changed field. A removal leaves no owner, so it is put down to the last other writer.
fn culprit<'a>(id: &ObjectId, live: &'a Value, changed: Option<&Leaf>) -> Option<&'a str> {
    let owns_it = |entry: &&Value| {
        let mut owns = false;
        fields::walk(&entry["fieldsV1"], live, &mut |path, value| {
            let depth = if id.is("Pod") { 0 } else { 2 };
            owns |= changed.is_some_and(|leaf| leaf.is_under(path.get(depth..).unwrap_or_default()) && value.is_some());
        });
        owns
    };
    let writers = || fields::entries(live).iter().filter(|entry| entry["subresource"].is_null());
    let newest = |entry: &&'a Value| (text(entry, "/time"), !fields::is_ours(entry));
    let others = || writers().filter(|entry| !fields::is_ours(entry) && entry["fieldsV1"].get("f:spec").is_some());
    writers().filter(owns_it).max_by_key(newest).or_else(|| others().max_by_key(newest))?["manager"].as_str()
}

struct Leaf {
    /// Such as `spec.containers[app].image`.
    path: String,
    mark: Mark,
}

impl Leaf {
    /// Whether this leaf is, or is part of, the field at a `managedFields` path.
    fn is_under(&self, steps: &[&str]) -> bool {
        let mut path = String::new();
        for step in steps {
            match step.split_once(':') {
                Some(("f", name)) => path = join(&path, name),
                Some(("k", key)) => {
                    let key = serde_json::from_str(key).ok().and_then(|key| list_key(&key));
                    path = format!("{path}[{}]", key.unwrap_or_default());
                }
                _ => {}
            }
        }
        !path.is_empty()
            && self.path.strip_prefix(&path).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    }
}

fn leaves(id: &ObjectId, object: &Value) -> Vec<Leaf> {
    let mut leaves = Vec::new();
    if id.is("Pod") {
        collect(&object["spec"], "spec".into(), &mut leaves);
    } else if object["spec"]["template"]["spec"].get("containers").is_some() {
        collect(&object["spec"]["template"], String::new(), &mut leaves);
    }
    // Restarting a workload rewrites these and undoes nothing.
    let restart_marks = ["kubectl.kubernetes.io/restartedAt", "reloader.stakater.com/", "[STAKATER_"];
    leaves.retain(|leaf| !restart_marks.iter().any(|mark| leaf.path.contains(mark)));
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
                    None => leaves.push(leaf(path.clone(), item)),
                }
            }
        }
        _ => leaves.push(leaf(path, value)),
    }
}

fn leaf(path: String, value: &Value) -> Leaf {
    let hash = |text: &str| ring::digest::digest(&SHA256, text.as_bytes());
    let mut mark = [0; 8];
    mark[..4].copy_from_slice(&hash(&path).as_ref()[..4]);
    mark[4..].copy_from_slice(&hash(&value.to_string()).as_ref()[..4]);
    Leaf { path, mark }
}

fn path_of(&[a, b, c, d, ..]: &Mark) -> [u8; 4] {
    [a, b, c, d]
}

fn join(path: &str, name: &str) -> String {
    if path.is_empty() { name.into() } else { format!("{path}.{name}") }
}

fn list_key(item: &Value) -> Option<String> {
    let key = ["mountPath", "devicePath", "containerPort", "name", "ip"].iter().find_map(|name| item.get(name))?;
    Some(key.as_str().map_or_else(|| key.to_string(), Into::into))
}

/// Marks as one base64 string.
mod packed {
    use serde::{Deserializer, Serializer, de::Error};

    use super::{BASE64, Deserialize, Engine, Mark};

    pub fn serialize<S: Serializer>(marks: &[Mark], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64.encode(marks.as_flattened()))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Mark>, D::Error> {
        let bytes = BASE64.decode(String::deserialize(deserializer)?).map_err(D::Error::custom)?;
        Ok(bytes.as_chunks().0.to_vec())
    }
}
