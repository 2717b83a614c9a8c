//! The ways in which making or running a plan can stop short of a verdict.

use crate::{
    cluster,
    history::AppError,
    model::{ObjectId, Origin},
};

#[derive(Debug, thiserror::Error)]
pub enum EngineError {
    #[error(transparent)]
    Read(#[from] cluster::Error),
    #[error("cannot validate {id}: {cause}")]
    Rehearse { id: Box<ObjectId>, cause: cluster::Error },
    #[error("{0} was still being deleted at the deadline, so nothing was applied; check its finalizers")]
    AwaitDeletion(ObjectId),
    #[error(
        "{0} was still running at the deadline, so it was left alone and nothing was applied. To stop it: {stop}",
        stop = .0.kubectl("delete")
    )]
    AwaitOldJob(ObjectId),
    #[error(
        "{0}, of an earlier deploy, was still running at the deadline, so it was left alone. To stop it: {stop}",
        stop = .0.kubectl("delete")
    )]
    AwaitOldHook(ObjectId),
    #[error("the replaced pod {0} was still in its Service at the deadline, so a check could have reached it")]
    AwaitEndpoints(String),
    #[error("the deadline came before the next step could begin")]
    StepInTime,
    #[error("cannot apply {id} ({origin}): {cause}")]
    Apply { id: Box<ObjectId>, origin: Origin, cause: Box<ApplyError> },
    #[error("cannot restart {id} for its new configuration: {cause}")]
    Restart { id: Box<ObjectId>, cause: cluster::Error },
    #[error(transparent)]
    App(#[from] AppError),
    #[error("run {run} has since begun revision {revision} of the app")]
    Overtaken { run: String, revision: u64 },
    #[error("the app has since been deleted")]
    AppDeleted,
    #[error("cannot tell what is still in use, so nothing is deleted: {0}")]
    FindUsers(cluster::Error),
    #[error("cannot delete {id}: {words}")]
    MayNotDelete { id: Box<ObjectId>, words: String },
    #[error("cannot delete {id}: {cause}")]
    Delete { id: Box<ObjectId>, cause: cluster::Error },
    #[error("someone has changed {0} meanwhile, so nothing more is deleted; the next run will look again")]
    ChangedMeanwhile(ObjectId),
    #[error("the deadline came while objects were still being deleted")]
    DeleteInTime,
    #[error("the deadline came while objects were still being applied")]
    ApplyInTime,
    #[error("cannot observe {what}: {cause}")]
    Observe { what: String, cause: cluster::Error },
    #[error("the cluster could not be observed at the deadline: {}", trouble.as_deref().unwrap_or("it does not answer"))]
    ObserveInTime { trouble: Option<String> },
}

impl EngineError {
    /// Whether someone else has taken over.
    pub fn is_superseding(&self) -> bool {
        matches!(self, Self::Overtaken { .. } | Self::AppDeleted | Self::ChangedMeanwhile(_))
    }

    /// Whether the deadline came with no step half applied, and the cluster not at fault.
    pub fn is_out_of_time(&self) -> bool {
        matches!(
            self,
            Self::AwaitDeletion(_)
                | Self::AwaitOldJob(_)
                | Self::AwaitOldHook(_)
                | Self::AwaitEndpoints(_)
                | Self::StepInTime
                | Self::DeleteInTime
        )
    }

    /// Whether the server has refused something midway, as opposed to being out of reach.
    pub fn is_refusal_midway(&self) -> bool {
        let is_answer = |error: &cluster::Error| match error {
            cluster::Error::OutlastedGrace { last, .. } => last.rejection().is_some(),
            error => error.rejection().is_some(),
        };
        match self {
            Self::Apply { cause, .. } => !matches!(&**cause, ApplyError::Send(error) if !is_answer(error)),
            Self::Restart { cause, .. } => is_answer(cause),
            _ => false,
        }
    }
}

/// Why one object could not be applied.
#[derive(Debug, thiserror::Error)]
pub enum ApplyError {
    #[error(transparent)]
    Send(#[from] cluster::Error),
    /// The server's rejection, or the plan's refusal, in words that say what to change.
    #[error("{}", .0.join("; "))]
    Rejected(Vec<String>),
    #[error("someone else has changed it since")]
    ChangedSince,
    #[error("the old Job was still running at the deadline, and was left alone")]
    OldJobRuns,
    #[error("the old Job was still being deleted at the deadline")]
    OldJobLingers,
    #[error("someone has deleted {0}")]
    DefinitionDeleted(ObjectId),
    #[error("the names in {definition} are not accepted: {why}")]
    DefinitionClashes { definition: Box<ObjectId>, why: String },
    #[error("{0} was not established by the deadline")]
    DefinitionLate(ObjectId),
}
