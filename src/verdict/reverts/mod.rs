//! Notices when an object is no longer what the run applied or, without a run, what was first seen.

mod baseline;
pub mod history;
mod managers;
mod scaling;
mod superseded;

pub use baseline::Baseline;
pub use superseded::{Revert, superseded};
