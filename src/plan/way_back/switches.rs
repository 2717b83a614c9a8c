//! Finds the changes that move traffic to other pods, which have to be ready first.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;

use crate::{
    model::{Kind, Labels, Packed, has_condition, is_terminating, labels, text},
    plan::{Change, Plan, removal::Neighbour},
};

/// A Service that gets another selector, or a route that changes and gets another Service or such a one.
pub struct Switch {
    pub position: usize,
    /// The namespace and the selector of each Service that the traffic is to reach.
    pub targets: Vec<(String, Labels)>,
}

impl Switch {
    pub fn note_pod(&mut self, pod: &Value) {
        if has_condition(pod, "Ready") && !is_terminating(pod) {
            let (home, has) = (text(pod, "/metadata/namespace"), labels::read(&pod["metadata"]["labels"]));
            self.targets.retain(|(namespace, selector)| namespace != home || !labels::selects(selector, &has));
        }
    }

    /// Whether a ready pod has been noted for each target.
    pub fn is_served(&self) -> bool {
        self.targets.is_empty()
    }
}

impl Plan {
    pub fn switches(&self) -> Vec<Switch> {
        let services = self.changes.iter().filter(|change| change.id.is(Kind::Service));
        let services = services.map(|change| (backend_name(change), change)).collect();
        let changing = self.changes.iter().enumerate().filter(|(_, change)| change.may_change() && !change.is_invalid);
        let switch = |(position, change)| Some(Switch { position, targets: new_targets(change, &services)? });
        changing.filter_map(switch).filter(|switch| !switch.is_served()).collect()
    }

    /// Takes these changes out of the steps.
    pub fn put_off(&mut self, positions: &[usize]) {
        let positions: HashSet<_> = positions.iter().collect();
        let stages = self.steps.iter_mut().flat_map(|step| &mut step.stages);
        stages.for_each(|stage| stage.retain(|position| !positions.contains(position)));
    }

    /// Once the rest has been applied: leaves only these changes to do.
    pub fn take_up(&mut self, positions: Vec<usize>) {
        self.steps[0].stages = vec![positions];
        self.follow_ups.clear();
        self.checks_put_off.clear();
    }
}

/// The namespace and the name, as a route has them.
fn backend_name(service: &Change) -> (String, String) {
    (service.id.namespace.clone().unwrap_or_default(), service.id.name.clone())
}

fn new_targets(change: &Change, services: &HashMap<(String, String), &Change>) -> Option<Vec<(String, Labels)>> {
    if change.id.is(Kind::Service) {
        return gets_other_selector(change).then(|| Vec::from_iter(target(change)));
    }
    let live = Neighbour::read(&change.before.as_ref()?.object.unpack())?;
    let restored = Neighbour::read(&change.manifest.unpack())?;
    // A route may name a port that its Service has only once that is restored.
    let leads_elsewhere = |service: &&Change| !live.routes_to(&service.id) || gets_other_selector(service);
    let backends = BTreeSet::from_iter(&restored.backends).into_iter().filter_map(|name| services.get(name).copied());
    Some(backends.filter(leads_elsewhere).filter_map(target).collect())
}

fn gets_other_selector(service: &Change) -> bool {
    let selector = |object: &Packed| labels::read(&object.unpack()["spec"]["selector"]);
    service.before.as_ref().is_some_and(|before| selector(&before.object) != selector(&service.manifest))
}

/// Pods may need their headless Service in order to become ready.
fn target(service: &Change) -> Option<(String, Labels)> {
    let spec = service.manifest.unpack()["spec"].take();
    let selector = labels::read(&spec["selector"]);
    (!selector.is_empty() && spec["clusterIP"] != "None").then_some((service.id.namespace.clone()?, selector))
}
