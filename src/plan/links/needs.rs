//! The links from a pod template: ConfigMaps, Secrets and their keys, the service account, claims and pull secrets.

use std::collections::HashSet;

use super::{
    facts::{Facts, Keys, Workload},
    fault::Fault,
    graph::{Graph, Presence},
    lookup::Shelf,
    nearest,
    node::Node,
};
use crate::model::{Concern, Kind, Pods, uses::Use};

const CRON_JOB: (&str, &str) = ("batch/v1", "CronJob");
/// Kubernetes puts these in every namespace.
const ALWAYS_THERE: [(Kind, &str); 2] = [(Kind::ServiceAccount, "default"), (Kind::ConfigMap, "kube-root-ca.crt")];

pub fn faults(graph: &Graph) -> Vec<Fault<'_>> {
    let mut shrinking = HashSet::new();
    for (config, after) in graph.each(Facts::keys) {
        if config.was(Facts::keys).is_some_and(|before| before.keys().any(|key| !after.contains_key(key))) {
            shrinking.insert(config.namespace());
        }
    }
    for namespace in &shrinking {
        graph.ask_for_workloads(namespace);
        graph.ask_for_all(&Shelf::new(namespace, CRON_JOB));
    }

    let mut claim_prefixes = HashSet::new();
    for (node, workload) in graph.each(Facts::workload) {
        claim_prefixes.extend(workload.claim_prefixes.iter().map(|prefix| (node.namespace(), prefix.as_str())));
    }

    let mut faults = Vec::new();
    for (node, workload) in graph.each(Facts::workload) {
        // A Job that exists has started its pods, and cannot be given another template.
        let has_started = node.id.is(Kind::Job) && !node.changes;
        if !has_started && (node.changes || shrinking.contains(node.namespace())) {
            faults.extend(Needs { graph, node, workload, claim_prefixes: &claim_prefixes }.faults());
        }
    }
    faults
}

/// What a template does with an object, and that one's kind and name.
type Named<'a> = (&'static str, Kind, &'a String);

fn named_by(workload: &Workload) -> impl Iterator<Item = Named<'_>> {
    let account = workload.account.iter().map(|name| ("runs as", Kind::ServiceAccount, name));
    let claims = workload.claims.iter().map(|name| ("mounts", Kind::PersistentVolumeClaim, name));
    account.chain(claims).chain(workload.pull_secrets.iter().map(|name| ("pulls with", Kind::Secret, name)))
}

struct Needs<'a, 'b> {
    graph: &'a Graph,
    node: &'a Node,
    workload: &'a Workload,
    /// Those of all StatefulSets, each with its namespace.
    claim_prefixes: &'b HashSet<(&'a str, &'a str)>,
}

impl<'a> Needs<'a, '_> {
    fn faults(&self) -> Vec<Fault<'a>> {
        let required = self.workload.uses.iter().filter(|used| !used.is_optional);
        let mut faults: Vec<_> = required.filter_map(|used| self.check_use(used)).collect();
        for (verb, kind, name) in named_by(self.workload).filter(|named| self.is_new(named)) {
            if !self.is_made_by_stateful_set(kind, name) {
                faults.extend(self.check_object(verb, kind, name));
            }
        }
        faults
    }

    fn is_new(&self, named: &Named) -> bool {
        self.node.was(Facts::workload).is_none_or(|before| named_by(before).all(|old| old != *named))
    }

    fn check_use(&self, used: &Use) -> Option<Fault<'a>> {
        let shelf = Shelf::core(self.node.namespace(), used.kind);
        let in_run = self.graph.known(&shelf, &used.name).filter(|config| config.position.is_some());
        if let Some(fault) = in_run.and_then(|config| self.check_removal(config, used)) {
            return Some(fault);
        }
        // A Secret may arrive late, or be filled in by the app. If it does not, the pods show that to the verdict.
        let is_empty = |config: &Node| config.will_be(Facts::keys).is_none_or(Keys::is_empty);
        let may_arrive = used.kind == Kind::Secret && self.workload.pods != Pods::Later && in_run.is_none_or(is_empty);
        let is_new = self.node.was(Facts::workload).is_none_or(|before| !before.uses.contains(used));
        if may_arrive || !is_new {
            return None;
        }
        match self.graph.find(&shelf, &used.name) {
            Presence::Found(config) => self.check_key(config, used.key.as_ref()?),
            _ => self.check_object("needs", used.kind, &used.name),
        }
    }

    /// The fault, if the run takes away a key that the workload needs.
    fn check_removal(&self, config: &'a Node, used: &Use) -> Option<Fault<'a>> {
        let key = used.key.as_ref()?;
        let (before, after) = (config.was(Facts::keys)?, config.will_be(Facts::keys)?);
        if !before.contains_key(key) || after.contains_key(key) {
            return None;
        }
        let added = after.keys().filter(|key| !before.contains_key(*key));
        let message =
            format!("needs the key {key} of {}, which this run removes{}", config.id, nearest_key(key, added));
        // Its operator may be about to change it, or keep it only as an old revision.
        let may_follow = self.node.after.is_managed && self.graph.operators.may_own_workloads(self.node.namespace());
        let concern = match (self.workload.is_idle, may_follow) {
            (true, true) => return None,
            (false, false) => Concern::BrokenLink,
            _ => Concern::DanglingLink,
        };
        Some(Fault::new(concern, self.node, message, "keep the key until nothing needs it").to([config]))
    }

    fn check_key(&self, config: &'a Node, key: &str) -> Option<Fault<'a>> {
        let keys = config.will_be(Facts::keys)?;
        if keys.contains_key(key)
            || self.graph.operators.may_create(config.namespace(), config.id.known_kind(), &config.id.name)
        {
            return None;
        }
        let message =
            format!("needs the key {key} of {}, which has no such key{}", config.id, nearest_key(key, keys.keys()));
        Some(Fault::new(Concern::DanglingLink, self.node, message, "add the key, or correct its name").to([config]))
    }

    fn check_object(&self, verb: &str, kind: Kind, name: &str) -> Option<Fault<'a>> {
        let namespace = self.node.namespace();
        if ALWAYS_THERE.contains(&(kind, name)) || self.graph.operators.may_create(namespace, kind, name) {
            return None;
        }
        let shelf = Shelf::core(namespace, kind);
        let Presence::Missing = self.graph.find(&shelf, name) else { return None };
        let message = format!("{verb} {}", nearest::missing_object(self.graph, &shelf, name));
        Some(Fault::new(Concern::DanglingLink, self.node, message, "create it, or correct the name"))
    }

    fn is_made_by_stateful_set(&self, kind: Kind, name: &str) -> bool {
        let mut starts = name.match_indices('-').map(|(dash, _)| (self.node.namespace(), &name[..=dash]));
        kind == Kind::PersistentVolumeClaim && starts.any(|start| self.claim_prefixes.contains(&start))
    }
}

fn nearest_key<'a>(key: &str, candidates: impl Iterator<Item = &'a String>) -> String {
    nearest::name(key, candidates.map(String::as_str)).map(|key| format!("; the nearest is {key}")).unwrap_or_default()
}
