//! Helm's own history of a release. rollcheck reads it, and changes nothing in it but a revision's status.

mod format;
mod store;

pub use format::{HelmHook, HelmRevision, HookPhase, Status};
pub use store::{HistoryError, Listing, MARKER, ReleaseHistory, check_driver};
