//! Signs that pods will have a port or a label that their template does not show.

use super::{facts::Facts, graph::Graph, lookup::Shelf, nearest, node::Node};
use crate::model::{Kind, Labels};

/// Whether the number is in the workload's template, or in a ConfigMap of the run that it reads.
pub fn is_configured_with(graph: &Graph, node: &Node, port: i64) -> bool {
    let (Some(workload), Ok(port)) = (node.will_be(Facts::workload), u16::try_from(port)) else { return false };
    let shelf = Shelf::core(node.namespace(), Kind::ConfigMap);
    let used = workload.uses.iter().filter(|used| used.kind == Kind::ConfigMap);
    let configs = used.filter_map(|used| graph.known(&shelf, &used.name));
    configs.chain([node]).any(|node| node.after.numbers.contains(&port))
}

/// As `sidecar.istio.io/inject` and `linkerd.io/inject` do.
pub fn asks_for_sidecar(node: &Node) -> bool {
    let Some(workload) = node.will_be(Facts::workload) else { return false };
    workload.pod_annotations.keys().chain(workload.surface.labels.keys()).any(|key| key.ends_with("inject"))
}

/// Whether an app that labels its own pods, as for a leader, would complete the selector. It takes a role for that, and
/// a workload that lacks only keys which no template has.
pub fn may_be_labelled(graph: &Graph, namespace: &str, selector: &Labels) -> bool {
    let templates =
        || graph.workloads_in(namespace).filter_map(|node| Some(&node.will_be(Facts::workload)?.surface.labels));
    if !graph.lets_pods_be_labelled {
        return false;
    }
    let mut known = selector.clone();
    known.retain(|key, value| templates().any(|own| nearest::counterpart((key, value), own).is_some()));
    templates().any(|own| known.iter().all(|(key, value)| own.get(key) == Some(value)))
}
