//! Finds the pods that a selector leads to, now and after the run.

use super::{
    graph::{Graph, Shelf},
    node::{Facts, Node},
    workload::{LivePod, Port, Surface, Workload},
};
use crate::model::{Kind, Labels, labels::selects};

/// Labels that Kubernetes derives from a pod's template, so that they do not come back under a new one.
const REVISION_LABELS: [&str; 2] = ["pod-template-hash", "controller-revision-hash"];

/// Pods that a selector will lead to.
pub struct Backend<'a> {
    /// A workload, or a pod.
    pub node: &'a Node,
    pub ports: Vec<&'a Port>,
    pub is_idle: bool,
}

impl Backend<'_> {
    /// Whether they are a Job's. Those often share the labels of the app that they work for, and serve nothing.
    pub fn is_task(&self) -> bool {
        let owner = self.node.will_be(Facts::live_pod).and_then(|pod| pod.workload.as_ref());
        matches!(owner.unwrap_or(&self.node.id).known_kind(), Kind::Job | Kind::CronJob)
    }
}

pub fn pods(namespace: &str) -> Shelf {
    Shelf::core(namespace, Kind::Pod)
}

/// The live pods that the graph has so far.
pub fn live_pods<'a>(graph: &'a Graph, namespace: &str) -> impl Iterator<Item = (&'a Node, &'a LivePod)> + use<'a> {
    graph.on(&pods(namespace)).filter_map(|node| Some((node, node.will_be(Facts::live_pod)?)))
}

/// The pods that are ready, and have these labels now. A Pod of the run is taken to be ready.
pub fn serving<'a>(graph: &'a Graph, namespace: &str, selector: &Labels) -> Vec<&'a Surface> {
    let live = live_pods(graph, namespace).filter(|(_, pod)| pod.is_ready).map(|(_, pod)| &pod.surface);
    let of_run = graph.on(&pods(namespace)).filter_map(|node| Some(&node.was(Facts::workload)?.surface));
    live.chain(of_run).filter(|pod| selects(selector, &pod.labels)).collect()
}

/// The templates that have these labels now, whether or not they have pods.
pub fn templates_before<'a>(graph: &'a Graph, namespace: &str, selector: &Labels) -> Vec<&'a Surface> {
    let templates = graph.workloads_in(namespace).filter_map(|node| Some(&node.was(Facts::workload)?.surface));
    templates.filter(|template| selects(selector, &template.labels)).collect()
}

/// As far as the graph has read: the workloads whose pods will have these labels, and the pods that stay and have them.
pub fn after<'a>(graph: &'a Graph, namespace: &str, selector: &Labels) -> Vec<Backend<'a>> {
    let mut backends = Vec::new();
    for node in graph.workloads_in(namespace) {
        let Some(workload) = node.will_be(Facts::workload) else { continue };
        if selector.iter().all(|label| has_label(node, workload, label)) {
            backends.push(Backend { node, ports: workload.surface.ports.iter().collect(), is_idle: workload.is_idle });
        }
    }
    let successors = live_pods(graph, namespace).filter_map(|(node, pod)| successor(graph, node, pod, selector));
    backends.extend(successors);
    backends
}

/// Whether a pod of the workload has the label from its start. `template` is the node's, before or after the run.
pub fn has_label(node: &Node, template: &Workload, label @ (key, value): (&String, &String)) -> bool {
    template.surface.labels.get(key) == Some(value) || is_given_by_kubernetes(node, label)
}

fn is_given_by_kubernetes(workload: &Node, (key, value): (&String, &String)) -> bool {
    let name = &workload.id.name;
    let is_ordinal = |text: &str| text.parse::<u32>().is_ok();
    match (workload.id.known_kind(), &**key) {
        (Kind::StatefulSet, "statefulset.kubernetes.io/pod-name") => {
            value.rsplit_once('-').is_some_and(|(set, ordinal)| set == name && is_ordinal(ordinal))
        }
        (Kind::StatefulSet, "apps.kubernetes.io/pod-index") => is_ordinal(value),
        (Kind::Job, "job-name" | "batch.kubernetes.io/job-name") => value == name,
        _ => false,
    }
}

/// The pod itself or, if the run changes its workload, the one that takes its place. Nothing unless that has the labels.
fn successor<'a>(graph: &'a Graph, node: &'a Node, pod: &'a LivePod, selector: &Labels) -> Option<Backend<'a>> {
    let has_any = selector.iter().any(|(key, value)| pod.surface.labels.get(key) == Some(value));
    if !has_any {
        return None;
    }
    let Some((owner, before, after)) = changing_owner(graph, pod) else {
        let ports = pod.surface.ports.iter().collect();
        return selects(selector, &pod.surface.labels).then_some(Backend { node, ports, is_idle: false });
    };

    // What the pod has beyond its template came at run time, as a leader's label or a proxy's port does, and comes again.
    let will_have = |(key, value): (&String, &String)| {
        let is_derived = REVISION_LABELS.contains(&&**key) && before.fingerprint != after.fingerprint;
        let is_untouched = before.surface.labels.get(key) == after.surface.labels.get(key) && !is_derived;
        let source = if is_untouched { &pod.surface } else { &after.surface };
        source.labels.get(key) == Some(value)
    };
    let injected = pod.surface.ports.iter().filter(|port| !before.surface.ports.contains(port));
    let ports = after.surface.ports.iter().chain(injected).collect();
    selector.iter().all(will_have).then_some(Backend { node: owner, ports, is_idle: after.is_idle })
}

/// The pod's workload with its template before and after, if the run changes that workload.
fn changing_owner<'a>(graph: &'a Graph, pod: &LivePod) -> Option<(&'a Node, &'a Workload, &'a Workload)> {
    let id = pod.workload.as_ref()?;
    let owner = graph.known(&Shelf::of(id), &id.name).filter(|owner| owner.changes)?;
    Some((owner, owner.was(Facts::workload)?, owner.will_be(Facts::workload)?))
}

/// Whether the run creates the workload, or changes the labels or ports of its pods.
pub fn is_resurfaced(node: &Node) -> bool {
    let surface = |workload: Option<&'_ Workload>| workload.map(|workload| workload.surface.clone());
    node.changes && surface(node.was(Facts::workload)) != surface(node.will_be(Facts::workload))
}

/// Whether the run takes a label or a port from the workload's pods.
pub fn loses_surface(node: &Node) -> bool {
    let (Some(before), Some(after)) = (node.was(Facts::workload), node.will_be(Facts::workload)) else { return false };
    let (before, after) = (&before.surface, &after.surface);
    before.labels.iter().any(|(key, value)| after.labels.get(key) != Some(value))
        || before.ports.iter().any(|port| !after.ports.contains(port))
}
