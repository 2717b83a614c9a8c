//! Flags in, exit code out. This is the one place where exit codes are decided.

mod args;
mod helm;
mod manual;
mod settings;
mod status;
mod supervise;
mod tips;
mod values;
mod variables;

use std::{
    io::{self, BufWriter, Write},
    process::ExitCode,
};

use clap::{ArgMatches, CommandFactory, FromArgMatches};

use crate::{
    commands::{self, Session, Stop},
    manifests::{
        self,
        helm::{POST_RENDER, post_render},
    },
    report::{self, Console, Format, Verdict},
};
use args::{Cli, Command};
use supervise::{Ending, supervise};

/// Runs rollcheck with the process's arguments and environment.
pub fn run() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|word| word == POST_RENDER) {
        return post_render().map_or_else(|error| fail_as_post_renderer(&error), |()| ExitCode::SUCCESS);
    }
    let parsed = definition().try_get_matches().and_then(|matches| Ok((Cli::from_arg_matches(&matches)?, matches)));
    match parsed {
        Ok((cli, matches)) => dispatch(cli.command, matches.subcommand().map_or(&matches, |(_, matches)| matches)),
        Err(error) => usage(&tips::improve(error, definition(), &words())),
    }
}

/// Helm quotes the message.
fn fail_as_post_renderer(error: &io::Error) -> ExitCode {
    let _ = writeln!(io::stderr(), "rollcheck cannot post-render: {error}");
    exit_code(Verdict::BadInput).into()
}

fn definition() -> clap::Command {
    let command = variables::attach_all(args::with_switches(Cli::command())).args_override_self(true);
    let program = std::env::args_os().next().map(std::path::PathBuf::from).unwrap_or_default();
    let is_plugin = program.file_stem().is_some_and(|name| name == "kubectl-rollcheck");
    command.bin_name(if is_plugin { "kubectl rollcheck" } else { "rollcheck" })
}

fn dispatch(command: Command, matches: &ArgMatches) -> ExitCode {
    match command {
        Command::Deploy(args) => execute(settings::output(&args.output), async |session| {
            commands::deploy::run(session, settings::deploy(args.plan, matches).map_err(Stop::bad_input)?).await
        }),
        Command::Diff(args) => execute(settings::diff_output(&args), async |session| {
            commands::diff::run(session, settings::diff(args, matches).map_err(Stop::bad_input)?).await
        }),
        Command::Helm(args) => execute(helm::output(&args), async |session| {
            commands::deploy::run(session, helm::deploy(args, matches).map_err(Stop::bad_input)?).await
        }),
        Command::Status(args) => execute(settings::output(&args.output), async |session| {
            commands::status::run(session, status::settings(args, matches).map_err(Stop::bad_input)?).await
        }),
        Command::Rollback(args) => execute(settings::output(&args.output), async |session| {
            commands::rollback::run(session, settings::rollback(args, matches).map_err(Stop::bad_input)?).await
        }),
        Command::History(args) => execute(settings::output(&args.output), async |session| {
            commands::history::run(session, settings::target(args.app, args.connection)).await
        }),
        Command::Delete(args) => execute(settings::output(&args.output), async |session| {
            commands::delete::run(session, settings::delete(args, matches).map_err(Stop::bad_input)?).await
        }),
        Command::Explain(args) => execute(settings::output(&args.output), async |session| {
            commands::explain::run(session, args.filename, settings::policy(&args.judging)).await
        }),
        Command::Render(args) => execute(report::OutputSettings::default(), async |session| {
            let objects = commands::render::run(session, settings::render(args, matches)).await?;
            print(|out| manifests::write_yaml(out, &objects))
        }),
        Command::Completions { shell } => execute(report::OutputSettings::default(), async |_| {
            print(|out| out.write_all(&manual::completions(definition(), shell)))
        }),
        Command::Man => execute(report::OutputSettings::default(), async |_| {
            print(|out| out.write_all(&manual::man_page(definition())))
        }),
    }
}

/// For commands whose output is their result, so that losing it is no success.
fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<Verdict, Stop> {
    let mut out = BufWriter::new(io::stdout().lock());
    let written = write(&mut out).and_then(|()| out.flush());
    written.map(|()| Verdict::Stable).map_err(|error| Stop::bad_input(format!("cannot write to stdout: {error}")))
}

fn execute(
    output: report::OutputSettings,
    command: impl AsyncFnOnce(&mut Session) -> Result<Verdict, Stop>,
) -> ExitCode {
    if output.verbose {
        log_requests();
    }
    let mut session = Session::new(Console::new(output));
    let ending = supervise(&mut session, command, exit_code(Verdict::ClusterError));
    let (stop, code) = match ending {
        Ending::Finished(stop) => {
            let code = exit_code(stop.verdict);
            (stop, code)
        }
        Ending::Signalled(signal) => (Verdict::Interrupted.into(), 128 + signal),
    };
    session.report(stop, code).map_or(exit_code(Verdict::BadInput), |()| code).into()
}

fn exit_code(verdict: Verdict) -> u8 {
    match verdict {
        Verdict::Stable => 0,
        Verdict::Failed | Verdict::Differs | Verdict::Incomplete => 1,
        Verdict::BadInput => 2,
        Verdict::DeadlineExceeded => 3,
        Verdict::ClusterError => 4,
        Verdict::Superseded => 5,
        Verdict::Interrupted => 130,
    }
}

fn words() -> Vec<String> {
    std::env::args_os().map(|word| word.to_string_lossy().into()).collect()
}

/// Prints help or a usage error. `-o json` and GitHub still get their report, though the flags could not be parsed.
fn usage(error: &clap::Error) -> ExitCode {
    let line = format!("{} ", words().join(" ").replace('=', " "));
    let wants_json = [" -o json ", " -ojson ", " --output json "].iter().any(|flag| line.contains(flag))
        || std::env::var_os("ROLLCHECK_OUTPUT").is_some_and(|format| format == "json");
    if (wants_json || report::on_github()) && error.use_stderr() {
        let format = if wants_json { Format::Json } else { Format::Text };
        let message = error.to_string().trim_start_matches("error: ").trim_end().to_owned();
        return execute(report::OutputSettings { format, annotate: true, ..Default::default() }, async |_| {
            Err(Stop::bad_input(message))
        });
    }
    let _ = error.print();
    exit_code(if error.use_stderr() { Verdict::BadInput } else { Verdict::Stable }).into()
}

/// Only rollcheck's own lines: kube logs whole responses, which may hold Secrets.
fn log_requests() {
    use tracing_subscriber::{filter::Targets, fmt, prelude::*};
    let lines = fmt::layer()
        .with_writer(std::io::stderr)
        .with_timer(fmt::time::uptime())
        .with_target(false)
        .log_internal_errors(false);
    tracing_subscriber::registry()
        .with(lines)
        .with(Targets::new().with_target("rollcheck", tracing::Level::DEBUG))
        .init();
}
