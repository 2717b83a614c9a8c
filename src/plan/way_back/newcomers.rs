//! Says when to delete what the earlier release did not have.

use crate::{
    model::{Kind, pod},
    plan::removal::Candidate,
};

/// These can keep the earlier release from being applied, from starting or from being reached.
const IN_THE_WAY: [Kind; 8] = [
    Kind::HorizontalPodAutoscaler,
    Kind::LimitRange,
    Kind::MutatingAdmissionPolicyBinding,
    Kind::MutatingWebhookConfiguration,
    Kind::NetworkPolicy,
    Kind::ResourceQuota,
    Kind::ValidatingAdmissionPolicyBinding,
    Kind::ValidatingWebhookConfiguration,
];

/// Whether it goes before anything is restored. All else may be serving, and goes once the earlier release does.
pub fn is_obstacle(newcomer: &Candidate) -> bool {
    IN_THE_WAY.contains(&newcomer.id.known_kind())
}

pub fn is_serving(newcomer: &Candidate) -> bool {
    pod::has_ready_pods(&newcomer.live.unpack())
}
