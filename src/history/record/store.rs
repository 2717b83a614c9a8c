//! Keeps a run record in ConfigMaps. There is no lock: each write names the version that it was made from.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use futures::future::{join_all, try_join_all};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{DeleteParams, Patch, Preconditions};
use tokio::time::Instant;

use super::{
    error::RecordError,
    format::{Entry, RecordDocument, RunNotes, UPDATED, name_of, split},
};
use crate::{
    cluster::{Cluster, Error, Mode, Query, Request},
    history::PATIENCE,
    model::{ApiKind, Identity, JobOutcome, ObjectId, RunId, text},
};

/// How long others may keep winning the record, unless the grace period is longer, before a deploy goes on without it.
const LONGEST_CONTEST: Duration = Duration::from_secs(10);
/// A part goes missing when another deploy replaces the record between two reads.
const READ_ATTEMPTS: usize = 3;

pub struct Record {
    pub namespace: String,
    pub entries: Vec<Entry>,
    pub notes: RunNotes,
    /// By the server's clock.
    pub(super) updated: Timestamp,
    run: RunId,
    /// The ConfigMap's resource version, if it exists.
    version: Option<String>,
    parts: Vec<String>,
}

impl Record {
    pub fn exists(&self) -> bool {
        self.version.is_some()
    }

    /// Whether all these objects are part of an unfinished install, or a hook of that has failed or is `unproven`.
    pub fn is_installing(&self, ids: &[ObjectId], unproven: &[ObjectId]) -> bool {
        let installing = || self.entries.iter().filter(|entry| entry.installing);
        let has_failed =
            |entry: &Entry| entry.applied.as_ref().and_then(|applied| applied.outcome) == Some(JobOutcome::Failed);
        let identities: HashSet<_> = installing().map(|entry| entry.id.identity()).collect();
        let is_marked = |id: &ObjectId| identities.contains(&id.identity());
        ids.iter().all(is_marked) || unproven.iter().any(is_marked) || installing().any(has_failed)
    }

    /// The record of a run that has none yet. Should it have one after all, saving merges into that.
    pub fn empty(namespace: &str, run: &RunId) -> Self {
        Self {
            namespace: namespace.into(),
            entries: Vec::new(),
            notes: RunNotes::default(),
            updated: Timestamp::UNIX_EPOCH,
            run: run.clone(),
            version: None,
            parts: Vec::new(),
        }
    }

    /// An empty record if there is none.
    pub async fn read(cluster: &Cluster, namespace: &str, run: &RunId) -> Result<Self, RecordError> {
        let kind = ApiKind::of::<ConfigMap>();
        let get = async |name: &str| cluster.get(&kind, &kind.id(Some(namespace), name)).await;
        let empty = Self::empty(namespace, run);
        for _ in 0..READ_ATTEMPTS {
            let Some(main) = get(&name_of(run)).await? else { return Ok(empty) };
            let mut document = RecordDocument::parse(&main)?;
            let parts = try_join_all(document.parts.iter().map(|name| get(name))).await?;
            let Some(parts) = parts.into_iter().collect::<Option<Vec<_>>>() else { continue };
            for part in &parts {
                document.objects.extend(RecordDocument::parse(part)?.objects);
            }
            let version = Some(text(&main, "/metadata/resourceVersion").into());
            let updated = main["metadata"]["annotations"][UPDATED]
                .as_str()
                .and_then(|time| time.parse().ok())
                .unwrap_or_default();
            return Ok(Self {
                entries: document.objects,
                notes: document.notes,
                parts: document.parts,
                version,
                updated,
                ..empty
            });
        }
        Err(RecordError::MissingPart { name: name_of(run) })
    }

    /// The namespaces that hold a record of this run.
    pub async fn locate(cluster: &Cluster, run: &RunId) -> Result<Vec<String>, Error> {
        let query = Query::all(ApiKind::of::<ConfigMap>(), None).named(&name_of(run)).metadata_only();
        let records = cluster.list(&query).await?;
        Ok(records.iter().map(|record| text(record, "/metadata/namespace").into()).collect())
    }

    /// Adds entries, each in place of any for the same object.
    pub async fn merge(&mut self, cluster: &Cluster, entries: &[Entry], notes: &RunNotes) -> Result<(), RecordError> {
        let merge = |record: &mut Self| {
            record.put(entries);
            record.notes = notes.clone();
        };
        self.update(cluster, merge).await
    }

    fn put(&mut self, entries: &[Entry]) {
        let replaced: HashSet<_> = entries.iter().map(Entry::key).collect();
        self.entries.retain(|entry| !replaced.contains(&entry.key()));
        self.entries.extend_from_slice(entries);
    }

    /// Drops the entries that earlier deploys with this run id made for objects that have been pruned since.
    pub async fn forget(&mut self, cluster: &Cluster, pruned: &HashSet<Identity>) -> Result<(), RecordError> {
        let is_pruned = |entry: &Entry| pruned.contains(&Identity::from(&entry.id));
        if !self.entries.iter().any(is_pruned) {
            return Ok(());
        }
        self.update(cluster, |record| record.entries.retain(|entry| !is_pruned(entry))).await
    }

