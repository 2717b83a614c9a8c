//! KServe's InferenceService.

use super::{reading::Reading, resource::CustomResource};
use crate::{
    model::text,
    verdict::{condition::current, scene::Scene, status::words},
};

/// `Ready` is `False` for as long as a model loads, and stays `True` while an old one still serves.
pub fn read(_: &mut Scene, CustomResource { object, .. }: &CustomResource) -> Option<Reading> {
    let model = &object["status"]["modelStatus"];
    let failure = || words(model["lastFailureInfo"]["reason"].as_str(), model["lastFailureInfo"]["message"].as_str());
    match text(model, "/transitionStatus") {
        "InvalidSpec" => Some(Reading::Failed(words(Some("its spec is invalid"), Some(&failure())))),
        "BlockedByFailedLoad" => Some(Reading::Failing(words(Some("its model failed to load"), Some(&failure())))),
        "InProgress" => Some(Reading::Waiting("its model is loading".into())),
        _ => current(object, "Stopped", "True").map(|_| Reading::Silent("is stopped")),
    }
}
