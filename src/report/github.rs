//! The report for GitHub Actions: annotations, a step summary and step outputs.

use std::{fs::OpenOptions, io::Write, path::PathBuf};

use serde_json::json;

use super::{deletions, findings, outcome::Report, style::Palette, text, way_back};
use crate::model::{Origin, Severity, State};

/// GitHub shows no more than this of each level for a step.
const MOST_ANNOTATIONS: usize = 10;
const MOST_ROWS: usize = 100;
const LOG_LINES: usize = 10;

pub fn is_running() -> bool {
    std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true")
}

pub fn annotations(report: &Report) -> String {
    let errors =
        report.errors.iter().map(|error| annotation("error", error.origin.as_ref(), "rollcheck", &error.message));
    let failures = report.resources.iter().filter(|resource| resource.is_to_blame(report.verdict)).map(|resource| {
        let diagnosis = text::diagnosis(resource, &resource.title, LOG_LINES, Palette::default());
        annotation("error", resource.origin.as_ref(), &resource.title, diagnosis.trim_end())
    });
    let doubts = report.findings.iter().filter(|finding| finding.severity == Severity::Doubt);
    let warnings =
        doubts.map(|doubt| annotation("warning", doubt.origin.as_ref(), "rollcheck", &doubt.to_error().message));
    errors.chain(failures).take(MOST_ANNOTATIONS).chain(warnings.take(MOST_ANNOTATIONS)).collect()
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
    let outputs = format!("run-id={run}\nverdict={}\n", json!(report.verdict).as_str().unwrap_or_default());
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

fn step_summary(report: &Report) -> String {
    let verdict = json!(report.verdict);
    let summary = text::summary(report, Palette::default());
    let mut page =
        format!("### rollcheck: {}\n\n{}\n\n", verdict.as_str().unwrap_or_default(), literal(summary.trim_end()));
    page.extend(
        report.errors.iter().take(MOST_ROWS).map(|error| format!("<pre>{}</pre>\n\n", literal(&error.to_string()))),
    );
    page.extend(text::withheld(report, Palette::default()).map(|line| format!("{}\n\n", literal(line.trim_end()))));
    let left = report
        .rollback
        .as_ref()
        .map_or_else(|| deletions::lines(report), |rollback| way_back::what_is_left(report, rollback));
    page.extend(left.iter().map(|line| format!("{}\n\n", literal(line))));
    let doubts = findings::doubts(&report.findings);
    page.extend(doubts.iter().take(MOST_ROWS).map(|doubt| format!("Warning: {}\n\n", literal(doubt))));

    let mut checked: Vec<_> = report.resources.iter().filter(|resource| resource.state != State::Unchecked).collect();
    checked.sort_by_key(|resource| (!resource.is_to_blame(report.verdict), resource.state == State::Ready));
    page.extend((!checked.is_empty()).then_some("| Object | State | Details |\n| --- | --- | --- |\n"));
    for resource in checked.iter().take(MOST_ROWS) {
        let state = format!("{:?}", resource.state).to_lowercase();
        page += &format!("| {} | {state} | {} |\n", literal(&resource.title), literal(&resource.message));
    }
    page.extend((checked.len() > MOST_ROWS).then(|| format!("| and {} more | | |\n", checked.len() - MOST_ROWS)));
    for resource in checked.iter().filter(|resource| resource.is_to_blame(report.verdict)).take(MOST_ANNOTATIONS) {
        page += &format!(
            "\n<pre>{}</pre>\n",
            literal(&text::diagnosis(resource, &resource.title, LOG_LINES, Palette::default()))
        );
    }
    page + "\n"
}

/// Text that neither Markdown nor HTML reads anything into.
pub fn literal(text: &str) -> String {
    let escape = |c| if "\\`*_[]<>|&~!#@$\n".contains(c) { format!("&#{};", u32::from(c)) } else { String::from(c) };
    text.chars().map(escape).collect()
}
