//! Finds the running workloads whose configuration the run changes, and says what becomes of each.
//!
//! A restart is owed from the moment that the configuration is applied, so the same write notes it there, with the
//! fingerprint of the workload's pod template. Any change to that template pays the debt. A run that was stopped in
//! between therefore finds it again, and no hash of a value is stored.

use std::collections::{BTreeSet, HashMap};

use super::{
    canaries,
    facts::{Facts, Keys, Workload},
    fault::Fault,
    graph::Graph,
    node::Node,
    reloader,
};
use crate::model::{Concern, Kind, OWED_RESTARTS, ObjectId, Pods, annotations, uses::Delivery};

/// What gets new configuration to a workload's pods.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Response {
    /// The run changes its pod template anyway.
    NewTemplate,
    /// The run restarts it.
    Restart,
    Reloader,
    /// Flagger starts an analysis.
    Analysis,
    Nothing,
}

/// A workload, and one ConfigMap or Secret whose change matters to it.
pub struct Reader {
    pub workload: ObjectId,
    pub config: ObjectId,
    pub delivery: Delivery,
    pub response: Response,
}

/// The same as a `Reader`, with the nodes at both ends.
pub struct Impact<'a> {
    pub workload: &'a Node,
    pub config: &'a Node,
    /// Of the pod template that runs with the old configuration.
    pub fingerprint: &'a str,
    pub delivery: Delivery,
    pub response: Response,
}

/// `restarts` is `--restart-on-config-change`.
pub fn find(graph: &Graph, restarts: bool) -> Vec<Impact<'_>> {
    let (workloads, mut impacts) = (Workloads::of(graph), Vec::new());
    for (config, after) in graph.each(Facts::keys).filter(|(config, _)| config.position.is_some()) {
        let edit = ConfigEdit::new(config, after);
        if edit.may_matter_outside() {
            graph.ask_for_workloads(config.namespace());
        } else if edit.changed.is_empty() {
            continue;
        }
        impacts.extend(workloads.touched_by(&edit).filter_map(|node| edit.impact_on(graph, node, restarts)));
    }
    impacts
}

/// The workloads that exist. The maps have their positions in `all`, and each key begins with a namespace.
#[derive(Default)]
struct Workloads<'a> {
    all: Vec<&'a Node>,
    by_config: HashMap<(&'a str, Kind, &'a str), Vec<usize>>,
    by_debt: HashMap<(&'a str, String), usize>,
}

impl<'a> Workloads<'a> {
    fn of(graph: &'a Graph) -> Self {
        let mut found = Self::default();
        for (node, after) in graph.each(Facts::workload) {
            let Some(before) = node.was(Facts::workload) else { continue };
            let (position, namespace) = (found.all.len(), node.namespace());
            found.all.push(node);
            found.by_debt.insert((namespace, debt_of(&node.id, &before.fingerprint)), position);
            for used in &after.uses {
                found.by_config.entry((namespace, used.kind, &used.name)).or_default().push(position);
            }
        }
        found
    }

    /// Those that read the configuration, or that it owes a restart.
    fn touched_by(&self, edit: &ConfigEdit<'a>) -> impl Iterator<Item = &'a Node> {
        let (id, namespace) = (&edit.config.id, edit.config.namespace());
        let reading = self.by_config.get(&(namespace, id.known_kind(), &id.name)).into_iter().flatten();
        let owed = edit.owed.iter().filter_map(|debt| self.by_debt.get(&(namespace, debt.to_string())));
        BTreeSet::from_iter(reading.chain(owed).copied()).into_iter().map(|position| self.all[position])
    }
}

struct ConfigEdit<'a> {
    config: &'a Node,
    before: Option<&'a Keys>,
    after: &'a Keys,
    changed: BTreeSet<&'a String>,
    /// The restarts that an earlier run noted.
    owed: BTreeSet<&'a str>,
}

impl<'a> ConfigEdit<'a> {
    fn new(config: &'a Node, after: &'a Keys) -> Self {
        let before = config.was(Facts::keys);
        let all = before.into_iter().chain([after]).flat_map(Keys::keys);
        let changed = all.filter(|key| before.and_then(|before| before.get(*key)) != after.get(*key)).collect();
        let owed = config.before.as_ref().and_then(|before| before.annotation(OWED_RESTARTS)).unwrap_or_default();
        Self { config, before, after, changed, owed: owed.split_terminator(',').collect() }
    }

