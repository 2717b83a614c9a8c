//! Finds the links in use that pruning would break.

use super::{
    candidate::Candidate,
    decide::Removal,
    surroundings::{Neighbour, Outlook, Surroundings},
};
use crate::model::{Concern, Finding, Kind, labels::selects, pod};

impl Removal {
    pub fn broken_links(&self, surroundings: &Surroundings) -> Vec<Finding> {
        let outlook = Outlook::new(self.going_identities(), &self.terms, surroundings);
        let lasting: Vec<_> = surroundings.neighbours.iter().filter(|neighbour| outlook.spares(neighbour)).collect();
        let finding = |candidate: &Candidate| {
            let message = match candidate.id.known_kind() {
                Kind::Service => lost_backend(candidate, &lasting),
                kind if kind.is_workload() => lost_pods(candidate, &lasting),
                _ => None,
            }?;
            let next_step = "put that back into the manifests, or remove or change what leads to it";
            Some(Finding::refusal(Concern::BrokenLink, message, next_step).about(&candidate.live.unpack()))
        };
        self.going().filter_map(finding).collect()
    }
}

fn lost_backend(service: &Candidate, lasting: &[&Neighbour]) -> Option<String> {
    let backend = (service.id.namespace.clone()?, service.id.name.clone());
    let route = lasting.iter().find(|route| route.backends.contains(&backend))?;
    Some(format!("{} sends requests to {}, which this run prunes", route.id, service.id))
}

fn lost_pods(workload: &Candidate, lasting: &[&Neighbour]) -> Option<String> {
    let live = workload.live.unpack();
    let labels = Neighbour::read(&live).filter(|_| pod::has_ready_pods(&live))?.pod_labels;
    let beside = || lasting.iter().filter(|other| other.id.namespace == workload.id.namespace);
    let has_other_pods = |service: &Neighbour| beside().any(|other| selects(&service.selector, &other.pod_labels));
    let service = beside().find(|service| selects(&service.selector, &labels) && !has_other_pods(service))?;
    Some(format!("{} has no pods but those of {}, which this run prunes", service.id, workload.id))
}
