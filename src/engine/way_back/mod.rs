//! Goes back to an earlier release: makes the plan, runs it, and proves the result.

mod older;
mod permissions;
mod planning;
mod pods;
mod run;
mod switches;

pub use permissions::check_right_to_undo;
pub use planning::{WayBack, started_irreversible_job};