    pub async fn note_rolled_back(&mut self, cluster: &Cluster) -> Result<(), RecordError> {
        if self.exists() { self.update(cluster, |record| record.notes.rolled_back = true).await } else { Ok(()) }
    }

    pub async fn note_judged(&mut self, cluster: &Cluster) -> Result<(), RecordError> {
        self.update(cluster, |record| record.notes.unjudged.clear()).await
    }

    /// Adds the entries that are `unsaved`, how Jobs, named by their UIDs, have ended, and what the deploy has given up.
    pub async fn add_ending(
        &mut self,
        cluster: &Cluster,
        unsaved: &[Entry],
        outcomes: &HashMap<String, JobOutcome>,
        abandoned: &HashSet<ObjectId>,
    ) -> Result<(), RecordError> {
        let add = |record: &mut Self| {
            record.put(unsaved);
            let entries = &mut record.entries;
            entries
                .iter_mut()
                .for_each(|entry| entry.abandoned |= entry.applied.is_none() && abandoned.contains(&entry.id));
            for applied in entries.iter_mut().filter_map(|entry| entry.applied.as_mut()) {
                applied.outcome = applied.uid.as_ref().and_then(|uid| outcomes.get(uid)).copied().or(applied.outcome);
            }
        };
        if self.exists() { self.update(cluster, add).await } else { Ok(()) }
    }

    /// Changes the record and saves it. If another deploy got there first, does the same to its version.
    async fn update(&mut self, cluster: &Cluster, change: impl Fn(&mut Self)) -> Result<(), RecordError> {
        let give_up = Instant::now() + LONGEST_CONTEST.max(cluster.grace());
        let mut conflicts = 0;
        loop {
            change(self);
            let Err(error) = self.save(cluster).await else { return Ok(()) };
            let was_overtaken = error.code() == Some(409) || error.code() == Some(404) && self.exists();
            if !was_overtaken || Instant::now() >= give_up {
                return Err(error.into());
            }
            cluster.pause_after(error, conflicts).await?;
            conflicts += 1;
            *self = Self::read(cluster, &self.namespace, &self.run).await?;
        }
    }

    async fn save(&mut self, cluster: &Cluster) -> Result<(), Error> {
        let chunks = split(&self.entries);
        // Parts get new names each time, so that the record changes in one step, when it names them.
        let new_name = |_| format!("{}-{}", name_of(&self.run), &RunId::random().as_str()[..8]);
        let new_parts: Vec<_> = chunks[1..].iter().map(new_name).collect();
        match self.write_all(cluster, &chunks, &new_parts).await {
            Ok(version) => {
                self.version = Some(version);
                let old_parts = std::mem::replace(&mut self.parts, new_parts);
                self.delete_parts(cluster, &old_parts).await;
                Ok(())
            }
            Err(error) => {
                // A write that got no clear answer may have happened. Its parts expire in the end.
                let was_refused = matches!(error.code(), Some(400..=408));
                if was_refused {
                    self.delete_parts(cluster, &new_parts).await;
                }
                Err(error)
            }
        }
    }

    /// The first chunk goes into the record itself, whose new resource version is returned.
    async fn write_all(&self, cluster: &Cluster, chunks: &[&[Entry]], parts: &[String]) -> Result<String, Error> {
        let write_part = |(name, chunk): (&String, &&[Entry])| {
            self.write(cluster, name.clone(), RecordDocument::new(&self.run, chunk, &[]), None)
        };
        try_join_all(parts.iter().zip(&chunks[1..]).map(write_part)).await?;
        let mut main = RecordDocument::new(&self.run, chunks[0], parts);
        main.notes = self.notes.clone();
        self.write(cluster, name_of(&self.run), main, self.version.as_deref()).await
    }

    async fn write(
        &self,
        cluster: &Cluster,
        name: String,
        document: RecordDocument,
        version: Option<&str>,
    ) -> Result<String, Error> {
        let (kind, namespace) = (ApiKind::of::<ConfigMap>(), Some(&*self.namespace));
        let mut config_map = document.to_config_map(&name, &self.run, cluster.now())?;
        let request = match version {
            Some(version) => {
                config_map["metadata"]["resourceVersion"] = version.into();
                Request::patch(&kind, &kind.id(namespace, &name), &Patch::Merge(config_map), Mode::Real)?
            }
            None => Request::create(&kind, namespace, &config_map, Mode::Real)?,
        };
        let written = cluster.send(request.metadata_only()).await?.json()?;
        Ok(text(&written, "/metadata/resourceVersion").into())
    }

    async fn delete_parts(&self, cluster: &Cluster, parts: &[String]) {
        join_all(parts.iter().map(|name| delete(cluster, &self.namespace, name, None))).await;
    }
}

/// Deletes a record's ConfigMap, if it still has that version.
pub async fn delete(cluster: &Cluster, namespace: &str, name: &str, version: Option<&str>) -> Result<(), Error> {
    let kind = ApiKind::of::<ConfigMap>();
    let parameters =
        DeleteParams::default().preconditions(Preconditions { resource_version: version.map(Into::into), uid: None });
    let request = Request::delete(&kind, &kind.id(Some(namespace), name), &parameters)?;
    cluster.send(request.optional(PATIENCE)).await.map(drop)
}
