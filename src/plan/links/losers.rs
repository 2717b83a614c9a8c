//! The workloads from whose pods the run takes a label or a port, which can break a Service that does not change.

use std::collections::BTreeSet;

use super::{backends, facts::Facts, graph::Graph, node::Node};
use crate::{
    model::{Kind, labels::selects},
    plan::label_index::LabelIndex,
};

pub struct Losers<'a> {
    pub all: Vec<&'a Node>,
    /// By the labels that their pods have now.
    index: LabelIndex,
}

impl<'a> Losers<'a> {
    pub fn of(graph: &'a Graph) -> Self {
        let is_task = |node: &Node| matches!(node.id.known_kind(), Kind::Job | Kind::CronJob);
        let workloads = graph.each(Facts::workload).map(|(node, _)| node);
        let all: Vec<_> = workloads.filter(|node| loses_surface(node) && !is_task(node)).collect();
        let mut index = LabelIndex::default();
        for (position, node) in all.iter().enumerate() {
            index.insert(position, node.namespace(), node.was(Facts::workload).map(|before| &before.surface.labels));
        }
        Self { all, index }
    }

    /// Whether the Service selects one of them now, by its template alone.
    pub fn include_pods_of(&self, service: &Node) -> bool {
        let Some(before) = service.was(Facts::service) else { return false };
        let near = self.index.candidates(service.namespace(), &before.selector).iter();
        let mut templates = near.filter_map(|&position| self.all[position].was(Facts::workload));
        templates.any(|template| selects(&before.selector, &template.surface.labels))
    }

    pub fn may_include_pods_of(&self, service: &Node) -> bool {
        self.sharing_a_label(service).next().is_some()
    }

    /// Those that the Service leads to now, or would once their pods had gained a label.
    pub fn possibly_behind(&self, service: &Node) -> Vec<&'a Node> {
        BTreeSet::from_iter(self.sharing_a_label(service)).into_iter().map(|position| self.all[position]).collect()
    }

    /// A position comes once for each label of the Service's present selector that it has.
    fn sharing_a_label(&self, service: &Node) -> impl Iterator<Item = usize> {
        let selector = service.was(Facts::service).into_iter().flat_map(|before| &before.selector);
        selector.flat_map(move |label| {
            let has_it = move |position: &usize| {
                let node = self.all[*position];
                node.was(Facts::workload).is_some_and(|template| backends::has_label(node, template, label))
            };
            self.index.candidates(service.namespace(), [label]).iter().copied().filter(has_it)
        })
    }
}

/// Whether the run takes a label or a port from the workload's pods.
fn loses_surface(node: &Node) -> bool {
    let (Some(before), Some(after)) = (node.was(Facts::workload), node.will_be(Facts::workload)) else { return false };
    let (before, after) = (&before.surface, &after.surface);
    before.labels.iter().any(|(key, value)| after.labels.get(key) != Some(value))
        || before.ports.iter().any(|port| !after.ports.contains(port))
}
