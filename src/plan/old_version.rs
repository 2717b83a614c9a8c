//! Says whether a run that stops at a certain step has left the running release alone.

use super::{
    change::{Change, Serves},
    draft::Plan,
    links::{Reader, Response},
};
use crate::model::{Kind, uses::Delivery};

/// These do nothing by themselves, and matter only to the pods that rest on them.
const PASSIVE: [Kind; 10] = [
    Kind::Namespace,
    Kind::CustomResourceDefinition,
    Kind::PersistentVolumeClaim,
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
        let (begun, withheld): (Vec<_>, Vec<_>) =
            self.changes.iter().filter(|change| !change.slot.is_hook).partition(|change| change.step <= step);
        let may_have_pods = |change: &Change| change.id.known_kind().is_workload() || change.id.is_custom();
        let early = self.steps[..=step].iter().flat_map(|step| &step.early);
        withheld.iter().any(|change| change.before.is_some() && may_have_pods(change))
            && begun.iter().all(|change| !change.may_change() || self.goes_unnoticed(change))
            && !early.flat_map(|early| self.readers_of(&self.changes[early.position])).any(sees_new_keys)
    }

    fn goes_unnoticed(&self, change: &Change) -> bool {
        let is_only_for_hooks = change.slot.has_phase && change.serves == Serves::OnlyHooks;
        let is_passive = PASSIVE.contains(&change.id.known_kind());
        is_passive && (change.before.is_none() || is_only_for_hooks) && self.readers_of(change).next().is_none()
    }

    fn readers_of<'a>(&'a self, config: &'a Change) -> impl Iterator<Item = &'a Reader> {
        self.readers.iter().filter(|reader| reader.config == config.id)
    }
}

/// Whether a key that is added reaches its running pods.
fn sees_new_keys(reader: &Reader) -> bool {
    reader.delivery == Delivery::Continuous || matches!(reader.response, Response::Reloader | Response::Analysis)
}
