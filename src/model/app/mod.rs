//! A named set of objects: its inventory and its revisions.
//!
//! These types are stored, as docs/apps-format.md describes. A field that may be absent can be added. Any other change
//! needs a new version of the format.

mod choice;
mod inventory;
mod mark;
mod revision;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use choice::Choice;
pub use inventory::{Addition, Found, Listed};
pub use mark::{AppId, AppName};
pub use revision::{BadConfig, Judged, NoTarget, Revision, Rollback, StoredRelease};

/// On each Secret in which an app is stored. The value is the app's name.
pub const HISTORY_LABEL: &str = "rollcheck.dev/history-of";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct App {
    pub inventory: Vec<Listed>,
    /// The oldest first.
    pub revisions: Vec<Revision>,
    /// The Secrets of dropped revisions, until they are known to be deleted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub discarded: Vec<String>,
}
