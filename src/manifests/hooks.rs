//! Reads Helm's and Argo CD's hook annotations, to leave out what is not meant for a deploy.
//!
//! `helm template` prints a chart's hooks with the rest, even a Job that wipes the database on uninstall.

use crate::model::{Concern, Finding, Manifest};

const HELM: &str = "helm.sh/hook";
const ARGO_CD: &str = "argocd.argoproj.io/hook";

struct Tool {
    name: &'static str,
    annotation: &'static str,
    /// The events that are part of a deploy.
    deploying: &'static [&'static str],
    other: &'static [&'static str],
}

/// In order of precedence: Argo CD reads Helm's annotation only where its own says nothing.
const TOOLS: [Tool; 2] = [
    Tool {
        name: "an Argo CD",
        annotation: ARGO_CD,
        deploying: &["PreSync", "Sync", "PostSync"],
        other: &["Skip", "SyncFail", "PreDelete", "PostDelete"],
    },
    Tool {
        name: "a Helm",
        annotation: HELM,
        deploying: &["pre-install", "post-install", "pre-upgrade", "post-upgrade", "crd-install"],
        other: &["pre-delete", "post-delete", "pre-rollback", "post-rollback", "test", "test-success", "test-failure"],
    },
];

/// An object that is never applied.
pub struct Skipped {
    pub manifest: Manifest,
    /// Such as `a Helm hook for pre-delete`.
    pub reason: String,
}

impl std::fmt::Display for Skipped {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {} is skipped, as it is {}", self.manifest.origin, self.manifest.title(), self.reason)
    }
}

/// Parts the objects to apply from those to skip.
pub fn separate(manifests: Vec<Manifest>) -> (Vec<Manifest>, Vec<Skipped>) {
    let (mut kept, mut skipped) = (Vec::new(), Vec::new());
    for manifest in manifests {
        match reason_to_skip(&manifest) {
            Some(reason) => skipped.push(Skipped { manifest, reason }),
            None => kept.push(manifest),
        }
    }
    (kept, skipped)
}

fn reason_to_skip(manifest: &Manifest) -> Option<String> {
    for tool in &TOOLS {
        let events = annotation(manifest, tool.annotation).unwrap_or_default();
        let is_listed = |known: &&str| events.split(',').any(|event| event.trim().eq_ignore_ascii_case(known));
        if tool.deploying.iter().any(is_listed) {
            return None;
        }
        let other: Vec<_> = tool.other.iter().copied().filter(is_listed).collect();
        if !other.is_empty() {
            return Some(format!("{} hook for {}", tool.name, other.join(", ")));
        }
    }
    None
}

/// For a Helm hook that is applied, though not at its event.
pub fn doubt(manifest: &Manifest) -> Option<Finding> {
    let events = annotation(manifest, HELM)?;
    let message = format!("this is a Helm hook for {events}, and is applied like any other object");
    let next_step = "let Helm install the release if the hook's timing matters, or else remove the annotation";
    Some(Finding::doubt(Concern::HelmHook, message, next_step).at(&manifest.origin).about(&manifest.object))
}

fn annotation<'a>(manifest: &'a Manifest, key: &str) -> Option<&'a str> {
    manifest.object["metadata"]["annotations"][key].as_str()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::model::Origin;

    fn reason(annotations: Value) -> Option<String> {
        let object = json!({"metadata": {"annotations": annotations}});
        reason_to_skip(&Manifest { origin: Origin::whole("hook.yaml"), object })
    }

    #[test]
    fn a_hook_is_skipped_unless_one_of_its_events_is_part_of_a_deploy() {
        for events in ["pre-delete", " Post-Delete ,pre-rollback", "test", "test-success", "post-rollback,unknown"] {
            assert!(reason(json!({HELM: events})).is_some(), "{events}");
        }
        for events in ["pre-install", "pre-rollback,pre-upgrade", "post-install, test", "crd-install", ""] {
            assert_eq!(reason(json!({HELM: events})), None, "{events}");
        }
        for events in ["Skip", "SyncFail", "PreDelete,PostDelete"] {
            assert!(reason(json!({ARGO_CD: events})).is_some(), "{events}");
        }
        assert_eq!(reason(json!({ARGO_CD: "PostSync,SyncFail"})), None);
    }

    #[test]
    fn argo_cds_annotation_overrides_helms() {
        assert_eq!(reason(json!({ARGO_CD: "PostSync", HELM: "test"})), None);
        assert_eq!(reason(json!({ARGO_CD: "Skip", HELM: "pre-install"})).unwrap(), "an Argo CD hook for Skip");
        assert_eq!(reason(json!({ARGO_CD: "", HELM: "pre-delete"})).unwrap(), "a Helm hook for pre-delete");
    }
}
