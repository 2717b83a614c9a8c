//! What rollcheck keeps in a cluster about earlier runs.

mod error;
mod expiry;
mod format;
mod pulse;
mod store;
mod unproven;

pub use error::RecordError;
pub use expiry::{list_records, remove_old_records};
pub use format::Entry;
pub use pulse::keep_pulse;
pub use store::Record;
pub use unproven::{Unproven, UnprovenObject, manifests_hash};
