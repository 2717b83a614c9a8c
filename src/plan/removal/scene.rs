//! The reasons to keep a candidate that rest on other objects, given which of the candidates stay so far.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{
    candidate::{Candidate, Purpose, Terms},
    dependents::{Dependent, Dependents, holding_test},
    holders,
    stay::Stay,
    surroundings::{Neighbour, Outlook, Surroundings},
};
use crate::model::{Concern, Identity, Kind, ObjectId, app::AppId, is_terminating, items};

pub struct Scene<'a> {
    terms: &'a Terms,
    surroundings: &'a Surroundings,
    dependents: Dependents<'a>,
    outlook: Outlook,
    /// The neighbours that name each object, by its kind and name.
    users: HashMap<(Kind, &'a str), Vec<&'a Neighbour>>,
    candidates: HashSet<Identity>,
    /// The run's objects, and the candidates that stay.
    remaining: Vec<&'a ObjectId>,
    /// Those of them that must not go with an owner either.
    indispensable: HashSet<Identity>,
    /// A candidate that stays in the app's inventory.
    still_listed: Option<&'a ObjectId>,
    /// A resource that stays, and whose operator may be among the candidates.
    needs_operator: Option<ObjectId>,
}

impl<'a> Scene<'a> {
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
            neighbour.needs.iter().for_each(|(kind, name)| users.entry((*kind, &**name)).or_default().push(neighbour));
        }
        // What stays only because a controller has adopted it is that one's to take along.
        let for_own_sake = staying().filter(|(_, stay)| !matches!(stay, Stay::OtherTool(_)));
        let mut scene = Self {
            terms,
            surroundings,
            dependents: Dependents::of(&surroundings.dependents),
            outlook: Outlook::new(going.map(|(candidate, _)| (&candidate.id).into()).collect(), terms, surroundings),
            users,
            candidates: candidates.iter().map(|candidate| (&candidate.id).into()).collect(),
            remaining: staying().map(|(candidate, _)| &candidate.id).chain(&terms.of_run).collect(),
            indispensable: for_own_sake
                .map(|(candidate, _)| &candidate.id)
                .chain(&terms.of_run)
                .map(Identity::from)
                .collect(),
            still_listed: staying().find(|(_, stay)| !stay.leaves_inventory()).map(|(candidate, _)| &candidate.id),
            needs_operator: None,
        };
        let resources = staying().filter(|(_, stay)| **stay != Stay::InRun);
        let mut resources = resources.filter_map(|(candidate, _)| scene.resource_with_finalizers(candidate));
        let is_served_here = |resource: &ObjectId| candidates.iter().any(|other| serves_group(other, resource.group()));
        let needs_operator = resources.find(is_served_here);
        drop(resources);
        scene.needs_operator = needs_operator;
        scene
    }

    pub fn reason_to_stay(&self, candidate: &Candidate) -> Option<Stay> {
        let live = candidate.live.unpack();
        if is_terminating(&live) {
            return None;
        }
        self.would_take_what_stays(candidate)
            .or_else(|| self.is_in_use(&candidate.id))
            .or_else(|| self.has_running_job(candidate))
            .or_else(|| self.may_be_operator(candidate))
            .or_else(|| self.would_take_data(candidate, &live).filter(|_| !self.terms.allows(Concern::DataLoss, &live)))
    }

    pub fn users_of(&self, id: &ObjectId) -> impl Iterator<Item = &Neighbour> {
        let users = self.users.get(&(id.known_kind(), &id.name)).cloned().unwrap_or_default();
        users.into_iter().filter(|user| user.needs(id))
    }

    /// A workload says more than one of its pods.
    fn lasting_user_of(&self, id: &ObjectId) -> Option<&Neighbour> {
        let lasting = self.users_of(id).filter(|user| self.outlook.spares(user));
        lasting.min_by_key(|user| user.controller.is_some())
    }

    fn is_in_use(&self, id: &ObjectId) -> Option<Stay> {
        let user = self.lasting_user_of(id)?;
        let changes_user = self.terms.purpose == Purpose::GoBack && user.optional.contains(&id.name);
        Some(if changes_user { Stay::StillRead(user.id.clone()) } else { Stay::InUse(user.id.clone()) })
    }

    fn would_take_what_stays(&self, candidate: &Candidate) -> Option<Stay> {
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
        let remaining =
            || holding_test(candidate).and_then(|holds| self.remaining.iter().copied().find(|id| holds(id)));
        let precious =
            || self.dependents.held_by(candidate).into_iter().find(|held| held.is_precious).map(|held| &held.id);
        owned.or_else(remaining).or_else(precious).cloned().map(Stay::Holds)
    }

    fn would_take_data(&self, candidate: &Candidate, live: &Value) -> Option<Stay> {
        let unseen = self.surroundings.forbidden.as_ref();
        let why = if let Some(holder) = self.dependents.owned_by(candidate).iter().find(|owned| owned.holds_data) {
            format!("it owns {}", holder.id)
        } else if AppId::that_created(live).is_some() {
            let occupied = self.bystanders_in(candidate).first().map(|first| format!("it still holds {first}"));
            occupied.or(unseen.map(|words| format!("whether it is empty cannot be told ({words})")))?
        } else if candidate.id.is_custom() {
            let untraced =
                self.dependents.untraced.map(|holder| format!("it may own {holder}, whose owners cannot be read"));
            untraced.or(self
                .surroundings
                .unseen_holders
                .as_ref()
                .map(|words| format!("what it owns cannot be read ({words})")))?
        } else {
            return None;
        };
        Some(Stay::Protected(why))
    }

    /// What a namespace or a definition holds beyond the candidates and what they own, the holders of data first.
    pub fn bystanders_in(&self, candidate: &Candidate) -> Vec<ObjectId> {
        let mut held = self.dependents.held_by(candidate);
        held.retain(|held| !held.is_furniture && !self.dependents.is_or_is_owned_by(held, &self.candidates));
        held.sort_by_key(|held| !held.holds_data);
        held.into_iter().map(|held| held.id.clone()).collect()
    }

    fn has_running_job(&self, candidate: &Candidate) -> Option<Stay> {
        let is_pruned_schedule = self.terms.purpose == Purpose::Prune && candidate.id.is(Kind::CronJob);
        let is_its_job = |job: &Neighbour| job.id.is(Kind::Job) && job.controller.as_ref() == Some(&candidate.id);
        (is_pruned_schedule && self.surroundings.neighbours.iter().any(is_its_job)).then_some(Stay::Running)
    }

    /// A resource that has a finalizer can never be deleted once its operator has gone. Nothing says which objects make
    /// up the operator, so if a definition or a role gives it away, all but the other custom resources stay.
    fn may_be_operator(&self, candidate: &Candidate) -> Option<Stay> {
        self.needs_operator.clone().filter(|_| !candidate.id.is_custom()).map(Stay::ServesFinalizer)
    }

    /// The candidate itself or, for a definition, a resource of its kind that is no candidate.
    pub fn resource_with_finalizers(&self, candidate: &Candidate) -> Option<ObjectId> {
        if candidate.id.is(Kind::CustomResourceDefinition) {
            let is_it =
                |held: &&Dependent| held.has_finalizers && !self.dependents.is_or_is_owned_by(held, &self.candidates);
            return self.dependents.held_by(candidate).into_iter().find(is_it).map(|held| held.id.clone());
        }
        let has_finalizers = candidate.id.is_custom() && holders::finalizers(&candidate.live.unpack()).count() > 0;
        has_finalizers.then(|| candidate.id.clone())
    }
}

/// Whether it defines the API group's kinds, or grants access to them.
fn serves_group(candidate: &Candidate, group: &str) -> bool {
    let names_it = |rule: &Value| items(rule, "/apiGroups").iter().any(|listed| listed == group);
    match candidate.id.known_kind() {
        Kind::CustomResourceDefinition => candidate.live.unpack()["spec"]["group"] == group,
        Kind::Role | Kind::ClusterRole => items(&candidate.live.unpack(), "/rules").iter().any(names_it),
        _ => false,
    }
}
