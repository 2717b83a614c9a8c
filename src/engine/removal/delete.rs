//! Deletes a removal's groups in turn, and waits until each has gone. It never removes a finalizer.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    time::Duration,
};

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DeleteParams, Preconditions};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::deletions::Deletions;
use crate::{
    cluster::{CONCURRENCY, Cluster, Error, Query, Request},
    engine::{error::EngineError, notice::Notice, tenure::Tenure, writer::POLL_INTERVAL},
    model::{ApiKind, DeletionState, Event, Kind, ObjectId, Pods, is_terminating, text},
    plan::removal::{Candidate, Neighbour, Removal, Stay, Terms, first_held, what_blocks},
};

/// A pod gets 30 s to stop unless it asks for more. What a slower one uses is left for the next run.
const PODS_STOPPING: Duration = Duration::from_secs(45);
/// The garbage collector takes a moment to come to the pods of what has just been deleted.
const PODS_NOTICED: Duration = Duration::from_secs(3);
const LONGEST_POLL_INTERVAL: Duration = Duration::from_secs(2);

enum Sent {
    Gone,
    /// It has this UID.
    Terminating(String),
    Stays(Stay),
}

/// The tenure is checked before each group. After a failure no further group begins, since the one that stays may need it.
pub async fn carry_out(
    cluster: &Cluster,
    removal: &Removal,
    deletions: &mut Deletions,
    tenure: &Tenure,
) -> Result<(), EngineError> {
    deletions.expect(removal);
    let (terms, mut still_used) = (&removal.terms, Vec::new());
    for positions in &removal.groups {
        let mut departures = positions.iter().map(|&position| &removal.departures[position]);
        let mut group: Vec<_> = departures.clone().map(|departure| &departure.candidate).collect();
        if departures.any(|departure| departure.is_still_used) {
            let in_use = wait_until_unused(cluster, &group).await?;
            in_use.iter().for_each(|(id, pod)| deletions.note_stay(id, &Stay::InUse(pod.clone()), terms));
            group.retain(|candidate| !in_use.contains_key(&candidate.id));
            still_used.extend(in_use.into_keys());
        }
        // A namespace, say, would take with it what has had to stay.
        group.retain(|candidate| {
            let Some(used) = first_held(candidate, &still_used) else { return true };
            deletions.note_stay(&candidate.id, &Stay::Holds(used.clone()), terms);
            false
        });
        tenure.check(cluster).await?;
        if cluster.is_overdue() {
            return Err(EngineError::DeleteInTime);
        }
        let terminating = delete_at_once(cluster, group, terms, deletions).await?;
        wait_until_gone(cluster, terminating, deletions).await?;
    }
    Ok(())
}

/// Returns the objects that pods go on using, each with one of those.
async fn wait_until_unused(cluster: &Cluster, group: &[&Candidate]) -> Result<HashMap<ObjectId, ObjectId>, Error> {
    let namespaces: BTreeSet<_> = group.iter().filter_map(|candidate| candidate.id.namespace.as_deref()).collect();
    let (began, mut notice) = (Instant::now(), Notice::if_slow());
    loop {
        let mut pods = Vec::new();
        for namespace in &namespaces {
            let query = Query::all(ApiKind::of::<Pod>(), Some(namespace));
            cluster.list_each(&query, |pod| pods.extend(Neighbour::read(&pod))).await?;
        }
        let user_of = |candidate: &&Candidate| {
            let user = pods.iter().filter(|pod| pod.needs(&candidate.id)).min_by_key(|pod| pod.is_terminating)?;
            Some((candidate.id.clone(), user))
        };
        let in_use: Vec<_> = group.iter().filter_map(user_of).collect();
        let patience = |pod: &Neighbour| if pod.is_terminating { PODS_STOPPING } else { PODS_NOTICED };
        let has_time = Instant::now() + LONGEST_POLL_INTERVAL < cluster.deadline;
        let Some((id, pod)) = in_use.iter().find(|(_, pod)| has_time && began.elapsed() < patience(pod)) else {
            return Ok(in_use.into_iter().map(|(id, pod)| (id, pod.id.clone())).collect());
        };
        notice.give(cluster, format!("Waiting for {}, which uses {id}, to stop...", pod.id));
        sleep(poll_interval(began)).await;
    }
}

