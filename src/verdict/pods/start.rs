//! Says what keeps a pod or a container from starting.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Pod, Volume};

use super::{
    container::Container,
    probes, pull,
    status::{condition, is_true, kubectl, lost_its_node_at, transition},
};
use crate::verdict::{
    code::Code,
    meta::{created, name, namespace},
    problem::{Class, Problem},
    runtime::cannot_start,
    scene::Scene,
    status::words,
    world::KubeEvent,
};

pub fn container_problem(scene: &mut Scene, container: &Container) -> Option<Problem> {
    if let Some(since) = container.running_since() {
        return probes::not_ready(scene, container, since);
    }
    let waiting = container.status.state.as_ref()?.waiting.as_ref()?;
    let reason = waiting.reason.as_deref()?;
    let message = waiting.message.as_deref().unwrap_or(reason);
    let (title, image) = (container.title(), container.image());
    let grace = scene.grace(turn_came(container.pod));
    Some(match reason {
        _ if reason.contains("Image") && is_about_old_image(scene, container, message) => pull::under_way(container),
        "InvalidImageName" => {
            let cause = message.rsplit(": ").next().unwrap_or(message);
            let hint = "Correct the image reference. A variable in it may not have been substituted.";
            Problem::new(
                Code::InvalidImageName,
                Class::Fatal,
                format!("{title} has an invalid image name, {image}: {cause}"),
                hint,
            )
        }
        "ErrImageNeverPull" => {
            let hint = "Load the image onto the node, or change imagePullPolicy.";
            Problem::new(Code::ImageNeverPull, grace, format!("{title} cannot start: {message}"), hint)
        }
        "ErrImagePull"
        | "ImagePullBackOff"
        | "ImageInspectError"
        | "RegistryUnavailable"
        | "SignatureValidationFailed" => pull::failed(scene, container, reason, message, grace),
        "CreateContainerConfigError" => {
            let other = (Code::ContainerConfig, "Check the container's env, volumeMounts and securityContext.");
            let (code, hint) = missing_reference(message).unwrap_or(other);
            Problem::new(code, grace, format!("{title} cannot start: {message}"), hint)
        }
        // Once an instance has ended, these count as crashes.
        "CreateContainerError" | "RunContainerError" if container.ended_before().is_none() => {
            let (code, what, hint) = cannot_start(message);
            Problem::new(code, grace, format!("{title} {what}"), hint)
        }
        "ContainerCreating" | "PodInitializing" => {
            container.last_event(scene, |event| event.reason == "Pulling" && event.container.is_some())?;
            pull::under_way(container)
        }
        _ => return None,
    })
}

/// The status of a Pod that got a new image goes on quoting the old one for a while.
fn is_about_old_image(scene: &Scene, container: &Container, message: &str) -> bool {
    let image = container.image();
    let quotes_image = message.contains(&format!("{image}\"")) || message.contains(&format!("{image}:latest\""));
    container.starts_with_old_image(scene).is_some() && !quotes_image
}

/// The earliest that the kubelet can have tried to start the pod's next container.
fn turn_came(pod: &Pod) -> Timestamp {
    [transition(pod, "PodScheduled"), transition(pod, "Initialized")]
        .into_iter()
        .flatten()
        .fold(created(&pod.metadata), Ord::max)
}

fn missing_reference(message: &str) -> Option<(Code, &'static str)> {
    let missing = |kind: &str| message.contains(&format!("{kind} \"")) && message.contains("not found");
    if message.contains("couldn't find key") || message.contains("references non-existent") {
        Some((Code::MissingKey, "Add the key, or correct the reference to it."))
    } else if missing("secret") {
        Some((Code::MissingSecret, "Create the Secret in the pod's namespace, or correct its name."))
    } else if missing("configmap") {
        Some((Code::MissingConfigMap, "Create the ConfigMap in the pod's namespace, or correct its name."))
    } else {
        None
    }
}

/// A problem of the pod as a whole, for when none of its containers has one.
pub fn pod_problem(scene: &Scene, pod: &Pod) -> Option<Problem> {
    if let Some((why, hint)) = unscheduled(pod) {
        return Some(Problem::new(Code::Unschedulable, Class::Waiting, format!("pod {why}"), hint));
    }
    let is_unheard_of = Container::all(pod).next().is_none() || lost_its_node_at(pod).is_some();
    if let Some(node) = pod.spec.as_ref().and_then(|spec| spec.node_name.as_ref()).filter(|_| is_unheard_of) {
        let hint = format!("Check that the node is ready: kubectl describe node {node}");
        let unheard =
            Problem::new(Code::Initializing, Class::Waiting, format!("pod waits for word from node {node}"), hint);
        return blocked_by_event(scene, pod).or(Some(unheard));
    }
    if is_true(pod, "ContainersReady") {
        return unmet_readiness_gate(pod);
    }
    blocked_by_event(scene, pod)
}

