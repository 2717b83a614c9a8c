//! How going back has ended, or how to go back.

use super::{
    deletions, diagnosis,
    log_quote::quote_log,
    outcome::{ObjectReport, Report, RollbackReport, Verdict},
    style::{Palette, paint, painted_lines, plural, title, took},
};
use crate::model::{Action, Kind, Remedy, State};

const RECAP_LOG_LINES: usize = 3;

/// What the way back found wrong and has left, and then the failure again, which its lines have pushed out of sight.
pub fn details(report: &Report, rollback: &RollbackReport, palette: Palette) -> String {
    let resources = rollback.resources.as_ref().unwrap_or(&report.resources);
    let mut text = diagnosis::of_all(resources, rollback.verdict, palette) + "\n";
    if rollback.resources.is_some() {
        text += &recap(report, palette);
        text.extend(rollback.error.iter().map(|error| format!("{} {error}\n", paint(palette.bad, "Error:"))));
    }
    let advice = report.advice.as_ref().and_then(|advice| match rollback.verdict {
        Verdict::Interrupted => None,
        Verdict::Stable => Some(format!("What is back was never seen to be stable. {advice}")),
        _ => Some(advice.clone()),
    });
    text + &painted_lines(palette.warning, what_is_left(report, rollback).into_iter().chain(advice))
}

pub fn what_is_left(report: &Report, rollback: &RollbackReport) -> Vec<String> {
    let label = |remedy| match (remedy, report.is_dry_run) {
        (Remedy::Restore, false) => "Not restored",
        (Remedy::Restore, true) => "Cannot be restored",
        (Remedy::Remove, false) => "Not removed",
        (Remedy::Remove, true) => "Cannot be removed",
        (Remedy::Replace, false) => "Not replaced",
        (Remedy::Replace, true) => "Cannot be replaced",
    };
    let left =
        rollback.unrestored.iter().map(|left| (label(left.remedy), &*left.reason, title(&left.id, &report.home)));
    [deletions::lines(report), deletions::by_reason(left)].concat()
}

fn recap(report: &Report, palette: Palette) -> String {
    let cause = match (report.blamed().min_by_key(|object| object.problems.is_empty()), report.errors.first()) {
        (Some(object), _) => format!("{}: {}", object.title, object.cause()),
        (None, Some(error)) => error.to_string(),
        (None, None) => return String::new(),
    };
    let mut logs = report.blamed().flat_map(|object| &object.problems).map(|problem| &problem.logs);
    let log = logs.find(|log| !log.is_empty()).map(|log| quote_log(log, RECAP_LOG_LINES));
    paint(palette.bad, &format!("The release failed: {cause}")) + "\n" + &log.unwrap_or_default()
}

/// The last line, which says whether the earlier release is serving again.
pub fn summary(report: &Report, rollback: &RollbackReport) -> String {
    let resources = rollback.resources.as_ref().unwrap_or(&report.resources);
    let took = took(rollback.seconds);
    let release = rollback.to.map_or("the earlier release".into(), |number| format!("revision {number}"));
    let left = rollback.unrestored.len() + report.deletions.iter().filter(|deletion| deletion.is_unfinished()).count();
    let is_changed = |resource: &ObjectReport| matches!(resource.action, Some(Action::Created | Action::Configured));
    let has_workloads = resources.iter().any(|resource| {
        resource.state == State::Ready && resource.replicas != Some(0) && !resource.id.is(Kind::Service)
    });
    let did_nothing = rollback.to.is_none() && !resources.iter().any(is_changed) && report.deletions.is_empty();
    match rollback.verdict {
        Verdict::Stable if report.is_dry_run => format!("A rollback to {release} is valid. Nothing was changed."),
        Verdict::Incomplete if report.is_dry_run => {
            format!("A rollback to {release} would be incomplete. Nothing was changed.")
        }
        _ if report.is_dry_run => "Nothing was changed.".into(),
        Verdict::Stable if !has_workloads => {
            format!("Rolled back in {took}: {release} is restored, and has no pods to check.")
        }
        Verdict::Stable if did_nothing => format!("There was nothing to roll back: {release} is still serving."),
        Verdict::Stable => format!("Rolled back in {took}: {release} is serving again."),
        Verdict::Incomplete => format!(
            "The rollback is incomplete after {took}: {release} is not fully back, with {} left as above.",
            plural(left, "object")
        ),
        Verdict::Failed => format!("The rollback failed after {took}: {release} is NOT serving."),
        Verdict::DeadlineExceeded => {
            format!("The rollback ran out of time after {took}: {release} is NOT serving yet.")
        }
        Verdict::Superseded => {
            format!("Someone else changed things during the rollback, so {release} is not confirmed.")
        }
        Verdict::Interrupted => {
            let of_helm =
                report.releases.last().and_then(|last| Some(last.id.command_to_roll_back(last.rolled_back_to?)));
            let how = report.app.as_ref().map(|app| app.id.command("rollback")).or(of_helm);
            let how = how.unwrap_or("deploy the earlier manifests".into());
            format!("The rollback was interrupted after {took}, so {release} is not confirmed. To finish it: {how}")
        }
        Verdict::ClusterError | Verdict::BadInput | Verdict::Differs => {
            format!("The rollback did not finish, so {release} is not confirmed.")
        }
    }
}

/// For a failed run that stays as it is.
pub fn how_to_go_back(report: &Report) -> Option<String> {
    let has_failed = matches!(report.verdict, Verdict::Failed | Verdict::DeadlineExceeded);
    let is_changed = |object: &ObjectReport| object.action == Some(Action::Configured) || object.old_replicas.is_some();
    let has_changed = report.resources.iter().any(is_changed);
    match &report.advice {
        Some(advice) if report.verdict == Verdict::Interrupted && !report.releases.is_empty() => {
            Some(format!("Nothing is rolled back after a signal. {advice}"))
        }
        _ if !has_failed || report.is_being_undone || report.is_old_version_untouched => None,
        Some(advice) => Some(advice.clone()),
        None if has_changed && report.not_rolled_back.is_none() && report.releases.is_empty() => {
            Some("To go back, deploy the earlier manifests; --rollback-on-failure does that by itself.".into())
        }
        None => None,
    }
}
