//! Turns what a command has left into its report.

use super::{session::Session, stop::Stop};
use crate::{
    engine::{Handling, Member},
    model::{Activity, Finding, InputError, ObjectId, Skipped, State},
    report::{ObjectReport, Report, SkippedObject},
    verdict::Tracker,
};

impl Session {
    /// Fails if a diff could not be written.
    pub fn report(self, stop: Stop, exit_code: u8) -> std::io::Result<()> {
        let mut errors = stop.errors;
        if self.is_refused() {
            errors.extend(self.findings.iter().filter(|finding| finding.is_refusal()).map(Finding::to_error));
            InputError::sort(&mut errors);
        }
        let resources = self.roster.members().iter().map(|member| self.object_report(member)).collect();
        let skipped = self.skipped.iter().map(|skipped| self.skipped_object(skipped)).collect();
        let report = Report {
            schema_version: 1,
            run_id: self.run_id,
            verdict: stop.verdict,
            exit_code,
            seconds: self.budget.spent().as_millis() as f64 / 1000.0,
            error: None,
            warnings: Vec::new(),
            findings: self.findings,
            resources,
            skipped,
            diff: None,
            errors,
            activity: self.roster.activity,
            is_old_version_untouched: self.roster.is_old_version_untouched,
        };
        self.console.finish(report, self.diff)
    }

    fn object_report(&self, member: &Member) -> ObjectReport {
        let tracker = self.roster.tracker_of(member);
        let (state, message) = match (member.handling, tracker) {
            (Handling::Invalid, _) => (State::Unchecked, "invalid; not applied"),
            (Handling::Withheld, _) => (State::Pending, "withheld: its step did not begin"),
            (Handling::Unapplied, _) => (State::Pending, "not applied"),
            (Handling::Previewed { deferred: true, .. }, _) => {
                (State::Unchecked, "denied in the dry run, and may yet be admitted; not applied")
            }
            (Handling::Previewed { .. }, _) => (State::Unchecked, "valid; not applied"),
            (_, Some(tracker)) if member.is_awaited || self.roster.activity != Activity::Applying => {
                (tracker.state(), tracker.message())
            }
            _ => (State::Unchecked, "applied; not waited for"),
        };
        let action = match member.handling {
            Handling::Previewed { action, .. } | Handling::Applied { action, .. } => Some(action),
            Handling::Invalid | Handling::Withheld | Handling::Unapplied | Handling::Found => None,
        };
        ObjectReport {
            id: member.id.clone(),
            action,
            state,
            message: message.into(),
            problems: self.roster.problems_of(member),
            notes: tracker.map(|tracker| notes_on(tracker, state)).unwrap_or_default(),
            title: self.console.title(&member.id),
            origin: member.origin.clone(),
            replicas: tracker.and_then(|tracker| tracker.replicas()).map(|(_, desired)| desired),
            unapplied: member.handling.is_unapplied(),
            withheld: member.handling == Handling::Withheld,
            may_await: self
                .withheld_among(&member.may_await)
                .filter(|_| matches!(state, State::Pending | State::Failed))
                .collect(),
            deferred: matches!(member.handling, Handling::Previewed { deferred: true, .. }),
        }
    }

    fn withheld_among(&self, ids: &[ObjectId]) -> impl Iterator<Item = String> {
        ids.iter().filter(|id| self.roster.member(id).handling == Handling::Withheld).map(|id| self.console.title(id))
    }

    fn skipped_object(&self, Skipped { manifest, reason }: &Skipped) -> SkippedObject {
        let id = ObjectId::as_written(&manifest.object);
        SkippedObject { title: self.console.title(&id), id, reason: reason.clone() }
    }
}

fn notes_on(tracker: &Tracker, state: State) -> Vec<String> {
    let is_left_running = tracker.is_unfinished_hook() && matches!(state, State::Pending | State::Failed);
    let left_running =
        is_left_running.then(|| format!("has not ended, and may go on. To stop it: {}", tracker.id.kubectl("delete")));
    tracker.notes().cloned().chain(left_running).collect()
}
