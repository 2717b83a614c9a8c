//! The groups of flags that several commands share.

use std::{path::PathBuf, time::Duration};

use clap::{Args, ColorChoice, ValueEnum, ValueHint, builder::BoolishValueParser};

use crate::{
    cli::values,
    model::{Concern, RunId, app::AppName, duration},
};

#[derive(Args)]
#[command(next_help_heading = "Manifests")]
pub struct SourceArgs {
    /// A file, folder, kustomization folder, Skaffold config, or - for stdin; repeatable. Without it, deploy, diff and render read ./skaffold.yaml
    #[arg(short, long, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    pub filename: Vec<PathBuf>,
    /// A kustomization folder; repeatable
    #[arg(short, long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub kustomize: Vec<PathBuf>,
    /// Read folders recursively, which is always done; accepted as in kubectl
    #[arg(short = 'R', long)]
    pub recursive: bool,
    /// Skaffold profiles to activate; -NAME deactivates one
    #[arg(short, long, value_name = "NAME", value_delimiter = ',', allow_hyphen_values = true)]
    pub profile: Vec<String>,
    /// Skaffold modules to select
    #[arg(short, long, value_name = "NAME", value_delimiter = ',')]
    pub module: Vec<String>,
    /// Replace images: NAME=REFERENCE, or a reference that names itself
    #[arg(short, long, value_name = "IMAGE", value_delimiter = ',')]
    pub images: Vec<String>,
    /// Replace images with those in the output of `skaffold build --file-output`
    #[arg(short = 'a', long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub build_artifacts: Option<PathBuf>,
    /// Move those images into this repository, as `skaffold build` does with the same flag
    #[arg(short = 'd', long, value_name = "REPOSITORY", value_parser = values::repository)]
    pub default_repo: Option<String>,
    /// Add labels to each object, but not to its pods
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = values::label)]
    pub label: Vec<(String, String)>,
    /// Include the tests, which run last: phase verify, Helm's test hooks and Skaffold's verify
    #[arg(long, value_name = "BOOL")]
    pub verify: Option<bool>,
}

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub struct PlaceArgs {
    /// The namespace for objects that name none [default: the context's]
    #[arg(short, long, value_name = "NAME", value_parser = values::namespace)]
    pub namespace: Option<String>,
    /// The kubeconfig context [default: the current one]
    #[arg(long, visible_alias = "kube-context", value_name = "NAME")]
    pub context: Option<String>,
    /// The kubeconfig [default: KUBECONFIG, else ~/.kube/config, else the pod's service account]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub kubeconfig: Option<String>,
}

#[derive(Args)]
pub struct ConnectionArgs {
    #[command(flatten)]
    pub place: PlaceArgs,
    /// Act as this user
    #[arg(long = "as", value_name = "USER", help_heading = "Cluster")]
    pub impersonate: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Applying")]
pub struct ApplyArgs {
    /// The id to label objects with, for `status` to find; may be reused [default: a new UUID]
    #[arg(long, value_name = "ID")]
    pub run_id: Option<RunId>,
    /// Wait for the rollout; false still waits for every step but the last [default: true]
    #[arg(long, value_name = "BOOL")]
    pub status_check: Option<bool>,
    /// Validate on the server, and apply nothing
    #[arg(long, value_name = "BOOL")]
    pub dry_run: Option<bool>,
    /// Dry-run every change on the server before applying any [default: true]
    #[arg(long, value_name = "BOOL")]
    pub validate: Option<bool>,
    /// Take fields from other managers, with a warning; false refuses instead [default: true]
    #[arg(long, value_name = "BOOL")]
    pub force_conflicts: Option<bool>,
    /// Take over what Helm or `kubectl create` made, and remove the fields that the manifests lack
    #[arg(long, value_name = "BOOL")]
    pub adopt: Option<bool>,
    /// Delete a Job that has failed, is stuck or has a new template, once it is not running, and run it anew
    #[arg(long, value_name = "BOOL")]
    pub replace_jobs: Option<bool>,
    /// Apply everything in one step, whatever its phase and wave, and hooks as ordinary Jobs
    #[arg(long, value_name = "BOOL")]
    pub ignore_order: Option<bool>,
    #[command(flatten)]
    pub care: CareArgs,
}

#[derive(Args)]
pub struct CareArgs {
    /// Restart and gate the workloads that read a ConfigMap or Secret which this run changes
    #[arg(long, value_name = "BOOL")]
    pub restart_on_config_change: Option<bool>,
    /// Make the refusal with this code a warning, even under --strict; repeatable
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    pub allow: Vec<Concern>,
    /// Refuse to go on if there is a doubt that is not allowed
    #[arg(long, value_name = "BOOL")]
    pub strict: Option<bool>,
}

#[derive(Args)]
#[command(next_help_heading = "Apps and going back")]
pub struct LifecycleArgs {
    /// Name these objects as an app, which gives them an inventory and revisions
    #[arg(long, value_name = "NAME")]
    pub app: Option<AppName>,
    /// Once the run is stable, delete what has left the app's manifests
    #[arg(long, value_name = "BOOL")]
    pub prune: Option<bool>,
    /// Undo the run if it fails, and wait until the earlier release serves again
    #[arg(long, value_name = "BOOL")]
    pub rollback_on_failure: Option<bool>,
    /// Create the namespace if it is missing
    #[arg(long, value_name = "BOOL")]
    pub create_namespace: Option<bool>,
}

#[derive(Args)]
#[command(next_help_heading = "Waiting")]
pub struct WaitArgs {
    /// The time for the whole command, such as 90, 90s or 1m30s [default: 10m]
    #[arg(long, visible_alias = "timeout", value_name = "DURATION", value_parser = values::deadline)]
    pub deadline: Option<Duration>,
    /// Let nothing that could still heal end the run early
    #[arg(long, value_name = "BOOL")]
    pub tolerate_failures_until_deadline: Option<bool>,
    #[command(flatten)]
    pub judging: JudgeArgs,
    /// How long every pod must stay up and ready [default: up for 5s]
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    pub stable_for: Option<Duration>,
    /// Stop at the first failure; false waits for the other verdicts [default: true]
    #[arg(long, value_name = "BOOL")]
    pub fail_fast: Option<bool>,
    /// Also wait until replaced pods are gone
    #[arg(long, value_name = "BOOL")]
    pub wait_for_old_pods: Option<bool>,
    /// Show the logs of all new pods until the verdict, not only those of hooks
    #[arg(long, value_name = "BOOL")]
    pub tail: Option<bool>,
}

#[derive(Args)]
pub struct JudgeArgs {
    /// How often a container may crash; the next crash fails the run [default: 2]
    #[arg(long, value_name = "N")]
    pub max_restarts: Option<u32>,
    /// How long a missing Secret, a pull error, a refused pod or a failing webhook may last [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    pub grace: Option<Duration>,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct ReportArgs {
    /// json prints one document on stdout, and the text on stderr
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: ReportFormat,
    #[command(flatten)]
    pub console: ConsoleArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct ConsoleArgs {
    /// Also write the report as JUnit XML
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub junit: Option<PathBuf>,
    /// Print only warnings and the final report
    #[arg(short, long, value_parser = BoolishValueParser::new())]
    pub quiet: bool,
    /// Also log each API request on stderr
    #[arg(short, long, value_parser = BoolishValueParser::new())]
    pub verbose: bool,
    /// auto uses colour in a terminal, unless NO_COLOR is set
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    pub color: ColorChoice,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ReportFormat {
    Text,
    Json,
}
