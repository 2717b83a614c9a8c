use jiff::Timestamp;
use k8s_openapi::api::{
    apps::v1::{Deployment, DeploymentCondition, DeploymentSpec, ReplicaSet},
    core::v1::PodTemplateSpec,
};

use super::replicas::shortfall;
use crate::{
    model::Kind,
    verdict::{
        code::Code,
        meta::name,
        pods,
        problem::Class,
        readiness::{Readiness, unobserved},
        reverts::{Revert, history},
        scene::Scene,
        status::count,
    },
};

pub fn judge(scene: &mut Scene, deployment: &Deployment) -> Readiness {
    let (meta, world) = (&deployment.metadata, scene.world);
    let Some(spec) = &deployment.spec else { return Readiness::Pending("has no spec".into()) };
    let status = deployment.status.clone().unwrap_or_default();
    let desired = count(spec.replicas.or(Some(1)));
    let (updated, total) = (count(status.updated_replicas), count(status.replicas));
    let has_old_pods = total > updated;

    // The revision annotation lags behind the spec, so the template decides, as it does for the controller.
    let current = world
        .replica_sets_of(meta)
        .filter(|set| has_template(set, &spec.template))
        .max_by_key(|set| history::revision(set));
    let all_pods = || world.replica_sets_of(meta).flat_map(|set| world.pods_of(&set.metadata));
    let new: Vec<_> = current.into_iter().flat_map(|set| world.pods_of(&set.metadata)).collect();
    let old_sets = world.replica_sets_of(meta).filter(|set| !has_template(set, &spec.template));
    let old: Vec<_> = old_sets.flat_map(|set| world.pods_of(&set.metadata)).collect();
    let tally = pods::inspect(scene, new.iter().copied(), desired);
    pods::count_serving(scene, &new, &old);
    let is_any_terminating = all_pods().any(pods::is_terminating);
    if is_any_terminating {
        scene.memory.freed_at = scene.memory.freed_at.max(Some(scene.now));
    }
    if let Some(set) = current {
        // Once a pod has been ready for minReadySeconds, an old one makes room.
        let available = count(set.status.as_ref().and_then(|status| status.available_replicas));
        let is_any_maturing = has_old_pods && tally.ready > available;
        pods::refusal_in_conditions(scene, set, tally.starting > 0 || is_any_terminating || is_any_maturing);
    }

    if let Some(waiting) = unobserved(meta, status.observed_generation) {
        return waiting;
    }
    // An operator goes back to an earlier revision whenever it is told to.
    if !scene.is_owned && current.is_some_and(|current| history::check(scene, deployment, current) != Revert::RuledOut)
    {
        return Readiness::Pending("checking whether a change was reverted".into());
    }
    scene.found.is_idle = desired == 0;
    let awaited = shortfall(desired, updated, total, count(status.available_replicas))
        .or_else(|| tally.awaited(scene, desired))
        .or_else(|| pods::lingering(scene, all_pods()));
    let Some(awaited) = awaited else { return Readiness::Ready };

    let has_not_begun = desired > 0 && updated == 0 && current.is_none();
    if spec.paused == Some(true) && (has_old_pods || has_not_begun) {
        let hint = format!("Remove spec.paused from the manifest, or run: {}", scene.id.kubectl("rollout resume"));
        scene.report(Code::Paused, Class::Final, "is paused, so its new pod template will not be rolled out", hint);
    }
    for condition in status.conditions.iter().flatten() {
        report_condition(scene, spec, condition, current);
    }
    awaited
}

fn report_condition(
    scene: &mut Scene,
    spec: &DeploymentSpec,
    condition: &DeploymentCondition,
    current: Option<&ReplicaSet>,
) {
    let message = condition.message.as_deref().unwrap_or_default();
    let Some(at) = condition.last_update_time.as_ref().map(|time| time.0) else { return };
    match (condition.reason.as_deref(), current) {
        (Some("ProgressDeadlineExceeded"), _) => {
            let Some(class) = class_of_exceeded_deadline(scene, message, at, current) else { return };
            let seconds = spec.progress_deadline_seconds.unwrap_or(600);
            let message = format!("exceeded its progress deadline of {seconds}s: {message}");
            let hint = "If the rollout is only slow, raise progressDeadlineSeconds.";
            scene.report(Code::ProgressDeadlineExceeded, class, message, hint);
        }
        (Some("ReplicaSetCreateError"), None) => pods::report_refusal(scene, None, message, at, false),
        // The Deployment repeats its ReplicaSet's refusal, which serves when a dump lacks that.
        (Some("FailedCreate"), None) if scene.world.frozen => pods::report_refusal(scene, None, message, at, false),
        _ => {}
    }
}

/// Nothing if the exceeded deadline is not worth mentioning.
fn class_of_exceeded_deadline(
    scene: &Scene,
    message: &str,
    at: Timestamp,
    current: Option<&ReplicaSet>,
) -> Option<Class> {
    let names_a_set = message.starts_with(Kind::ReplicaSet.name());
    let is_about_another = current.is_some_and(|set| names_a_set && !message.contains(name(&set.metadata)));
    if is_about_another {
        None
    } else if scene.after_apply(at) {
        Some(Class::Final)
    } else if current.is_some() && scene.found.problems.is_empty() {
        // It is from before this run, so it fails nothing, but no better explanation is known.
        Some(Class::Waiting)
    } else {
        None
    }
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
