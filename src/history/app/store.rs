//! Keeps an app in Secrets: the head, which has the inventory and the list of revisions, and the parts of each
//! revision's manifests. There is no lock: each write of the head names the resource version that it was made from.
//!
//! The head names a revision's parts before they are written and until they are deleted, so none is ever orphaned.

use futures::future::{join_all, try_join_all};
use k8s_openapi::api::core::v1::Secret;
use kube::api::{DeleteParams, Patch, Preconditions};
use serde_json::Value;

use super::{
    error::AppError,
    format::{self, PackedRelease},
};
use crate::{
    cluster::{Cluster, Error, Mode, Request},
    model::{
        ApiKind, ObjectId, Reason,
        app::{App, AppId, Revision},
        text,
    },
};

pub struct AppStore {
    pub id: AppId,
    /// As it was last read or written.
    pub app: App,
    /// The head's, if that exists.
    resource_version: Option<String>,
}

impl AppStore {
    /// An empty app if there is none.
    pub async fn read(cluster: &Cluster, id: &AppId) -> Result<Self, AppError> {
        let mut store = Self { id: id.clone(), app: App::default(), resource_version: None };
        if let Some(head) = store.get(cluster, &format::head_name(id)).await? {
            store.app = format::read_head(id, &head)?;
            store.resource_version = Some(text(&head, "/metadata/resourceVersion").into());
        }
        Ok(store)
    }

    pub fn exists(&self) -> bool {
        self.resource_version.is_some()
    }

    /// Finds out whether the account may keep an app. The server checks a permission before it looks at the request.
    pub async fn check_permissions(&self, cluster: &Cluster) -> Result<(), AppError> {
        let (kind, head) = (ApiKind::of::<Secret>(), self.secret_id(&format::head_name(&self.id)));
        let empty = format::head(&self.id, &App::default());
        let requests = [
            Request::create(&kind, Some(&self.id.namespace), &empty, Mode::DryRun),
            Request::patch(&kind, &head, &Patch::Merge(Value::Object(Default::default())), Mode::DryRun),
            Request::delete(&kind, &head, &DeleteParams::default().dry_run()),
        ];
        // Such a webhook may be what a rollback is about to delete.
        let is_webhook_down = |error: &Error| error.is(Reason::WebhookDown);
        let try_out = async |request: Result<Request, Error>| {
            let answer = cluster.send_expecting(request?.metadata_only(), is_webhook_down).await;
            match answer {
                Err(error) if is_webhook_down(&error) => Ok(()),
                Err(error) if error.is(Reason::MissingPermission) || error.rejection().is_none() => Err(error),
                _ => Ok(()),
            }
        };
        try_join_all(requests.map(try_out)).await.map(drop).map_err(|cause| self.failed("keep", cause))
    }

    /// Changes the app and saves it. If another run got there first, does the same to its version.
    pub async fn update<T>(&mut self, cluster: &Cluster, change: impl Fn(&mut App) -> T) -> Result<T, AppError> {
        let mut conflicts = 0;
        loop {
            let mut changed = self.app.clone();
            let result = change(&mut changed);
            let Err(error) = self.save(cluster, changed).await else { return Ok(result) };
            let is_gone = error.code() == Some(404) && self.exists();
            if error.code() != Some(409) && !is_gone {
                return Err(self.failed("write", error));
            }
            cluster.pause_after(error, conflicts).await.map_err(|cause| self.failed("write", cause))?;
            conflicts += 1;
            *self = Self::read(cluster, &self.id).await?;
        }
    }

    async fn save(&mut self, cluster: &Cluster, app: App) -> Result<(), Error> {
        let (kind, mut head) = (ApiKind::of::<Secret>(), format::head(&self.id, &app));
        let request = match &self.resource_version {
            Some(version) => {
                head["metadata"]["resourceVersion"] = version.clone().into();
                Request::patch(&kind, &self.secret_id(&format::head_name(&self.id)), &Patch::Merge(head), Mode::Real)?
            }
            None => Request::create(&kind, Some(&self.id.namespace), &head, Mode::Real)?,
        };
        let written = cluster.send(request.metadata_only()).await?.json()?;
        (self.app, self.resource_version) = (app, Some(text(&written, "/metadata/resourceVersion").into()));
        Ok(())
    }

    pub async fn write_release(&self, cluster: &Cluster, release: &PackedRelease) -> Result<(), AppError> {
        for part in release.secrets(&self.id) {
            let request = Request::create(&ApiKind::of::<Secret>(), Some(&self.id.namespace), &part, Mode::Real);
            match async { cluster.send(request?.metadata_only()).await }.await {
                // An earlier attempt has written it, and its answer was lost.
                Err(error) if error.code() != Some(409) => return Err(self.failed("write", error)),
                _ => {}
            }
        }
        Ok(())
    }

    /// The revision's manifests, which may hold Secrets.
    pub async fn read_release(&self, cluster: &Cluster, revision: &Revision) -> Result<Vec<Value>, AppError> {
        let mut parts = Vec::new();
        for name in &revision.release.parts {
            let part = if format::is_part_name(&self.id, name) { self.get(cluster, name).await? } else { None };
            let missing = || AppError::MissingRevision { number: revision.number, secret: name.clone() };
            parts.push(part.ok_or_else(missing)?);
        }
        format::read_release(revision, &parts)
    }

    /// Deletes the Secrets of dropped revisions, and returns the names of those that are gone. The others stay listed for
    /// the next run.
    pub async fn delete_discarded(&self, cluster: &Cluster) -> Vec<String> {
        let delete = async |name: &String| {
            let is_gone = !format::is_part_name(&self.id, name) || self.delete(cluster, name, None).await.is_ok();
            is_gone.then(|| name.clone())
        };
        join_all(self.app.discarded.iter().map(delete)).await.into_iter().flatten().collect()
    }

    /// False if someone has written to it since it was read.
    pub async fn delete_head(&self, cluster: &Cluster) -> Result<bool, AppError> {
        match self.delete(cluster, &format::head_name(&self.id), self.resource_version.clone()).await {
            Ok(()) => Ok(true),
            Err(error) if error.code() == Some(409) => Ok(false),
            Err(error) => Err(self.failed("delete", error)),
        }
    }

    async fn delete(&self, cluster: &Cluster, name: &str, resource_version: Option<String>) -> Result<(), Error> {
        let parameters = DeleteParams::default().preconditions(Preconditions { resource_version, uid: None });
        match cluster.send(Request::delete(&ApiKind::of::<Secret>(), &self.secret_id(name), &parameters)?).await {
            Err(error) if error.code() != Some(404) => Err(error),
            _ => Ok(()),
        }
    }

    async fn get(&self, cluster: &Cluster, name: &str) -> Result<Option<Value>, AppError> {
        cluster.get(&ApiKind::of::<Secret>(), &self.secret_id(name)).await.map_err(|cause| self.failed("read", cause))
    }

    fn secret_id(&self, name: &str) -> ObjectId {
        ApiKind::of::<Secret>().id(Some(&self.id.namespace), name)
    }

    fn failed(&self, doing: &'static str, cause: Error) -> AppError {
        AppError::Access { doing, app: self.id.clone(), cause: cause.into() }
    }
}
