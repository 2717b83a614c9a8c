//! Reads the pods, workloads, accounts, Services and routes that may rest on the candidates.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet, HashSet},
};

use futures::future::join_all;
use serde_json::Value;

use crate::{
    cluster::{Cluster, Error, Query},
    engine::error::EngineError,
    model::{Identity, Kind, ObjectId, has_controller},
    plan::{
        Change, ROUTES,
        removal::{Candidate, Neighbour, Purpose},
    },
};

/// An API version and a kind.
type KindName = (&'static str, &'static str);

/// Pods can use these, and a custom resource can own one.
const USABLE: [Kind; 5] =
    [Kind::ConfigMap, Kind::Secret, Kind::ServiceAccount, Kind::PersistentVolumeClaim, Kind::Custom];
const WORKLOADS: [KindName; 6] = [
    ("apps/v1", "Deployment"),
    ("apps/v1", "StatefulSet"),
    ("apps/v1", "DaemonSet"),
    ("apps/v1", "ReplicaSet"),
    ("batch/v1", "Job"),
    ("batch/v1", "CronJob"),
];

/// What it means if a kind may not be listed.
#[derive(Clone, Copy, PartialEq)]
enum Lack {
    Fatal,
    Warned,
    Silent,
}

/// The neighbours that the `run` applies are taken from its manifests, since that is how they will be.
pub async fn read(
    cluster: &Cluster,
    at_risk: &[&Candidate],
    purpose: Purpose,
    run: &[&Change],
) -> Result<Vec<Neighbour>, EngineError> {
    let of_run: HashSet<_> = run.iter().map(|change| Identity::from(&change.id)).collect();
    let neighbours = RefCell::new(Vec::new());
    let add = |object: Value| {
        let id = ObjectId::of(&object);
        // A Deployment's old ReplicaSets name what they once used. Those that matter have pods.
        let is_revision = id.is(Kind::ReplicaSet) && has_controller(&object);
        if !is_revision && !of_run.contains(&Identity::from(&id)) {
            neighbours.borrow_mut().extend(Neighbour::read(&object));
        }
    };
    for (namespace, going) in kinds_by_namespace(at_risk) {
        let wanted = kinds_to_read(&going, purpose);
        if wanted.is_empty() {
            continue;
        }
        let lists = wanted.iter().map(|(kind, _)| list(cluster, namespace, *kind, &add));
        for (((_, kind), lack), answer) in wanted.iter().zip(join_all(lists).await) {
            match (answer, lack) {
                (Ok(()), _) | (Err(_), Lack::Silent) => {}
                (Err(error), Lack::Warned) if error.code() == Some(403) => {
                    cluster.events().warn(format!("whether any {kind} needs what is deleted is not checked: {error}"))
                }
                (Err(error), Lack::Warned | Lack::Fatal) => return Err(EngineError::FindUsers(error)),
            }
        }
        let manifests = run.iter().filter(|change| change.id.namespace.as_deref() == Some(namespace));
        neighbours.borrow_mut().extend(manifests.filter_map(|change| Neighbour::read(&change.manifest.unpack())));
    }
    Ok(neighbours.into_inner())
}

fn kinds_by_namespace<'a>(candidates: &[&'a Candidate]) -> BTreeMap<&'a str, BTreeSet<Kind>> {
    let mut kinds = BTreeMap::<_, BTreeSet<_>>::new();
    for Candidate { id, .. } in candidates {
        if let Some(namespace) = id.namespace.as_deref() {
            kinds.entry(namespace).or_default().insert(id.known_kind());
        }
    }
    kinds
}

/// For a namespace in which objects of these kinds may go.
fn kinds_to_read(going: &BTreeSet<Kind>, purpose: Purpose) -> Vec<(KindName, Lack)> {
    let is_usable = USABLE.iter().any(|kind| going.contains(kind));
    let prunes = |counts: fn(&Kind) -> bool| purpose == Purpose::Prune && going.iter().any(counts);
    let prunes_pods = prunes(|kind| kind.facts().template.is_some());
    // What a failed run has only just created is used by pods if by anything.
    let unless_going_back = |lack| if purpose == Purpose::GoBack { Lack::Silent } else { lack };

    let mut kinds = Vec::new();
    if is_usable || prunes_pods {
        kinds.push((("v1", "Pod"), Lack::Fatal));
        kinds.extend(WORKLOADS.map(|kind| (kind, unless_going_back(Lack::Fatal))));
    }
    let [ingresses, http_routes] = ROUTES;
    let (has_secret, prunes_service) = (going.contains(&Kind::Secret), prunes(|kind| *kind == Kind::Service));
    let others = [
        (("v1", "ServiceAccount"), has_secret),
        (ingresses, has_secret || prunes_service),
        (http_routes, prunes_service),
        (("v1", "Service"), prunes_pods),
    ];
    kinds.extend(
        others.into_iter().filter(|(_, matters)| *matters).map(|(kind, _)| (kind, unless_going_back(Lack::Warned))),
    );
    kinds
}

async fn list(
    cluster: &Cluster,
    namespace: &str,
    (api_version, kind): KindName,
    add: &impl Fn(Value),
) -> Result<(), Error> {
    let Some(kind) = cluster.side_kind(api_version, kind).await? else { return Ok(()) };
    cluster.list_each(&Query::all(kind, Some(namespace)), add).await
}
