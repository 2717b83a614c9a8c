//! What comes of reading the sources.

use std::{path::PathBuf, time::Duration};

use super::{helm::Release, images::Images};
use crate::model::{Finding, InputError, Manifest, Origin, Skipped, app::Choice};

/// What a Skaffold config says about the run. Strings are never empty.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub status_check: Option<bool>,
    pub deadline: Option<Duration>,
    pub tolerate_failures: Option<bool>,
    pub kube_context: Option<String>,
    pub default_namespace: Option<String>,
    pub choice: Choice,
    pub hooks: HostHooks,
}

#[derive(Clone, Debug, Default)]
pub struct HostHooks {
    pub before: Vec<HostHook>,
    pub after: Vec<HostHook>,
}

/// A command that a Skaffold config runs on this machine.
#[derive(Clone, Debug)]
pub struct HostHook {
    pub origin: Origin,
    pub program: String,
    pub arguments: Vec<String>,
    /// Absent for the working directory.
    pub folder: Option<PathBuf>,
}

pub struct Project {
    /// Each has a map as its metadata, and its labels and annotations are maps of strings or absent.
    pub manifests: Vec<Manifest>,
    /// What Helm deploys itself, in order.
    pub releases: Vec<Release>,
    /// If there are releases, it is yet to be seen which of these are unused.
    pub images: Images,
    /// The faults of objects that were left out of `manifests`.
    pub rejected: Vec<InputError>,
    pub skipped: Vec<Skipped>,
    pub settings: Settings,
    pub findings: Vec<Finding>,
    /// No flag makes a refusal of these.
    pub warnings: Vec<String>,
}
