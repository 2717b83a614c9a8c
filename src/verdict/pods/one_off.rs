//! Says why a pod that is meant to finish has not.

use k8s_openapi::api::core::v1::{ContainerStatus, Pod};

use super::{
    container::{Container, Role, is_proxy, restart_policy},
    status::{condition, phase},
};
use crate::verdict::{
    code::Code,
    meta::name,
    problem::{Class, Problem},
    scene::Scene,
};

/// Whether a bare Pod is meant to finish. A readiness probe says that it is not, unless it is only a proxy's.
pub fn is_one_shot(pod: &Pod) -> bool {
    let Some(spec) = &pod.spec else { return false };
    let only_proxies = spec.containers.iter().all(|container| is_proxy(&container.name));
    let mut telling = spec.containers.iter().filter(|container| only_proxies || !is_proxy(&container.name));
    spec.containers.iter().all(|container| restart_policy(pod, container) != "Always")
        && telling.all(|container| container.readiness_probe.is_none())
}

/// Whether a pod that is meant to finish runs any of its own work now, as opposed to only sidecars and proxies.
pub fn is_at_work(pod: &Pod) -> bool {
    let containers = || Container::all(pod).filter(|container| container.role != Role::Sidecar);
    let only_proxies = containers().all(|container| container.role == Role::Init || is_proxy(&container.spec.name));
    let is_own =
        |container: &Container| container.role == Role::Init || only_proxies || !is_proxy(&container.spec.name);
    !matches!(phase(pod), "Succeeded" | "Failed")
        && containers().any(|container| is_own(&container) && container.is_running())
}

/// Whether nothing is known to keep the pod from starting. A busy kubelet may not have said yet that it runs.
pub fn is_about_to_start(pod: &Pod) -> bool {
    let unschedulable = condition(pod, "PodScheduled").is_some_and(|scheduled| scheduled.status == "False");
    phase(pod) == "Pending" && !unschedulable && !Container::all(pod).any(|container| container.is_blocked())
}

pub fn report_unfinished(scene: &mut Scene, pod: &Pod) {
    report_kept_alive(scene, pod);
    let at_work = |container: &Container| container.role == Role::Main && container.is_running();
    if let Some(container) = Container::all(pod).filter(at_work).min_by_key(|container| is_proxy(&container.spec.name))
    {
        let mut problem =
            Problem::new(Code::Running, Class::Waiting, format!("{} is still running", container.title()), "");
        (problem.container, problem.pods) = (Some(container.spec.name.clone()), vec![name(&pod.metadata).into()]);
        problem.log = Some(container.log(container.status.restart_count));
        scene.found.problems.push(problem);
    }
}

/// Reports a one-off pod that only a service-mesh or database proxy keeps from finishing.
fn report_kept_alive(scene: &mut Scene, pod: &Pod) {
    let statuses = pod.status.iter().flat_map(|status| status.container_statuses.iter().flatten());
    let exit = |status: &ContainerStatus| Some(status.state.as_ref()?.terminated.as_ref()?.exit_code);
    let (done, running): (Vec<_>, Vec<_>) = statuses.partition(|status| exit(status).is_some());
    let (Some(finished), Some(alive)) = (done.first(), running.first()) else { return };
    let restarts = pod.spec.as_ref().is_some_and(|spec| spec.restart_policy.as_deref() != Some("Never"));
    let failed = done.iter().any(|status| exit(status) != Some(0));
    if failed && restarts {
        return;
    }
    let only_proxies = running.iter().all(|status| is_proxy(&status.name));
    // The pod cannot end, so its Job will neither retry nor give up.
    let class = if failed && only_proxies { scene.grace(scene.now) } else { Class::Waiting };
    let message =
        format!("container {} has finished, but container {} keeps the pod running", finished.name, alive.name);
    let hint = format!(
        "If {} is a proxy or other helper, make it a native sidecar: an init container with restartPolicy: Always.",
        alive.name
    );
    let mut problem = Problem::new(Code::JobKeptAlive, class, message, hint);
    problem.pods.push(name(&pod.metadata).into());
    scene.found.problems.push(problem);
}
