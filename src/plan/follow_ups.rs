//! Says in which step each follow-up is due.

use std::collections::HashMap;

use super::{
    draft::Plan,
    duty::{Duty, FollowUp},
};
use crate::model::{ObjectId, timing::Phase};

impl Plan {
    /// Whether it is a Service whose check waits for a later step.
    pub fn puts_off_check_of(&self, id: &ObjectId) -> bool {
        self.checks_put_off.contains(id)
    }

    /// Each comes once its object and its causes have been applied. An object outside the run is left alone until the
    /// main phase is whole, so that a failed migration does not touch it.
    pub fn follow_ups_of(&self, step: usize) -> impl Iterator<Item = &FollowUp> {
        let steps: HashMap<_, _> = self.changes.iter().map(|change| (&change.id, change.step)).collect();
        let last_of_main = self.steps.iter().rposition(|step| step.phase <= Phase::Main).unwrap_or(0);
        let step_of = move |id: &ObjectId| steps.get(id).copied().unwrap_or(last_of_main);
        let mut last_config_steps = HashMap::new();
        for reader in &self.readers {
            let last = last_config_steps.entry(&reader.workload).or_insert(0);
            *last = step_of(&reader.config).max(*last);
        }
        self.follow_ups.iter().filter(move |follow_up| {
            let workload = match &follow_up.duty {
                Duty::AwaitAnalysis { target, .. } | Duty::CheckAfter(target) => target,
                _ => &follow_up.id,
            };
            let of_configs = last_config_steps.get(workload).copied().unwrap_or(0);
            of_configs.max(step_of(workload)).max(step_of(&follow_up.id)) == step
        })
    }
}
