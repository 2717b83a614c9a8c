//! Finds the links in use that pruning would break.

use std::collections::HashMap;

use super::{
    candidate::Candidate,
    decide::Removal,
    surroundings::{Neighbour, Outlook, Surroundings},
};
use crate::{
    model::{Concern, Finding, Kind, labels::selects, pod},
    plan::label_index::LabelIndex,
};

impl Removal {
    pub fn broken_links(&self, surroundings: &Surroundings) -> Vec<Finding> {
        let outlook = Outlook::new(self.going_identities(), &self.terms, surroundings);
        let lasting =
            Lasting::of(surroundings.neighbours.iter().filter(|neighbour| outlook.spares(neighbour)).collect());
        let finding = |candidate: &Candidate| {
            let message = match candidate.id.known_kind() {
                Kind::Service => lasting.lost_backend(candidate),
                kind if kind.is_workload() => lasting.lost_pods(candidate),
                _ => None,
            }?;
            let next_step = "put that back into the manifests, or remove or change what leads to it";
            Some(Finding::refusal(Concern::BrokenLink, message, next_step).about(&candidate.live.unpack()))
        };
        self.going().filter_map(finding).collect()
    }
}

/// The neighbours that stay.
struct Lasting<'a> {
    all: Vec<&'a Neighbour>,
    /// The first route that leads to each Service, by that one's namespace and name.
    routes: HashMap<&'a (String, String), &'a Neighbour>,
    /// The Services that select none of them, by the labels of their selectors.
    without_pods: LabelIndex,
}

impl<'a> Lasting<'a> {
    fn of(all: Vec<&'a Neighbour>) -> Self {
        let (mut routes, mut with_pods) = (HashMap::new(), LabelIndex::default());
        for (position, &neighbour) in all.iter().enumerate() {
            with_pods.insert(position, neighbour.namespace(), [&neighbour.pod_labels]);
            for backend in &neighbour.backends {
                routes.entry(backend).or_insert(neighbour);
            }
        }
        let mut without_pods = LabelIndex::default();
        for (position, service) in all.iter().enumerate().filter(|(_, service)| !service.selector.is_empty()) {
            let mut near = with_pods.candidates(service.namespace(), &service.selector).iter();
            if !near.any(|&other| selects(&service.selector, &all[other].pod_labels)) {
                without_pods.insert(position, service.namespace(), [&service.selector]);
            }
        }
        Self { all, routes, without_pods }
    }

    fn lost_backend(&self, service: &Candidate) -> Option<String> {
        let route = self.routes.get(&(service.id.namespace.clone()?, service.id.name.clone()))?;
        Some(format!("{} sends requests to {}, which this run prunes", route.id, service.id))
    }

    fn lost_pods(&self, workload: &Candidate) -> Option<String> {
        let live = workload.live.unpack();
        let going = Neighbour::read(&live).filter(|_| pod::has_ready_pods(&live))?;
        let near = going.pod_labels.iter().flat_map(|label| self.without_pods.candidates(going.namespace(), [label]));
        let first = near.filter(|&&position| selects(&self.all[position].selector, &going.pod_labels)).min()?;
        Some(format!("{} has no pods but those of {}, which this run prunes", self.all[*first].id, workload.id))
    }
}
