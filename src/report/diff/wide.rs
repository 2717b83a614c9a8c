//! Shows a change within a line, however long the line is and however faint the change.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use similar::{Algorithm, DiffOp, capture_diff_slices_deadline, group_diff_ops};

/// In characters.
const WIDTH: usize = 160;
const CONTEXT_WORDS: usize = 6;
const CONTEXT_CHARACTERS: usize = 60;
/// As much of a line's start as says which field it is.
const LEAD: usize = 30;
/// After this, the rest of the line is shown as replaced.
const PATIENCE: Duration = Duration::from_millis(200);

/// For a line that is only context.
pub fn beginning(line: &str) -> String {
    first(line, WIDTH)
}

fn first(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{} …", &text[..end]),
        None => text.into(),
    }
}

/// Into lines of which none is cut short.
pub fn wrap(line: &str) -> Vec<String> {
    let characters: Vec<_> = line.chars().collect();
    let mut pieces = characters.chunks(WIDTH).map(String::from_iter);
    let start = pieces.next().unwrap_or_default();
    [start].into_iter().chain(pieces.map(|piece| format!("  ↪ {piece}"))).collect()
}

/// The two lines or, if they are long, each place in which they differ.
pub fn changed_parts(old: &str, new: &str) -> Vec<(String, String)> {
    let is_long = [old, new].iter().any(|line| line.chars().count() > WIDTH);
    let parts = if is_long && old != new { differing_words(old, new) } else { vec![(old.into(), new.into())] };
    let make_visible = |(old, new): (String, String)| {
        let differ_only_in_blanks = old != new && old.split_whitespace().eq(new.split_whitespace());
        if differ_only_in_blanks { (with_visible_blanks(&old), with_visible_blanks(&new)) } else { (old, new) }
    };
    parts.into_iter().map(make_visible).collect()
}

fn differing_words(old: &str, new: &str) -> Vec<(String, String)> {
    let [old, new]: [Vec<_>; 2] = [old, new].map(|line| line.split_inclusive(|c: char| !c.is_alphanumeric()).collect());
    let operations = capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(Instant::now() + PATIENCE));
    let both = |hunk: Vec<DiffOp>| {
        let (first, last) = (hunk.first()?, hunk.last()?);
        let (old_words, new_words) =
            (first.old_range().start..last.old_range().end, first.new_range().start..last.new_range().end);
        let (old_part, new_part) = (old[old_words.clone()].concat(), new[new_words.clone()].concat());
        Some((
            excerpt(&old, old_words, &around_change(&old_part, &new_part)),
            excerpt(&new, new_words, &around_change(&new_part, &old_part)),
        ))
    };
    group_diff_ops(operations, CONTEXT_WORDS).into_iter().filter_map(both).collect()
}

/// A single word can be a megabyte, of which only a little differs from the other text.
fn around_change(text: &str, other: &str) -> String {
    let same_start = text.chars().zip(other.chars()).take_while(|(a, b)| a == b).count();
    let same_end = text.chars().rev().zip(other.chars().rev()).take_while(|(a, b)| a == b).count();
    let change_ends = (text.chars().count() - same_end).max(same_start);
    let skipped = same_start.saturating_sub(CONTEXT_CHARACTERS);
    let rest: String = text.chars().skip(skipped).collect();
    format!("{}{}", if skipped > 0 { "… " } else { "" }, first(&rest, change_ends - skipped + CONTEXT_CHARACTERS))
}

/// `part` stands for these words of the line.
fn excerpt(line: &[&str], words: Range<usize>, part: &str) -> String {
    let lead: String = line[..words.start].iter().flat_map(|word| word.chars()).take(LEAD + 1).collect();
    let rest = if words.end < line.len() { " …" } else { "" };
    format!("{}{part}{rest}", first(&lead, LEAD))
}

fn with_visible_blanks(text: &str) -> String {
    let (words, end) = text.split_at(text.trim_end().len());
    (words.to_owned() + &end.replace(' ', "·")).replace('\t', "→").replace('\r', "␍")
}

/// Spells out the characters that look like a space, or like nothing.
pub fn with_visible_specials(text: &str) -> String {
    let is_special =
        |c| matches!(c, '\u{a0}' | '\u{ad}' | '\u{2000}'..='\u{200f}' | '\u{202f}' | '\u{2060}' | '\u{feff}');
    text.chars().map(|c| if is_special(c) { c.escape_unicode().to_string() } else { c.into() }).collect()
}
