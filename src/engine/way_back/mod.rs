//! Goes back to an earlier release: makes the plan, runs it, and proves the result.

mod planning;
mod pods;
mod run;

pub use planning::{WayBack, check_right_to_undo, started_irreversible_job};
