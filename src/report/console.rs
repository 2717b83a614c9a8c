//! Sends events where they belong. Each passes through the cleaner here.

use std::{
    path::PathBuf,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use serde_json::Value;

use super::{
    clean::Cleaner,
    findings,
    live::{self, LiveView},
    printer::{Printer, Stream},
    progress,
    repeats::Warnings,
    style::{self, Palette},
};
use crate::{
    environment,
    model::{Event, Finding, ObjectId, duration},
};

const HEARTBEAT: Duration = Duration::from_secs(30);
const FRAME: Duration = Duration::from_millis(200);
/// In bytes. Containers' lines are not queued beyond this.
const LONGEST_BACKLOG: usize = 4_000_000;
const LOGS_LEFT_OUT: &str = "some of the containers' lines are left out, since the output is not read fast enough";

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
    /// Whether stdout is for a document of Helm's.
    pub has_document: bool,
    /// Whether the command is `diff`.
    pub is_diff: bool,
}

/// What the console has learned and shown so far.
pub(super) struct Screen {
    pub(super) cleaner: Cleaner,
    /// Objects in any other namespace are shown with theirs.
    pub(super) home: String,
    live: Option<LiveView>,
    pub(super) warnings: Warnings,
    last_line: Instant,
    last_progress: String,
}

pub struct Console {
    pub(super) settings: OutputSettings,
    /// Where text goes: stdout, unless that is for a document.
    pub(super) text: Stream,
    pub(super) printer: Printer,
    screen: Mutex<Screen>,
}

impl Console {
    pub fn new(settings: OutputSettings) -> Self {
        let text = if settings.format == Format::Text && !settings.has_document { Stream::Out } else { Stream::Err };
        // Some CI systems attach a terminal, and still keep a plain log.
        let is_watched = text.is_terminal() && !environment::is_set("CI");
        let screen = Screen {
            cleaner: Cleaner::default(),
            home: String::new(),
            live: (is_watched && !settings.quiet && !settings.verbose).then(LiveView::default),
            warnings: Warnings::default(),
            last_line: Instant::now(),
            last_progress: String::new(),
        };
        Self { settings, text, printer: Printer::start(), screen: screen.into() }
    }

    pub(super) fn screen(&self) -> MutexGuard<'_, Screen> {
        self.screen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn palette(&self, stream: Stream) -> Palette {
        Palette::new(self.settings.color.unwrap_or_else(|| stream.is_terminal() && !environment::is_set("NO_COLOR")))
    }

    /// Objects in this namespace are shown without it.
    pub fn set_home(&self, namespace: &str) {
        self.screen().home = namespace.into();
    }

    pub fn home(&self) -> String {
        self.screen().home.clone()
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

    pub fn is_quiet(&self) -> bool {
        self.settings.quiet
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
            Event::Document { content, is_yaml } => {
                let content = screen.cleaner.value(content);
                let text = if *is_yaml { serde_saphyr::to_string(&content).ok() } else { None };
                self.printer.print(Stream::Out, text.unwrap_or_else(|| format!("{content}\n")));
            }
            Event::Warning(warning) => self.warn(screen, warning),
            Event::Output { .. } if self.printer.backlog() > LONGEST_BACKLOG => self.warn(screen, LOGS_LEFT_OUT),
            // With --quiet it comes only if --tail asks for it.
            Event::Output { .. } => self.print_event(screen, self.text, &event),
            _ if self.settings.quiet => {}
            Event::Awaiting { objects, trouble, left } if screen.live.is_some() => {
                self.draw_frame(screen, &live::rows(objects, trouble.as_deref(), &screen.home, &screen.cleaner), *left);
            }
            // With nothing to name, `keep_alive` is the heartbeat.
            Event::Awaiting { objects, trouble: None, .. } if objects.is_empty() => {}
            Event::Progress(line) => {
                screen.last_progress = screen.cleaner.line(line);
                self.print_event(screen, self.text, &event);
            }
            _ => self.print_event(screen, self.text, &event),
        }
    }

    fn warn(&self, screen: &mut Screen, warning: &str) {
        if screen.warnings.add(&screen.cleaner.line(warning)) {
            self.print_event(screen, Stream::Err, &Event::Warning(warning.into()));
        }
    }

    pub fn show_doubts(&self, findings: &[Finding]) {
        let come_with_the_diff = self.settings.is_diff && self.settings.format == Format::Text;
        if !come_with_the_diff {
            self.warn_of_doubts(findings);
        }
    }

    pub(super) fn warn_of_doubts(&self, findings: &[Finding]) {
        let screen = &mut *self.screen();
        for doubt in findings::doubts(findings) {
            if screen.warnings.add_whole(&screen.cleaner.line(&doubt)) {
                self.print_event(screen, Stream::Err, &Event::Warning(doubt));
            }
        }
    }

    /// Names what else the warnings that were shown once hold for.
    pub(super) fn sum_up_warnings(&self) {
        let screen = &mut *self.screen();
        for line in screen.warnings.take_unshown() {
            self.print_event(screen, Stream::Err, &Event::Warning(line));
        }
    }

    fn print_event(&self, screen: &mut Screen, stream: Stream, event: &Event) {
        let lines = progress::lines(event, &screen.home, &screen.cleaner, self.palette(stream));
        self.print(screen, stream, lines);
    }

    /// A frame is skipped while the terminal has not taken the last one.
    fn draw_frame(&self, screen: &mut Screen, rows: &[live::Row], left: Duration) {
        screen.last_line = Instant::now();
        if let Some(live) = screen.live.as_mut().filter(|_| self.printer.backlog() == 0) {
            self.printer.print(self.text, live.draw(rows, left, self.palette(self.text)));
        }
    }

    pub(super) fn say(&self, stream: Stream, text: String) {
        self.print(&mut self.screen(), stream, text);
    }

    fn print(&self, screen: &mut Screen, stream: Stream, text: String) {
        if let Some(live) = &mut screen.live {
            self.printer.print(self.text, live.erase());
        }
        screen.last_line = Instant::now();
        self.printer.print(stream, text);
    }
}
