//! The last line of a report.

use super::{
    deletions,
    outcome::{Report, Verdict},
    serving,
    style::{Palette, paint, plural, took},
    tally::Tally,
    way_back,
};
use crate::model::{Activity, State};

/// Before that of a pass come the lines that qualify it.
pub fn text(report: &Report, palette: Palette) -> String {
    let painted =
        |verdict, line: &str| paint(if verdict == Verdict::Stable { palette.good } else { palette.bad }, line) + "\n";
    if let Some(rollback) = &report.rollback {
        return painted(rollback.verdict, &way_back::summary(report, rollback));
    }
    let mut text: String = qualifications(report).into_iter().map(|line| line + "\n").collect();
    text.extend(last_line(report).map(|line| painted(report.verdict, &line)));
    text.extend(
        report.not_rolled_back.iter().map(|why| paint(palette.bad, &format!("Not rolled back: {why}.")) + "\n"),
    );
    text
}

/// What a pass leaves open.
fn qualifications(report: &Report) -> Vec<String> {
    if !report.has_passed_gate() {
        return Vec::new();
    }
    let terminating = serving::still_terminating(&report.resources);
    if report.activity == Activity::Explaining {
        return terminating.map(|clause| format!("{clause}.")).into_iter().collect();
    }
    let terminating = terminating.map(|clause| format!("{clause}; --wait-for-old-pods waits for that."));
    terminating.into_iter().chain(Tally::of(report).limits_of_pass()).collect()
}

/// Nothing where the errors or the command's own output say it all.
fn last_line(report: &Report) -> Option<String> {
    let took = took(report.seconds);
    Some(match (report.verdict, report.activity) {
        (_, Activity::Deleting) => deletions::summary(report, &took),
        (Verdict::Stable | Verdict::Failed, Activity::Preparing)
        | (Verdict::BadInput | Verdict::ClusterError, Activity::Preparing | Activity::Explaining) => return None,
        (Verdict::DeadlineExceeded, _) if let Some(next) = &report.still_to_apply => {
            let coming = format!("The run's deploy has yet to apply {next}.");
            let is_any_pending =
                report.resources.iter().any(|resource| resource.state == State::Pending && !resource.unapplied);
            if is_any_pending {
                format!("{} {coming}", of_state(report, State::Pending, "not ready", ""))
            } else {
                coming
            }
        }
        (Verdict::Stable, Activity::DryRun) => of_dry_run(report),
        (Verdict::Stable, Activity::Applying) => {
            let applied = report.resources.iter().filter(|resource| resource.action.is_some()).count();
            format!("Applied {} in {took}, without waiting for the rollout.", plural(applied, "object"))
        }
        (Verdict::Stable, Activity::Explaining) => {
            let tally = Tally::of(report);
            tally.nothing_checked().unwrap_or_else(|| format!("Nothing is wrong: {}.", tally.counts(None)))
        }
        // Scripts look for this line.
        (Verdict::Stable, _) => format!("Deployments stabilized in {took}"),
        (_, Activity::Pruning) => {
            "The release is stable, but pruning has not finished. Deploying again goes on with it.".into()
        }
        (_, Activity::FollowingUp) => "The release was deployed, but a hook after it has not passed.".into(),
        (_, Activity::Releasing) => "Helm has not finished the release, and may have applied a part of it.".into(),
        (Verdict::Differs, _) => "A deploy would change something.".into(),
        (Verdict::Failed, _) => of_state(report, State::Failed, "failed", "after"),
        (Verdict::Superseded, Activity::Applying) => {
            "The run has stopped, so as not to apply over what came after it.".into()
        }
        (Verdict::Superseded, _) => of_state(report, State::Superseded, "superseded", "after"),
        (Verdict::DeadlineExceeded, Activity::Waiting | Activity::Explaining) => {
            of_state(report, State::Pending, "not ready", "at the deadline, after")
        }
        (Verdict::Interrupted, Activity::Waiting) => {
            format!("Interrupted: {}", of_state(report, State::Pending, "not ready", "after"))
        }
        (Verdict::Interrupted, _) => format!("Interrupted after {took}."),
        (_, Activity::Applying) => {
            "The run is incomplete. Once the cause is gone, deploying again completes it.".into()
        }
        (_, Activity::Waiting) => format!("The state of the rollout is unknown after {took}."),
        (_, _) => "Nothing was applied.".into(),
    })
}

/// `1/2 workloads failed after 15s (1 workload ready).`
fn of_state(report: &Report, state: State, what: &str, when: &str) -> String {
    let tally = Tally::of(report);
    let mut line = format!("{} {what}", tally.share(state));
    if report.activity != Activity::Explaining {
        line += &format!(" {when} {}", took(report.seconds));
    }
    match &*tally.counts(Some(state)) {
        "" => format!("{line}."),
        others => format!("{line} ({others})."),
    }
}

fn of_dry_run(report: &Report) -> String {
    let deferred = report.resources.iter().filter(|resource| resource.deferred).count();
    let valid = match report.resources.iter().filter(|resource| !resource.withheld && !resource.deferred).count() {
        1 => "1 object is".into(),
        count => format!("{count} objects are"),
    };
    let rest = if deferred > 0 { format!(", and {deferred} cannot be checked until applied") } else { String::new() };
    format!("{valid} valid{rest}. Nothing was applied.")
}
