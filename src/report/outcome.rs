//! The final report.

use serde::Serialize;

use super::{clean::Cleaner, history::RevisionReport, style::some_of};
use crate::{
    model::{
        Action, Activity, Deletion, Finding, InputError, ObjectId, Origin, ReleaseId, RunId, State, Unrestored,
        app::AppId,
    },
    verdict::{PodCounts, Problem},
};

const MOST_TITLES: usize = 3;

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
    /// What a glance has found the run's deploy about to apply, such as `step 2`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub still_to_apply: Option<String>,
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
#[serde(rename_all = "camelCase")]
pub struct RollbackReport {
    pub verdict: Verdict,
    pub seconds: f64,
    pub error: Option<String>,
    /// The revision that `rollback` brings back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<u64>,
    pub unrestored: Vec<Unrestored>,
    /// Absent for `rollback`, whose own resources these are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<Vec<ObjectReport>>,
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
    /// How many of its pods are still on their way out, though it is ready.
    #[serde(skip_serializing_if = "is_zero")]
    pub terminating_pods: usize,
    #[serde(skip)]
    pub pods: Option<PodCounts>,
    /// Whether it is ready by having run to its end.
    #[serde(skip)]
    pub is_complete: bool,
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

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl ObjectReport {
    /// `deployment/a, deployment/b, deployment/c and 7 more`.
    pub(super) fn titles(objects: &[&Self]) -> String {
        some_of(&objects.iter().map(|object| &object.title).collect::<Vec<_>>(), MOST_TITLES)
    }

    /// A custom resource is one if it was judged by pods of its own.
    pub(super) fn is_workload(&self) -> bool {
        self.id.known_kind().is_workload() || self.replicas.is_some()
    }

    pub(super) fn state_in_words(&self) -> String {
        if self.is_complete { "complete".into() } else { format!("{:?}", self.state).to_lowercase() }
    }

    pub(super) fn cause(&self) -> &str {
        Problem::most_telling(&self.problems).map_or(&self.message, |problem| &problem.message)
    }

    /// Whether something is wrong with it, as opposed to it only starting.
    pub(super) fn has_cause(&self) -> bool {
        self.problems.iter().any(|problem| !problem.is_routine())
    }

    /// Whether it is a reason for the verdict, as opposed to being fine or merely not waited for.
    pub(super) fn is_to_blame(&self, verdict: Verdict) -> bool {
        match self.state {
            State::Failed | State::Superseded => true,
            State::Pending => verdict == Verdict::DeadlineExceeded && !self.withheld,
            State::Ready | State::Unchecked => false,
        }
    }

    fn clean(&mut self, cleaner: &Cleaner) {
        let without_secrets = Cleaner::default();
        for title in self.may_await.iter_mut().chain([&mut self.title]) {
            *title = without_secrets.line(title);
        }
        for text in self.notes.iter_mut().chain([&mut self.message]) {
            *text = cleaner.line(text);
        }
        for problem in &mut self.problems {
            problem.message = cleaner.line(&problem.message);
            problem.hint = cleaner.lines(&problem.hint);
            problem.logs = cleaner.log(&problem.logs);
        }
    }
}

impl Report {
    pub(super) fn blamed(&self) -> impl Iterator<Item = &ObjectReport> {
        self.resources.iter().filter(|object| object.is_to_blame(self.verdict))
    }

    /// Whether its objects were judged, and nothing was found wrong.
    pub(super) fn has_passed_gate(&self) -> bool {
        let has_judged =
            !matches!(self.activity, Activity::Preparing | Activity::DryRun | Activity::Applying | Activity::Deleting);
        self.verdict == Verdict::Stable && has_judged && self.rollback.is_none()
    }

    /// Whether `--rollback-on-failure` has shown the diagnosis, and gone back.
    pub(super) fn was_undone(&self) -> bool {
        self.rollback.as_ref().is_some_and(|rollback| rollback.resources.is_some())
    }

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
        self.resources.iter_mut().chain(of_way_back.into_iter().flatten()).for_each(|object| object.clean(cleaner));
    }
}

#[cfg(test)]
impl ObjectReport {
    pub(super) fn example(kind: &str, name: &str, state: State) -> Self {
        let id = ObjectId { api_version: "v1".into(), kind: kind.into(), namespace: None, name: name.into() };
        Self {
            title: id.to_string(),
            id,
            action: None,
            state,
            message: String::new(),
            problems: Vec::new(),
            notes: Vec::new(),
            withheld: false,
            may_await: Vec::new(),
            old_replicas: None,
            terminating_pods: 0,
            pods: None,
            is_complete: false,
            origin: None,
            replicas: None,
            unapplied: false,
            deferred: false,
        }
    }
}
