//! Signs that pods will have a port or a label that their template does not show.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    graph::{Graph, Shelf},
    nearest,
    node::{Facts, Node},
};
use crate::model::{Kind, Labels, ObjectId, items, strings, uses};

/// The numbers in these texts that could be ports.
pub fn numbers_in<'a>(texts: impl IntoIterator<Item = &'a str>) -> BTreeSet<u16> {
    let words = texts.into_iter().flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric()));
    words.filter_map(|word| word.parse().ok()).collect()
}

/// Those in the commands, arguments and variables of a pod's spec.
pub fn numbers_of_pod(pod: &Value) -> BTreeSet<u16> {
    let fields = uses::containers(pod).flat_map(|container| ["command", "args", "env"].map(|field| &container[field]));
    numbers_in(fields.flat_map(strings))
}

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

/// Whether the object is a Role or a ClusterRole that names pods, and lets them be changed.
pub fn lets_pods_be_labelled(id: &ObjectId, object: impl FnOnce() -> Value) -> bool {
    let allows = |rule: &Value| {
        let lets_write = strings(&rule["verbs"]).iter().any(|verb| matches!(*verb, "patch" | "update" | "*"));
        lets_write && strings(&rule["resources"]).contains(&"pods")
    };
    (id.is(Kind::Role) || id.is(Kind::ClusterRole)) && items(&object(), "/rules").iter().any(allows)
}

/// Whether an app that labels its own pods, as for a leader, would complete the selector. It takes a role for that, and
/// a workload that lacks only keys which no template has.
pub fn may_be_labelled(graph: &Graph, namespace: &str, selector: &Labels) -> bool {
    let templates =
        || graph.workloads_in(namespace).filter_map(|node| Some(&node.will_be(Facts::workload)?.surface.labels));
    let is_unknown = |label| templates().all(|own| nearest::counterpart(label, own).is_none());
    let fits = |own: &Labels| selector.iter().all(|label| own.get(label.0) == Some(label.1) || is_unknown(label));
    graph.lets_pods_be_labelled && templates().any(fits)
}
