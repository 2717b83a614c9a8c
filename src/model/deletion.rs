//! What became of an object that was to be deleted or restored.

use serde::Serialize;

use super::id::ObjectId;

#[derive(Clone, Debug, Serialize)]
pub struct Deletion {
    #[serde(flatten)]
    pub id: ObjectId,
    pub state: DeletionState,
    /// Why it is still there, as a clause: `it is marked to be kept`. Empty if that needs no reason.
    pub reason: String,
    /// What else goes with a namespace or a definition, the holders of data first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub takes: Vec<ObjectId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum DeletionState {
    /// It has left the manifests, and nobody has asked for it to be deleted.
    Leftover,
    /// It is to be deleted, and the command has not come to that.
    Due,
    /// Its deletion has begun, and it has not gone.
    Terminating,
    Deleted,
    /// A rule spares it.
    Kept,
    /// It should have gone, and could not be deleted.
    Failed,
}

impl Deletion {
    pub fn is_unfinished(&self) -> bool {
        matches!(self.state, DeletionState::Due | DeletionState::Terminating | DeletionState::Failed)
    }
}

/// An object that going back has left as it is.
#[derive(Clone, Debug, Serialize)]
pub struct Unrestored {
    #[serde(flatten)]
    pub id: ObjectId,
    /// A clause, such as `someone has deleted it since`.
    pub reason: String,
    pub remedy: Remedy,
}

/// What going back should have done to an object.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Remedy {
    Restore,
    /// The earlier release did not have it.
    Remove,
    /// It is a pod of the failed release.
    Replace,
}

impl Unrestored {
    pub fn new(id: ObjectId, reason: impl Into<String>) -> Self {
        Self { id, reason: reason.into(), remedy: Remedy::Restore }
    }
}
