//! The links from an autoscaler: to its target, and to the requests that a utilisation is measured against.

use super::{
    facts::{Facts, Scaler, Workload},
    fault::Fault,
    graph::{Graph, Presence},
    lookup::Shelf,
    nearest,
    node::Node,
};
use crate::{
    model::{Concern, Kind},
    plan::duty::{Duty, FollowUp},
};

pub fn faults(graph: &Graph) -> Vec<Fault<'_>> {
    graph.each(Facts::scaler).filter_map(|(node, scaler)| check(graph, node, scaler)).collect()
}

fn check<'a>(graph: &'a Graph, node: &'a Node, scaler: &Scaler) -> Option<Fault<'a>> {
    if scaler.has_wrong_group && node.changes {
        let message =
            format!("looks for {} outside the group apps, so it cannot scale", scaler.target.id(&scaler.target_name));
        return Some(Fault::new(Concern::DanglingLink, node, message, "set scaleTargetRef.apiVersion to apps/v1"));
    }
    let target = match target_of(graph, node, scaler) {
        Presence::Found(target) => target,
        Presence::Missing if !graph.operators.may_create(node.namespace(), Kind::Deployment, &scaler.target_name) => {
            let message = format!("scales {}", nearest::missing_object(graph, &scaler.target, &scaler.target_name));
            return Some(Fault::new(Concern::DanglingLink, node, message, "correct its scaleTargetRef"));
        }
        Presence::Missing | Presence::Unknown => return None,
    };
    let (container, resource) = unrequested(scaler, target.will_be(Facts::workload)?)?;
    let was_so_before = target.was(Facts::workload).is_some_and(|before| unrequested(scaler, before).is_some());
    if was_so_before && !node.changes {
        return None;
    }
    let ranges = Shelf::core(node.namespace(), Kind::LimitRange);
    let gives_default = |range: &Node| range.will_be(Facts::default_requests).is_some_and(|all| all.contains(resource));
    if graph.on(&ranges).any(gives_default) || !graph.has_all(&ranges) {
        return None;
    }
    let message = format!(
        "goes by {resource} utilisation; container {container} of {} requests no {resource}, so it cannot scale",
        target.id
    );
    Some(Fault::new(Concern::DanglingLink, node, message, format!("set resources.requests.{resource}")).to([target]))
}

/// Unknown unless the run changes one of the two.
fn target_of<'a>(graph: &'a Graph, node: &Node, scaler: &Scaler) -> Presence<'a> {
    match graph.known(&scaler.target, &scaler.target_name) {
        _ if node.changes => graph.find(&scaler.target, &scaler.target_name),
        Some(target) if target.changes => Presence::Found(target),
        _ => Presence::Unknown,
    }
}

/// A container, and a resource that it would have to request.
fn unrequested<'a>(scaler: &'a Scaler, workload: &'a Workload) -> Option<(&'a String, &'a String)> {
    scaler.measures.iter().find_map(|(resource, only)| {
        let mut measured = workload.requests.iter().filter(|(name, _)| only.as_ref().is_none_or(|only| only == name));
        measured.find(|(_, requests)| !requests.contains(resource)).map(|(name, _)| (name, resource))
    })
}

/// The verdict sees for itself the minimum of an autoscaler that is in the run along with its target.
pub fn follow_ups(graph: &Graph) -> Vec<FollowUp> {
    let follow_up = |(node, scaler): (&Node, &Scaler)| {
        let Presence::Found(target) = target_of(graph, node, scaler) else { return None };
        let (minimum, replicas) = (scaler.minimum?, target.will_be(Facts::workload)?.replicas.unwrap_or(1));
        let are_both_in_run = node.position.is_some() && target.position.is_some();
        // An autoscaler that another one owns follows that, which may be about to change.
        let is_awaited = (1..minimum).contains(&replicas) && !are_both_in_run && !node.after.is_managed;
        is_awaited.then(|| target.follow_up(Duty::AwaitReplicas(minimum)))
    };
    graph.each(Facts::scaler).filter_map(follow_up).collect()
}
