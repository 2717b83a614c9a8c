use std::{collections::HashSet, time::Duration};

use k8s_openapi::api::{
    apps::v1::{DaemonSet, DaemonSetStatus},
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

/// How to tell the pods of the current template from the others.
#[derive(Clone, Copy)]
enum CurrentPods<'a> {
    WithHash(&'a str),
    /// The status says that all are up to date, and nothing can be read that would show otherwise.
    All,
    /// None has been created yet, or the revisions that would show them have not been read.
    NoneKnown,
}

impl CurrentPods<'_> {
    fn include(self, pod: &Pod) -> bool {
        match self {
            Self::WithHash(hash) => label(&pod.metadata, HASH) == Some(hash),
            Self::All => true,
            Self::NoneKnown => false,
        }
    }
}

pub fn judge(scene: &mut Scene, set: &DaemonSet) -> Readiness {
    let (meta, world) = (&set.metadata, scene.world);
    let Some(spec) = &set.spec else { return Readiness::Pending("has no spec".into()) };
    let status = set.status.clone().unwrap_or_default();
    let desired = count(Some(status.desired_number_scheduled));
    let (updated, total) = (count(status.updated_number_scheduled), count(Some(status.current_number_scheduled)));
    let on_delete = spec.update_strategy.as_ref().is_some_and(|strategy| strategy.type_.as_deref() == Some("OnDelete"));

    let current = current_pods(scene, set, &spec.template, &status);
    let excused = excused_nodes::find(scene, set);
    let is_on_excused_node = |pod: &Pod| pods::node(pod).is_some_and(|node| excused.contains_key(node));
    let counted = || world.pods_of(meta).filter(|pod| !is_on_excused_node(pod));
    let wanted = if excused.is_empty() { desired } else { nodes_of(counted()).len() };

    let old: Vec<_> = counted().filter(|pod| pods::is_active(pod) && !current.include(pod)).collect();
    let tally = pods::inspect(scene, counted().filter(|pod| on_delete || current.include(pod)), wanted);
    pods::count_serving(scene, &Vec::from_iter(counted().filter(|pod| current.include(pod))), &old);
    pods::refusal_in_events(scene, meta, &tally, wanted.max(desired.saturating_sub(excused.len())));
    if on_delete {
        keep_old_pods(scene, &old);
    }
    if let Some(waiting) = unobserved(meta, status.observed_generation) {
        return waiting;
    }
    if desired == 0 {
        scene.note(
            "no node matches it, so it runs no pods; check its nodeSelector, affinity and tolerations, and the nodes",
        );
    }
    let serving = nodes_of(world.pods_of(meta).filter(|pod| current.include(pod) && pods::is_ready(pod)));
    excused_nodes::warn(scene, &excused, |node| serving.contains(node));

    let available = count(status.number_available);
    let by_status = if excused.is_empty() {
        shortfall(desired, if on_delete { total } else { updated }, total, available)
    } else {
        let placed = nodes_of(world.pods_of(meta)).len().saturating_sub(count(Some(status.number_misscheduled)));
        shortfall_with_excuses(desired, placed.min(total), available + excused.len())
    };
    let remaining =
        (!on_delete && !old.is_empty()).then(|| Readiness::Pending(format!("{} old replicas remain", old.len())));
    let awaited =
        by_status.or(remaining).or_else(|| tally.awaited(scene, wanted)).or_else(|| pods::lingering(scene, counted()));
    let Some(Readiness::Pending(awaited)) = awaited else { return Readiness::Ready };

    look_at_nodes(scene);
    let blocking_node = counted().find(|pod| !pods::is_ready(pod) || pods::is_leaving(pod)).and_then(pods::node);
    let is_stalled_by_dead = !old.is_empty() && excused.values().any(|excuse| *excuse == Excuse::Dead);
    // Naming the node says more about a silent one than its pod can.
    scene.found.problems.retain(|problem| problem.code != Code::Initializing || problem.container.is_some());
    Readiness::Pending(with_culprit(world, awaited, blocking_node, is_stalled_by_dead))
}

fn current_pods<'a>(
    scene: &mut Scene<'a>,
    set: &DaemonSet,
    template: &PodTemplateSpec,
    status: &DaemonSetStatus,
) -> CurrentPods<'a> {
    if let Some(hash) = current_hash(scene, set, template) {
        return CurrentPods::WithHash(hash);
    }
    let (updated, total) = (count(status.updated_number_scheduled), count(Some(status.current_number_scheduled)));
    let is_observed = unobserved(&set.metadata, status.observed_generation).is_none();
    let has_pods = scene.world.pods_of(&set.metadata).next().is_some();
    if !is_observed || updated == 0 || !has_pods {
        return CurrentPods::NoneKnown;
    }
    // After a rollback, pods that never left the old template are up to date though no label says so.
    scene.found.needs_revisions = true;
    if scene.world.without_revisions && updated >= total { CurrentPods::All } else { CurrentPods::NoneKnown }
}

fn nodes_of<'a>(placed: impl Iterator<Item = &'a Pod>) -> HashSet<&'a str> {
    placed.filter_map(pods::node).collect()
}

/// Nodes are large and many, and most rollouts are over before they could matter, so they are asked for late.
fn look_at_nodes(scene: &mut Scene) {
    scene.found.needs_nodes = scene.has_passed(scene.watched_since(), BEFORE_NODES);
    scene.found.looks_around = true;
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
