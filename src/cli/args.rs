//! The flags. Help, completions, the man page and docs/commands.md all come from here.

use std::{path::PathBuf, time::Duration};

use clap::{
    ArgAction, Args, ColorChoice, Parser, Subcommand, ValueEnum, ValueHint,
    builder::{BoolishValueParser, ValueParser},
};

use super::values;
use crate::model::{Concern, RunId, app::AppName, duration};

pub const EXIT_CODES: &str = "\
Exit codes:
    0  stable            Everything checked is ready.
    1  failed            Something is broken, and waiting will not help.
    2  badInput          Bad flags or manifests, a refusal, or an unknown run id. Nothing was changed.
    3  deadlineExceeded  Still not ready at the deadline.
    4  clusterError      The cluster was unreachable, refused, or failed midway.
    5  superseded        Someone else reverted, replaced or deleted what was applied.
  130  interrupted       SIGINT. SIGTERM gives 143.";

const DIFF_HELP: &str = "\
Examples:
  rollcheck diff -f manifests/
  rollcheck diff -k overlays/prod -o markdown > comment.md

It takes all of deploy's flags, so that one command line serves both.
It waits for nothing, so of the flags under Waiting only --deadline and --grace have a say.

Exit codes: 0; 1 with --exit-code if anything would change; 2 for bad input or a refusal; 4 for a cluster error.";

const DELETE_HELP: &str = "\
Examples:
  rollcheck delete --app shop --dry-run
  rollcheck delete --app preview -n pr-42 --allow DataLoss
  rollcheck delete -f manifests/

Exit codes: 0 once all has gone that no rule spares; 2 for bad input; 3 if something is still there at the deadline;
4 for a cluster error; 5 if someone has deployed or changed it meanwhile.";

fn examples(lines: &[&str]) -> String {
    format!("Examples:\n  {}\n\n{EXIT_CODES}", lines.join("\n  "))
}

/// Applies Kubernetes manifests, watches the rollout and gates a pipeline by its exit code
#[derive(Parser)]
#[command(name = "rollcheck", version, max_term_width = 110, after_help = examples(&[
    "rollcheck deploy -f manifests/",
    "rollcheck diff -f manifests/",
    "rollcheck helm upgrade --install shop ./chart",
    "rollcheck status --run-id build-417",
    "rollcheck status deployment/web",
]))]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Apply manifests, wait for the rollout, and report
    #[command(after_help = examples(&[
        "rollcheck deploy -f manifests/",
        "rollcheck deploy -k overlays/staging --images web=registry.example.com/web:v2",
        "rollcheck deploy -f manifests/ --app shop --prune --rollback-on-failure",
        "rollcheck deploy -f manifests/ --run-id build-417 --status-check=false",
    ]))]
    Deploy(DeployArgs),
    /// Show what deploy would change, and what would follow; changes nothing
    #[command(after_help = DIFF_HELP)]
    Diff(DiffArgs),
    /// Run Helm's install, upgrade or rollback, and gate the release
    #[command(after_help = examples(&[
        "rollcheck helm upgrade --install shop ./chart -f prod.yaml",
        "rollcheck helm --rollback-on-failure --junit report.xml upgrade shop ./chart -n shop",
        "rollcheck helm rollback shop",
    ]))]
    Helm(HelmArgs),
    /// Wait for an earlier run, or for what another tool applied
    #[command(after_help = examples(&[
        "rollcheck status --run-id build-417",
        "rollcheck status deployment/web job/migrate",
        "helm get manifest shop | rollcheck status -f -",
    ]))]
    Status(StatusArgs),
    /// Bring back an app's earlier revision, and wait until it serves
    #[command(after_help = examples(&["rollcheck rollback --app shop", "rollcheck rollback --app shop --to 7 --dry-run"]))]
    Rollback(RollbackArgs),
    /// List an app's revisions
    #[command(after_help = "Example:\n  rollcheck history --app shop")]
    History(HistoryArgs),
    /// Delete an app, or what manifests name, and wait until it has gone; spares what holds data
    #[command(after_help = DELETE_HELP)]
    Delete(DeleteArgs),
    /// Print what deploy would apply, Secrets included; needs no cluster
    Render(RenderArgs),
    /// Judge saved `kubectl get -o yaml` output; needs no cluster
    #[command(after_help = "Example:\n  kubectl get all,events -o yaml | rollcheck explain -f -\n\n\
                            Exits 0 if all is ready or unchecked, 1 if something has failed, 3 if something is pending.")]
    Explain(ExplainArgs),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man,
}

