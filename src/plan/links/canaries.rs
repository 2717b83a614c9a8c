//! Flagger's Canaries: which objects they steer, and which of their analyses a run has to await.

use serde_json::Value;

use super::{
    graph::{Graph, Shelf},
    node::{Facts, Node},
    readers::Reader,
    survey::{Duty, FollowUp},
};
use crate::model::{Analysis, ObjectId, annotations, text};

const CANARY: (&str, &str) = ("flagger.app/v1beta1", "Canary");

pub struct Canary {
    /// The kind and the name.
    target: (String, String),
    /// The names of its Services and routes.
    steers: Vec<String>,
    /// Absent until Flagger has set the Canary up.
    last: Option<Analysis>,
    /// The configuration whose changes start an analysis, as in `configmap/settings`.
    tracks: Vec<String>,
}

impl Canary {
    pub fn is_one(id: &ObjectId) -> bool {
        id.group() == "flagger.app" && id.kind == CANARY.1
    }

    pub fn read(canary: &Value) -> Self {
        let target = text(canary, "/spec/targetRef/name");
        let service = canary["spec"]["service"]["name"].as_str().unwrap_or(target);
        let mut steers = ["", "-primary", "-canary"].map(|suffix| format!("{service}{suffix}")).to_vec();
        steers.extend(canary["spec"]["ingressRef"]["name"].as_str().map(Into::into));
        let tracked = canary["status"]["trackedConfigs"].as_object().into_iter().flatten();
        let is_set_up = !matches!(text(canary, "/status/phase"), "" | "Initializing");
        let template = text(canary, "/status/lastAppliedSpec").into();
        Self {
            target: (text(canary, "/spec/targetRef/kind").into(), target.into()),
            steers,
            last: is_set_up.then(|| Analysis {
                template,
                has_new_config: false,
                was_running: !Analysis::is_over(canary),
            }),
            tracks: tracked.map(|(name, _)| name.clone()).collect(),
        }
    }
}

fn in_namespace<'a>(graph: &'a Graph, namespace: &str) -> impl Iterator<Item = (&'a Node, &'a Canary)> + use<'a> {
    graph.all_on(&Shelf::new(namespace, CANARY)).filter_map(|node| Some((node, node.will_be(Facts::canary)?)))
}

/// Whether a Canary creates or changes the Service or route of that name.
pub fn steers(graph: &Graph, namespace: &str, name: &str) -> bool {
    in_namespace(graph, namespace).any(|(_, canary)| canary.steers.iter().any(|own| own == name))
}

/// The Canary that targets the workload, with its present state.
fn of_workload<'a>(graph: &'a Graph, workload: &Node) -> Option<(&'a Node, &'a Canary)> {
    let target = (workload.id.kind.clone(), workload.id.name.clone());
    let (node, _) = in_namespace(graph, workload.namespace()).find(|(_, canary)| canary.target == target)?;
    Some((node, node.was(Facts::canary)?))
}

/// Whether Flagger rolls the workload out anew when this configuration changes.
pub fn tracks(graph: &Graph, workload: &Node, config: &ObjectId) -> bool {
    of_workload(graph, workload).is_some_and(|(_, canary)| canary.tracks.contains(&config.to_string()))
}

pub fn follow_ups(graph: &Graph, readers: &[Reader]) -> Vec<FollowUp> {
    let mut follow_ups = Vec::new();
    for (node, _) in graph.each(Facts::workload) {
        let has_new_config = readers.iter().any(|reader| reader.workload == node.id && reader.is_analysed());
        if !node.rolls_out() && !has_new_config {
            continue;
        }
        let Some((canary, state)) = of_workload(graph, node) else { continue };
        let is_skipped = canary.after.annotation(annotations::SKIP) == Some("true");
        if let Some(last) = state.last.clone().filter(|_| !is_skipped) {
            let last = Analysis { has_new_config, ..last };
            follow_ups.push(FollowUp::new(canary, Duty::AwaitAnalysis { target: node.id.clone(), last }));
        }
    }
    follow_ups
}
