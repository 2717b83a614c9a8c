//! The body of the report as people read it: all that comes before its summary.

use super::{
    diagnosis, findings,
    outcome::{ObjectReport, Report, Verdict},
    repeats,
    style::{Palette, group, paint, painted_lines, some_of},
    way_back,
};
use crate::model::{Activity, Pods};

const MOST_LISTED: usize = 5;
const MOST_NAMED: usize = 20;
const MOST_ERRORS: usize = 100;
const UNTOUCHED: &str = "The old version is untouched.";

/// A line for each reason.
pub fn skipped(report: &Report) -> String {
    let by_reason = group(report.skipped.iter().map(|skipped| (&skipped.reason, &*skipped.title)));
    by_reason.iter().map(|(reason, titles)| format!("Skipped as {reason}: {}\n", some_of(titles, MOST_NAMED))).collect()
}

/// Notes, then the objects that are not ready, and what to do next.
pub fn objects(report: &Report, palette: Palette) -> String {
    let notes = notes(report, palette);
    if report.activity == Activity::Applying && report.verdict != Verdict::Stable {
        return notes + &half_applied(report);
    }
    let diagnoses = diagnosis::of_all(&report.resources, report.verdict, palette);
    let closing = painted_lines(palette.warning, withheld(report).into_iter().chain(way_back::how_to_go_back(report)));
    // Those lines take the place of the blank one, so that the cause stays among the last ten.
    let closing = if closing.is_empty() && !diagnoses.is_empty() { "\n" } else { &closing };
    notes + &diagnoses + closing
}

fn notes(report: &Report, palette: Palette) -> String {
    let notes = group(report.resources.iter().flat_map(|object| object.notes.iter().map(move |note| (note, object))));
    let shown = notes.iter().take(MOST_LISTED);
    let shown = shown.map(|(note, objects)| format!("Warning: {}: {note}", ObjectReport::titles(objects)));
    let mut text = painted_lines(palette.warning, shown);
    if notes.len() > MOST_LISTED {
        text += &format!("{} more warnings are in the JSON report.\n", notes.len() - MOST_LISTED);
    }
    text
}

/// For a run that has stopped while it applied.
fn half_applied(report: &Report) -> String {
    let names = |unapplied: bool| {
        let objects = report.resources.iter().filter(|object| object.unapplied == unapplied);
        let titles: Vec<_> = objects.map(|object| &object.title).collect();
        if titles.is_empty() { "nothing".into() } else { some_of(&titles, MOST_NAMED) }
    };
    let outcome = if report.is_old_version_untouched { format!("{UNTOUCHED}\n") } else { String::new() };
    format!("Applied: {}\nNot applied: {}\n{outcome}", names(false), names(true))
}

/// One line about the steps that did not begin, if there are any.
pub fn withheld(report: &Report) -> Option<String> {
    let mut objects: Vec<_> = report.resources.iter().filter(|object| object.withheld).collect();
    objects.sort_by_key(|object| object.id.known_kind().facts().pods != Pods::Rolled);
    let titles: Vec<_> = objects.iter().map(|object| &object.title).collect();
    let outcome = if report.is_old_version_untouched { format!(" {UNTOUCHED}") } else { String::new() };
    (!titles.is_empty()).then(|| format!("Withheld: {}.{outcome}", some_of(&titles, MOST_LISTED)))
}

pub fn errors(report: &Report, palette: Palette) -> String {
    let (errors, label) = (repeats::errors(&report.errors), paint(palette.bad, "Error:"));
    let mut text: String = errors.iter().take(MOST_ERRORS).map(|error| format!("{label} {error}\n")).collect();
    if errors.len() > MOST_ERRORS {
        text += &format!("and {} more errors\n", errors.len() - MOST_ERRORS);
    }
    text.extend(findings::how_to_allow(&report.findings).map(|hint| hint + "\n"));
    text
}
