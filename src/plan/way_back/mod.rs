//! Plans that go back: to how things were before a failed run, or to an app's earlier revision.

mod fit;
mod newcomers;
mod pods;
mod restore;
mod undo;

pub use newcomers::{is_obstacle, is_serving};
pub use pods::{is_broken_replica, started_with_bad_config};
pub use undo::{Deed, Undo, is_irreversible, undo, was_released_before};
