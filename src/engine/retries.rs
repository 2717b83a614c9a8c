//! Carries what a run did not prove over to its retry, so that pressing the button again does not turn red into green.

use serde_json::Value;

use super::roster::Roster;
use crate::{
    cluster::{Cluster, Error},
    history::{Unproven, UnprovenObject, manifests_hash},
    model::{Applied, Awaits, RunId, State},
    plan::{Duty, FollowUp},
    verdict::Tracker,
};

fn manifests_of(trackers: &[Tracker]) -> String {
    manifests_hash(trackers.iter().filter_map(|tracker| Some((&tracker.id, tracker.applied.as_ref()?))))
}

/// What an earlier run of the same manifests left. `records` are those of the namespace.
pub async fn follow_ups(cluster: &Cluster, records: &[Value], roster: &Roster) -> Result<Vec<FollowUp>, Error> {
    let note = Unproven::find(records, &manifests_of(roster.run.trackers()));
    let mut follow_ups = Vec::new();
    for UnprovenObject { id, awaits } in note.into_iter().flat_map(|note| note.objects) {
        if let Some(kind) = cluster.side_kind(&id.api_version, &id.kind).await? {
            follow_ups.push(FollowUp { id, kind, duty: Duty::Retry(awaits) });
        }
    }
    Ok(follow_ups)
}

/// Writes nothing for a run whose retry would see all for itself.
pub async fn save(cluster: &Cluster, namespace: &str, run: &RunId, trackers: &[Tracker]) -> Result<(), Error> {
    let objects: Vec<_> = trackers.iter().filter_map(unproven).collect();
    let is_retry = trackers.iter().filter_map(|tracker| tracker.applied.as_ref()).any(|applied| applied.awaits.retried);
    if objects.is_empty() && !is_retry {
        return Ok(());
    }
    Unproven::new(manifests_of(trackers), objects, cluster.now()).save(cluster, namespace, run).await
}

fn unproven(tracker: &Tracker) -> Option<UnprovenObject> {
    let Applied { awaits, outside, changed, .. } = tracker.applied.as_ref()?;
    let is_unready = matches!(tracker.state(), State::Pending | State::Failed);
    let would_be_missed = *outside || !awaits.is_empty() || (*changed && tracker.id.is_custom());
    // Reloader and Flagger have had their turn, and the retry goes by what came of it.
    let awaits = Awaits { reload_from: None, analysis_after: None, retried: true, ..awaits.clone() };
    (is_unready && would_be_missed).then(|| UnprovenObject { id: tracker.id.clone(), awaits })
}
