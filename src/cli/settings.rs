//! Turns flags into what the commands take.

use clap::{ArgMatches, parser::ValueSource};

use super::args;
use crate::{
    cluster::Connection,
    commands::{
        Input, Patience,
        deploy::Deploy,
        render::Render,
        status::{Selection, Status},
    },
    manifests::Sources,
    model::{RunId, run_id},
    report,
    verdict::Policy,
};

fn non_empty(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

fn is_typed(matches: &ArgMatches, flag: &str) -> bool {
    matches.value_source(flag) == Some(ValueSource::CommandLine)
}

pub fn output(args: &args::Output) -> report::OutputSettings {
    let args::Output { output, junit, quiet, verbose, color } = args;
    report::OutputSettings {
        format: match output {
            args::ReportFormat::Text => report::Format::Text,
            args::ReportFormat::Json => report::Format::Json,
        },
        junit: junit.clone(),
        quiet: *quiet,
        verbose: *verbose,
        color: (*color != clap::ColorChoice::Auto).then_some(*color == clap::ColorChoice::Always),
        annotate: true,
    }
}

fn input(
    sources: args::Sources,
    place: args::Place,
    impersonate: Option<String>,
    command: &'static str,
    matches: &ArgMatches,
) -> Input {
    let args::Sources { mut filename, mut kustomize, recursive: _, profile, module, images, build_artifacts, label } =
        sources;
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

pub fn policy(args: &args::Patience) -> Policy {
    let usual = Policy::default();
    Policy {
        max_restarts: args.max_restarts.unwrap_or(usual.max_restarts),
        grace: args.grace.unwrap_or(usual.grace),
        ..usual
    }
}

fn patience(args: args::Waiting) -> Patience {
    Patience {
        deadline: args.deadline,
        tolerate_failures: args.tolerate_failures_until_deadline,
        fail_fast: args.fail_fast.unwrap_or(true),
        policy: Policy {
            stable_for: args.stable_for,
            wait_for_old_pods: args.wait_for_old_pods.unwrap_or(false),
            ..policy(&args.patience)
        },
    }
}

/// A pipeline that pins Skaffold's run id means rollcheck's too.
fn pinned_run_id(sources: &args::Sources) -> Option<RunId> {
    sources.label.iter().rfind(|(key, _)| key == run_id::SKAFFOLD_LABEL)?.1.parse().ok()
}

pub fn deploy(args: args::Deploy, matches: &ArgMatches) -> Result<Deploy, String> {
    let applying = args.applying;
    let (dry_run, validate) = (applying.dry_run.unwrap_or(false), applying.validate.unwrap_or(true));
    // A variable that is set for a whole pipeline yields to its dry runs.
    if dry_run && !validate && is_typed(matches, "validate") {
        return Err("--dry-run does nothing but validate, so it does not go with --validate=false".into());
    }
    Ok(Deploy {
        run: applying.run_id.or(pinned_run_id(&args.sources)).unwrap_or_else(RunId::random),
        input: input(args.sources, args.connection.place, args.connection.impersonate, "deploy", matches),
        patience: patience(args.waiting),
        status_check: applying.status_check,
        dry_run,
        validate: validate || dry_run,
        force_conflicts: applying.force_conflicts.unwrap_or(true),
        replace_jobs: applying.replace_jobs.unwrap_or(false),
    })
}

pub fn render(args: args::Render, matches: &ArgMatches) -> Render {
    Render {
        run: args.run_id.or(pinned_run_id(&args.sources)),
        input: input(args.sources, args.place, None, "render", matches),
    }
}

pub fn status(args: args::Status, matches: &ArgMatches) -> Result<Status, String> {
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

    let stray = ["profile", "module", "images", "build_artifacts", "recursive"]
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
    Ok(Status { selection, input, patience: patience(args.waiting) })
}
