//! The workloads that custom resources own, and the chains of owners above them.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::Timestamp;
use k8s_openapi::{
    api::apps::v1::{DaemonSet, Deployment, StatefulSet},
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference},
};
use serde::Deserialize;
use serde_json::Value;

use super::{
    meta::{controller, created, label},
    questions::Question,
};
use crate::model::{group_of, is_built_in};

/// Knative names the Service on each Deployment, which spares a Role for Services the two kinds in between.
const KNATIVE_SERVICE_UID: &str = "serving.knative.dev/serviceUID";
/// Owner references can form a loop.
const DEEPEST: usize = 12;

pub enum Workload {
    Deployment(Deployment),
    StatefulSet(StatefulSet),
    DaemonSet(DaemonSet),
}

impl Workload {
    pub fn meta(&self) -> &ObjectMeta {
        match self {
            Self::Deployment(workload) => &workload.metadata,
            Self::StatefulSet(workload) => &workload.metadata,
            Self::DaemonSet(workload) => &workload.metadata,
        }
    }

    pub fn meta_mut(&mut self) -> &mut ObjectMeta {
        match self {
            Self::Deployment(workload) => &mut workload.metadata,
            Self::StatefulSet(workload) => &mut workload.metadata,
            Self::DaemonSet(workload) => &mut workload.metadata,
        }
    }
}

/// A custom resource that is known to own something.
struct Owner {
    api_version: String,
    kind: String,
    /// That of what it owns.
    namespace: Option<String>,
}

#[derive(Default)]
pub struct Owners {
    /// By UID, as are the others.
    known: BTreeMap<String, Owner>,
    /// For the custom resources that have been read: their own owner, if they have one.
    above: HashMap<String, Option<String>>,
    /// The API versions and kinds that cannot be read.
    hidden: HashSet<(String, String)>,
    /// When the spec of each directly owned workload or pod was last written.
    written: HashMap<String, Timestamp>,
}

/// Not every operator marks itself as the controller.
fn custom_owner(meta: &ObjectMeta) -> Option<&OwnerReference> {
    let is_custom = |owner: &&OwnerReference| !is_built_in(group_of(&owner.api_version));
    match controller(meta) {
        Some(controller) => Some(controller).filter(is_custom),
        None => meta.owner_references.iter().flatten().find(is_custom),
    }
}

fn spec_written_at(meta: &ObjectMeta) -> Timestamp {
    let entries = meta.managed_fields.iter().flatten();
    let of_spec = entries.filter(|entry| entry.fields_v1.as_ref().is_some_and(|set| set.0.get("f:spec").is_some()));
    of_spec.filter_map(|entry| Some(entry.time.as_ref()?.0)).fold(created(meta), Ord::max)
}

impl Owners {
    /// Takes a workload or a pod, and returns the UID of the custom resource that owns it, if one does.
    pub fn note_owned(&mut self, meta: &ObjectMeta) -> Option<String> {
        let owner = self.note_owner_of(meta)?;
        self.written.insert(meta.uid.clone()?, spec_written_at(meta));
        if let Some(service) = label(meta, KNATIVE_SERVICE_UID) {
            self.above.entry(owner.clone()).or_insert(Some(service.into()));
        }
        Some(owner)
    }

    fn note_owner_of(&mut self, meta: &ObjectMeta) -> Option<String> {
        let OwnerReference { api_version, kind, uid, .. } = custom_owner(meta)?.clone();
        self.known.entry(uid.clone()).or_insert(Owner { api_version, kind, namespace: meta.namespace.clone() });
        Some(uid)
    }

    /// Takes custom resources of any kind. Those that own no workload yet may come to at any moment.
    pub fn note_read(&mut self, resources: &[Value]) {
        for meta in resources.iter().filter_map(|resource| ObjectMeta::deserialize(&resource["metadata"]).ok()) {
            let owner = self.note_owner_of(&meta);
            self.above.insert(meta.uid.unwrap_or_default(), owner);
        }
    }

    /// Says that there is no need to look above this one: it is in the run, or has gone.
    pub fn note_top(&mut self, uid: &str) {
        self.above.entry(uid.into()).or_default();
    }

    pub fn note_hidden(&mut self, api_version: &str, kind: &str) {
        self.hidden.insert((api_version.into(), kind.into()));
    }

    /// The UID itself, and then each owner above it.
    pub fn chain<'a>(&'a self, uid: &'a str) -> impl Iterator<Item = &'a str> {
        std::iter::successors(Some(uid), |uid| self.above.get(*uid)?.as_deref()).take(DEEPEST)
    }

    /// The UIDs of the custom resources at and below this one that own something.
    pub fn below<'a>(&'a self, uid: &'a str) -> impl Iterator<Item = &'a str> {
        self.known.keys().map(String::as_str).filter(move |owner| self.chain(owner).any(|above| above == uid))
    }

    /// Whether this is an owner that has not been read, so that what it owns may belong to any resource of the run.
    pub fn is_unclear(&self, uid: &str) -> bool {
        self.known.contains_key(uid) && !self.is_read(uid)
    }

    fn is_read(&self, uid: &str) -> bool {
        self.above.contains_key(uid)
    }

    /// One for each kind of owner whose own owners are not known yet. A resource without a namespace can own in any.
    pub fn questions(&self, namespace: Option<&String>) -> Vec<Question> {
        let mut kinds = HashSet::new();
        let mut questions = Vec::new();
        for (uid, owner) in self.known.iter().filter(|(uid, _)| !self.is_read(uid)) {
            let Owner { api_version, kind, namespace: own } = owner;
            let is_near = namespace.is_none() || own.as_ref() == namespace;
            let is_hidden = self.hidden.contains(&(api_version.clone(), kind.clone()));
            if is_near && !is_hidden && kinds.insert((api_version, kind, own)) {
                let (api_version, kind, namespace) = (api_version.clone(), kind.clone(), own.clone());
                questions.push(Question::Owners { api_version, kind, namespace, uid: uid.clone() });
            }
        }
        questions
    }

    pub fn written_at(&self, owned: &ObjectMeta) -> Timestamp {
        owned.uid.as_ref().and_then(|uid| self.written.get(uid)).copied().unwrap_or(created(owned))
    }
}
