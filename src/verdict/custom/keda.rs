//! KEDA's ScaledObject and ScaledJob.
//!
//! Its controller sets `Ready` whenever it has accepted the spec. Only a poll finds out whether the triggers work.

use std::time::Duration;

use super::{
    reading::{REACTION_TIME, Reading},
    resource::CustomResource,
};
use crate::verdict::{condition::current, scene::Scene};

const USUAL_POLLING_SECONDS: u64 = 30;

pub fn read(scene: &mut Scene, scaler: &CustomResource) -> Option<Reading> {
    let object = &scaler.object;
    if let Some(fallback) = current(object, "Fallback", "True") {
        return Some(Reading::Waiting(fallback.to_string()));
    }
    if current(object, "Ready", "True").is_none() || current(object, "Paused", "True").is_some() {
        return None;
    }
    let interval = Duration::from_secs(object["spec"]["pollingInterval"].as_u64().unwrap_or(USUAL_POLLING_SECONDS));
    let failure = scene.world.last_event(&scaler.meta, |event| event.reason == "KEDAScalerFailed");
    if let Some(failure) = failure.filter(|event| scene.during_run(event.at))
        && !scene.has_passed(scene.latest(failure.at), interval.saturating_add(REACTION_TIME))
    {
        return Some(Reading::Waiting(format!("a trigger failed at its last poll: {}", failure.message)));
    }
    current(object, "Active", "Unknown")?;
    if scene.has_passed(scene.waiting_since(), scene.policy.grace) {
        scene.note("KEDA has not polled its triggers, so they are untested");
        return None;
    }
    Some(Reading::Waiting("waiting for the first poll of its triggers".into()))
}
