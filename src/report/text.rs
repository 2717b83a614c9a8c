//! The report as people read it.

use std::{fmt::Write, time::Duration};

use anstyle::Style;

use super::{
    deletions, findings,
    outcome::{ObjectReport, Report, Verdict},
    style::{Palette, group, paint, plural, some_of},
    way_back,
};
use crate::{
    model::{Activity, Pods, State, duration},
    verdict::{Code, Problem},
};

/// With the cause above them and the next step and summary below, they make the last ten lines.
const LOG_LINES: usize = 5;
const LOG_WIDTH: usize = 240;
/// The diagnoses together, so that the end of the report fits a screen.
const DIAGNOSIS_LINES: usize = 24;
const MOST_LISTED: usize = 5;
const MOST_NAMED: usize = 20;
const MOST_ERRORS: usize = 100;
const UNTOUCHED: &str = "The old version is untouched.";

/// Everything that is known about why one object is not ready.
pub fn diagnosis(resource: &ObjectReport, title: &str, log_lines: usize, palette: Palette) -> String {
    let style = if resource.state == State::Pending { palette.warning } else { palette.bad };
    if resource.problems.is_empty() {
        return paint(style, &format!("{title}: {}", resource.message)) + "\n" + &stall(resource);
    }
    let mut shown: Vec<_> = resource
        .problems
        .iter()
        .enumerate()
        .filter(|(rank, problem)| *rank == 0 || !problem.is_routine())
        .map(|(_, problem)| problem)
        .take(3)
        .collect();
    // The gravest comes last, nearest the summary, unless it only says that the others have had their effect.
    shown.reverse();
    shown.sort_by_key(|problem| !matches!(problem.code, Code::JobFailed | Code::ProgressDeadlineExceeded));
    let mut text = String::new();
    for problem in shown {
        let _ = writeln!(
            text,
            "{}{}",
            paint(style, &format!("{title}: {}", problem.message)),
            extent(problem, resource.replicas)
        );
        text += &quote_log(&problem.logs, log_lines);
        for line in problem.hint.lines() {
            let _ = writeln!(
                text,
                "    {}",
                paint(if line.starts_with("More:") { palette.faint } else { Style::new() }, line)
            );
        }
    }
    text + &stall(resource)
}

fn stall(resource: &ObjectReport) -> String {
    match &resource.may_await[..] {
        [] => String::new(),
        awaited => format!(
            "    It may be waiting for {}, which a later step creates. If so, give that an earlier phase or wave.\n",
            some_of(awaited, MOST_LISTED)
        ),
    }
}

/// The end of a log that has passed the cleaner.
pub fn quote_log(logs: &[String], most: usize) -> String {
    let quote = |line: &str| match line.char_indices().nth(LOG_WIDTH) {
        Some((end, _)) => format!("    > {}...\n", &line[..end]),
        None => format!("    > {line}\n"),
    };
    telling_lines(logs, most).into_iter().map(quote).collect()
}

/// ` (3 of 3 pods, 2 restarts)`.
fn extent(problem: &Problem, replicas: Option<usize>) -> String {
    let count = problem.pods.len();
    let pods = match replicas {
        Some(replicas) if count > 0 && replicas > 1 && count <= replicas => Some(format!("{count} of {replicas} pods")),
        _ => (count > 1).then(|| format!("{count} pods")),
    };
    let parts: Vec<_> =
        pods.into_iter().chain((problem.restarts > 0).then(|| plural(problem.restarts as usize, "restart"))).collect();
    if parts.is_empty() { String::new() } else { format!(" ({})", parts.join(", ")) }
}

/// The last lines of a log. If those are only a stack trace, the line that announced it comes first.
fn telling_lines(logs: &[String], most: usize) -> Vec<&str> {
    let announces = |line: &&String| {
        let lower = line.to_lowercase();
        !line.starts_with(' ')
            && ["panic:", "panicked", "fatal", "exception", "error"].iter().any(|word| lower.contains(word))
            && !line.ends_with(')')
    };
    let (earlier, last) = logs.split_at(logs.len().saturating_sub(most));
    match earlier.iter().rfind(announces).filter(|_| most > 2 && !last.iter().any(|line| announces(&line))) {
        Some(cause) => [cause.as_str(), "..."].into_iter().chain(last[2..].iter().map(String::as_str)).collect(),
        None => last.iter().map(String::as_str).collect(),
    }
}

/// A line for each reason.
pub fn skipped(report: &Report) -> String {
    let by_reason = group(report.skipped.iter().map(|skipped| (&skipped.reason, &*skipped.title)));
    by_reason.iter().map(|(reason, titles)| format!("Skipped as {reason}: {}\n", some_of(titles, MOST_NAMED))).collect()
}

