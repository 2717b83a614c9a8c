//! Knative Serving's Service.

use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

use super::{reading::Reading, resource::CustomResource, rule::PodSource};
use crate::{
    model::text,
    verdict::{
        condition::{condition, current},
        meta::{created, label},
        readiness::UNSEEN,
        scene::Scene,
    },
};

pub const PODS: PodSource = PodSource { selector, through_replica_sets: false, current: current_pods };

fn selector(service: &Value) -> Value {
    json!({"matchLabels": {"serving.knative.dev/service": service["metadata"]["name"]}})
}

/// The Service reports its new generation at once, and names the revision before until its Configuration catches up.
fn names_an_old_revision(service: &Value) -> bool {
    condition(service, "ConfigurationsReady").is_some_and(|found| found.reason() == "OutOfDate")
}

fn current_pods<'a>(scene: &mut Scene<'a>, service: &CustomResource) -> Vec<&'a Pod> {
    scene.found.looks_around = true;
    let revision = text(&service.object, "/status/latestCreatedRevisionName");
    let has_new_revision = scene.applied.is_some_and(|applied| applied.new_template);
    let is_current = |pod: &&Pod| {
        let is_from_before = has_new_revision && scene.predates_run(created(&pod.metadata));
        let is_its = pod.metadata.namespace == scene.id.namespace
            && label(&pod.metadata, "serving.knative.dev/revision") == Some(revision);
        is_its && !is_from_before && !names_an_old_revision(&service.object)
    };
    scene.world.all_pods().filter(is_current).collect()
}

pub fn read(_: &mut Scene, service: &CustomResource) -> Option<Reading> {
    let object = &service.object;
    if names_an_old_revision(object) {
        return Some(Reading::Waiting(UNSEEN.into()));
    }
    // `Ready` may say only that there is no ready revision.
    if let Some(cause) = current(object, "ConfigurationsReady", "False") {
        let awaits_node = text(cause.0, "/message").contains("nodes are available");
        return Some(if awaits_node {
            Reading::Waiting(cause.to_string())
        } else {
            Reading::Failing(cause.to_string())
        });
    }
    // While a new revision starts, the Service can be ready on the strength of the old one.
    let (newest, ready) =
        (text(object, "/status/latestCreatedRevisionName"), text(object, "/status/latestReadyRevisionName"));
    let is_starting = newest != ready && current(object, "Ready", "False").is_none();
    is_starting.then(|| Reading::Waiting(format!("waiting for revision {newest}")))
}
