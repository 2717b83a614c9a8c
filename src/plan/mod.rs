//! Works out what a deploy will do, from the manifests and a snapshot of the cluster. Nothing here does I/O.

pub mod apps;
mod autoscalers;
mod before;
mod change;
mod compare;
pub mod cure;
mod defaults;
mod draft;
mod duty;
mod early;
mod follow_ups;
mod forecast;
mod hooks;
mod label_index;
pub mod left_over;
mod links;
mod lost_links;
mod old_version;
mod options;
mod order;
mod placeholders;
mod placement;
mod preview;

pub mod rejections;
pub mod removal;
mod schedule;
pub mod schema;
mod slot;
mod snapshot;
mod stalls;
mod supplies;
pub mod takeover;
#[cfg(test)]
mod tests;
pub mod way_back;

pub use before::Before;
pub use change::{Change, Operation};
pub use compare::{contains, has_new_body, was_changed};
pub use draft::{Plan, Rehearsal};
pub use duty::{Duty, FollowUp};
pub use early::{EarlyApply, values as config_values};
pub use forecast::before_defaulting;
pub use links::{Graph, Lookup, ROUTES, Survey, Which};
pub use options::{Direction, PlanOptions};
pub use order::Step;
pub use placement::{Namespaces, Placed, kinds_to_find, place};
pub use preview::{Difference, How, ObjectPreview, PathStep, Preview};
pub use schedule::{Past, Schedule, later_turn};
pub use slot::Slot;
pub use snapshot::Snapshot;
