//! Reads what could go along with the candidates: what they own, and what a namespace or a definition holds.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use serde_json::Value;

use crate::{
    cluster::{CONCURRENCY, Cluster, Error, Query},
    history,
    model::{ApiKind, Kind},
    plan::removal::{Candidate, Dependent, Surroundings, Terms},
};

/// How long a custom kind, whose API may be down, gets to answer.
const CUSTOM_PATIENCE: Duration = Duration::from_secs(10);
/// If one of these cannot be listed, nothing can be said of what a custom resource owns.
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
    /// A custom resource may own anything. Other objects are only checked for claims, and only if those can be listed.
    pub async fn read_owned(&mut self, at_risk: &[&Candidate]) -> Result<(), Error> {
        let scopes = BTreeSet::from_iter(
            at_risk.iter().map(|candidate| (candidate.id.is_custom(), candidate.id.namespace.as_deref())),
        );
        for (is_custom, namespace) in
            scopes.into_iter().filter(|(is_custom, namespace)| *is_custom || namespace.is_some())
        {
            let mut kinds =
                if is_custom { self.cluster.all_kinds().await? } else { vec![ApiKind::of::<PersistentVolumeClaim>()] };
            // A claim that a pod owns is scratch space, and so the search ends at a workload.
            kinds.retain(|kind| {
                (kind.namespaced || namespace.is_none()) && !matches!(kind.known_kind(), Kind::Pod | Kind::ReplicaSet)
            });
            for (kind, error) in self.list(kinds, namespace).await {
                if is_custom && HOLDERS.contains(&kind) {
                    self.surroundings.unseen_holders = Some(error.to_string());
                }
            }
        }
        Ok(())
    }

    /// For a namespace or a definition.
    pub async fn read_held(&mut self, candidate: &Candidate) {
        let errors = match candidate.id.known_kind() {
            Kind::Namespace => match self.cluster.every_kind().await {
                Ok(kinds) => {
                    self.list(kinds.into_iter().filter(|kind| kind.namespaced).collect(), Some(&candidate.id.name))
                        .await
                }
                Err(error) => vec![(Kind::Namespace, error)],
            },
            Kind::CustomResourceDefinition => {
                self.list(ApiKind::defined_by(&candidate.live.unpack()).into_iter().take(1).collect(), None).await
            }
            _ => return,
        };
        for (_, error) in errors {
            if error.code() == Some(403) {
                self.surroundings.forbidden = Some(error.to_string());
            } else {
                self.surroundings.unread.insert(candidate.id.clone(), error.to_string());
            }
        }
    }

    /// Adds the objects of these kinds, in every namespace if none is given. Returns the kinds that could not be read.
    async fn list(&mut self, mut kinds: Vec<Arc<ApiKind>>, namespace: Option<&str>) -> Vec<(Kind, Error)> {
        kinds.retain(|kind| {
            (kind.watchable || kind.known_kind() == Kind::PersistentVolumeClaim) && !kind.known_kind().facts().derived
        });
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

    pub fn add(&mut self, object: &Value) {
        self.surroundings.dependents.extend((!history::is_record(object)).then(|| Dependent::read(object, self.terms)));
    }
}
