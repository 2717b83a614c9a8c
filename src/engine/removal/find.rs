//! Finds the live objects that an inventory lists.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use k8s_openapi::{
    api::core::v1::Namespace, apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use serde_json::Value;

use super::deletions::Deletions;
use crate::{
    cluster::{Cluster, Error, Query},
    model::{
        ApiKind, DeletionState, Identity, ObjectId,
        app::{AppId, Listed},
        is_built_in, text,
    },
    plan::removal::Candidate,
};

/// Those of the listed objects that exist. The others are noted as absent.
pub async fn listed(cluster: &Cluster, listed: &[&Listed], deletions: &mut Deletions) -> Result<Vec<Candidate>, Error> {
    let mut kinds = HashMap::new();
    let names: BTreeSet<_> = listed.iter().map(|listed| (&listed.identity.group, &listed.identity.kind)).collect();
    for (group, kind) in names {
        kinds.insert((group, kind), cluster.kind_in_group(group, kind).await?);
    }
    let locate = |Listed { identity, .. }: &Listed| {
        let kind = kinds.get(&(&identity.group, &identity.kind))?.as_ref()?;
        Some((kind.clone(), kind.id(identity.namespace.as_deref(), &identity.name)))
    };
    let served: Vec<_> = listed.iter().filter_map(|listed| Some((*listed, locate(listed)?))).collect();
    let wanted: Vec<_> = served.iter().map(|(_, (kind, id))| (kind, id)).collect();
    let mut found = BTreeMap::new();
    let note = |position: usize, live: Value| {
        let (listed, (kind, _)) = &served[position];
        cluster.events().saw(&live);
        found.insert(&listed.identity, Candidate::new(kind.clone(), &live, Some(listed)));
    };
    cluster.read_each(&wanted, note).await?;

    let has_unserved = kinds.iter().any(|((group, _), served)| served.is_none() && !is_built_in(group));
    let dormant = if has_unserved { dormant_kinds(cluster).await? } else { HashSet::new() };
    for Listed { identity, .. } in listed.iter().filter(|listed| !found.contains_key(&listed.identity)) {
        let Identity { group, kind, namespace, name } = identity.clone();
        if dormant.contains(&(group.clone(), kind.clone())) {
            let id = ObjectId { api_version: format!("{group}/"), kind, namespace, name };
            deletions.note(&id, DeletionState::Kept, "its definition serves no version, so it cannot be read");
        } else {
            deletions.note_absent(identity);
        }
    }
    Ok(found.into_values().collect())
}

/// The group and kind of each definition that serves no version, and still has its objects. Any other kind that is not
/// served has taken them with it.
async fn dormant_kinds(cluster: &Cluster) -> Result<HashSet<(String, String)>, Error> {
    let mut dormant = HashSet::new();
    let note = |definition: Value| {
        if ApiKind::defined_by(&definition).is_empty() {
            dormant.insert((text(&definition, "/spec/group").into(), text(&definition, "/spec/names/kind").into()));
        }
    };
    match cluster.list_each(&Query::all(ApiKind::of::<CustomResourceDefinition>(), None), note).await {
        Err(error) if error.code() != Some(403) => Err(error),
        _ => Ok(dormant),
    }
}

/// The app's own namespace, if that has one of its marks. It need not be listed: the inventory is inside it, and so is
/// younger than it and does not outlast it.
pub async fn app_namespace(cluster: &Cluster, app: &AppId) -> Result<Option<Candidate>, Error> {
    let kind = ApiKind::of::<Namespace>();
    let live = match cluster.get(&kind, &kind.id(None, &app.namespace)).await {
        // An account that is confined to the namespace did not create it.
        Err(error) if error.code() == Some(403) => None,
        live => live?,
    };
    let is_the_apps = |live: &Value| AppId::of(live).or_else(|| AppId::that_created(live)).as_ref() == Some(app);
    Ok(live.filter(is_the_apps).map(|live| Candidate::new(kind, &live, None)))
}
