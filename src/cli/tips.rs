//! What to say about a flag that rollcheck does not have, above all one from kubectl, Helm, kapp or Skaffold.
//!
//! clap names the flag that is spelt most alike, which for `--force` would be `--force-conflicts`.

use clap::{
    Command, Error,
    error::{ContextKind, ContextValue, ErrorKind},
};

/// Flags of other tools, and what takes their place.
struct Tip {
    flags: &'static [&'static str],
    /// A flag of the commands that the tip is true of, or empty if it is true of all.
    commands_with: &'static str,
    text: &'static str,
}

const fn tip(flags: &'static [&'static str], commands_with: &'static str, text: &'static str) -> Tip {
    Tip { flags, commands_with, text }
}

/// The first that fits counts.
const TIPS: &[Tip] = &[
    tip(
        &["--atomic", "--cleanup-on-fail", "--auto-rollback"],
        "rollback-on-failure",
        "--rollback-on-failure undoes a run that fails",
    ),
    tip(
        &["--wait", "--wait-for-jobs", "--watch", "-w", "--no-wait"],
        "status-check",
        "waiting is the default, for Jobs too; --status-check=false only applies",
    ),
    tip(&["--watch", "-w", "--no-wait"], "wait", "waiting is the default; --wait=false reports at once"),
    tip(&["--wait", "--wait-for-jobs", "--watch", "-w"], "deadline", "waiting is the default; --deadline limits it"),
    tip(
        &[
            "--wait-timeout",
            "--apply-timeout",
            "--wait-resource-timeout",
            "--request-timeout",
            "--status-check-deadline",
        ],
        "deadline",
        "--deadline limits the whole command",
    ),
    tip(&["--for"], "grace", "the annotation rollcheck.dev/ready-when takes the conditions of `kubectl wait`"),
    tip(
        &["--force", "--force-replace", "--replace"],
        "replace-jobs",
        "rollcheck never deletes an object to force a change, except a Job with --replace-jobs",
    ),
    tip(&["--force", "--force-replace"], "overwrite", "--overwrite also restores what someone else has changed"),
    tip(
        &["--force", "--now", "--grace-period"],
        "allow",
        "rollcheck never forces a deletion; `delete --allow DataLoss` also deletes what may hold data",
    ),
    tip(&["--server-side"], "force-conflicts", "server-side apply is the default, and the only way"),
    tip(&["--field-manager"], "force-conflicts", "the field manager is always rollcheck"),
    tip(
        &["--overwrite"],
        "force-conflicts",
        "taking fields from others is the default; --force-conflicts=false refuses",
    ),
    tip(&["--install"], "adopt", "creating what is missing is the default; for a chart, use `rollcheck helm upgrade`"),
    tip(
        &["--take-ownership", "--dangerous-override-ownership-of-existing-resources"],
        "adopt",
        "--adopt takes over what Helm or `kubectl create` made, and --allow OtherApp what another app has",
    ),
    tip(&["--recreate-pods"], "adopt", "--restart-on-config-change restarts the pods whose configuration changes"),
    tip(&["--no-hooks"], "ignore-order", "hooks always run; --ignore-order applies them as ordinary Jobs"),
    tip(
        &["--selector", "-l", "--all", "--prune-allowlist", "--prune-whitelist", "--applyset"],
        "prune",
        "all of the manifests are applied; --app NAME --prune deletes what has left them",
    ),
    tip(&["--selector", "-l", "--all"], "filename", "objects are named by the manifests of -f, not by a label"),
    tip(
        &["--record", "--history-max", "--app-changes-max-to-keep"],
        "prune",
        "--app NAME keeps the last ten revisions",
    ),
    tip(&["--to-revision", "--revision"], "to", "--to names the revision"),
    tip(&["--cascade"], "allow", "what an object owns always goes with it"),
    tip(&["--ignore-not-found"], "allow", "passing over what is already gone is the default"),
    tip(
        &["--set", "--set-string", "--set-file", "--set-json", "--values", "--reuse-values", "--reset-values"],
        "",
        "that is a flag of Helm's; `rollcheck helm upgrade NAME CHART ...` passes it on",
    ),
    tip(&["--diff-run", "--diff-changes", "-c", "--diff"], "", "`rollcheck diff` shows what a deploy would change"),
    tip(&["--server-dry-run"], "dry-run", "--dry-run validates on the server"),
    tip(&["--yes", "-y", "--non-interactive", "--interactive"], "", "rollcheck never asks, so no flag is needed"),
    tip(&["--file"], "filename", "-f or --filename names the manifests"),
    tip(&["--into-ns"], "namespace", "--namespace is for the objects that name none"),
    tip(&["--kubeconfig-context"], "context", "--context chooses the context"),
    tip(&["--kube-as-user"], "as", "--as acts as another user"),
    tip(
        &["--server", "-s", "--cluster", "--user", "--token", "--certificate-authority", "--insecure-skip-tls-verify"],
        "kubeconfig",
        "the cluster and the credentials come from the kubeconfig; --kubeconfig and --context choose them",
    ),
    tip(&["--logs", "--logs-all", "--follow"], "tail", "--tail shows the logs of new pods"),
    tip(&["--debug", "--verbosity", "--v"], "verbose", "--verbose logs each request"),
    tip(&["--json"], "output", "--output json prints the report as JSON"),
    tip(&["--no-color"], "color", "--color never turns colour off"),
    tip(&["--labels"], "label", "--label adds labels to each object"),
    tip(&["--tag", "-t", "--image"], "images", "--images NAME=REFERENCE replaces an image"),
    tip(&["--skip-render"], "filename", "give the rendered manifests to -f"),
    tip(
        &["--iterative-status-check"],
        "ignore-order",
        "the annotation rollcheck.dev/wave makes objects wait for others",
    ),
    tip(&["--port-forward"], "", "rollcheck forwards no ports; use `kubectl port-forward`"),
];

