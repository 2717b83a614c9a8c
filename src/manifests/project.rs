//! What comes of reading the sources.

use std::time::Duration;

use crate::model::{Finding, InputError, Manifest, Skipped, app::Choice};

/// What a Skaffold config says about the run. Strings are never empty.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub status_check: Option<bool>,
    pub deadline: Option<Duration>,
    pub tolerate_failures: Option<bool>,
    pub kube_context: Option<String>,
    pub default_namespace: Option<String>,
    pub choice: Choice,
}

pub struct Project {
    /// Each has a map as its metadata, and its labels and annotations are maps of strings or absent.
    pub manifests: Vec<Manifest>,
    /// The faults of objects that were left out of `manifests`.
    pub rejected: Vec<InputError>,
    pub skipped: Vec<Skipped>,
    pub settings: Settings,
    pub findings: Vec<Finding>,
    /// No flag makes a refusal of these.
    pub warnings: Vec<String>,
}
