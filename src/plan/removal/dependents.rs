//! Finds what would be deleted along with an object: what it owns, and what a namespace or a definition holds.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{
    candidate::{Candidate, Terms},
    holders, markers,
};
use crate::model::{
    Concern, Identity, Kind, ObjectId,
    app::{AppId, HISTORY_LABEL},
    group_of, is_built_in, is_terminating, items, text,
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
        let (id, references) = (ObjectId::of(object), items(object, "/metadata/ownerReferences"));
        let group = |reference| group_of(text(reference, "/apiVersion"));
        let owner =
            |reference| Owner { uid: text(reference, "/uid").into(), is_custom: !is_built_in(group(reference)) };

        let history = object["metadata"]["labels"][HISTORY_LABEL].as_str().filter(|_| id.is(Kind::Secret));
        let is_own_history = terms
            .app
            .as_ref()
            .is_some_and(|app| history == Some(&app.name.to_string()) && id.namespace.as_ref() == Some(&app.namespace));
        let is_of_other_app = history.is_some() && !is_own_history
            || AppId::of(object).is_some_and(|owner| Some(&owner) != terms.app.as_ref());

        // A workload's pods go with it, and it is either counted itself or has gone.
        let is_workload =
            |reference| Kind::named(group(reference), text(reference, "/kind")).facts().template.is_some();
        let follows_workload = references.iter().any(is_workload) && !id.is(Kind::PersistentVolumeClaim);
        let is_everywhere = IN_EVERY_NAMESPACE.iter().any(|(kind, name)| id.is(*kind) && id.name == *name);
        let is_leader_election = id.group() == "coordination.k8s.io";
        Self {
            uid: text(object, "/metadata/uid").into(),
            owners: references.iter().map(owner).collect(),
            holds_data: holders::protection(&id, object).is_some(),
            has_finalizers: id.is_custom() && holders::finalizers(object).count() > 0,
            is_precious: markers::keep_marker(object).is_some()
                || is_of_other_app && !terms.allowed.contains(&Concern::OtherApp),
            is_furniture: [is_own_history, follows_workload, is_everywhere, is_leader_election, is_terminating(object)]
                .contains(&true),
            id,
        }
    }
}

pub struct Dependents<'a> {
    all: Vec<&'a Dependent>,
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
        let mut found = Self { all: all.clone(), by_owner: HashMap::new(), owners: HashMap::new(), untraced: None };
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
    pub fn held_by(&self, candidate: &Candidate) -> Vec<&'a Dependent> {
        let Some(holds) = holding_test(candidate) else { return Vec::new() };
        self.all.iter().copied().filter(|dependent| holds(&dependent.id)).collect()
    }
}

/// The first of these objects that a namespace or a definition would take with it.
pub fn first_held<'a>(candidate: &Candidate, objects: impl IntoIterator<Item = &'a ObjectId>) -> Option<&'a ObjectId> {
    let holds = holding_test(candidate)?;
    objects.into_iter().find(|id| holds(id))
}

/// For a namespace or a definition: says whether an object is in it, or of its kind.
fn holding_test(candidate: &Candidate) -> Option<impl Fn(&ObjectId) -> bool> {
    let is_namespace = candidate.id.is(Kind::Namespace);
    let spec = (is_namespace || candidate.id.is(Kind::CustomResourceDefinition))
        .then(|| candidate.live.unpack()["spec"].take())?;
    Some(move |id: &ObjectId| match is_namespace {
        true => id.namespace.as_ref() == Some(&candidate.id.name),
        false => spec["group"] == id.group() && spec["names"]["kind"] == id.kind,
    })
}
