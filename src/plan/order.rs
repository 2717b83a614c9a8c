//! Puts changes in an order that works.

use std::collections::BTreeMap;

use super::change::Change;
use crate::model::{Kind, Stage};

/// Applies some changes, and then waits until they are ready.
#[derive(Clone, Debug)]
pub struct Step {
    /// Positions in the plan. The changes of one stage are applied at once, when the stage before is finished.
    pub stages: Vec<Vec<usize>>,
    pub waits: bool,
}

impl Step {
    /// In the order of the manifests.
    pub fn positions(&self) -> Vec<usize> {
        let mut positions = self.stages.concat();
        positions.sort_unstable();
        positions
    }

    /// The changes that must come before a run record can be written in this namespace, and the stages of the rest.
    pub fn split_for_record(&self, changes: &[Change], namespace: Option<&str>) -> (Vec<usize>, Vec<Vec<usize>>) {
        let is_namespace = |position: &usize| changes[*position].id.is(Kind::Namespace);
        let namespaces: Vec<_> = self.positions().into_iter().filter(is_namespace).collect();
        if !namespaces.iter().any(|&position| Some(&*changes[position].id.name) == namespace) {
            return (Vec::new(), self.stages.clone());
        }
        let rest = |stage: &Vec<usize>| stage.iter().copied().filter(|position| !is_namespace(position)).collect();
        (namespaces, self.stages.iter().map(rest).collect())
    }
}

pub fn steps(changes: &[Change], waits: bool) -> Vec<Step> {
    let mut stages: BTreeMap<Stage, Vec<usize>> = BTreeMap::new();
    for (position, change) in changes.iter().enumerate() {
        stages.entry(change.id.known_kind().facts().stage).or_default().push(position);
    }
    vec![Step { stages: stages.into_values().collect(), waits }]
}
