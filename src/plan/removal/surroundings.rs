//! The little that the rule needs to know of the objects around those that may go.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{candidate::Terms, dependents::Dependent};
use crate::{
    model::{Identity, Kind, Labels, ObjectId, is_terminating, items, labels, pod, text, timing, uses},
    plan::links::Route,
};

#[derive(Default)]
pub struct Surroundings {
    /// Pods, workloads, accounts, Services and routes. Those of the run are as its manifests have them.
    pub neighbours: Vec<Neighbour>,
    pub dependents: Vec<Dependent>,
    /// The candidates of which it cannot be told whether they would take data with them, with the error.
    pub unseen: HashMap<ObjectId, String>,
    /// The namespaces and definitions whose contents the account may list, and could not. Nothing lets these go.
    pub unread: HashMap<ObjectId, String>,
}

pub struct Neighbour {
    pub id: ObjectId,
    /// For a pod, its workload.
    pub controller: Option<ObjectId>,
    pub is_terminating: bool,
    /// The ConfigMaps, Secrets, claims and the like that it names.
    pub needs: Vec<(Kind, String)>,
    /// The names among those that it takes only if they exist.
    pub optional: Vec<String>,
    /// Those of its pods, unless they only run a task.
    pub pod_labels: Labels,
    /// A Service's.
    pub selector: Labels,
    /// The Services of a route, each with its namespace.
    pub backends: Vec<(String, String)>,
}

impl Neighbour {
    /// Nothing for an object that rests on no other, such as a Job that has ended.
    pub fn read(object: &Value) -> Option<Self> {
        let id = ObjectId::of(object);
        let mut neighbour = Self {
            controller: pod::workload_of(object),
            is_terminating: is_terminating(object),
            needs: Vec::new(),
            optional: Vec::new(),
            pod_labels: Labels::new(),
            selector: Labels::new(),
            backends: Vec::new(),
            id,
        };
        if let Some(route) = Route::of(&neighbour.id, object) {
            neighbour.needs = route.secrets.iter().map(|name| (Kind::Secret, name.clone())).collect();
            neighbour.backends = route.services(neighbour.id.namespace.as_deref()?).collect();
        } else if neighbour.id.is(Kind::Service) {
            neighbour.selector = labels::read(&object["spec"]["selector"]);
        } else if neighbour.id.is(Kind::ServiceAccount) {
            neighbour.needs = items(object, "/imagePullSecrets")
                .iter()
                .map(|secret| (Kind::Secret, text(secret, "/name").into()))
                .collect();
        } else {
            let template = object.pointer(neighbour.id.known_kind().likely_template());
            neighbour.read_pods(object, template.filter(|_| !pod::has_ended(object))?);
        }
        Some(neighbour)
    }

    fn read_pods(&mut self, workload: &Value, template: &Value) {
        self.needs = uses::anything_named(&template["spec"]);
        if !timing::runs_once(workload) && !self.id.is(Kind::CronJob) {
            let optional = uses::of_pod(&template["spec"]).into_iter().filter(|used| used.is_optional);
            self.optional = optional.map(|used| used.name).collect();
            self.pod_labels = labels::read(&template["metadata"]["labels"]);
        }
    }

    pub fn namespace(&self) -> &str {
        self.id.namespace.as_deref().unwrap_or_default()
    }

    pub fn routes_to(&self, id: &ObjectId) -> bool {
        let is_it = |(namespace, name): &(String, String)| id.namespace.as_ref() == Some(namespace) && id.name == *name;
        id.is(Kind::Service) && self.backends.iter().any(is_it)
    }

    pub fn needs(&self, id: &ObjectId) -> bool {
        let is_in_reach = id.namespace.is_none() || id.namespace == self.id.namespace;
        is_in_reach && self.needs.iter().any(|(kind, name)| *name == id.name && id.is(*kind))
    }
}

/// Says which neighbours will still be there once some objects have gone.
pub struct Outlook {
    going: HashSet<Identity>,
    of_run: HashSet<Identity>,
}

impl Outlook {
    pub fn new(mut going: HashSet<Identity>, terms: &Terms, surroundings: &Surroundings) -> Self {
        // Such as the Jobs of a CronJob, and the Deployments of a custom resource.
        let is_child =
            |neighbour: &&Neighbour| neighbour.controller.as_ref().is_some_and(|id| going.contains(&id.into()));
        let children: Vec<_> =
            surroundings.neighbours.iter().filter(is_child).map(|child| Identity::from(&child.id)).collect();
        going.extend(children);
        Self { going, of_run: terms.of_run.iter().map(Identity::from).collect() }
    }

    /// The pods of the run's workloads are taken to be replaced, since a look at the live pods has the last word.
    pub fn spares(&self, neighbour: &Neighbour) -> bool {
        let is_replaced = |workload: &Identity| neighbour.id.is(Kind::Pod) && self.of_run.contains(workload);
        let controller = neighbour.controller.as_ref().map(Identity::from);
        let follows_controller = controller.is_some_and(|id| self.going.contains(&id) || is_replaced(&id));
        !neighbour.is_terminating && !follows_controller && !self.going.contains(&Identity::from(&neighbour.id))
    }
}
