//! Says why a controller cannot create pods. No pod exists to show it.

use jiff::Timestamp;
use k8s_openapi::{api::apps::v1::ReplicaSet, apimachinery::pkg::apis::meta::v1::ObjectMeta};

use super::{status::is_terminating, tally::Tally};
use crate::{
    model::Kind,
    verdict::{
        code::Code,
        meta::{name, namespace},
        problem::{Class, Problem},
        scene::Scene,
        world::KubeEvent,
    },
};

/// `in_motion` says that pods are starting or terminating, which may free quota or show the refusal to be over.
pub fn report_refusal(scene: &mut Scene, owner: Option<&ObjectMeta>, message: &str, since: Timestamp, in_motion: bool) {
    let (code, hint) = classify(message);
    let class = if in_motion { Class::Waiting } else { scene.grace(since) };
    // The prefix holds a pod name that changes with each attempt.
    let cause = message
        .split_once(" is forbidden: ")
        .or(message.split_once("Error creating: "))
        .map_or(message, |(_, cause)| cause);
    let mut problem = Problem::new(code, class, format!("pods cannot be created: {cause}"), hint);
    let freed_at = scene.memory.freed_at.filter(|_| code == Code::QuotaExceeded);
    if let Some(owner) = owner
        && scene.awaits_retry(scene.applied_since(owner).max(freed_at), last_refusal(scene, owner))
    {
        // Any change to the owner makes its controller try at once.
        let kind = if scene.id.is(Kind::Deployment) { "replicaset".into() } else { scene.id.kind.to_lowercase() };
        let namespace = namespace(owner);
        problem = problem.awaiting_retry(&format!(
            "kubectl annotate --overwrite -n {namespace} {kind}/{} retry=$RANDOM",
            name(owner)
        ));
    }
    scene.found.problems.push(problem);
}

fn classify(message: &str) -> (Code, &'static str) {
    if message.contains("exceeded quota") || message.contains("failed quota") {
        (
            Code::QuotaExceeded,
            "Raise the quota or fit the pods into it. A rolling update needs room for its extra pods.",
        )
    } else if message.contains("violates PodSecurity") {
        (
            Code::PodSecurityRefused,
            "Set the securityContext fields that it names, or relax the namespace's Pod Security level.",
        )
    } else if message.contains("serviceaccount \"") && message.contains("not found") {
        (Code::MissingServiceAccount, "Create the service account, or correct serviceAccountName.")
    } else if message.contains("PriorityClass") || message.contains("RuntimeClass") {
        (Code::AdmissionRefused, "Create the class, or correct its name.")
    } else {
        (Code::AdmissionRefused, "Change the pod template to satisfy the policy or webhook that refused it.")
    }
}

fn last_refusal<'w>(scene: &Scene<'w>, owner: &ObjectMeta) -> Option<&'w KubeEvent> {
    scene.world.last_event(owner, |event| event.reason == "FailedCreate")
}

/// For controllers that tell of a refusal only in an event.
pub fn refusal_in_events(scene: &mut Scene, owner: &ObjectMeta, tally: &Tally, desired: usize) {
    let Some(event) = last_refusal(scene, owner) else { return };
    let has_created_one_since = tally.newest.is_some_and(|newest| newest > event.at);
    if tally.active < desired && !has_created_one_since {
        let terminating = scene.world.pods_of(owner).any(is_terminating);
        report_refusal(scene, Some(owner), &event.message, event.at, tally.starting > 0 || terminating);
    }
}

/// A ReplicaSet tells of a refusal in a condition.
pub fn refusal_in_conditions(scene: &mut Scene, set: &ReplicaSet, in_motion: bool) {
    let mut conditions = set.status.iter().flat_map(|status| status.conditions.iter().flatten());
    if let Some(failure) =
        conditions.find(|condition| condition.status == "True" && condition.reason.as_deref() == Some("FailedCreate"))
    {
        let since = failure.last_transition_time.as_ref().map_or(scene.now, |time| time.0);
        report_refusal(scene, Some(&set.metadata), failure.message.as_deref().unwrap_or_default(), since, in_motion);
    }
}
