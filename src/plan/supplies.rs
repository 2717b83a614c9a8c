//! Finds the objects of a run that a pod rests on.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::change::Change;
use crate::model::{Kind, items, text, uses};

const DEFAULT_ACCOUNT: &str = "default";

/// An index of a plan's changes. All that it gives are their positions.
pub struct Supplies<'a> {
    changes: &'a [Change],
    by_name: HashMap<(Kind, Option<&'a str>, &'a str), usize>,
    /// The bindings that name each account, by its namespace and name.
    bindings: HashMap<(String, String), Vec<usize>>,
}

impl<'a> Supplies<'a> {
    pub fn new(changes: &'a [Change]) -> Self {
        let (mut by_name, mut bindings) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for (position, Change { id, manifest, .. }) in changes.iter().enumerate() {
            by_name.insert((id.known_kind(), id.namespace.as_deref(), &*id.name), position);
            if id.is(Kind::RoleBinding) || id.is(Kind::ClusterRoleBinding) {
                for account in accounts_in(&manifest.unpack(), id.namespace.as_deref()) {
                    bindings.entry(account).or_default().push(position);
                }
            }
        }
        Self { changes, by_name, bindings }
    }

    pub fn named(&self, kind: Kind, namespace: Option<&str>, name: &str) -> Option<usize> {
        self.by_name.get(&(kind, namespace.filter(|_| kind.facts().namespaced), name)).copied()
    }

    /// All that a pod with this spec needs, but for its configuration.
    pub fn of_pod(&self, pod: &Value, namespace: Option<&str>) -> Vec<usize> {
        let account = uses::account(pod).unwrap_or(DEFAULT_ACCOUNT);
        let named = uses::other_objects(pod).into_iter().chain([(Kind::ServiceAccount, account.into())]);
        let mut direct: Vec<_> = named.filter_map(|(kind, name)| self.named(kind, namespace, &name)).collect();
        direct.extend(self.bindings.get(&(namespace.unwrap_or_default().into(), account.into())).into_iter().flatten());
        let indirect: Vec<_> = direct.iter().flat_map(|&position| self.of_object(&self.changes[position])).collect();
        [direct, indirect].concat()
    }

    /// Its namespace, and an account's pull secrets, a claim's class and volume, or a binding's role.
    fn of_object(&self, change: &Change) -> Vec<usize> {
        let (object, namespace) = (change.manifest.unpack(), change.id.namespace.as_deref());
        let role = if object["roleRef"]["kind"] == "Role" { Kind::Role } else { Kind::ClusterRole };
        let named = [
            (Kind::Namespace, namespace.unwrap_or_default()),
            (Kind::StorageClass, text(&object, "/spec/storageClassName")),
            (Kind::PersistentVolume, text(&object, "/spec/volumeName")),
            (role, text(&object, "/roleRef/name")),
        ];
        let secrets = items(&object, "/imagePullSecrets").iter().map(|secret| (Kind::Secret, text(secret, "/name")));
        secrets.chain(named).filter_map(|(kind, name)| self.named(kind, namespace, name)).collect()
    }

    /// All that the workloads which pass the test rest on, as they run now and as they will.
    pub fn of_workloads(&self, is_wanted: fn(&Change) -> bool) -> HashSet<usize> {
        let mut needed = HashSet::new();
        for workload in self.changes.iter().filter(|change| is_wanted(change)) {
            let namespace = workload.id.namespace.as_deref();
            for pod in [workload.pod_spec(), workload.live_pod_spec()].iter().filter(|pod| pod.is_object()) {
                needed.extend(self.of_pod(pod, namespace));
                needed.extend(uses::of_pod(pod).iter().filter_map(|used| self.named(used.kind, namespace, &used.name)));
            }
        }
        needed
    }
}

/// Each as its namespace and its name.
fn accounts_in(binding: &Value, own_namespace: Option<&str>) -> Vec<(String, String)> {
    let account = |subject: &Value| {
        let namespace = subject["namespace"].as_str().filter(|name| !name.is_empty()).or(own_namespace);
        (namespace.unwrap_or_default().into(), text(subject, "/name").into())
    };
    items(binding, "/subjects").iter().filter(|subject| subject["kind"] == "ServiceAccount").map(account).collect()
}
