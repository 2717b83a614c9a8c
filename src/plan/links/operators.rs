//! What the run's custom resources will create or steer, so that its absence is no fault.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::model::{
    Kind, Labels, ObjectId, has_pod_template,
    operators::{self, Creates},
    strings,
};

#[derive(Default)]
pub struct Operators {
    by_namespace: HashMap<String, Expected>,
    /// Of the custom resources that have no namespace.
    everywhere: Expected,
}

/// Names, by what the custom resources say of them.
#[derive(Default)]
struct Expected {
    configs: HashSet<String>,
    services: HashSet<String>,
    of_any_kind: HashSet<String>,
    /// Those of the resources that may create anything, and whose pods have no template that the graph could read.
    makers: HashSet<String>,
    /// The strings in the strategies of Argo Rollouts, which name their Services and routes.
    steered: HashSet<String>,
}

impl Operators {
    /// Takes a custom resource of the run.
    pub fn add(&mut self, id: &ObjectId, manifest: &Value) {
        let expected = match &id.namespace {
            Some(namespace) => self.by_namespace.entry(namespace.clone()).or_default(),
            None => &mut self.everywhere,
        };
        let texts = |value| strings(value).into_iter().map(String::from);
        if id.group() == "argoproj.io" && id.kind == "Rollout" {
            return expected.steered.extend(texts(&manifest["spec"]["strategy"]));
        }
        // Any string in a spec may name a creation. A pod template names only what it needs.
        let has_template = has_pod_template(manifest);
        let mentions = texts(if has_template { &Value::Null } else { &manifest["spec"] });
        match operators::creates(id) {
            Creates::Nothing => {}
            Creates::Configuration => expected.configs.extend(mentions.chain([id.name.clone()])),
            Creates::Anything if has_template => expected.services.extend([id.name.clone()]),
            Creates::Anything => {
                expected.of_any_kind.extend(mentions);
                expected.makers.insert(id.name.clone());
            }
        }
    }

    fn reaching(&self, namespace: &str) -> impl Iterator<Item = &Expected> {
        self.by_namespace.get(namespace).into_iter().chain([&self.everywhere])
    }

    pub fn may_own_workloads(&self, namespace: &str) -> bool {
        self.reaching(namespace).any(|expected| !expected.makers.is_empty() || !expected.services.is_empty())
    }

    /// Whether one is known, or likely, to create an object that does not exist yet.
    pub fn may_create(&self, namespace: &str, kind: Kind, name: &str) -> bool {
        self.reaching(namespace).any(|expected| {
            let is_of_its_kind = match kind {
                Kind::Secret | Kind::ConfigMap => expected.configs.contains(name),
                Kind::Service => expected.services.contains(name),
                _ => false,
            };
            is_of_its_kind || expected.of_any_kind.contains(name) || expected.is_named_after_maker(name)
        })
    }

    /// The same for pods with these labels.
    pub fn may_create_pods(&self, namespace: &str, selector: &Labels) -> bool {
        self.reaching(namespace).any(|expected| selector.values().any(|value| expected.is_named_after_maker(value)))
    }

    pub fn steer(&self, namespace: &str, name: &str) -> bool {
        self.reaching(namespace).any(|expected| expected.steered.contains(name))
    }
}

impl Expected {
    /// Operators name what they create after their resource: `db-rw`, `prometheus-main`.
    fn is_named_after_maker(&self, name: &str) -> bool {
        let words: Vec<_> = name.split('-').collect();
        let mut runs = (1..=words.len()).flat_map(|length| words.windows(length));
        !self.makers.is_empty() && runs.any(|run| self.makers.contains(&run.join("-")))
    }
}
