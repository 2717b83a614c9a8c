//! What the run's custom resources will create or steer, so that its absence is no fault.

use std::collections::HashSet;

use serde_json::Value;

use super::{canaries, graph::Graph, node::Node};
use crate::model::{
    Kind, Labels, ObjectId, has_pod_template,
    operators::{self, Creates},
    strings,
};

/// Argo Rollouts marks the Services that it steers.
const STEERED_BY_ROLLOUT: &str = "argo-rollouts.argoproj.io/managed-by-rollouts";

/// A custom resource of the run.
pub struct Operator {
    id: ObjectId,
    creates: Creates,
    /// Whether its pods are those of its own template, which the graph has.
    has_template: bool,
    /// The strings in its spec, which may be names.
    mentions: HashSet<String>,
    /// For an Argo Rollout, the strings in its strategy, which name its Services and routes.
    steers: HashSet<String>,
}

impl Operator {
    pub fn read(id: &ObjectId, manifest: &Value) -> Self {
        let creates = operators::creates(id);
        let set_of = |value: &Value| strings(value).into_iter().map(String::from).collect();
        let is_rollout = id.group() == "argoproj.io" && id.kind == "Rollout";
        let has_template = has_pod_template(manifest);
        // A pod template names what it needs, not what it creates.
        let may_name_a_creation = creates != Creates::Nothing && !has_template;
        Self {
            id: id.clone(),
            creates: if is_rollout { Creates::Nothing } else { creates },
            has_template,
            mentions: if may_name_a_creation { set_of(&manifest["spec"]) } else { HashSet::new() },
            steers: if is_rollout { set_of(&manifest["spec"]["strategy"]) } else { HashSet::new() },
        }
    }

    /// Operators name what they create after their resource: `db-rw`, `prometheus-main`.
    fn is_namesake_of(&self, name: &str) -> bool {
        format!("-{name}-").contains(&format!("-{}-", self.id.name))
    }

    fn may_create(&self, kind: Kind, name: &str) -> bool {
        let is_named = self.mentions.contains(name);
        match self.creates {
            Creates::Nothing => false,
            Creates::Configuration => {
                matches!(kind, Kind::Secret | Kind::ConfigMap) && (is_named || self.id.name == name)
            }
            Creates::Anything if self.has_template => kind == Kind::Service && self.id.name == name,
            Creates::Anything => is_named || self.is_namesake_of(name),
        }
    }
}

impl Graph {
    fn operators_in<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = &'a Operator> {
        self.operators.iter().filter(move |operator| operator.id.namespace.as_ref().is_none_or(|own| own == namespace))
    }

    /// Whether the run has a custom resource there that may own workloads.
    pub(super) fn has_operators(&self, namespace: &str) -> bool {
        self.operators_in(namespace).any(|operator| operator.creates == Creates::Anything)
    }

    /// Whether something in the run is known, or likely, to create an object that does not exist yet.
    pub(super) fn expects(&self, namespace: &str, kind: Kind, name: &str) -> bool {
        self.operators_in(namespace).any(|operator| operator.may_create(kind, name))
    }

    /// The same for pods with these labels.
    pub(super) fn expects_pods(&self, namespace: &str, selector: &Labels) -> bool {
        let mut makers = self.operators_in(namespace).filter(|operator| operator.creates == Creates::Anything);
        makers.any(|maker| !maker.has_template && selector.values().any(|value| maker.is_namesake_of(value)))
    }

    /// Whether a Service or a route is left to a controller, which changes it as a rollout goes on.
    pub(super) fn is_steered(&self, node: &Node) -> bool {
        let (namespace, name) = (node.namespace(), &node.id.name);
        node.after.is_managed
            || node.after.annotation(STEERED_BY_ROLLOUT).is_some()
            || self.operators_in(namespace).any(|operator| operator.steers.contains(name))
            || canaries::steers(self, namespace, name)
    }
}
