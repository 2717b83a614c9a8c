//! Lets a run make sure that no later one has begun on its app.

use super::error::EngineError;
use crate::{
    cluster::Cluster,
    history::AppStore,
    model::app::{App, AppId, Revision},
};

#[derive(Clone, Default)]
pub enum Tenure {
    /// The run has no app, and so cannot be overtaken.
    #[default]
    Unbounded,
    /// It lasts while this, or the run's own way back from it, is the app's current revision.
    Revision(AppId, Box<Revision>),
    /// That of `delete`, which lasts until there is a revision other than this one.
    Deletion(AppId, Option<Box<Revision>>),
}

impl Tenure {
    pub async fn check(&self, cluster: &Cluster) -> Result<(), EngineError> {
        let (Self::Revision(id, _) | Self::Deletion(id, _)) = self else { return Ok(()) };
        self.check_against(&AppStore::read(cluster, id).await?.app)
    }

    pub fn check_against(&self, app: &App) -> Result<(), EngineError> {
        let lasts = match self {
            Self::Unbounded => true,
            Self::Revision(_, own) => app.is_at(own) || app.current().is_some_and(|current| current.undoes(own)),
            Self::Deletion(_, last) => app.current().is_none() || last.as_ref().is_some_and(|last| app.is_at(last)),
        };
        match app.current() {
            _ if lasts => Ok(()),
            Some(later) => Err(EngineError::Overtaken { run: later.run_id.clone(), revision: later.number }),
            None => Err(EngineError::AppDeleted),
        }
    }
}
