//! Makes text fit a number of columns.

use std::sync::LazyLock;

use regex::Regex;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// The words of a problem's message that lead up to its cause, the most dispensable first.
const FILLERS: [&str; 9] = [
    r"is not ready; its ",
    r#"Get "[^"]*": "#,
    r"dial tcp \S+: (connect: )?",
    r"\d+/\d+ nodes are available: ",
    r#"pods "[^"]*" is forbidden: "#,
    r"MountVolume\.SetUp failed for ",
    r"((init|sidecar) )?container \S+ ",
    r"^pod ",
    r"(pods cannot be created|cannot start): |was killed (for running|because its) ",
];

static FILLER_PATTERNS: LazyLock<[Regex; FILLERS.len()]> =
    LazyLock::new(|| FILLERS.map(|filler| Regex::new(filler).expect("the pattern is valid")));

/// Drops filler until the message fits, and then its middle: errors end with their innermost cause.
pub fn to_cause(message: &str, columns: usize) -> String {
    let mut message = message.to_owned();
    for filler in &*FILLER_PATTERNS {
        if message.width() > columns {
            message = filler.replace(&message, "").into();
        }
    }
    cut(&message, columns, columns * 2 / 5)
}

pub fn to_start(text: &str, columns: usize) -> String {
    cut(text, columns, columns)
}

/// An object's name says more than its kind.
pub fn to_name(title: &str, columns: usize) -> String {
    let name = title.rsplit('/').next().filter(|_| title.width() > columns).unwrap_or(title);
    cut(name, columns, columns / 2)
}

/// Keeps up to `start` columns of the start, and fills the rest with an ellipsis and the end.
fn cut(text: &str, columns: usize, start: usize) -> String {
    if text.width() <= columns {
        return text.into();
    }
    let room = columns.saturating_sub(1);
    let start = start.min(room);
    let end: Vec<_> = within(room - start, text.chars().rev()).collect();
    within(start, text.chars()).chain(['…']).chain(end.into_iter().rev()).collect()
}

fn within(columns: usize, chars: impl Iterator<Item = char>) -> impl Iterator<Item = char> {
    let mut used = 0;
    chars.take_while(move |c| {
        used += c.width().unwrap_or(0);
        used <= columns
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cause_is_what_stays_of_a_message() {
        for (message, expected) in [
            (
                "container app is not ready; its readiness probe says: Get \"http://10.0.0.7:80/\": dial tcp 10.0.0.7:80: \
                 connect: connection refused",
                "readiness probe says: connection refused",
            ),
            (
                "pod cannot be scheduled: 0/12 nodes are available: 12 Insufficient cpu",
                "pod cannot be scheduled: 12 Insufficient cpu",
            ),
            (
                "container app cannot start: secret \"db-login\" not found",
                "cannot start: secret \"db-login\" not found",
            ),
            (
                "container app was killed for running out of memory (OOMKilled); its limit is 24Mi",
                "out of memory (OOMKilled); its limit is 24Mi",
            ),
            (
                "container app cannot pull registry.example.com/shop/checkout:v9: not found",
                "cannot pull regis…hop/checkout:v9: not found",
            ),
            ("container app exited with code 7", "container app exited with code 7"),
        ] {
            assert_eq!(to_cause(message, 44), expected);
        }
    }
}
