//! The diff as a pull request comment.

use super::{blocks::Block, page::Page};
use crate::report::{clean::Cleaner, github::literal, style::plural};

/// GitHub takes 65,536 characters in a comment. The rest is for whatever a pipeline adds.
const MOST_BYTES: usize = 60_000;
/// For each of the lists above the changes.
const MOST_LIST_BYTES: usize = 8_000;
/// So that one huge object leaves room for the others.
const MOST_BLOCK_BYTES: usize = 20_000;
/// A longer diff starts folded.
const MOST_OPEN_LINES: usize = 80;

/// Without a page, the errors say why there is none.
pub fn to_markdown(page: Option<&Page>, errors: &[String], cleaner: &Cleaner) -> String {
    let list = |heading: &str, entries: &[String]| list(heading, entries, cleaner);
    let Some(page) = page else { return format!("### rollcheck diff: no result\n\n{}", list("Errors", errors)) };

    let refused = if page.is_refused() { "refused; " } else { "" };
    let mut text = format!("### rollcheck diff: {refused}{}\n\n", page.tally);
    text += &format!("Compared with {}.\n\n", literal(&cleaner.line(&page.place)));
    text += &list("Errors", &page.errors);
    text += &list("Refusals", &page.refusals);
    text.extend(page.how_to_allow.iter().map(|hint| format!("{}\n\n", literal(hint))));
    text += &list("Doubts", &page.doubts);
    text += &list("What follows", &page.what_follows);

    let is_open = page.blocks.iter().map(|block| block.lines.len()).sum::<usize>() <= MOST_OPEN_LINES;
    let blocks = page.blocks.iter().map(|block| details(block, is_open, cleaner));
    let (shown, left_out) = as_many_as_fit(blocks, MOST_BYTES - text.len());
    text += &shown;
    if left_out > 0 {
        text += &format!(
            "**{} left out** to fit a comment. The text and JSON outputs have all.\n",
            plural(left_out, "more change")
        );
    }
    text
}

fn list(heading: &str, entries: &[String], cleaner: &Cleaner) -> String {
    if entries.is_empty() {
        return String::new();
    }
    let bullets = entries.iter().map(|entry| format!("- {}\n", literal(&cleaner.lines(entry))));
    let (shown, left_out) = as_many_as_fit(bullets, MOST_LIST_BYTES);
    let rest = if left_out > 0 { format!("- and {left_out} more\n") } else { String::new() };
    format!("**{heading}**\n\n{shown}{rest}\n")
}

fn details(block: &Block, is_open: bool, cleaner: &Cleaner) -> String {
    let (mut body, left_out) =
        as_many_as_fit(block.lines.iter().map(|line| line.show(cleaner) + "\n"), MOST_BLOCK_BYTES);
    if left_out > 0 {
        body += &format!("    ... {} left out to fit a comment\n", plural(left_out, "more line"));
    }
    // No line can end the fence: each starts with a sign, or with the four spaces that make it content.
    let (open, heading) = (if is_open { " open" } else { "" }, literal(&cleaner.lines(&block.heading)));
    format!("<details{open}><summary>{heading}</summary>\n\n```diff\n{body}```\n\n</details>\n\n")
}

/// The first parts joined, and how many did not fit.
fn as_many_as_fit(parts: impl ExactSizeIterator<Item = String>, most_bytes: usize) -> (String, usize) {
    let (mut joined, mut left_out) = (String::new(), parts.len());
    for part in parts {
        if joined.len() + part.len() > most_bytes {
            break;
        }
        joined += &part;
        left_out -= 1;
    }
    (joined, left_out)
}
