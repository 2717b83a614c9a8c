//! The stored form of a run record: what a run meant to apply, and what came of it.
//!
//! docs/run-record.md describes it. Every later release must be able to read it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::error::RecordError;
use crate::history::hex;
use crate::model::{
    Applied, ObjectId, ReleaseId, RunId,
    app::AppName,
    run_id::{RECORD_LABEL, RECORD_PREFIX},
    text,
};

const VERSION: u32 = 1;
pub const UPDATED: &str = "rollcheck.dev/updated";
/// A ConfigMap holds 1 MiB, and a request 3 MiB once quotes are escaped.
const PART_BYTES: usize = 700_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    #[serde(flatten)]
    pub id: ObjectId,
    /// The prefix of a generated name. A later deploy's object of that prefix replaces this entry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub generate_name: Option<String>,
    /// Absent until the object has been applied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub applied: Option<Applied>,
    /// Counted from 1. Absent if the deploy has only one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<usize>,
    /// Whether a deploy of several steps has ended without applying it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub abandoned: bool,
    /// Whether it is part of an install that has not been finished.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub installing: bool,
}

impl Entry {
    pub fn new(id: ObjectId, applied: Option<Applied>) -> Self {
        Self { id, generate_name: None, applied, step: None, abandoned: false, installing: false }
    }

    pub(super) fn key(&self) -> (&str, &str, Option<&str>, &str) {
        let (group, kind, namespace, name) = self.id.identity();
        (group, kind, namespace, self.generate_name.as_deref().unwrap_or(name))
    }
}

/// What a record says of the run as a whole.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunNotes {
    /// The revision that it has deployed, of an app in the record's namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<RevisionKey>,
    /// Whether it has failed, and `--rollback-on-failure` has begun to undo it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rolled_back: bool,
    /// Present until a run that has releases has applied all its objects, which are not known before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub underway: Option<Underway>,
    /// Helm's revisions that the run has made without waiting for them, until `status` gives its verdict.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unjudged: Vec<ReleaseKey>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReleaseKey {
    #[serde(flatten)]
    pub release: ReleaseId,
    pub revision: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Underway {
    Working,
    Stopped,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RevisionKey {
    pub app: AppName,
    pub number: u64,
}

pub fn is_record(object: &Value) -> bool {
    object["metadata"]["labels"][RECORD_LABEL].is_string()
}

/// What one ConfigMap holds.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RecordDocument {
    version: u32,
    run_id: String,
    pub objects: Vec<Entry>,
    /// The ConfigMaps that hold the objects which did not fit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<String>,
    #[serde(flatten)]
    pub notes: RunNotes,
}

impl RecordDocument {
    pub fn new(run: &RunId, objects: &[Entry], parts: &[String]) -> Self {
        Self {
            version: VERSION,
            run_id: run.to_string(),
            objects: objects.to_vec(),
            parts: parts.to_vec(),
            notes: RunNotes::default(),
        }
    }

    pub fn parse(config_map: &Value) -> Result<Self, RecordError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let name = text(config_map, "/metadata/name").to_owned();
        let json = text(config_map, "/data/record");
        match serde_json::from_str(json) {
            Ok(Versioned { version }) if version > VERSION => Err(RecordError::TooNew { name }),
            _ => serde_json::from_str(json).map_err(|_| RecordError::Damaged { name }),
        }
    }

    pub fn to_config_map(&self, name: &str, run: &RunId, now: Timestamp) -> serde_json::Result<Value> {
        let metadata = json!({"name": name, "labels": {RECORD_LABEL: name_of(run)}, "annotations": {UPDATED: now}});
        let record = serde_json::to_string(self)?;
        Ok(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"record": record}}))
    }
}

/// Run ids may hold capitals and underscores, which names may not.
pub fn name_of(run: &RunId) -> String {
    let hash = ring::digest::digest(&ring::digest::SHA256, run.as_str().as_bytes());
    format!("{RECORD_PREFIX}{}", hex(&hash.as_ref()[..10]))
}

/// Into runs of entries that each fit a ConfigMap. There is at least one.
pub fn split(entries: &[Entry]) -> Vec<&[Entry]> {
    let (mut chunks, mut start, mut bytes) = (Vec::new(), 0, 0);
    for (index, entry) in entries.iter().enumerate() {
        let size = serde_json::to_vec(entry).map_or(0, |json| json.len() + 1);
        if bytes + size > PART_BYTES {
            chunks.push(&entries[start..index]);
            (start, bytes) = (index, 0);
        }
        bytes += size;
    }
    chunks.push(&entries[start..]);
    chunks
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Template;

    fn released() -> Value {
        serde_json::from_str(include_str!("../../../tests/released/0.1.0/run-record.json")).unwrap()
    }

    #[test]
    fn a_released_record_is_found_by_its_name_and_opens_whole() {
        let stored = released();
        assert_eq!(name_of(&"build-417".parse().unwrap()), text(&stored, "/metadata/name"));
        let original: Value = serde_json::from_str(text(&stored, "/data/record")).unwrap();
        assert_eq!(json!(RecordDocument::parse(&stored).unwrap()), original);
    }

    #[test]
    fn stored_records_of_steps_apps_and_releases_open_whole() {
        for stored in [
            include_str!("../../../tests/released/run-record-steps.json"),
            include_str!("../../../tests/released/app-1/run-record.json"),
            include_str!("../../../tests/released/run-record-helm-stopped.json"),
            include_str!("../../../tests/released/run-record-helm-unjudged.json"),
        ] {
            let stored: Value = serde_json::from_str(stored).unwrap();
            let original: Value = serde_json::from_str(text(&stored, "/data/record")).unwrap();
            assert_eq!(json!(RecordDocument::parse(&stored).unwrap()), original);
        }
    }

    #[test]
    fn the_digests_in_a_released_record_still_match_its_objects() {
        let entries = RecordDocument::parse(&released()).unwrap().objects;
        for line in include_str!("../../../tests/released/0.1.0/objects.jsonl").lines() {
            let live: Value = serde_json::from_str(line).unwrap();
            let entry = entries.iter().find(|entry| entry.id == ObjectId::of(&live)).unwrap();
            let stored = entry.applied.as_ref().unwrap();
            let today = Applied::new(&live, &Template::default(), &live, stored.at, true);
            assert_eq!(today.digest, stored.digest, "{}", entry.id);
        }
    }
}
