//! `rollcheck render`: the objects that `deploy` would apply, as YAML.

use super::{Input, Session, Stop};
use crate::{
    manifests::{self, InputError, Manifest},
    object::ObjectId,
    report::Event,
    run_id::{self, RunId},
};

/// Without a cluster to ask, the scope of a kind is known only for these and for the definitions at hand.
const CLUSTER_SCOPED: [&str; 14] = [
    "APIService",
    "CSIDriver",
    "CustomResourceDefinition",
    "GatewayClass",
    "IngressClass",
    "MutatingWebhookConfiguration",
    "Namespace",
    "PersistentVolume",
    "PriorityClass",
    "RuntimeClass",
    "StorageClass",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
];

pub struct Render {
    pub input: Input,
    pub run: Option<RunId>,
}

pub async fn run(session: &mut Session, Render { input, run }: Render) -> Result<String, Stop> {
    let mut project = input.load(session).await?;
    // The final report would put them on stdout, among the manifests.
    for skipped in std::mem::take(&mut session.skipped) {
        session.console.show(Event::Warning(skipped.to_string()));
    }
    let namespaces = input.namespaces(&project.settings, "");
    let definitions =
        project.manifests.iter().map(|manifest| &manifest.object["spec"]).filter(|spec| spec["scope"] == "Cluster");
    let defined: Vec<_> = definitions.map(|spec| spec["names"]["kind"].clone()).collect();
    let is_namespaced = |manifest: &Manifest| {
        let kind = manifest.kind();
        !CLUSTER_SCOPED.contains(&kind)
            && !kind.starts_with("Cluster")
            && !defined.iter().any(|defined| defined == kind)
    };
    for manifest in &mut project.manifests {
        match namespaces.of(manifest).map(String::from) {
            _ if !is_namespaced(manifest) => {}
            Ok(namespace) if namespace.is_empty() => {}
            Ok(namespace) => manifest.object["metadata"]["namespace"] = namespace.into(),
            Err(cause) => {
                let message = format!("{}: {cause}", ObjectId::of(&manifest.object));
                project.rejected.push(InputError { origin: Some(manifest.origin.clone()), message });
            }
        }
        if let Some(run) = &run {
            manifest.object["metadata"]["labels"][run_id::LABEL] = run.as_str().into();
        }
    }
    if project.rejected.is_empty() { Ok(manifests::to_yaml(&project.manifests)) } else { Err(project.rejected.into()) }
}
