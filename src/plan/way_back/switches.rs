//! Finds the changes that move traffic to other pods, which have to be ready first.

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
        let changing = self.changes.iter().enumerate().filter(|(_, change)| change.may_change() && !change.is_invalid);
        let switch = |(position, change)| Some(Switch { position, targets: self.new_targets(change)? });
        changing.filter_map(switch).filter(|switch| !switch.is_served()).collect()
    }

    fn new_targets(&self, change: &Change) -> Option<Vec<(String, Labels)>> {
        if change.id.is(Kind::Service) {
            return gets_other_selector(change).then(|| Vec::from_iter(target(change)));
        }
        let live = Neighbour::read(&change.before.as_ref()?.object.unpack())?;
        let restored = Neighbour::read(&change.manifest.unpack()).filter(|route| !route.backends.is_empty())?;
        // A route may name a port that its Service has only once that is restored.
        let leads_elsewhere = |service: &&Change| {
            let name = (service.id.namespace.clone().unwrap_or_default(), service.id.name.clone());
            restored.backends.contains(&name) && (!live.backends.contains(&name) || gets_other_selector(service))
        };
        let services = self.changes.iter().filter(|change| change.id.is(Kind::Service));
        Some(services.filter(leads_elsewhere).filter_map(target).collect())
    }

    /// Takes these changes out of the steps.
    pub fn put_off(&mut self, positions: &[usize]) {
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
