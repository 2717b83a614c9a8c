//! Reads what would go along with an object: what a resource owns, and what a namespace or a definition holds.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use k8s_openapi::api::{
    apps::v1::StatefulSet,
    core::v1::{Namespace, PersistentVolume, PersistentVolumeClaim},
};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::Value;

use crate::{
    cluster::{CONCURRENCY, Cluster, Error, Query},
    history::{self, AppStore},
    model::{ApiKind, Concern, Identity, Kind, ObjectId, app::AppId},
    plan::removal::{self, Candidate, Owned, Surroundings, Terms, markers},
};

/// How long a custom kind, whose API may be down, gets to answer.
const CUSTOM_PATIENCE: Duration = Duration::from_secs(10);

/// Each kind's objects, with only their metadata unless the rule needs more. `None` is every namespace.
async fn list_all(
    cluster: &Cluster,
    kinds: Vec<Arc<ApiKind>>,
    namespace: Option<&str>,
) -> Vec<Result<Vec<Value>, Error>> {
    let list = async |kind: Arc<ApiKind>| {
        let query = Query::all(kind.clone(), namespace);
        let query = match kind.known_kind() {
            Kind::StatefulSet => query,
            Kind::Custom => query.metadata_only().optional(CUSTOM_PATIENCE),
            _ => query.metadata_only(),
        };
        cluster.list(&query).await
    };
    stream::iter(kinds).map(list).buffered(CONCURRENCY).collect().await
}

/// Reads the holders of data that the custom resources among the candidates could own.
pub async fn read_holders(
    cluster: &Cluster,
    at_risk: &[&Candidate],
    surroundings: &mut Surroundings,
) -> Result<(), Error> {
    let resources = at_risk.iter().filter(|candidate| candidate.id.is_custom());
    let scopes: BTreeSet<_> = resources.map(|resource| resource.id.namespace.as_deref()).collect();
    for scope in scopes {
        let mut built_in = vec![ApiKind::of::<PersistentVolumeClaim>(), ApiKind::of::<StatefulSet>()];
        let mut custom = cluster.all_kinds().await?;
        custom.retain(|kind| kind.is_custom() && kind.watchable && (kind.namespaced || scope.is_none()));
        if scope.is_none() {
            built_in.extend([
                ApiKind::of::<PersistentVolume>(),
                ApiKind::of::<Namespace>(),
                ApiKind::of::<CustomResourceDefinition>(),
            ]);
        }
        for answer in list_all(cluster, built_in, scope).await {
            match answer {
                Ok(objects) => surroundings.owned.extend(objects.iter().map(Owned::read)),
                Err(error) => surroundings.unseen_holders = Some(error.to_string()),
            }
        }
        // A custom kind that cannot be read matters only if it owns a holder, and that shows in the holder.
        let resources = list_all(cluster, custom, scope).await.into_iter().flatten().flatten();
        surroundings.owned.extend(resources.map(|resource| Owned::read(&resource)));
    }
    Ok(())
}

/// The kinds that a namespace can hold, but for those that Kubernetes derives from others.
fn kinds_in_a_namespace(mut kinds: Vec<Arc<ApiKind>>) -> Vec<Arc<ApiKind>> {
    kinds.retain(|kind| kind.namespaced && kind.watchable && !kind.known_kind().facts().derived);
    kinds
}

/// What is marked to be kept or is another app's, in the namespaces and of the definitions among the candidates. The user
/// has allowed the loss of all else there, and so of what the account may not read.
pub async fn precious(cluster: &Cluster, at_risk: &[&Candidate], terms: &Terms) -> Result<Vec<ObjectId>, Error> {
    let own_name = terms.app.as_ref().map(|app| app.name.to_string());
    let is_precious = |object: &Value| {
        let is_of_other_app = AppId::of(object).is_some_and(|owner| Some(&owner) != terms.app.as_ref())
            || AppStore::app_stored_in(object).is_some_and(|name| Some(name) != own_name.as_deref());
        markers::keep_marker(object).is_some() || is_of_other_app && !terms.allowed.contains(&Concern::OtherApp)
    };
    let mut precious = Vec::new();
    for Candidate { id, live, .. } in at_risk {
        let answers = match id.known_kind() {
            Kind::Namespace => {
                list_all(cluster, kinds_in_a_namespace(cluster.all_kinds().await?), Some(&id.name)).await
            }
            Kind::CustomResourceDefinition => {
                list_all(cluster, ApiKind::defined_by(&live.unpack()).into_iter().take(1).collect(), None).await
            }
            _ => continue,
        };
        precious.extend(answers.iter().flatten().flatten().find(|object| is_precious(object)).map(ObjectId::of));
    }
    Ok(precious)
}

/// An object that keeps the app's namespace from being empty, once those that are `going` have gone. Fails if any kind
/// cannot be read.
pub async fn first_occupant(cluster: &Cluster, app: &AppId, going: &[Identity]) -> Result<Option<ObjectId>, Error> {
    let is_occupant = |object: &&Value| {
        let is_own_history = AppStore::app_stored_in(object) == Some(&app.name.to_string());
        let is_bookkeeping = is_own_history || history::is_record(object);
        !is_bookkeeping && !removal::is_furniture(object) && !going.contains(&Identity::from(&ObjectId::of(object)))
    };
    let kinds = kinds_in_a_namespace(cluster.every_kind().await?);
    let objects = list_all(cluster, kinds, Some(&app.namespace)).await.into_iter().collect::<Result<Vec<_>, _>>()?;
    Ok(objects.iter().flatten().find(is_occupant).map(ObjectId::of))
}
