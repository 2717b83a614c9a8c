//! What every layer speaks of. Nothing here does I/O, or uses another layer.

pub mod annotations;
pub mod app;
mod applied;
pub mod autoscaling;
mod catalog;
mod deletion;
pub mod duration;
mod event;
pub mod fields;
mod finding;
mod http_target;
mod id;
mod json;
mod kinds;
pub mod labels;
mod log_source;
mod manifest;
pub mod names;
pub mod operators;
mod origin;
pub mod pod;
mod rejection;
mod release;
pub mod run_id;
mod state;
pub mod timing;
pub mod uses;

pub use applied::{
    Analysis, Applied, Awaits, CleanUp, Edit, JobOutcome, OWED_RESTARTS, RESTARTED_AT, Template, digest_of_our_fields,
    has_pod_template, new_probes, template_fingerprint,
};
pub use catalog::{ApiKind, Catalog, is_possible_api_version};
pub use deletion::{Deletion, DeletionState, Remedy, Unrestored};
pub use event::{Awaited, Event, Events};
pub use finding::{Concern, Finding, Severity, Strictness, allowed_by};
pub use http_target::HttpTarget;
pub use id::{Identity, ObjectId};
pub use json::{
    Packed, controller_of, find_condition, has_condition, has_controller, is_terminating, items, strings, text,
};
pub use kinds::{Kind, Pods, Stage, group_of, is_built_in};
pub use labels::Labels;
pub use log_source::LogSource;
pub use manifest::{Manifest, Skipped, dedupe};
pub use names::{NAME_RULE, is_possible_name};
pub use origin::{InputError, Origin};
pub use rejection::{Conflict, Reason, Rejection, UNAUTHORIZED};
pub use release::ReleaseId;
pub use run_id::RunId;
pub use state::{Action, Activity, State};
