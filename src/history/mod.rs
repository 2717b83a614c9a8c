//! What rollcheck keeps in a cluster about earlier runs.

mod error;
mod expiry;
mod format;
mod store;

pub use error::RecordError;
pub use expiry::remove_old_records;
pub use format::Entry;
pub use store::Record;
