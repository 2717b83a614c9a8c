//! Events as lines of text.

use std::time::Duration;

use anstyle::Style;

use super::{
    clean::Cleaner,
    log_quote::quote_log,
    style::{Palette, paint, place, plural, title},
};
use crate::model::{Action, Awaited, Event, State, duration};

const MOST_LISTED: usize = 5;
const HELD_LOG_LINES: usize = 3;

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
            return heartbeat(objects, trouble.as_deref(), *left, home)
                .iter()
                .map(|line| cleaner.line(line) + "\n")
                .collect();
        }
        Event::Progress(line) => (plain, line.clone()),
        Event::Warning(warning) => (palette.warning, format!("Warning: {warning}")),
        Event::Credential(_) | Event::Seen(_) | Event::Document { .. } => return String::new(),
    };
    paint(style, &cleaner.line(&line)) + "\n"
}

fn heartbeat(objects: &[Awaited], trouble: Option<&str>, left: Duration, home: &str) -> Vec<String> {
    let awaited = if objects.is_empty() { "the API server".into() } else { plural(objects.len(), "object") };
    let mut lines = vec![format!("Still waiting for {awaited}, {} left:", duration::show(left))];
    lines.extend(trouble.map(|trouble| format!("   the API server: {trouble}")));
    for object in objects.iter().take(MOST_LISTED) {
        let hold = object.hold.as_ref().map(|hold| format!("; {hold}")).unwrap_or_default();
        lines.push(format!("   {}: {}{hold}", title(&object.id, home), object.message));
    }
    if objects.len() > MOST_LISTED {
        lines.push(format!("   and {} more", objects.len() - MOST_LISTED));
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_api_server_is_not_counted_as_an_object() {
        let lines = heartbeat(&[], Some("it does not answer"), Duration::from_secs(65), "");
        assert_eq!(lines, ["Still waiting for the API server, 1m05s left:", "   the API server: it does not answer"]);
    }
}
