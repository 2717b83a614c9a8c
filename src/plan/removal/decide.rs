//! Decides which candidates go. Whatever stays keeps what it rests on, and so on until nothing more changes.

use std::collections::HashSet;

use super::{
    candidate::{Candidate, Terms},
    order,
    standing::Standing,
    stay::Stay,
    surroundings::Surroundings,
};
use crate::model::{Identity, ObjectId};

pub struct Removal {
    pub terms: Terms,
    pub departures: Vec<Departure>,
    /// Positions of those that go. Each group is deleted at once, when the one before has gone.
    pub groups: Vec<Vec<usize>>,
}

pub struct Departure {
    pub candidate: Candidate,
    /// Absent if it goes.
    pub stay: Option<Stay>,
    /// Whether pods or workloads that are on their way out use it. It goes after them, once no pod does.
    pub is_still_used: bool,
    /// Whether it is a custom resource with finalizers, or the definition of some that are no candidates.
    pub needs_operator: bool,
    /// What a namespace or a definition takes with it beyond the candidates, the holders of data first.
    pub takes: Vec<ObjectId>,
}

impl Removal {
    pub fn plan(candidates: Vec<Candidate>, surroundings: &Surroundings, terms: Terms) -> Self {
        let mut stays: Vec<_> = candidates.iter().map(|candidate| candidate.own_reason_to_stay(&terms)).collect();
        let standing = loop {
            let standing = Standing::new(&candidates, &stays, surroundings, &terms);
            let reconsider =
                |(candidate, stay): (_, &Option<Stay>)| stay.clone().or_else(|| standing.reason_to_stay(candidate));
            let more: Vec<_> = candidates.iter().zip(&stays).map(reconsider).collect();
            if more == stays {
                break standing;
            }
            stays = more;
        };
        let departure = |(candidate, stay): (&Candidate, _)| Departure {
            is_still_used: standing.users_of(&candidate.id).next().is_some(),
            needs_operator: standing.needs_operator(candidate),
            takes: standing.bystanders_in(candidate),
            candidate: candidate.clone(),
            stay,
        };
        let departures: Vec<_> = candidates.iter().zip(stays).map(departure).collect();
        Self { groups: order::groups(&departures, &terms), departures, terms }
    }

    pub fn going(&self) -> impl Iterator<Item = &Candidate> {
        self.departures.iter().filter(|departure| departure.stay.is_none()).map(|departure| &departure.candidate)
    }

    pub fn staying(&self) -> impl Iterator<Item = (&Candidate, &Stay)> {
        self.departures.iter().filter_map(|departure| Some((&departure.candidate, departure.stay.as_ref()?)))
    }

    pub(super) fn going_identities(&self) -> HashSet<Identity> {
        self.going().map(|candidate| Identity::from(&candidate.id)).collect()
    }

    /// Takes the app's own namespace out of the groups, and says whether it was to go.
    pub fn postpone_app_namespace(&mut self) -> bool {
        let is_it = |group: &mut Vec<usize>| self.terms.is_app_namespace(&self.departures[group[0]].candidate.id);
        self.groups.pop_if(is_it).is_some()
    }
}
