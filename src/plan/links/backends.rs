//! Finds the pods that a selector leads to, now and after the run.

use super::{
    facts::{Facts, LivePod, Port, ServicePort, Surface, Workload},
    graph::Graph,
    lookup::Shelf,
    node::Node,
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

impl ServicePort {
    /// Pods that declare no port at all may listen on any number.
    pub fn will_be_in(&self, backends: &[Backend]) -> bool {
        let may_have_any = |backend: &Backend| !self.is_named() && backend.ports.is_empty();
        backends.iter().any(|backend| may_have_any(backend) || self.is_among(backend.ports.iter().copied()))
    }
}

pub fn pods(namespace: &str) -> Shelf {
    Shelf::core(namespace, Kind::Pod)
}

/// The pods that are ready, and have these labels now. A Pod of the run is taken to be ready.
pub fn serving<'a>(graph: &'a Graph, namespace: &str, selector: &Labels) -> Vec<&'a Surface> {
    let live =
        graph.pods_near(namespace, selector).into_iter().filter(|(_, pod)| pod.is_ready).map(|(_, pod)| &pod.surface);
    let of_run = graph.workloads_near(namespace, selector).filter(|node| node.id.is(Kind::Pod));
    let of_run = of_run.filter_map(|node| Some(&node.was(Facts::workload)?.surface));
    live.chain(of_run).filter(|pod| selects(selector, &pod.labels)).collect()
}

/// The templates that have these labels now, whether or not they have pods.
pub fn templates_before<'a>(graph: &'a Graph, namespace: &str, selector: &Labels) -> Vec<&'a Surface> {
    let templates =
        graph.workloads_near(namespace, selector).filter_map(|node| Some(&node.was(Facts::workload)?.surface));
    templates.filter(|template| selects(selector, &template.labels)).collect()
}

/// As far as the graph has read: the workloads whose pods will have these labels, and the pods that stay and have them.
pub fn after<'a>(graph: &'a Graph, namespace: &str, selector: &Labels) -> Vec<Backend<'a>> {
    let mut backends = Vec::new();
    for node in graph.workloads_near(namespace, selector) {
        let Some(workload) = node.will_be(Facts::workload) else { continue };
        if selector.iter().all(|label| has_label(node, workload, label)) {
            backends.push(Backend { node, ports: workload.surface.ports.iter().collect(), is_idle: workload.is_idle });
        }
    }
    let successors = graph
        .pods_near(namespace, selector)
        .into_iter()
        .filter_map(|(node, pod)| successor(graph, node, pod, selector));
    backends.extend(successors);
    backends
}

/// Whether a pod of the workload has the label from its start. `template` is the node's, before or after the run.
pub fn has_label(node: &Node, template: &Workload, label @ (key, value): (&String, &String)) -> bool {
    template.surface.labels.get(key) == Some(value) || is_given_by_kubernetes(node, label)
}

/// `LabelIndex` has the same keys.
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
    let Some((owner, before, after)) = owner_and_templates(graph, pod) else {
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
fn owner_and_templates<'a>(graph: &'a Graph, pod: &LivePod) -> Option<(&'a Node, &'a Workload, &'a Workload)> {
    let owner = graph.changing_owner(pod)?;
    Some((owner, owner.was(Facts::workload)?, owner.will_be(Facts::workload)?))
}

/// Whether the run creates the workload, or changes the labels or ports of its pods.
pub fn is_resurfaced(node: &Node) -> bool {
    let surface = |workload: Option<&'_ Workload>| workload.map(|workload| workload.surface.clone());
    node.changes && surface(node.was(Facts::workload)) != surface(node.will_be(Facts::workload))
}
