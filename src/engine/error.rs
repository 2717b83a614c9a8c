//! The ways in which making or running a plan can stop short of a verdict.

use crate::{
    cluster,
    history::{AppError, helm::HistoryError},
    model::{InputError, ObjectId, Origin, ReleaseId},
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
    /// Nothing has been changed.
    #[error("{}", lines(.0))]
    Input(Vec<InputError>),
    /// The same, found only when an earlier part of the run had been deployed.
    #[error("{}", lines(.0))]
    InputMidway(Vec<InputError>),
    #[error(transparent)]
    HelmHistory(#[from] HistoryError),
    #[error("cannot run helm: {0}")]
    RunHelm(std::io::Error),
    #[error("{0}")]
    HelmIsShutOut(InputError),
    #[error(
        "revision {number} of {release} has been pending since {since}: another Helm is at work, or one was killed. \
         If none is running: rollcheck helm rollback {} -n {}, or `helm uninstall` if it is the first",
        release.name, release.namespace
    )]
    HelmIsBusy { release: ReleaseId, number: u64, since: jiff::Timestamp },
    #[error("Helm has succeeded, but namespace {namespace} of this cluster has no new revision of {0}", namespace = .0.namespace)]
    HelmIsElsewhere(ReleaseId),
    #[error("another Helm has made revision {number} of {release} meanwhile")]
    OtherHelm { release: ReleaseId, number: u64 },
    /// `is_verdict` if a hook or Helm's wait has failed, as opposed to an apply.
    #[error("{words}")]
    HelmFailed { words: String, is_verdict: bool },
    #[error("at the deadline, Helm {0}")]
    HelmInTime(&'static str),
    #[error("{title} {how}")]
    HostHook { title: String, how: String },
    #[error("{title} was still running at the deadline, and has been stopped{quoted}")]
    HostHookInTime { title: String, quoted: String },
}

fn lines(errors: &[InputError]) -> String {
    errors.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
}

impl EngineError {
    /// Helm has only prose to tell a fault of the cluster from one of the chart.
    pub fn of_helm_before_any_change(error: InputError) -> Self {
        const OF_CLUSTER: [&str; 5] = [
            "release: already exists",
            "cluster unreachable",
            " is forbidden: User",
            "Unauthorized",
            "another operation",
        ];
        match OF_CLUSTER.iter().any(|words| error.message.contains(words)) {
            true => Self::HelmIsShutOut(error),
            false => Self::Input(vec![error]),
        }
    }

    /// For a run that has changed something by now.
    pub fn midway(self) -> Self {
        match self {
            Self::Input(errors) => Self::InputMidway(errors),
            other => other,
        }
    }

    /// Whether a hook or Helm has found the release broken.
    pub fn is_failure(&self) -> bool {
        matches!(self, Self::HelmFailed { is_verdict: true, .. } | Self::HostHook { .. })
    }

    /// Whether someone else has taken over.
    pub fn is_superseding(&self) -> bool {
        matches!(self, Self::Overtaken { .. } | Self::AppDeleted | Self::ChangedMeanwhile(_) | Self::OtherHelm { .. })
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
                | Self::HelmInTime(_)
                | Self::HostHookInTime { .. }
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
            Self::HelmFailed { .. } | Self::InputMidway(_) => true,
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
