//! The commands and their flags. Help, completions, the man page and docs/commands.md all come from here.

mod groups;

use std::{path::PathBuf, time::Duration};

use clap::{
    ArgAction, Args, Parser, Subcommand, ValueEnum, ValueHint,
    builder::{BoolishValueParser, ValueParser},
};

pub use groups::*;

use super::values;
use crate::model::{Concern, RunId, app::AppName};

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
    /// Wait for an earlier run or for what another tool applied, or say what is unhealthy now
    #[command(after_help = examples(&[
        "rollcheck status --run-id build-417",
        "rollcheck status deployment/web job/migrate",
        "rollcheck status --all --wait=false",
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
    /// Wait for every workload in the namespace
    #[arg(long, value_name = "BOOL", help_heading = "What to wait for")]
    pub all: Option<bool>,
    /// The same in every namespace, or with -l what matches there
    #[arg(short = 'A', long, value_parser = BoolishValueParser::new(), help_heading = "What to wait for")]
    pub all_namespaces: bool,
    /// false reports at once and records nothing; the exit code is 3 if something is pending [default: true]
    #[arg(long, value_name = "BOOL", help_heading = "Waiting")]
    pub wait: Option<bool>,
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

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum DiffFormat {
    Text,
    Json,
    Markdown,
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
