//! Pods that the kubelet has evicted or turned away. Their controller replaces them.

use k8s_openapi::api::core::v1::Pod;

use super::{
    status::{is_terminating, kubelet_reason, transition},
    tally::Tally,
};
use crate::verdict::{
    code::Code,
    meta::{created, name},
    problem::{Class, Problem},
    scene::Scene,
};

/// Reasons that lie with the node. One that has just joined is sent more pods than it turns out to have room for.
const NODE_AT_FAULT: [&str; 7] =
    ["OutOf", "Node", "Terminated", "Shutdown", "UnexpectedAdmissionError", "TopologyAffinityError", "TaintToleration"];

pub fn remember(scene: &mut Scene, pod: &Pod) {
    let Some(reason) = kubelet_reason(pod).filter(|_| !is_terminating(pod)) else { return };
    let began = created(&pod.metadata);
    let ended = transition(pod, "Ready").unwrap_or(began);
    // Such pods linger for weeks. Without a run, those from before the first look say nothing about today.
    if !scene.since_start(ended) && !scene.world.frozen {
        return;
    }
    let pods = vec![name(&pod.metadata).into()];
    if NODE_AT_FAULT.iter().any(|start| reason.starts_with(start)) || reason.contains("The node had condition") {
        let (message, hint) =
            (format!("its node turned a pod away: {reason}"), "The pod is replaced. If this goes on, check that node.");
        scene.memory.last_rejection =
            Some(Problem { pods, ..Problem::new(Code::Unschedulable, Class::Waiting, message, hint) });
    } else if scene.memory.evicted.insert(pod.metadata.uid.clone().unwrap_or_default()) {
        let class = Class::Crash { exhausted: false, down: false, attempt: began };
        let hint = "Check the pod's memory and ephemeral-storage requests and limits, and the pressure on its node.";
        scene.memory.last_eviction = Some(Problem { pods, ..Problem::new(Code::Evicted, class, reason, hint) });
    }
}

/// An evicted pod is followed to its replacement, until each replica has used up its restarts that way.
pub fn report(scene: &mut Scene, tally: &Tally, desired: usize) {
    if tally.ready >= desired {
        return;
    }
    let has_other_cause = scene.found.problems.iter().any(|problem| !problem.is_routine());
    scene.found.problems.extend(scene.memory.last_rejection.clone().filter(|_| !has_other_cause));
    let Some(mut problem) = scene.memory.last_eviction.clone() else { return };
    let evictions = scene.memory.evicted.len();
    let allowed = desired.saturating_mul(scene.policy.max_restarts.max(1) as usize);
    if let Class::Crash { exhausted, .. } = &mut problem.class {
        *exhausted = evictions > allowed;
    }
    let times = if evictions == 1 { "a pod was evicted".into() } else { format!("{evictions} pods were evicted") };
    problem.message = format!("{times}: {}", problem.message);
    scene.found.problems.push(problem);
}
