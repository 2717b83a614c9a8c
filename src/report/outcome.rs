//! The final report.

use serde::Serialize;

use super::clean::Cleaner;
use crate::{
    model::{Action, Activity, Finding, InputError, ObjectId, Origin, RunId, State},
    verdict::Problem,
};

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
    /// `diff --exit-code` found something that would change.
    Differs,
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
    /// Doubts too.
    pub warnings: Vec<String>,
    pub findings: Vec<Finding>,
    pub resources: Vec<ObjectReport>,
    pub skipped: Vec<SkippedObject>,
    /// The console fills this in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<serde_json::Value>,
    #[serde(skip)]
    pub errors: Vec<InputError>,
    #[serde(skip)]
    pub activity: Activity,
    /// Whether the release existed, and the steps that were begun have not changed it.
    #[serde(rename = "oldVersionUntouched", skip_serializing_if = "std::ops::Not::not")]
    pub is_old_version_untouched: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectReport {
    #[serde(flatten)]
    pub id: ObjectId,
    /// Absent if this command did not apply the object.
    pub action: Option<Action>,
    pub state: State,
    pub message: String,
    pub problems: Vec<Problem>,
    pub notes: Vec<String>,
    /// Whether its step did not begin.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub withheld: bool,
    /// The titles of the withheld objects that it may be waiting for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub may_await: Vec<String>,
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
pub struct SkippedObject {
    #[serde(flatten)]
    pub id: ObjectId,
    pub reason: String,
    #[serde(skip)]
    pub title: String,
}

impl ObjectReport {
    /// Whether it is a reason for the verdict, as opposed to being fine or merely not waited for.
    pub(super) fn is_to_blame(&self, report: &Report) -> bool {
        match self.state {
            State::Failed | State::Superseded => true,
            State::Pending => report.verdict == Verdict::DeadlineExceeded && !self.withheld,
            State::Ready | State::Unchecked => false,
        }
    }
}

impl Report {
    /// Makes all of its text safe to show, in any format.
    pub(super) fn clean(&mut self, cleaner: &Cleaner) {
        let clean = |text: &mut String| *text = cleaner.line(text);
        for error in &mut self.errors {
            error.message = cleaner.lines(&error.message);
            error.origin.iter_mut().for_each(|origin| origin.file = cleaner.line(&origin.file).into());
        }
        let errors: Vec<_> = self.errors.iter().map(ToString::to_string).collect();
        self.error = (!errors.is_empty()).then(|| errors.join("\n"));
        for finding in &mut self.findings {
            clean(&mut finding.message);
            clean(&mut finding.next_step);
            finding.origin.iter_mut().for_each(|origin| origin.file = cleaner.line(&origin.file).into());
            finding.object.iter_mut().for_each(|object| clean(&mut object.name));
        }
        self.skipped.iter_mut().for_each(|skipped| clean(&mut skipped.title));
        let without_secrets = Cleaner::default();
        for object in &mut self.resources {
            object.title = without_secrets.line(&object.title);
            object.may_await.iter_mut().for_each(|title| *title = without_secrets.line(title));
            clean(&mut object.message);
            object.notes.iter_mut().for_each(clean);
            for problem in &mut object.problems {
                problem.hint = cleaner.lines(&problem.hint);
                problem.logs = cleaner.log(&problem.logs);
                clean(&mut problem.message);
            }
        }
    }
}
