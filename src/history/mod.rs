//! What rollcheck keeps in a cluster about earlier runs, and about apps.

mod app;
mod error;
mod expiry;
mod format;
mod pulse;
mod store;
mod unproven;

pub use app::{AppError, AppStore, PackedRelease};
pub use error::RecordError;
pub use expiry::{list_records, remove_old_records};
pub use format::{Entry, RevisionKey, RunNotes, is_record};
pub use pulse::keep_pulse;
pub use store::Record;
pub use unproven::{Unproven, UnprovenObject, manifests_hash};