#[derive(Args)]
pub struct DeployArgs {
    #[command(flatten)]
    pub plan: PlanArgs,
    #[command(flatten)]
    pub output: ReportArgs,
}

#[derive(Args)]
pub struct DiffArgs {
    #[command(flatten)]
    pub plan: PlanArgs,
    /// json and markdown go to stdout, and warnings to stderr
    #[arg(short, long, value_name = "FORMAT", default_value = "text", help_heading = "Output")]
    pub output: DiffFormat,
    /// Exit with 1 if anything would change
    #[arg(long, value_name = "BOOL", help_heading = "Output")]
    pub exit_code: Option<bool>,
    /// Show every new object whole, and name every object of a group
    #[arg(long, value_name = "BOOL", help_heading = "Output")]
    pub full: Option<bool>,
    #[command(flatten)]
    pub console: ConsoleArgs,
}

#[derive(Args)]
pub struct PlanArgs {
    #[command(flatten)]
    pub sources: SourceArgs,
    #[command(flatten)]
    pub connection: ConnectionArgs,
    #[command(flatten)]
    pub applying: ApplyArgs,
    #[command(flatten)]
    pub lifecycle: LifecycleArgs,
    #[command(flatten)]
    pub waiting: WaitArgs,
}

#[derive(Args)]
pub struct HelmArgs {
    /// Helm's command and all its arguments. Its --wait, --timeout, --atomic, --rollback-on-failure and --dry-run become rollcheck's
    #[arg(value_name = "HELM_ARGUMENTS", required = true, trailing_var_arg = true, allow_hyphen_values = true)]
    pub words: Vec<String>,
    /// The id to record the run under, for `status` to find; may be reused [default: a new UUID]
    #[arg(long, value_name = "ID")]
    pub run_id: Option<RunId>,
    /// Wait for the rollout; false still waits for Helm's hooks [default: true]
    #[arg(long, value_name = "BOOL")]
    pub status_check: Option<bool>,
    /// Validate on the server, and apply nothing
    #[arg(long, value_name = "BOOL")]
    pub dry_run: Option<bool>,
    /// Undo the run if it fails, and wait until the earlier release serves again
    #[arg(long, value_name = "BOOL")]
    pub rollback_on_failure: Option<bool>,
    #[command(flatten)]
    pub care: CareArgs,
    #[command(flatten)]
    pub connection: ConnectionArgs,
    #[command(flatten)]
    pub waiting: WaitArgs,
    #[command(flatten)]
    pub output: ReportArgs,
}

#[derive(Args)]
pub struct StatusArgs {
    /// Objects to wait for, such as deployment/web
    #[arg(value_name = "KIND/NAME")]
    pub names: Vec<String>,
    /// Wait for the run with this id
    #[arg(long, value_name = "ID", help_heading = "What to wait for")]
    pub run_id: Option<RunId>,
    /// Wait for this app's current revision
    #[arg(long, value_name = "NAME", help_heading = "What to wait for")]
    pub app: Option<AppName>,
    /// Wait for the objects that match this label selector
    #[arg(short = 'l', long, help_heading = "What to wait for")]
    pub selector: Option<String>,
    #[command(flatten)]
    pub sources: SourceArgs,
    #[command(flatten)]
    pub connection: ConnectionArgs,
    #[command(flatten)]
    pub waiting: WaitArgs,
    #[command(flatten)]
    pub output: ReportArgs,
}

