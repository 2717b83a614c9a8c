//! Runs kustomize, kubectl or Helm for its output.

use std::{
    io::{self, Read, Write},
    process::{Command, Stdio},
    sync::LazyLock,
    thread,
};

use indexmap::IndexSet;
use regex::Regex;

use super::{
    limits::{INPUT_BYTES, MEGABYTE},
    reader::{Reader, Text, read_limited},
};
use crate::{
    model::{Concern, Finding, Origin},
    programs::Program,
};

const MAX_MESSAGE_CHARS: usize = 2000;
/// What these programs print just before an object, a patch, a value or a generator's literals.
const BEFORE_QUOTES: [&str; 19] = [
    "{\"",
    "{\\\"",
    "map[",
    "[]interface",
    "apiVersion: ",
    "with config:",
    "patch from",
    "literal source",
    "line [",
    "unknown anchor",
    "non-table value (",
    "cannot decode",
    "cannot unmarshal !!",
    "--set data",
    "--set-file data",
    "--set-json data",
    "--set-literal data",
    "--set-string data",
    "valueUnstructured{",
];
const WITHHELD: &str = "... (the rest quotes the input, which may hold Secrets; run the command yourself to see it)";

static PASSWORD_IN_URL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(://[^\s/:@]*:)[^\s/]+@").expect("the pattern is valid"));

/// How Go's logger begins a line.
static LOG_TIME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^\d{4}/\d\d/\d\d \d\d:\d\d:\d\d ").expect("the pattern is valid"));

pub enum Failure {
    NotInstalled,
    /// A sentence that names the program.
    Failed(String),
}

/// What a program that has succeeded wrote.
pub struct Said {
    title: String,
    pub output: Vec<u8>,
    /// Stderr.
    pub messages: String,
}

impl Said {
    /// The output. The messages are left in the reader, as doubts.
    pub fn into_text(self, reader: &mut Reader, origin: &Origin) -> Option<Text> {
        for line in without_quoted_input(&self.messages).lines().filter(|line| !line.trim().is_empty()) {
            let words = line.trim_start_matches(['#', ' ']).trim_start_matches("Warning: ");
            let message = format!("`{}` says: {words}", self.title);
            reader.doubts.add(Finding::doubt(Concern::RendererWarning, message, "").at(origin));
        }
        reader.decode(origin.clone(), self.output)
    }
}

pub fn output(command: &mut Command, input: &[u8]) -> Result<Said, Failure> {
    // A flag's value may be a password.
    let verb = command.get_args().take(1).filter(|word| !word.as_encoded_bytes().starts_with(b"-"));
    let words = [command.get_program()].into_iter().chain(verb);
    let title = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    let failure = match capture(command, input) {
        Ok(Captured { output: Some(output), messages }) => return Ok(Said { title, output, messages }),
        Ok(Captured { messages, .. }) => failure_of(&title, &messages),
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(Failure::NotInstalled),
        Err(error) => format!("cannot run `{title}`: {error}"),
    };
    Err(Failure::Failed(failure))
}

/// A sentence on a program that has failed with these messages.
pub fn failure_of(title: &str, messages: &str) -> String {
    match messages {
        "" => format!("`{title}` failed without a message"),
        _ => format!("`{title}` failed: {}", without_quoted_input(messages.trim_start_matches("Error: "))),
    }
}

struct Captured {
    /// Stdout, unless the program failed.
    output: Option<Vec<u8>>,
    /// Stderr.
    messages: String,
}

fn capture(command: &mut Command, input: &[u8]) -> io::Result<Captured> {
    let mut program = Program::start(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()))?;
    let child = &mut program.child;
    let (Some(mut stdin), Some(stdout), Some(mut stderr)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err(io::Error::other("its pipes are missing"));
    };
    let mut messages = Vec::new();
    let output = thread::scope(|scope| {
        // A program that stops reading early says why itself.
        scope.spawn(move || stdin.write_all(input));
        scope.spawn(|| {
            stderr.by_ref().take(MEGABYTE as u64).read_to_end(&mut messages)?;
            io::copy(&mut stderr, &mut io::sink())
        });
        // Past the limit this closes the pipe, which ends the program.
        read_limited(stdout)
    });
    let succeeded = program.wait()?.success();
    let output = output?;
    // A program that was cut off has failed too, but the error to report is the limit.
    let was_cut_off = output.len() > INPUT_BYTES;
    let messages = without_repeats(String::from_utf8_lossy(&messages).trim());
    Ok(Captured { output: (succeeded || was_cut_off).then_some(output), messages })
}

/// kustomize warns anew for each kustomization that it reads, which would crowd out what it says last.
fn without_repeats(messages: &str) -> String {
    let messages = LOG_TIME.replace_all(messages, "");
    Vec::from_iter(messages.lines().collect::<IndexSet<_>>()).join("\n")
}

pub fn without_quoted_input(message: &str) -> String {
    let message = PASSWORD_IN_URL.replace_all(message, "$1[redacted]@");
    let quote = BEFORE_QUOTES.iter().filter_map(|words| Some(message.find(words)? + words.len())).min();
    let kept: String = message[..quote.unwrap_or(message.len())].chars().take(MAX_MESSAGE_CHARS).collect();
    if quote.is_some() { kept + WITHHELD } else { kept }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn warnings_that_repeat_do_not_crowd_out_the_error() {
        let script = "for n in $(seq 10 59); do echo 2026/01/02 03:04:$n commonLabels is deprecated. Use labels instead.; done >&2
                      echo no such file >&2; exit 1";
        let Err(Failure::Failed(message)) = output(Command::new("sh").args(["-c", script]), b"") else {
            panic!("it did not fail")
        };
        assert_eq!(message, "`sh` failed: commonLabels is deprecated. Use labels instead.\nno such file");
    }
}
