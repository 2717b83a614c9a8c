//! Writes the final report or the diff, in each form that was asked for.

use std::io;

use super::{
    console::{Console, Format},
    deletions,
    diff::{self, Diff, Page},
    findings, github, history, junit,
    outcome::{Report, Verdict},
    printer::Stream,
    repeats,
    style::{painted_lines, plural},
    summary, text, way_back,
};
use crate::model::{Activity, Event};

const MOST_REPEATED: usize = 10;

impl Console {
    /// Returns once all has been written. Fails only if a diff could not be, since that is the command's whole result.
    pub fn finish(&self, mut report: Report, mut diff: Option<Diff>) -> io::Result<()> {
        let page = diff.as_mut().map(|diff| {
            let screen = self.screen();
            diff::hide_replaced_values(&mut diff.preview, &screen.cleaner.secrets);
            report.diff = (self.settings.format == Format::Json).then(|| diff::to_json(&diff.preview, &screen.cleaner));
            Page::new(diff, &report.findings, &screen.home, &screen.cleaner)
        });
        if page.is_none() {
            self.warn_of_doubts(&report.findings);
        }
        self.sum_up_warnings();
        let doubts = self.doubts_again(&report);
        report.clean(&self.screen().cleaner);
        self.write_junit(&report);
        self.tell_github(&report);

        if !report.was_undone() {
            self.say(self.text, text::skipped(&report));
        }
        let written = match &page {
            Some(page) if self.settings.format == Format::Text => self.write_diff_as_text(page),
            Some(page) => {
                self.print_ending(&report, page.last_line() + "\n");
                self.write_document(report, Some(page))
            }
            None => {
                self.write_as_text(&report, &doubts);
                self.write_document(report, None)
            }
        };
        if let Err(error) = &written {
            let what = if page.is_some() { "diff" } else { "report" };
            self.show(Event::Warning(format!("cannot write the {what}: {error}")));
        }
        self.printer.flush();
        if page.is_some() { written } else { Ok(()) }
    }

    fn write_as_text(&self, report: &Report, doubts: &str) {
        let palette = self.palette(self.text);
        let details = match (&report.rollback, &report.history) {
            (Some(rollback), _) => way_back::details(report, rollback, palette),
            (None, Some(revisions)) => history::table(revisions),
            (None, None) => {
                let deletions = painted_lines(palette.warning, deletions::lines(report));
                format!("{doubts}{deletions}{}", text::objects(report, palette))
            }
        };
        self.say(self.text, details);
        let summary = summary::text(report, palette);
        // The errors of a run that was undone have been shown with its diagnosis.
        if report.was_undone() { self.say(self.text, summary) } else { self.print_ending(report, summary) }
    }

    /// All that the final report would say of a failure, before the run is undone.
    pub fn show_diagnosis(&self, report: &mut Report) {
        let (doubts, palette) = (self.doubts_again(report), self.palette(self.text));
        report.is_being_undone = true;
        report.clean(&self.screen().cleaner);
        self.say(self.text, text::skipped(report) + &doubts + &text::objects(report, palette));
        let tally = if report.activity == Activity::Waiting { summary::text(report, palette) } else { String::new() };
        self.print_ending(report, tally);
    }

    fn print_ending(&self, report: &Report, last_line: String) {
        self.say(Stream::Err, text::errors(report, self.palette(Stream::Err)));
        self.say(self.text, last_line);
    }

    fn write_diff_as_text(&self, page: &Page) -> io::Result<()> {
        let text = diff::to_text(page, &self.screen().cleaner, self.palette(Stream::Out));
        self.printer.print_and_wait(Stream::Out, text)
    }

    /// The JSON or the Markdown, if one was asked for.
    fn write_document(&self, mut report: Report, page: Option<&Page>) -> io::Result<()> {
        let document = match self.settings.format {
            Format::Text => return Ok(()),
            Format::Json => {
                report.warnings = self.screen().warnings.all();
                serde_json::to_string_pretty(&report)? + "\n"
            }
            Format::Markdown => diff::to_markdown(page, &repeats::errors(&report.errors), &self.screen().cleaner),
        };
        self.printer.print_and_wait(Stream::Out, document)
    }

    /// A diff's stdout is often kept as a file, and it sets no outputs, since it is no run.
    fn tell_github(&self, report: &Report) {
        let is_diff = self.settings.is_diff;
        if !self.settings.annotate || !github::is_running() {
            return;
        }
        self.say(if is_diff { Stream::Err } else { self.text }, github::annotations(report));
        if !is_diff {
            github::write_files(report).into_iter().for_each(|warning| self.show(Event::Warning(warning)));
        }
    }

    /// They are repeated if the lines of a run have come since, and may have pushed them out of sight.
    fn doubts_again(&self, report: &Report) -> String {
        let has_run = report.activity != Activity::Preparing && report.verdict != Verdict::BadInput;
        if !has_run || self.settings.quiet {
            return String::new();
        }
        let mut doubts = findings::doubts(&report.findings);
        if doubts.len() > MOST_REPEATED {
            let rest = doubts.split_off(MOST_REPEATED).len();
            doubts.push(format!("{} above", plural(rest, "more doubt")));
        }
        let (screen, style) = (self.screen(), self.palette(self.text).warning);
        painted_lines(style, doubts.iter().map(|doubt| screen.cleaner.line(&format!("Warning: {doubt}"))))
    }

    fn write_junit(&self, report: &Report) {
        let Some(path) = &self.settings.junit else { return };
        let is_reported = report.error.as_ref().is_some_and(|error| error.starts_with("--junit"));
        if let Err(error) = junit::write(report, path)
            && !is_reported
        {
            self.show(Event::Warning(format!("cannot write {}: {error}", path.display())));
        }
    }
}
