//! `rollcheck diff`'s output, as text, Markdown and JSON.

mod blocks;
mod hunks;
mod json;
mod markdown;
mod page;
mod rotations;
mod text;
mod wide;
mod yaml;

pub use json::to_json;
pub use markdown::to_markdown;
pub use page::{Diff, Page};
pub use rotations::hide_replaced_values;
pub use text::to_text;
