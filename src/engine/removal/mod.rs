//! Finds out what may be deleted, and deletes it.

mod contents;
mod delete;
mod deletions;
mod home;
mod survey;

pub use delete::carry_out;
pub use deletions::Deletions;
pub use home::plan_home;
pub use survey::{check_right_to_delete, find_listed, plan, require_permission};
