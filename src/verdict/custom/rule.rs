//! The form of a rule for a custom kind.

use serde_json::Value;

use super::{reading::Reading, resource::CustomResource};
use crate::verdict::{
    condition::{Condition, condition},
    readiness::UNSEEN,
    scene::Scene,
    world::Related,
};

pub struct Rule {
    pub group: &'static str,
    pub kinds: &'static [&'static str],
    /// Conditions that must all be `True`.
    pub conditions: &'static [&'static str],
    /// Whether one of them being `False` for this reason is an error, as opposed to a step on the way.
    pub is_error: fn(&str) -> bool,
    /// Overrides the conditions where the kind says more elsewhere.
    pub special: fn(&mut Scene, &CustomResource) -> Option<Reading>,
    /// Whether `status.observedGeneration` counts this object's generations.
    pub has_own_generation: bool,
    pub needs_events: bool,
    pub revisions: Option<Revisions>,
}

/// For a kind that keeps the workloads of earlier revisions running, and names the current one in its status.
pub struct Revisions {
    /// The label that has the revision, on its workloads and their pods.
    pub label: &'static str,
    /// The kinds of those.
    pub kinds: &'static [Related],
    /// Nothing while its status does not name the one that its spec describes.
    pub current: fn(&mut Scene, &CustomResource) -> Option<String>,
}

impl Rule {
    pub fn read(&self, scene: &mut Scene, resource: &CustomResource) -> Reading {
        let object = &resource.object;
        let unmet = |kind: &&str| match condition(object, kind) {
            Some(found) => unmet(object, found, self.is_error),
            None => Some(Reading::Waiting(format!("waiting for its controller to report condition {kind}"))),
        };
        (self.special)(scene, resource).or_else(|| self.conditions.iter().find_map(unmet)).unwrap_or(Reading::Ready)
    }
}

pub fn unmet(object: &Value, condition: Condition, is_error: fn(&str) -> bool) -> Option<Reading> {
    if condition.is_stale(object) {
        Some(Reading::Waiting(UNSEEN.into()))
    } else if condition.is("False") && is_error(condition.reason()) {
        Some(Reading::Failing(condition.to_string()))
    } else {
        (!condition.is("True")).then(|| Reading::Waiting(condition.to_string()))
    }
}
