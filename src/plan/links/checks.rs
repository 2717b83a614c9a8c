//! Finds the Services outside the run whose `rollcheck.dev/check-http` is to test the run's new pods.

use std::collections::BTreeMap;

use super::{
    graph::{Graph, Shelf},
    node::{Facts, Node},
    readers::{Impact, Response},
    survey::{Duty, FollowUp},
};
use crate::model::{Kind, Labels, Pods, annotations, labels::selects};

pub fn follow_ups(graph: &Graph, impacts: &[Impact]) -> Vec<FollowUp> {
    let is_restart = |impact: &&Impact| matches!(impact.response, Response::Restart | Response::Reloader);
    let restarted = impacts.iter().filter(is_restart).map(|impact| impact.workload);
    let changed = graph.each(Facts::workload).map(|(node, _)| node).filter(|node| gets_new_pods(node));
    let mut new_pods: BTreeMap<&str, Vec<&Labels>> = BTreeMap::new();
    for node in changed.chain(restarted) {
        let labels = node.will_be(Facts::workload).map(|workload| &workload.surface.labels);
        new_pods.entry(node.namespace()).or_default().extend(labels);
    }

    let mut follow_ups = Vec::new();
    for (namespace, pods) in new_pods {
        for node in graph.all_on(&Shelf::core(namespace, Kind::Service)) {
            let has_check = node.position.is_none() && node.after.annotation(annotations::CHECK_HTTP).is_some();
            let Some(service) = node.will_be(Facts::service).filter(|_| has_check) else { continue };
            if !service.selector.is_empty() && pods.iter().any(|labels| selects(&service.selector, labels)) {
                follow_ups.push(FollowUp::new(node, Duty::Check));
            }
        }
    }
    follow_ups
}

/// Whether the run starts the workload, or replaces its pods.
fn gets_new_pods(node: &Node) -> bool {
    let will_run = node.will_be(Facts::workload).is_some_and(|after| after.pods == Pods::Rolled && !after.is_idle);
    let had_none = node.was(Facts::workload).is_none_or(|before| before.is_idle);
    will_run && (had_none || node.rolls_out())
}
