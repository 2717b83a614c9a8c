//! Reads the pods, workloads, accounts, Services and routes that may rest on the candidates.

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashSet},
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

/// Pods can use these, and a custom resource can own one.
const USABLE: [Kind; 5] =
    [Kind::ConfigMap, Kind::Secret, Kind::ServiceAccount, Kind::PersistentVolumeClaim, Kind::Custom];
const WITH_PODS: [(&str, &str); 7] = [
    ("v1", "Pod"),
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

/// Those of the `run` are taken from its manifests.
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
    for namespace in BTreeSet::from_iter(at_risk.iter().filter_map(|candidate| candidate.id.namespace.as_deref())) {
        let beside = at_risk.iter().filter(|candidate| candidate.id.namespace.as_deref() == Some(namespace));
        let wanted = kinds_to_read(&beside.map(|candidate| candidate.id.known_kind()).collect(), purpose);
        let answers = join_all(wanted.iter().map(|(kind, _)| list(cluster, namespace, *kind, &add))).await;
        for (((_, kind), lack), error) in
            wanted.iter().zip(answers).filter_map(|(kind, answer)| Some((kind, answer.err()?)))
        {
            match lack {
                Lack::Silent => {}
                Lack::Warned if error.code() == Some(403) => {
                    cluster.events().warn(format!("whether any {kind} needs what is deleted is not checked: {error}"))
                }
                Lack::Warned | Lack::Fatal => return Err(EngineError::FindUsers(error)),
            }
        }
        let manifests =
            run.iter().filter(|change| !wanted.is_empty() && change.id.namespace.as_deref() == Some(namespace));
        neighbours.borrow_mut().extend(manifests.filter_map(|change| Neighbour::read(&change.manifest.unpack())));
    }
    Ok(neighbours.into_inner())
}

/// For a namespace in which objects of these kinds may go.
fn kinds_to_read(going: &BTreeSet<Kind>, purpose: Purpose) -> Vec<((&'static str, &'static str), Lack)> {
    let is_usable = USABLE.iter().any(|kind| going.contains(kind));
    let prunes = |counts: fn(&Kind) -> bool| purpose == Purpose::Prune && going.iter().any(counts);
    let prunes_pods = prunes(|kind| kind.facts().template.is_some());
    // What a failed run has only just created is used by pods if by anything.
    let unless_going_back = |lack| if purpose == Purpose::GoBack { Lack::Silent } else { lack };

    let mut kinds = Vec::new();
    if is_usable || prunes_pods {
        kinds.extend(
            WITH_PODS.map(|kind| (kind, if kind.1 == "Pod" { Lack::Fatal } else { unless_going_back(Lack::Fatal) })),
        );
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
    (api_version, kind): (&str, &str),
    add: &impl Fn(Value),
) -> Result<(), Error> {
    let Some(kind) = cluster.side_kind(api_version, kind).await? else { return Ok(()) };
    cluster.list_each(&Query::all(kind, Some(namespace)), add).await
}
