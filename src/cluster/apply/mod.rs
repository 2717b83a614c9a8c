//! Applies manifests in three steps: `resolve` says what each is, `validate` changes nothing, `execute` does.

mod execute;
mod live;
mod refusal;
mod resolve;
mod schema;
mod validate;

use std::sync::Arc;

use http::Method;
use serde::Serialize;
use serde_json::Value;

pub use execute::{Done, execute};
pub use resolve::{Namespaces, resolve};
pub use validate::validate;

use super::{Error, Resource, client::Request};
use crate::{
    fields::MANAGER,
    manifests::{InputError, Origin},
    object::ObjectId,
    run_id::RunId,
};

pub struct Options {
    pub run: RunId,
    pub force_conflicts: bool,
    pub replace_jobs: bool,
    pub dry_run: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    Created,
    Configured,
    Unchanged,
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
