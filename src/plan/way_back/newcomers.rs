//! Says what becomes of that which the earlier release did not have.

use serde_json::Value;

use super::undo::makes_a_release;
use crate::{
    model::{Kind, ObjectId, Packed, labels, pod, timing::Timing},
    plan::{Change, Placed, Plan, removal::Candidate},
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

/// Splits off those that go before anything is restored. All else may be serving, and goes once the earlier release does.
pub fn take_obstacles(newcomers: &mut Vec<Candidate>, plan: &Plan) -> Vec<Candidate> {
    let serving: Vec<_> = newcomers.iter().filter(|new| is_serving(new)).map(|new| new.live.unpack()).collect();
    let is_obstacle = |newcomer: &mut Candidate| {
        IN_THE_WAY.contains(&newcomer.id.known_kind())
            && !serving.iter().any(|workload| is_only_about(&newcomer.live.unpack(), workload, plan))
    };
    newcomers.extract_if(.., is_obstacle).collect()
}

/// Whether it is the workload's own autoscaler or NetworkPolicy.
fn is_only_about(object: &Value, workload: &Value, plan: &Plan) -> bool {
    let (id, target) = (ObjectId::of(workload), &object["spec"]["scaleTargetRef"]);
    let guarded = labels::read(&object["spec"]["podSelector"]["matchLabels"]);
    let is_guarded = |change: &Change| {
        labels::selects(&guarded, &labels::read(&change.manifest.unpack()["spec"]["template"]["metadata"]["labels"]))
    };
    let is_its_policy = labels::selects(&labels::read(&workload["spec"]["selector"]["matchLabels"]), &guarded)
        && !plan.changes.iter().any(is_guarded);
    let is_its_autoscaler = target["kind"] == id.kind && target["name"] == id.name;
    ObjectId::of(object).namespace == id.namespace && (is_its_policy || is_its_autoscaler)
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
    let (target, namespace) = (&autoscaler["spec"]["scaleTargetRef"], ObjectId::of(autoscaler).namespace);
    let is_target = |id: &ObjectId| target["kind"] == id.kind && target["name"] == id.name && id.namespace == namespace;
    let before = run.changes.iter().find(|change| is_target(&change.id)).and_then(|change| change.before.as_ref());
    if let Some((object, before)) = restored.iter_mut().find(|object| is_target(&object.id)).zip(before) {
        let mut manifest = object.manifest.unpack();
        manifest["spec"]["replicas"] = before.object.unpack()["spec"]["replicas"].take();
        object.manifest = Packed::new(&manifest);
    }
}
