//! Reads from a Deployment's ReplicaSets that it has gone back to an earlier revision.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::{
    apps::v1::{Deployment, ReplicaSet},
    core::v1::PodTemplateSpec,
};
use serde_json::Value;

use super::superseded::{KNATIVE_SERVICE, Revert, owner_title, superseded};
use crate::{
    model::{RESTARTED_AT, text},
    verdict::{
        meta::{annotation, controller, created, label, name},
        questions::Question,
        scene::Scene,
    },
};

/// How long before the first look a change may have been made, and still be the one that `status` is asked about.
const JUST_BEFORE: Duration = Duration::from_secs(60);

pub fn revision(set: &ReplicaSet) -> Option<u64> {
    annotation(&set.metadata, "deployment.kubernetes.io/revision")?.parse().ok()
}

/// What made the revision that a Deployment has gone back from, and when.
enum Undone {
    Restart(Timestamp),
    /// Some other change to a Deployment that has an owner.
    Change(Timestamp),
    /// It was an ordinary rollback, or nothing tells when it was.
    Unremarkable,
    /// The events that may tell have not been read yet.
    Unknown,
}

/// Reports a Deployment that has gone back to an earlier revision.
pub fn check(scene: &mut Scene, deployment: &Deployment, current: &ReplicaSet) -> Revert {
    let older = scene.world.replica_sets_of(&deployment.metadata).filter(|set| revision(set) < revision(current));
    let earlier =
        scene.memory.earlier_revisions.get_or_insert_with(|| older.map(|set| name(&set.metadata).into()).collect());
    if earlier.contains(name(&current.metadata)) {
        let message = format!("was taken back to the earlier ReplicaSet {}", name(&current.metadata));
        scene.found.problems.push(superseded(message, owner_of(deployment)));
        return Revert::Found;
    }
    match scene.applied {
        // What a run applied is known, so the baseline shows any revert from before the first look.
        Some(_) => Revert::RuledOut,
        None => check_before_first_look(scene, deployment, current),
    }
}

/// A controller undoes a direct change within milliseconds, long before `status` can start.
fn check_before_first_look(scene: &mut Scene, deployment: &Deployment, current: &ReplicaSet) -> Revert {
    let Some(number) = undone_revision(current) else { return Revert::RuledOut };
    let undone = what_was_undone(scene, deployment, current, number);
    let (what, made_at) = match undone {
        Undone::Restart(at) => ("restart", at),
        Undone::Change(at) => ("change", at),
        Undone::Unremarkable => return Revert::RuledOut,
        Undone::Unknown => return Revert::Undecided,
    };
    if !scene.was_shortly_before_first_look(made_at, JUST_BEFORE) {
        return Revert::RuledOut;
    }

    let message = format!("a {what} of it (revision {number}) was reverted a moment ago");
    let Some(owner) = owner_of(deployment) else {
        // With no owner to have undone the restart, a person may have meant to.
        scene.note(message);
        return Revert::RuledOut;
    };
    // An owner may have been told to go back from a change. If it undid a restart, or is a Knative Revision, which
    // never changes, it has overruled someone.
    let is_knatives = label(&deployment.metadata, KNATIVE_SERVICE).is_some();
    let was_overruled = matches!(undone, Undone::Restart(_)) || is_knatives;
    if was_overruled && !scene.world.frozen {
        scene.found.problems.push(superseded(message, Some(owner)));
        Revert::Found
    } else {
        scene.note(format!("{message}; it is controlled by {owner}, so change that instead"));
        Revert::RuledOut
    }
}

fn what_was_undone(scene: &mut Scene, deployment: &Deployment, current: &ReplicaSet, number: u64) -> Undone {
    let meta = &deployment.metadata;
    match scene.world.replica_sets_of(meta).find(|set| revision(set) == Some(number)) {
        Some(set) if is_restart_of(set, current) => Undone::Restart(created(&set.metadata)),
        _ if controller(meta).is_none() => Undone::Unremarkable,
        Some(set) => Undone::Change(created(&set.metadata)),
        // Knative keeps no old ReplicaSets, so only events tell when there was another.
        None => {
            let question = Question::Events(meta.namespace.clone(), meta.uid.clone().unwrap_or_default());
            let Some(events) = scene.ask_for_objects(question) else { return Undone::Unknown };
            let last_scaled = events.iter().filter_map(|event| scaled_another(event, current)).max();
            last_scaled.map_or(Undone::Unremarkable, Undone::Change)
        }
    }
}

/// The revision before this one, if the ReplicaSet had been current before that.
fn undone_revision(current: &ReplicaSet) -> Option<u64> {
    let history = annotation(&current.metadata, "deployment.kubernetes.io/revision-history")?;
    let earlier: u64 = history.rsplit(',').next()?.parse().ok()?;
    (revision(current)? >= earlier.checked_add(2)?).then_some(revision(current)? - 1)
}

fn is_restart_of(set: &ReplicaSet, original: &ReplicaSet) -> bool {
    fn template(set: &ReplicaSet) -> Option<&PodTemplateSpec> {
        set.spec.as_ref()?.template.as_ref()
    }
    let restart = |set| annotation(template(set)?.metadata.as_ref()?, RESTARTED_AT);
    let pod = |set| template(set).map(|template| &template.spec);
    restart(set).is_some() && restart(set) != restart(original) && pod(set) == pod(original)
}

/// When the event says that another ReplicaSet was scaled.
fn scaled_another(event: &Value, current: &ReplicaSet) -> Option<Timestamp> {
    let is_about_another = !text(event, "/message").contains(name(&current.metadata));
    (event["reason"] == "ScalingReplicaSet" && is_about_another).then(|| text(event, "/lastTimestamp").parse().ok())?
}

fn owner_of(deployment: &Deployment) -> Option<String> {
    let owner = controller(&deployment.metadata)?;
    Some(owner_title(&owner.kind, &owner.name, label(&deployment.metadata, KNATIVE_SERVICE)))
}
