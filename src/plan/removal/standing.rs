//! The reasons to keep a candidate that rest on other objects, given which of the candidates stay so far.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{
    candidate::{Candidate, Purpose, Terms},
    contents::Contents,
    dependents::{Dependent, Dependents},
    operators::{Operators, resource_with_finalizers},
    stay::Stay,
    surroundings::{Neighbour, Outlook, Surroundings},
};
use crate::model::{Concern, Identity, Kind, ObjectId, app::AppId, is_terminating};

pub struct Standing<'a> {
    terms: &'a Terms,
    surroundings: &'a Surroundings,
    dependents: Dependents<'a>,
    outlook: Outlook,
    /// The neighbours that name each object, by its kind, namespace and name.
    users: HashMap<(Kind, Option<&'a str>, &'a str), Vec<&'a Neighbour>>,
    /// The controllers of the Jobs that have not ended.
    with_running_job: HashSet<&'a ObjectId>,
    candidates: HashSet<Identity>,
    /// The run's objects, and the candidates that stay.
    remaining: Contents<'a, ObjectId>,
    /// Those of them that must not go with an owner either.
    indispensable: HashSet<Identity>,
    /// A candidate that stays in the app's inventory.
    still_listed: Option<&'a ObjectId>,
    operators: Operators<'a>,
}

impl<'a> Standing<'a> {
    pub fn new(
        candidates: &'a [Candidate],
        stays: &[Option<Stay>],
        surroundings: &'a Surroundings,
        terms: &'a Terms,
    ) -> Self {
        let staying = || candidates.iter().zip(stays).filter_map(|(candidate, stay)| Some((candidate, stay.as_ref()?)));
        let going = candidates.iter().zip(stays).filter(|(_, stay)| stay.is_none());
        let mut users = HashMap::<_, Vec<_>>::new();
        for neighbour in &surroundings.neighbours {
            for (kind, name) in &neighbour.needs {
                let namespace = neighbour.id.namespace.as_deref().filter(|_| kind.facts().namespaced);
                users.entry((*kind, namespace, name.as_str())).or_default().push(neighbour);
            }
        }
        let jobs = surroundings.neighbours.iter().filter(|neighbour| neighbour.id.is(Kind::Job));
        // What stays only because a controller has adopted it is that one's to take along.
        let for_own_sake = staying().filter(|(_, stay)| !matches!(stay, Stay::OtherTool(_)));
        let dependents = Dependents::of(&surroundings.dependents);
        let of_others = staying().filter(|(_, stay)| **stay != Stay::InRun).map(|(candidate, _)| candidate);
        let all = candidates.iter().map(|candidate| (&candidate.id).into()).collect();
        let resources = of_others.filter_map(|candidate| resource_with_finalizers(candidate, &dependents, &all));
        Self {
            operators: Operators::of(resources, candidates),
            terms,
            surroundings,
            dependents,
            outlook: Outlook::new(going.map(|(candidate, _)| (&candidate.id).into()).collect(), terms, surroundings),
            users,
            with_running_job: jobs.filter_map(|job| job.controller.as_ref()).collect(),
            candidates: all,
            remaining: Contents::new(staying().map(|(candidate, _)| &candidate.id).chain(&terms.of_run), |id| id),
            indispensable: for_own_sake
                .map(|(candidate, _)| &candidate.id)
                .chain(&terms.of_run)
                .map(Identity::from)
                .collect(),
            still_listed: staying().find(|(_, stay)| !stay.leaves_inventory()).map(|(candidate, _)| &candidate.id),
        }
    }

    pub fn reason_to_stay(&self, candidate: &Candidate) -> Option<Stay> {
        let live = candidate.live.unpack();
        if is_terminating(&live) {
            return None;
        }
        self.reason_of_contents(candidate)
            .or_else(|| self.reason_of_use(&candidate.id))
            .or_else(|| self.reason_of_running_job(candidate))
            .or_else(|| self.operators.reason_to_stay(candidate, self.terms.purpose))
            .or_else(|| self.reason_of_data(candidate, &live).filter(|_| !self.terms.allows(Concern::DataLoss, &live)))
    }

