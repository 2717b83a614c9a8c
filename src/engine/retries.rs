//! Carries what a run did not prove over to its retry, so that pressing the button again does not turn red into green.

use serde_json::Value;

use super::roster::Roster;
use crate::{
    cluster::Cluster,
    history::{Unproven, UnprovenObject, manifests_hash},
    model::{Applied, Awaits, ObjectId, Pods, RunId, State},
    plan::{Duty, FollowUp},
    verdict::Tracker,
};

/// The objects that tell a retry from another release. Jobs and Pods are left out, since a retry may make them anew.
fn lasting(trackers: &[Tracker]) -> Vec<(&ObjectId, &Applied)> {
    let applied = trackers.iter().filter_map(|tracker| Some((&tracker.id, tracker.applied.as_ref()?)));
    applied.filter(|(id, applied)| !applied.outside && id.known_kind().facts().pods != Pods::Once).collect()
}

/// What an earlier run of the same manifests left. `records` are those of the namespace.
pub async fn follow_ups(cluster: &Cluster, records: &[Value], roster: &Roster) -> Vec<FollowUp> {
    let lasting = lasting(roster.run.trackers());
    // Then another release came between, and this run finds out for itself what it does to the objects around it.
    let has_changed_any = lasting.iter().any(|(_, applied)| applied.changed);
    let note = Unproven::find(records, &manifests_hash(lasting));
    let mut follow_ups = Vec::new();
    for UnprovenObject { id, awaits } in note.into_iter().flat_map(|note| note.objects) {
        let is_outside = roster.applied(&id).is_none();
        if is_outside && has_changed_any {
            continue;
        }
        match cluster.side_kind(&id.api_version, &id.kind).await {
            Ok(Some(kind)) => {
                if is_outside {
                    cluster
                        .events()
                        .progress(format!("{id} is gated too: the last run of these manifests left it unproven"));
                }
                follow_ups.push(FollowUp { id, kind, duty: Duty::Retry(awaits) });
            }
            Ok(None) => {}
            Err(error) => cluster.events().warn(format!("{id} is not waited for: {error}")),
        }
    }
    follow_ups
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
