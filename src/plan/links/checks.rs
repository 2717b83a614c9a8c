//! Finds the Services outside the run whose `rollcheck.dev/check-http` is to test the run's new pods.

use std::collections::BTreeMap;

use super::{
    graph::{Graph, Shelf},
    node::Facts,
    readers::{Impact, Response},
    survey::{Duty, FollowUp},
};
use crate::model::{Kind, Labels, annotations, labels::selects};

pub fn follow_ups(graph: &Graph, impacts: &[Impact]) -> Vec<FollowUp> {
    let restarted = impacts.iter().filter(|impact| impact.response == Response::Restart).map(|impact| impact.workload);
    let rolled = graph.each(Facts::workload).map(|(node, _)| node).filter(|node| node.rolls_out());
    let mut new_pods: BTreeMap<&str, Vec<&Labels>> = BTreeMap::new();
    for node in rolled.chain(restarted) {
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
