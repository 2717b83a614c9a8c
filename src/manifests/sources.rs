//! What the command line asks to be read.

use std::path::PathBuf;

use super::helm::CommandLine;

/// What to read, and how to change it.
#[derive(Clone, Default)]
pub struct Sources {
    /// Files, folders, kustomization folders, Skaffold configs or `-`. With no source at all, `skaffold.yaml`.
    pub filenames: Vec<PathBuf>,
    pub kustomizations: Vec<PathBuf>,
    /// What follows `rollcheck helm`. It is then the only source.
    pub helm: Option<CommandLine>,
    pub profiles: Vec<String>,
    /// Profiles from a variable are meant for every command of a job, so they need no Skaffold config.
    pub profiles_from_environment: bool,
    pub modules: Vec<String>,
    pub images: Vec<String>,
    pub build_artifacts: Option<PathBuf>,
    pub default_repo: Option<String>,
    /// Valid labels, for the top level of each object.
    pub labels: Vec<(String, String)>,
    /// Whether tests are part of the run.
    pub verify: bool,
    pub ignore_order: bool,
    /// `deploy` or `render`, for activating profiles.
    pub command: &'static str,
    /// `--context`, or else the kubeconfig's current context, for activating profiles.
    pub kube_context: Option<String>,
    /// Whether `kube_context` came from `--context`, and so wins over a config's.
    pub context_is_explicit: bool,
    pub create_namespace: bool,
    /// An explicit `-n`.
    pub namespace: Option<String>,
    /// The manifests only name objects that exist, so what they hold besides need not be valid.
    pub already_applied: bool,
}
