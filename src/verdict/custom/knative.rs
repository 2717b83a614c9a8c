//! Knative Serving's Service.

use serde_json::Value;

use super::{reading::Reading, resource::CustomResource, rule::Revisions};
use crate::{
    model::text,
    verdict::{
        condition::{condition, current},
        readiness::UNSEEN,
        scene::Scene,
        world::Related,
    },
};

pub const REVISIONS: Revisions = Revisions {
    label: "serving.knative.dev/revision",
    kinds: &[Related::Deployment, Related::ReplicaSet, Related::Pod],
    current: current_revision,
};

/// The Service reports its new generation at once, and names the revision before until its Configuration catches up.
fn names_an_old_revision(service: &Value) -> bool {
    condition(service, "ConfigurationsReady").is_some_and(|found| found.reason() == "OutOfDate")
}

fn current_revision(_: &mut Scene, CustomResource { object, .. }: &CustomResource) -> Option<String> {
    (!names_an_old_revision(object)).then(|| text(object, "/status/latestCreatedRevisionName").into())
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
