//! Keeps an operator for as long as a resource needs it: one with a finalizer can never be deleted once that has gone.
//!
//! Nothing says which objects make up an operator. A definition or a role gives away that it is among the candidates.

use std::collections::{HashMap, HashSet};

use super::{
    candidate::{Candidate, Purpose},
    dependents::{Dependent, Dependents},
    holders,
    stay::Stay,
};
use crate::model::{Identity, Kind, ObjectId, items};

/// Each candidate that gives an operator away, with a resource that stays and needs that.
pub struct Operators<'a>(Vec<(&'a Candidate, ObjectId)>);

impl<'a> Operators<'a> {
    pub fn of(staying_resources: impl Iterator<Item = ObjectId>, candidates: &'a [Candidate]) -> Self {
        let mut by_group = HashMap::new();
        for resource in staying_resources {
            by_group.entry(resource.group().to_owned()).or_insert(resource);
        }
        let served = |candidate: &'a Candidate| {
            let resource = served_groups(candidate).iter().find_map(|group| by_group.get(group))?;
            Some((candidate, resource.clone()))
        };
        Self(candidates.iter().filter_map(served).collect())
    }

    /// Pruning keeps only what left the manifests together with the sign of the operator, or it could never go on.
    pub fn reason_to_stay(&self, candidate: &Candidate, purpose: Purpose) -> Option<Stay> {
        let may_be_part = |sign: &Candidate| purpose != Purpose::Prune || sign.last_revision == candidate.last_revision;
        let (_, resource) = self.0.iter().find(|(sign, _)| !candidate.id.is_custom() && may_be_part(sign))?;
        Some(Stay::ServesFinalizer(resource.clone()))
    }
}

/// The candidate itself or, for a definition, a resource of its kind that is not among the `candidates`.
pub fn resource_with_finalizers(
    candidate: &Candidate,
    dependents: &Dependents,
    candidates: &HashSet<Identity>,
) -> Option<ObjectId> {
    if candidate.id.is(Kind::CustomResourceDefinition) {
        let is_it = |held: &&Dependent| held.has_finalizers && !dependents.is_or_is_owned_by(held, candidates);
        return dependents.held_by(candidate).iter().copied().find(is_it).map(|held| held.id.clone());
    }
    let has_finalizers = holders::needs_operator(&candidate.id, &candidate.live.unpack());
    has_finalizers.then(|| candidate.id.clone())
}

/// The API groups whose kinds it defines, or grants access to.
fn served_groups(candidate: &Candidate) -> Vec<String> {
    let groups = match candidate.id.known_kind() {
        Kind::CustomResourceDefinition => vec![candidate.live.unpack()["spec"]["group"].take()],
        Kind::Role | Kind::ClusterRole => items(&candidate.live.unpack(), "/rules")
            .iter()
            .flat_map(|rule| items(rule, "/apiGroups"))
            .cloned()
            .collect(),
        _ => Vec::new(),
    };
    groups.iter().filter_map(|group| Some(group.as_str()?.to_owned())).collect()
}
