//! What a rule says about an object.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

pub const UNSEEN: &str = "waiting for its controller to see the change";

/// A rule's answer.
#[derive(Clone, Debug, PartialEq)]
pub enum Readiness {
    Ready,
    /// Says what is awaited.
    Pending(String),
    /// Says why there is nothing to check, if that is not obvious.
    Unchecked(String),
}

/// A status describes the current spec only once the controller has seen that spec.
pub fn unobserved(meta: &ObjectMeta, observed_generation: Option<i64>) -> Option<Readiness> {
    let behind = observed_generation.unwrap_or(0) < meta.generation.unwrap_or(0);
    behind.then(|| Readiness::Pending(UNSEEN.into()))
}