    pub fn users_of<'s>(&'s self, id: &'s ObjectId) -> impl Iterator<Item = &'s Neighbour> {
        self.users.get(&(id.known_kind(), id.namespace.as_deref(), &id.name)).into_iter().flatten().copied()
    }

    /// A workload says more than one of its pods.
    fn lasting_user_of<'s>(&'s self, id: &'s ObjectId) -> Option<&'s Neighbour> {
        let lasting = self.users_of(id).filter(|user| self.outlook.spares(user));
        lasting.min_by_key(|user| user.controller.is_some())
    }

    fn reason_of_use(&self, id: &ObjectId) -> Option<Stay> {
        let user = self.lasting_user_of(id)?;
        let changes_user = self.terms.purpose == Purpose::GoBack && user.optional.contains(&id.name);
        Some(if changes_user { Stay::StillRead(user.id.clone()) } else { Stay::InUse(user.id.clone()) })
    }

    /// It would take along something that has to stay.
    fn reason_of_contents(&self, candidate: &Candidate) -> Option<Stay> {
        if let Some(error) = self.surroundings.unread.get(&candidate.id) {
            return Some(Stay::Unread(error.clone()));
        }
        if let Some(listed) = self.still_listed.filter(|_| self.terms.is_app_namespace(&candidate.id)) {
            return Some(Stay::ListsKept(listed.clone()));
        }
        let is_needed = |owned: &&&Dependent| {
            owned.is_precious
                || self.indispensable.contains(&Identity::from(&owned.id))
                || self.lasting_user_of(&owned.id).is_some()
        };
        let owned = self.dependents.owned_by(candidate).iter().find(is_needed).map(|owned| &owned.id);
        let remaining = || self.remaining.of(candidate).first().copied();
        let precious = || self.dependents.held_by(candidate).iter().find(|held| held.is_precious).map(|held| &held.id);
        owned.or_else(remaining).or_else(precious).cloned().map(Stay::Holds)
    }

    fn reason_of_data(&self, candidate: &Candidate, live: &Value) -> Option<Stay> {
        if let Some(holder) = self.dependents.owned_by(candidate).iter().find(|owned| owned.holds_data) {
            return Some(Stay::Protected(format!("it owns {}", holder.id)));
        }
        if let Some(first) = AppId::that_created(live).and_then(|_| self.bystanders_in(candidate).into_iter().next()) {
            return Some(Stay::Protected(format!("it still holds {first}")));
        }
        let untraced = self.dependents.untraced.filter(|_| candidate.id.is_custom());
        let untraced = untraced.map(|holder| format!("the owners of {holder} cannot be read"));
        untraced.or_else(|| self.surroundings.unseen.get(&candidate.id).cloned()).map(Stay::Unseen)
    }

    /// What a namespace or a definition holds beyond the candidates and what they own, the holders of data first.
    pub fn bystanders_in(&self, candidate: &Candidate) -> Vec<ObjectId> {
        let mut held = self.dependents.held_by(candidate).to_vec();
        held.retain(|held| !held.is_furniture && !self.dependents.is_or_is_owned_by(held, &self.candidates));
        held.sort_by_key(|held| !held.holds_data);
        held.into_iter().map(|held| held.id.clone()).collect()
    }

    fn reason_of_running_job(&self, candidate: &Candidate) -> Option<Stay> {
        let is_pruned_schedule = self.terms.purpose == Purpose::Prune && candidate.id.is(Kind::CronJob);
        (is_pruned_schedule && self.with_running_job.contains(&candidate.id)).then_some(Stay::Running)
    }

    pub fn needs_operator(&self, candidate: &Candidate) -> bool {
        resource_with_finalizers(candidate, &self.dependents, &self.candidates).is_some()
    }
}
