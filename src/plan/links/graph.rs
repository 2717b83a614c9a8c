//! The objects of the run and the live ones around them, and what has yet to be read.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use serde_json::Value;

use super::{
    facts::{Facts, LASTING, LivePod},
    lookup::{Lookup, Shelf, ShelfKey, Which},
    node::Node,
    operators::Operators,
};
use crate::{
    model::{ApiKind, Kind, Labels, is_possible_name, is_terminating, items, strings, text},
    plan::{
        change::{Change, Operation},
        draft::Plan,
        label_index::LabelIndex,
    },
};

pub enum Presence<'a> {
    Found(&'a Node),
    Missing,
    /// It has not been read yet, or may not be. No rule concludes anything from that.
    Unknown,
}

#[derive(Default)]
pub struct Graph {
    nodes: Vec<Node>,
    /// Indexes of nodes, by name.
    shelves: HashMap<ShelfKey, BTreeMap<String, usize>>,
    /// Indexes of the nodes that have a pod template, by its labels before and after the run.
    workloads: LabelIndex,
    /// Indexes of the live pods, by their labels and by those that their workload will have.
    pods: LabelIndex,
    names: HashMap<ShelfKey, BTreeSet<String>>,
    pub(super) operators: Operators,
    /// Whether a role of the run lets pods be patched, as an app needs to label its own.
    pub(super) lets_pods_be_labelled: bool,
    /// The namespaces that the run creates, in which there is nothing to read.
    new_namespaces: HashSet<String>,
    /// Whether each lookup that has been made was answered.
    made: HashMap<Lookup, bool>,
    wanted: RefCell<BTreeSet<Lookup>>,
}

impl Graph {
    /// It is empty if the run changes nothing.
    pub fn new(plan: &Plan) -> Self {
        let mut graph = Self::default();
        if !plan.changes.iter().any(|change| change.may_change() || change.operation != Operation::Keep) {
            return graph;
        }
        for (position, change) in plan.changes.iter().enumerate() {
            if change.id.is(Kind::Namespace) && change.operation == Operation::Create {
                graph.new_namespaces.insert(change.id.name.clone());
            }
            if change.id.is_custom() {
                graph.operators.add(&change.id, &change.manifest.unpack());
            }
            graph.lets_pods_be_labelled |= lets_pods_be_labelled(change);
            if change.id.namespace.is_some() {
                graph.insert(Node::of_change(position, change));
            }
        }
        graph
    }

    /// Takes the live HorizontalPodAutoscalers, which a plan reads in any case.
    pub fn add_autoscalers(&mut self, autoscalers: &[Value]) {
        let kind = ApiKind::of::<HorizontalPodAutoscaler>();
        autoscalers.iter().for_each(|autoscaler| self.insert(Node::of_live(&kind, autoscaler)));
    }

    fn insert(&mut self, node: Node) {
        let (index, shelf) = (self.nodes.len(), self.shelves.entry(Shelf::of(&node.id).key()).or_default());
        if shelf.contains_key(&node.id.name) {
            return;
        }
        shelf.insert(node.id.name.clone(), index);
        if let Some(after) = node.will_be(Facts::workload) {
            let templates = node.was(Facts::workload).into_iter().chain([after]);
            self.workloads.insert(index, node.namespace(), templates.map(|template| &template.surface.labels));
        } else if let Some(pod) = node.will_be(Facts::live_pod) {
            let next = self.changing_owner(pod).and_then(|owner| owner.will_be(Facts::workload));
            let next = next.map(|template| template.surface.labels.clone()).unwrap_or_default();
            self.pods.insert(index, node.namespace(), [&pod.surface.labels, &next]);
        }
        self.nodes.push(node);
    }

    /// What the rules have asked for since the last call.
    pub fn take_wanted(&mut self) -> BTreeSet<Lookup> {
        self.wanted.take()
    }

    /// Takes in one object that a lookup found.
    pub fn add(&mut self, lookup: &Lookup, kind: &Arc<ApiKind>, object: &Value) {
        if lookup.which == Which::Names {
            self.names.entry(lookup.shelf.key()).or_default().insert(text(object, "/metadata/name").into());
        } else if !is_terminating(object) {
            self.insert(Node::of_live(kind, object));
        }
    }

    /// Says that all that a lookup finds has been added or, if it was not answered, that nothing can be.
    pub fn finish(&mut self, lookup: Lookup, was_answered: bool) {
        self.made.insert(lookup, was_answered);
    }

    /// Whether the lookup has been answered. If it has not been made, it is now wanted.
    fn has_read(&self, shelf: &Shelf, which: Which) -> bool {
        if self.new_namespaces.contains(&shelf.namespace) {
            return true;
        }
        let lookup = Lookup { shelf: shelf.clone(), which };
        let was_answered = self.made.get(&lookup).copied();
        was_answered.unwrap_or_else(|| {
            self.wanted.borrow_mut().insert(lookup);
            false
        })
    }