#[derive(Args)]
pub struct RollbackArgs {
    /// The app
    #[arg(long, value_name = "NAME")]
    pub app: AppName,
    /// The revision to bring back [default: the newest stable one that differs from the current one]
    #[arg(long, value_name = "REVISION")]
    pub to: Option<u64>,
    /// The id to label objects with, for `status` to find; may be reused [default: a new UUID]
    #[arg(long, value_name = "ID")]
    pub run_id: Option<RunId>,
    /// Say what would be restored and deleted, and change nothing
    #[arg(long, value_name = "BOOL")]
    pub dry_run: Option<bool>,
    /// Also restore what someone else has changed since
    #[arg(long, value_name = "BOOL")]
    pub overwrite: Option<bool>,
    /// Irreversible goes back past such a Job, DataLoss deletes what may hold data, OtherApp takes objects back
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    pub allow: Vec<Concern>,
    #[command(flatten)]
    pub connection: ConnectionArgs,
    #[command(flatten)]
    pub waiting: WaitArgs,
    #[command(flatten)]
    pub output: ReportArgs,
}

#[derive(Args)]
pub struct HistoryArgs {
    /// The app
    #[arg(long, value_name = "NAME")]
    pub app: AppName,
    #[command(flatten)]
    pub connection: ConnectionArgs,
    #[command(flatten)]
    pub output: ReportArgs,
}

#[derive(Args)]
pub struct DeleteArgs {
    /// Delete this app's objects, and its history
    #[arg(long, value_name = "NAME")]
    pub app: Option<AppName>,
    /// Say what would be deleted, and delete nothing
    #[arg(long, value_name = "BOOL")]
    pub dry_run: Option<bool>,
    /// DataLoss also deletes what may hold data; with -f, OtherApp deletes what an app or another tool manages
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    pub allow: Vec<Concern>,
    /// The time for the whole command, such as 90, 90s or 1m30s [default: 10m]
    #[arg(long, visible_alias = "timeout", value_name = "DURATION", value_parser = values::deadline)]
    pub deadline: Option<Duration>,
    #[command(flatten)]
    pub sources: SourceArgs,
    #[command(flatten)]
    pub connection: ConnectionArgs,
    #[command(flatten)]
    pub output: ReportArgs,
}

#[derive(Args)]
pub struct RenderArgs {
    #[command(flatten)]
    pub sources: SourceArgs,
    /// Label the objects with this run id
    #[arg(long, value_name = "ID")]
    pub run_id: Option<RunId>,
    #[command(flatten)]
    pub place: PlaceArgs,
}

#[derive(Args)]
pub struct ExplainArgs {
    /// A file or folder of saved objects, or - for stdin; repeatable
    #[arg(short, long, value_name = "PATH", required = true, value_hint = ValueHint::AnyPath)]
    pub filename: Vec<PathBuf>,
    #[command(flatten, next_help_heading = "Judging")]
    pub judging: JudgeArgs,
    #[command(flatten)]
    pub output: ReportArgs,
}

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

/// `--flag`, `--flag=true` or `--flag=false`.
fn switch(arg: clap::Arg) -> clap::Arg {
    let parser =
        if arg.get_id() == "dry_run" { ValueParser::new(values::dry_run) } else { BoolishValueParser::new().into() };
    arg.action(ArgAction::Set)
        .value_name("BOOL")
        .num_args(0..=1)
        .require_equals(true)
        .default_missing_value("true")
        .value_parser(parser)
        .hide_possible_values(true)
}

/// Gives every boolean flag but the ones with a short form its `=BOOL`, as kubectl's and Skaffold's have.
pub fn with_switches(command: clap::Command) -> clap::Command {
    let is_switch = |arg: &clap::Arg| arg.get_value_names().is_some_and(|names| names == ["BOOL"]);
    command.mut_subcommands(|command| command.mut_args(|arg| if is_switch(&arg) { switch(arg) } else { arg }))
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

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum DiffFormat {
    Text,
    Json,
    Markdown,
}
