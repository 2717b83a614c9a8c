//! Argo Rollouts' Rollout.

use serde_json::Value;

use super::{conventions, reading::Reading, resource::CustomResource, rule::Revisions};
use crate::{
    model::text,
    verdict::{
        condition::{condition, generation},
        scene::Scene,
        status::words,
        world::Related,
    },
};

pub const REVISIONS: Revisions =
    Revisions { label: "rollouts-pod-template-hash", kinds: &[Related::ReplicaSet, Related::Pod], current };

fn current(scene: &mut Scene, CustomResource { object, .. }: &CustomResource) -> Option<String> {
    let is_stale = lags_its_workload(scene, object) || creation_error(object).is_some();
    (!is_stale).then(|| text(object, "/status/currentPodHash").into())
}

/// With a workloadRef the template is in another object, whose changes have a generation of their own. The annotation
/// that repeats it lags too.
fn lags_its_workload(scene: &mut Scene, rollout: &Value) -> bool {
    let workload = &rollout["spec"]["workloadRef"];
    if !workload.is_object() {
        return false;
    }
    scene.found.looks_around = true;
    let noted = generation(&rollout["metadata"]["annotations"]["rollout.argoproj.io/workload-generation"]);
    generation(&rollout["status"]["workloadObservedGeneration"])
        < noted.max(scene.world.peers.generation(scene.id, workload))
}

/// The controller gives up that round before it updates the phase, which stays as it was.
fn creation_error(rollout: &Value) -> Option<String> {
    condition(rollout, "Progressing")
        .filter(|found| found.reason() == "ReplicaSetCreateError")
        .map(|found| found.to_string())
}

pub fn read(scene: &mut Scene, rollout: &CustomResource) -> Option<Reading> {
    let object = &rollout.object;
    if let Some(error) = creation_error(object) {
        return Some(Reading::Failing(error));
    }
    let (phase, message) = (text(object, "/status/phase"), text(object, "/status/message"));
    let said = words(Some(&format!("its phase is {phase}")), Some(message));
    Some(match phase {
        // What it lacks, such as an AnalysisTemplate or its workload, may arrive a moment later.
        "Degraded" if message.starts_with("InvalidSpec") => Reading::Failing(said),
        _ if lags_its_workload(scene, object) => {
            Reading::Waiting("waiting for its controller to see the referenced workload's change".into())
        }
        "Healthy" => Reading::Ready,
        "" if object["status"]["abort"] == true => Reading::Failed("was aborted".into()),
        "Degraded" => Reading::Failed(said),
        "Paused" => Reading::Waiting(format!("{said}; it goes on when the pause ends or it is promoted")),
        // Releases before 1.0 have no phase.
        "" => match conventions::read(object) {
            Reading::Silent(_) => Reading::Waiting("waiting for its controller to report a phase".into()),
            reading => reading,
        },
        _ => Reading::Waiting(said),
    })
}
