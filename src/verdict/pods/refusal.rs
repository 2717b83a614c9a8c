//! Says why a controller cannot create pods. No pod exists to show it.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::Tally;
use crate::verdict::{
    problem::{Class, Code},
    scene::Scene,
};

/// `in_motion` says that pods are starting or terminating, which may free quota or show the refusal to be over.
pub fn report_refusal(scene: &mut Scene, message: &str, since: Timestamp, in_motion: bool) {
    let (code, hint) = if message.contains("exceeded quota") || message.contains("failed quota") {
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
    } else {
        (Code::AdmissionRefused, "Change the pod template to satisfy the policy or webhook that refused it.")
    };
    let class = if in_motion { Class::Waiting } else { scene.grace(since) };
    // The prefix holds a pod name that changes with each attempt.
    let cause = message
        .split_once(" is forbidden: ")
        .or(message.split_once("Error creating: "))
        .map_or(message, |(_, cause)| cause);
    scene.report(code, class, format!("pods cannot be created: {cause}"), hint);
}

/// For controllers that tell of a refusal only in an event.
pub fn refusal_in_events(scene: &mut Scene, owner: &ObjectMeta, tally: &Tally, desired: usize) {
    let Some(event) = scene.world.last_event(owner, |event| event.reason == "FailedCreate") else { return };
    if tally.active < desired && tally.newest.is_none_or(|newest| newest <= event.at) {
        let terminating = scene.world.pods_of(owner).any(|pod| pod.metadata.deletion_timestamp.is_some());
        let from_before = !scene.during_run(event.at);
        report_refusal(scene, &event.message, event.at, tally.starting > 0 || terminating || from_before);
    }
}
