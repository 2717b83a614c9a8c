//! One stream of events and one final report, as text, JSON, JUnit and GitHub annotations.

mod clean;
mod console;
mod github;
mod junit;
mod live;
mod secrets;
mod text;
mod unescape;

use std::time::Duration;

use serde::Serialize;

pub use console::{Console, Format, Options};
pub use github::is_running as on_github;

use crate::{
    model::{Action, InputError, ObjectId, Origin, RunId, State},
    verdict::Problem,
};

/// Something to tell the user while the command runs.
pub enum Event<'a> {
    Applying {
        run: &'a RunId,
        objects: usize,
        namespaces: Vec<&'a str>,
        context: Option<&'a str>,
        dry_run: bool,
    },
    Applied {
        name: String,
        action: Action,
        dry_run: bool,
    },
    Waiting,
    /// An object's state has changed, or it has a new problem.
    Changed {
        name: String,
        state: State,
        message: String,
        pending: usize,
        checked: usize,
    },
    /// What is awaited now. It comes at the console's `tick`.
    Awaiting {
        rows: Vec<Row>,
        left: Duration,
    },
    Progress(String),
    Warning(String),
}

pub struct Row {
    pub name: String,
    pub replicas: Option<(usize, usize)>,
    pub message: String,
    pub elapsed: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Verdict {
    Stable,
    Failed,
    BadInput,
    DeadlineExceeded,
    ClusterError,
    Superseded,
    Interrupted,
}

/// What the command did, which decides how its last line reads.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Activity {
    #[default]
    Preparing,
    DryRun,
    Applying,
    Waiting,
    Explaining,
}

/// Its JSON form is described by docs/report.schema.json. Fields may be added, never changed.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub schema_version: u32,
    pub run_id: Option<RunId>,
    pub verdict: Verdict,
    pub exit_code: u8,
    pub seconds: f64,
    /// All of `errors`, one a line.
    pub error: Option<String>,
    pub warnings: Vec<String>,
    pub resources: Vec<Resource>,
    pub skipped: Vec<Skipped>,
    #[serde(skip)]
    pub errors: Vec<InputError>,
    #[serde(skip)]
    pub activity: Activity,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Resource {
    #[serde(flatten)]
    pub id: ObjectId,
    /// Absent if this command did not apply the object.
    pub action: Option<Action>,
    pub state: State,
    pub message: String,
    pub problems: Vec<Problem>,
    pub notes: Vec<String>,
    /// How text reports refer to it.
    #[serde(skip)]
    pub title: String,
    #[serde(skip)]
    pub origin: Option<Origin>,
    /// How many pods it should have.
    #[serde(skip)]
    pub replicas: Option<usize>,
    /// Whether the run meant to apply it and has not.
    #[serde(skip)]
    pub unapplied: bool,
    /// Whether `--dry-run` could not tell if it will be admitted.
    #[serde(skip)]
    pub deferred: bool,
}

/// An object in the manifests that is not meant for a deploy.
#[derive(Serialize)]
pub struct Skipped {
    #[serde(flatten)]
    pub id: ObjectId,
    pub reason: String,
    #[serde(skip)]
    pub title: String,
}

impl Resource {
    /// Whether it is a reason for the verdict, as opposed to being fine or merely not waited for.
    fn is_to_blame(&self, report: &Report) -> bool {
        match self.state {
            State::Failed | State::Superseded => true,
            State::Pending => report.verdict == Verdict::DeadlineExceeded,
            State::Ready | State::Unchecked => false,
        }
    }
}
