//! The lines of a container's log that are worth quoting.

const LOG_WIDTH: usize = 240;

/// The end of a log that has passed the cleaner.
pub fn quote_log(logs: &[String], most: usize) -> String {
    let quote = |line: &str| match line.char_indices().nth(LOG_WIDTH) {
        Some((end, _)) => format!("    > {}...\n", &line[..end]),
        None => format!("    > {line}\n"),
    };
    telling_lines(logs, most).into_iter().map(quote).collect()
}

/// The last lines of a log. If those are only a stack trace, the line that announced it comes first.
fn telling_lines(logs: &[String], most: usize) -> Vec<&str> {
    let announces = |line: &&String| {
        let lower = line.to_lowercase();
        !line.starts_with(' ')
            && ["panic:", "panicked", "fatal", "exception", "error"].iter().any(|word| lower.contains(word))
            && !line.ends_with(')')
    };
    let (earlier, last) = logs.split_at(logs.len().saturating_sub(most));
    match earlier.iter().rfind(announces).filter(|_| most > 2 && !last.iter().any(|line| announces(&line))) {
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
    }
}
