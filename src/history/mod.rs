//! What a cluster holds about earlier runs, apps and Helm's releases.

mod app;
mod error;
mod expiry;
mod format;
pub mod helm;
mod pulse;
mod store;
mod unproven;

pub use app::{AppError, AppStore, PackedRelease};
pub use error::RecordError;
pub use expiry::{list_records, remove_old_records};
pub use format::{Entry, ReleaseKey, RevisionKey, RunNotes, Underway, is_record};
pub use pulse::keep_pulse;
pub use store::Record;
pub use unproven::{Unproven, UnprovenObject, manifests_hash};
