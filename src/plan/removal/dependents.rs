//! Finds what would be deleted along with an object: what it owns, and what a namespace or a definition holds.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{
    candidate::{Candidate, Terms},
    contents::Contents,
    holders, markers,
};
use crate::model::{
    Concern, Identity, Kind, ObjectId,
    app::{AppId, HISTORY_LABEL},
    group_of, is_terminating, items, text,
};

/// Kubernetes, OpenShift and Istio put these into every namespace.
const IN_EVERY_NAMESPACE: [(Kind, &str); 4] = [
    (Kind::ServiceAccount, "default"),
    (Kind::ConfigMap, "kube-root-ca.crt"),
    (Kind::ConfigMap, "openshift-service-ca.crt"),
    (Kind::ConfigMap, "istio-ca-root-cert"),
];

/// An object that another could take with it.
pub struct Dependent {
    pub id: ObjectId,
    uid: String,
    owners: Vec<Owner>,
    pub holds_data: bool,
    pub has_finalizers: bool,
    /// Whether it is marked to be kept, or is another app's.
    pub is_precious: bool,
    /// Whether a namespace that holds nothing else is empty.
    pub is_furniture: bool,
}

struct Owner {
    uid: String,
    is_custom: bool,
}

impl Dependent {
    pub fn read(object: &Value, terms: &Terms) -> Self {
        let id = ObjectId::of(object);
        let is_of_other_app = match history_of(&id, object) {
            Some(_) if !is_own_history(&id, object, terms) => true,
            _ => AppId::of(object).is_some_and(|owner| Some(&owner) != terms.app.as_ref()),
        };
        let is_kept_for_other_app = is_of_other_app && !terms.allowed.contains(&Concern::OtherApp);
        Self {
            uid: text(object, "/metadata/uid").into(),
            owners: items(object, "/metadata/ownerReferences").iter().map(Owner::read).collect(),
            holds_data: holders::protection(&id, object).is_some(),
            has_finalizers: holders::needs_operator(&id, object),
            is_precious: markers::keep_marker(object).is_some() || is_kept_for_other_app,
            is_furniture: is_own_history(&id, object, terms) || is_in_any_namespace(&id) || goes_by_itself(&id, object),
            id,
        }
    }
}

impl Owner {
    fn read(reference: &Value) -> Self {
        Self { uid: text(reference, "/uid").into(), is_custom: kind_of_owner(reference) == Kind::Custom }
    }
}

fn kind_of_owner(reference: &Value) -> Kind {
    Kind::named(group_of(text(reference, "/apiVersion")), text(reference, "/kind"))
}

/// The name of the app, if it is one of the Secrets in which that is stored.
fn history_of<'a>(id: &ObjectId, object: &'a Value) -> Option<&'a str> {
    object["metadata"]["labels"][HISTORY_LABEL].as_str().filter(|_| id.is(Kind::Secret))
}

fn is_own_history(id: &ObjectId, object: &Value, terms: &Terms) -> bool {
    let Some(app) = &terms.app else { return false };
    id.namespace.as_ref() == Some(&app.namespace) && history_of(id, object) == Some(&app.name.to_string())
}

fn is_in_any_namespace(id: &ObjectId) -> bool {
    let is_leader_election = id.group() == "coordination.k8s.io";
    is_leader_election || IN_EVERY_NAMESPACE.iter().any(|(kind, name)| id.is(*kind) && id.name == *name)
}

/// A workload's pods go with it, and it is either counted itself or has gone.
fn goes_by_itself(id: &ObjectId, object: &Value) -> bool {
    let is_workload = |reference| kind_of_owner(reference).facts().template.is_some();
    let follows_workload = items(object, "/metadata/ownerReferences").iter().any(is_workload);
    is_terminating(object) || follows_workload && !id.is(Kind::PersistentVolumeClaim)
}

pub struct Dependents<'a> {
    contents: Contents<'a, Dependent>,
    /// By the UID of each of their owners, at any depth.
    by_owner: HashMap<&'a str, Vec<&'a Dependent>>,
    /// The owners of each that have been read, at any depth, by its UID.
    owners: HashMap<&'a str, Vec<&'a ObjectId>>,
    /// A holder of data that has a custom owner which could not be read.
    pub untraced: Option<&'a ObjectId>,
}

impl<'a> Dependents<'a> {
    /// An object may have been read more than once.
    pub fn of(read: &'a [Dependent]) -> Self {
        let mut by_uid = HashMap::new();
        let all: Vec<_> = read.iter().filter(|object| by_uid.insert(&*object.uid, *object).is_none()).collect();
        let contents = Contents::new(all.iter().copied(), |dependent| &dependent.id);
        let mut found = Self { contents, by_owner: HashMap::new(), owners: HashMap::new(), untraced: None };
        for &dependent in &all {
            let (mut owners, mut seen) = (Vec::from_iter(&dependent.owners), HashSet::new());
            while let Some(owner) = owners.pop() {
                if !seen.insert(&owner.uid) {
                    continue;
                }
                found.by_owner.entry(&*owner.uid).or_default().push(dependent);
                match by_uid.get(&*owner.uid) {
                    Some(known) => {
                        found.owners.entry(&dependent.uid).or_default().push(&known.id);
                        owners.extend(&known.owners);
                    }
                    None if owner.is_custom && dependent.holds_data => found.untraced = Some(&dependent.id),
                    None => {}
                }
            }
        }
        found
    }

    pub fn owned_by(&self, candidate: &Candidate) -> &[&'a Dependent] {
        self.by_owner.get(&*candidate.uid).map_or(&[], Vec::as_slice)
    }

    pub fn is_or_is_owned_by(&self, dependent: &Dependent, objects: &HashSet<Identity>) -> bool {
        let owners = self.owners.get(&*dependent.uid).into_iter().flatten().copied();
        owners.chain([&dependent.id]).any(|id| objects.contains(&Identity::from(id)))
    }

    /// Empty unless it is a namespace or a definition.
    pub fn held_by(&self, candidate: &Candidate) -> &[&'a Dependent] {
        self.contents.of(candidate)
    }
}
