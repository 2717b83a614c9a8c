//! Decides which candidates go. Whatever stays keeps what it rests on, and so on until nothing more changes.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{
    candidate::{Candidate, Terms},
    holders::{self, Holdings},
    order,
    stay::Stay,
    surroundings::{Neighbour, Surroundings},
};
use crate::model::{Concern, Identity, Kind, ObjectId, is_terminating, items, text};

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
}

/// The neighbours that name each object, by its kind and name.
type Users<'a> = HashMap<(Kind, &'a str), Vec<&'a Neighbour>>;

impl Removal {
    pub fn plan(candidates: Vec<Candidate>, surroundings: &Surroundings, terms: Terms) -> Self {
        let holdings = Holdings::of(&surroundings.owned);
        let judge = |candidate: Candidate| {
            let stay = candidate.own_reason_to_stay(&terms);
            let stay = stay.or_else(|| owns_data(&candidate, &holdings, surroundings, &terms));
            Departure { candidate, stay, is_still_used: false }
        };
        let departures = candidates.into_iter().map(judge).collect();
        let mut removal = Self { terms, departures, groups: Vec::new() };

        let users = users_in(surroundings);
        removal.keep_operator();
        while removal.keep_what_is_needed(&users, surroundings) {}
        for Departure { candidate, is_still_used, .. } in &mut removal.departures {
            *is_still_used = users_of(&users, &candidate.id).next().is_some();
        }
        removal.groups = order::groups(&removal.departures);
        removal
    }

    pub fn keeping(candidate: Candidate, stay: Stay, terms: Terms) -> Self {
        Self {
            terms,
            departures: vec![Departure { candidate, stay: Some(stay), is_still_used: false }],
            groups: Vec::new(),
        }
    }

    pub fn going(&self) -> impl Iterator<Item = &Candidate> {
        self.departures.iter().filter(|departure| departure.stay.is_none()).map(|departure| &departure.candidate)
    }

    pub fn staying(&self) -> impl Iterator<Item = (&Candidate, &Stay)> {
        self.departures.iter().filter_map(|departure| Some((&departure.candidate, departure.stay.as_ref()?)))
    }

    /// The neighbours that will still be there afterwards. The pods of the run's workloads are taken to be replaced, since
    /// a look at the live pods has the last word.
    pub(super) fn outlasts(&self, surroundings: &Surroundings) -> impl Fn(&Neighbour) -> bool + use<> {
        let mut going: HashSet<_> = self.going().map(|candidate| Identity::from(&candidate.id)).collect();
        let of_run: HashSet<_> = self.terms.of_run.iter().map(Identity::from).collect();
        let controller = |neighbour: &Neighbour| neighbour.workload.as_ref().map(Identity::from);
        // Such as the Jobs of a CronJob, and the Deployments of a custom resource.
        let children =
            surroundings.neighbours.iter().filter(|child| controller(child).is_some_and(|id| going.contains(&id)));
        going.extend(children.map(|child| Identity::from(&child.id)).collect::<Vec<_>>());
        move |neighbour| {
            let is_replaced = |workload: &Identity| neighbour.id.is(Kind::Pod) && of_run.contains(workload);
            let follows_workload = controller(neighbour).is_some_and(|id| going.contains(&id) || is_replaced(&id));
            !neighbour.is_terminating && !follows_workload && !going.contains(&Identity::from(&neighbour.id))
        }
    }

    /// A resource that has a finalizer can never be deleted once its operator has gone. Nothing says which objects make
    /// up the operator, so if any of them gives it away, all but the other custom resources stay.
    fn keep_operator(&mut self) {
        let needs_operator = |(resource, stay): &(&Candidate, &Stay)| {
            let is_served_by = |other: &Departure| serves_group(&other.candidate, resource.id.group());
            let has_finalizers = resource.id.is_custom() && holders::finalizers(&resource.live.unpack()).count() > 0;
            has_finalizers && **stay != Stay::InRun && self.departures.iter().any(is_served_by)
        };
        let Some((resource, _)) = self.staying().find(needs_operator) else { return };
        let stay = Stay::ServesFinalizer(resource.id.clone());
        for departure in self.departures.iter_mut().filter(|departure| !departure.candidate.id.is_custom()) {
            departure.stay.get_or_insert_with(|| stay.clone());
        }
    }

    /// Says whether it has kept anything more.
    fn keep_what_is_needed(&mut self, users: &Users, surroundings: &Surroundings) -> bool {
        let outlasts = self.outlasts(surroundings);
        let remaining: Vec<_> = self.staying().map(|(candidate, _)| candidate.id.clone()).collect();
        let mut has_kept_more = false;
        for Departure { candidate, stay, .. } in self.departures.iter_mut().filter(|departure| departure.stay.is_none())
        {
            let user =
                users_of(users, &candidate.id).filter(|user| outlasts(user)).min_by_key(|user| user.workload.is_some());
            let content =
                || content_of(candidate, remaining.iter().chain(&self.terms.of_run).chain(&surroundings.precious));
            *stay = user.map(|user| Stay::InUse(user.id.clone())).or_else(|| content().cloned().map(Stay::Holds));
            has_kept_more |= stay.is_some();
        }
        has_kept_more
    }
}

fn users_in(surroundings: &Surroundings) -> Users<'_> {
    let mut users = Users::new();
    for neighbour in &surroundings.neighbours {
        neighbour.needs.iter().for_each(|(kind, name)| users.entry((*kind, name)).or_default().push(neighbour));
    }
    users
}

fn users_of<'a>(users: &'a Users, id: &'a ObjectId) -> impl Iterator<Item = &'a Neighbour> {
    users.get(&(id.known_kind(), &id.name)).into_iter().flatten().copied().filter(|user| user.needs(id))
}

fn owns_data(candidate: &Candidate, holdings: &Holdings, surroundings: &Surroundings, terms: &Terms) -> Option<Stay> {
    let live = candidate.id.is_custom().then(|| candidate.live.unpack())?;
    if terms.allows(Concern::DataLoss, &live) || is_terminating(&live) {
        return None;
    }
    let unseen = |why| Stay::Protected(format!("what it owns cannot be read ({why})"));
    holdings.protection(text(&live, "/metadata/uid")).or_else(|| surroundings.unseen_holders.as_ref().map(unseen))
}

/// The first of these objects that would be deleted along with a namespace or a definition.
fn content_of<'a>(candidate: &Candidate, mut objects: impl Iterator<Item = &'a ObjectId>) -> Option<&'a ObjectId> {
    match candidate.id.known_kind() {
        Kind::Namespace => objects.find(|id| id.namespace.as_ref() == Some(&candidate.id.name)),
        Kind::CustomResourceDefinition => {
            let spec = &candidate.live.unpack()["spec"];
            objects.find(|id| spec["group"] == id.group() && spec["names"]["kind"] == id.kind)
        }
        _ => None,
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