fn unmet_readiness_gate(pod: &Pod) -> Option<Problem> {
    let mut gates = pod.spec.iter().flat_map(|spec| spec.readiness_gates.iter().flatten());
    let gate = &gates.find(|gate| !is_true(pod, &gate.condition_type))?.condition_type;
    let detail = condition(pod, gate).map(|gate| words(gate.reason.as_deref(), gate.message.as_deref()));
    let message = words(Some(&format!("pod waits for its readiness gate {gate}")), detail.as_deref());
    Some(Problem::new(Code::ReadinessGate, Class::Waiting, message, "Check the controller that sets this condition."))
}

fn blocked_by_event(scene: &Scene, pod: &Pod) -> Option<Problem> {
    // Events stay when their cause has gone. A sandbox, or a container that has started, shows that it has.
    let started = |container: Container| container.status.container_id.is_some();
    if is_true(pod, "PodReadyToStartContainers") || Container::all(pod).any(started) {
        return None;
    }
    let blocks = |event: &KubeEvent| {
        matches!(&*event.reason, "FailedMount" | "FailedAttachVolume" | "FailedMapVolume" | "FailedCreatePodSandBox")
    };
    let specific = |event: &KubeEvent| blocks(event) && !event.message.contains("timed out waiting for the condition");
    let event = scene.world.last_event(&pod.metadata, specific).or(scene.world.last_event(&pod.metadata, blocks))?;
    let describe = format!("More: {}", kubectl("describe", pod));
    let grace = scene.grace(turn_came(pod));
    let (code, class, hint) = match missing_reference(&event.message) {
        Some((code, hint)) => (code, grace, hint),
        None if event.reason == "FailedCreatePodSandBox" => (Code::SandboxFailed, Class::Waiting, &*describe),
        None if event.message.contains("hostPath type check failed") => (Code::MountFailed, grace, &*describe),
        // Attaching a disk, or freeing it from another node, can take minutes.
        None => (Code::MountFailed, Class::Waiting, &*describe),
    };
    let problem = Problem::new(code, class, format!("pod cannot start: {}", event.message), hint);
    let is_stale = scene.awaits_retry(scene.applied_since(&pod.metadata), Some(event));
    Some(if is_stale { problem.awaiting_retry(&kubectl("delete", pod)) } else { problem })
}

/// The scheduler says only that a claim is unbound, or nothing while it waits for one. The claim's events say why.
pub fn claim_problem(scene: &mut Scene, pod: &Pod) -> Option<Problem> {
    let volumes = pod.spec.as_ref().filter(|spec| spec.node_name.is_none())?.volumes.iter().flatten();
    let said = condition(pod, "PodScheduled").and_then(|scheduled| scheduled.message.as_deref()).map(str::to_lowercase);
    let claims: Vec<_> = volumes.filter_map(|volume| claim_of(pod, volume)).collect();
    if claims.is_empty() || said.is_some_and(|said| !said.contains("volume")) {
        return None;
    }
    scene.found.looks_around = true;
    let namespace = namespace(&pod.metadata);
    let told = claims.iter().filter_map(|claim| Some((claim, scene.world.claim_event(namespace, claim)?)));
    let is_telling =
        |event: &KubeEvent| event.warning || matches!(&*event.reason, "FailedBinding" | "ExternalProvisioning");
    let (claim, event) = told.filter(|(_, event)| is_telling(event)).max_by_key(|(_, event)| event.warning)?;
    let hint = format!("More: kubectl describe pvc -n {namespace} {claim}");
    Some(Problem::new(
        Code::ClaimPending,
        Class::Waiting,
        format!("its claim {claim} is not bound: {}", event.message),
        hint,
    ))
}

fn claim_of(pod: &Pod, volume: &Volume) -> Option<String> {
    let ephemeral = volume.ephemeral.as_ref().map(|_| format!("{}-{}", name(&pod.metadata), volume.name));
    ephemeral.or_else(|| Some(volume.persistent_volume_claim.as_ref()?.claim_name.clone()))
}

/// Why the pod has no node, and the next step.
fn unscheduled(pod: &Pod) -> Option<(String, String)> {
    let spec = pod.spec.as_ref().filter(|spec| spec.node_name.is_none())?;
    if let Some(gate) = spec.scheduling_gates.iter().flatten().next() {
        return Some((
            format!("waits for its scheduling gate {}", gate.name),
            "Check the controller that removes this gate.".into(),
        ));
    }
    let Some(scheduled) = condition(pod, "PodScheduled") else {
        let scheduler = spec.scheduler_name.as_ref().filter(|name| *name != "default-scheduler")?;
        return Some((
            format!("waits for the scheduler {scheduler}"),
            "Check schedulerName, and that this scheduler runs.".into(),
        ));
    };
    let message = scheduled.message.as_deref().or(scheduled.reason.as_deref()).unwrap_or_default();
    // What follows only repeats that the scheduler found no way out.
    let message = [" no new claims to deallocate", " preemption:"]
        .iter()
        .fold(message, |text, tail| text.split(tail).next().unwrap_or(text));
    let hint = if message.to_lowercase().contains("persistentvolumeclaim") {
        format!("Check its claims and their storage class: kubectl describe pvc -n {}", namespace(&pod.metadata))
    } else {
        "Compare the pod's requests, node selector, tolerations and volumes with what the nodes offer.".into()
    };
    Some((format!("cannot be scheduled: {message}"), hint))
}
