//! How patient to be: the flags, and the annotations that override them for one object.

use std::time::Duration;

use serde_json::Value;

use super::{check_http::HttpCheck, ready_when::ReadyWhen};
use crate::model::duration;

pub const PREFIX: &str = "rollcheck.dev/";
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

pub fn parse_boolean(value: &str) -> Result<bool, String> {
    value.parse().map_err(|_| r#"must be "true" or "false""#.into())
}

/// Each name without its prefix, and its value.
pub fn own_annotations(object: &Value) -> impl Iterator<Item = (&str, &str)> {
    let all = object["metadata"]["annotations"].as_object().into_iter().flatten();
    all.filter_map(|(key, value)| Some((key.strip_prefix(PREFIX)?, value.as_str().unwrap_or_default())))
}
