//! What became of an object, and of a command.

use serde::Serialize;

/// What applying did to an object.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    Created,
    Configured,
    Unchanged,
}

/// How an object is judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum State {
    Ready,
    Pending,
    Failed,
    Superseded,
    Unchecked,
}

/// How far a command has come.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Activity {
    #[default]
    Preparing,
    DryRun,
    Applying,
    /// Helm is at work, and it is not known what it has applied.
    Releasing,
    Waiting,
    /// The rollout has passed, and a Skaffold config's hooks run.
    FollowingUp,
    Explaining,
    /// The release is stable, and what has left its manifests is being deleted.
    Pruning,
    Deleting,
}
