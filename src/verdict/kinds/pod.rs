use k8s_openapi::api::core::v1::Pod;

use crate::verdict::{
    code::Code,
    pods::{self, Purpose},
    problem::Class,
    readiness::Readiness,
    scene::Scene,
};

/// Stopping a pod also ends it, and perhaps with code 0, so a pod that is being deleted has not finished.
pub fn is_finished(pod: &Pod) -> bool {
    let stopped = pod.metadata.deletion_timestamp.is_some();
    !stopped && matches!(pods::phase(pod), "Succeeded" | "Failed")
}

pub fn judge(scene: &mut Scene, pod: &Pod) -> Readiness {
    if pods::phase(pod) == "Succeeded" {
        return Readiness::Ready;
    }
    let stable = pods::inspect_one(scene, pod, Purpose::Bare);
    if pods::phase(pod) == "Failed" {
        let reason = pods::kubelet_reason(pod);
        if reason.is_some() || scene.found.problems.iter().all(|problem| problem.class != Class::Fatal) {
            scene.found.problems.retain(|problem| reason.is_none() && problem.exit_code.is_some());
            let message = reason.map_or("pod failed".into(), |reason| format!("pod failed: {reason}"));
            scene.report(Code::PodFailed, Class::Fatal, message, scene.describe());
        }
        return Readiness::Pending("failed".into());
    }
    if pods::is_one_shot(pod) {
        pods::report_unfinished(scene, pod);
        Readiness::Pending("waiting for it to finish".into())
    } else if stable {
        Readiness::Ready
    } else if pods::is_ready(pod) {
        Readiness::Pending(pods::PROVING.into())
    } else {
        Readiness::Pending("starting".into())
    }
}
