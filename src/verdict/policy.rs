//! How patient to be: the flags, and the annotations that override them for one object.

use std::time::Duration;

use serde_json::Value;

use super::{check_http::HttpCheck, ready_when::ReadyWhen};
use crate::model::{
    ObjectId, Pods, allowed_by,
    annotations::{IRREVERSIBLE, KEEP, PHASE, RESTART, WAVE},
    duration, has_pod_template,
    timing::{Phase, annotation},
};

const PREFIX: &str = "rollcheck.dev/";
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

#[derive(Clone, Debug)]
pub struct Policy {
    pub max_restarts: u32,
    pub grace: Duration,
    /// Unset, containers must stay up for a usual time, and need not be ready throughout.
    pub stable_for: Option<Duration>,
    pub tolerate_failures: bool,
    pub wait_for_old_pods: bool,
    pub skip: bool,
    pub ready_when: Option<ReadyWhen>,
    pub check: Option<Box<HttpCheck>>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            max_restarts: 2,
            grace: Duration::from_secs(30),
            stable_for: None,
            tolerate_failures: false,
            wait_for_old_pods: false,
            skip: false,
            ready_when: None,
            check: None,
        }
    }
}

impl Policy {
    /// This policy with the object's `rollcheck.dev/` annotations laid over it. Unknown ones are passed over,
    /// because on a live object they may be rollcheck's own, or a later release's.
    pub fn for_object(&self, object: &Value) -> Result<Self, String> {
        let mut policy = self.clone();
        for (name, value) in own_annotations(object) {
            policy.set(name, value, object).map_err(|cause| format!("annotation {PREFIX}{name} {cause}"))?;
        }
        Ok(policy)
    }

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

    fn set(&mut self, name: &str, value: &str, object: &Value) -> Result<(), String> {
        let boolean = || parse_boolean(value);
        match name {
            "skip" => self.skip = boolean()?,
            "max-restarts" => self.max_restarts = value.parse().map_err(|_| "must be a whole number, 0 or more")?,
            "grace" => self.grace = duration::parse(value)?,
            "stable-for" => self.stable_for = Some(duration::parse(value)?),
            "tolerate-failures-until-deadline" => self.tolerate_failures = boolean()?,
            "ready-when" => self.ready_when = Some(value.parse()?),
            "check-http" => self.check = Some(HttpCheck::parse(value, object)?.into()),
            _ => {}
        }
        Ok(())
    }
}

fn parse_boolean(value: &str) -> Result<bool, String> {
    value.parse().map_err(|_| r#"must be "true" or "false""#.into())
}

/// It is the plan that acts on these annotations.
fn check_order(manifest: &Value) -> Result<(), String> {
    if annotation(manifest, PHASE).is_some_and(|phase| phase.parse::<Phase>().is_err()) {
        return Err(format!("annotation {PHASE} must be before, main, after or verify"));
    }
    if annotation(manifest, WAVE).is_some_and(|wave| wave.parse::<i64>().is_err()) {
        return Err(format!(r#"annotation {WAVE} must be a whole number, such as "1" or "-1""#));
    }
    Ok(())
}

/// It is the plan that acts on these too. A mistake in one would show only once something had been lost.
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

/// It is the plan that acts on this annotation.
fn check_restart(manifest: &Value) -> Result<(), String> {
    let Some(value) = manifest["metadata"]["annotations"][RESTART].as_str() else { return Ok(()) };
    let id = ObjectId::of(manifest);
    let can_restart = id.known_kind().facts().pods == Pods::Rolled || id.is_custom() && has_pod_template(manifest);
    if parse_boolean(value)? && !can_restart {
        return Err("belongs on the workload that is to restart: a Deployment, a StatefulSet or a DaemonSet".into());
    }
    Ok(())
}

/// Each name without its prefix, and its value.
fn own_annotations(object: &Value) -> impl Iterator<Item = (&str, &str)> {
    let all = object["metadata"]["annotations"].as_object().into_iter().flatten();
    all.filter_map(|(key, value)| Some((key.strip_prefix(PREFIX)?, value.as_str().unwrap_or_default())))
}
