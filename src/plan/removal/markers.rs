//! Reads what other tools write on an object: that it is to be kept, or that it is theirs.

use serde_json::Value;

use crate::model::{annotations, controller_of, fields, text};

/// A key, as an annotation or a label, and the words in its comma list that ask for the object to be kept.
const KEEP: [(&str, &[&str]); 9] = [
    (annotations::KEEP, &["true"]),
    ("helm.sh/resource-policy", &["keep"]),
    ("argocd.argoproj.io/sync-options", &["Prune=false", "Prune=confirm", "Delete=false", "Delete=confirm"]),
    ("kustomize.toolkit.fluxcd.io/prune", &["disabled"]),
    ("kapp.k14s.io/delete-strategy", &["orphan"]),
    ("werf.io/resource-policy", &["keep", "skip-delete"]),
    ("werf.io/ownership", &["anyone"]),
    ("cli-utils.sigs.k8s.io/on-remove", &["keep"]),
    ("client.lifecycle.config.k8s.io/deletion", &["detach"]),
];

/// The annotation or label by which each tool knows its own objects.
const TRACKING: [(&str, &str); 8] = [
    ("meta.helm.sh/release-name", "Helm"),
    ("argocd.argoproj.io/tracking-id", "Argo CD"),
    ("argocd.argoproj.io/instance", "Argo CD"),
    ("kustomize.toolkit.fluxcd.io/name", "Flux"),
    ("helm.toolkit.fluxcd.io/name", "Flux"),
    ("kapp.k14s.io/app", "kapp"),
    ("config.k8s.io/owning-inventory", "kpt"),
    ("applyset.kubernetes.io/part-of", "a kubectl ApplySet"),
];
const MAPS: [&str; 2] = ["annotations", "labels"];

/// The key of its keep marker, if it has one.
pub fn keep_marker(object: &Value) -> Option<&'static str> {
    let asks = |key: &str, words: &[&str]| {
        let values = MAPS.iter().filter_map(|map| object["metadata"][map][key].as_str());
        let mut listed = values.flat_map(|list| list.split(','));
        listed.any(|item| words.iter().any(|word| item.trim().eq_ignore_ascii_case(word)))
    };
    KEEP.iter().find(|(key, words)| asks(key, words)).map(|(key, _)| *key)
}

/// The controller or the deployment tool that counts the object as its own. A key that only rollcheck has applied came
/// from a manifest that was saved from a cluster, and proves nothing.
pub fn other_owner(live: &Value) -> Option<String> {
    let is_only_ours = |path: &[&str]| {
        let mut owners = fields::entries(live).iter().filter(|entry| fields::has(&entry["fieldsV1"], path)).peekable();
        owners.peek().is_some() && owners.all(fields::is_ours)
    };
    let is_tracked_by = |key: &str| {
        let has = |map: &&str| live["metadata"][map][key].is_string();
        MAPS.iter()
            .filter(|map| has(map))
            .any(|map| !is_only_ours(&["f:metadata", &format!("f:{map}"), &format!("f:{key}")]))
    };
    let tool =
        TRACKING.iter().find(|(key, _)| is_tracked_by(key)).map(|(key, tool)| format!("{tool}, as its {key} says"));
    tool.or_else(|| controller_of(live).map(|owner| format!("{} {}", text(owner, "/kind"), text(owner, "/name"))))
}

/// The client that has applied a manifest of its own since rollcheck did. Each deploy takes over what kubectl had, and a
/// client that only adds to an object shares no field with it.
pub fn later_applier(live: &Value) -> Option<String> {
    let ours = body_fields(fields::ours(live).unwrap_or(&Value::Null), live);
    let has_applied = |entry: &&Value| {
        let theirs = body_fields(&entry["fieldsV1"], live);
        let rivals_us =
            if ours.is_empty() { !theirs.is_empty() } else { theirs.iter().any(|path| ours.contains(path)) };
        // A deploy leaves kubectl's entry on a Job that it does not run again.
        let is_older = text(entry, "/time").parse().is_ok_and(|time| Some(time) < fields::applied_at(live));
        let is_by_kubectl = entry["manager"] == "kubectl-client-side-apply" && !is_older;
        is_by_kubectl || entry["operation"] == "Apply" && rivals_us
    };
    let mut others = fields::entries(live).iter().filter(|entry| fields::is_anothers(entry));
    others.find(has_applied).map(|entry| format!("\"{}\"", text(entry, "/manager")))
}

/// The paths of the values in a field set, outside the metadata. The key of a list's item is shared by whoever adds to it.
fn body_fields(set: &Value, live: &Value) -> Vec<String> {
    let mut paths = Vec::new();
    fields::walk(set, live, &mut |path, _| match path {
        [] | ["f:metadata" | "f:status", ..] | [_, .., "f:name"] => {}
        _ => paths.push(path.join("/")),
    });
    paths
}
