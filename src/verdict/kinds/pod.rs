use k8s_openapi::api::core::v1::Pod;

use crate::{
    model::JobOutcome,
    verdict::{
        code::Code,
        pods::{self, Purpose},
        problem::Class,
        readiness::Readiness,
        scene::Scene,
    },
};

/// Stopping a pod also ends it, and perhaps with code 0, so a pod that is being deleted has not finished.
pub fn outcome(pod: &Pod) -> Option<JobOutcome> {
    match pods::phase(pod) {
        _ if pods::is_terminating(pod) => None,
        "Succeeded" => Some(JobOutcome::Succeeded),
        "Failed" => Some(JobOutcome::Failed),
        _ => None,
    }
}

pub fn judge(scene: &mut Scene, pod: &Pod) -> Readiness {
    if pods::phase(pod) == "Succeeded" {
        return Readiness::Ready;
    }
    let stable = pods::inspect_one(scene, pod, Purpose::Bare);
    if pods::phase(pod) == "Failed" {
        report_failure(scene, pod);
        return Readiness::Pending("failed".into());
    }
    if pods::is_one_shot(pod) {
        pods::report_unfinished(scene, pod);
        Readiness::Pending("waiting for it to finish".into())
    } else if stable {
        pods::await_first_runs(scene, &[pod]).unwrap_or(Readiness::Ready)
    } else if pods::is_ready(pod) {
        Readiness::Pending(pods::PROVING.into())
    } else {
        Readiness::Pending("starting".into())
    }
}

/// Makes sure that a failed Pod has one problem that ends the run.
fn report_failure(scene: &mut Scene, pod: &Pod) {
    if let Some(reason) = pods::kubelet_reason(pod) {
        // The kubelet stopped the containers, so how they ended says nothing.
        scene.found.problems.clear();
        scene.report(Code::PodFailed, Class::Fatal, format!("pod failed: {reason}"), scene.describe());
    } else if scene.found.problems.iter().all(|problem| problem.class != Class::Fatal) {
        scene.found.problems.retain(|problem| problem.exit_code.is_some());
        scene.report(Code::PodFailed, Class::Fatal, "pod failed", scene.describe());
    }
}