/// Notes, then the objects that are not ready. Objects with the same problem are shown once.
pub fn diagnoses(report: &Report, palette: Palette) -> String {
    let mut text = String::new();
    let notes = report.resources.iter().flat_map(|resource| resource.notes.iter().map(move |note| (note, resource)));
    let notes = group(notes);
    for (note, resources) in notes.iter().take(MOST_LISTED) {
        let _ = writeln!(text, "{}", paint(palette.warning, &format!("Warning: {}: {note}", titles(resources))));
    }
    text.extend(
        (notes.len() > MOST_LISTED)
            .then(|| format!("{} more warnings are in the JSON report.\n", notes.len() - MOST_LISTED)),
    );
    if report.activity == Activity::Applying && report.verdict != Verdict::Stable {
        for (label, unapplied) in [("Applied", false), ("Not applied", true)] {
            let names: Vec<_> = report
                .resources
                .iter()
                .filter(|resource| resource.unapplied == unapplied)
                .map(|resource| &*resource.title)
                .collect();
            let _ = writeln!(
                text,
                "{label}: {}",
                if names.is_empty() { "nothing".into() } else { some_of(&names, MOST_NAMED) }
            );
        }
        text.extend(report.is_old_version_untouched.then(|| format!("{UNTOUCHED}\n")));
        return text;
    }

    let troubles = troubles(&report.resources, report.verdict, palette);
    let outlook = way_back::outlook(report).map(|outlook| paint(palette.warning, &outlook) + "\n");
    let closing: String = withheld(report, palette).into_iter().chain(outlook).collect();
    // Those lines take the place of the blank one, so that the cause stays among the last ten.
    let closing = if closing.is_empty() && !troubles.is_empty() { "\n" } else { &closing };
    text + &troubles + closing
}

/// The diagnoses of the objects that are not ready, the gravest last.
pub fn troubles(resources: &[ObjectReport], verdict: Verdict, palette: Palette) -> String {
    let mut text = String::new();
    let has_cause = |resource: &ObjectReport| resource.problems.iter().any(|problem| !problem.is_routine());
    let ended_by_another = matches!(verdict, Verdict::Failed | Verdict::Superseded);
    let shown = |resource: &&ObjectReport| {
        resource.is_to_blame(verdict) || resource.state == State::Pending && (has_cause(resource) || !ended_by_another)
    };
    let mut troubled: Vec<_> = resources.iter().filter(|resource| !resource.withheld).filter(shown).collect();
    troubled.sort_by_key(|resource| (resource.state == State::Pending, !has_cause(resource)));
    let cause = |resource: &ObjectReport| {
        let problem = resource.problems.first();
        // Readiness failures differ only by each pod's address.
        let message = resource.message.replace(
            |c: char| c.is_ascii_digit() && problem.is_some_and(|problem| problem.code == Code::ReadinessProbeFailed),
            "",
        );
        (
            resource.state,
            message,
            resource
                .problems
                .iter()
                .map(|problem| problem.logs.last().map(|line| line.replace(|c: char| c.is_ascii_digit(), "")))
                .collect::<Vec<_>>(),
        )
    };
    let groups = group(troubled.into_iter().map(|resource| (cause(resource), resource)));

    let (mut blocks, mut lines) = (Vec::new(), 0);
    for (_, resources) in &groups {
        let log_lines = if groups.len() > 2 { 3 } else { LOG_LINES - stall(resources[0]).lines().count() };
        let block = diagnosis(resources[0], &titles(resources), log_lines, palette);
        lines += block.lines().count() + 1;
        if lines > DIAGNOSIS_LINES && !blocks.is_empty() {
            break;
        }
        blocks.push(block);
    }
    let left_out: Vec<_> =
        groups[blocks.len()..].iter().flat_map(|(_, resources)| resources).map(|resource| &*resource.title).collect();
    text.extend(
        (!left_out.is_empty()).then(|| format!("\nAlso not ready: {}. -o json shows all.\n", some_of(&left_out, 3))),
    );
    text.extend(blocks.iter().rev().map(|block| format!("\n{block}")));
    text
}

/// One line about the steps that did not begin, if there are any.
pub fn withheld(report: &Report, palette: Palette) -> Option<String> {
    let mut resources: Vec<_> = report.resources.iter().filter(|resource| resource.withheld).collect();
    resources.sort_by_key(|resource| resource.id.known_kind().facts().pods != Pods::Rolled);
    let names: Vec<_> = resources.iter().map(|resource| &*resource.title).collect();
    let outcome = if report.is_old_version_untouched { format!(" {UNTOUCHED}") } else { String::new() };
    let line = || paint(palette.warning, &format!("Withheld: {}.{outcome}", some_of(&names, MOST_LISTED))) + "\n";
    (!names.is_empty()).then(line)
}

fn titles(resources: &[&ObjectReport]) -> String {
    some_of(&resources.iter().map(|resource| &*resource.title).collect::<Vec<_>>(), 3)
}

pub fn errors(report: &Report, palette: Palette) -> String {
    let shown =
        report.errors.iter().take(MOST_ERRORS).map(|error| format!("{} {error}\n", paint(palette.bad, "Error:")));
    let rest = report.errors.len().checked_sub(MOST_ERRORS).filter(|rest| *rest > 0);
    let rest = rest.map(|rest| format!("and {rest} more errors\n"));
    shown.chain(rest).chain(findings::how_to_allow(&report.findings).map(|hint| hint + "\n")).collect()
}

