//! Goes through a workload's pods and their containers, and gathers what is wrong with them.

use k8s_openapi::api::core::v1::Pod;

use super::{
    container::{Container, Role, is_proxy},
    health::{self, Health},
    liveness, proof,
    purpose::Purpose,
    start,
    status::{is_active, is_ready, node, transition},
    stopped,
    tally::Tally,
};
use crate::{
    model::Kind,
    verdict::{
        code::Code,
        meta::{created, name},
        problem::{Class, Problem},
        scene::Scene,
    },
};

/// Counts the pods of a long-running workload, and reports their problems.
pub fn inspect<'a>(scene: &mut Scene, pods: impl IntoIterator<Item = &'a Pod>, desired: usize) -> Tally {
    let (mut tally, mut active) = (Tally::default(), Vec::new());
    for pod in pods {
        stopped::remember(scene, pod);
        if is_active(pod) {
            let problems = scene.found.problems.len();
            let stable = inspect_one(scene, pod, Purpose::Serve);
            let only_waits = scene.found.problems[problems..].iter().all(|problem| problem.class == Class::Waiting);
            active.push(pod);
            tally.active += 1;
            tally.ready += usize::from(is_ready(pod));
            tally.stable += usize::from(stable);
            tally.starting += usize::from(!is_ready(pod) && only_waits);
            tally.newest = tally.newest.max(Some(created(&pod.metadata)));
        }
    }
    if scene.world.frozen && tally.active == 0 && desired > 0 {
        scene.note("judged by its status alone, because the dump holds none of its current pods");
    }
    tally.unprobed = liveness::await_first_runs(scene, &active);
    stopped::report(scene, &tally, desired);
    scene.found.replicas = Some((tally.ready, desired));
    tally
}

/// Reports one pod's problems, and says whether it is ready and stable.
pub fn inspect_one(scene: &mut Scene, pod: &Pod, purpose: Purpose) -> bool {
    let first_problem = scene.found.problems.len();
    let healths: Vec<_> = Container::all(pod).map(|container| health::inspect(scene, &container, purpose)).collect();
    if scene.found.problems.len() == first_problem && !is_ready(pod) {
        let problem = start::claim_problem(scene, pod).or_else(|| start::pod_problem(scene, pod));
        scene.found.problems.extend(problem);
    }
    let has_stayed_ready = proof::has_stayed_ready(scene, pod);
    look_past_proxy(scene, pod, first_problem);
    for problem in &mut scene.found.problems[first_problem..] {
        problem.pods = vec![name(&pod.metadata).into()];
        // Each of a DaemonSet's pods is tied to its node, which is then the likeliest culprit.
        if let Some(node) = node(pod).filter(|_| scene.id.is(Kind::DaemonSet)) {
            problem.message = format!("on node {node}, {}", problem.message);
        }
    }
    if is_ready(pod) {
        scene.found.ready_since = scene.found.ready_since.max(transition(pod, "Ready"));
    }
    has_stayed_ready && healths.iter().all(|health| *health == Health::Good)
}

/// A proxy's readiness probe fails because of the app behind it, so the app's own problem or log is the one to show.
fn look_past_proxy(scene: &mut Scene, pod: &Pod, first_problem: usize) {
    let is_app = |container: &Container| container.role == Role::Main && !is_proxy(&container.spec.name);
    let Some(app) = Container::all(pod).find(is_app) else { return };
    let mut problems = scene.found.problems.split_off(first_problem);
    let has_own_cause = problems.iter().any(|problem| !is_echo(problem) && !problem.is_routine());
    if has_own_cause {
        problems.retain(|problem| !is_echo(problem));
    }
    for problem in &mut problems {
        // Knative moves the app's own probe to its proxy.
        if is_echo(problem) && problem.container.as_deref() == Some("queue-proxy") {
            problem.message = problem.message.replace("container queue-proxy", &app.title());
            problem.container = Some(app.spec.name.clone());
            problem.log = Some(app.log(app.status.restart_count));
        }
    }
    scene.found.problems.extend(problems);
}

/// Whether the problem is only that a proxy is not ready.
fn is_echo(problem: &Problem) -> bool {
    let is_of_proxy = problem.container.as_deref().is_some_and(is_proxy);
    is_of_proxy && matches!(problem.code, Code::ReadinessProbeFailed | Code::Initializing)
}
