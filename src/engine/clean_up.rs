//! Honours hooks' delete policies and gives them their own TTL back, once their logs and outcomes are kept.

use futures::future::join_all;
use kube::api::{DeleteParams, Patch, Preconditions};
use serde_json::{Value, json};

use super::roster::{Member, Roster};
use crate::{
    cluster::{Cluster, Error, Mode, Request},
    model::{
        CleanUp, JobOutcome, ObjectId, Pods, RunId, State, run_id, text,
        timing::{DeletePolicy, Timing},
    },
    verdict::Tracker,
};

#[derive(Clone, Copy)]
enum Chore {
    Delete(JobOutcome),
    RestoreTtl(i64),
}

/// An object that needs cleaning up.
struct Due<'a> {
    member: &'a Member,
    tracker: &'a Tracker,
    outcome: JobOutcome,
    chore: Chore,
}

/// Whether a later `status` will know how the hooks have ended, once they are gone.
#[derive(Clone, Copy)]
pub enum Outcomes {
    Recorded,
    /// It would find them missing.
    Unrecorded,
    /// It goes by labels, so a failed hook is its only sign that the run has failed.
    WithoutRecord,
}

/// Returns the objects whose pods are about to go.
pub async fn carry_out(cluster: &Cluster, roster: &Roster, run: &RunId, outcomes: Outcomes) -> Vec<ObjectId> {
    let of_all_hooks = outcome_of_all_hooks(roster);
    // A request's future takes kilobytes, so there is none for the many objects that need no cleaning up.
    let due = roster.members().iter().filter_map(|member| Due::of(member, roster, of_all_hooks));
    let clean_up = async |due: Due<'_>| {
        let id = &due.member.id;
        if due.would_lose_outcome(outcomes) || roster.streams.has_unread(id) {
            cluster.events().warn(format!("{id} is not cleaned up, since its logs or its outcome would be lost"));
            return None;
        }
        match perform(cluster, &due, run).await {
            Ok(is_going) => is_going.then(|| id.clone()),
            Err(error) => {
                cluster.events().warn(format!("{id} is not cleaned up: {error}"));
                None
            }
        }
    };
    join_all(due.map(clean_up)).await.into_iter().flatten().collect()
}

impl<'a> Due<'a> {
    fn of(member: &'a Member, roster: &'a Roster, of_all_hooks: Option<JobOutcome>) -> Option<Self> {
        let tracker = roster.tracker_of(member).filter(|_| member.is_awaited)?;
        let outcome = if tracker.is_hook() { tracker.outcome() } else { of_all_hooks.filter(|_| has_served(tracker)) }?;
        let chore = chore_for(tracker.applied.as_ref()?.clean_up, outcome)?;
        Some(Self { member, tracker, outcome, chore })
    }

    fn would_lose_outcome(&self, outcomes: Outcomes) -> bool {
        match outcomes {
            Outcomes::Recorded => false,
            Outcomes::Unrecorded => self.tracker.is_hook(),
            Outcomes::WithoutRecord => self.outcome == JobOutcome::Failed,
        }
    }
}

/// The objects that come with hooks, such as their account, go by this. There is none while a hook may still need them.
/// Unless one has failed, that includes a hook which has not been applied: an earlier deploy's may be running, or this
/// one's be yet to come.
fn outcome_of_all_hooks(roster: &Roster) -> Option<JobOutcome> {
    let hooks = roster.run.trackers().iter().filter(|tracker| tracker.is_hook());
    let outcomes: Vec<_> = hooks.map(Tracker::outcome).collect::<Option<_>>()?;
    if outcomes.contains(&JobOutcome::Failed) {
        return Some(JobOutcome::Failed);
    }
    let may_be_hook = |member: &&Member| member.id.known_kind().facts().pods == Pods::Once;
    let is_any_to_come = roster.members().iter().filter(may_be_hook).any(|member| member.handling.is_unapplied());
    (!is_any_to_come).then_some(JobOutcome::Succeeded)
}

/// A custom resource that cannot be judged may still be at work, as a Workflow may.
fn has_served(tracker: &Tracker) -> bool {
    tracker.state() == State::Ready || tracker.state() == State::Unchecked && !tracker.id.is_custom()
}

fn chore_for(CleanUp { delete, ttl }: CleanUp, outcome: JobOutcome) -> Option<Chore> {
    if asks_for(delete, outcome) { Some(Chore::Delete(outcome)) } else { ttl.map(Chore::RestoreTtl) }
}

fn asks_for(policy: DeletePolicy, outcome: JobOutcome) -> bool {
    if outcome == JobOutcome::Succeeded { policy.on_success } else { policy.on_failure }
}

/// Says whether the object goes now. One that a later run has taken is left to that run.
async fn perform(cluster: &Cluster, &Due { member, tracker, chore, .. }: &Due<'_>, run: &RunId) -> Result<bool, Error> {
    let Member { kind, id, .. } = member;
    let Some(live) = cluster.get(kind, id).await?.filter(|live| is_still_ours(live, tracker, run)) else {
        return Ok(false);
    };
    let uid = text(&live, "/metadata/uid");
    let request = match chore {
        // `status` has the policy from the record, which anyone who may edit ConfigMaps can change.
        Chore::Delete(outcome) if !asks_for(DeletePolicy::of(&live), outcome) => return Ok(false),
        Chore::Delete(outcome) => {
            // The pods of a failed Job may still be stopping, and the next run must be able to wait for that.
            let propagation =
                if outcome == JobOutcome::Failed { DeleteParams::foreground() } else { DeleteParams::background() };
            let preconditions = Preconditions { uid: Some(uid.into()), resource_version: None };
            Request::delete(kind, id, &propagation.preconditions(preconditions))?
        }
        Chore::RestoreTtl(seconds) => {
            let patch = json!({"metadata": {"uid": uid}, "spec": {"ttlSecondsAfterFinished": seconds}});
            Request::patch(kind, id, &Patch::Merge(patch), Mode::Real)?
        }
    };
    match (cluster.send(request).await, chore) {
        (Err(error), _) if matches!(error.code(), Some(404 | 409)) => Ok(false),
        (Err(error), _) => Err(error),
        (Ok(_), Chore::RestoreTtl(seconds)) => Ok(seconds == 0),
        (Ok(_), Chore::Delete(_)) => {
            cluster.events().progress(format!(" - {id} deleted, by its delete policy"));
            Ok(true)
        }
    }
}

/// A Secret's UID is not recorded, and a custom resource keeps the label of its first run.
fn is_still_ours(live: &Value, tracker: &Tracker, run: &RunId) -> bool {
    let uid = tracker.applied.as_ref().and_then(|applied| applied.uid.as_deref());
    let has_label = live["metadata"]["labels"][run_id::LABEL] == run.as_str() || tracker.id.is_custom();
    has_label && uid.is_none_or(|uid| live["metadata"]["uid"] == uid) && Timing::of(live).is_some()
}
