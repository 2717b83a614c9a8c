//! Finds the links of a plan's objects that lead to something which Helm is to delete.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{draft::Plan, removal::Neighbour};
use crate::model::{Concern, Finding, ObjectId};

impl Plan {
    pub fn links_lost_with(&self, doomed: &[&ObjectId]) -> Vec<Finding> {
        // It may only be moving to another release.
        let of_run: HashSet<_> = self.changes.iter().map(|change| change.id.identity()).collect();
        let mut lost = HashMap::<_, Vec<_>>::new();
        for id in doomed.iter().filter(|id| !of_run.contains(&id.identity())) {
            lost.entry(&id.name).or_default().push(*id);
        }
        let mut findings = Vec::new();
        for change in self.changes.iter().filter(|change| !lost.is_empty() && change.is_lasting()) {
            let manifest = change.manifest.unpack();
            let Some(user) = Neighbour::read(&manifest).filter(|_| manifest["spec"]["replicas"] != 0) else { continue };
            let is_required = |id: &ObjectId| user.needs(id) && !user.optional.contains(&id.name) || user.routes_to(id);
            let names = user.needs.iter().map(|(_, name)| name).chain(user.backends.iter().map(|(_, name)| name));
            let named: BTreeSet<_> = names.filter_map(|name| lost.get(name)).flatten().collect();
            for id in named.into_iter().filter(|id| is_required(id)) {
                let message = format!("{} needs {id}, which has left the chart, so Helm deletes it", change.id);
                let next_step = "put that back, or remove or change what leads to it";
                findings.push(change.own(Finding::refusal(Concern::BrokenLink, message, next_step)));
            }
        }
        findings
    }
}
