//! What every layer speaks of. Nothing here does I/O, or uses another layer.

mod applied;
pub mod autoscaling;
mod catalog;
pub mod duration;
mod event;
pub mod fields;
mod finding;
mod id;
mod json;
mod kinds;
mod log_source;
mod manifest;
mod origin;
mod rejection;
pub mod run_id;
mod state;

pub use applied::{Applied, Edit, JobOutcome, RESTARTED_AT, Template, has_pod_template};
pub use catalog::{ApiKind, Catalog, is_possible_api_version};
pub use event::{Awaited, Event, Events};
pub use finding::{Concern, Finding, Severity, Strictness, allowed_by};
pub use id::{NAME_RULE, ObjectId, is_possible_name};
pub use json::{Packed, has_controller, items, text};
pub use kinds::{Kind, Pods, Stage, group_of, is_built_in};
pub use log_source::LogSource;
pub use manifest::{Manifest, dedupe};
pub use origin::{InputError, Origin};
pub use rejection::{Conflict, Reason, Rejection, UNAUTHORIZED};
pub use run_id::RunId;
pub use state::{Action, Activity, State};
