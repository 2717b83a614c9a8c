//! Tells without a cluster whether a kind has namespaces.
//!
//! A kind that is not known is taken to have them. A namespace on a cluster-scoped object is ignored, whereas a
//! missing one sends an object to the wrong place.

use std::collections::HashMap;

use crate::model::{Kind, Manifest, text};

/// Groups that name the cluster-scoped twin of a kind by putting `Cluster` before it. Elsewhere that word often
/// means a cluster of databases or machines.
const WITH_CLUSTER_TWINS: [&str; 8] = [
    "argoproj.io",
    "cert-manager.io",
    "external-secrets.io",
    "keda.sh",
    "kueue.x-k8s.io",
    "kyverno.io",
    "serving.kserve.io",
    "triggers.tekton.dev",
];

pub struct Scopes {
    /// Whether each kind that the manifests define has namespaces, by group and kind.
    defined: HashMap<(String, String), bool>,
}

impl Scopes {
    pub fn of(manifests: &[Manifest]) -> Self {
        let definitions = manifests.iter().filter(|manifest| manifest.known_kind() == Kind::CustomResourceDefinition);
        let defined = definitions.map(|definition| {
            let spec = &definition.object["spec"];
            ((text(spec, "/group").into(), text(spec, "/names/kind").into()), spec["scope"] != "Cluster")
        });
        Self { defined: defined.collect() }
    }

    pub fn is_namespaced(&self, manifest: &Manifest) -> bool {
        let (group, kind) = (manifest.group(), manifest.kind());
        if let Some(namespaced) = self.defined.get(&(group.into(), kind.into())) {
            return *namespaced;
        }
        match manifest.known_kind() {
            Kind::Custom => !is_known_to_be_cluster_wide(group, kind),
            built_in => built_in.facts().namespaced,
        }
    }
}

fn is_known_to_be_cluster_wide(group: &str, custom_kind: &str) -> bool {
    let is_twin = WITH_CLUSTER_TWINS.contains(&group) && custom_kind.starts_with("Cluster");
    is_twin || (group, custom_kind) == ("gateway.networking.k8s.io", "GatewayClass")
}
