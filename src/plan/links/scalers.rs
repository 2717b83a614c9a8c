//! The links from an autoscaler: to its target, and to the requests that a utilisation is measured against.

use serde_json::Value;

use super::{
    fault::Fault,
    graph::{Graph, LASTING, Presence, Shelf},
    nearest,
    node::{Facts, Node},
    survey::{Duty, FollowUp},
    workload::Workload,
};
use crate::model::{Concern, Kind, ObjectId, autoscaling, items, text};

pub struct Scaler {
    target: Shelf,
    target_name: String,
    has_wrong_group: bool,
    minimum: Option<i64>,
    /// Each resource whose utilisation it goes by, with the container if it is only one's.
    measures: Vec<(String, Option<String>)>,
}

impl Scaler {
    pub fn read(id: &ObjectId, scaler: &Value) -> Self {
        let (spec, target) = (&scaler["spec"], &scaler["spec"]["scaleTargetRef"]);
        let kind = target["kind"].as_str().unwrap_or(Kind::Deployment.name());
        let lasting = LASTING.into_iter().find(|(_, lasting)| *lasting == kind);
        let kind = lasting.unwrap_or((target["apiVersion"].as_str().unwrap_or("v1"), kind));
        let has_fixed_count = spec["minReplicas"].as_i64().unwrap_or(1) == spec["maxReplicas"];
        let measures_pods = id.is(Kind::HorizontalPodAutoscaler) && !has_fixed_count;
        Self {
            target: Shelf::new(id.namespace.as_deref().unwrap_or_default(), kind),
            target_name: text(target, "/name").into(),
            has_wrong_group: autoscaling::has_wrong_group(id, scaler),
            minimum: autoscaling::minimum(id, scaler),
            measures: if measures_pods { measures_of(spec) } else { Vec::new() },
        }
    }
}

fn measures_of(spec: &Value) -> Vec<(String, Option<String>)> {
    let metrics = items(spec, "/metrics");
    if metrics.is_empty() {
        // That is the default, and all that autoscaling/v1 has.
        return vec![("cpu".into(), None)];
    }
    let sources = metrics.iter().flat_map(|metric| [&metric["resource"], &metric["containerResource"]]);
    let utilisations = sources.filter(|source| source["target"]["type"] == "Utilization");
    utilisations.map(|source| (text(source, "/name").into(), source["container"].as_str().map(Into::into))).collect()
}

/// The resources for which a LimitRange gives containers a request.
pub fn default_requests(range: &Value) -> Vec<String> {
    let limits = items(range, "/spec/limits").iter().filter(|limit| limit["type"] == "Container");
    let maps = limits.flat_map(|limit| ["defaultRequest", "default", "max", "min"].map(|map| limit[map].as_object()));
    maps.flatten().flat_map(|map| map.keys().cloned()).collect()
}

pub fn faults(graph: &Graph) -> Vec<Fault<'_>> {
    let check = |(node, scaler): (_, &Scaler)| check(graph, node, scaler);
    graph.each(Facts::scaler).filter_map(check).collect()
}

fn check<'a>(graph: &'a Graph, node: &'a Node, scaler: &Scaler) -> Option<Fault<'a>> {
    if scaler.has_wrong_group && node.changes {
        let message =
            format!("looks for {} outside the group apps, so it cannot scale", scaler.target.id(&scaler.target_name));
        return Some(Fault::new(Concern::DanglingLink, node, message, "set scaleTargetRef.apiVersion to apps/v1"));
    }
    let target = match target_of(graph, node, scaler) {
        Presence::Found(target) => target,
        Presence::Missing if !graph.expects(node.namespace(), Kind::Deployment, &scaler.target_name) => {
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
        is_awaited.then(|| FollowUp::new(target, Duty::AwaitReplicas(minimum)))
    };
    graph.each(Facts::scaler).filter_map(follow_up).collect()
}
