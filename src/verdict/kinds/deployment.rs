use k8s_openapi::api::{
    apps::v1::{Deployment, ReplicaSet},
    core::v1::PodTemplateSpec,
};

use super::replicas::shortfall;
use crate::verdict::{
    code::Code,
    meta::name,
    pods,
    problem::Class,
    readiness::{Readiness, unobserved},
    reverts::history,
    scene::Scene,
    status::count,
};

pub fn judge(scene: &mut Scene, deployment: &Deployment) -> Readiness {
    let (meta, world) = (&deployment.metadata, scene.world);
    let Some(spec) = &deployment.spec else { return Readiness::Pending("has no spec".into()) };
    let status = deployment.status.clone().unwrap_or_default();
    let desired = count(spec.replicas.or(Some(1)));
    let (updated, total) = (count(status.updated_replicas), count(status.replicas));

    // The revision annotation lags behind the spec, so the template decides, as it does for the controller.
    let current = world
        .replica_sets_of(meta)
        .filter(|set| has_template(set, &spec.template))
        .max_by_key(|set| history::revision(set));
    let all_pods = || world.replica_sets_of(meta).flat_map(|set| world.pods_of(&set.metadata));
    let tally = pods::inspect(scene, current.into_iter().flat_map(|set| world.pods_of(&set.metadata)), desired);
    let terminating = all_pods().any(|pod| pod.metadata.deletion_timestamp.is_some());
    scene.memory.freed_at = scene.memory.freed_at.max(terminating.then_some(scene.now));
    if let Some(set) = current {
        // Once a pod has been ready for minReadySeconds, an old one makes room.
        let maturing =
            total > updated && tally.ready > count(set.status.as_ref().and_then(|status| status.available_replicas));
        pods::refusal_in_conditions(scene, set, tally.starting > 0 || terminating || maturing);
    }

    if let Some(waiting) = unobserved(meta, status.observed_generation) {
        return waiting;
    }
    if current.is_some_and(|current| !history::check(scene, deployment, current)) {
        return Readiness::Pending("checking whether a change was reverted".into());
    }
    scene.found.is_idle = desired == 0;
    let awaited = shortfall(desired, updated, total, count(status.available_replicas))
        .or_else(|| tally.awaited(scene, desired))
        .or_else(|| pods::lingering(scene, all_pods()));
    let Some(awaited) = awaited else { return Readiness::Ready };

    if spec.paused == Some(true) && (total > updated || (desired > 0 && updated == 0 && current.is_none())) {
        let hint = format!("Remove spec.paused from the manifest, or run: {}", scene.id.kubectl("rollout resume"));
        scene.report(Code::Paused, Class::Final, "is paused, so its new pod template will not be rolled out", hint);
    }
    for condition in status.conditions.iter().flatten() {
        let message = condition.message.as_deref().unwrap_or_default();
        let Some(at) = condition.last_update_time.as_ref().map(|time| time.0) else { continue };
        match condition.reason.as_deref() {
            Some("ProgressDeadlineExceeded") => {
                let about_another =
                    |set: &ReplicaSet| message.starts_with("ReplicaSet") && !message.contains(name(&set.metadata));
                let ours = scene.after_apply(at) && !current.is_some_and(about_another);
                let class = if ours { Class::Final } else { Class::Waiting };
                if ours || scene.found.problems.is_empty() && current.is_some_and(|set| !about_another(set)) {
                    let seconds = spec.progress_deadline_seconds.unwrap_or(600);
                    let message = format!("exceeded its progress deadline of {seconds}s: {message}");
                    let hint = "If the rollout is only slow, raise progressDeadlineSeconds.";
                    scene.report(Code::ProgressDeadlineExceeded, class, message, hint);
                }
            }
            // The Deployment repeats its ReplicaSet's refusal, which serves when a dump lacks that.
            Some(reason)
                if current.is_none()
                    && (reason == "ReplicaSetCreateError" || reason == "FailedCreate" && world.frozen) =>
            {
                pods::report_refusal(scene, None, message, at, false)
            }
            _ => {}
        }
    }
    awaited
}

/// Whether the ReplicaSet was made from this template: it is the same but for the hash label.
fn has_template(set: &ReplicaSet, template: &PodTemplateSpec) -> bool {
    let Some(own) = set.spec.as_ref().and_then(|spec| spec.template.as_ref()) else { return false };
    let metadata = |template: &PodTemplateSpec| {
        let mut metadata = template.metadata.clone().unwrap_or_default();
        metadata.labels.get_or_insert_default().remove("pod-template-hash");
        metadata
    };
    own.spec == template.spec && metadata(own) == metadata(template)
}
