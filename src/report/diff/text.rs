//! The diff for a terminal or a log.

use anstyle::Style;

use super::{hunks::Sign, page::Page};
use crate::report::{
    clean::Cleaner,
    style::{Palette, paint},
};

pub fn to_text(page: &Page, cleaner: &Cleaner, palette: Palette) -> String {
    let line = |style, text: &str| paint(style, &cleaner.lines(text)) + "\n";
    let mut text = changes(page, cleaner, palette);
    text.extend(page.doubts.iter().map(|doubt| line(palette.warning, &format!("Warning: {doubt}"))));
    text.extend(page.errors.iter().map(|error| line(palette.bad, &format!("Error: {error}"))));
    text.extend(page.refusals.iter().map(|refusal| line(palette.bad, &format!("Refused: {refusal}"))));
    text.extend(page.how_to_allow.iter().map(|hint| line(Style::new(), hint)));
    text + &line(palette.heading, &page.last_line())
}

fn changes(page: &Page, cleaner: &Cleaner, palette: Palette) -> String {
    let plain = Style::new();
    let line = |style, text: &str| paint(style, &cleaner.lines(text)) + "\n";
    let mut text = line(plain, &format!("Comparing the manifests with {}", page.place));
    for block in &page.blocks {
        text += "\n";
        text += &line(palette.heading, &block.heading);
        for changed in &block.lines {
            let style = match changed.sign {
                Sign::Place => palette.place,
                Sign::Same => plain,
                Sign::Removed => palette.removed,
                Sign::Added => palette.good,
            };
            text += &(paint(style, &changed.show(cleaner)) + "\n");
        }
    }
    if !page.what_follows.is_empty() {
        text += "\n";
        text += &line(palette.heading, "What follows");
        text.extend(page.what_follows.iter().map(|effect| line(plain, &format!("    {effect}"))));
    }
    text + "\n"
}
