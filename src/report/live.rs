//! The rows that a terminal shows below the log while objects are pending.

use std::time::Duration;

use terminal_size::{Height, Width};
use unicode_width::UnicodeWidthStr;

use super::{
    clean::Cleaner,
    shorten,
    style::{Palette, paint, title},
};
use crate::model::{Awaited, duration};

const INDENT: &str = "   ";
/// Of a message on a line of its own.
const MESSAGE_INDENT: &str = "     ";

/// One thing that is awaited. Its text is clean, since a secret that has been cut could no longer be found.
#[derive(Default)]
pub struct Row {
    name: String,
    replicas: String,
    elapsed: String,
    message: String,
    hold: Option<String>,
}

pub fn rows(objects: &[Awaited], trouble: Option<&str>, home: &str, cleaner: &Cleaner) -> Vec<Row> {
    let server = |trouble| Row { name: "the API server".into(), message: cleaner.line(trouble), ..Row::default() };
    let objects = objects.iter().map(|object| Row {
        name: cleaner.line(&title(&object.id, home)),
        replicas: object.replicas.map(|(ready, desired)| format!("{ready}/{desired}")).unwrap_or_default(),
        elapsed: whole_seconds(object.elapsed),
        message: cleaner.line(&object.message),
        hold: object.hold.as_ref().map(|hold| cleaner.line(hold)),
    });
    trouble.map(server).into_iter().chain(objects).collect()
}

fn whole_seconds(time: Duration) -> String {
    duration::show(Duration::from_secs(time.as_secs()))
}

#[derive(Default)]
pub struct LiveView {
    /// The width of each line on the screen.
    drawn: Vec<usize>,
}

fn window() -> (usize, usize) {
    terminal_size::terminal_size().map_or((80, 24), |(Width(columns), Height(lines))| (columns.into(), lines.into()))
}

impl LiveView {
    /// The codes that take the rows off the screen.
    pub fn erase(&mut self) -> String {
        // Lines wrap if the window has become narrower since they were drawn.
        let columns = window().0.max(1);
        match self.drawn.drain(..).map(|width| width.div_ceil(columns).max(1)).sum() {
            0usize => String::new(),
            lines => format!("\r\x1b[{lines}A\x1b[J"),
        }
    }

    pub fn draw(&mut self, rows: &[Row], left: Duration, palette: Palette) -> String {
        let mut frame = self.erase();
        let lines = layout(rows, left, window());
        for (index, line) in lines.iter().enumerate() {
            self.drawn.push(line.width());
            frame += &if index + 1 == lines.len() { paint(palette.faint, line) } else { line.clone() };
            frame.push('\n');
        }
        frame
    }
}

/// Never more lines than the window has, nor wider ones: the cursor could not get back to their start.
fn layout(rows: &[Row], left: Duration, (columns, height): (usize, usize)) -> Vec<String> {
    let (columns, height) = (columns.saturating_sub(1), height.saturating_sub(3));
    let (shown, hidden) = rows.split_at(rows.len().min(height));
    let mut lines = roomy(shown, columns);
    if lines.len() > height {
        lines = compact(shown, columns);
    }
    let more = if hidden.is_empty() { String::new() } else { format!("and {} more; ", hidden.len()) };
    lines.push(format!("{INDENT}{more}{} left", whole_seconds(left)));
    lines.iter().map(|line| shorten::to_start(line, columns)).collect()
}

fn widest(rows: &[Row], cell: fn(&Row) -> &str) -> usize {
    rows.iter().map(|row| cell(row).width()).max().unwrap_or(0)
}

/// A message that does not fit beside its name gets the next line.
fn roomy(rows: &[Row], columns: usize) -> Vec<String> {
    let (name_width, replicas_width) =
        (widest(rows, |row| &row.name).min(columns / 2), widest(rows, |row| &row.replicas));
    let mut lines = Vec::new();
    for Row { name, replicas, elapsed, message, hold } in rows {
        let name = shorten::to_name(name, name_width);
        let head = format!("{INDENT}{name:name_width$}  {replicas:>replicas_width$} {elapsed:>5}");
        let whole = format!("{head}  {message}{}", hold.as_ref().map(|hold| format!("; {hold}")).unwrap_or_default());
        if whole.width() <= columns {
            lines.push(whole);
        } else {
            lines.push(hold.as_ref().map_or(head.clone(), |hold| format!("{head}  {hold}")));
            let cause = shorten::to_cause(message, columns.saturating_sub(MESSAGE_INDENT.len()));
            lines.push(format!("{MESSAGE_INDENT}{cause}"));
        }
    }
    lines
}

/// A line for each row, with only its name and its cause.
fn compact(rows: &[Row], columns: usize) -> Vec<String> {
    let name_width = widest(rows, |row| &row.name).min(columns / 4);
    let line = |row: &Row| {
        let head = format!("{INDENT}{:name_width$}  ", shorten::to_name(&row.name, name_width));
        format!("{head}{}", shorten::to_cause(&row.message, columns.saturating_sub(head.width())))
    };
    rows.iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(count: usize, message: &str, window: (usize, usize)) -> Vec<String> {
        let row = |index| Row {
            name: format!("deployment/web-{index}"),
            replicas: "1/3".into(),
            elapsed: "7s".into(),
            message: message.into(),
            hold: Some("waiting for job/migrate before judging it".into()),
        };
        layout(&(0..count).map(row).collect::<Vec<_>>(), Duration::from_secs(65), window)
    }

    #[test]
    fn the_cause_stays_as_the_window_shrinks() {
        let message = "container app cannot start: secret \"db-login\" not found";
        assert_eq!(
            shown(1, message, (140, 24))[0],
            format!("   deployment/web-0  1/3    7s  {message}; waiting for job/migrate before judging it")
        );
        assert_eq!(
            shown(1, message, (60, 24)),
            [
                "   deployment/web-0  1/3    7s  waiting for job/migrate be…",
                "     cannot start: secret \"db-login\" not found",
                "   1m05s left"
            ]
        );
        assert_eq!(shown(20, message, (60, 24))[0], "   web-0           secret \"db-login\" not found");
    }

    #[test]
    fn rows_fit_a_small_window() {
        for window in [(40, 8), (2, 4), (80, 2)] {
            let lines = shown(50, &"等待 ".repeat(30), window);
            assert!(lines.len() < window.1 && lines.iter().all(|line| line.width() < window.0), "{lines:?}");
        }
        assert_eq!(shown(50, "starting", (40, 8))[5], "   and 45 more; 1m05s left");
    }
}
