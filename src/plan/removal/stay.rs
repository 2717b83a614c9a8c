//! Why an object is not deleted.

use super::candidate::{Purpose, Terms};
use crate::model::{DeletionState, ObjectId, app::AppId};

/// Each reads as a clause.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Stay {
    /// It is one of the run's objects, under another API group.
    #[error("the manifests still have it")]
    InRun,
    #[error("someone else has created it anew")]
    CreatedAnew,
    #[error("it no longer has the app's mark")]
    Unmarked,
    #[error("it was there before the app had it, and that revision has been rolled back")]
    GivenBack,
    #[error("it belongs to {0}")]
    OtherApp(AppId),
    #[error("it is managed by {0}")]
    OtherTool(String),
    #[error("a later run has applied it")]
    Reapplied,
    #[error("it is marked to be kept, by {0}")]
    Marked(String),
    #[error("{0}")]
    Protected(String),
    #[error("what it would take with it is not known, since {0}")]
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
    #[error("the earlier release is not fully back, so this may be what serves")]
    MayServe,
    /// The server's words.
    #[error("{0}")]
    Forbidden(String),
}

impl Stay {
    /// With what would delete the object, if anything would.
    pub fn reason(&self, terms: &Terms) -> String {
        match self {
            Self::Protected(_) | Self::Unseen(_) if terms.takes_allowances => {
                format!("{self}; --allow DataLoss deletes it all the same")
            }
            _ => self.to_string(),
        }
    }

    /// Whether the object is no longer the app's, and so leaves its inventory.
    pub fn leaves_inventory(&self) -> bool {
        matches!(self, Self::InRun | Self::CreatedAnew | Self::Unmarked | Self::GivenBack | Self::OtherApp(_))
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
