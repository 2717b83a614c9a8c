//! Says whether a run that stops at a certain step has left the running release alone.

use super::{
    change::Change,
    draft::Plan,
    links::{Reader, Response},
};
use crate::model::{Kind, uses::Delivery};

/// With a phase, these are there for the hooks, unless a workload reads them.
const FOR_HOOKS: [Kind; 7] = [
    Kind::ConfigMap,
    Kind::Secret,
    Kind::ServiceAccount,
    Kind::Role,
    Kind::RoleBinding,
    Kind::ClusterRole,
    Kind::ClusterRoleBinding,
];

impl Plan {
    /// False too if there is no old version.
    pub fn spares_old_version(&self, step: usize) -> bool {
        let existing = self.changes.iter().filter(|change| change.before.is_some() && !change.slot.is_hook);
        let (begun, withheld): (Vec<_>, Vec<_>) = existing.partition(|change| change.step <= step);
        let may_have_pods = |change: &&Change| change.id.known_kind().is_workload() || change.id.is_custom();
        let early = self.steps[..=step].iter().flat_map(|step| &step.early);
        withheld.iter().any(may_have_pods)
            && begun.iter().all(|change| !change.may_change() || self.is_only_for_hooks(change))
            && !early.flat_map(|early| self.readers_of(&self.changes[early.position])).any(sees_new_keys)
    }

    fn is_only_for_hooks(&self, change: &Change) -> bool {
        change.slot.has_phase && FOR_HOOKS.contains(&change.id.known_kind()) && self.readers_of(change).next().is_none()
    }

    fn readers_of<'a>(&'a self, config: &'a Change) -> impl Iterator<Item = &'a Reader> {
        self.readers.iter().filter(|reader| reader.config == config.id)
    }
}

/// Whether a key that is added reaches its running pods.
fn sees_new_keys(reader: &Reader) -> bool {
    reader.delivery == Delivery::Continuous || matches!(reader.response, Response::Reloader | Response::Analysis)
}
