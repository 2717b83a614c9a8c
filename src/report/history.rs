//! An app's revisions.

use jiff::Timestamp;
use serde::Serialize;

use super::style::some_of;
use crate::model::app::{Judged, Revision};

const MOST_IMAGES: usize = 5;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RevisionReport {
    revision: u64,
    time: Timestamp,
    pub(super) run_id: String,
    verdict: Judged,
    /// The revision that it brought back.
    rollback_to: Option<u64>,
    rolled_back_from: bool,
    pub(super) irreversible: Vec<String>,
    /// Those that the revision before it did not have in the same workload.
    pub changed_images: Vec<String>,
    /// Why its manifests cannot be read.
    pub damage: Option<String>,
}

impl RevisionReport {
    pub fn new(revision: &Revision) -> Self {
        Self {
            revision: revision.number,
            time: revision.at,
            run_id: revision.run_id.clone(),
            verdict: revision.verdict,
            rollback_to: revision.rollback.as_ref().map(|rollback| rollback.to),
            rolled_back_from: revision.was_rolled_back_from,
            irreversible: revision.irreversible.clone(),
            changed_images: Vec::new(),
            damage: None,
        }
    }

    fn cells(&self) -> [String; 6] {
        let notes = [
            self.rollback_to.map(|number| format!("rollback to {number}")),
            self.rolled_back_from.then(|| "rolled back from".into()),
            (!self.irreversible.is_empty()).then(|| format!("irreversible {}", some_of(&self.irreversible, 2))),
            self.damage.clone(),
        ];
        let images =
            if self.changed_images.is_empty() { "-".into() } else { some_of(&self.changed_images, MOST_IMAGES) };
        [
            self.revision.to_string(),
            self.time.strftime("%FT%TZ").to_string(),
            self.run_id.clone(),
            self.verdict.to_string(),
            images,
            notes.into_iter().flatten().collect::<Vec<_>>().join("; "),
        ]
    }
}

pub fn table(revisions: &[RevisionReport]) -> String {
    let heading = ["REVISION", "TIME", "RUN ID", "VERDICT", "CHANGED IMAGES", "NOTE"].map(String::from);
    let rows: Vec<_> = [heading].into_iter().chain(revisions.iter().map(RevisionReport::cells)).collect();
    let widths: [usize; 6] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; 6]| {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        format!("{}\n", cells.join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}
