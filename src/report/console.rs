//! Sends events and the final report where they belong. Everything printed passes through the cleaner here.

use std::{
    io::{IsTerminal, Write},
    path::PathBuf,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use serde_json::Value;

use super::{
    Event, Report,
    clean::Cleaner,
    github, junit,
    live::LiveView,
    text::{self, Palette},
};
use crate::model::duration;

const HEARTBEAT: Duration = Duration::from_secs(30);
const FRAME: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

#[derive(Default)]
pub struct Options {
    pub format: Format,
    pub junit: Option<PathBuf>,
    pub quiet: bool,
    pub verbose: bool,
    pub color: clap::ColorChoice,
    /// Whether to report to GitHub Actions when running there.
    pub annotate: bool,
}

#[derive(Clone, Copy)]
enum Stream {
    Out,
    Err,
}

impl Stream {
    /// A closed pipe changes nothing: the exit code still carries the verdict.
    fn write(self, text: &str) {
        let _ = self.try_write(text);
    }

    fn try_write(self, text: &str) -> std::io::Result<()> {
        match self {
            Self::Out => std::io::stdout().write_all(text.as_bytes()).and_then(|()| std::io::stdout().flush()),
            Self::Err => std::io::stderr().write_all(text.as_bytes()),
        }
    }

    fn is_terminal(self) -> bool {
        let attached = match self {
            Self::Out => std::io::stdout().is_terminal(),
            Self::Err => std::io::stderr().is_terminal(),
        };
        attached && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
    }
}

struct Shared {
    cleaner: Cleaner,
    live: Option<LiveView>,
    warnings: Vec<String>,
    last_line: Instant,
    last_progress: String,
}

pub struct Console {
    options: Options,
    /// Where text goes: stdout, unless that is for the JSON document.
    text: Stream,
    shared: Mutex<Shared>,
}

fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty())
}

impl Console {
    pub fn new(options: Options) -> Self {
        let text = if options.format == Format::Json { Stream::Err } else { Stream::Out };
        // Some CI systems attach a terminal, and still keep a plain log.
        let live = text.is_terminal() && !is_set("CI") && !options.quiet && !options.verbose;
        let shared = Shared {
            cleaner: Cleaner::default(),
            live: live.then(LiveView::default),
            warnings: Vec::new(),
            last_line: Instant::now(),
            last_progress: String::new(),
        };
        Self { options, text, shared: shared.into() }
    }

    fn shared(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn palette(&self, stream: Stream) -> Palette {
        Palette::new(match self.options.color {
            clap::ColorChoice::Auto => stream.is_terminal() && !is_set("NO_COLOR"),
            choice => choice == clap::ColorChoice::Always,
        })
    }

    pub fn hide(&self, secret: &str) {
        self.shared().cleaner.secrets.add(secret.as_bytes());
    }

    pub fn never_hide(&self, name: &str) {
        self.shared().cleaner.secrets.allow(name);
    }

    pub fn hide_secrets_in<'a>(&self, objects: impl Iterator<Item = &'a Value>) {
        let secrets = &mut self.shared().cleaner.secrets;
        objects.for_each(|object| secrets.learn(object));
    }

    /// Finds out before anything is applied whether the JUnit file can be written.
    pub fn check_files(&self) -> Result<(), String> {
        let Some(path) = &self.options.junit else { return Ok(()) };
        let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
        folder
            .and_then(|()| std::fs::write(path, ""))
            .map_err(|error| format!("--junit: cannot write {}: {error}", path.display()))
    }

    /// How often the console wants `Event::Awaiting`.
    pub fn tick(&self) -> Duration {
        if self.shared().live.is_some() { FRAME } else { HEARTBEAT }
    }

    /// A heartbeat for the steps that send no `Event::Awaiting`.
    pub fn keep_alive(&self, left: Duration) {
        let shared = self.shared();
        if shared.last_line.elapsed() > HEARTBEAT + Duration::from_secs(1) && !self.options.quiet {
            let line = format!("Still working, {} left. {}", duration::show(left), shared.last_progress);
            self.print(shared, self.text, &format!("{}\n", line.trim_end()));
        }
    }

    pub fn show(&self, event: Event) {
        let mut guard = self.shared();
        let shared = &mut *guard;
        let stream = if matches!(event, Event::Warning(_)) { Stream::Err } else { self.text };
        let palette = self.palette(stream);
        match (&event, &mut shared.live) {
            (Event::Awaiting { rows, left }, Some(live)) => {
                shared.last_line = Instant::now();
                return stream.write(&live.draw(rows, *left, &shared.cleaner, palette));
            }
            (Event::Warning(warning), _) => shared.warnings.push(shared.cleaner.line(warning)),
            _ if self.options.quiet => return,
            (Event::Progress(line), _) => shared.last_progress = shared.cleaner.line(line),
            _ => {}
        }
        let text = text::event(&event, &shared.cleaner, palette);
        self.print(guard, stream, &text);
    }

    fn print(&self, mut shared: MutexGuard<Shared>, stream: Stream, text: &str) {
        if let Some(live) = &mut shared.live {
            self.text.write(&live.erase());
        }
        shared.last_line = Instant::now();
        stream.write(text);
    }

    pub fn finish(&self, mut report: Report) {
        self.clean(&mut report);
        if let Some(path) = &self.options.junit
            && let Err(error) = junit::write(&report, path)
            && !report.error.as_ref().is_some_and(|error| error.starts_with("--junit"))
        {
            self.show(Event::Warning(format!("cannot write {}: {error}", path.display())));
        }
        if self.options.annotate && github::is_running() {
            self.print(self.shared(), self.text, &github::annotations(&report));
            github::write_files(&report).into_iter().for_each(|warning| self.show(Event::Warning(warning)));
        }
        self.print(self.shared(), self.text, &text::skipped(&report));
        self.print(self.shared(), self.text, &text::diagnoses(&report, self.palette(self.text)));
        Stream::Err.write(&text::errors(&report, self.palette(Stream::Err)));
        self.text.write(&text::summary(&report, self.palette(self.text)));
        if self.options.format == Format::Json {
            report.warnings = std::mem::take(&mut self.shared().warnings);
            if let Err(error) =
                Stream::Out.try_write(&(serde_json::to_string_pretty(&report).unwrap_or_default() + "\n"))
            {
                self.show(Event::Warning(format!("cannot write the JSON report: {error}")));
            }
        }
    }

    fn clean(&self, report: &mut Report) {
        let cleaner = &self.shared().cleaner;
        let clean = |text: &mut String| *text = cleaner.line(text);
        for error in &mut report.errors {
            error.message = cleaner.lines(&error.message);
            error.origin.iter_mut().for_each(|origin| origin.file = cleaner.line(&origin.file).into());
        }
        let errors: Vec<_> = report.errors.iter().map(ToString::to_string).collect();
        report.error = (!errors.is_empty()).then(|| errors.join("\n"));
        report.skipped.iter_mut().for_each(|skipped| clean(&mut skipped.title));
        let without_secrets = Cleaner::default();
        for resource in &mut report.resources {
            resource.title = without_secrets.line(&resource.title);
            [&mut resource.message].into_iter().chain(&mut resource.notes).for_each(clean);
            for problem in &mut resource.problems {
                problem.hint = cleaner.lines(&problem.hint);
                problem.logs = cleaner.log(&problem.logs);
                clean(&mut problem.message);
            }
        }
    }
}
