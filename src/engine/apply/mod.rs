//! Applies manifests in three steps: `resolve` says what each is, `validate` changes nothing, `execute` does.

mod autoscalers;
mod cure;
mod definitions;
mod execute;
mod jobs;
mod live;
mod placeholders;
mod refusal;
mod resolve;
mod schema;
mod takeover;
mod validate;

use std::{sync::Arc, time::Duration};

use serde_json::Value;
use tokio::time::{Instant, sleep};

pub use execute::{Done, execute};
pub use resolve::{Namespaces, resolve};
pub use validate::validate;

use crate::{
    cluster::{Cluster, Error, Mode, Reply, Request},
    model::{Action, ApiKind, InputError, ObjectId, Origin, Reason, RunId},
};

const POLL_INTERVAL: Duration = Duration::from_millis(250);

pub struct Options {
    pub run: RunId,
    pub force_conflicts: bool,
    pub replace_jobs: bool,
    pub dry_run: bool,
    /// Whether the server dry-runs each change first.
    pub validate: bool,
}

/// All the objects of a run, and where and how they are applied.
#[derive(Clone, Copy)]
struct Batch<'a> {
    cluster: &'a Cluster,
    items: &'a [Item],
    options: &'a Options,
}

impl Batch<'_> {
    /// Sends a request about an item. A fault that only the run's own objects can end is not retried meanwhile.
    async fn send(self, item: &Item, request: Request) -> Result<Reply, Error> {
        let is_ours_to_end = |error: &Error| self.awaits_webhook(item, error) || self.awaits_definition(item, error);
        let reply = self.cluster.send_expecting(request, is_ours_to_end).await?;
        reply.warnings.iter().for_each(|warning| self.cluster.events().warn(warning));
        Ok(reply)
    }

    /// Whether the server does not serve the item's kind yet, which this run adds.
    fn awaits_definition(self, item: &Item, error: &Error) -> bool {
        let not_found = error.any_code() == Some(404) && !error.is(Reason::MissingNamespace);
        let adds_it = |definition: &Item| definition.live.is_none() || !self.cluster.serves(&item.resource);
        not_found && definitions::of(item, self.items).is_some_and(adds_it)
    }

    /// Whether a webhook that this run deploys has to answer first.
    fn awaits_webhook(self, item: &Item, error: &Error) -> bool {
        error.rejection().is_some_and(|status| {
            status.reason == Reason::WebhookDown && cure::find(status, item, self.items).is_some()
        })
    }
}

/// One object to apply, and what has been learned about applying it.
pub struct Item {
    pub id: ObjectId,
    pub resource: Arc<ApiKind>,
    pub origin: Origin,
    /// What will be sent.
    pub manifest: Value,
    /// The prefix, if the name was generated from one.
    pub generate_name: Option<String>,
    /// What the dry run expects to happen.
    pub expected: Action,
    /// Whether admission denied the dry run, and may yet admit the object.
    pub deferred: bool,
    /// Whether its kind is defined by a CustomResourceDefinition in this run.
    defined_here: bool,
    live: Option<live::Live>,
    /// Whether fields must be taken from other managers.
    force: bool,
    /// Whether it is a Job that must be deleted first.
    replace: bool,
}

impl Item {
    fn error(&self, message: impl std::fmt::Display) -> InputError {
        InputError { origin: Some(self.origin.clone()), message: format!("{}: {message}", self.id) }
    }

    /// Whether applying it may do more than relabel it.
    fn changes(&self) -> bool {
        !self.live.as_ref().is_some_and(|live| live.up_to_date)
    }

    /// False if the deadline came first.
    async fn wait_until_gone(&self, cluster: &Cluster) -> Result<bool, Error> {
        let uid = self.live.as_ref().map(|live| &*live.uid);
        while cluster
            .get(&self.resource, &self.id)
            .await?
            .is_some_and(|object| object["metadata"]["uid"].as_str() == uid)
        {
            if Instant::now() >= cluster.deadline {
                return Ok(false);
            }
            sleep(POLL_INTERVAL).await;
        }
        Ok(true)
    }

    /// The raw JSON is sent, under strict validation, so that no misspelt field is dropped on the way.
    fn apply_request(&self, force: bool, dry_run: bool) -> Result<Request, Error> {
        let mode = if dry_run { Mode::DryRun } else { Mode::Real };
        Request::apply(&self.resource, &self.id, &crate::model::Packed::new(&self.manifest), force, mode)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ValidateError {
    #[error("the manifests are invalid")]
    Invalid(Vec<InputError>),
    #[error("{0} was still being deleted at the deadline, so nothing was applied; check its finalizers")]
    StillTerminating(ObjectId),
    #[error("{0} was still running at the deadline, so it was left alone and nothing was applied. To stop it: {stop}", stop = .0.kubectl("delete"))]
    StillRunning(ObjectId),
    #[error("cannot validate {0}: {1}")]
    Check(ObjectId, Error),
    #[error(transparent)]
    Cluster(#[from] Error),
}
