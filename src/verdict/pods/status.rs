//! Reads the state of a pod as a whole.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Pod, PodCondition};

use crate::verdict::{
    meta::{name, namespace},
    status::words,
};

pub fn is_terminating(pod: &Pod) -> bool {
    pod.metadata.deletion_timestamp.is_some()
}

/// Whether the pod is being deleted, evicted or preempted, so that its exit is not its own doing.
pub fn is_leaving(pod: &Pod) -> bool {
    is_terminating(pod) || (is_true(pod, "DisruptionTarget") && !is_ready(pod))
}

pub fn is_active(pod: &Pod) -> bool {
    !is_leaving(pod) && !matches!(phase(pod), "Succeeded" | "Failed")
}

pub fn is_ready(pod: &Pod) -> bool {
    is_true(pod, "Ready")
}

pub fn phase(pod: &Pod) -> &str {
    pod.status.as_ref().and_then(|status| status.phase.as_deref()).unwrap_or("Pending")
}

pub fn condition<'a>(pod: &'a Pod, kind: &str) -> Option<&'a PodCondition> {
    pod.status.as_ref()?.conditions.as_ref()?.iter().find(|condition| condition.type_ == kind)
}

pub fn is_true(pod: &Pod, kind: &str) -> bool {
    condition(pod, kind).is_some_and(|condition| condition.status == "True")
}

pub fn transition(pod: &Pod, kind: &str) -> Option<Timestamp> {
    condition(pod, kind)?.last_transition_time.as_ref().map(|time| time.0)
}

/// The node controller marks the pods of a node that it has lost as not ready, and leaves their containers as they were.
pub fn lost_its_node_at(pod: &Pod) -> Option<Timestamp> {
    let mut gates = pod.spec.iter().flat_map(|spec| spec.readiness_gates.iter().flatten());
    let should_be_ready = is_true(pod, "ContainersReady") && gates.all(|gate| is_true(pod, &gate.condition_type));
    transition(pod, "Ready").filter(|_| should_be_ready && !is_ready(pod))
}

/// The node that a pod is on or, for a DaemonSet's unscheduled pod, is meant for.
pub fn node(pod: &Pod) -> Option<&str> {
    let spec = pod.spec.as_ref()?;
    spec.node_name.as_deref().or_else(|| {
        let affinity = spec.affinity.as_ref()?.node_affinity.as_ref()?;
        let term =
            affinity.required_during_scheduling_ignored_during_execution.as_ref()?.node_selector_terms.first()?;
        term.match_fields.as_ref()?.first()?.values.as_ref()?.first().map(String::as_str)
    })
}

/// Why the kubelet ended or refused a pod as a whole.
pub fn kubelet_reason(pod: &Pod) -> Option<String> {
    let status = pod.status.as_ref().filter(|status| status.reason.is_some() && phase(pod) == "Failed")?;
    Some(words(status.reason.as_deref(), status.message.as_deref()))
}

pub fn kubectl(verb: &str, pod: &Pod) -> String {
    format!("kubectl {verb} pod -n {} {}", namespace(&pod.metadata), name(&pod.metadata))
}
