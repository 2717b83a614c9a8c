//! The run record: what a run meant to apply and what came of it, kept in a ConfigMap.
//!
//! docs/run-record.md describes the format. Every later release must be able to read it.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use futures::future::{join_all, try_join_all};
use http::Method;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Cluster, Error, Query, Resource, client::Request};
use crate::model::{Applied, JobOutcome, ObjectId, RunId, fields::MANAGER, text};

const VERSION: u32 = 1;
/// On a record and on each of its parts. The value is the record's name.
const LABEL: &str = "rollcheck.dev/record";
const UPDATED: &str = "rollcheck.dev/updated";
/// A ConfigMap holds 1 MiB, and a request 3 MiB once quotes are escaped.
const PART_BYTES: usize = 700_000;
const KEPT_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);
const MOST_KEPT: usize = 200;
const PATIENCE: Duration = Duration::from_secs(3);
/// How long others may keep winning the record, unless the grace period is longer, before a deploy goes on without it.
const LONGEST_CONTEST: Duration = Duration::from_secs(10);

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
}

impl Entry {
    fn key(&self) -> (&str, &str, Option<&str>, &str) {
        let (group, kind, namespace, name) = self.id.identity();
        (group, kind, namespace, self.generate_name.as_deref().unwrap_or(name))
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Document {
    version: u32,
    run_id: String,
    objects: Vec<Entry>,
    /// The ConfigMaps that hold the objects which did not fit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    parts: Vec<String>,
}

impl Document {
    fn parse(config_map: &Value) -> Result<Self, Error> {
        let name = text(config_map, "/metadata/name");
        let unreadable = |why: &str| Error::Setup(format!("the run record in configmap/{name} {why}"));
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let json = text(config_map, "/data/record");
        match serde_json::from_str(json) {
            Ok(Versioned { version }) if version > VERSION => {
                Err(unreadable("was written by a newer rollcheck; upgrade this one"))
            }
            _ => serde_json::from_str(json).map_err(|_| unreadable("is damaged; delete it and deploy again")),
        }
    }
}

pub struct Record {
    pub namespace: String,
    pub entries: Vec<Entry>,
    run: RunId,
    /// The ConfigMap's resource version, if it exists.
    version: Option<String>,
    parts: Vec<String>,
}

fn config_maps() -> Arc<Resource> {
    Resource::built_in("v1", "ConfigMap")
}

/// Run ids may hold capitals and underscores, which names may not.
fn name_of(run: &RunId) -> String {
    let hash = ring::digest::digest(&ring::digest::SHA256, run.as_str().as_bytes());
    hash.as_ref()[..10].iter().fold("rollcheck-run-".into(), |name, byte| format!("{name}{byte:02x}"))
}

impl Record {
    pub fn exists(&self) -> bool {
        self.version.is_some()
    }

    /// An empty record if there is none.
    pub async fn read(cluster: &Cluster, namespace: &str, run: &RunId) -> Result<Self, Error> {
        let resource = config_maps();
        let get = async |name: &str| cluster.get(&resource, &resource.id(Some(namespace), name)).await;
        let mut record = Self {
            namespace: namespace.into(),
            entries: Vec::new(),
            run: run.clone(),
            version: None,
            parts: Vec::new(),
        };
        // A part goes missing when another deploy replaces the record between the two reads.
        for _ in 0..3 {
            let Some(main) = get(&name_of(run)).await? else { return Ok(record) };
            let mut document = Document::parse(&main)?;
            let parts = try_join_all(document.parts.iter().map(|name| get(name))).await?;
            let Some(parts) = parts.into_iter().collect::<Option<Vec<_>>>() else { continue };
            for part in &parts {
                document.objects.extend(Document::parse(part)?.objects);
            }
            record.version = Some(text(&main, "/metadata/resourceVersion").into());
            (record.entries, record.parts) = (document.objects, document.parts);
            return Ok(record);
        }
        Err(Error::Setup(format!("a part of the run record in configmap/{} is missing", name_of(run))))
    }

    /// The namespaces that hold a record of this run.
    pub async fn locate(cluster: &Cluster, run: &RunId) -> Result<Vec<String>, Error> {
        let query = Query { fields: format!("metadata.name={}", name_of(run)), ..Query::all(config_maps(), None) };
        Ok(cluster
            .list(&query, metadata_list)
            .await?
            .iter()
            .map(|found| text(found, "/metadata/namespace").into())
            .collect())
    }

    /// Adds entries, each in place of any for the same object.
    pub async fn merge(&mut self, cluster: &Cluster, entries: &[Entry]) -> Result<(), Error> {
        let replaced: HashSet<_> = entries.iter().map(Entry::key).collect();
        self.update(cluster, |all| {
            all.retain(|entry| !replaced.contains(&entry.key()));
            all.extend_from_slice(entries);
        })
        .await
    }

    /// Changes the entries and saves them. If another deploy got there first, does the same to its version: there is no lock.
    async fn update(&mut self, cluster: &Cluster, change: impl Fn(&mut Vec<Entry>)) -> Result<(), Error> {
        let (began, mut conflicts) = (tokio::time::Instant::now(), 0);
        loop {
            change(&mut self.entries);
            match self.save(cluster).await {
                Err(error) if error.code() == Some(409) || error.code() == Some(404) && self.exists() => {
                    if began.elapsed() >= LONGEST_CONTEST.max(cluster.grace) {
                        return Err(error);
                    }
                    cluster.pause_after(error, conflicts).await?;
                    conflicts += 1;
                    *self = Self::read(cluster, &self.namespace, &self.run).await?;
                }
                result => return result,
            }
        }
    }

    async fn save(&mut self, cluster: &Cluster) -> Result<(), Error> {
        let name = name_of(&self.run);
        let mut chunks = split(&self.entries).into_iter();
        let first = chunks.next().unwrap_or_default();
        // Parts get new names each time, so that the record changes in one step, when it names them.
        let parts: Vec<_> = chunks.map(|chunk| (format!("{name}-{}", &RunId::random().as_str()[..8]), chunk)).collect();
        let names: Vec<_> = parts.iter().map(|(name, _)| name.clone()).collect();
        let written = async {
            try_join_all(parts.iter().map(|(name, chunk)| self.write(cluster, name, chunk, &[], None))).await?;
            self.write(cluster, &name, first, &names, self.version.as_deref()).await
        };
        let written = written.await;
        let unused = if written.is_ok() { std::mem::replace(&mut self.parts, names) } else { names };
        // A write that got no answer may have happened, and pruning takes its parts away in the end.
        if written.as_ref().err().is_none_or(|error| error.code().is_some_and(|code| code < 409)) {
            delete(cluster, &self.namespace, unused.iter().map(|name| (&**name, None))).await;
        }
        self.version = Some(written?);
        Ok(())
    }

    async fn write(
        &self,
        cluster: &Cluster,
        name: &str,
        objects: &[Entry],
        parts: &[String],
        version: Option<&str>,
    ) -> Result<String, Error> {
        let document = Document {
            version: VERSION,
            run_id: self.run.to_string(),
            objects: objects.to_vec(),
            parts: parts.to_vec(),
        };
        let config_map = json!({
            "apiVersion": "v1", "kind": "ConfigMap",
            "metadata": {
                "name": name, "resourceVersion": version,
                "labels": {LABEL: name_of(&self.run)}, "annotations": {UPDATED: cluster.now()},
            },
            "data": {"record": serde_json::to_string(&document)?},
        });
        let resource = config_maps();
        let request = match version {
            Some(_) => {
                let path =
                    format!("{}?fieldManager={MANAGER}", resource.path(&resource.id(Some(&self.namespace), name)));
                Request::new(Method::PATCH, path).body("application/merge-patch+json", &config_map)
            }
            None => {
                let path = format!("{}?fieldManager={MANAGER}", resource.collection(Some(&self.namespace)));
                Request::new(Method::POST, path).body("application/json", &config_map)
            }
        };
        Ok(text(&cluster.send(request.metadata_only()).await?.json()?, "/metadata/resourceVersion").into())
    }
}

fn split(entries: &[Entry]) -> Vec<&[Entry]> {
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

fn metadata_list(request: Request) -> Request {
    request.accept("application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json")
}

/// Adds how Jobs, named by their UIDs, have ended.
pub async fn add_outcomes(
    cluster: &Cluster,
    namespace: &str,
    run: &RunId,
    outcomes: &HashMap<&String, JobOutcome>,
) -> Result<(), Error> {
    let mut record = Record::read(cluster, namespace, run).await?;
    let add = |entries: &mut Vec<Entry>| {
        for applied in entries.iter_mut().filter_map(|entry| entry.applied.as_mut()) {
            applied.outcome = applied.uid.as_ref().and_then(|uid| outcomes.get(uid)).copied().or(applied.outcome);
        }
    };
    if record.exists() { record.update(cluster, add).await } else { Ok(()) }
}

/// Deletes other runs' records that are too old or too many. A failure only leaves them for the next deploy.
pub async fn prune(cluster: &Cluster, namespace: &str, current: &RunId) {
    let query = Query {
        labels: format!("{LABEL},{LABEL}!={}", name_of(current)),
        ..Query::all(config_maps(), Some(namespace))
    };
    // From the server's cache, which spares it reading every ConfigMap. Each deletion checks the version.
    let request = metadata_list(Request::get(query.url(&[("resourceVersion", "0")]))).optional(PATIENCE);
    let Ok(page) = cluster.send(request).await.and_then(|reply| reply.json::<super::read::Page>()) else {
        return;
    };
    let found: Vec<Stored> =
        page.items.iter().flatten().filter_map(|item| serde_json::from_str(item.get()).ok()).collect();
    let doomed = expired(&found, cluster.now());
    delete(cluster, namespace, doomed.map(|stored| (&*stored.name, Some(&*stored.resource_version)))).await;
}

#[derive(Deserialize)]
struct Stored {
    metadata: StoredMetadata,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredMetadata {
    name: String,
    resource_version: String,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
}

fn expired(found: &[Stored], now: Timestamp) -> impl Iterator<Item = &StoredMetadata> {
    let dated = || {
        let all = found.iter().map(|stored| &stored.metadata);
        all.filter_map(|stored| {
            Some((stored.annotations.get(UPDATED)?.parse::<Timestamp>().ok()?, stored.labels.get(LABEL)?, stored))
        })
    };
    let mut newest_first: Vec<_> = dated()
        .filter(|(time, record, stored)| **record == stored.name && now.duration_since(*time) < KEPT_FOR)
        .collect();
    newest_first.sort_by_key(|(time, ..)| std::cmp::Reverse(*time));
    let surplus: HashSet<_> = newest_first.iter().skip(MOST_KEPT - 1).map(|(_, record, _)| *record).collect();
    let is_doomed = move |(time, record, _): &(Timestamp, &String, _)| {
        now.duration_since(*time) >= KEPT_FOR || surplus.contains(record)
    };
    dated().filter(is_doomed).map(|(.., stored)| stored)
}

async fn delete<'a>(cluster: &Cluster, namespace: &str, doomed: impl Iterator<Item = (&'a str, Option<&'a str>)>) {
    let resource = config_maps();
    let requests = doomed.map(|(name, version)| {
        let options =
            json!({"apiVersion": "v1", "kind": "DeleteOptions", "preconditions": {"resourceVersion": version}});
        let request = Request::new(Method::DELETE, resource.path(&resource.id(Some(namespace), name)));
        cluster.send(request.body("application/json", &options).optional(PATIENCE))
    });
    join_all(requests).await;
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Template;

    fn released() -> Value {
        serde_json::from_str(include_str!("../../tests/released/0.1.0/run-record.json")).unwrap()
    }

    #[test]
    fn a_released_record_is_found_by_its_name_and_opens_whole() {
        let stored = released();
        assert_eq!(name_of(&"build-417".parse().unwrap()), text(&stored, "/metadata/name"));
        let original: Value = serde_json::from_str(text(&stored, "/data/record")).unwrap();
        assert_eq!(json!(Document::parse(&stored).unwrap()), original);
    }

    #[test]
    fn the_digests_in_a_released_record_still_match_its_objects() {
        let entries = Document::parse(&released()).unwrap().objects;
        for line in include_str!("../../tests/released/0.1.0/objects.jsonl").lines() {
            let live: Value = serde_json::from_str(line).unwrap();
            let entry = entries.iter().find(|entry| entry.id == ObjectId::of(&live)).unwrap();
            let stored = entry.applied.as_ref().unwrap();
            let today = Applied::new(&live, &Template::default(), &live, stored.at, true);
            assert_eq!(today.digest, stored.digest, "{}", entry.id);
        }
    }
}
