//! Applies manifests in three steps: `resolve` says what each is, `validate` changes nothing, `execute` does.

mod autoscalers;
mod execute;
mod live;
mod refusal;
mod resolve;
mod schema;
mod takeover;
mod validate;

use std::{sync::Arc, time::Duration};

use http::Method;
use serde_json::Value;
use tokio::time::{Instant, sleep};

pub use execute::{Done, execute};
pub use resolve::{Namespaces, resolve};
pub use validate::validate;

use super::{Cluster, Error, Resource, client::Request};
use crate::{
    fields::MANAGER,
    manifests::{InputError, Origin},
    object::{Action, ObjectId},
    run_id::RunId,
};

const POLL_INTERVAL: Duration = Duration::from_millis(250);

pub struct Options {
    pub run: RunId,
    pub force_conflicts: bool,
    pub replace_jobs: bool,
    pub dry_run: bool,
}

/// One object to apply, and what has been learned about applying it.
pub struct Item {
    pub id: ObjectId,
    pub resource: Arc<Resource>,
    pub origin: Origin,
    /// What will be sent.
    pub manifest: Value,
    /// The prefix, if the name was generated from one.
    pub generate_name: Option<String>,
    /// What the dry run expects to happen.
    pub expected: Action,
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
    fn apply_request(&self, force: bool, dry_run: bool) -> Request {
        let dry_run = if dry_run { "&dryRun=All" } else { "" };
        let path = format!(
            "{}?fieldManager={MANAGER}&fieldValidation=Strict&force={force}{dry_run}",
            self.resource.path(&self.id)
        );
        Request::new(Method::PATCH, path).body("application/apply-patch+yaml", &self.manifest)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ValidateError {
    #[error("the manifests are invalid")]
    Invalid(Vec<InputError>),
    #[error("{0} was still being deleted at the deadline, so nothing was applied; check its finalizers")]
    StillTerminating(ObjectId),
    #[error(transparent)]
    Cluster(#[from] Error),
}
