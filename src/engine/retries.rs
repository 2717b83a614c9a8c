//! Carries what a run did not prove over to its retry, so that pressing the button again does not turn red into green.

use std::collections::HashMap;

use serde_json::Value;

use super::roster::{Handling, Member, Roster};
use crate::{
    cluster::Cluster,
    history::{Unproven, UnprovenObject, manifests_hash},
    model::{Applied, Awaits, ObjectId, Pods, RunId, State, fields},
    plan::{Change, Duty, FollowUp, Plan},
    verdict::Tracker,
};

/// A retry may make Jobs and Pods anew.
fn is_lasting(id: &ObjectId) -> bool {
    id.known_kind().facts().pods != Pods::Once
}

/// The objects that tell a retry from another release.
fn lasting(trackers: &[Tracker]) -> Vec<(&ObjectId, &Applied)> {
    let applied = trackers.iter().filter_map(|tracker| Some((&tracker.id, tracker.applied.as_ref()?)));
    applied.filter(|(id, applied)| !applied.outside && is_lasting(id)).collect()
}

/// What earlier runs left for this one. `records` are those of the namespace.
pub async fn follow_ups(cluster: &Cluster, plan: &Plan, records: &[Value], roster: &Roster) -> Vec<FollowUp> {
    let note = Unproven::find(records, &manifests_hash(lasting(roster.run.trackers())));
    let of_same_manifests = note.map(|note| left_by(note, roster)).unwrap_or_default();
    let mut follow_ups = Vec::new();
    for UnprovenObject { id, awaits } in untested_probes(plan, records, roster).into_iter().chain(of_same_manifests) {
        match cluster.side_kind(&id.api_version, &id.kind).await {
            Ok(Some(kind)) => follow_ups.push(FollowUp { id, kind, duty: Duty::Retry(awaits) }),
            Ok(None) => {}
            Err(error) => cluster.events().warn(format!("{id} is not waited for: {error}")),
        }
    }
    follow_ups
}

/// What still counts of a note about the same manifests. A retry may bring other metadata, such as a build number. If
/// more changes, another release came between, and this run finds out for itself what it does to that object and to
/// those outside.
/// The objects of earlier steps have been proved by now.
fn left_by(mut note: Unproven, roster: &Roster) -> Vec<UnprovenObject> {
    let is_changed = |member: &Member| {
        is_lasting(&member.id) && matches!(member.handling, Handling::Applied { has_new_body: true, .. })
    };
    let has_changed_any = roster.members().iter().any(is_changed);
    note.objects.retain(|object| match roster.applied(&object.id) {
        Some(_) => !is_changed(roster.member(&object.id)) && !roster.member(&object.id).is_awaited,
        None => !has_changed_any,
    });
    note.objects
}

/// A liveness probe stays new until it has been seen to pass, so a release that does not mend it fails too. The latest
/// note about an object counts, unless that has been applied since.
fn untested_probes(plan: &Plan, records: &[Value], roster: &Roster) -> Vec<UnprovenObject> {
    let mut notes = Vec::from_iter(Unproven::all(records));
    notes.sort_by_key(|note| note.at);
    let mut latest = HashMap::new();
    for Unproven { at, objects, .. } in notes {
        latest.extend(objects.into_iter().map(|object| (object.id, (at, object.awaits.probes))));
    }
    let untested = |change: &Change| {
        let (noted_at, probes) = latest.remove(&change.id)?;
        let last_applied = fields::applied_at(&change.before.as_ref()?.object.unpack());
        let awaits = Awaits { probes, ..Awaits::default() };
        (!awaits.is_empty() && last_applied <= Some(noted_at)).then(|| UnprovenObject { id: change.id.clone(), awaits })
    };
    let is_of_this_step =
        |change: &&Change| roster.applied(&change.id).is_some() && !roster.member(&change.id).is_awaited;
    plan.changes.iter().filter(is_of_this_step).filter_map(untested).collect()
}

/// Writes nothing for a run whose retry would see all for itself, unless an earlier note has to be taken back.
pub async fn save(cluster: &Cluster, namespace: &str, run: &RunId, records: &[Value], trackers: &[Tracker]) {
    let objects: Vec<_> = trackers.iter().filter_map(unproven).collect();
    let manifests = manifests_hash(lasting(trackers));
    // `status` lists no records, and knows of an earlier note by what its deploy took from that.
    let mut applied = trackers.iter().filter_map(|tracker| tracker.applied.as_ref());
    let has_earlier_note = applied.any(|applied| applied.awaits.first_tried.is_some())
        || Unproven::find(records, &manifests).is_some_and(|earlier| !earlier.objects.is_empty());
    if objects.is_empty() && !has_earlier_note {
        return;
    }
    let note = Unproven::new(objects, cluster.now());
    if let Err(error) = note.save(cluster, namespace, run, &manifests, records).await {
        cluster.events().warn(format!("a retry will not know how far this run got: {error}"));
    }
}

/// Reloader, Flagger and autoscalers have had their turn, and the retry goes by what came of it.
fn unproven(tracker: &Tracker) -> Option<UnprovenObject> {
    let Applied { awaits, outside, changed, at, .. } = tracker.applied.as_ref()?;
    let is_unready = matches!(tracker.state(), State::Pending | State::Failed);
    let is_operators_turn = tracker.id.is_custom() && (*changed || awaits.first_tried.is_some());
    let would_be_missed = *outside || is_operators_turn || !awaits.probes.is_empty();
    let first_tried = awaits.first_tried.or(Some(*at));
    let awaits = Awaits { probes: awaits.probes.clone(), first_tried, ..Awaits::default() };
    (is_unready && would_be_missed).then(|| UnprovenObject { id: tracker.id.clone(), awaits })
}
