//! How patient to be: the flags, and the annotations that override them for one object.

use std::time::Duration;

use serde_json::Value;

use super::custom::ReadyWhen;
use crate::duration;

const PREFIX: &str = "rollcheck.dev/";
const ANNOTATIONS: [&str; 6] =
    ["skip", "max-restarts", "grace", "stable-for", "tolerate-failures-until-deadline", "ready-when"];

#[derive(Clone, Debug)]
pub struct Policy {
    pub max_restarts: u32,
    pub grace: Duration,
    /// Unset, only containers that have not proved themselves through a probe must stay up for a while.
    pub stable_for: Option<Duration>,
    pub tolerate_failures: bool,
    pub wait_for_old_pods: bool,
    pub skip: bool,
    pub ready_when: Option<ReadyWhen>,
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
        }
    }
}

impl Policy {
    /// This policy with the object's `rollcheck.dev/` annotations laid over it.
    pub fn for_object(&self, object: &Value) -> Result<Self, String> {
        let mut policy = self.clone();
        for (key, value) in object["metadata"]["annotations"].as_object().into_iter().flatten() {
            if let Some(name) = key.strip_prefix(PREFIX) {
                let value = value.as_str().unwrap_or_default();
                policy.set(name, value).map_err(|cause| format!("annotation {key} {cause}"))?;
            }
        }
        Ok(policy)
    }

    /// Checks a manifest's annotations, including that none sits on the pod template, where it would do nothing.
    pub fn check(manifest: &Value) -> Result<(), String> {
        let on_template = manifest["spec"]["template"]["metadata"]["annotations"].as_object();
        if let Some(key) = on_template.into_iter().flat_map(|map| map.keys()).find(|key| key.starts_with(PREFIX)) {
            return Err(format!("annotation {key} belongs in the object's own metadata, not in its pod template"));
        }
        Self::default().for_object(manifest).map(drop)
    }

    fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        let boolean = || value.parse().map_err(|_| r#"must be "true" or "false""#);
        match name {
            "skip" => self.skip = boolean()?,
            "max-restarts" => self.max_restarts = value.parse().map_err(|_| "must be a whole number, 0 or more")?,
            "grace" => self.grace = duration::parse(value)?,
            "stable-for" => self.stable_for = Some(duration::parse(value)?),
            "tolerate-failures-until-deadline" => self.tolerate_failures = boolean()?,
            "ready-when" => self.ready_when = Some(value.parse()?),
            _ => return Err(format!("is unknown; the known ones are {}", ANNOTATIONS.join(", "))),
        }
        Ok(())
    }
}
