//! Turns flags into what the commands take.

use clap::{ArgMatches, ColorChoice, parser::ValueSource};

use super::args;
use crate::{
    cluster::Connection,
    commands::{
        Deploy, Input, Target, Waiting,
        delete::{Delete, Doomed},
        diff::Comparison,
        render::Render,
        rollback::RollbackTo,
    },
    manifests::Sources,
    model::{RunId, Strictness, app::AppName, run_id},
    plan::{Direction, PlanOptions},
    report::{Format, OutputSettings},
    verdict::Policy,
};

pub(super) fn non_empty(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

pub(super) fn is_typed(matches: &ArgMatches, flag: &str) -> bool {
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
    OutputSettings { format, junit, quiet, verbose, color, annotate: true, ..OutputSettings::default() }
}

pub(super) fn input(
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
        default_repo,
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
            default_repo: non_empty(default_repo),
            labels: label,
            verify: verify.unwrap_or(false),
            command,
            namespace: non_empty(place.namespace.clone()),
            ..Sources::default()
        },
        connection: connection(place, impersonate),
    }
}

fn connection(place: args::PlaceArgs, impersonate: Option<String>) -> Connection {
    Connection {
        kubeconfig: non_empty(place.kubeconfig).map(Into::into),
        context: non_empty(place.context),
        impersonate: non_empty(impersonate),
        ..Connection::default()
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

pub(super) fn waiting(args: args::WaitArgs) -> Waiting {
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
pub(super) fn pinned_run_id(sources: &args::SourceArgs) -> Option<RunId> {
    sources.label.iter().rfind(|(key, _)| key == run_id::SKAFFOLD_LABEL)?.1.parse().ok()
}

pub fn deploy(args: args::PlanArgs, matches: &ArgMatches) -> Result<Deploy, String> {
    let dry_run = args.applying.dry_run.unwrap_or(false);
    let mut deploy = plan(args, dry_run, matches)?;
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
    Ok(Comparison { deploy: plan(args.plan, true, matches)?, exit_code, full })
}

fn plan(args: args::PlanArgs, preview: bool, matches: &ArgMatches) -> Result<Deploy, String> {
    let (applying, lifecycle) = (args.applying, args.lifecycle);
    let prune = lifecycle.prune.unwrap_or(false);
    if prune && lifecycle.app.is_none() {
        return Err("--prune needs --app, whose inventory says what may be deleted".into());
    }
    let given_run_id = applying.run_id.or(pinned_run_id(&args.sources));
    let options = PlanOptions {
        run: given_run_id.clone().unwrap_or_else(RunId::random),
        force_conflicts: applying.force_conflicts.unwrap_or(true),
        adopt: applying.adopt.unwrap_or(false),
        of_helm: Default::default(),
        replace_jobs: applying.replace_jobs.unwrap_or(false),
        verify: args.sources.verify.unwrap_or(false),
        ignore_order: applying.ignore_order.unwrap_or(false),
        restart_on_config_change: applying.care.restart_on_config_change.unwrap_or(false),
        validate: applying.validate.unwrap_or(true),
        wait: applying.status_check,
        preview,
        strictness: Strictness { allowed: applying.care.allow, strict: applying.care.strict.unwrap_or(false) },
        app: None,
        direction: Direction::Forward,
    };
    let mut input = input(args.sources, args.connection.place, args.connection.impersonate, "deploy", matches);
    input.sources.ignore_order = options.ignore_order;
    input.sources.create_namespace = lifecycle.create_namespace.unwrap_or(false);
    Ok(Deploy {
        input,
        waiting: waiting(args.waiting),
        options,
        is_run_id_given: given_run_id.is_some(),
        app: lifecycle.app,
        prune,
        rollback_on_failure: lifecycle.rollback_on_failure.unwrap_or(false),
        create_namespace: lifecycle.create_namespace.unwrap_or(false),
    })
}

pub fn target(name: AppName, args::ConnectionArgs { place, impersonate }: args::ConnectionArgs) -> Target {
    let sources = Sources { namespace: non_empty(place.namespace.clone()), ..Sources::default() };
    Target { name, input: Input { sources, connection: connection(place, impersonate) } }
}

pub fn rollback(args: args::RollbackArgs, matches: &ArgMatches) -> Result<RollbackTo, String> {
    if args.waiting.fail_fast == Some(true) && is_typed(matches, "fail_fast") {
        return Err("a rollback restores and judges all that it can, so it does not go with --fail-fast".into());
    }
    let options = PlanOptions {
        preview: args.dry_run.unwrap_or(false),
        strictness: Strictness { allowed: args.allow, strict: false },
        direction: Direction::ToRevision { overwrite: args.overwrite.unwrap_or(false) },
        ..PlanOptions::new(args.run_id.unwrap_or_else(RunId::random))
    };
    Ok(RollbackTo {
        target: target(args.app, args.connection),
        number: args.to,
        waiting: waiting(args.waiting),
        options,
    })
}

pub fn delete(args: args::DeleteArgs, matches: &ArgMatches) -> Result<Delete, String> {
    let has_files = !args.sources.filename.is_empty() || !args.sources.kustomize.is_empty();
    let has_typed_files = is_typed(matches, "filename") || is_typed(matches, "kustomize");
    // Variables are often set for a whole pipeline, so they yield to the command line. Two of them are not guessed at.
    let doomed = match args.app {
        Some(_) if has_files && has_typed_files == is_typed(matches, "app") => {
            return Err("delete takes only one of --app and -f".into());
        }
        Some(name) if !has_typed_files => {
            reject_flags_for_files(matches)?;
            Doomed::App(target(name, args.connection))
        }
        _ if has_files => {
            let mut input = input(args.sources, args.connection.place, args.connection.impersonate, "deploy", matches);
            input.sources.already_applied = true;
            Doomed::Manifests(input)
        }
        _ => return Err("delete needs to know what to delete: --app, -f or -k".into()),
    };
    if is_typed(matches, "label") {
        return Err("--label adds labels when deploying; nothing is ever deleted by label".into());
    }
    Ok(Delete { doomed, deadline: args.deadline, allowed: args.allow, dry_run: args.dry_run.unwrap_or(false) })
}

/// For a command that reads no manifests this time.
pub(super) fn reject_flags_for_files(matches: &ArgMatches) -> Result<(), String> {
    let flags = ["profile", "module", "images", "build_artifacts", "default_repo", "recursive", "verify"];
    match flags.into_iter().find(|flag| is_typed(matches, flag)) {
        Some(flag) => Err(format!("--{} has an effect only together with -f or -k", flag.replace('_', "-"))),
        None => Ok(()),
    }
}

pub fn render(args: args::RenderArgs, matches: &ArgMatches) -> Render {
    Render {
        run: args.run_id.or(pinned_run_id(&args.sources)),
        input: input(args.sources, args.place, None, "render", matches),
    }
}
