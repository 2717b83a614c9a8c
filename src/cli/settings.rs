//! Turns flags into what the commands take.

use clap::{ArgMatches, ColorChoice, parser::ValueSource};

use super::args;
use crate::{
    cluster::Connection,
    commands::{Deploy, Input, Selection, Waiting, diff::Comparison, render::Render, status::Status},
    manifests::Sources,
    model::{RunId, Strictness, run_id},
    plan::PlanOptions,
    report::{Format, OutputSettings},
    verdict::Policy,
};

fn non_empty(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

fn is_typed(matches: &ArgMatches, flag: &str) -> bool {
    matches.value_source(flag) == Some(ValueSource::CommandLine)
}

pub fn output(args: &args::ReportArgs) -> OutputSettings {
    let format = match args.output {
        args::ReportFormat::Text => Format::Text,
        args::ReportFormat::Json => Format::Json,
    };
    console(&args.console, format)
}

pub fn diff_output(args: &args::DiffArgs) -> OutputSettings {
    let format = match args.output {
        args::DiffFormat::Text => Format::Text,
        args::DiffFormat::Json => Format::Json,
        args::DiffFormat::Markdown => Format::Markdown,
    };
    OutputSettings { is_diff: true, ..console(&args.console, format) }
}

fn console(args: &args::ConsoleArgs, format: Format) -> OutputSettings {
    let color = match args.color {
        ColorChoice::Auto => None,
        ColorChoice::Always => Some(true),
        ColorChoice::Never => Some(false),
    };
    let (junit, quiet, verbose) = (args.junit.clone(), args.quiet, args.verbose);
    OutputSettings { format, junit, quiet, verbose, color, annotate: true, is_diff: false }
}

fn input(
    sources: args::SourceArgs,
    place: args::PlaceArgs,
    impersonate: Option<String>,
    command: &'static str,
    matches: &ArgMatches,
) -> Input {
    let args::SourceArgs {
        mut filename,
        mut kustomize,
        recursive: _,
        profile,
        module,
        images,
        build_artifacts,
        label,
        verify,
    } = sources;
    // A source on the command line replaces one from the environment, whichever flag each is for.
    match (is_typed(matches, "filename"), is_typed(matches, "kustomize")) {
        (true, false) => kustomize.clear(),
        (false, true) => filename.clear(),
        _ => {}
    }
    Input {
        sources: Sources {
            filenames: filename,
            kustomizations: kustomize,
            profiles: profile.into_iter().filter(|name| !name.is_empty()).collect(),
            modules: module,
            images,
            profiles_from_environment: !is_typed(matches, "profile"),
            build_artifacts,
            labels: label,
            verify: verify.unwrap_or(false),
            command,
            namespace: non_empty(place.namespace),
            ..Sources::default()
        },
        connection: Connection {
            kubeconfig: non_empty(place.kubeconfig).map(Into::into),
            context: non_empty(place.context),
            impersonate: non_empty(impersonate),
        },
    }
}

pub fn policy(args: &args::JudgeArgs) -> Policy {
    let usual = Policy::default();
    Policy {
        max_restarts: args.max_restarts.unwrap_or(usual.max_restarts),
        grace: args.grace.unwrap_or(usual.grace),
        ..usual
    }
}

fn waiting(args: args::WaitArgs) -> Waiting {
    Waiting {
        deadline: args.deadline,
        tolerate_failures: args.tolerate_failures_until_deadline,
        fail_fast: args.fail_fast.unwrap_or(true),
        tail: args.tail.unwrap_or(false),
        policy: Policy {
            stable_for: args.stable_for,
            wait_for_old_pods: args.wait_for_old_pods.unwrap_or(false),
            ..policy(&args.judging)
        },
    }
}

/// A pipeline that pins Skaffold's run id means rollcheck's too.
fn pinned_run_id(sources: &args::SourceArgs) -> Option<RunId> {
    sources.label.iter().rfind(|(key, _)| key == run_id::SKAFFOLD_LABEL)?.1.parse().ok()
}

pub fn deploy(args: args::PlanArgs, matches: &ArgMatches) -> Result<Deploy, String> {
    let dry_run = args.applying.dry_run.unwrap_or(false);
    let mut deploy = plan(args, dry_run, matches);
    // A variable that is set for a whole pipeline yields to its dry runs.
    if dry_run && !deploy.options.validate && is_typed(matches, "validate") {
        return Err("--dry-run does nothing but validate, so it does not go with --validate=false".into());
    }
    deploy.options.validate |= dry_run;
    Ok(deploy)
}

pub fn diff(args: args::DiffArgs, matches: &ArgMatches) -> Result<Comparison, String> {
    if args.plan.applying.dry_run == Some(false) && is_typed(matches, "dry_run") {
        return Err("diff never applies anything, so it does not go with --dry-run=false".into());
    }
    let (exit_code, full) = (args.exit_code.unwrap_or(false), args.full.unwrap_or(false));
    Ok(Comparison { deploy: plan(args.plan, true, matches), exit_code, full })
}

fn plan(args: args::PlanArgs, preview: bool, matches: &ArgMatches) -> Deploy {
    let applying = args.applying;
    let options = PlanOptions {
        run: applying.run_id.or(pinned_run_id(&args.sources)).unwrap_or_else(RunId::random),
        force_conflicts: applying.force_conflicts.unwrap_or(true),
        replace_jobs: applying.replace_jobs.unwrap_or(false),
        verify: args.sources.verify.unwrap_or(false),
        ignore_order: applying.ignore_order.unwrap_or(false),
        restart_on_config_change: applying.restart_on_config_change.unwrap_or(false),
        validate: applying.validate.unwrap_or(true),
        wait: applying.status_check,
        preview,
        strictness: Strictness { allowed: applying.allow, strict: applying.strict.unwrap_or(false) },
    };
    let mut input = input(args.sources, args.connection.place, args.connection.impersonate, "deploy", matches);
    input.sources.ignore_order = options.ignore_order;
    Deploy { input, waiting: waiting(args.waiting), options }
}

pub fn render(args: args::RenderArgs, matches: &ArgMatches) -> Render {
    Render {
        run: args.run_id.or(pinned_run_id(&args.sources)),
        input: input(args.sources, args.place, None, "render", matches),
    }
}

pub fn status(args: args::StatusArgs, matches: &ArgMatches) -> Result<Status, String> {
    let has_files = !args.sources.filename.is_empty() || !args.sources.kustomize.is_empty();
    let mut choices = vec![
        (true, (!args.names.is_empty()).then_some(Selection::Names(args.names))),
        (is_typed(matches, "run_id"), args.run_id.map(Selection::Run)),
        (is_typed(matches, "selector"), non_empty(args.selector).map(Selection::Labels)),
        (is_typed(matches, "filename") || is_typed(matches, "kustomize"), has_files.then_some(Selection::Manifests)),
    ];
    choices.retain(|(_, selection)| selection.is_some());
    // Variables are often set for a whole pipeline, so they yield to the command line and to a run id.
    if choices.iter().filter(|(typed, _)| *typed).count() > 1 {
        return Err("status takes only one of KIND/NAME, --run-id, -l and -f".into());
    }
    choices.sort_by_key(|(typed, _)| !typed);
    let selection =
        choices.into_iter().find_map(|(_, selection)| selection).or(pinned_run_id(&args.sources).map(Selection::Run));
    let selection = selection.ok_or("status needs to know what to wait for: KIND/NAME, --run-id, -l or -f")?;

    let stray = ["profile", "module", "images", "build_artifacts", "recursive", "verify"]
        .into_iter()
        .find(|flag| is_typed(matches, flag));
    let stray_label =
        is_typed(matches, "label") && args.sources.label.iter().any(|(key, _)| key != run_id::SKAFFOLD_LABEL);
    if stray_label {
        return Err("--label adds labels when deploying; to select by label, use -l".into());
    }
    if let Some(flag) = stray.filter(|_| !matches!(selection, Selection::Manifests)) {
        return Err(format!("--{} has an effect only together with -f or -k", flag.replace('_', "-")));
    }
    let mut input = input(args.sources, args.connection.place, args.connection.impersonate, "deploy", matches);
    input.sources.already_applied = true;
    Ok(Status { selection, input, waiting: waiting(args.waiting) })
}
