use k8s_openapi::api::{
    apps::v1::{StatefulSet, StatefulSetSpec, StatefulSetStatus},
    core::v1::Pod,
};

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

/// Which pods the controller replaces when the template changes.
#[derive(Clone, Copy, PartialEq)]
enum Strategy {
    /// Those from the partition on.
    Rolling,
    /// None. Someone must delete them.
    OnDelete,
}

/// What the controller is working towards.
struct Goal<'a> {
    desired: usize,
    strategy: Strategy,
    partition: usize,
    first_ordinal: usize,
    revision: Option<&'a str>,
}

impl<'a> Goal<'a> {
    fn new(spec: &StatefulSetSpec, status: &'a StatefulSetStatus) -> Self {
        let desired = count(spec.replicas.or(Some(1)));
        let update = spec.update_strategy.clone().unwrap_or_default();
        let partition = count(update.rolling_update.and_then(|rolling| rolling.partition)).min(desired);
        let strategy = match update.type_.as_deref() {
            Some("OnDelete") => Strategy::OnDelete,
            _ => Strategy::Rolling,
        };
        let first_ordinal = count(spec.ordinals.as_ref().and_then(|ordinals| ordinals.start));
        Self { desired, strategy, partition, first_ordinal, revision: status.update_revision.as_deref() }
    }

    /// The pod's place among the replicas, from 0.
    fn position(&self, pod: &Pod) -> Option<usize> {
        let ordinal: usize = name(&pod.metadata).rsplit('-').next()?.parse().ok()?;
        ordinal.checked_sub(self.first_ordinal)
    }

    fn is_below_partition(&self, pod: &Pod) -> bool {
        self.strategy == Strategy::Rolling && self.position(pod).is_some_and(|position| position < self.partition)
    }

    /// Whether the pod is this run's to answer for.
    fn is_current(&self, scene: &Scene, pod: &Pod) -> bool {
        let is_updated = label(&pod.metadata, "controller-revision-hash") == self.revision;
        // Scaling up creates pods of the old revision below the partition, and those must come up too.
        let is_added = match scene.applied_at() {
            Some(applied_at) => created(&pod.metadata) >= applied_at,
            None => !pods::is_ready(pod),
        };
        is_updated || is_added && self.is_below_partition(pod)
    }

    fn is_being_replaced(&self, pod: &Pod) -> bool {
        pods::is_leaving(pod) && self.position(pod).is_some_and(|position| position < self.desired)
    }
}

pub fn judge(scene: &mut Scene, set: &StatefulSet) -> Readiness {
    let (meta, world) = (&set.metadata, scene.world);
    let Some(spec) = &set.spec else { return Readiness::Pending("has no spec".into()) };
    let status = set.status.clone().unwrap_or_default();
    // Until then the status names the previous revision as the one to update to.
    if let Some(waiting) = unobserved(meta, status.observed_generation) {
        return waiting;
    }
    let goal = Goal::new(spec, &status);
    let desired = goal.desired;
    scene.found.is_idle = desired == 0;

    let all: Vec<_> = world.pods_of(meta).collect();
    // A replica may crash until its peers are up.
    scene.found.suppliers.extend(all.iter().filter_map(|pod| pods::as_supplier(pod, scene.now)));
    let (current, mut old): (Vec<&Pod>, Vec<&Pod>) = all.iter().partition(|pod| goal.is_current(scene, pod));
    old.retain(|pod| pods::is_active(pod));
    // Old pods below the partition are meant to stay, whatever state they are in. A dump may leave the pods out.
    let spared = if world.frozen && all.is_empty() {
        goal.partition
    } else {
        old.iter().filter(|pod| goal.is_below_partition(pod)).count()
    };
    let wanted = desired.saturating_sub(spared);

    let (tally, to_update, outdated) = match goal.strategy {
        Strategy::OnDelete => {
            let tally = pods::inspect(scene, all, wanted);
            pods::refusal_in_events(scene, meta, &tally, desired);
            keep_old_pods(scene, &old);
            (tally, 0, 0)
        }
        Strategy::Rolling => {
            let tally = pods::inspect(scene, current.iter().copied(), wanted);
            pods::refusal_in_events(scene, meta, &tally, desired.saturating_sub(old.len()));
            if spared > 0 {
                scene.note(format!(
                    "{spared} of its {desired} pods are below its partition and stay on their old revision"
                ));
            }
            let is_ordered = spec.pod_management_policy.as_deref() != Some("Parallel");
            let in_motion = tally.starting > 0 || all.iter().any(|pod| goal.is_being_replaced(pod));
            if is_ordered && tally.active < wanted && !in_motion {
                let unready = old.iter().copied().filter(|pod| !pods::is_ready(pod));
                report_blocker(scene, unready.min_by_key(|pod| goal.position(pod)));
            }
            (tally, desired - goal.partition, old.len().saturating_sub(spared))
        }
    };
    pods::count_serving(scene, &current, &old);

    let (updated, available) = (count(status.updated_replicas), count(status.available_replicas));
    let remaining = outdated + tally.active.saturating_sub(wanted);
    if updated < to_update {
        Readiness::Pending(format!("{updated}/{to_update} replicas updated"))
    } else if available < wanted {
        Readiness::Pending(format!("{available}/{wanted} replicas available"))
    } else if remaining > 0 {
        Readiness::Pending(format!("{remaining} old replicas remain"))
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
