//! What was deleted and what stays, as text.

use super::{
    outcome::{Report, Verdict},
    style::{group, plural, some_of, title},
};
use crate::model::{Activity, Deletion, DeletionState};

const MOST_NAMED: usize = 10;
const MOST_LINES: usize = 15;

/// A line for what has been deleted beside a deploy, and for each reason why something is still there.
pub fn lines(report: &Report) -> Vec<String> {
    let is_preview = report.activity == Activity::DryRun || report.is_dry_run;
    let has_stopped_early = report.activity == Activity::Preparing || report.verdict == Verdict::BadInput;
    let label = |deletion: &Deletion| match deletion.state {
        _ if has_stopped_early => None,
        DeletionState::Due if is_preview => None,
        DeletionState::Due if report.rollback.is_none() && report.activity != Activity::Deleting => Some("Not pruned"),
        DeletionState::Deleted if report.activity != Activity::Deleting => Some("Deleted"),
        state => label_of(state),
    };
    let lines = say(report.deletions.iter().filter_map(|deletion| Some((label(deletion)?, deletion))), &report.home);
    [lines, taken_along(&report.deletions, &report.home)].concat()
}

/// The same for a diff, which shows what is due by itself.
pub fn lines_of_diff(deletions: &[Deletion], home: &str) -> Vec<String> {
    let staying = deletions.iter().filter(|deletion| deletion.state != DeletionState::Due);
    [
        say(staying.filter_map(|deletion| Some((label_of(deletion.state)?, deletion))), home),
        taken_along(deletions, home),
    ]
    .concat()
}

fn taken_along(deletions: &[Deletion], home: &str) -> Vec<String> {
    let line = |deletion: &Deletion| {
        let titles: Vec<_> = deletion.takes.iter().map(|id| title(id, home)).collect();
        format!("Deleting {} also deletes: {}", deletion.id, some_of(&titles, MOST_NAMED))
    };
    deletions
        .iter()
        .filter(|deletion| !deletion.takes.is_empty() && deletion.state != DeletionState::Kept)
        .map(line)
        .collect()
}

fn label_of(state: DeletionState) -> Option<&'static str> {
    match state {
        DeletionState::Deleted => None,
        DeletionState::Leftover => Some("No longer in the manifests, and not deleted without --prune"),
        DeletionState::Due | DeletionState::Failed => Some("Not deleted"),
        DeletionState::Terminating => Some("Still being deleted"),
        DeletionState::Kept => Some("Kept"),
    }
}

fn say<'a>(labelled: impl Iterator<Item = (&'a str, &'a Deletion)>, home: &str) -> Vec<String> {
    by_reason(labelled.map(|(label, deletion)| (label, &*deletion.reason, title(&deletion.id, home))))
}

/// Takes a label, a reason and a title for each object.
pub fn by_reason<'a>(objects: impl Iterator<Item = (&'a str, &'a str, String)>) -> Vec<String> {
    let groups = group(objects.map(|(label, reason, title)| ((label, reason), title)));
    let line = |((label, reason), titles): &((&str, &str), Vec<String>)| match *reason {
        "" => format!("{label}: {}", some_of(titles, MOST_NAMED)),
        reason => format!("{label}: {}: {reason}", some_of(titles, MOST_NAMED)),
    };
    let rest: usize = groups.iter().skip(MOST_LINES).map(|(_, titles)| titles.len()).sum();
    let more = (rest > 0).then(|| format!("-o json has {}.", plural(rest, "more object")));
    groups.iter().take(MOST_LINES).map(line).chain(more).collect()
}

/// The last line of `delete`.
pub fn summary(report: &Report, took: &str) -> String {
    let count = |counts: fn(&Deletion) -> bool| report.deletions.iter().filter(|deletion| counts(deletion)).count();
    let (deleted, unfinished) =
        (count(|deletion| deletion.state == DeletionState::Deleted), count(Deletion::is_unfinished));
    let kept = match count(|deletion| deletion.state == DeletionState::Kept) {
        0 => String::new(),
        kept => format!(", and {kept} kept"),
    };
    match report.verdict {
        Verdict::Stable if report.is_dry_run => {
            format!("{} to delete{kept}. Nothing was deleted.", plural(unfinished, "object"))
        }
        Verdict::Stable if deleted == 0 && kept.is_empty() => "There was nothing to delete.".into(),
        Verdict::Stable => format!("{} deleted in {took}{kept}.", plural(deleted, "object")),
        _ if report.deletions.is_empty() => "Nothing was deleted.".into(),
        _ => format!(
            "{} deleted in {took}, and {unfinished} not yet. Running this again goes on.",
            plural(deleted, "object")
        ),
    }
}
