//! Reads from a Deployment's ReplicaSets that it has gone back to an earlier revision.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::{
    apps::v1::{Deployment, ReplicaSet},
    core::v1::PodTemplateSpec,
};
use serde_json::Value;

use super::{
    baseline::RESTARTED_AT,
    superseded::{KNATIVE_SERVICE, owner_title, superseded},
};
use crate::{
    model::text,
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

/// Reports a revert. False if the Deployment cannot pass for it, or it is not known yet.
pub fn check(scene: &mut Scene, deployment: &Deployment, current: &ReplicaSet) -> bool {
    let older = scene.world.replica_sets_of(&deployment.metadata).filter(|set| revision(set) < revision(current));
    let earlier =
        scene.memory.earlier_revisions.get_or_insert_with(|| older.map(|set| name(&set.metadata).into()).collect());
    if earlier.contains(name(&current.metadata)) {
        let message = format!("was taken back to the earlier ReplicaSet {}", name(&current.metadata));
        scene.found.problems.push(superseded(message, owner_of(deployment)));
        return false;
    }
    scene.applied.is_some() || check_before_first_look(scene, deployment, current)
}

/// A controller undoes a direct change within milliseconds, long before `status` can start.
fn check_before_first_look(scene: &mut Scene, deployment: &Deployment, current: &ReplicaSet) -> bool {
    let Some(undone) = undone_revision(current) else { return true };
    let (meta, owner) = (&deployment.metadata, owner_of(deployment));
    let (is_restart, began) = match scene.world.replica_sets_of(meta).find(|set| revision(set) == Some(undone)) {
        Some(set) if is_restart_of(set, current) => (true, Some(created(&set.metadata))),
        Some(set) if owner.is_some() => (false, Some(created(&set.metadata))),
        // This is an ordinary rollback.
        Some(_) => return true,
        // Knative keeps no old ReplicaSets, so only events tell when there was another.
        None if owner.is_some() => {
            let question = Question::Events(meta.namespace.clone(), meta.uid.clone().unwrap_or_default());
            let Some(events) = scene.ask_for_objects(question) else { return false };
            (false, events.iter().filter_map(|event| scaled_another(event, current)).max())
        }
        None => return true,
    };
    if !began.is_some_and(|began| scene.was_shortly_before_first_look(began, JUST_BEFORE)) {
        return true;
    }
    let what = if is_restart { "restart" } else { "change" };
    let message = format!("a {what} of it (revision {undone}) was reverted a moment ago");
    // A person may undo a restart, and an owner may be told to go back, but a Knative Revision never changes.
    let is_against_its_owner = owner.is_some() && (is_restart || label(meta, KNATIVE_SERVICE).is_some());
    if !is_against_its_owner || scene.world.frozen {
        let advice = owner.map(|owner| format!("; it is controlled by {owner}, so change that instead"));
        scene.note(message + &advice.unwrap_or_default());
        return true;
    }
    scene.found.problems.push(superseded(message, owner));
    false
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
