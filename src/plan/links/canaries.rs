//! Flagger's Canaries: which objects they steer, and which of their analyses a run has to await.

use std::collections::HashSet;

use super::{
    facts::{CANARY, Canary, Facts},
    graph::Graph,
    lookup::Shelf,
    node::Node,
};
use crate::{
    model::{Analysis, ObjectId, annotations},
    plan::duty::{Duty, FollowUp},
};

/// Argo Rollouts marks the Services that it steers.
const STEERED_BY_ROLLOUT: &str = "argo-rollouts.argoproj.io/managed-by-rollouts";

fn in_namespace<'a>(graph: &'a Graph, namespace: &str) -> impl Iterator<Item = (&'a Node, &'a Canary)> + use<'a> {
    graph.all_on(&Shelf::new(namespace, CANARY)).filter_map(|node| Some((node, node.will_be(Facts::canary)?)))
}

/// Whether a Canary creates or changes the Service or route of that name.
pub fn steers(graph: &Graph, namespace: &str, name: &str) -> bool {
    in_namespace(graph, namespace).any(|(_, canary)| canary.steers.iter().any(|own| own == name))
}

/// Whether a Service or a route is left to a Canary or another controller, which changes it as a rollout goes on.
pub fn is_steered(graph: &Graph, node: &Node) -> bool {
    let (namespace, name) = (node.namespace(), &node.id.name);
    let is_marked = node.after.is_managed || node.after.annotation(STEERED_BY_ROLLOUT).is_some();
    is_marked || graph.operators.steer(namespace, name) || steers(graph, namespace, name)
}

/// The Canary that targets the workload, with its present state.
fn of_workload<'a>(graph: &'a Graph, workload: &Node) -> Option<(&'a Node, &'a Canary)> {
    let target = (workload.id.kind.clone(), workload.id.name.clone());
    let (node, _) = in_namespace(graph, workload.namespace()).find(|(_, canary)| canary.target == target)?;
    Some((node, node.was(Facts::canary)?))
}

/// Whether Flagger rolls the workload out anew when this configuration changes.
pub fn tracks(graph: &Graph, workload: &Node, config: &ObjectId) -> bool {
    of_workload(graph, workload).is_some_and(|(_, canary)| canary.tracks.contains(&config.to_string()))
}

/// `with_new_config` are the workloads of which the run changes configuration that Flagger tracks.
pub fn follow_ups(graph: &Graph, with_new_config: &HashSet<&ObjectId>) -> Vec<FollowUp> {
    let mut follow_ups = Vec::new();
    for (node, _) in graph.each(Facts::workload) {
        let has_new_config = with_new_config.contains(&node.id);
        if !node.rolls_out() && !has_new_config {
            continue;
        }
        let Some((canary, state)) = of_workload(graph, node) else { continue };
        let is_skipped = canary.after.annotation(annotations::SKIP) == Some("true");
        if let Some(last) = state.last.clone().filter(|_| !is_skipped) {
            let last = Analysis { has_new_config, ..last };
            follow_ups.push(canary.follow_up(Duty::AwaitAnalysis { target: node.id.clone(), last }));
        }
    }
    follow_ups
}
