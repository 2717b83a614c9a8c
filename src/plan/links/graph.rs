//! The objects of the run and the live ones around them, and what has yet to be read.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use serde_json::Value;

use super::{
    hints,
    node::{Facts, Node},
    operators::Operator,
};
use crate::{
    model::{ApiKind, Kind, ObjectId, group_of, is_possible_name, text},
    plan::{Operation, Plan},
};

/// The kinds of workload that are looked for outside the run.
pub const LASTING: [(&str, &str); 3] =
    [("apps/v1", "Deployment"), ("apps/v1", "StatefulSet"), ("apps/v1", "DaemonSet")];

/// The objects of one kind in one namespace.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Shelf {
    pub namespace: String,
    pub api_version: String,
    pub kind: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Which {
    All,
    /// Only their names, to suggest one.
    Names,
    One(String),
}

/// Something to read from the cluster.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Lookup {
    pub shelf: Shelf,
    pub which: Which,
}

pub enum Presence<'a> {
    Found(&'a Node),
    Missing,
    /// It has not been read yet, or may not be. No rule concludes anything from that.
    Unknown,
}

/// The namespace, the API group and the kind.
type ShelfKey = (String, String, String);

#[derive(Default)]
pub struct Graph {
    nodes: Vec<Node>,
    /// Indexes of nodes, by name.
    shelves: HashMap<ShelfKey, BTreeMap<String, usize>>,
    /// Indexes of the nodes that have a pod template, by namespace.
    workloads: HashMap<String, Vec<usize>>,
    names: HashMap<ShelfKey, BTreeSet<String>>,
    pub(super) operators: Vec<Operator>,
    /// Whether a role of the run lets pods be patched, as an app needs to label its own.
    pub(super) lets_pods_be_labelled: bool,
    /// The namespaces that the run creates, in which there is nothing to read.
    new_namespaces: HashSet<String>,
    /// Whether each lookup that has been made was answered.
    made: HashMap<Lookup, bool>,
    wanted: RefCell<BTreeSet<Lookup>>,
}

impl Shelf {
    pub fn new(namespace: &str, (api_version, kind): (&str, &str)) -> Self {
        Self { namespace: namespace.into(), api_version: api_version.into(), kind: kind.into() }
    }

    /// For a kind of the core group.
    pub fn core(namespace: &str, kind: Kind) -> Self {
        Self::new(namespace, ("v1", kind.name()))
    }

    pub fn of(id: &ObjectId) -> Self {
        Self::new(id.namespace.as_deref().unwrap_or_default(), (&id.api_version, &id.kind))
    }

    pub fn id(&self, name: &str) -> ObjectId {
        let Self { namespace, api_version, kind } = self.clone();
        ObjectId { api_version, kind, namespace: Some(namespace), name: name.into() }
    }

    fn key(&self) -> ShelfKey {
        (self.namespace.clone(), group_of(&self.api_version).into(), self.kind.clone())
    }
}

impl Node {
    pub fn namespace(&self) -> &str {
        self.id.namespace.as_deref().unwrap_or_default()
    }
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
                graph.operators.push(Operator::read(&change.id, &change.manifest.unpack()));
            }
            graph.lets_pods_be_labelled |= hints::lets_pods_be_labelled(&change.id, || change.manifest.unpack());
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
        if node.after.workload().is_some() {
            self.workloads.entry(node.namespace().into()).or_default().push(index);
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
        } else if object["metadata"]["deletionTimestamp"].is_null() {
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
        self.workloads.get(namespace).into_iter().flatten().map(|&index| &self.nodes[index])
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
