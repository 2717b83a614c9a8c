//! Leaves out the hooks that are not meant for a deploy, and says which annotations have no effect.
//!
//! `helm template` prints a chart's hooks with the rest, even a Job that wipes the database on uninstall.

use indexmap::IndexSet;

use super::sources::Sources;
use crate::model::{
    Concern, Finding, Manifest, Skipped,
    annotations::WAVE,
    timing::{HELM_HOOK, Timing, WAVES, annotation},
};

/// The beginnings of the annotations by which other tools order objects, and which rollcheck does not follow.
const UNFOLLOWED: [&str; 4] =
    ["kapp.k14s.io/change-rule", "werf.io/deploy-dependency-", "werf.io/deploy-on", "config.kubernetes.io/depends-on"];

/// Parts the objects to apply from those to skip.
pub fn separate(manifests: Vec<Manifest>, sources: &Sources) -> (Vec<Manifest>, Vec<Skipped>) {
    let (mut kept, mut skipped) = (Vec::new(), Vec::new());
    for manifest in manifests {
        match reason_to_skip(&manifest, sources.verify) {
            Some(reason) => skipped.push(Skipped { manifest, reason }),
            None => kept.push(manifest),
        }
    }
    (kept, skipped)
}

fn reason_to_skip(manifest: &Manifest, verify: bool) -> Option<String> {
    let timing = Timing::of(&manifest.object).filter(|timing| !timing.is_ever_deployed())?;
    match (timing.is_test(), verify) {
        (true, true) => None,
        (true, false) => Some(format!("{} (run by --verify)", timing.description)),
        (false, _) => Some(timing.description),
    }
}

/// For a Helm hook that is applied, though not at its event.
pub fn doubt(manifest: &Manifest, ignores_order: bool) -> Option<Finding> {
    let events = annotation(&manifest.object, HELM_HOOK)?;
    let next_step = match Timing::of(&manifest.object) {
        None => "correct the event, or remove the annotation",
        Some(timing) if ignores_order && timing.is_ever_deployed() => "leave out --ignore-order if its timing matters",
        Some(_) => return None,
    };
    let message = format!("this is a Helm hook for {events}, and is applied like any other object");
    Some(Finding::doubt(Concern::HelmHook, message, next_step).at(&manifest.origin).about(&manifest.object))
}

pub fn warnings(manifests: &[Manifest], sources: &Sources) -> Vec<String> {
    let mut warnings = Vec::new();
    if !sources.ignore_order {
        warnings.extend(unfollowed_order(manifests));
        warnings.extend(manifests.iter().find_map(unreadable_wave));
    }
    let is_test = |manifest: &Manifest| Timing::of(&manifest.object).is_some_and(|timing| timing.is_test());
    if sources.verify && !manifests.iter().any(is_test) {
        warnings.push("--verify finds no tests in the manifests".into());
    }
    warnings
}

/// One warning for all the objects.
fn unfollowed_order(manifests: &[Manifest]) -> Option<String> {
    let (mut first, mut keys) = (None, IndexSet::new());
    for manifest in manifests {
        let annotations = manifest.object["metadata"]["annotations"].as_object().into_iter().flatten();
        for start in annotations.filter_map(|(key, _)| UNFOLLOWED.iter().find(|start| key.starts_with(*start))) {
            first.get_or_insert(manifest);
            keys.insert(start.trim_end_matches('-'));
        }
    }
    let keys = Vec::from_iter(keys).join(" and ");
    Some(format!("{}: the order in {keys} is not followed; if it matters, give the objects a {WAVE}", first?.origin))
}

fn unreadable_wave(manifest: &Manifest) -> Option<String> {
    let is_unreadable = |value: &str| !value.is_empty() && value.parse::<i64>().is_err();
    let key = WAVES.iter().find(|key| **key != WAVE && annotation(&manifest.object, key).is_some_and(is_unreadable))?;
    Some(format!(
        "{}: {}: annotation {key} is no whole number, so it is passed over",
        manifest.origin,
        manifest.title()
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::model::Origin;

    fn annotated(annotations: Value) -> Manifest {
        Manifest { origin: Origin::whole("hook.yaml"), object: json!({"metadata": {"annotations": annotations}}) }
    }

    #[test]
    fn a_hook_is_skipped_unless_one_of_its_events_is_part_of_the_deploy() {
        let is_skipped = |events, verify| reason_to_skip(&annotated(json!({HELM_HOOK: events})), verify).is_some();
        for events in ["pre-delete", " Post-Delete ,pre-rollback", "test-failure", "post-rollback,unknown"] {
            assert!(is_skipped(events, true), "{events}");
        }
        for events in ["pre-install", "pre-rollback,pre-upgrade", "post-install, test", "crd-install", ""] {
            assert!(!is_skipped(events, false), "{events}");
        }
        assert!(is_skipped("test-success", false) && !is_skipped("test-success", true));
    }

    #[test]
    fn the_order_of_other_tools_gets_one_warning() {
        let keys = ["kapp.k14s.io/change-rule.db", "kapp.k14s.io/change-rule", "werf.io/deploy-dependency-db"];
        assert_eq!(
            warnings(&keys.map(|key| annotated(json!({key: "x"}))), &Sources::default()),
            ["hook.yaml: the order in kapp.k14s.io/change-rule and werf.io/deploy-dependency is not followed; if it \
              matters, give the objects a rollcheck.dev/wave"]
        );
    }
}
