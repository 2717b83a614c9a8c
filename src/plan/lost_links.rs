//! Finds the links of a plan's objects that lead to something which Helm is to delete.

use super::{draft::Plan, removal::Neighbour};
use crate::model::{Concern, Finding, Kind, ObjectId};

impl Plan {
    pub fn links_lost_with(&self, doomed: &[&ObjectId]) -> Vec<Finding> {
        // It may only be moving to another release.
        let is_lost = |id: &&&ObjectId| self.changes.iter().all(|change| change.id.identity() != id.identity());
        let lost: Vec<_> = doomed.iter().filter(is_lost).collect();
        let mut findings = Vec::new();
        for change in self.changes.iter().filter(|change| !lost.is_empty() && change.is_lasting()) {
            let manifest = change.manifest.unpack();
            let Some(user) = Neighbour::read(&manifest).filter(|_| manifest["spec"]["replicas"] != 0) else { continue };
            let is_backend = |id: &ObjectId| {
                id.is(Kind::Service)
                    && user
                        .backends
                        .iter()
                        .any(|(namespace, name)| id.namespace.as_ref() == Some(namespace) && id.name == *name)
            };
            for id in lost.iter().filter(|id| user.needs(id) && !user.optional.contains(&id.name) || is_backend(id)) {
                let message = format!("{} needs {id}, which has left the chart, so Helm deletes it", change.id);
                let next_step = "put that back, or remove or change what leads to it";
                findings.push(change.own(Finding::refusal(Concern::BrokenLink, message, next_step)));
            }
        }
        findings
    }
}
