//! Puts changes in an order that works: steps by phase and wave, and within each step stages by kind.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{
    change::Change,
    early::{self, EarlyApply},
};
use crate::model::{Kind, Stage, timing::Phase};

/// Applies some changes, and then waits until they are ready.
#[derive(Clone, Debug)]
pub struct Step {
    pub phase: Phase,
    pub wave: i64,
    /// What its hooks need of later steps.
    pub early: Vec<EarlyApply>,
    /// Positions in the plan. The changes of one stage are applied at once, when the stage before is finished.
    pub stages: Vec<Vec<usize>>,
    pub waits: bool,
}

/// Orders the steps. The number is a hook's place among those of its wave that run one at a time.
type Rank = (Phase, i64, usize);

impl Step {
    /// In the order of the manifests.
    pub fn positions(&self) -> Vec<usize> {
        let mut positions = self.stages.concat();
        positions.sort_unstable();
        positions
    }

    pub fn hooks<'a>(&self, changes: &'a [Change]) -> Vec<&'a Change> {
        self.positions().into_iter().map(|position| &changes[position]).filter(|change| change.slot.is_hook).collect()
    }

    /// The namespaces that must come before what is applied early and a run record in this namespace, and the stages of the rest.
    pub fn split_off_namespaces(&self, changes: &[Change], of_record: Option<&str>) -> (Vec<usize>, Vec<Vec<usize>>) {
        let is_namespace = |position: &usize| changes[*position].id.is(Kind::Namespace);
        let namespaces: Vec<_> = self.positions().into_iter().filter(is_namespace).collect();
        let houses_record = namespaces.iter().any(|&position| Some(&*changes[position].id.name) == of_record);
        if !houses_record && self.early.is_empty() {
            return (Vec::new(), self.stages.clone());
        }
        let rest = |stage: &Vec<usize>| stage.iter().copied().filter(|position| !is_namespace(position)).collect();
        (namespaces, self.stages.iter().map(rest).collect())
    }

    /// Such as `before, wave -1`.
    pub fn title(&self) -> String {
        if self.wave == 0 { self.phase.to_string() } else { format!("{}, wave {}", self.phase, self.wave) }
    }
}

/// Also tells each change which step it is in. `waits` is for the last step, since the next one needs each of the others.
pub fn steps(changes: &mut [Change], waits: bool) -> Vec<Step> {
    let mut ranks = ranks(changes);
    move_foundations_up(changes, &mut ranks);
    let mut by_rank: BTreeMap<Rank, BTreeMap<Stage, Vec<usize>>> = BTreeMap::new();
    for (position, stage) in stages(changes, &ranks) {
        by_rank.entry(ranks[position]).or_default().entry(stage).or_default().push(position);
    }

    let mut steps = Vec::new();
    for ((phase, wave, _), stages) in by_rank {
        stages.values().flatten().for_each(|&position| changes[position].step = steps.len());
        steps.push(Step { phase, wave, early: Vec::new(), stages: stages.into_values().collect(), waits: true });
    }
    if let Some(last) = steps.last_mut() {
        last.waits = waits;
    }
    for early in early::find(changes) {
        steps[changes[early.hook].step].early.push(early);
    }
    steps
}

/// Each position with its stage, in the order in which a stage takes them.
///
/// Kubernetes rewrites a Service's endpoints for each new run id, which slows all that is applied after it. So where
/// no workload changes, the unchanged Services go last. Elsewhere they do not: they have had no dry run, and one that
/// the server refuses must stop the deploy before a rollout begins.
fn stages(changes: &[Change], ranks: &[Rank]) -> Vec<(usize, Stage)> {
    let usual = changes.iter().map(|change| change.id.known_kind().facts().stage).enumerate();
    let changes_a_workload =
        |&(position, stage): &(usize, Stage)| stage == Stage::Workloads && changes[position].may_change();
    let with_rollouts: HashSet<_> =
        usual.clone().filter(changes_a_workload).map(|(position, _)| ranks[position]).collect();
    let goes_last = |&(position, _): &(usize, Stage)| {
        let change = &changes[position];
        change.id.is(Kind::Service) && !change.may_change() && !with_rollouts.contains(&ranks[position])
    };
    let (last, mut staged): (Vec<_>, Vec<_>) = usual.partition(goes_last);
    staged.extend(last.into_iter().map(|(position, _)| (position, Stage::Workloads)));
    staged
}

/// Helm runs the hooks of one weight by name. The other objects of that weight go with the first.
fn ranks(changes: &[Change]) -> Vec<Rank> {
    let mut ranks: Vec<Rank> = changes.iter().map(|change| (change.slot.phase, change.slot.wave, 0)).collect();
    let mut queue: Vec<_> = (0..changes.len()).filter(|&position| changes[position].slot.runs_alone).collect();
    queue.sort_by_key(|&position| &changes[position].id.name);
    let mut next_places = HashMap::new();
    for position in queue {
        let (phase, wave, place) = &mut ranks[position];
        let next = next_places.entry((*phase, *wave)).or_insert(0);
        *place = *next;
        *next += 1;
    }
    ranks
}

/// No object can be applied before its namespace or the definition of its kind exists.
fn move_foundations_up(changes: &[Change], ranks: &mut [Rank]) {
    let namespaces = changes.iter().enumerate().filter(|(_, change)| change.id.is(Kind::Namespace));
    let namespaces: HashMap<_, _> = namespaces.map(|(position, change)| (&change.id.name, position)).collect();
    for (position, change) in changes.iter().enumerate() {
        let namespace = change.id.namespace.as_ref().and_then(|name| namespaces.get(name).copied());
        for foundation in namespace.into_iter().chain(change.definition) {
            if changes[foundation].before.is_none() {
                ranks[foundation] = ranks[foundation].min(ranks[position]);
            }
        }
    }
}
