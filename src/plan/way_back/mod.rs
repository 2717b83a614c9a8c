//! Plans that go back: to how things were before a failed run, or to an app's earlier revision.

mod fit;
mod irreversible;
mod newcomers;
mod pods;
mod restore;
mod switches;
mod undo;

pub use irreversible::{is_irreversible, was_started_for_this_release};
pub use newcomers::{
    carries_traffic, is_of_lasting_release, is_serving, pod_labels, restore_count, take_gatekeepers, take_obstacles,
};
pub use pods::{Outdated, outdated, started_with_bad_config};
pub use switches::Switch;
pub use undo::{Deed, Undo, makes_a_release, undo, was_released_before};
