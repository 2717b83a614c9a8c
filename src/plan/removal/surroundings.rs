//! The little that the rule needs to know of the objects around those that may go.

use serde_json::Value;

use super::holders;
use crate::{
    model::{Kind, Labels, ObjectId, group_of, is_built_in, is_terminating, items, labels, pod, text, timing, uses},
    plan::links::Route,
};

#[derive(Default)]
pub struct Surroundings {
    /// Pods, workloads, Services and routes. Those of the run are as its manifests have them.
    pub neighbours: Vec<Neighbour>,
    /// The holders of data, and the custom resources through which they may be owned.
    pub owned: Vec<Owned>,
    /// Why `owned` is not whole, if it is not.
    pub unseen_holders: Option<String>,
    /// Objects that are kept or are another app's, which a namespace or a definition would take with it.
    pub precious: Vec<ObjectId>,
}

pub struct Neighbour {
    pub id: ObjectId,
    /// What controls it. For a pod that is its workload.
    pub workload: Option<ObjectId>,
    pub is_terminating: bool,
    /// The ConfigMaps, Secrets, claims and the like that it cannot do without.
    pub needs: Vec<(Kind, String)>,
    /// Those of its pods, unless they only run a task.
    pub pod_labels: Labels,
    /// A Service's.
    pub selector: Labels,
    /// The Services of a route, each with its namespace.
    pub backends: Vec<(String, String)>,
}

pub struct Owned {
    pub id: ObjectId,
    pub uid: String,
    pub owners: Vec<Owner>,
    pub holds_data: bool,
}

pub struct Owner {
    pub uid: String,
    pub is_custom: bool,
}

impl Neighbour {
    /// Nothing for an object that rests on no other, such as a Job that has ended.
    pub fn read(object: &Value) -> Option<Self> {
        let id = ObjectId::of(object);
        let mut neighbour = Self {
            workload: pod::workload_of(object),
            is_terminating: is_terminating(object),
            needs: Vec::new(),
            pod_labels: Labels::new(),
            selector: Labels::new(),
            backends: Vec::new(),
            id,
        };
        if let Some(route) = Route::of(&neighbour.id, object) {
            neighbour.needs = route.secrets().map(|name| (Kind::Secret, name.into())).collect();
            neighbour.backends = route.services(neighbour.id.namespace.as_deref()?).collect();
        } else if neighbour.id.is(Kind::Service) {
            neighbour.selector = labels::read(&object["spec"]["selector"]);
        } else {
            let pointer = neighbour.id.known_kind().facts().template.unwrap_or("/spec/template");
            let template = object.pointer(pointer).filter(|_| !pod::has_ended(object))?;
            neighbour.needs = uses::anything_named(&template["spec"]);
            if !timing::runs_once(object) && !neighbour.id.is(Kind::CronJob) {
                neighbour.pod_labels = labels::read(&template["metadata"]["labels"]);
            }
        }
        Some(neighbour)
    }

    pub fn needs(&self, id: &ObjectId) -> bool {
        let is_in_reach = id.namespace.is_none() || id.namespace == self.id.namespace;
        is_in_reach && self.needs.iter().any(|(kind, name)| *name == id.name && id.is(*kind))
    }
}

impl Owned {
    pub fn read(object: &Value) -> Self {
        let id = ObjectId::of(object);
        let owner = |reference: &Value| Owner {
            uid: text(reference, "/uid").into(),
            is_custom: !is_built_in(group_of(text(reference, "/apiVersion"))),
        };
        Self {
            uid: text(object, "/metadata/uid").into(),
            owners: items(object, "/metadata/ownerReferences").iter().map(owner).collect(),
            holds_data: holders::protection(&id, object).is_some(),
            id,
        }
    }
}
