//! The nodes that a DaemonSet's rollout need not wait for. In a large cluster, some node is always dead or new.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::{apps::v1::DaemonSet, core::v1::Pod};

use crate::verdict::{pods, scene::Scene};

const MOST_NAMED: usize = 5;

#[derive(Clone, Copy, PartialEq)]
pub enum Excuse {
    /// It was not ready before the apply, and still is not.
    Dead,
    Joined,
}

/// By node name. Never all the nodes, since one must show that the new revision runs.
pub fn find<'a>(scene: &Scene<'a>, set: &DaemonSet) -> BTreeMap<&'a str, Excuse> {
    let placed = || scene.world.pods_of(&set.metadata).filter_map(|pod| Some((pods::node(pod)?, pod)));
    let all = placed().map(|(node, _)| node).collect::<BTreeSet<_>>().len();
    let mut excused: BTreeMap<_, _> =
        placed().filter_map(|(node, pod)| Some((node, excuse(scene, node, pod)?))).collect();
    if excused.len() == all {
        excused.retain(|_, excuse| *excuse == Excuse::Dead);
    }
    if excused.len() == all {
        excused.clear();
    }
    excused
}

fn excuse(scene: &Scene, node: &str, pod: &Pod) -> Option<Excuse> {
    let Some(node) = scene.world.node(node) else {
        return pods::lost_its_node_at(pod).filter(|lost| scene.before_start(*lost)).map(|_| Excuse::Dead);
    };
    // A network plugin runs on the host's network, and its node is not ready until it works.
    let waits_for_it = node.lacks_network && pod.spec.as_ref().is_some_and(|spec| spec.host_network == Some(true));
    if !scene.before_start(node.created) {
        Some(Excuse::Joined)
    } else {
        node.down_since.filter(|since| scene.before_start(*since) && !waits_for_it).map(|_| Excuse::Dead)
    }
}

/// Names those that do not run the new revision.
pub fn warn(scene: &mut Scene, excused: &BTreeMap<&str, Excuse>, runs_it: impl Fn(&str) -> bool) {
    for (wanted, why) in
        [(Excuse::Dead, "not ready since before the rollout"), (Excuse::Joined, "joined during the rollout")]
    {
        let mut nodes: Vec<_> = excused
            .iter()
            .filter(|(node, excuse)| **excuse == wanted && !runs_it(node))
            .map(|(node, _)| *node)
            .collect();
        let more = nodes.drain(MOST_NAMED.min(nodes.len())..).count();
        let more = if more > 0 { format!(" and {more} more") } else { String::new() };
        if !nodes.is_empty() {
            scene.note(format!("was not waited for on node {}{more} ({why})", nodes.join(", ")));
        }
    }
}
