//! The run record, by which `status` and a retry learn what a run has applied.

mod error;
mod expiry;
mod format;
mod pulse;
mod store;
mod unproven;

pub use error::RecordError;
pub use expiry::{list_records, remove_old_records};
pub use format::{Entry, ReleaseKey, RevisionKey, RunNotes, Underway, is_record};
pub use pulse::keep_pulse;
pub use store::Record;
pub use unproven::{Unproven, UnprovenObject, manifests_hash};
