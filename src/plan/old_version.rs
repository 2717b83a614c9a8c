//! Says whether a run that stops at a certain step has left the running release alone.

use std::collections::HashSet;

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
        let has_old_version = withheld.iter().any(|change| change.before.is_some() && may_have_pods(change));

        let read: HashSet<_> = self.readers.iter().map(|reader| &reader.config).collect();
        let is_noticed = |change: &Change| change.may_change() && (!is_inert(change) || read.contains(&change.id));

        let early = self.steps[..=step].iter().flat_map(|step| &step.early);
        let early: HashSet<_> = early.map(|early| &self.changes[early.position].id).collect();
        let sees_early_keys = |reader: &Reader| early.contains(&reader.config) && sees_new_keys(reader);

        has_old_version && !begun.into_iter().any(is_noticed) && !self.readers.iter().any(sees_early_keys)
    }
}

/// Whether it does nothing by itself, and is new or only for hooks.
fn is_inert(change: &Change) -> bool {
    let is_only_for_hooks = change.slot.has_phase && change.serves == Serves::OnlyHooks;
    PASSIVE.contains(&change.id.known_kind()) && (change.before.is_none() || is_only_for_hooks)
}

/// Whether a key that is added reaches its running pods.
fn sees_new_keys(reader: &Reader) -> bool {
    reader.delivery == Delivery::Continuous || matches!(reader.response, Response::Reloader | Response::Analysis)
}
