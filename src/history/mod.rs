//! What a cluster holds about earlier runs, apps and Helm's releases.

mod app;
pub mod helm;
mod record;

use std::time::Duration;

pub use app::{AppError, AppStore, PackedRelease};
pub use record::*;

/// For what a run can do without.
const PATIENCE: Duration = Duration::from_secs(3);

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
