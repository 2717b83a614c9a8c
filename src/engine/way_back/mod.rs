//! Goes back to an earlier release: makes the plan, runs it, and proves the result.

mod bad_pods;
mod failed_run;
mod older;
mod permissions;
mod planning;
mod replacer;
mod revision;
mod run;
mod switches;

pub use failed_run::started_irreversible_job;
pub use permissions::check_right_to_undo;
pub use planning::WayBack;
