//! Turns what a command has left into its report.

use std::time::Duration;

use super::{
    session::{GoingBack, Session},
    stop::Stop,
};
use crate::{
    engine::{Handling, Member},
    model::{Activity, Finding, InputError, ObjectId, Skipped, State},
    report::{AppReport, ObjectReport, Report, RollbackReport, SkippedObject, Verdict},
    verdict::Tracker,
};

impl Session {
    /// Fails if a diff could not be written.
    pub fn report(mut self, stop: Stop, exit_code: u8) -> std::io::Result<()> {
        let mut report = match self.going_back.take() {
            Some(going_back) => self.report_of_way_back(going_back, stop),
            None => self.report_so_far(stop),
        };
        (report.exit_code, report.history) = (exit_code, self.history);
        self.console.finish(report, self.diff)
    }

    /// Shows why the run has failed, before anything is undone. Returns its report.
    pub(super) fn show_diagnosis(&self, failure: Stop) -> Report {
        let mut report = self.report_so_far(failure);
        self.console.show_diagnosis(&mut report);
        report
    }

    fn report_so_far(&self, stop: Stop) -> Report {
        let mut resources: Vec<_> = self.roster.members().iter().map(|member| self.object_report(member)).collect();
        if stop.verdict == Verdict::ClusterError {
            // What served when the cluster was last seen may not now, and the other way round.
            resources.iter_mut().for_each(|resource| resource.pods = None);
        }
        let mut errors = stop.errors;
        if self.is_refused() {
            errors.extend(self.findings.iter().filter(|finding| finding.is_refusal()).map(Finding::to_error));
            InputError::sort(&mut errors);
        }
        Report {
            schema_version: 1,
            run_id: self.run_id.clone(),
            verdict: stop.verdict,
            exit_code: 0,
            seconds: seconds(self.budget.spent()),
            error: None,
            warnings: Vec::new(),
            findings: self.findings.clone(),
            resources,
            skipped: self.skipped.iter().map(|skipped| self.skipped_object(skipped)).collect(),
            app: self.app.clone().map(|id| AppReport { id, revision: self.revision }),
            releases: self.release_reports(),
            deletions: self.roster.deletions.to_vec(),
            rollback: None,
            not_rolled_back: self.not_rolled_back.clone(),
            history: None,
            diff: None,
            errors,
            activity: self.roster.activity,
            is_old_version_untouched: self.roster.is_old_version_untouched,
            still_to_apply: self.roster.remainder.coming().map(Into::into),
            is_dry_run: self.is_dry_run,
            advice: self.advice.clone(),
            is_being_undone: false,
            home: self.console.home(),
        }
    }

    /// `stop` is how the command has ended, which is how the way back has too if that was cut short.
    fn report_of_way_back(&self, GoingBack { began, failure, to, ending }: GoingBack, stop: Stop) -> Report {
        let own = self.report_so_far(ending.unwrap_or_else(|| stop.clone()));
        let errors: Vec<_> = own.errors.iter().map(ToString::to_string).collect();
        let mut rollback = RollbackReport {
            verdict: own.verdict,
            seconds: seconds(began.elapsed()),
            error: (!errors.is_empty()).then(|| errors.join("\n")),
            to,
            unrestored: self.roster.unrestored.clone(),
            resources: None,
        };
        let Some(failure) = failure else { return Report { rollback: Some(rollback), verdict: stop.verdict, ..own } };
        rollback.resources = Some(own.resources);
        Report {
            rollback: Some(rollback),
            verdict: stop.verdict,
            seconds: own.seconds,
            deletions: own.deletions,
            advice: own.advice,
            releases: own.releases,
            ..failure
        }
    }

    fn object_report(&self, member: &Member) -> ObjectReport {
        let tracker = self.roster.tracker_of(member);
        let own_message = tracker.map(|tracker| self.roster.message_of(tracker)).unwrap_or_default();
        let (state, message) = match (member.handling, tracker) {
            (Handling::Invalid, _) => (State::Unchecked, "invalid; not applied"),
            (Handling::Left, _) => (State::Unchecked, "not restored"),
            (Handling::Withheld, _) => (State::Pending, "withheld: its step did not begin"),
            (Handling::Unapplied, _) => (State::Pending, "not applied"),
            (Handling::Previewed { deferred: true, .. }, _) => {
                (State::Unchecked, "denied in the dry run, and may yet be admitted; not applied")
            }
            (Handling::Previewed { .. }, _) => (State::Unchecked, "valid; not applied"),
            (_, Some(tracker)) if member.is_awaited || self.roster.activity != Activity::Applying => {
                (tracker.state(), &*own_message)
            }
            _ => (State::Unchecked, "applied; not waited for"),
        };
        let action = match member.handling {
            Handling::Previewed { action, .. } | Handling::Applied { action, .. } => Some(action),
            Handling::Invalid | Handling::Left | Handling::Withheld | Handling::Unapplied | Handling::Found => None,
        };
        let replicas = tracker.and_then(Tracker::replicas);
        // Its new pods serve, though they may not have had the time to prove themselves.
        let is_up = match state {
            State::Pending => replicas.is_some_and(|(ready, desired)| ready >= desired),
            _ => state == State::Ready,
        };
        ObjectReport {
            id: member.id.clone(),
            action,
            state,
            message: message.into(),
            problems: self.roster.problems_of(member),
            notes: tracker.map(|tracker| notes_on(tracker, state, self.roster.activity)).unwrap_or_default(),
            title: self.console.title(&member.id),
            origin: member.origin.clone(),
            replicas: replicas.map(|(_, desired)| desired),
            old_replicas: tracker.and_then(Tracker::old_serving).filter(|_| !is_up),
            pods: tracker.and_then(Tracker::pods),
            terminating_pods: tracker.map_or(0, Tracker::terminating_pods),
            is_complete: state == State::Ready && tracker.is_some_and(Tracker::is_complete),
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

fn seconds(time: Duration) -> f64 {
    time.as_millis() as f64 / 1000.0
}

fn notes_on(tracker: &Tracker, state: State, activity: Activity) -> Vec<String> {
    // A glance gives nothing up by finding it pending.
    let is_given_up = state == State::Failed || state == State::Pending && activity != Activity::Explaining;
    let is_left_running = tracker.is_unfinished_hook() && is_given_up;
    let left_running =
        is_left_running.then(|| format!("has not ended, and may go on. To stop it: {}", tracker.id.kubectl("delete")));
    tracker.notes().cloned().chain(left_running).collect()
}
