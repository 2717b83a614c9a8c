//! Reads a release's revisions from the Secrets or ConfigMaps that Helm keeps them in.
//!
//! `helm history` is not used, since it is too slow to follow a running Helm with, and no command sets a status.

use std::{env, sync::Arc};

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use serde_json::Value;

use super::format::{self, HelmRevision, Status};
use crate::{
    cluster::{Cluster, Error, Query, Request},
    history::PATIENCE,
    model::{ApiKind, Kind, ObjectId, ReleaseId, text},
};

/// A label on a revision, by which rollcheck tells the one that its Helm has made from that of a Helm beside it.
pub const MARKER: &str = "rollcheck.dev/invocation";
/// A label with a revision's own number, since later ones inherit it. It outlasts the status, which Helm turns into
/// `superseded` once an upgrade from that revision succeeds.
const FAILED: &str = "rollcheck.dev/failed";
const WRITE_ATTEMPTS: u32 = 3;

#[derive(Debug, thiserror::Error)]
pub enum HistoryError {
    #[error("cannot use Helm's history: {0}")]
    Cluster(#[from] Error),
    #[error("HELM_DRIVER is {0}, and rollcheck reads Helm's history only from Secrets and ConfigMaps")]
    Driver(String),
    #[error("{0} does not hold a revision that Helm could read")]
    Damaged(ObjectId),
    #[error("{0}, a part of Helm's history, has been deleted")]
    Missing(ObjectId),
}

/// What the labels say of one revision.
#[derive(Clone)]
pub struct Listing {
    pub release: ReleaseId,
    pub number: u64,
    pub status: Status,
    /// By the server's clock.
    pub created: Timestamp,
    /// Changes whenever Helm writes to it.
    pub resource_version: String,
    /// The Secret or ConfigMap that holds it.
    pub id: ObjectId,
}

#[derive(Clone)]
pub struct ReleaseHistory {
    kind: Arc<ApiKind>,
    pub namespace: String,
    /// Absent if Helm is to generate it.
    pub name: Option<String>,
    /// Oldest first.
    pub revisions: Vec<Listing>,
}

impl ReleaseHistory {
    pub async fn read(cluster: &Cluster, namespace: &str, name: Option<&str>) -> Result<Self, HistoryError> {
        let mut history =
            Self { kind: storage_kind()?, namespace: namespace.into(), name: name.map(Into::into), revisions: vec![] };
        if name.is_some() {
            history.revisions = history.list(cluster, None).await?;
        }
        Ok(history)
    }

    /// False only if Helm is known to have uninstalled or forgotten it.
    pub async fn may_be_live(cluster: &Cluster, ReleaseId { name, namespace }: &ReleaseId) -> bool {
        match Self::read(&cluster.until(tokio::time::Instant::now() + PATIENCE), namespace, Some(name)).await {
            Ok(history) => history.is_installed(),
            Err(_) => true,
        }
    }

    pub fn command_to_forget(ReleaseId { name, namespace }: &ReleaseId) -> String {
        let plural = storage_kind().map_or("secrets".into(), |kind| kind.plural.clone());
        format!("kubectl delete {plural} -n {namespace} -l owner=helm,name={name}")
    }

    pub fn last(&self) -> Option<&Listing> {
        self.revisions.last()
    }

    /// 0 if there is no revision.
    pub fn last_number(&self) -> u64 {
        self.last().map_or(0, |last| last.number)
    }

    pub fn is_last_deployed(&self) -> bool {
        self.last().is_some_and(|last| last.status == Status::Deployed)
    }

    /// Oldest first.
    pub fn after(&self, number: u64) -> impl Iterator<Item = &Listing> {
        self.revisions.iter().filter(move |revision| revision.number > number)
    }

    /// The revisions that have failed in a row at the end, newest first.
    pub fn last_failures(&self) -> impl Iterator<Item = &Listing> {
        self.revisions.iter().rev().take_while(|listing| listing.status == Status::Failed)
    }

    pub fn find(&self, number: u64) -> Option<&Listing> {
        self.revisions.iter().find(|revision| revision.number == number)
    }

    pub fn is_installed(&self) -> bool {
        self.last().is_some_and(|last| last.status != Status::Uninstalled)
    }

    /// The revision that an upgrade starts from, and whose objects it deletes if the chart has lost them.
    pub fn base(&self) -> Option<&Listing> {
        let deployed = self.revisions.iter().rfind(|revision| revision.status == Status::Deployed);
        deployed.or(self.last()).filter(|_| self.is_installed())
    }

    /// The newest revision that has not failed, and was not followed by an uninstall.
    pub fn newest_good(&self) -> Option<&Listing> {
        self.newest_good_before(u64::MAX)
    }

    /// The same, among the revisions before this one.
    pub fn newest_good_before(&self, number: u64) -> Option<&Listing> {
        let earlier = self.revisions.iter().rev().filter(|revision| revision.number < number);
        let mut earlier = earlier.take_while(|revision| revision.status != Status::Uninstalled);
        // A rollback that Helm could not finish marks the failed revision before it as superseded.
        let deployed = earlier.clone().find(|revision| revision.status == Status::Deployed);
        deployed.or_else(|| earlier.find(|revision| revision.status.is_good()))
    }

