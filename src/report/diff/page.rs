//! What a diff says, before it is given a format.

use super::blocks::{Block, Grouping};
use crate::{
    model::{Finding, InputError},
    plan::{ObjectPreview, Operation, Preview, Step},
    report::{
        clean::Cleaner,
        deletions, findings, repeats,
        style::{group, place, plural, title},
    },
};

/// A preview, and how it is to be shown.
pub struct Diff {
    pub preview: Preview,
    /// Why some objects are invalid.
    pub errors: Vec<InputError>,
    pub namespaces: Vec<String>,
    pub context: Option<String>,
    /// Whether it is Helm that deletes, which waits for no verdict.
    pub has_releases: bool,
    /// Whether nothing is left out.
    pub full: bool,
}

/// Its text has yet to pass the cleaner.
pub struct Page {
    /// Such as `namespace shop (context test)`.
    pub place: String,
    pub blocks: Vec<Block>,
    pub what_follows: Vec<String>,
    pub doubts: Vec<String>,
    pub refusals: Vec<String>,
    pub errors: Vec<String>,
    pub how_to_allow: Option<String>,
    /// Such as `1 to create, 2 to update, 5 unchanged`.
    pub tally: String,
}

impl Page {
    pub fn is_refused(&self) -> bool {
        !self.refusals.is_empty() || !self.errors.is_empty()
    }

    pub fn last_line(&self) -> String {
        let outlook = if self.is_refused() { "A deploy would be refused" } else { "Nothing was applied" };
        let tally = if self.tally.is_empty() { "No changes" } else { &self.tally };
        format!("{tally}. {outlook}.")
    }

    pub fn new(diff: &Diff, all_findings: &[Finding], home: &str, cleaner: &Cleaner) -> Self {
        let grouping = Grouping { cleaner, home, full: diff.full };
        let when = if diff.has_releases { "as Helm applies the release" } else { "once the run is stable" };
        Self {
            place: place(&diff.namespaces, diff.context.as_deref()),
            blocks: grouping
                .pruned(diff.preview.pruned(), when)
                .into_iter()
                .chain(grouping.blocks(&diff.preview.objects))
                .collect(),
            what_follows: what_follows(&diff.preview, &grouping),
            doubts: findings::doubts(all_findings),
            refusals: findings::lines(all_findings.iter().filter(|finding| finding.is_refusal())),
            errors: repeats::errors(&diff.errors),
            how_to_allow: findings::how_to_allow(all_findings),
            tally: tally(&diff.preview),
        }
    }
}

fn what_follows(preview: &Preview, grouping: &Grouping) -> Vec<String> {
    let by_message =
        group(preview.effects.iter().map(|effect| (&effect.message, title(&effect.object, grouping.home))));
    let mut lines: Vec<_> =
        by_message.iter().map(|(message, titles)| format!("{message}: {}", grouping.list(titles))).collect();
    let (shown, rest) = preview.remarks.split_at(preview.remarks.len().min(grouping.most_named()));
    lines.extend_from_slice(shown);
    lines.extend((!rest.is_empty()).then(|| format!("--full shows {}.", plural(rest.len(), "more remark"))));
    lines.extend(deletions::lines_of_diff(&preview.deletions, grouping.home));
    match &preview.steps[..] {
        [only] if preview.changes_anything() => {
            lines.push(describe(only, "Step 1", &plural(only.positions().len(), "object")))
        }
        [_] => {}
        steps => {
            for (step, number) in steps.iter().zip(1..) {
                let objects = step.positions().into_iter().map(|position| &preview.objects[position]);
                let titles: Vec<_> = objects.map(|object| title(&object.id, grouping.home)).collect();
                lines.push(describe(step, &format!("Step {number} ({})", step.title()), &grouping.list(&titles)));
            }
        }
    }
    lines
}

fn describe(step: &Step, name: &str, objects: &str) -> String {
    let then = if step.waits { "waits for the rollout" } else { "does not wait" };
    format!("{name} applies {objects}, and {then}.")
}

fn tally(preview: &Preview) -> String {
    const ORDER: [&str; 5] = ["to create", "to update", "to replace", "unchanged", "invalid"];
    let fate = |object: &ObjectPreview| match object.operation {
        _ if object.is_invalid => "invalid",
        Operation::Create => "to create",
        Operation::Update => "to update",
        Operation::Replace => "to replace",
        Operation::Keep => "unchanged",
    };
    let mut counts =
        Vec::from(ORDER.map(|words| (preview.objects.iter().filter(|object| fate(object) == words).count(), words)));
    counts.insert(0, (preview.pruned().count(), "to delete"));
    counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, words)| format!("{count} {words}"))
        .collect::<Vec<_>>()
        .join(", ")
}
