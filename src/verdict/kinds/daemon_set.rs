use std::{collections::HashSet, time::Duration};

use k8s_openapi::api::{
    apps::v1::DaemonSet,
    core::v1::{Pod, PodTemplateSpec},
};
use serde::Deserialize;

use super::{
    excused_nodes::{self, Excuse},
    replicas::{keep_old_pods, shortfall},
};
use crate::verdict::{
    code::Code,
    meta::{annotation, label},
    pods,
    readiness::{Readiness, unobserved},
    scene::Scene,
    status::count,
    world::World,
};

const HASH: &str = "controller-revision-hash";
const BEFORE_NODES: Duration = Duration::from_secs(3);

pub fn judge(scene: &mut Scene, set: &DaemonSet) -> Readiness {
    let (meta, world) = (&set.metadata, scene.world);
    let Some(spec) = &set.spec else { return Readiness::Pending("has no spec".into()) };
    let status = set.status.clone().unwrap_or_default();
    let desired = count(Some(status.desired_number_scheduled));
    let (updated, total) = (count(status.updated_number_scheduled), count(Some(status.current_number_scheduled)));
    let on_delete = spec.update_strategy.as_ref().is_some_and(|strategy| strategy.type_.as_deref() == Some("OnDelete"));
    let unobserved = unobserved(meta, status.observed_generation);

    let hash = current_hash(scene, set, &spec.template);
    // After a rollback, pods that never left the old template are up to date though no label says so.
    let unexplained = hash.is_none() && unobserved.is_none() && updated > 0 && world.pods_of(meta).next().is_some();
    scene.found.needs_revisions = unexplained;
    let all_current = unexplained && world.without_revisions && updated >= total;
    let is_current = |pod: &Pod| all_current || hash.is_some() && label(&pod.metadata, HASH) == hash;

    let excused = excused_nodes::find(scene, set);
    let counted = || world.pods_of(meta).filter(|pod| pods::node(pod).is_none_or(|node| !excused.contains_key(node)));
    let nodes_of = |pods: &mut dyn Iterator<Item = &Pod>| pods.filter_map(pods::node).collect::<HashSet<_>>().len();
    let wanted = if excused.is_empty() { desired } else { nodes_of(&mut counted()) };

    let old: Vec<_> = counted().filter(|pod| pods::is_active(pod) && !is_current(pod)).collect();
    let tally = pods::inspect(scene, counted().filter(|pod| on_delete || is_current(pod)), wanted);
    pods::refusal_in_events(scene, meta, &tally, wanted.max(desired.saturating_sub(excused.len())));
    if on_delete {
        keep_old_pods(scene, &old);
    }
    if let Some(waiting) = unobserved {
        return waiting;
    }
    if desired == 0 {
        scene.note(
            "no node matches it, so it runs no pods; check its nodeSelector, affinity and tolerations, and the nodes",
        );
    }
    let serving = world.pods_of(meta).filter(|pod| is_current(pod) && pods::is_ready(pod));
    let serving: HashSet<_> = serving.filter_map(pods::node).collect();
    excused_nodes::warn(scene, &excused, |node| serving.contains(node));

    let available = count(status.number_available);
    let by_status = if excused.is_empty() {
        shortfall(desired, if on_delete { total } else { updated }, total, available)
    } else {
        let placed = nodes_of(&mut world.pods_of(meta)).saturating_sub(count(Some(status.number_misscheduled)));
        shortfall_with_excuses(desired, placed.min(total), available + excused.len())
    };
    let remaining =
        (!on_delete && !old.is_empty()).then(|| Readiness::Pending(format!("{} old replicas remain", old.len())));
    let awaited =
        by_status.or(remaining).or_else(|| tally.awaited(scene, wanted)).or_else(|| pods::lingering(scene, counted()));
    let Some(Readiness::Pending(awaited)) = awaited else { return Readiness::Ready };

    // Nodes are large and many, and most rollouts are over before they could matter.
    let first_look = scene.memory.first_look.unwrap_or(scene.now);
    scene.found.needs_nodes = scene.has_passed(first_look, BEFORE_NODES);
    scene.found.looks_around = true;
    let blocking_node = counted().find(|pod| !pods::is_ready(pod) || pods::is_leaving(pod)).and_then(pods::node);
    let is_stalled_by_dead = !old.is_empty() && excused.values().any(|excuse| *excuse == Excuse::Dead);
    // This says more about a silent node than its pod can.
    scene.found.problems.retain(|problem| problem.code != Code::Initializing || problem.container.is_some());
    Readiness::Pending(with_culprit(world, awaited, blocking_node, is_stalled_by_dead))
}

/// The status does not say whether it counts an excused node, so it can only show that every node has a pod, and that
/// enough are available. The pods decide the rest.
fn shortfall_with_excuses(desired: usize, placed: usize, available_or_excused: usize) -> Option<Readiness> {
    if placed < desired {
        return Some(Readiness::Pending(format!("{placed}/{desired} nodes have a pod")));
    }
    let missing = desired.saturating_sub(available_or_excused);
    (missing > 0).then(|| Readiness::Pending(format!("{missing} of its replicas are not available yet")))
}

fn with_culprit(world: &World, awaited: String, blocking_node: Option<&str>, is_stalled_by_dead: bool) -> String {
    match blocking_node {
        Some(node) if world.node(node).is_some_and(|node| node.down_since.is_some()) => {
            format!("{awaited}; waiting for node {node}, which is not ready")
        }
        Some(node) if world.without_nodes => {
            format!("{awaited}; waiting for node {node} (with permission to list nodes, dead and new ones are excused)")
        }
        Some(node) => format!("{awaited}; waiting for node {node}"),
        None if is_stalled_by_dead => {
            format!("{awaited}; the nodes that are not ready count against its maxUnavailable")
        }
        None => awaited,
    }
}

/// The revision hash of the current template: from a pod created since it was set, else from its ControllerRevision.
fn current_hash<'a>(scene: &Scene<'a>, set: &DaemonSet, template: &PodTemplateSpec) -> Option<&'a str> {
    let generation = annotation(&set.metadata, "deprecated.daemonset.template.generation");
    let mut pods = scene.world.pods_of(&set.metadata);
    let pod = pods.find(|pod| generation.is_some() && label(&pod.metadata, "pod-template-generation") == generation);
    let revision = || {
        scene.world.revisions_of(&set.metadata).find(|revision| {
            let saved =
                revision.data.as_ref().and_then(|data| PodTemplateSpec::deserialize(&data.0["spec"]["template"]).ok());
            saved.as_ref() == Some(template)
        })
    };
    label(pod.map(|pod| &pod.metadata).or_else(|| revision().map(|revision| &revision.metadata))?, HASH)
}