    /// A new ConfigMap is not worth the search: pods can run without one only if it is optional.
    fn may_matter_outside(&self) -> bool {
        self.before.is_some() && !self.changed.is_empty() || !self.owed.is_empty()
    }

    fn impact_on(&self, graph: &Graph, node: &'a Node, restarts: bool) -> Option<Impact<'a>> {
        let (before, after) = (node.was(Facts::workload)?, node.will_be(Facts::workload)?);
        let wants_restart = wants_restart(node, after, restarts);
        let is_owed = || self.owed.contains(debt_of(&node.id, &before.fingerprint).as_str());
        let delivery = self.delivery_to(after).or_else(|| is_owed().then_some(Delivery::AtStart))?;
        let keeps_running = matches!(after.pods, Pods::Rolled | Pods::Kept) || node.id.is(Kind::Pod);
        let response = if !keeps_running {
            return None;
        } else if canaries::tracks(graph, node, &self.config.id) {
            Response::Analysis
        } else if before.is_idle || after.is_idle {
            return None;
        } else if wants_restart {
            Response::Restart
        } else if before.fingerprint != after.fingerprint && after.pods == Pods::Rolled {
            Response::NewTemplate
        } else if after.pods == Pods::Rolled && reloader::watches(node, after, self.config) {
            Response::Reloader
        } else {
            Response::Nothing
        };
        Some(Impact { workload: node, config: self.config, fingerprint: &before.fingerprint, delivery, response })
    }

    /// How the workload gets the values that change. Nothing if it reads none. What no pod can start without
    /// is not stale when it comes, and is a broken link when it goes.
    fn delivery_to(&self, workload: &Workload) -> Option<Delivery> {
        let id = &self.config.id;
        let uses = workload.uses.iter().filter(|used| used.name == id.name && id.is(used.kind));
        let affected = uses.filter(|used| {
            let is_in_both =
                |key| self.before.is_some_and(|before| before.contains_key(key)) && self.after.contains_key(key);
            match &used.key {
                Some(key) => self.changed.contains(key) && (used.is_optional || is_in_both(key)),
                None => !self.changed.is_empty() && (used.is_optional || self.before.is_some()),
            }
        });
        affected.map(|used| used.delivery).filter(|delivery| *delivery != Delivery::Never).max()
    }
}

/// The workload's annotation wins over the flag. An operator would undo a restart of what it owns.
fn wants_restart(node: &Node, workload: &Workload, by_flag: bool) -> bool {
    let is_asked_for = node.after.annotation(annotations::RESTART).map_or(by_flag, |value| value == "true");
    is_asked_for && workload.pods == Pods::Rolled && !node.after.is_managed
}

/// One entry of the `OWED_RESTARTS` annotation.
pub fn debt_of(workload: &ObjectId, fingerprint: &str) -> String {
    format!("{workload}={fingerprint}")
}

impl<'a> Impact<'a> {
    pub fn to_reader(&self) -> Reader {
        let (workload, config) = (self.workload.id.clone(), self.config.id.clone());
        Reader { workload, config, delivery: self.delivery, response: self.response }
    }

    /// What an operator owns is left to it, since many restart their pods when the configuration changes.
    pub fn fault(&self) -> Option<Fault<'a>> {
        let is_stale = self.response == Response::Nothing && self.delivery == Delivery::AtStart;
        if !is_stale || self.workload.after.is_managed {
            return None;
        }
        let next_step = match self.workload.will_be(Facts::workload)?.pods {
            _ if self.workload.after.annotation(annotations::RESTART) == Some("false") => return None,
            Pods::Rolled => {
                "pass --restart-on-config-change to restart it and gate that, or use kubectl rollout restart once this is applied"
            }
            _ => "replace its pods yourself",
        };
        let message = format!(
            "reads {} only at start, so its pods keep the old values, and the new ones are untested",
            self.config.id
        );
        Some(Fault::new(Concern::StaleConfig, self.workload, message, next_step).to([self.config]))
    }
}
