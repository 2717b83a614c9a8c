//! Finds out what may be deleted, and deletes it.

mod contents;
mod delete;
mod deletions;
pub mod find;
mod neighbours;
mod survey;

pub use delete::carry_out;
pub use deletions::Deletions;
pub use survey::{check_right_to_delete, plan, require_permission};
