//! Why an object is not deleted.

use super::candidate::Purpose;
use crate::model::{DeletionState, ObjectId, app::AppId};

/// Each reads as a clause.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Stay {
    /// It is one of the run's objects, under another API group.
    #[error("the manifests still have it")]
    InRun,
    #[error("someone else has created it anew")]
    CreatedAnew,
    #[error("it no longer has the app's mark, so something else has taken it")]
    Unmarked,
    #[error("it belongs to {0}")]
    OtherApp(AppId),
    #[error("it is managed by {0}")]
    OtherTool(String),
    #[error("a later run has applied it")]
    Reapplied,
    #[error("it is marked to be kept, by {0}")]
    Marked(String),
    #[error("{0}; --allow DataLoss deletes it all the same")]
    Protected(String),
    #[error("what it would take with it is not known, since {0}; --allow DataLoss deletes it all the same")]
    Unseen(String),
    #[error("{0} uses it")]
    InUse(ObjectId),
    /// A failed run has created it, and the earlier release ran without it.
    #[error("{0} goes on reading it; delete it by hand, and restart that")]
    StillRead(ObjectId),
    #[error("what it holds cannot be read: {0}")]
    Unread(String),
    #[error("{0} would go with it")]
    Holds(ObjectId),
    #[error("it holds the app's history")]
    Home,
    #[error("it holds the inventory, which still lists {0}")]
    ListsKept(ObjectId),
    #[error("{0} stays, and may need it to clear its finalizers")]
    ServesFinalizer(ObjectId),
    #[error("a Job is still running")]
    Running,
    #[error("going back undoes no {0}")]
    NotUndone(String),
    #[error("the earlier release is not serving, and this may be")]
    MayServe,
    /// The server's words.
    #[error("{0}")]
    Forbidden(String),
}

impl Stay {
    /// Whether the object is no longer the app's, and so leaves its inventory.
    pub fn leaves_inventory(&self) -> bool {
        matches!(self, Self::InRun | Self::CreatedAnew | Self::Unmarked | Self::OtherApp(_))
    }

    /// Whether it stays by a rule, or leaves the command's work unfinished.
    pub fn state(&self, purpose: Purpose) -> DeletionState {
        match self {
            Self::Forbidden(_) | Self::MayServe | Self::StillRead(_) => DeletionState::Failed,
            // A part of the failed release would run on, with no known need.
            Self::ServesFinalizer(_) | Self::Unseen(_) | Self::Unread(_) if purpose == Purpose::GoBack => {
                DeletionState::Failed
            }
            _ => DeletionState::Kept,
        }
    }
}
