//! Says what becomes of that which the earlier release did not have.

use std::collections::HashMap;

use serde_json::Value;

use super::undo::makes_a_release;
use crate::{
    model::{Kind, Labels, ObjectId, Packed, labels, pod, timing::Timing},
    plan::{Placed, Plan, removal::Candidate},
};

/// These can keep anything from being written, the app's history included.
const GATEKEEPERS: [Kind; 5] = [
    Kind::MutatingAdmissionPolicyBinding,
    Kind::MutatingWebhookConfiguration,
    Kind::ResourceQuota,
    Kind::ValidatingAdmissionPolicyBinding,
    Kind::ValidatingWebhookConfiguration,
];

pub fn take_gatekeepers(newcomers: &mut Vec<Candidate>) -> Vec<Candidate> {
    newcomers.extract_if(.., |newcomer| GATEKEEPERS.contains(&newcomer.id.known_kind())).collect()
}

/// Splits off those that can keep the earlier release from starting or from being reached. All else may be serving, and
/// goes once the earlier release does.
pub fn take_obstacles(newcomers: &mut Vec<Candidate>, earlier_pods: &[Labels]) -> Vec<Candidate> {
    let mut serving = HashMap::<_, Vec<_>>::new();
    for workload in newcomers.iter().filter(|newcomer| is_serving(newcomer)) {
        let selector = labels::read(&workload.live.unpack()["spec"]["selector"]["matchLabels"]);
        serving.entry(workload.id.namespace.clone()).or_default().push((workload.id.clone(), selector));
    }
    let is_obstacle = |newcomer: &mut Candidate| {
        let spec = newcomer.live.unpack()["spec"].take();
        let mut beside_it = serving.get(&newcomer.id.namespace).into_iter().flatten();
        match newcomer.id.known_kind() {
            Kind::LimitRange => true,
            Kind::HorizontalPodAutoscaler => !beside_it.any(|(workload, _)| scales(&spec, workload)),
            Kind::NetworkPolicy => {
                let guarded = labels::read(&spec["podSelector"]["matchLabels"]);
                let guards_earlier_pods = earlier_pods.iter().any(|pods| labels::selects(&guarded, pods));
                // It is confined to a workload if it asks for all that the workload's own selector does.
                let is_confined = beside_it.any(|(_, selector)| labels::selects(selector, &guarded));
                guards_earlier_pods || !is_confined
            }
            _ => false,
        }
    };
    newcomers.extract_if(.., is_obstacle).collect()
}

fn scales(autoscaler_spec: &Value, id: &ObjectId) -> bool {
    let target = &autoscaler_spec["scaleTargetRef"];
    target["kind"] == id.kind && target["name"] == id.name
}

pub fn pod_labels<'a>(objects: impl Iterator<Item = &'a Packed>) -> Vec<Labels> {
    let of_pods = |object: &Packed| labels::read(&object.unpack()["spec"]["template"]["metadata"]["labels"]);
    objects.map(of_pods).filter(|labels| !labels.is_empty()).collect()
}

pub fn is_serving(newcomer: &Candidate) -> bool {
    pod::has_ready_pods(&newcomer.live.unpack())
}

/// Whether the earlier release may not be what serves, for all that its gate says, while this is not restored.
pub fn carries_traffic(id: &ObjectId) -> bool {
    let is_workload = id.known_kind().facts().template.is_some() && !id.is(Kind::Pod);
    is_workload || id.is(Kind::Service) || id.is(Kind::Ingress) || id.is_custom()
}

/// Whether a revision would hold it, unlike a hook and what comes with one.
pub fn is_of_lasting_release(live: &Value) -> bool {
    makes_a_release(live) && Timing::of(live).is_none()
}

/// The target of an autoscaler that the run has brought, and that goes with it, gets back the count that it had.
pub fn restore_count(restored: &mut [Placed], autoscaler: &Value, run: &Plan) {
    let namespace = ObjectId::of(autoscaler).namespace;
    let is_target = |id: &ObjectId| scales(&autoscaler["spec"], id) && id.namespace == namespace;
    let before = run.changes.iter().find(|change| is_target(&change.id)).and_then(|change| change.before.as_ref());
    if let Some((object, before)) = restored.iter_mut().find(|object| is_target(&object.id)).zip(before) {
        let mut manifest = object.manifest.unpack();
        manifest["spec"]["replicas"] = before.object.unpack()["spec"]["replicas"].take();
        object.manifest = Packed::new(&manifest);
    }
}
