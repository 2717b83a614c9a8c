//! Sends events and the final report where they belong. Everything printed passes through the cleaner here.

use std::{
    io,
    path::PathBuf,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use indexmap::IndexSet;
use serde_json::Value;

use super::{
    clean::Cleaner,
    diff::{self, Diff, Page},
    findings, github, junit,
    live::LiveView,
    outcome::{Report, Verdict},
    printer::{Printer, Stream},
    progress,
    style::{self, Palette, paint},
    text,
};
use crate::model::{Activity, Event, Finding, ObjectId, duration};

const HEARTBEAT: Duration = Duration::from_secs(30);
const MOST_REPEATED: usize = 10;
const FRAME: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Format {
    #[default]
    Text,
    Json,
    Markdown,
}

#[derive(Default)]
pub struct OutputSettings {
    pub format: Format,
    pub junit: Option<PathBuf>,
    pub quiet: bool,
    pub verbose: bool,
    /// Unset, a terminal gets colour.
    pub color: Option<bool>,
    /// Whether to report to GitHub Actions when running there.
    pub annotate: bool,
    /// Whether the command is `diff`.
    pub is_diff: bool,
}

/// What the console has learned and shown so far.
struct Screen {
    cleaner: Cleaner,
    /// Objects in any other namespace are shown with theirs.
    home: String,
    live: Option<LiveView>,
    warnings: IndexSet<String>,
    last_line: Instant,
    last_progress: String,
}

pub struct Console {
    settings: OutputSettings,
    /// Where text goes: stdout, unless that is for a document.
    text: Stream,
    printer: Printer,
    screen: Mutex<Screen>,
}

fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty())
}

impl Console {
    pub fn new(settings: OutputSettings) -> Self {
        let text = if settings.format == Format::Text { Stream::Out } else { Stream::Err };
        // Some CI systems attach a terminal, and still keep a plain log.
        let is_watched = text.is_terminal() && !is_set("CI");
        let screen = Screen {
            cleaner: Cleaner::default(),
            home: String::new(),
            live: (is_watched && !settings.quiet && !settings.verbose).then(LiveView::default),
            warnings: IndexSet::new(),
            last_line: Instant::now(),
            last_progress: String::new(),
        };
        Self { settings, text, printer: Printer::start(), screen: screen.into() }
    }

    fn screen(&self) -> MutexGuard<'_, Screen> {
        self.screen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn palette(&self, stream: Stream) -> Palette {
        Palette::new(self.settings.color.unwrap_or_else(|| stream.is_terminal() && !is_set("NO_COLOR")))
    }

    /// Objects in this namespace are shown without it.
    pub fn set_home(&self, namespace: &str) {
        self.screen().home = namespace.into();
    }

    pub fn title(&self, id: &ObjectId) -> String {
        style::title(id, &self.screen().home)
    }

    pub fn never_hide(&self, name: &str) {
        self.screen().cleaner.secrets.allow(name);
    }

