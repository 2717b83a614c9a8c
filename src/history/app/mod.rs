//! An app's inventory and revisions. Revisions hold Secrets' values, so all of it is kept in Secrets.

mod error;
mod format;
mod store;

pub use error::AppError;
pub use format::PackedRelease;
pub use store::AppStore;
