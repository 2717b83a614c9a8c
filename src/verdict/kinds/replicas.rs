//! What the kinds that keep a number of pods running have in common.

use k8s_openapi::api::core::v1::Pod;

use crate::{
    model::Kind,
    verdict::{problem::Class, readiness::Readiness, scene::Scene},
};

/// The first count that falls short, in the order in which a rollout reaches them.
pub fn shortfall(desired: usize, updated: usize, total: usize, available: usize) -> Option<Readiness> {
    // The status does not say whose the available pods are, so every old pod is taken to be one of them.
    let updated_and_available = available.saturating_sub(total.saturating_sub(updated));
    let awaited = if updated < desired {
        format!("{updated}/{desired} replicas updated")
    } else if updated_and_available < desired {
        format!("{updated_and_available}/{desired} replicas available")
    } else if total > desired {
        format!("{} old replicas remain", total - desired)
    } else {
        return None;
    };
    Some(Readiness::Pending(awaited))
}

/// Under `OnDelete`, pods of old revisions stay and must be ready, but their faults are not this run's.
pub fn keep_old_pods(scene: &mut Scene, old: &[&Pod]) {
    let names: Vec<_> = old.iter().filter_map(|pod| pod.metadata.name.as_ref()).collect();
    for problem in scene.found.problems.iter_mut().filter(|problem| problem.pods.iter().any(|pod| names.contains(&pod)))
    {
        problem.class = Class::Waiting;
        problem.message = format!("in a pod that was not updated, {}", problem.message);
    }
    if let Some(first) = names.first() {
        let why = match scene.id.known_kind() {
            kind @ (Kind::ReplicaSet | Kind::ReplicationController) => format!("a {} never replaces pods", kind.name()),
            _ => "its strategy is OnDelete".into(),
        };
        scene.note(format!(
            "{} of its pods, such as {first}, were not updated, because {why}; delete them to update them",
            names.len()
        ));
    }
}
