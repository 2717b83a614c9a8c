//! The id that ties a deploy to later `status` calls.

use std::{fmt, str::FromStr};

use serde::Serialize;

use super::names::{LABEL_WORD, is_label_word};

pub const LABEL: &str = "rollcheck.dev/run-id";
pub const SKAFFOLD_LABEL: &str = "skaffold.dev/run-id";
/// On the ConfigMap that records a run, and on each of its parts. The value is the record's name.
pub const RECORD_LABEL: &str = "rollcheck.dev/record";
/// How the names of those ConfigMaps begin.
pub const RECORD_PREFIX: &str = "rollcheck-run-";

/// Always a valid, non-empty label value.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RunId(String);

impl RunId {
    pub fn random() -> Self {
        Self(uuid::Uuid::new_v4().to_string())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for RunId {
    type Err = &'static str;

    fn from_str(id: &str) -> Result<Self, Self::Err> {
        if is_label_word(id) { Ok(Self(id.into())) } else { Err(LABEL_WORD) }
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
