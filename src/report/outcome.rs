//! The final report.

use serde::Serialize;

use super::{clean::Cleaner, history::RevisionReport, way_back::RollbackReport};
use crate::{
    model::{Action, Activity, Deletion, Finding, InputError, ObjectId, Origin, ReleaseId, RunId, State, app::AppId},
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
    /// A rollback has restored what it could, and that is stable, but it has left something.
    Incomplete,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app: Option<AppReport>,
    /// The revisions that Helm has made, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub releases: Vec<ReleaseReport>,
    pub deletions: Vec<Deletion>,
    pub rollback: Option<RollbackReport>,
    /// Why `--rollback-on-failure` did nothing, as a clause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_rolled_back: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history: Option<Vec<RevisionReport>>,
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
    /// Whether `rollback` or `delete` has only said what it would do.
    #[serde(skip)]
    pub is_dry_run: bool,
    /// A sentence on how the app can be rolled back.
    #[serde(skip)]
    pub advice: Option<String>,
    /// Whether the run has failed, and is about to be rolled back.
    #[serde(skip)]
    pub is_being_undone: bool,
    /// The namespace that titles leave out.
    #[serde(skip)]
    pub home: String,
}

#[derive(Serialize)]
pub struct AppReport {
    #[serde(flatten)]
    pub id: AppId,
    /// The one that the command has made or gated.
    pub revision: Option<u64>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ReleaseReport {
    #[serde(flatten)]
    pub id: ReleaseId,
    pub revision: u64,
    /// As Helm's history had it when the revision was judged.
    pub status: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rolled_back_to: Option<u64>,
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
    /// How many pods from before the run are ready, while its new template is not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old_replicas: Option<usize>,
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
    pub(super) fn is_to_blame(&self, verdict: Verdict) -> bool {
        match self.state {
            State::Failed | State::Superseded => true,
            State::Pending => verdict == Verdict::DeadlineExceeded && !self.withheld,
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
        self.not_rolled_back.iter_mut().chain(&mut self.advice).for_each(clean);
        let without_secrets = Cleaner::default();
        let clean_left = |id: &mut ObjectId, reason: &mut String| {
            id.name = without_secrets.line(&id.name);
            clean(reason);
        };
        self.deletions.iter_mut().for_each(|deletion| clean_left(&mut deletion.id, &mut deletion.reason));
        let taken = self.deletions.iter_mut().flat_map(|deletion| &mut deletion.takes);
        taken.for_each(|id| id.name = without_secrets.line(&id.name));
        for revision in self.history.iter_mut().flatten() {
            let texts =
                revision.changed_images.iter_mut().chain(&mut revision.irreversible).chain(&mut revision.damage);
            texts.chain([&mut revision.run_id]).for_each(clean);
        }
        let mut of_way_back = None;
        if let Some(rollback) = &mut self.rollback {
            rollback.error.iter_mut().for_each(|error| *error = cleaner.lines(error));
            rollback.unrestored.iter_mut().for_each(|left| clean_left(&mut left.id, &mut left.reason));
            of_way_back = rollback.resources.as_mut();
        }
        for object in self.resources.iter_mut().chain(of_way_back.into_iter().flatten()) {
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
