//! What a run that did not pass leaves for its retry to prove.
//!
//! A retry changes nothing, so it would not know of a new probe, a restart or an operator's new revision. The note is an
//! annotation of the run's record, so that the list for expiry finds it without a further request.

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD as BASE64};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::Patch;
use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::format::name_of;
use crate::{
    cluster::{Cluster, Error, Mode, Request},
    model::{ApiKind, Applied, Awaits, ObjectId, Pods, RunId},
};

const ANNOTATION: &str = "rollcheck.dev/unproven";
const VERSION: u32 = 1;
/// An object's annotations may hold 256 kB.
const MOST_OBJECTS: usize = 200;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Unproven {
    version: u32,
    at: Timestamp,
    /// The same for all runs of the same manifests.
    manifests: String,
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
    pub fn new(manifests: String, mut objects: Vec<UnprovenObject>, at: Timestamp) -> Self {
        objects.truncate(MOST_OBJECTS);
        Self { version: VERSION, at, manifests, objects }
    }

    /// The latest note about these manifests. `records` need only their metadata.
    pub fn find(records: &[Value], manifests: &str) -> Option<Self> {
        let texts = records.iter().filter_map(|record| record["metadata"]["annotations"][ANNOTATION].as_str());
        let notes = texts.filter_map(|text| serde_json::from_str::<Self>(text).ok());
        notes.filter(|note| note.version == VERSION && note.manifests == manifests).max_by_key(|note| note.at)
    }

    pub async fn save(&self, cluster: &Cluster, namespace: &str, run: &RunId) -> Result<(), Error> {
        let kind = ApiKind::of::<ConfigMap>();
        let patch = Patch::Merge(json!({"metadata": {"annotations": {ANNOTATION: serde_json::to_string(self)?}}}));
        let request = Request::patch(&kind, &kind.id(Some(namespace), &name_of(run)), &patch, Mode::Real)?;
        cluster.send(request.metadata_only()).await.map(drop)
    }
}

/// Tells a retry from another release. Jobs and Pods are left out, since a retry may make them anew.
pub fn manifests_hash<'a>(objects: impl Iterator<Item = (&'a ObjectId, &'a Applied)>) -> String {
    let lasts = |(id, applied): &(&ObjectId, &Applied)| !applied.outside && id.known_kind().facts().pods != Pods::Once;
    let mut objects: Vec<_> = objects.filter(lasts).collect();
    objects.sort_by_key(|(id, _)| id.identity());
    let mut hash = Context::new(&SHA256);
    for (id, applied) in objects {
        let (group, kind, namespace, name) = id.identity();
        hash.update([group, kind, namespace.unwrap_or_default(), name, ""].join("/").as_bytes());
        hash.update(&applied.values());
    }
    BASE64.encode(&hash.finish().as_ref()[..12])
}

#[cfg(test)]
mod tests {
    use super::*;

    const STORED: &str = include_str!("../../tests/released/unproven-1.json");

    fn record(note: &str) -> Value {
        json!({"metadata": {"annotations": {ANNOTATION: note}}})
    }

    #[test]
    fn a_stored_note_opens_whole() {
        let note = Unproven::find(&[record(STORED)], "3q2+7wAAAAAAAAAA").unwrap();
        assert_eq!(json!(note), serde_json::from_str::<Value>(STORED).unwrap());
    }

    #[test]
    fn only_the_latest_readable_note_about_the_same_manifests_counts() {
        let note =
            |manifests: &str, second| Unproven::new(manifests.into(), Vec::new(), Timestamp::constant(second, 0));
        let stored = |manifests, second| record(&json!(note(manifests, second)).to_string());
        let records = [stored("a", 2), stored("a", 1), stored("b", 3), record("{")];
        assert_eq!(Unproven::find(&records, "a"), Some(note("a", 2)));
        assert_eq!(Unproven::find(&records, "c"), None);
    }
}
