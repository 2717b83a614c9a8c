use k8s_openapi::api::{
    apps::v1::ReplicaSet,
    core::v1::{Pod, PodSpec},
};
use serde_json::{Value, json};

use super::replicas::{keep_old_pods, shortfall};
use crate::{
    model::Kind,
    verdict::{
        meta::created,
        pods,
        readiness::{Readiness, unobserved},
        scene::Scene,
        status::count,
    },
};

/// A ReplicationController differs from a ReplicaSet only in its name and its selector's form.
pub fn from_controller(mut controller: Value) -> Value {
    (controller["apiVersion"], controller["kind"]) = ("apps/v1".into(), Kind::ReplicaSet.name().into());
    if let Some(selector) = controller.pointer_mut("/spec/selector") {
        *selector = json!({"matchLabels": selector.take()});
    }
    controller
}

pub fn judge(scene: &mut Scene, set: &ReplicaSet) -> Readiness {
    let (meta, world) = (&set.metadata, scene.world);
    let status = set.status.clone().unwrap_or_default();
    let desired = count(set.spec.as_ref().and_then(|spec| spec.replicas).or(Some(1)));
    let tally = pods::inspect(scene, world.pods_of(meta), desired);
    scene.found.is_idle = desired == 0;
    pods::refusal_in_conditions(scene, set, tally.starting > 0);

    let active = world.pods_of(meta).filter(|pod| pods::is_active(pod));
    let (old, current): (Vec<_>, Vec<_>) = active.partition(|pod| is_old(scene, set, pod));
    pods::count_serving(scene, &current, &old);
    keep_old_pods(scene, &old);

    let total = count(Some(status.replicas));
    unobserved(meta, status.observed_generation)
        .or_else(|| shortfall(desired, total, total, count(status.available_replicas)))
        .or_else(|| tally.awaited(scene, desired))
        .or_else(|| pods::lingering(scene, world.pods_of(meta)))
        .unwrap_or(Readiness::Ready)
}

/// Its pods carry no revision, so only their age or an image can show that one is from an older template.
fn is_old(scene: &Scene, set: &ReplicaSet, pod: &Pod) -> bool {
    let template = set.spec.as_ref().and_then(|spec| spec.template.as_ref()?.spec.as_ref());
    let image = |spec: Option<&PodSpec>| spec?.containers.first()?.image.clone();
    match scene.applied {
        Some(_) if scene.during_run(created(&pod.metadata)) => false,
        Some(applied) if applied.new_template => true,
        _ => image(pod.spec.as_ref()) != image(template),
    }
}
