//! The rows that a terminal shows below the log while objects are pending.

use std::time::Duration;

use terminal_size::{Height, Width};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{
    clean::Cleaner,
    progress::Row,
    style::{Palette, paint},
};
use crate::model::duration;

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

    pub fn draw(&mut self, rows: &[Row], left: Duration, cleaner: &Cleaner, palette: Palette) -> String {
        let mut frame = self.erase();
        let lines = layout(rows, left, cleaner, window());
        for (index, line) in lines.iter().enumerate() {
            self.drawn.push(line.width());
            frame += &if index + 1 == lines.len() { paint(palette.faint, line) } else { line.clone() };
            frame.push('\n');
        }
        frame
    }
}

/// Never more lines than the window has, nor wider ones: the cursor could not get back to their start.
fn layout(rows: &[Row], left: Duration, cleaner: &Cleaner, (columns, lines): (usize, usize)) -> Vec<String> {
    let shown = &rows[..rows.len().min(lines.saturating_sub(3))];
    let replicas = |row: &Row| row.replicas.map(|(ready, desired)| format!("{ready}/{desired}")).unwrap_or_default();
    let name_width = shown.iter().map(|row| row.name.width()).max().unwrap_or(0).min(columns / 2);
    let replicas_width = shown.iter().map(|row| replicas(row).len()).max().unwrap_or(0);
    let whole_seconds = |time: Duration| duration::show(Duration::from_secs(time.as_secs()));
    let line = |row: &Row| {
        let name = fit(&row.name, name_width);
        cleaner.line(&format!(
            "   {name:name_width$}  {:>replicas_width$} {:>5}  {}",
            replicas(row),
            whole_seconds(row.elapsed),
            row.message
        ))
    };
    let hidden =
        Some(rows.len() - shown.len()).filter(|hidden| *hidden > 0).map(|hidden| format!("and {hidden} more; "));
    let footer = format!("   {}{} left", hidden.unwrap_or_default(), whole_seconds(left));
    shown.iter().map(line).chain([footer]).map(|line| fit(&line, columns.saturating_sub(1))).collect()
}

fn fit(text: &str, columns: usize) -> String {
    if text.width() <= columns {
        return text.into();
    }
    let mut used = 1;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used <= columns
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_fit_a_small_window() {
        let row = |index| Row {
            name: format!("deployment/web-{index}"),
            replicas: Some((1, 3)),
            message: "等待 ".repeat(30),
            elapsed: Duration::from_secs(7),
        };
        let lines =
            layout(&(0..50).map(row).collect::<Vec<_>>(), Duration::from_secs(65), &Cleaner::default(), (40, 8));
        assert_eq!(lines.len(), 6);
        assert_eq!(lines[0], "   deployment/web-0  1/3    7s  等待 …");
        assert_eq!(lines[5], "   and 45 more; 1m05s left");
    }
}
