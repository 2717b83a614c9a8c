//! The objects of one of Helm's revisions.

use std::collections::HashMap;

use serde_json::Value;

use crate::{
    cluster::Cluster,
    engine::{error::EngineError, planning::place},
    history::helm::{HelmHook, HelmRevision, Listing, ReleaseHistory},
    manifests::helm::objects_in,
    model::{Manifest, ObjectId, Origin, Packed},
    plan::{Namespaces, Placed, removal::Neighbour},
};

/// The revision's objects, without its hooks.
pub fn manifests_of(cluster: &Cluster, revision: &HelmRevision, namespace: &str) -> Result<Vec<Manifest>, EngineError> {
    read(cluster, Origin::whole(format!("release {}", revision.name)), &revision.manifest, namespace)
}

/// The revision's hooks for any of these events.
pub fn hooks_of(
    cluster: &Cluster,
    revision: &HelmRevision,
    events: &[String],
    namespace: &str,
) -> Result<Vec<Manifest>, EngineError> {
    let mut manifests = Vec::new();
    for hook in revision.hooks.iter().filter(|hook| events.iter().any(|event| hook.is_for(event))) {
        manifests.extend(manifests_of_hook(cluster, hook, namespace)?);
    }
    Ok(manifests)
}

pub fn manifests_of_hook(cluster: &Cluster, hook: &HelmHook, namespace: &str) -> Result<Vec<Manifest>, EngineError> {
    read(cluster, Origin::whole(&hook.path), &hook.manifest, namespace)
}

/// From now on, no output shows the values of the Secrets among them.
pub fn read(cluster: &Cluster, origin: Origin, text: &str, namespace: &str) -> Result<Vec<Manifest>, EngineError> {
    let mut manifests = objects_in(origin, text).map_err(EngineError::Input)?;
    for manifest in &mut manifests {
        manifest.default_to_namespace(namespace);
        cluster.events().saw(&manifest.object);
    }
    Ok(manifests)
}

/// The objects of the release's latest revision. Nothing if it is not installed.
pub async fn stored_manifests(
    cluster: &Cluster,
    history: &ReleaseHistory,
) -> Result<Option<Vec<Manifest>>, EngineError> {
    let Some(last) = history.last().filter(|_| history.is_installed()) else { return Ok(None) };
    manifests_of(cluster, &history.open(cluster, last).await?, &history.namespace).map(Some)
}

/// Fetches the revision, and places its objects.
pub async fn read_placed(
    cluster: &Cluster,
    history: &ReleaseHistory,
    listing: &Listing,
) -> Result<Vec<Placed>, EngineError> {
    placed_of(cluster, &history.open(cluster, listing).await?, &history.namespace).await
}

pub async fn placed_of(
    cluster: &Cluster,
    revision: &HelmRevision,
    namespace: &str,
) -> Result<Vec<Placed>, EngineError> {
    placed(cluster, manifests_of(cluster, revision, namespace)?, namespace).await
}

/// It leaves out a second copy of an object, which Helm allows, and a kind that the cluster has dropped since.
pub async fn placed(cluster: &Cluster, manifests: Vec<Manifest>, namespace: &str) -> Result<Vec<Placed>, EngineError> {
    Ok(place(cluster, manifests, &Namespaces::defaulting_to(namespace)).await?.0)
}

/// The live states of those objects that exist.
pub async fn read_live<'a>(
    cluster: &Cluster,
    objects: impl IntoIterator<Item = &'a Placed>,
) -> Result<HashMap<ObjectId, Packed>, EngineError> {
    let wanted: Vec<_> = objects.into_iter().map(|object| (&object.kind, &object.id)).collect();
    let mut live = HashMap::new();
    let found = |position: usize, object| {
        cluster.events().saw(&object);
        live.insert(wanted[position].1.clone(), Packed::new(&object));
    };
    cluster.read_each(&wanted, found).await?;
    Ok(live)
}

/// Objects that may name others, as a workload names its Secrets.
pub struct Users(Vec<Neighbour>);

impl Users {
    pub fn among<'a>(objects: impl IntoIterator<Item = &'a Value>) -> Self {
        Self(objects.into_iter().filter_map(Neighbour::read).collect())
    }

    pub fn among_manifests(manifests: &[Manifest]) -> Self {
        Self::among(manifests.iter().map(|manifest| &manifest.object))
    }

    /// The first that names this object.
    pub fn of(&self, id: &ObjectId) -> Option<&ObjectId> {
        self.0.iter().find(|user| user.needs(id)).map(|user| &user.id)
    }
}
