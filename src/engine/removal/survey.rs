//! Reads what the rule for deleting needs to know.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use futures::future::try_join_all;
use kube::api::DeleteParams;
use serde_json::Value;

use super::{contents, deletions::Deletions};
use crate::{
    cluster::{Cluster, Error, Query, Request},
    engine::error::EngineError,
    model::{ApiKind, Concern, Identity, Kind, ObjectId, Reason, app::Listed, has_controller},
    plan::{
        Plan, ROUTES,
        removal::{Candidate, Neighbour, Purpose, Removal, Stay, Surroundings, Terms},
    },
};

/// Pods can use these.
const USABLE: [Kind; 4] = [Kind::ConfigMap, Kind::Secret, Kind::ServiceAccount, Kind::PersistentVolumeClaim];
const USERS: [(&str, &str); 7] = [
    ("v1", "Pod"),
    ("apps/v1", "Deployment"),
    ("apps/v1", "StatefulSet"),
    ("apps/v1", "DaemonSet"),
    ("apps/v1", "ReplicaSet"),
    ("batch/v1", "Job"),
    ("batch/v1", "CronJob"),
];

/// Those of the listed objects that exist. The others are noted as absent.
pub async fn find_listed(
    cluster: &Cluster,
    listed: &[&Listed],
    deletions: &mut Deletions,
) -> Result<Vec<Candidate>, Error> {
    let mut kinds = HashMap::new();
    for (group, kind) in
        BTreeSet::from_iter(listed.iter().map(|listed| (&listed.identity.group, &listed.identity.kind)))
    {
        kinds.insert((group, kind), cluster.kind_in_group(group, kind).await?);
    }
    // A kind that is no longer served in any version has taken its objects with it.
    let locate = |listed: &&Listed| {
        let Identity { group, kind, namespace, name } = &listed.identity;
        let kind = kinds.get(&(group, kind))?.as_ref()?;
        Some((kind.clone(), kind.id(namespace.as_deref(), name)))
    };
    let served: Vec<_> = listed.iter().filter_map(|listed| Some((*listed, locate(listed)?))).collect();
    let wanted: Vec<_> = served.iter().map(|(_, (kind, id))| (kind, id)).collect();
    let mut found = BTreeMap::new();
    let note = |position: usize, live: Value| {
        let (listed, (kind, _)) = &served[position];
        cluster.events().saw(&live);
        found.insert(&listed.identity, Candidate::new(kind.clone(), &live, listed.uid.clone(), listed.keep));
    };
    cluster.read_each(&wanted, note).await?;
    let absent = listed.iter().filter(|listed| !found.contains_key(&listed.identity));
    absent.for_each(|listed| deletions.note_absent(&listed.identity));
    Ok(found.into_values().collect())
}

/// `run` is the plan beside which they are deleted. Also returns what it has read around them.
pub async fn plan(
    cluster: &Cluster,
    mut candidates: Vec<Candidate>,
    terms: Terms,
    run: Option<&Plan>,
) -> Result<(Removal, Surroundings), EngineError> {
    let may_go = |candidate: &&Candidate| candidate.own_reason_to_stay(&terms).is_none();
    let at_risk: Vec<_> = candidates.iter().filter(may_go).collect();
    let forbidden =
        check_right_to_delete(cluster, at_risk.iter().map(|candidate| (&candidate.kind, &candidate.id))).await?;

    let mut surroundings = Surroundings::default();
    read_neighbours(cluster, &at_risk, terms.purpose, run, &mut surroundings).await?;
    if !terms.allowed.contains(&Concern::DataLoss) {
        contents::read_holders(cluster, &at_risk, &mut surroundings).await?;
    }
    surroundings.precious = contents::precious(cluster, &at_risk, &terms).await?;
    for candidate in &mut candidates {
        candidate.forbidden =
            forbidden.get(&(candidate.kind.clone(), candidate.id.namespace.clone())).map(|(_, words)| words.clone());
    }
    Ok((Removal::plan(candidates, &surroundings, terms), surroundings))
}

/// Fails if the account may not delete something that is to go.
pub fn require_permission(removal: &Removal) -> Result<(), EngineError> {
    for (candidate, stay) in removal.staying() {
        if let Stay::Forbidden(words) = stay {
            return Err(EngineError::MayNotDelete { id: candidate.id.clone().into(), words: words.clone() });
        }
    }
    Ok(())
}

