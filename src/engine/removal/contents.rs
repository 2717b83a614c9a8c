//! Reads what could go along with the candidates: what they own, and what a namespace or a definition holds.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use serde_json::Value;

use crate::{
    cluster::{CONCURRENCY, Cluster, Error, Query},
    history,
    model::{ApiKind, Kind, Packed, items},
    plan::removal::{Candidate, Dependent, Surroundings, Terms},
};

/// How long a custom kind, whose API may be down, gets to answer.
const CUSTOM_PATIENCE: Duration = Duration::from_secs(10);
/// If one of these may not be listed, nothing can be said of what a custom resource owns.
const HOLDERS: [Kind; 5] = [
    Kind::PersistentVolumeClaim,
    Kind::StatefulSet,
    Kind::PersistentVolume,
    Kind::Namespace,
    Kind::CustomResourceDefinition,
];

pub struct Reader<'a> {
    pub cluster: &'a Cluster,
    pub terms: &'a Terms,
    pub surroundings: &'a mut Surroundings,
}

impl Reader<'_> {
    /// A custom resource may own anything. Other objects are only checked for claims, and only if those may be listed.
    pub async fn read_owned(&mut self, at_risk: &[&Candidate]) -> Result<(), Error> {
        let mut scopes = BTreeMap::<_, Vec<_>>::new();
        let owners = at_risk.iter().map(|candidate| &candidate.id);
        for id in owners.filter(|id| id.is_custom() || id.namespace.is_some()) {
            scopes.entry((id.is_custom(), id.namespace.as_deref())).or_default().push(id);
        }
        let has_custom = scopes.keys().any(|(is_custom, _)| *is_custom);
        let all_kinds = if has_custom { self.cluster.all_kinds().await? } else { Vec::new() };
        for ((is_custom, namespace), owners) in scopes {
            let mut kinds = if is_custom { all_kinds.clone() } else { vec![ApiKind::of::<PersistentVolumeClaim>()] };
            kinds.retain(|kind| kind.namespaced || namespace.is_none());
            // A claim that a pod owns is scratch space, and so the search ends at a workload.
            kinds.retain(|kind| !matches!(kind.known_kind(), Kind::Pod | Kind::ReplicaSet));
            let may_hide_data = |(kind, error): &(Kind, Error)| {
                let must_be_listed = is_custom && HOLDERS.contains(kind);
                must_be_listed || error.code() != Some(403)
            };
            if let Some((_, error)) = self.list(kinds, namespace).await.into_iter().find(may_hide_data) {
                self.surroundings.unseen.extend(owners.into_iter().map(|id| (id.clone(), error.to_string())));
            }
        }
        Ok(())
    }

    /// For a namespace or a definition.
    pub async fn read_held(&mut self, candidate: &Candidate) {
        let errors = match candidate.id.known_kind() {
            Kind::Namespace => match self.cluster.every_kind().await {
                Ok(mut kinds) => {
                    kinds.retain(|kind| kind.namespaced);
                    self.list(kinds, Some(&candidate.id.name)).await
                }
                Err(error) => vec![(Kind::Namespace, error)],
            },
            Kind::CustomResourceDefinition => {
                self.list(ApiKind::defined_by(&candidate.live.unpack()).into_iter().take(1).collect(), None).await
            }
            _ => return,
        };
        let Surroundings { unseen, unread, .. } = &mut *self.surroundings;
        for (_, error) in errors {
            let gaps = if error.code() == Some(403) { &mut *unseen } else { &mut *unread };
            gaps.insert(candidate.id.clone(), error.to_string());
        }
    }

    /// Adds the objects of these kinds, in every namespace if none is given. Returns the kinds that could not be read.
    async fn list(&mut self, mut kinds: Vec<Arc<ApiKind>>, namespace: Option<&str>) -> Vec<(Kind, Error)> {
        kinds.retain(|kind| kind.watchable || kind.known_kind() == Kind::PersistentVolumeClaim);
        kinds.retain(|kind| !kind.known_kind().facts().derived);
        let cluster = self.cluster;
        let list = async |kind: Arc<ApiKind>| {
            let (query, kind) = (Query::all(kind.clone(), namespace), kind.known_kind());
            let query = match kind {
                // Its spec says whether it deletes its claims.
                Kind::StatefulSet => query,
                Kind::Custom => query.metadata_only().optional(CUSTOM_PATIENCE),
                _ => query.metadata_only(),
            };
            (kind, cluster.list(&query).await)
        };
        let (mut answers, mut errors) = (stream::iter(kinds).map(list).buffered(CONCURRENCY), Vec::new());
        while let Some((kind, answer)) = answers.next().await {
            match answer {
                Ok(objects) => objects.iter().for_each(|object| self.add(object)),
                Err(error) => errors.push((kind, error)),
            }
        }
        errors
    }

    /// For objects that have been read already.
    pub fn add_if_owned<'p>(&mut self, objects: impl Iterator<Item = &'p Packed>) {
        let is_owned = |object: &Value| !items(object, "/metadata/ownerReferences").is_empty();
        objects.map(Packed::unpack).filter(is_owned).for_each(|object| self.add(&object));
    }

    fn add(&mut self, object: &Value) {
        if !history::is_record(object) {
            self.surroundings.dependents.push(Dependent::read(object, self.terms));
        }
    }
}
