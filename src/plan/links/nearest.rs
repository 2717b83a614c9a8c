//! Finds what was probably meant, where a link leads nowhere.

use strsim::normalized_damerau_levenshtein as likeness;

use super::{facts::Facts, graph::Graph, lookup::Shelf, node::Node};
use crate::model::{Labels, labels};

/// Below this, a suggestion would be noise.
const LEAST_LIKENESS: f64 = 0.5;
/// Up to this many labels are shown whole.
const SHORT_SELECTOR: usize = 2;

/// One name with a prefix or a suffix counts as being like the other, however long that is.
pub fn name<'a>(wanted: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let score = |candidate: &str| {
        let is_part = [(wanted, candidate), (candidate, wanted)]
            .iter()
            .any(|(whole, part)| whole.starts_with(&format!("{part}-")) || whole.ends_with(&format!("-{part}")));
        likeness(&wanted.to_lowercase(), &candidate.to_lowercase()).max(if is_part { LEAST_LIKENESS } else { 0.0 })
    };
    best(candidates.map(|candidate| (score(candidate), candidate)))
}

/// `service/webb, which does not exist; the nearest is service/web`.
pub fn missing_object(graph: &Graph, shelf: &Shelf, wanted: &str) -> String {
    let nearest = name(wanted, graph.names_on(shelf)).map(|name| format!("; the nearest is {}", shelf.id(name)));
    format!("{}, which does not exist{}", shelf.id(wanted), nearest.unwrap_or_default())
}

/// The workload whose pods will come nearest to having these labels.
pub fn workload<'a>(graph: &'a Graph, namespace: &str, wanted: &Labels) -> Option<&'a Node> {
    let score = |node: &Node| {
        let own = &node.will_be(Facts::workload)?.surface.labels;
        let likenesses =
            wanted.iter().map(|label| counterpart(label, own).map_or(0.0, |(_, value)| likeness(label.1, value)));
        Some(likenesses.sum::<f64>() / wanted.len() as f64)
    };
    best(graph.workloads_in(namespace).filter_map(|node| Some((score(node)?, node))))
}

/// `app=wbe; deployment/web has app=web`. Of a long selector it gives the labels that the workload does not match.
pub fn mismatch(selector: &Labels, workload: Option<&Node>) -> String {
    let Some(workload) = workload else { return format!("{}; no pod has that", labels::show(selector)) };
    let own = labels_of(workload);
    let unmatched = labels::show(selector.iter().filter(|(key, value)| own.get(*key) != Some(value)));
    let shown = match selector.len() > SHORT_SELECTOR {
        true => format!("{unmatched}, among its {} labels", selector.len()),
        false => labels::show(selector),
    };
    format!("{shown}; {}", contrast(workload, selector))
}

fn labels_of(workload: &Node) -> Labels {
    workload.will_be(Facts::workload).map(|workload| workload.surface.labels.clone()).unwrap_or_default()
}

/// `deployment/web has app=web, and no label tier`.
pub fn contrast(workload: &Node, selector: &Labels) -> String {
    let (own, mut wanted) = (labels_of(workload), selector.clone());
    wanted.retain(|key, value| selector.len() <= SHORT_SELECTOR || own.get(key) != Some(value));
    let has = labels::show(wanted.iter().filter_map(|label| counterpart(label, &own)));
    let lacks: Vec<_> =
        wanted.iter().filter(|label| counterpart(*label, &own).is_none()).map(|(key, _)| &**key).collect();
    match (has.is_empty(), lacks.is_empty()) {
        (false, true) => format!("{} has {has}", workload.id),
        (false, false) => format!("{} has {has}, and no label {}", workload.id, lacks.join(" or ")),
        (true, _) => format!("{} has no label {}", workload.id, lacks.join(" or ")),
    }
}

/// The label with that key, else one with that value under a key that is spelt much the same.
pub fn counterpart<'a>((key, value): (&String, &String), own: &'a Labels) -> Option<(&'a String, &'a String)> {
    let is_misspelt = |(own_key, own_value): &(&String, &String)| {
        *own_value == value && strsim::damerau_levenshtein(own_key, key) <= 2
    };
    own.get_key_value(key).or_else(|| own.iter().find(is_misspelt))
}

fn best<T>(scored: impl Iterator<Item = (f64, T)>) -> Option<T> {
    let likely = scored.filter(|(score, _)| *score >= LEAST_LIKENESS);
    likely.min_by(|(a, _), (b, _)| b.total_cmp(a)).map(|(_, candidate)| candidate)
}