/// Returns those that have yet to go, with their UIDs.
async fn delete_at_once<'a>(
    cluster: &Cluster,
    group: Vec<&'a Candidate>,
    terms: &Terms,
    deletions: &mut Deletions,
) -> Result<Vec<(&'a Candidate, String)>, EngineError> {
    let delete = async |candidate| (candidate, delete(cluster, candidate, terms).await);
    let mut results = stream::iter(group).map(delete).buffered(CONCURRENCY);
    let (mut terminating, mut first_failure) = (Vec::new(), None);
    while let Some((candidate @ Candidate { id, .. }, result)) = results.next().await {
        match result {
            Ok(Sent::Gone) => note_gone(cluster, id, deletions),
            Ok(Sent::Stays(stay)) => {
                deletions.note_stay(id, &stay, terms);
                // What comes later was judged on the understanding that this one would be gone.
                first_failure.get_or_insert(EngineError::ChangedMeanwhile(id.clone()));
            }
            Ok(Sent::Terminating(uid)) => {
                deletions.note(id, DeletionState::Terminating, "");
                terminating.push((candidate, uid));
            }
            Err(cause) => {
                deletions.note(id, DeletionState::Failed, cause.to_string());
                first_failure.get_or_insert(EngineError::Delete { id: id.clone().into(), cause });
            }
        }
    }
    first_failure.map_or(Ok(terminating), Err)
}

/// The request names the UID and the version that were judged. If the object has changed, it is judged again.
async fn delete(cluster: &Cluster, candidate: &Candidate, terms: &Terms) -> Result<Sent, Error> {
    let Candidate { kind, id, .. } = candidate;
    let (mut live, mut conflicts) = (candidate.live.unpack(), 0);
    loop {
        let uid = text(&live, "/metadata/uid").to_owned();
        if is_terminating(&live) {
            return Ok(Sent::Terminating(uid));
        }
        let resource_version = Some(text(&live, "/metadata/resourceVersion").into());
        let parameters = propagation(id).preconditions(Preconditions { uid: Some(uid.clone()), resource_version });
        match cluster.send(Request::delete(kind, id, &parameters)?).await {
            Ok(reply) if is_terminating(&reply.json()?) => return Ok(Sent::Terminating(uid)),
            Ok(_) => return Ok(Sent::Gone),
            Err(error) if error.code() == Some(404) => return Ok(Sent::Gone),
            // It may have changed at any time since it was judged, so the first conflict needs no pause.
            Err(error) if error.code() == Some(409) && conflicts == 0 => {}
            Err(error) if error.code() == Some(409) => cluster.pause_after(error, conflicts - 1).await?,
            Err(error) => return Err(error),
        }
        conflicts += 1;
        let Some(newer) = cluster.get(kind, id).await? else { return Ok(Sent::Gone) };
        if let Some(stay) = candidate.reason_to_stay_now(&newer, terms) {
            return Ok(Sent::Stays(stay));
        }
        live = newer;
    }
}

/// A workload is deleted in the foreground, so that it has gone only when its pods have. A custom resource is not,
/// since its operator would make its children anew meanwhile.
fn propagation(id: &ObjectId) -> DeleteParams {
    let has_pods = id.known_kind().facts().pods != Pods::None && !id.is(Kind::Pod);
    if has_pods { DeleteParams::foreground() } else { DeleteParams::background() }
}

async fn wait_until_gone(
    cluster: &Cluster,
    mut awaited: Vec<(&Candidate, String)>,
    deletions: &mut Deletions,
) -> Result<(), EngineError> {
    let (began, mut notice) = (Instant::now(), Notice::if_slow());
    while !awaited.is_empty() {
        sleep(poll_interval(began)).await;
        let wanted: Vec<_> = awaited.iter().map(|(candidate, _)| (&candidate.kind, &candidate.id)).collect();
        let mut blockers = BTreeMap::new();
        let note = |position: usize, live: Value| {
            let (candidate, uid) = &awaited[position];
            blockers.extend((live["metadata"]["uid"] == *uid).then(|| (&candidate.id, what_blocks(&live))));
        };
        cluster.read_each(&wanted, note).await?;
        let gone = awaited.extract_if(.., |(candidate, _)| !blockers.contains_key(&candidate.id));
        gone.for_each(|(candidate, _)| note_gone(cluster, &candidate.id, deletions));
        blockers.iter().for_each(|(id, blocker)| deletions.note(id, DeletionState::Terminating, blocker));

        let Some((id, blocker)) = blockers.first_key_value() else { break };
        if cluster.is_overdue() {
            return Err(EngineError::DeleteInTime);
        }
        notice.give(cluster, format!("Waiting for {id} to go: {blocker}..."));
    }
    Ok(())
}

fn poll_interval(began: Instant) -> Duration {
    (began.elapsed() / 8).clamp(POLL_INTERVAL / 2, LONGEST_POLL_INTERVAL)
}

fn note_gone(cluster: &Cluster, id: &ObjectId, deletions: &mut Deletions) {
    deletions.note(id, DeletionState::Deleted, "");
    cluster.events().send(Event::Deleted { id: id.clone(), dry_run: false });
}