    /// Asks for all the objects of a shelf, and says whether the graph has them.
    pub(super) fn has_all(&self, shelf: &Shelf) -> bool {
        self.has_read(shelf, Which::All)
    }

    pub(super) fn ask_for_all(&self, shelf: &Shelf) {
        self.has_all(shelf);
    }

    pub(super) fn ask_for_one(&self, shelf: &Shelf, name: &str) {
        self.find(shelf, name);
    }

    /// Asks for the namespace's Deployments, StatefulSets and DaemonSets.
    pub(super) fn ask_for_workloads(&self, namespace: &str) {
        for kind in LASTING {
            self.ask_for_all(&Shelf::new(namespace, kind));
        }
    }

    /// The objects of a shelf that the graph has so far.
    pub(super) fn on(&self, shelf: &Shelf) -> impl Iterator<Item = &Node> + use<'_> {
        self.shelves.get(&shelf.key()).into_iter().flat_map(BTreeMap::values).map(|&index| &self.nodes[index])
    }

    /// Asks for all the objects of a shelf, and gives those that the graph has.
    pub(super) fn all_on(&self, shelf: &Shelf) -> impl Iterator<Item = &Node> + use<'_> {
        self.ask_for_all(shelf);
        self.on(shelf)
    }

    /// Those that the graph has so far.
    pub(super) fn workloads_in(&self, namespace: &str) -> impl Iterator<Item = &Node> + use<'_> {
        self.workloads_near(namespace, &Labels::new())
    }

    /// Those of them that the selector matches before or after the run, and maybe others too.
    pub(super) fn workloads_near(&self, namespace: &str, selector: &Labels) -> impl Iterator<Item = &Node> + use<'_> {
        self.workloads.candidates(namespace, selector).iter().map(|&index| &self.nodes[index])
    }

    /// The same for the live pods and those that take their place, by name.
    pub(super) fn pods_near(&self, namespace: &str, selector: &Labels) -> Vec<(&Node, &LivePod)> {
        let nodes = self.pods.candidates(namespace, selector).iter().map(|&index| &self.nodes[index]);
        let mut pods: Vec<_> = nodes.filter_map(|node| Some((node, node.will_be(Facts::live_pod)?))).collect();
        pods.sort_by_key(|(node, _)| &node.id.name);
        pods
    }

    /// The pod's workload, if the run changes that.
    pub(super) fn changing_owner(&self, pod: &LivePod) -> Option<&Node> {
        let id = pod.workload.as_ref()?;
        self.known(&Shelf::of(id), &id.name).filter(|owner| owner.changes)
    }

    /// The nodes that have a certain part, each with that part as it will be.
    pub(super) fn each<'a, T: 'a>(
        &'a self,
        part: fn(&Facts) -> Option<&T>,
    ) -> impl Iterator<Item = (&'a Node, &'a T)> + use<'a, T> {
        self.nodes.iter().filter_map(move |node| Some((node, node.will_be(part)?)))
    }

    /// The object, if the graph has it so far.
    pub(super) fn known(&self, shelf: &Shelf, name: &str) -> Option<&Node> {
        Some(&self.nodes[*self.shelves.get(&shelf.key())?.get(name)?])
    }

    pub(super) fn find(&self, shelf: &Shelf, name: &str) -> Presence<'_> {
        let is_listed = || self.made.get(&Lookup { shelf: shelf.clone(), which: Which::All }) == Some(&true);
        match self.known(shelf, name) {
            Some(node) => Presence::Found(node),
            None if !is_possible_name(name) || is_listed() => Presence::Missing,
            None if self.has_read(shelf, Which::One(name.into())) => Presence::Missing,
            None => Presence::Unknown,
        }
    }

    /// The names on a shelf. Of Secrets they are only the run's: even a list of their metadata would hold the values in
    /// each last-applied annotation.
    pub(super) fn names_on(&self, shelf: &Shelf) -> impl Iterator<Item = &str> + use<'_> {
        if shelf.kind != Kind::Secret.name() {
            self.has_read(shelf, Which::Names);
        }
        let listed = self.names.get(&shelf.key()).into_iter().flatten();
        self.on(shelf).map(|node| &node.id.name).chain(listed).map(String::as_str)
    }
}

/// Whether it is a Role or a ClusterRole that names pods, and lets them be changed.
fn lets_pods_be_labelled(change: &Change) -> bool {
    let allows = |rule: &Value| {
        let lets_write = strings(&rule["verbs"]).iter().any(|verb| matches!(*verb, "patch" | "update" | "*"));
        lets_write && strings(&rule["resources"]).contains(&"pods")
    };
    let is_role = change.id.is(Kind::Role) || change.id.is(Kind::ClusterRole);
    is_role && items(&change.manifest.unpack(), "/rules").iter().any(allows)
}
