//! The one rule for deleting, which pruning, going back and `delete` share: what goes, in which order, and why the
//! rest stays.

mod blockers;
mod candidate;
mod contents;
mod decide;
mod dependents;
pub mod holders;
mod links;
pub mod markers;
mod mass;
mod operators;
mod order;
mod standing;
mod stay;
mod surroundings;

pub use blockers::what_blocks;
pub use candidate::{Candidate, Purpose, Terms};
pub use contents::first_held;
pub use decide::Removal;
pub use dependents::Dependent;
pub use stay::Stay;
pub use surroundings::{Neighbour, Surroundings};