/// The last line, and before a success the count of what was not checked.
pub fn summary(report: &Report, palette: Palette) -> String {
    let Some(rollback) = &report.rollback else {
        let refusal = report
            .not_rolled_back
            .iter()
            .map(|reason| paint(palette.bad, &format!("Not rolled back: {reason}.")) + "\n");
        return [summary_of_run(report, palette)].into_iter().chain(refusal).collect();
    };
    let style = if rollback.verdict == Verdict::Stable { palette.good } else { palette.bad };
    paint(style, &way_back::summary(report, rollback)) + "\n"
}

fn summary_of_run(report: &Report, palette: Palette) -> String {
    let begun = || report.resources.iter().filter(|resource| !resource.withheld);
    let count = |state| begun().filter(|resource| resource.state == state).count();
    let (unchecked, all) = (count(State::Unchecked), begun().count());
    let took = duration::show(Duration::from_secs_f64(report.seconds));
    let others = |except| {
        let states = [(State::Ready, "ready"), (State::Pending, "pending"), (State::Superseded, "superseded")];
        let counts = states
            .into_iter()
            .filter(|(state, _)| Some(*state) != except && count(*state) > 0)
            .map(|(state, word)| format!("{} {word}", count(state)));
        counts
            .chain((unchecked > 0).then(|| format!("{} unchecked", plural(unchecked, "object"))))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let tally = |state, what: &str, when: &str| {
        let when = if report.activity == Activity::Explaining { String::new() } else { format!(" {when} {took}") };
        let others = Some(others(Some(state))).filter(|others| !others.is_empty()).map(|others| format!(" ({others})"));
        format!("{}/{} workloads {what}{when}{}.", count(state), all - unchecked, others.unwrap_or_default())
    };
    let line = match (report.verdict, report.activity) {
        (_, Activity::Deleting) => deletions::summary(report, &took),
        (Verdict::Stable | Verdict::Failed, Activity::Preparing)
        | (Verdict::BadInput | Verdict::ClusterError, Activity::Preparing | Activity::Explaining) => {
            return String::new();
        }
        (Verdict::Stable, Activity::DryRun) => {
            let deferred = report.resources.iter().filter(|resource| resource.deferred).count();
            let valid =
                if all - deferred == 1 { "1 object is".into() } else { format!("{} objects are", all - deferred) };
            let rest =
                if deferred > 0 { format!(", and {deferred} cannot be checked until applied") } else { String::new() };
            format!("{valid} valid{rest}. Nothing was applied.")
        }
        (Verdict::Stable, Activity::Applying) => {
            let applied = report.resources.iter().filter(|resource| resource.action.is_some()).count();
            format!("Applied {} in {took}, without waiting for the rollout.", plural(applied, "object"))
        }
        (Verdict::Stable, Activity::Explaining) => format!("Nothing is wrong: {}.", others(None)),
        (Verdict::Stable, _) => {
            let counts = if unchecked > 0 { format!("{}.\n", others(None)) } else { String::new() };
            return format!("{counts}{}\n", paint(palette.good, &format!("Deployments stabilized in {took}")));
        }
        (_, Activity::Pruning) => {
            "The release is stable, but pruning has not finished. Deploying again goes on with it.".into()
        }
        (_, Activity::FollowingUp) => "The release was deployed, but a hook after it has not passed.".into(),
        (_, Activity::Releasing) => "Helm has not finished the release, and may have applied a part of it.".into(),
        (Verdict::Differs, _) => "A deploy would change something.".into(),
        (Verdict::Failed, _) => tally(State::Failed, "failed", "after"),
        (Verdict::Superseded, Activity::Applying) => {
            "The run has stopped, so as not to apply over what came after it.".into()
        }
        (Verdict::Superseded, _) => tally(State::Superseded, "superseded", "after"),
        (Verdict::DeadlineExceeded, Activity::Waiting | Activity::Explaining) => {
            tally(State::Pending, "not ready", "at the deadline, after")
        }
        (Verdict::Interrupted, Activity::Waiting) => {
            format!("Interrupted: {}", tally(State::Pending, "not ready", "after"))
        }
        (Verdict::Interrupted, _) => format!("Interrupted after {took}."),
        (_, Activity::Applying) => {
            "The run is incomplete. Once the cause is gone, deploying again completes it.".into()
        }
        (_, Activity::Waiting) => format!("The state of the rollout is unknown after {took}."),
        (_, _) => "Nothing was applied.".into(),
    };
    paint(if report.verdict == Verdict::Stable { palette.good } else { palette.bad }, &line) + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_that_announced_a_stack_trace_is_kept() {
        let frames = (0..9).map(|depth| format!("  at frame{depth}"));
        let logs: Vec<_> = ["starting".into(), "panic: no config".into()].into_iter().chain(frames).collect();
        assert_eq!(telling_lines(&logs, 5), ["panic: no config", "...", "  at frame6", "  at frame7", "  at frame8"]);
        assert_eq!(telling_lines(&logs[..3], 5), ["starting", "panic: no config", "  at frame0"]);
    }
}