type Shelf = (Arc<ApiKind>, Option<String>);

/// Asks the server about one object of each kind and namespace. Returns that one and the server's words where it says no.
pub async fn check_right_to_delete<'a>(
    cluster: &Cluster,
    objects: impl Iterator<Item = (&'a Arc<ApiKind>, &'a ObjectId)>,
) -> Result<BTreeMap<Shelf, (ObjectId, String)>, Error> {
    let samples: BTreeMap<Shelf, _> = objects.map(|(kind, id)| ((kind.clone(), id.namespace.clone()), id)).collect();
    let ask = async |(shelf, id): (Shelf, &ObjectId)| {
        let request = Request::delete(&shelf.0, id, &DeleteParams::background().dry_run())?;
        // The permission is checked before the object is looked for, and its kind may be yet to come.
        match cluster
            .send_expecting(request, |error| error.any_code() == Some(404) || error.is(Reason::WebhookDown))
            .await
        {
            Err(error) if error.is(Reason::MissingPermission) => Ok(Some((shelf, (id.clone(), error.to_string())))),
            Err(error) if error.any_code().is_none() => Err(error),
            _ => Ok(None),
        }
    };
    Ok(try_join_all(samples.into_iter().map(ask)).await?.into_iter().flatten().collect())
}

async fn read_neighbours(
    cluster: &Cluster,
    at_risk: &[&Candidate],
    purpose: Purpose,
    run: Option<&Plan>,
    surroundings: &mut Surroundings,
) -> Result<(), EngineError> {
    let namespaces_of = |counts: &dyn Fn(Kind) -> bool| -> BTreeSet<_> {
        let candidates = at_risk.iter().filter(|candidate| counts(candidate.id.known_kind()));
        candidates.filter_map(|candidate| candidate.id.namespace.as_deref()).collect()
    };
    let with_usable = namespaces_of(&|kind| USABLE.contains(&kind));
    let with_links = namespaces_of(&|kind| purpose == Purpose::Prune && (kind == Kind::Service || kind.is_workload()));
    let namespaces: BTreeSet<_> = with_usable.union(&with_links).copied().collect();

    let changes = run.iter().flat_map(|run| &run.changes).filter(|change| !change.is_invalid && !change.slot.is_hook);
    let changes: Vec<_> =
        changes.filter(|change| change.id.namespace.as_deref().is_some_and(|own| namespaces.contains(own))).collect();
    let of_run: HashSet<_> = changes.iter().map(|change| Identity::from(&change.id)).collect();
    let neighbours =
        RefCell::new(Vec::from_iter(changes.iter().filter_map(|change| Neighbour::read(&change.manifest.unpack()))));
    let add = |object: Value| {
        let id = ObjectId::of(&object);
        // A Deployment's old ReplicaSets name what they once used. Those that matter have pods.
        let is_revision = id.is(Kind::ReplicaSet) && has_controller(&object);
        if !is_revision && !of_run.contains(&Identity::from(&id)) {
            neighbours.borrow_mut().extend(Neighbour::read(&object));
        }
    };
    for namespace in namespaces {
        // What a failed run has only just created is used by pods if by anything.
        let is_vital = |kind: &str| with_usable.contains(namespace) && (purpose != Purpose::GoBack || kind == "Pod");
        let others = ROUTES.into_iter().chain([("v1", "Service")]).map(|kind| (kind, false));
        let kinds = USERS.into_iter().map(|kind| (kind, is_vital(kind.1))).chain(others);
        try_join_all(kinds.map(|(kind, is_vital)| list(cluster, namespace, kind, is_vital, &add))).await?;
    }
    surroundings.neighbours = neighbours.into_inner();
    Ok(())
}

async fn list(
    cluster: &Cluster,
    namespace: &str,
    (api_version, kind): (&str, &str),
    is_vital: bool,
    add: &impl Fn(Value),
) -> Result<(), EngineError> {
    let listing = async {
        let Some(kind) = cluster.side_kind(api_version, kind).await? else { return Ok(()) };
        cluster.list_each(&Query::all(kind, Some(namespace)), add).await
    };
    match listing.await {
        Err(cause) if is_vital => Err(EngineError::FindUsers(cause)),
        _ => Ok(()),
    }
}
