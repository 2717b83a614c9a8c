//! The flags' definition in other forms.

use std::io::{self, Write};

use clap::Command;
use clap_mangen::Man;

pub fn completions(mut command: Command, shell: clap_complete::Shell) -> Vec<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "rollcheck", &mut script);
    script
}

/// One page, with a section for each command's flags.
pub fn man_page(command: Command) -> Vec<u8> {
    let mut command = command.disable_help_subcommand(true);
    command.build();
    let mut page = Vec::new();
    // Writing to memory does not fail.
    let _ = write_man_page(&command, &mut page);
    page
}

fn write_man_page(command: &Command, page: &mut impl Write) -> io::Result<()> {
    let main = Man::new(command.clone());
    main.render_title(page)?;
    main.render_name_section(page)?;
    main.render_synopsis_section(page)?;
    for subcommand in command.get_subcommands() {
        let name = subcommand.get_name().to_uppercase();
        let about = subcommand.get_about().cloned().unwrap_or_default();
        let mut flags = Vec::new();
        Man::new(subcommand.clone()).render_options_section(&mut flags)?;
        let subsections = String::from_utf8_lossy(&flags).replace(".SH ", ".SS ");
        write!(page, ".SH \"ROLLCHECK {name}\"\n{about}.\n{subsections}")?;
    }
    let examples = command.get_after_help().cloned().unwrap_or_default();
    writeln!(page, ".SH \"EXAMPLES AND EXIT STATUS\"\n.nf\n{examples}\n.fi")
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;

    use clap::CommandFactory;

    use super::super::{args, variables};

    const MARKER: &str = "<!-- The rest is generated: UPDATE_DOCS=1 cargo test flag_reference -->\n";

    fn flag_reference() -> String {
        let command = args::with_switches(args::Cli::command());
        let mut rows: Vec<(String, String, Vec<&str>)> = Vec::new();
        for subcommand in command.get_subcommands() {
            for arg in subcommand.get_arguments().filter(|arg| !arg.is_positional()) {
                let longs = arg.get_long_and_visible_aliases().unwrap().into_iter().map(|long| format!("--{long}"));
                let names: Vec<_> = arg.get_short().map(|short| format!("-{short}")).into_iter().chain(longs).collect();
                let value = match arg
                    .get_value_names()
                    .filter(|_| arg.get_action().takes_values())
                    .map(|names| names[0].as_str())
                {
                    Some("BOOL") => "[=BOOL]".into(),
                    name => name.map(|name| format!(" {name}")).unwrap_or_default(),
                };
                let flag = format!("`{}{value}` | `{}`", names.join(", "), variables::of(arg)[0]);
                let help = arg.get_help().unwrap().to_string();
                match rows.iter_mut().find(|row| (&row.0, &row.1) == (&flag, &help)) {
                    Some(row) => row.2.push(subcommand.get_name()),
                    None => rows.push((flag, help, vec![subcommand.get_name()])),
                }
            }
        }
        let mut table = String::from("\n| Flag | Variable | Commands | Meaning |\n| --- | --- | --- | --- |\n");
        for (flag, help, commands) in rows {
            writeln!(table, "| {flag} | {} | {help} |", commands.join(", ")).unwrap();
        }
        table
    }

    #[test]
    fn the_flag_reference_matches_the_flags() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md");
        let page = std::fs::read_to_string(path).unwrap();
        let (prose, reference) = page.split_once(MARKER).unwrap();
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(path, format!("{prose}{MARKER}{}", flag_reference())).unwrap();
        } else {
            assert_eq!(reference, flag_reference());
        }
    }

    #[test]
    fn the_flags_are_consistent() {
        super::super::definition().debug_assert();
    }
}
