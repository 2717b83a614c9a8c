use k8s_openapi::api::{apps::v1::StatefulSet, core::v1::Pod};

use super::replicas::keep_old_pods;
use crate::verdict::{
    code::Code,
    meta::{created, label, name},
    pods,
    problem::Problem,
    readiness::{Readiness, unobserved},
    scene::Scene,
    status::count,
};

pub fn judge(scene: &mut Scene, set: &StatefulSet) -> Readiness {
    let (meta, world) = (&set.metadata, scene.world);
    let Some(spec) = &set.spec else { return Readiness::Pending("has no spec".into()) };
    let status = set.status.clone().unwrap_or_default();
    // Until then the status names the previous revision as the one to update to.
    if let Some(waiting) = unobserved(meta, status.observed_generation) {
        return waiting;
    }
    let desired = count(spec.replicas.or(Some(1)));
    scene.found.is_idle = desired == 0;
    let strategy = spec.update_strategy.clone().unwrap_or_default();
    let on_delete = strategy.type_.as_deref() == Some("OnDelete");
    let partition = count(strategy.rolling_update.and_then(|update| update.partition)).min(desired);
    let first = count(spec.ordinals.as_ref().and_then(|ordinals| ordinals.start));
    let position = |pod: &Pod| name(&pod.metadata).rsplit('-').next()?.parse::<usize>().ok()?.checked_sub(first);

    let is_below_partition = |pod: &Pod| !on_delete && position(pod).is_some_and(|at| at < partition);
    // Scaling up creates pods of the old revision there, and those must come up too.
    let applied_at = scene.applied_at();
    let is_new = |pod: &Pod| applied_at.map_or(!pods::is_ready(pod), |at| created(&pod.metadata) >= at);
    let is_current = |pod: &Pod| {
        label(&pod.metadata, "controller-revision-hash") == status.update_revision.as_deref()
            || is_below_partition(pod) && is_new(pod)
    };
    let old: Vec<_> = world.pods_of(meta).filter(|pod| pods::is_active(pod) && !is_current(pod)).collect();
    // Old pods below the partition are meant to stay, whatever state they are in.
    let spared = old.iter().filter(|pod| is_below_partition(pod)).count();
    let spared = if world.frozen && world.pods_of(meta).next().is_none() { partition } else { spared };
    let wanted = desired.saturating_sub(spared);
    let tally = pods::inspect(scene, world.pods_of(meta).filter(|pod| on_delete || is_current(pod)), wanted);
    pods::refusal_in_events(scene, meta, &tally, if on_delete { desired } else { desired.saturating_sub(old.len()) });

    let to_update = if on_delete { 0 } else { desired - partition };
    let outdated = if on_delete { 0 } else { old.len() - spared.min(old.len()) };
    if on_delete {
        keep_old_pods(scene, &old);
    } else if spared > 0 {
        scene.note(format!("{spared} of its {desired} pods are below its partition and stay on their old revision"));
    }
    let being_replaced = |pod: &Pod| pods::is_leaving(pod) && position(pod).is_some_and(|at| at < desired);
    let in_motion = tally.starting > 0 || world.pods_of(meta).any(being_replaced);
    if !on_delete && tally.active < wanted && !in_motion && spec.pod_management_policy.as_deref() != Some("Parallel") {
        report_blocker(scene, old.iter().copied().filter(|pod| !pods::is_ready(pod)).min_by_key(|pod| position(pod)));
    }

    let (updated, available) = (count(status.updated_replicas), count(status.available_replicas));
    if updated < to_update {
        Readiness::Pending(format!("{updated}/{to_update} replicas updated"))
    } else if available < wanted {
        Readiness::Pending(format!("{available}/{wanted} replicas available"))
    } else if outdated > 0 || tally.active > wanted {
        Readiness::Pending(format!("{} old replicas remain", outdated + tally.active.saturating_sub(wanted)))
    } else {
        tally.awaited(scene, wanted).or_else(|| pods::lingering(scene, world.pods_of(meta))).unwrap_or(Readiness::Ready)
    }
}

/// An `OrderedReady` StatefulSet does nothing while any pod is unready, not even replace that pod with its fix.
fn report_blocker(scene: &mut Scene, unready: Option<&Pod>) {
    let Some(pod) = unready else { return };
    let (pod_name, namespace) = (name(&pod.metadata), scene.id.namespace.as_deref().unwrap_or_default());
    let message = format!("the update cannot proceed until the old pod {pod_name} is ready, and it is not");
    let hint = format!(
        "It may only be slow (raise --grace). If it is broken, free the update: kubectl delete pod -n {namespace} {pod_name}"
    );
    let mut problem = Problem::new(Code::BlockedByOldPod, scene.grace(created(&pod.metadata)), message, hint);
    problem.pods.push(pod_name.into());
    scene.found.problems.push(problem);
}
