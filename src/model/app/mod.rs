//! A named set of objects: its inventory and its revisions.
//!
//! These types are stored, as docs/apps-format.md describes. A field that may be absent can be added. Any other change
//! needs a new version of the format.

mod inventory;
mod mark;
mod revision;

use serde::{Deserialize, Serialize};

pub use inventory::{Claim, Listed};
pub use mark::{AppId, AppName};
pub use revision::{BadConfig, Judged, NoTarget, Release, Revision, Rollback};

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
