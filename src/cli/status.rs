//! Turns the flags of `status` into what it is asked about.

use clap::ArgMatches;

use super::{
    args::StatusArgs,
    settings::{input, is_typed, non_empty, pinned_run_id, reject_flags_for_files, waiting},
};
use crate::{
    commands::{Reach, Selection, status::Status},
    model::run_id,
};

const SELECTORS: &str = "KIND/NAME, --run-id, --app, -l, -f and --all";

pub fn settings(args: StatusArgs, matches: &ArgMatches) -> Result<Status, String> {
    let selection = selection(&args, matches)?;
    let stray_label =
        is_typed(matches, "label") && args.sources.label.iter().any(|(key, _)| key != run_id::SKAFFOLD_LABEL);
    if stray_label {
        return Err("--label adds labels when deploying; to select by label, use -l".into());
    }
    if !matches!(selection, Selection::Manifests) {
        reject_flags_for_files(matches)?;
    }
    let waits = args.wait.unwrap_or(true);
    if !waits && let Some(flag) = ["tail", "fail_fast"].into_iter().find(|flag| is_typed(matches, flag)) {
        return Err(format!(
            "--{} has an effect only while waiting, so it does not go with --wait=false",
            flag.replace('_', "-")
        ));
    }
    let mut input = input(args.sources, args.connection.place, args.connection.impersonate, "deploy", matches);
    input.sources.already_applied = true;
    Ok(Status { selection, input, waiting: waiting(args.waiting), waits })
}

/// One way of saying what to wait for.
struct Choice {
    /// Whether it is on the command line, as opposed to in a variable.
    is_typed: bool,
    selection: Selection,
}

/// Variables are often set for a whole pipeline, so they yield to the command line.
fn selection(args: &StatusArgs, matches: &ArgMatches) -> Result<Selection, String> {
    let (typed, of_variables): (Vec<_>, Vec<_>) = choices(args, matches)?.partition(|choice| choice.is_typed);
    if typed.len() > 1 {
        return Err(format!("status takes only one of {SELECTORS}; -A goes with -l or --all"));
    }
    match typed.into_iter().chain(of_variables).next() {
        Some(choice) => Ok(choice.selection),
        None => Err(format!("status needs to know what to wait for: one of {SELECTORS}")),
    }
}

/// Those that were given. Among variables, the first wins.
fn choices(args: &StatusArgs, matches: &ArgMatches) -> Result<impl Iterator<Item = Choice>, String> {
    let typed = |flag| is_typed(matches, flag);
    let reach = reach(args, matches)?;
    let has_files = !args.sources.filename.is_empty() || !args.sources.kustomize.is_empty();
    // -A says where -l looks, and by itself stands for --all.
    let wants_all = args.all.unwrap_or(args.all_namespaces);
    let is_all_typed = typed("all") || typed("all_namespaces") && !typed("selector");
    let choices = [
        (true, (!args.names.is_empty()).then(|| Selection::Names(args.names.clone()))),
        (typed("run_id"), args.run_id.clone().map(Selection::Run)),
        (typed("app"), args.app.clone().map(Selection::App)),
        (typed("selector"), non_empty(args.selector.clone()).map(|selector| Selection::Labels(selector, reach))),
        (typed("filename") || typed("kustomize"), has_files.then_some(Selection::Manifests)),
        (false, pinned_run_id(&args.sources).map(Selection::Run)),
        (is_all_typed, wants_all.then_some(Selection::Workloads(reach))),
    ];
    Ok(choices.into_iter().filter_map(|(is_typed, selection)| Some(Choice { is_typed, selection: selection? })))
}

fn reach(args: &StatusArgs, matches: &ArgMatches) -> Result<Reach, String> {
    match (args.all_namespaces, is_typed(matches, "namespace")) {
        (true, true) if is_typed(matches, "all_namespaces") => {
            Err("-A looks in every namespace, so it does not go with --namespace".into())
        }
        (true, false) => Ok(Reach::Cluster),
        _ => Ok(Reach::Namespace),
    }
}
