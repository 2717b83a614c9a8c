//! Gives each flag its `ROLLCHECK_*` variable.

use clap::{Arg, Command};

use crate::environment;

/// Skaffold's variables, each honoured below its `ROLLCHECK_` twin.
const SKAFFOLD: [(&str, &str); 6] = [
    ("default-repo", "SKAFFOLD_DEFAULT_REPO"),
    ("namespace", "SKAFFOLD_NAMESPACE"),
    ("profile", "SKAFFOLD_PROFILE"),
    ("context", "SKAFFOLD_KUBE_CONTEXT"),
    ("tolerate-failures-until-deadline", "SKAFFOLD_TOLERATE_FAILURES_UNTIL_DEADLINE"),
    ("label", "SKAFFOLD_LABEL"),
];

pub fn attach_all(command: Command) -> Command {
    command.mut_subcommands(|command| command.mut_args(attach))
}

/// The variables of a flag, in order of precedence.
pub fn of(arg: &Arg) -> Vec<String> {
    let Some(long) = arg.get_long() else { return Vec::new() };
    let names = [long].into_iter().chain(arg.get_visible_aliases().unwrap_or_default());
    let own = names.map(|name| format!("ROLLCHECK_{}", name.to_uppercase().replace('-', "_")));
    own.chain(SKAFFOLD.iter().filter(|(flag, _)| *flag == long).map(|(_, variable)| (*variable).into())).collect()
}

/// clap would take an empty variable for a value, so it is told of none.
fn attach(arg: Arg) -> Arg {
    let variables = of(&arg);
    let set = variables.iter().find(|name| environment::is_set(name));
    match set.or(variables.first().filter(|name| std::env::var_os(name).is_none())) {
        Some(name) => arg.env(name.clone()).hide_env_values(true).hide_env(false),
        None => arg,
    }
}
