//! Says what a plan does to pods.

use std::collections::HashSet;

use serde::Serialize;
use serde_json::Value;

use crate::{
    model::{
        Kind, ObjectId, Pods, has_pod_template,
        pod::{held_back, is_suspended, partition_of},
        timing::DeletePolicy,
        uses::Delivery,
    },
    plan::{
        change::{Change, Operation},
        draft::Plan,
        forecast,
        links::{Reader, Response},
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Consequence {
    /// The old object is deleted first.
    Replaced,
    Runs,
    Starts,
    Restarts,
    Scales,
    KeepsOldPods,
    KeepsOldConfig,
    GetsNewFiles,
    DoesNotRun,
    /// Its delete policy removes it at the end of the run.
    CleanedUp,
}

#[derive(Debug, Serialize)]
pub struct Effect {
    #[serde(rename = "effect")]
    pub consequence: Consequence,
    pub object: ObjectId,
    /// Without a subject, so that it can head a list of objects: `Restarts`.
    pub message: String,
}

pub fn of(plan: &Plan) -> Vec<Effect> {
    let mut effects = Vec::new();
    for change in plan.changes.iter().filter(|change| !change.is_invalid) {
        let effect = |(consequence, message)| Effect { consequence, object: change.lasting_id(), message };
        effects.extend(of_change(change).into_iter().chain(cleaned_up(change)).map(effect));
    }
    let restarts = effects.iter().filter(|effect| effect.consequence == Consequence::Restarts);
    let restarting: HashSet<_> = restarts.map(|effect| effect.object.clone()).collect();
    effects.extend(plan.readers.iter().filter(|reader| !restarting.contains(&reader.workload)).map(of_reader));
    effects.sort_by_key(|effect| effect.consequence);
    effects
}

fn of_reader(Reader { workload, config, delivery, response }: &Reader) -> Effect {
    let unless = if *response == Response::Reloader { ", unless Reloader restarts it" } else { "" };
    let (consequence, message) = match (response, delivery) {
        (Response::Restart, _) => (Consequence::Restarts, format!("Restarts, since {config} changes")),
        (Response::Analysis, _) => (Consequence::Restarts, format!("Gets a Flagger analysis, since {config} changes")),
        (_, Delivery::AtStart) => {
            (Consequence::KeepsOldConfig, format!("Keeps the old {config}, which it reads only at start{unless}"))
        }
        (_, Delivery::Continuous | Delivery::Never) => {
            (Consequence::GetsNewFiles, format!("Gets the new files of {config} without a restart{unless}"))
        }
    };
    Effect { consequence, object: workload.clone(), message }
}

type Said = (Consequence, String);

fn of_change(change: &Change) -> Vec<Said> {
    let facts = change.id.known_kind().facts();
    if facts.pods == Pods::None && !change.id.is_custom() {
        return replaced_after_deletion(change).into_iter().collect();
    }
    let before =
        change.before.as_ref().filter(|_| change.operation != Operation::Create).map(|before| before.object.unpack());
    let after = forecast::expected(change);
    let workload = Transition { change, before, after };
    let mut said = Vec::from_iter(replaced_after_deletion(change));
    match facts.pods {
        Pods::Once if change.id.is(Kind::Job) || change.slot.is_hook => said.push(workload.as_job()),
        Pods::Once | Pods::Rolled | Pods::Kept => said.extend(workload.as_lasting(facts.pods)),
        // An Argo Rollout or a Knative Service, say.
        Pods::None if has_pod_template(&workload.after) => said.extend(workload.as_lasting(Pods::Rolled)),
        Pods::None | Pods::Later => {}
    }
    said
}

fn cleaned_up(change: &Change) -> Option<Said> {
    let DeletePolicy { on_success, on_failure } = change.clean_up.delete;
    let when = match (on_success, on_failure) {
        (true, true) => "",
        (true, false) => ", unless a hook fails",
        (false, true) => ", if a hook fails",
        (false, false) => return None,
    };
    Some((Consequence::CleanedUp, format!("Is deleted at the end{when}")))
}

fn replaced_after_deletion(change: &Change) -> Option<Said> {
    let is_terminating = change.before.as_ref().is_some_and(|before| before.terminating);
    is_terminating.then(|| (Consequence::Replaced, "Is being deleted, and is created anew once it has gone".into()))
}

/// An object that has pods, before and after its change.
struct Transition<'a> {
    change: &'a Change,
    before: Option<Value>,
    after: Value,
}

impl Transition<'_> {
    fn as_job(&self) -> Said {
        let (consequence, message) = match &self.before {
            _ if self.change.operation == Operation::Replace => (Consequence::Replaced, "Is deleted, and runs anew"),
            _ if is_suspended(&self.after) => (Consequence::DoesNotRun, "Does not run, since it is suspended"),
            Some(before) if !is_suspended(before) => (Consequence::DoesNotRun, "Does not run again, since it exists"),
            _ => (Consequence::Runs, "Runs"),
        };
        (consequence, message.into())
    }

    fn as_lasting(&self, pods: Pods) -> Vec<Said> {
        let replicas = |object: &Value| object["spec"]["replicas"].as_i64();
        let Some(before) = &self.before else {
            return Vec::from_iter((replicas(&self.after) != Some(0)).then(|| (Consequence::Starts, "Starts".into())));
        };
        let mut said = Vec::new();
        if let (Some(from), Some(to)) = (replicas(before), replicas(&self.after))
            && from != to
        {
            said.push((Consequence::Scales, format!("Scales from {from} to {to}")));
        }
        let has_pods_throughout = replicas(before) != Some(0) && replicas(&self.after) != Some(0);
        if has_pods_throughout {
            said.extend(self.update_of_pods(before, pods));
        }
        said
    }

    /// What becomes of the running pods, if they are no longer as the object describes them.
    fn update_of_pods(&self, before: &Value, pods: Pods) -> Option<Said> {
        let spec = &self.after["spec"];
        if pods == Pods::Once {
            // Only the images of a bare Pod can change.
            let differs = ["containers", "initContainers"].iter().any(|list| before["spec"][list] != spec[list]);
            return differs.then(|| (Consequence::Restarts, "Restarts".into()));
        }
        let template = self.change.id.known_kind().likely_template();
        let has_new_template = before.pointer(template) != self.after.pointer(template);
        let partition = partition_of(&self.after);
        let lets_more_update = held_back(&self.after) < held_back(before) && has_outdated_pods(before);
        if !has_new_template && !lets_more_update {
            return None;
        }
        let keeps = |why: &str| (Consequence::KeepsOldPods, format!("Keeps its old pods, since {why}"));
        Some(if pods == Pods::Kept {
            keeps(&format!("a {} never replaces them", self.change.id.kind))
        } else if spec["paused"] == true {
            keeps("it is paused")
        } else if spec["updateStrategy"]["type"] == "OnDelete" {
            keeps("its strategy is OnDelete")
        } else if partition > 0 && Some(partition) >= spec["replicas"].as_i64() {
            keeps("its partition holds them all back")
        } else if self.change.after.is_none() {
            (Consequence::Restarts, "Probably restarts".into())
        } else if partition > 0 {
            (Consequence::Restarts, format!("Restarts its pods from number {partition} up"))
        } else if spec["strategy"]["type"] == "Recreate" {
            (Consequence::Restarts, "Restarts, stopping all old pods first".into())
        } else {
            (Consequence::Restarts, "Restarts".into())
        })
    }
}

/// As when an update was staged behind a pause, a partition or `OnDelete`.
fn has_outdated_pods(workload: &Value) -> bool {
    let count = |field: &str| workload["status"][field].as_i64().unwrap_or(0);
    count("updatedReplicas") < count("replicas") || count("updatedNumberScheduled") < count("currentNumberScheduled")
}
