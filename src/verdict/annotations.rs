//! Finds the mistakes in a manifest's `rollcheck.dev/` annotations, those that the plan acts on included.

use serde_json::Value;

use super::policy::{PREFIX, Policy, own_annotations, parse_boolean};
use crate::model::{
    ObjectId, Pods, allowed_by,
    annotations::{IRREVERSIBLE, KEEP, PHASE, RESTART, WAVE},
    has_pod_template,
    timing::{Phase, annotation},
};

const ANNOTATIONS: [&str; 13] = [
    "skip",
    "max-restarts",
    "grace",
    "stable-for",
    "tolerate-failures-until-deadline",
    "ready-when",
    "check-http",
    "restart-on-config-change",
    "allow",
    "phase",
    "wave",
    "keep",
    "irreversible",
];
/// rollcheck writes annotations that begin like these itself, so a backup of a namespace has them.
const BOOKKEEPING: [&str; 6] = ["updated", "restarts", "unproven-", "early", "app", "created-for"];

impl Policy {
    /// Checks the annotations of a manifest that is to be applied, where one that would do nothing is a mistake.
    pub fn check(manifest: &Value) -> Result<(), String> {
        if let Some((name, _)) = own_annotations(&manifest["spec"]["template"]).next() {
            return Err(format!(
                "annotation {PREFIX}{name} belongs in the object's own metadata, not in its pod template"
            ));
        }
        let is_known =
            |name: &str| ANNOTATIONS.contains(&name) || BOOKKEEPING.iter().any(|start| name.starts_with(start));
        if let Some((name, _)) = own_annotations(manifest).find(|(name, _)| !is_known(name)) {
            return Err(format!("annotation {PREFIX}{name} is unknown; the known ones are {}", ANNOTATIONS.join(", ")));
        }
        allowed_by(manifest).map_err(|cause| format!("each code in annotation {PREFIX}allow {cause}"))?;
        check_restart(manifest).map_err(|cause| format!("annotation {RESTART} {cause}"))?;
        check_order(manifest)?;
        check_going_back(manifest)?;
        Self::default().for_object(manifest).map(drop)
    }
}

fn check_order(manifest: &Value) -> Result<(), String> {
    if annotation(manifest, PHASE).is_some_and(|phase| phase.parse::<Phase>().is_err()) {
        return Err(format!("annotation {PHASE} must be before, main, after or verify"));
    }
    if annotation(manifest, WAVE).is_some_and(|wave| wave.parse::<i64>().is_err()) {
        return Err(format!(r#"annotation {WAVE} must be a whole number, such as "1" or "-1""#));
    }
    Ok(())
}

/// A mistake in one of these would show only once something had been lost.
fn check_going_back(manifest: &Value) -> Result<(), String> {
    let is_set = |key| {
        annotation(manifest, key).map_or(Ok(false), parse_boolean).map_err(|cause| format!("annotation {key} {cause}"))
    };
    is_set(KEEP)?;
    if is_set(IRREVERSIBLE)? && ObjectId::of(manifest).known_kind().facts().pods != Pods::Once {
        return Err(format!("annotation {IRREVERSIBLE} belongs on a Job, or on a Pod that runs once"));
    }
    Ok(())
}

fn check_restart(manifest: &Value) -> Result<(), String> {
    let Some(value) = manifest["metadata"]["annotations"][RESTART].as_str() else { return Ok(()) };
    let id = ObjectId::of(manifest);
    let can_restart = id.known_kind().facts().pods == Pods::Rolled || id.is_custom() && has_pod_template(manifest);
    if parse_boolean(value)? && !can_restart {
        return Err("belongs on the workload that is to restart: a Deployment, a StatefulSet or a DaemonSet".into());
    }
    Ok(())
}
