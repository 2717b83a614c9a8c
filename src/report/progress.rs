//! Events as lines of text.

use std::time::Duration;

use anstyle::Style;

use super::{
    clean::Cleaner,
    style::{Palette, paint, plural, some_of, title},
    text::quote_log,
};
use crate::model::{Action, Awaited, Event, State, duration};

const MOST_LISTED: usize = 5;
const HELD_LOG_LINES: usize = 3;

/// One thing that is awaited.
pub struct Row {
    pub name: String,
    pub replicas: Option<(usize, usize)>,
    pub message: String,
    pub elapsed: Duration,
}

pub fn rows(objects: &[Awaited], trouble: Option<&str>, home: &str) -> Vec<Row> {
    let server = trouble.map(|message| Row {
        name: "the API server".into(),
        replicas: None,
        message: message.into(),
        elapsed: Duration::ZERO,
    });
    let objects = objects.iter().map(|object| Row {
        name: title(&object.id, home),
        replicas: object.replicas,
        message: object.message.clone(),
        elapsed: object.elapsed,
    });
    server.into_iter().chain(objects).collect()
}

pub fn lines(event: &Event, home: &str, cleaner: &Cleaner, palette: Palette) -> String {
    let plain = Style::new();
    let (style, line) = match event {
        Event::Applying { run, objects, namespaces, context, dry_run } => {
            let (verb, preposition) = if *dry_run { ("validating", "in") } else { ("applying", "to") };
            let place = place(namespaces, context.as_deref());
            (plain, format!("Run {run}: {verb} {} {preposition} {place}", plural(*objects, "object")))
        }
        Event::Releasing { run, deed, namespace, context } => {
            (plain, format!("Run {run}: Helm {deed} in {}", place(std::slice::from_ref(namespace), context.as_deref())))
        }
        Event::Step { number, of, title } => (palette.heading, format!("Step {number} of {of}: {title}")),
        Event::Applied { id, action, dry_run } => {
            let style = if *action == Action::Unchanged { palette.faint } else { plain };
            let (done, remark) = (format!("{action:?}").to_lowercase(), if *dry_run { " (dry run)" } else { "" });
            (style, format!(" - {} {done}{remark}", title(id, home)))
        }
        Event::Restarted { id, config } => (plain, format!(" - {} restarted, since {config} changed", title(id, home))),
        Event::Deleted { id, dry_run } => {
            (plain, format!(" - {} deleted{}", title(id, home), if *dry_run { " (dry run)" } else { "" }))
        }
        Event::Logs { id, container, lines } => {
            let heading = cleaner.line(&format!(" - {}: the last lines of container {container}:", title(id, home)));
            return format!("{heading}\n{}", quote_log(&cleaner.log(lines), HELD_LOG_LINES));
        }
        Event::Output { source, lines } => {
            let prefix = paint(palette.faint, &cleaner.line(&format!("[{source}]")));
            return cleaner.log(lines).iter().map(|line| format!("{prefix} {line}\n")).collect();
        }
        Event::Waiting => (plain, "Waiting for deployments to stabilize...".into()),
        Event::Changed { id, state, message, pending, checked } => {
            let name = title(id, home);
            match state {
                State::Ready if *pending == 0 => (palette.good, format!(" - {name} is {message}.")),
                State::Ready => (palette.good, format!(" - {name} is {message}. [{pending}/{checked} still pending]")),
                State::Failed => (palette.bad, format!(" - {name} failed.")),
                State::Superseded => (palette.bad, format!(" - {name} was superseded.")),
                State::Unchecked => (plain, format!(" - {name} is unchecked: {message}")),
                State::Pending => (plain, format!(" - {name}: {message}")),
            }
        }
        Event::Awaiting { objects, trouble, left } => {
            return heartbeat(&rows(objects, trouble.as_deref(), home), *left, cleaner);
        }
        Event::Progress(line) => (plain, line.clone()),
        Event::Warning(warning) => (palette.warning, format!("Warning: {warning}")),
        Event::Credential(_) | Event::Seen(_) | Event::Document { .. } => return String::new(),
    };
    paint(style, &cleaner.line(&line)) + "\n"
}

/// `namespace shop (context test)`.
pub fn place(namespaces: &[String], context: Option<&str>) -> String {
    let place = match namespaces {
        [] => "the cluster".into(),
        [namespace] => format!("namespace {namespace}"),
        _ => format!("namespaces {}", some_of(namespaces, MOST_LISTED)),
    };
    match context {
        Some(name) => format!("{place} (context {name})"),
        None => place,
    }
}

fn heartbeat(rows: &[Row], left: Duration, cleaner: &Cleaner) -> String {
    let mut text = format!("Still waiting for {}, {} left:\n", plural(rows.len(), "object"), duration::show(left));
    for row in rows.iter().take(MOST_LISTED) {
        text += &(cleaner.line(&format!("   {}: {}", row.name, row.message)) + "\n");
    }
    if rows.len() > MOST_LISTED {
        text += &format!("   and {} more\n", rows.len() - MOST_LISTED);
    }
    text
}
