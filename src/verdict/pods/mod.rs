//! Judges the pods of a workload's current revision.

mod container;
mod exit;
mod one_off;
mod probes;
mod proof;
mod pull;
mod refusal;
mod start;
mod stopped;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Pod, PodCondition};

pub use container::ContainerMemory;
pub use exit::cause_in_log;
pub use one_off::{is_about_to_start, is_at_work, is_one_shot, report_unfinished};
pub use proof::{PROVING, ReadyMemory, confirm_with_nodes};
pub use refusal::{refusal_in_events, report_refusal};
pub use stopped::kubelet_reason;

use super::{
    problem::{Class, Code, Problem},
    scene::{Readiness, Scene},
    world::{created, name},
};
use crate::model::Kind;
use container::{Container, Health, Role};
use one_off::is_proxy;

/// What a pod is for, which decides what an exit means.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// It is meant to keep running.
    Serve,
    /// It is a bare Pod, whose own restart policy applies.
    Bare,
    /// It belongs to a Job, whose `backoffLimit` governs retries.
    Job,
}

#[derive(Default)]
pub struct Tally {
    /// Pods that are neither terminating nor finished.
    pub active: usize,
    pub ready: usize,
    /// Ready pods that have also stayed up for long enough.
    pub stable: usize,
    /// Pods that are not ready yet and show nothing wrong.
    pub starting: usize,
    pub newest: Option<Timestamp>,
}

impl Tally {
    /// What is still awaited of the pods once their controller is content. The controller's word is not
    /// enough: it does not know how long they have been up, and its status may arrive before they do.
    pub fn awaited(&self, scene: &Scene, desired: usize) -> Option<Readiness> {
        let wanted = desired.max(self.active);
        if scene.world.frozen && self.active == 0 && desired > 0 {
            // A dump may leave the pods out, which `inspect` has noted.
            None
        } else if self.ready < wanted {
            Some(Readiness::Pending(format!("{}/{wanted} replicas ready", self.ready)))
        } else {
            (self.stable < wanted).then(|| Readiness::Pending(PROVING.into()))
        }
    }
}

/// Whether the pod is being deleted, evicted or preempted, so that its exit is not its own doing.
pub fn is_leaving(pod: &Pod) -> bool {
    pod.metadata.deletion_timestamp.is_some() || (is_true(pod, "DisruptionTarget") && !is_ready(pod))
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

fn condition<'a>(pod: &'a Pod, kind: &str) -> Option<&'a PodCondition> {
    pod.status.as_ref()?.conditions.as_ref()?.iter().find(|condition| condition.type_ == kind)
}

fn is_true(pod: &Pod, kind: &str) -> bool {
    condition(pod, kind).is_some_and(|condition| condition.status == "True")
}

fn transition(pod: &Pod, kind: &str) -> Option<Timestamp> {
    condition(pod, kind)?.last_transition_time.as_ref().map(|time| time.0)
}

/// With `--wait-for-old-pods`, what is awaited of pods that are on their way out.
pub fn lingering<'a>(scene: &Scene, pods: impl Iterator<Item = &'a Pod>) -> Option<Readiness> {
    let left = pods.filter(|pod| pod.metadata.deletion_timestamp.is_some()).count();
    (scene.policy.wait_for_old_pods && left > 0)
        .then(|| Readiness::Pending(format!("{left} old pods still terminating")))
}

/// Counts the pods of a long-running workload, and reports their problems.
pub fn inspect<'a>(scene: &mut Scene, pods: impl IntoIterator<Item = &'a Pod>, desired: usize) -> Tally {
    let mut tally = Tally::default();
    for pod in pods {
        stopped::remember(scene, pod);
        if is_active(pod) {
            let problems = scene.found.problems.len();
            let stable = inspect_one(scene, pod, Purpose::Serve);
            let untroubled = scene.found.problems[problems..].iter().all(|problem| problem.class == Class::Waiting);
            tally.active += 1;
            tally.ready += usize::from(is_ready(pod));
            tally.stable += usize::from(stable);
            tally.starting += usize::from(!is_ready(pod) && untroubled);
            tally.newest = tally.newest.max(Some(created(&pod.metadata)));
        }
    }
    if scene.world.frozen && tally.active == 0 && desired > 0 {
        scene.note("judged by its status alone, because the dump holds none of its current pods");
    }
    stopped::report(scene, &tally, desired);
    scene.found.replicas = Some((tally.ready, desired));
    tally
}

/// Reports one pod's problems, and says whether it is ready and stable.
pub fn inspect_one(scene: &mut Scene, pod: &Pod, purpose: Purpose) -> bool {
    let first_problem = scene.found.problems.len();
    let healths: Vec<_> = Container::all(pod).map(|container| container.inspect(scene, purpose)).collect();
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
    let is_echo = |problem: &Problem| {
        problem.container.as_deref().is_some_and(is_proxy)
            && matches!(problem.code, Code::ReadinessProbeFailed | Code::Initializing)
    };
    let mut problems = scene.found.problems.split_off(first_problem);
    if problems.iter().any(|problem| !is_echo(problem) && !problem.is_routine()) {
        problems.retain(|problem| !is_echo(problem));
    }
    // Knative moves the app's own probe to its proxy.
    for problem in
        problems.iter_mut().filter(|problem| is_echo(problem) && problem.container.as_deref() == Some("queue-proxy"))
    {
        problem.message = problem.message.replace("container queue-proxy", &app.title());
        (problem.container, problem.log) = (Some(app.spec.name.clone()), Some(app.log(app.status.restart_count)));
    }
    scene.found.problems.extend(problems);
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
