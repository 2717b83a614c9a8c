//! Judges the pods of a workload's current revision.

mod container;
mod exit;
mod one_off;
mod probes;
mod refusal;
mod start;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Pod, PodCondition};

pub use container::ContainerMemory;
pub use exit::cause_in_log;
pub use one_off::{is_about_to_start, is_at_work, is_one_shot, report_unfinished};
pub use refusal::{refusal_in_events, report_refusal};

use super::{
    problem::{Class, Code, Problem},
    scene::{Readiness, Scene, words},
    world::{created, name},
};
use container::{Container, Health};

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
            (self.stable < wanted).then(|| Readiness::Pending("running; checking that it stays up".into()))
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
        remember_eviction(scene, pod);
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
    report_evictions(scene, &tally, desired);
    scene.found.replicas = Some((tally.ready, desired));
    tally
}

/// Reports one pod's problems, and says whether it is ready and stable.
pub fn inspect_one(scene: &mut Scene, pod: &Pod, purpose: Purpose) -> bool {
    let first_problem = scene.found.problems.len();
    let healths: Vec<_> = Container::all(pod).map(|container| container.inspect(scene, purpose)).collect();
    if scene.found.problems.len() == first_problem && !is_ready(pod) {
        scene.found.problems.extend(start::pod_problem(scene, pod));
    }
    for problem in &mut scene.found.problems[first_problem..] {
        problem.pods = vec![name(&pod.metadata).into()];
        // Each of a DaemonSet's pods is tied to its node, which is then the likeliest culprit.
        if let Some(node) = node(pod).filter(|_| scene.id.is("DaemonSet")) {
            problem.message = format!("on node {node}, {}", problem.message);
        }
    }
    if is_ready(pod) {
        scene.found.ready_since = scene.found.ready_since.max(transition(pod, "Ready"));
    }
    is_ready(pod) && healths.iter().all(|health| *health == Health::Good)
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

fn remember_eviction(scene: &mut Scene, pod: &Pod) {
    let Some(reason) = kubelet_reason(pod).filter(|_| pod.metadata.deletion_timestamp.is_none()) else { return };
    let began = created(&pod.metadata);
    let ended = transition(pod, "Ready").unwrap_or(began);
    // Evicted pods linger for weeks. Without a run, those from before the first look say nothing about today.
    let recent = scene.applied_at().or(scene.memory.first_look).is_some_and(|start| ended >= start);
    if (recent || scene.world.frozen) && scene.memory.evicted.insert(pod.metadata.uid.clone().unwrap_or_default()) {
        let class = Class::Crash { exhausted: false, down: false, attempt: began };
        let hint = "Check the pod's memory and ephemeral-storage requests and limits, and the pressure on its node.";
        let mut problem = Problem::new(Code::Evicted, class, reason, hint);
        problem.pods.push(name(&pod.metadata).into());
        scene.memory.last_eviction = Some(problem);
    }
}

/// An evicted pod is followed to its replacement, until each replica has used up its restarts that way.
fn report_evictions(scene: &mut Scene, tally: &Tally, desired: usize) {
    let Some(mut problem) = scene.memory.last_eviction.clone().filter(|_| tally.ready < desired) else { return };
    let evictions = scene.memory.evicted.len();
    let allowed = desired.saturating_mul(scene.policy.max_restarts.max(1) as usize);
    if let Class::Crash { exhausted, .. } = &mut problem.class {
        *exhausted = evictions > allowed;
    }
    let times = if evictions == 1 { "a pod was evicted".into() } else { format!("{evictions} pods were evicted") };
    problem.message = format!("{times}: {}", problem.message);
    scene.found.problems.push(problem);
}
