use k8s_openapi::api::{
    apps::v1::DaemonSet,
    core::v1::{Pod, PodTemplateSpec},
};
use serde::Deserialize;

use super::{keep_old_pods, shortfall};
use crate::verdict::{
    pods,
    scene::{Readiness, Scene, count, unobserved},
    world::{annotation, label},
};

const HASH: &str = "controller-revision-hash";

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

    let old: Vec<_> = world.pods_of(meta).filter(|pod| pods::is_active(pod) && !is_current(pod)).collect();
    let tally = pods::inspect(scene, world.pods_of(meta).filter(|pod| on_delete || is_current(pod)), desired);
    pods::refusal_in_events(scene, meta, &tally, desired);
    if on_delete {
        keep_old_pods(scene, &old);
    }
    if let Some(waiting) = unobserved {
        return waiting;
    }
    if desired == 0 {
        scene.note("no node matches it, so it runs no pods; check its nodeSelector, affinity and tolerations");
    }
    let awaited = shortfall(desired, if on_delete { total } else { updated }, total, count(status.number_available))
        .or_else(|| {
            (!on_delete && !old.is_empty()).then(|| Readiness::Pending(format!("{} old replicas remain", old.len())))
        })
        .or_else(|| tally.awaited(scene, desired))
        .or_else(|| pods::lingering(scene, world.pods_of(meta)));
    let blocking_node =
        world.pods_of(meta).find(|pod| !pods::is_ready(pod) || pods::is_leaving(pod)).and_then(pods::node);
    match (awaited, blocking_node) {
        (Some(Readiness::Pending(message)), Some(node)) => {
            Readiness::Pending(format!("{message}; waiting for node {node}"))
        }
        (awaited, _) => awaited.unwrap_or(Readiness::Ready),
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
