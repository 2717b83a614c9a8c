//! How going back has ended, or how to go back.

use std::time::Duration;

use serde::Serialize;

use super::{
    deletions,
    outcome::{ObjectReport, Report, Verdict},
    style::{Palette, paint, plural, some_of, title},
    text,
};
use crate::model::{Action, Kind, State, Unrestored, duration};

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

/// What the way back found wrong and has left, and then the failure again, which its lines have pushed out of sight.
pub fn details(report: &Report, rollback: &RollbackReport, palette: Palette) -> String {
    let resources = rollback.resources.as_ref().unwrap_or(&report.resources);
    let mut text = text::troubles(resources, rollback.verdict, palette) + "\n";
    if rollback.resources.is_some() {
        text += &recap(report, palette);
        text.extend(rollback.error.iter().map(|error| format!("{} {error}\n", paint(palette.bad, "Error:"))));
    }
    let advice = report.advice.iter().filter(|_| rollback.verdict != Verdict::Interrupted).map(|advice| match rollback
        .verdict
    {
        Verdict::Stable => format!("What is back was never seen to be stable. {advice}"),
        _ => advice.clone(),
    });
    text + &deletions::painted(what_is_left(report, rollback).into_iter().chain(advice).collect(), palette)
}

pub fn what_is_left(report: &Report, rollback: &RollbackReport) -> Vec<String> {
    let label = if report.is_dry_run { "Cannot be restored" } else { "Not restored" };
    let unrestored = rollback.unrestored.iter().map(|left| (label, &*left.reason, title(&left.id, &report.home)));
    [deletions::lines(report), deletions::by_reason(unrestored)].concat()
}

fn recap(report: &Report, palette: Palette) -> String {
    let blamed = report.resources.iter().filter(|resource| resource.is_to_blame(report.verdict));
    let cause = match (blamed.min_by_key(|resource| resource.problems.is_empty()), report.errors.first()) {
        (Some(resource), _) => format!("{}: {}", resource.title, resource.message),
        (None, Some(error)) => error.to_string(),
        (None, None) => return String::new(),
    };
    let mut problems = report
        .resources
        .iter()
        .filter(|resource| resource.is_to_blame(report.verdict))
        .flat_map(|resource| &resource.problems);
    let log = problems.find(|problem| !problem.logs.is_empty()).map(|problem| text::quote_log(&problem.logs, 3));
    paint(palette.bad, &format!("The release failed: {cause}")) + "\n" + &log.unwrap_or_default()
}

/// The last line, which says whether the earlier release is serving again.
pub fn summary(report: &Report, rollback: &RollbackReport) -> String {
    let resources = rollback.resources.as_ref().unwrap_or(&report.resources);
    let took = duration::show(Duration::from_secs_f64(rollback.seconds));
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

/// For a failed run that stays as it is: what still serves, and how to go back.
pub fn outlook(report: &Report) -> Option<String> {
    let has_failed = matches!(report.verdict, Verdict::Failed | Verdict::DeadlineExceeded);
    let unready = report.resources.iter().filter(|resource| has_failed && resource.state != State::Ready);
    let old: Vec<_> = unready.filter_map(|resource| Some((resource, resource.old_replicas?))).collect();
    let down: Vec<_> = old.iter().filter(|(_, count)| *count == 0).map(|(resource, _)| &*resource.title).collect();
    let serving = match (old.iter().map(|(_, count)| count).sum::<usize>(), &down[..]) {
        _ if old.is_empty() => None,
        (1, []) => Some("1 old replica still serves.".into()),
        (count, []) => Some(format!("{count} old replicas still serve.")),
        (_, down) => Some(format!("No old replica of {} serves.", some_of(down, 3))),
    };
    let is_changed = |resource: &ObjectReport| resource.action == Some(Action::Configured);
    let has_changed = serving.is_some() || report.resources.iter().any(is_changed);
    let how = match &report.advice {
        Some(advice) if report.verdict == Verdict::Interrupted && !report.releases.is_empty() => {
            Some(format!("Nothing is rolled back after a signal. {advice}"))
        }
        _ if !has_failed || report.is_being_undone || report.is_old_version_untouched => None,
        Some(advice) => Some(advice.clone()),
        None if has_changed && report.not_rolled_back.is_none() && report.releases.is_empty() => {
            Some("To go back, deploy the earlier manifests; --rollback-on-failure does that by itself.".into())
        }
        None => None,
    };
    let sentences: Vec<_> = serving.into_iter().chain(how).collect();
    (!sentences.is_empty()).then(|| sentences.join(" "))
}
