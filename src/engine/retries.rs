//! Carries what a run did not prove over to its retry, so that pressing the button again does not turn red into green.

use std::collections::HashSet;

use jiff::Timestamp;
use serde_json::Value;

use super::roster::Roster;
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
    let of_same_manifests = note.map(|note| left_by(note, plan, roster)).unwrap_or_default();
    let mut follow_ups = Vec::new();
    for UnprovenObject { id, awaits } in untested_probes(plan, records).into_iter().chain(of_same_manifests) {
        match cluster.side_kind(&id.api_version, &id.kind).await {
            Ok(Some(kind)) => follow_ups.push(FollowUp { id, kind, duty: Duty::Retry(awaits) }),
            Ok(None) => {}
            Err(error) => cluster.events().warn(format!("{id} is not waited for: {error}")),
        }
    }
    follow_ups
}

/// What still counts of a note about the same manifests. Where another release came between, this run finds out for
/// itself what it does to that object and to those outside. A change alone does not show that: a retry may bring a new
/// build number as a label.
fn left_by(mut note: Unproven, plan: &Plan, roster: &Roster) -> Vec<UnprovenObject> {
    let is_changed = |id: &ObjectId| is_lasting(id) && roster.applied(id).is_some_and(|applied| applied.changed);
    let overtaken = plan.changes.iter().filter(|change| is_changed(&change.id) && was_applied_after(change, note.at));
    let overtaken: HashSet<_> = overtaken.map(|change| &change.id).collect();
    note.objects.retain(|object| match roster.applied(&object.id) {
        Some(_) => !overtaken.contains(&object.id),
        None => overtaken.is_empty(),
    });
    note.objects
}

/// A liveness probe stays new until it has been seen to pass, so a release that does not mend it fails too.
fn untested_probes(plan: &Plan, records: &[Value]) -> Vec<UnprovenObject> {
    let mut untested = Vec::new();
    for note in Unproven::all(records) {
        for UnprovenObject { id, awaits } in note.objects.into_iter().filter(|object| !object.awaits.probes.is_empty())
        {
            if plan.changes.iter().any(|change| change.id == id && !was_applied_after(change, note.at)) {
                untested.push(UnprovenObject { id, awaits: Awaits { probes: awaits.probes, ..Awaits::default() } });
            }
        }
    }
    untested
}

/// Whether some run had applied the object since then, when this one read it.
fn was_applied_after(change: &Change, time: Timestamp) -> bool {
    change.before.as_ref().and_then(|before| fields::applied_at(&before.object.unpack())) > Some(time)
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
