//! Finds the Services whose `rollcheck.dev/check-http` is to test the run's new pods, and that are outside the run or in
//! an earlier step than those.

use std::collections::{BTreeMap, HashSet};

use super::{
    backends,
    facts::Facts,
    graph::Graph,
    lookup::Shelf,
    node::Node,
    readers::{Impact, Response},
};
use crate::{
    model::{Kind, Labels, ObjectId, Pods, annotations},
    plan::duty::{Duty, FollowUp},
};

pub fn follow_ups(graph: &Graph, impacts: &[Impact]) -> Vec<FollowUp> {
    let is_restart = |impact: &&Impact| matches!(impact.response, Response::Restart | Response::Reloader);
    let restarted = impacts.iter().filter(is_restart).map(|impact| impact.workload);
    let changed = graph.each(Facts::workload).map(|(node, _)| node).filter(|node| gets_new_pods(node));
    let mut new_pods: BTreeMap<&str, HashSet<&ObjectId>> = BTreeMap::new();
    for node in changed.chain(restarted) {
        new_pods.entry(node.namespace()).or_default().insert(&node.id);
    }

    let mut follow_ups = Vec::new();
    for (namespace, workloads) in new_pods {
        for node in graph.all_on(&Shelf::core(namespace, Kind::Service)) {
            let has_check = node.position.is_none() && node.after.annotation(annotations::CHECK_HTTP).is_some();
            let Some(service) = node.will_be(Facts::service).filter(|_| has_check) else { continue };
            if selected(graph, namespace, &service.selector).any(|workload| workloads.contains(&workload.id)) {
                follow_ups.push(node.follow_up(Duty::Check));
            }
        }
    }
    follow_ups.extend(graph.each(Facts::service).filter_map(|(node, service)| put_off(graph, node, &service.selector)));
    follow_ups
}

/// Before its first workload's step it would test the old pods, or none. The verdict sends it again for each later one.
fn put_off(graph: &Graph, node: &Node, selector: &Labels) -> Option<FollowUp> {
    let has_check = node.position.is_some() && node.after.annotation(annotations::CHECK_HTTP).is_some();
    if !has_check {
        return None;
    }
    let is_lasting =
        |workload: &&Node| workload.will_be(Facts::workload).is_some_and(|after| after.pods == Pods::Rolled);
    let of_run =
        selected(graph, node.namespace(), selector).filter(is_lasting).filter(|workload| workload.step.is_some());
    let first = of_run.min_by_key(|workload| workload.step).filter(|workload| workload.step > node.step)?;
    Some(node.follow_up(Duty::CheckAfter(first.id.clone())))
}

/// The workloads whose pods will have these labels from their start.
fn selected<'a>(graph: &'a Graph, namespace: &str, selector: &'a Labels) -> impl Iterator<Item = &'a Node> + use<'a> {
    let will_match = |node: &&Node| {
        let template = node.will_be(Facts::workload);
        template.is_some_and(|template| selector.iter().all(|label| backends::has_label(node, template, label)))
    };
    let near = (!selector.is_empty()).then(|| graph.workloads_near(namespace, selector));
    near.into_iter().flatten().filter(will_match)
}

/// Whether the run starts the workload, or replaces its pods.
fn gets_new_pods(node: &Node) -> bool {
    let will_run = node.will_be(Facts::workload).is_some_and(|after| after.pods == Pods::Rolled && !after.is_idle);
    let had_none = node.was(Facts::workload).is_none_or(|before| before.is_idle);
    will_run && (had_none || node.rolls_out())
}
