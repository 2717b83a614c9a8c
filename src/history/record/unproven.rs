//! What a run that did not pass leaves for its retry to prove.
//!
//! A retry changes nothing, so it would not know of a new probe, a restart or an operator's new revision. The note is an
//! annotation of the run's record, so that the list for expiry finds it without a further request.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::Patch;
use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{expiry::KEPT_FOR, format::name_of};
use crate::{
    cluster::{Cluster, Error, Mode, Request},
    history::hex,
    model::{ApiKind, Applied, Awaits, ObjectId, RunId, text},
};

/// The hash of the manifests follows, since deploys of several may share a record.
const PREFIX: &str = "rollcheck.dev/unproven-";
const VERSION: u32 = 1;
/// An object's annotations may hold 256 kB.
const MOST_OBJECTS: usize = 200;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Unproven {
    version: u32,
    pub at: Timestamp,
    /// Empty once a retry has proved them.
    pub objects: Vec<UnprovenObject>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct UnprovenObject {
    #[serde(flatten)]
    pub id: ObjectId,
    pub awaits: Awaits,
}

impl Unproven {
    pub fn new(mut objects: Vec<UnprovenObject>, at: Timestamp) -> Self {
        objects.truncate(MOST_OBJECTS);
        Self { version: VERSION, at, objects }
    }

    fn read(annotation: &Value) -> Option<Self> {
        serde_json::from_str::<Self>(annotation.as_str()?).ok().filter(|note| note.version == VERSION)
    }

    /// The latest note about the manifests that have this hash. `records` need only their metadata.
    pub fn find(records: &[Value], manifests: &str) -> Option<Self> {
        let key = format!("{PREFIX}{manifests}");
        let notes = records.iter().filter_map(|record| Self::read(&record["metadata"]["annotations"][&key]));
        notes.max_by_key(|note| note.at)
    }

    /// The notes about any manifests.
    pub fn all(records: &[Value]) -> impl Iterator<Item = Self> {
        records.iter().flat_map(notes_on).map(|(_, note)| note)
    }

    pub async fn save(
        &self,
        cluster: &Cluster,
        namespace: &str,
        run: &RunId,
        manifests: &str,
        records: &[Value],
    ) -> Result<(), Error> {
        let (kind, name) = (ApiKind::of::<ConfigMap>(), name_of(run));
        let record = records.iter().find(|record| text(record, "/metadata/name") == name);
        let mut annotations = record.map(|record| expired_notes(record, self.at)).unwrap_or_default();
        annotations.insert(format!("{PREFIX}{manifests}"), serde_json::to_string(self)?.into());
        let patch = Patch::Merge(json!({"metadata": {"annotations": annotations}}));
        let request = Request::patch(&kind, &kind.id(Some(namespace), &name), &patch, Mode::Real)?;
        cluster.send(request.metadata_only()).await.map(drop)
    }
}

/// Each with its annotation's key.
fn notes_on(record: &Value) -> impl Iterator<Item = (&String, Unproven)> {
    let annotations = record["metadata"]["annotations"].as_object().into_iter().flatten();
    annotations.filter(|(key, _)| key.starts_with(PREFIX)).filter_map(|(key, note)| Some((key, Unproven::read(note)?)))
}

/// As a patch that removes them. The record of a run id that is always used never expires itself.
fn expired_notes(record: &Value, now: Timestamp) -> Map<String, Value> {
    let expired = notes_on(record).filter(|(_, note)| now.duration_since(note.at) >= KEPT_FOR);
    expired.map(|(key, _)| (key.clone(), Value::Null)).collect()
}

/// The same for all runs of the same manifests.
pub fn manifests_hash(mut objects: Vec<(&ObjectId, &Applied)>) -> String {
    objects.sort_by_key(|(id, _)| id.identity());
    let mut hash = Context::new(&SHA256);
    for (id, applied) in objects {
        let (group, kind, namespace, name) = id.identity();
        hash.update([group, kind, namespace.unwrap_or_default(), name, ""].join("/").as_bytes());
        hash.update(&applied.values());
    }
    hex(&hash.finish().as_ref()[..10])
}

#[cfg(test)]
mod tests {
    use super::*;

    const STORED: &str = include_str!("../../../tests/released/unproven-1.json");

    fn record(manifests: &str, note: &str) -> Value {
        json!({"metadata": {"annotations": {format!("rollcheck.dev/unproven-{manifests}"): note}}})
    }

    fn note(second: i64) -> Unproven {
        Unproven::new(Vec::new(), Timestamp::constant(second, 0))
    }

    fn stored(manifests: &str, second: i64) -> Value {
        record(manifests, &json!(note(second)).to_string())
    }

    #[test]
    fn a_stored_note_opens_whole() {
        let note = Unproven::find(&[record("a", STORED)], "a").unwrap();
        assert_eq!(json!(note), serde_json::from_str::<Value>(STORED).unwrap());
    }

    #[test]
    fn only_the_latest_readable_note_about_the_same_manifests_counts() {
        let records = [stored("a", 2), stored("a", 1), stored("b", 3), record("a", "{")];
        assert_eq!(Unproven::find(&records, "a"), Some(note(2)));
        assert_eq!(Unproven::find(&records, "c"), None);
    }

    #[test]
    fn a_note_expires_as_a_record_does() {
        let expired_after = |time| json!(expired_notes(&stored("a", 0), Timestamp::UNIX_EPOCH + time));
        assert_eq!(expired_after(KEPT_FOR / 2), json!({}));
        assert_eq!(expired_after(KEPT_FOR), json!({"rollcheck.dev/unproven-a": null}));
    }
}
