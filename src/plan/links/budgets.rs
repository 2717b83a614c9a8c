//! The link from a PodDisruptionBudget to its pods.

use kube::core::{Expression, Selector, SelectorExt};

use super::{
    backends,
    facts::{Facts, Workload},
    fault::Fault,
    graph::Graph,
    lookup::Shelf,
    nearest,
    node::Node,
};
use crate::model::{Concern, Labels};

const BUDGET: (&str, &str) = ("policy/v1", "PodDisruptionBudget");

pub fn faults(graph: &Graph) -> Vec<Fault<'_>> {
    for (node, after) in graph.each(Facts::workload) {
        let keeps_labels =
            |before: &Workload| before.surface.labels.keys().all(|key| after.surface.labels.contains_key(key));
        if !node.was(Facts::workload).is_none_or(keeps_labels) {
            graph.ask_for_all(&Shelf::new(node.namespace(), BUDGET));
        }
    }
    graph.each(Facts::budget).filter_map(|(node, selector)| check(graph, node, selector)).collect()
}

fn check<'a>(graph: &'a Graph, node: &'a Node, selector: &Selector) -> Option<Fault<'a>> {
    let (namespace, wanted) = (node.namespace(), exact_labels(selector));
    let selects =
        |workload: Option<&Workload>| workload.is_some_and(|workload| selector.matches(&workload.surface.labels));
    let left =
        graph.workloads_near(namespace, &wanted).find(|other| other.changes && selects(other.was(Facts::workload)));
    let is_touched = node.changes || left.is_some();
    if !is_touched || graph.workloads_near(namespace, &wanted).any(|other| selects(other.will_be(Facts::workload))) {
        return None;
    }

    graph.ask_for_workloads(namespace);
    let will_have_pods =
        !backends::after(graph, namespace, &wanted).is_empty() || graph.operators.may_create_pods(namespace, &wanted);
    if !graph.has_all(&backends::pods(namespace)) || will_have_pods || node.after.is_managed {
        return None;
    }
    let nearest = left.or_else(|| nearest::workload(graph, namespace, &wanted));
    let contrast = nearest.map_or("no pod has that".into(), |workload| nearest::contrast(workload, &wanted));
    let message = format!("selects {selector}; {contrast}, so it protects nothing");
    Some(Fault::new(Concern::DanglingLink, node, message, "correct the selector").to(nearest))
}

/// The part of a selector that a Service could have.
fn exact_labels(selector: &Selector) -> Labels {
    let exact = |expression| if let Expression::Equal(key, value) = expression { Some((key, value)) } else { None };
    selector.clone().into_iter().filter_map(exact).collect()
}