    /// The revisions as they are now, oldest first. With a `marker`, only those that carry it.
    pub async fn list(&self, cluster: &Cluster, marker: Option<&str>) -> Result<Vec<Listing>, HistoryError> {
        let mut selector = String::from("owner=helm");
        selector.extend(self.name.iter().map(|name| format!(",name={name}")));
        selector.extend(marker.map(|marker| format!(",{MARKER}={marker}")));
        let query = Query::all(self.kind.clone(), Some(&self.namespace)).labels(selector).metadata_only();
        let mut revisions: Vec<_> = cluster.list(&query).await?.iter().filter_map(Listing::of).collect();
        revisions.sort_by_key(|revision| revision.number);
        Ok(revisions)
    }

    pub async fn open(&self, cluster: &Cluster, revision: &Listing) -> Result<HelmRevision, HistoryError> {
        let stored = self.fetch(cluster, revision).await?;
        HelmRevision::decode(&self.text_in(&stored)).map_err(|_| HistoryError::Damaged(revision.id.clone()))
    }

    /// This replaces the object, as Helm does, and so needs no permission that Helm does not.
    pub async fn set_status(
        &self,
        cluster: &Cluster,
        revision: &Listing,
        status: Status,
        description: Option<&str>,
    ) -> Result<(), HistoryError> {
        let mut attempts = 1;
        loop {
            let mut stored = self.fetch(cluster, revision).await?;
            let text = format::with_status(&self.text_in(&stored), status, description)
                .map_err(|_| HistoryError::Damaged(revision.id.clone()))?;
            stored["data"]["release"] = if self.is_in_secrets() { BASE64.encode(text) } else { text }.into();
            stored["metadata"]["labels"]["status"] = status.to_string().into();
            if status == Status::Failed {
                stored["metadata"]["labels"][FAILED] = revision.number.to_string().into();
            }
            match cluster.send(Request::replace(&self.kind, &revision.id, &stored)?.metadata_only()).await {
                Err(error) if error.code() == Some(409) && attempts < WRITE_ATTEMPTS => attempts += 1,
                result => return Ok(result.map(drop)?),
            }
        }
    }

    async fn fetch(&self, cluster: &Cluster, revision: &Listing) -> Result<Value, HistoryError> {
        cluster.get(&self.kind, &revision.id).await?.ok_or_else(|| HistoryError::Missing(revision.id.clone()))
    }

    fn is_in_secrets(&self) -> bool {
        self.kind.known_kind() == Kind::Secret
    }

    fn text_in(&self, stored: &Value) -> Vec<u8> {
        let written = text(stored, "/data/release");
        if self.is_in_secrets() { BASE64.decode(written).unwrap_or_default() } else { written.into() }
    }
}

impl Listing {
    fn of(stored: &Value) -> Option<Self> {
        let (id, labels) = (ObjectId::of(stored), &stored["metadata"]["labels"]);
        let has_failed = labels[FAILED] == labels["version"] && labels["status"] == "superseded";
        Some(Self {
            release: ReleaseId { name: text(labels, "/name").into(), namespace: id.namespace.clone()? },
            number: text(labels, "/version").parse().ok()?,
            status: if has_failed { Status::Failed } else { text(labels, "/status").parse().unwrap_or_default() },
            created: text(stored, "/metadata/creationTimestamp").parse().ok()?,
            resource_version: text(stored, "/metadata/resourceVersion").into(),
            id,
        })
    }
}

pub fn check_driver() -> Result<(), HistoryError> {
    storage_kind().map(drop)
}

/// Helm reads the same variable.
fn storage_kind() -> Result<Arc<ApiKind>, HistoryError> {
    match &*env::var("HELM_DRIVER").unwrap_or_default() {
        "" | "secret" | "secrets" => Ok(ApiKind::of::<Secret>()),
        "configmap" | "configmaps" => Ok(ApiKind::of::<ConfigMap>()),
        other => Err(HistoryError::Driver(other.into())),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{Status::*, *};

    fn history(statuses: &[Status]) -> ReleaseHistory {
        let listing = |(status, number): (&Status, u64)| {
            let labels = json!({"version": number.to_string(), "status": status.to_string()});
            Listing::of(
                &json!({"metadata": {"namespace": "a", "labels": labels, "creationTimestamp": Timestamp::UNIX_EPOCH}}),
            )
        };
        let revisions = statuses.iter().zip(1..).filter_map(listing).collect();
        ReleaseHistory { kind: ApiKind::of::<Secret>(), namespace: "a".into(), name: None, revisions }
    }

    #[test]
    fn a_rollback_passes_over_what_has_failed_and_stops_at_an_uninstall() {
        for (statuses, expected) in [
            (&[Superseded, Deployed][..], Some(1)),
            (&[Deployed, Failed, Failed], Some(1)),
            (&[Superseded, Failed, PendingUpgrade, Deployed], Some(1)),
            (&[Deployed, Superseded, Failed], Some(1)),
            (&[Failed, Deployed], None),
            (&[Superseded, Uninstalled, Failed], None),
        ] {
            let history = history(statuses);
            let target = history.newest_good_before(statuses.len() as u64);
            assert_eq!(target.map(|target| target.number), expected, "{statuses:?}");
        }
    }
}
