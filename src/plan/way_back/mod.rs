//! Plans that go back: to how things were before a failed run, or to an app's earlier revision.

mod fit;
mod newcomers;
mod pods;
mod restore;
mod undo;

pub use newcomers::{is_obstacle, is_of_lasting_release, is_serving, restore_count};
pub use pods::{Outdated, outdated, started_with_bad_config};
pub use undo::{Deed, Undo, is_irreversible, makes_a_release, undo, was_released_before, was_started_for_this_release};
