//! What every layer speaks of. Nothing here does I/O, or uses another layer.

mod applied;
pub mod duration;
pub mod fields;
mod finding;
mod id;
mod json;
mod kinds;
mod log_source;
mod manifest;
mod origin;
pub mod run_id;
mod state;

pub use applied::{Applied, Edit, JobOutcome, Template};
pub use finding::{Concern, Finding, Severity, Strictness, allowed_by};
pub use id::{NAME_RULE, ObjectId, is_possible_name};
pub use json::{has_controller, items, text};
pub use kinds::{Kind, Pods, Stage, group_of, is_built_in};
pub use log_source::LogSource;
pub use manifest::{Manifest, dedupe};
pub use origin::{InputError, Origin};
pub use run_id::RunId;
pub use state::{Action, State};
