//! The report for GitHub Actions: annotations, a step summary and step outputs.

use std::{fs::OpenOptions, io::Write, path::PathBuf};

use serde_json::json;

use super::{deletions, diagnosis, findings, outcome::Report, repeats, style::Palette, summary, text, way_back};
use crate::model::{Finding, InputError, Origin, Severity, State};

/// GitHub shows no more than this of each level for a step.
const MOST_ANNOTATIONS: usize = 10;
const MOST_ROWS: usize = 100;
const LOG_LINES: usize = 10;

pub fn is_running() -> bool {
    std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true")
}

pub fn annotations(report: &Report) -> String {
    let once_each = |level, errors: &[InputError]| -> Vec<_> {
        let errors = repeats::first_errors(errors).into_iter();
        errors.map(|error| annotation(level, error.origin.as_ref(), "rollcheck", &error.message)).collect()
    };
    let failures = report.blamed().map(|object| {
        annotation("error", object.origin.as_ref(), &object.title, diagnosis::of_one(object, LOG_LINES).trim_end())
    });
    let errors = once_each("error", &report.errors).into_iter().chain(failures);
    let doubts = report.findings.iter().filter(|finding| finding.severity == Severity::Doubt);
    let warnings = once_each("warning", &doubts.map(Finding::to_error).collect::<Vec<_>>());
    errors.take(MOST_ANNOTATIONS).chain(warnings.into_iter().take(MOST_ANNOTATIONS)).collect()
}

fn annotation(level: &str, origin: Option<&Origin>, title: &str, message: &str) -> String {
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let place = origin.filter(|origin| &*origin.file != "<stdin>").map(|origin| {
        let line = if origin.line > 0 { format!("line={},", origin.line) } else { String::new() };
        format!("file={},{line}", property(&in_workspace(&origin.file)))
    });
    format!("::{level} {}title={}::{}\n", place.unwrap_or_default(), property(title), data(message))
}

/// GitHub wants paths from the repository's root, whatever the step's working directory.
fn in_workspace(file: &str) -> String {
    let relative = || {
        let workspace = PathBuf::from(std::env::var_os("GITHUB_WORKSPACE")?).canonicalize().ok()?;
        Some(PathBuf::from(file).canonicalize().ok()?.strip_prefix(workspace).ok()?.to_str()?.to_owned())
    };
    relative().unwrap_or_else(|| file.trim_start_matches("./").into())
}

/// Returns a warning for each file that could not be written.
pub fn write_files(report: &Report) -> Vec<String> {
    let run = report.run_id.as_ref().map(ToString::to_string).unwrap_or_default();
    let outputs = format!("run-id={run}\nverdict={}\n", verdict_of(report));
    let append = |(variable, content): (&str, String)| {
        let path = std::env::var_os(variable).filter(|path| !path.is_empty())?;
        let written = OpenOptions::new()
            .append(true)
            .create(true)
            .open(path)
            .and_then(|mut file| file.write_all(content.as_bytes()));
        written.err().map(|error| format!("cannot write to {variable}: {error}"))
    };
    [("GITHUB_OUTPUT", outputs), ("GITHUB_STEP_SUMMARY", step_summary(report))].into_iter().filter_map(append).collect()
}

/// As JSON spells it.
fn verdict_of(report: &Report) -> String {
    json!(report.verdict).as_str().unwrap_or_default().into()
}

fn step_summary(report: &Report) -> String {
    let paragraph = |text: &str| format!("{}\n\n", literal(text.trim_end()));
    let preformatted = |text: &str| format!("<pre>{}</pre>\n\n", literal(text));
    let left = match &report.rollback {
        Some(rollback) => way_back::what_is_left(report, rollback),
        None => deletions::lines(report),
    };
    let doubts = findings::doubts(&report.findings).into_iter().map(|doubt| format!("Warning: {doubt}"));

    let mut page = format!("### rollcheck: {}\n\n", verdict_of(report));
    page.extend(summary::text(report, Palette::default()).lines().map(paragraph));
    page.extend(repeats::errors(&report.errors).iter().take(MOST_ROWS).map(|error| preformatted(error)));
    page.extend(text::withheld(report).into_iter().chain(left).chain(doubts.take(MOST_ROWS)).map(|it| paragraph(&it)));
    page += &table(report);
    let diagnoses = report.blamed().take(MOST_ANNOTATIONS).map(|object| diagnosis::of_one(object, LOG_LINES));
    page.extend(diagnoses.map(|diagnosis| preformatted(&diagnosis)));
    page
}

fn table(report: &Report) -> String {
    let mut checked: Vec<_> = report.resources.iter().filter(|object| object.state != State::Unchecked).collect();
    if checked.is_empty() {
        return String::new();
    }
    checked.sort_by_key(|object| (!object.is_to_blame(report.verdict), object.state == State::Ready));
    let mut table = String::from("| Object | State | Details |\n| --- | --- | --- |\n");
    for object in checked.iter().take(MOST_ROWS) {
        table +=
            &format!("| {} | {} | {} |\n", literal(&object.title), object.state_in_words(), literal(object.cause()));
    }
    if checked.len() > MOST_ROWS {
        table += &format!("| and {} more | | |\n", checked.len() - MOST_ROWS);
    }
    table + "\n"
}

/// Text that neither Markdown nor HTML reads anything into.
pub fn literal(text: &str) -> String {
    let escape = |c| if "\\`*_[]<>|&~!#@$\n".contains(c) { format!("&#{};", u32::from(c)) } else { String::from(c) };
    text.chars().map(escape).collect()
}