    pub fn hide_secrets_in<'a>(&self, objects: impl Iterator<Item = &'a Value>) {
        let secrets = &mut self.screen().cleaner.secrets;
        objects.for_each(|object| secrets.learn(object));
    }

    /// Finds out before anything is applied whether the JUnit file can be written.
    pub fn check_files(&self) -> Result<(), String> {
        let Some(path) = &self.settings.junit else { return Ok(()) };
        let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
        folder
            .and_then(|()| std::fs::write(path, ""))
            .map_err(|error| format!("--junit: cannot write {}: {error}", path.display()))
    }

    /// How often the console wants `Event::Awaiting`.
    pub fn tick(&self) -> Duration {
        if self.screen().live.is_some() { FRAME } else { HEARTBEAT }
    }

    /// A heartbeat for the steps that send no `Event::Awaiting`.
    pub fn keep_alive(&self, left: Duration) {
        let mut screen = self.screen();
        if screen.last_line.elapsed() > HEARTBEAT + Duration::from_secs(1) && !self.settings.quiet {
            let line = format!("Still working, {} left. {}", duration::show(left), screen.last_progress);
            self.print(&mut screen, self.text, format!("{}\n", line.trim_end()));
        }
    }

    pub fn show(&self, event: Event) {
        let screen = &mut *self.screen();
        match &event {
            Event::Credential(token) => screen.cleaner.secrets.add(token.as_bytes()),
            Event::Seen(object) => screen.cleaner.secrets.learn(object),
            Event::Warning(warning) => {
                if screen.warnings.insert(screen.cleaner.line(warning)) {
                    self.print_event(screen, Stream::Err, &event);
                }
            }
            _ if self.settings.quiet => {}
            Event::Awaiting { objects, trouble, left } if screen.live.is_some() => {
                self.draw_frame(screen, &progress::rows(objects, trouble.as_deref(), &screen.home), *left);
            }
            Event::Progress(line) => {
                screen.last_progress = screen.cleaner.line(line);
                self.print_event(screen, self.text, &event);
            }
            _ => self.print_event(screen, self.text, &event),
        }
    }

    pub fn show_doubts(&self, findings: &[Finding]) {
        let come_with_the_diff = self.settings.is_diff && self.settings.format == Format::Text;
        if !come_with_the_diff {
            self.warn_of_doubts(findings);
        }
    }

    fn warn_of_doubts(&self, findings: &[Finding]) {
        findings::doubts(findings).into_iter().for_each(|doubt| self.show(Event::Warning(doubt)));
    }

    fn print_event(&self, screen: &mut Screen, stream: Stream, event: &Event) {
        let lines = progress::lines(event, &screen.home, &screen.cleaner, self.palette(stream));
        self.print(screen, stream, lines);
    }

    /// A frame is skipped while the terminal has not taken the last one.
    fn draw_frame(&self, screen: &mut Screen, rows: &[progress::Row], left: Duration) {
        screen.last_line = Instant::now();
        if let Some(live) = screen.live.as_mut().filter(|_| !self.printer.is_behind()) {
            self.printer.print(self.text, live.draw(rows, left, &screen.cleaner, self.palette(self.text)));
        }
    }

    fn print(&self, screen: &mut Screen, stream: Stream, text: String) {
        if let Some(live) = &mut screen.live {
            self.printer.print(self.text, live.erase());
        }
        screen.last_line = Instant::now();
        self.printer.print(stream, text);
    }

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
        let doubts = self.doubts_again(&report);
        report.clean(&self.screen().cleaner);
        self.write_junit(&report);
        self.tell_github(&report);

        self.print(&mut self.screen(), self.text, text::skipped(&report));
        let written = match &page {
            Some(page) if self.settings.format == Format::Text => self.write_diff_as_text(page),
            Some(page) => {
                self.print_ending(&report, page.last_line() + "\n");
                self.write_document(report, Some(page))
            }
            None => {
                self.print(&mut self.screen(), self.text, doubts + &text::diagnoses(&report, self.palette(self.text)));
                self.print_ending(&report, text::summary(&report, self.palette(self.text)));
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

    fn print_ending(&self, report: &Report, last_line: String) {
        self.print(&mut self.screen(), Stream::Err, text::errors(report, self.palette(Stream::Err)));
        self.print(&mut self.screen(), self.text, last_line);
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
                report.warnings = self.screen().warnings.iter().cloned().collect();
                serde_json::to_string_pretty(&report)? + "\n"
            }
            Format::Markdown => {
                let errors: Vec<_> = report.errors.iter().map(ToString::to_string).collect();
                diff::to_markdown(page, &errors, &self.screen().cleaner)
            }
        };
        self.printer.print_and_wait(Stream::Out, document)
    }

    /// A diff's stdout is often kept as a file, and it sets no outputs, since it is no run.
    fn tell_github(&self, report: &Report) {
        let is_diff = self.settings.is_diff;
        if !self.settings.annotate || !github::is_running() {
            return;
        }
        self.print(&mut self.screen(), if is_diff { Stream::Err } else { self.text }, github::annotations(report));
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
            doubts.push(format!("{} above", style::plural(rest, "more doubt")));
        }
        let (screen, style) = (self.screen(), self.palette(self.text).warning);
        doubts.iter().map(|doubt| paint(style, &screen.cleaner.line(&format!("Warning: {doubt}"))) + "\n").collect()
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