/// Gives the error for an unknown flag a tip that helps, or none. `words` are the program's arguments, its name first.
pub fn improve(mut error: Error, mut program: Command, words: &[String]) -> Error {
    program.build();
    let command = words.get(1).and_then(|name| program.find_subcommand(name));
    let (Some(command), Some(ContextValue::String(flag))) = (command, error.get(ContextKind::InvalidArg)) else {
        return error;
    };
    if error.kind() != ErrorKind::UnknownArgument || !flag.starts_with('-') {
        return error;
    }
    let tip = advice(flag, command, &program);
    error.remove(ContextKind::SuggestedArg);
    error.remove(ContextKind::Suggested);
    // clap's usage line shows the flag that it had in mind.
    error.insert(ContextKind::Usage, ContextValue::StyledStr(command.clone().render_usage()));
    if let Some(tip) = tip {
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

fn advice(flag: &str, command: &Command, program: &Command) -> Option<String> {
    let is_true_here = |tip: &Tip| tip.commands_with.is_empty() || has(command, tip.commands_with);
    if let Some(tip) = TIPS.iter().find(|tip| tip.flags.contains(&flag) && is_true_here(tip)) {
        return Some(tip.text.into());
    }
    let name = flag.strip_prefix("--")?;
    let others: Vec<_> = program.get_subcommands().filter(|other| has(other, name)).map(Command::get_name).collect();
    if !others.is_empty() {
        return Some(format!("{flag} is a flag of {}, not of {}", others.join(", "), command.get_name()));
    }
    let is_of_another_tool = TIPS.iter().any(|tip| tip.flags.contains(&flag));
    let meant = long_flags(command).filter(|own| is_slip_for(name, own) && !is_of_another_tool);
    let meant = meant.min_by_key(|own| strsim::damerau_levenshtein(name, own))?;
    Some(format!("a similar flag exists: --{meant}"))
}

fn long_flags(command: &Command) -> impl Iterator<Item = &str> {
    command.get_arguments().filter_map(clap::Arg::get_long_and_visible_aliases).flatten()
}

fn has(command: &Command, name: &str) -> bool {
    long_flags(command).any(|own| own == name)
}

/// Whether what was typed is the flag cut short, or has one wrong letter in five at most.
fn is_slip_for(typed: &str, flag: &str) -> bool {
    let is_cut_short = typed.len() >= 4 && flag.starts_with(typed);
    is_cut_short || strsim::damerau_levenshtein(typed, flag) <= (flag.len() / 5).min(2)
}

#[cfg(test)]
mod tests {
    use super::{super::definition, *};

    fn error_of(line: &str) -> String {
        let words: Vec<_> = ["rollcheck"].into_iter().chain(line.split(' ')).map(String::from).collect();
        improve(definition().try_get_matches_from(&words).unwrap_err(), definition(), &words).to_string()
    }

    #[test]
    fn a_flag_gets_the_tip_that_is_true_of_its_command() {
        for (line, tip) in [
            ("deploy --atomic", "--rollback-on-failure undoes"),
            ("deploy --wait=true", "waiting is the default, for Jobs too"),
            ("status --watch", "waiting is the default; --wait=false"),
            ("deploy --force", "rollcheck never deletes an object to force"),
            ("rollback --force", "--overwrite also restores"),
            ("delete --force", "rollcheck never forces a deletion"),
            ("deploy -f a -y", "rollcheck never asks"),
            ("status --prune", "--prune is a flag of deploy, diff, not of status"),
            ("deploy --dedline 5", "a similar flag exists: --deadline"),
            ("deploy --rollback", "a similar flag exists: --rollback-on-failure"),
        ] {
            let error = error_of(line);
            assert!(error.contains(&format!("tip: {tip}")) && error.matches("tip:").count() == 1, "{line}: {error}");
        }
    }

    #[test]
    fn no_unrelated_flag_is_named() {
        for line in ["deploy --description x", "deploy --filter-kind x", "history --force-update", "status --atomic"] {
            let error = error_of(line);
            assert!(
                !error.contains("tip:") && !error.lines().any(|line| line.contains("Usage") && line.contains("--fo")),
                "{error}"
            );
        }
        assert!(!error_of("deploy --force").contains("--force-conflicts"));
    }

    #[test]
    fn every_tip_names_only_flags_that_exist_and_can_be_reached() {
        let program = definition();
        for Tip { flags, commands_with, text } in TIPS {
            let commands: Vec<_> =
                program.get_subcommands().filter(|it| commands_with.is_empty() || has(it, commands_with)).collect();
            for name in text.split([' ', '=', ';']).filter_map(|word| word.strip_prefix("--")) {
                assert!(commands.iter().any(|command| has(command, name)), "{text}");
            }
            for flag in *flags {
                assert!(commands.iter().any(|command| !has(command, flag.trim_start_matches('-'))), "{flag}");
            }
        }
    }
}
