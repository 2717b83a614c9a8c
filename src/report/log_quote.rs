//! The lines of a container's log that are worth quoting.

const LOG_WIDTH: usize = 240;
/// For a line that comes after a cause.
const BRIEF_WIDTH: usize = 100;
/// How far from the end of a log an error is taken for the reason that it ended.
const NEAR_THE_END: usize = 5;

/// The end of a log that has passed the cleaner.
pub fn quote_log(logs: &[String], most: usize) -> String {
    telling_lines(logs, most).into_iter().map(|line| format!("    > {}\n", cut(line, LOG_WIDTH))).collect()
}

/// The one line that says most.
pub fn last_word(logs: &[String]) -> Option<String> {
    let lines = telling_lines(logs, NEAR_THE_END);
    let line = lines.iter().rfind(|line| announces(line)).or(lines.last())?;
    Some(cut(line, BRIEF_WIDTH))
}

fn cut(line: &str, width: usize) -> String {
    line.char_indices().nth(width).map_or(line.into(), |(end, _)| format!("{}...", &line[..end]))
}

/// Whether it tells of an error, and is no frame of a stack trace.
fn announces(line: &str) -> bool {
    let lower = line.to_lowercase();
    let has_the_word = ["panic:", "panicked", "fatal", "exception", "error"].iter().any(|word| lower.contains(word));
    has_the_word && !line.starts_with(' ') && !line.ends_with(')')
}

/// The last lines of a log. If those are only a stack trace, the line that announced it comes first.
pub fn telling_lines(logs: &[String], most: usize) -> Vec<&str> {
    let (earlier, last) = logs.split_at(logs.len().saturating_sub(most));
    match earlier.iter().rfind(|line| announces(line)).filter(|_| most > 2 && !last.iter().any(|line| announces(line)))
    {
        Some(cause) => [cause.as_str(), "..."].into_iter().chain(last[2..].iter().map(String::as_str)).collect(),
        None => last.iter().map(String::as_str).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_that_announced_a_stack_trace_is_kept() {
        let frames = (0..9).map(|depth| format!("  at frame{depth}"));
        let logs: Vec<_> = ["starting".into(), "panic: no config".into()].into_iter().chain(frames).collect();
        assert_eq!(telling_lines(&logs, 5), ["panic: no config", "...", "  at frame6", "  at frame7", "  at frame8"]);
        assert_eq!(telling_lines(&logs[..3], 5), ["starting", "panic: no config", "  at frame0"]);
        assert_eq!(last_word(&logs).unwrap(), "panic: no config");
        assert_eq!(last_word(&logs[..1]).unwrap(), "starting");
    }
}
