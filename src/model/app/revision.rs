//! An app's revisions: which are kept, and which one to go back to.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::App;
use crate::model::id::ObjectId;

const MOST_KEPT: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
pub enum Judged {
    Unjudged,
    Stable,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    pub number: u64,
    /// When its run began to apply, by the server's clock.
    pub at: Timestamp,
    pub run_id: String,
    pub verdict: Judged,
    pub release: StoredRelease,
    /// Whether its run has not been seen to end: it is at work, or was killed.
    #[serde(rename = "applying", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_applying: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollback: Option<Rollback>,
    #[serde(rename = "rolledBackFrom", default, skip_serializing_if = "std::ops::Not::not")]
    pub was_rolled_back_from: bool,
    /// The irreversible Jobs that it, or a dropped revision just before it, may have started.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub irreversible: Vec<String>,
}

/// Where a revision's manifests are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredRelease {
    /// The same whenever the manifests are.
    pub digest: String,
    /// The Secrets that hold them, in order.
    pub parts: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rollback {
    /// The revision whose release it brings back.
    pub to: u64,
    /// When the first revision that it undoes began.
    pub since: Timestamp,
    /// Whether `--rollback-on-failure` made it. It then has the failed run's id, and no run record of its own.
    #[serde(rename = "automatic", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_automatic: bool,
    /// Kept for a repeat, which would find the configuration restored, and could not tell which pods to replace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub bad_configs: Vec<BadConfig>,
}

/// The keys of a ConfigMap or Secret that a rollback changes back, and since when they may have been wrong.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BadConfig {
    pub id: ObjectId,
    pub keys: BTreeSet<String>,
    pub since: Timestamp,
    /// The resource version with which they became so, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<u64>,
}

/// Why there is no revision to go back to.
#[derive(Debug, PartialEq)]
pub enum NoTarget {
    NoSuchRevision(u64),
    NoneStable,
}

impl Revision {
    /// `App::add` gives it its number.
    pub fn new(run_id: String, at: Timestamp, release: StoredRelease) -> Self {
        Self {
            number: 0,
            at,
            run_id,
            verdict: Judged::Unjudged,
            release,
            is_applying: true,
            rollback: None,
            was_rolled_back_from: false,
            irreversible: Vec::new(),
        }
    }

    /// Whether this is the automatic rollback of `failed`. A run asks when it has lost the answer to adding that.
    pub fn undoes(&self, failed: &Self) -> bool {
        let undone = self.rollback.as_ref().filter(|rollback| rollback.is_automatic).map(|rollback| rollback.since);
        (undone, &self.run_id) == (Some(failed.at), &failed.run_id)
    }

    /// Goes by the time and the run, since numbers begin again after an app has been deleted.
    fn is_same_attempt(&self, other: &Self) -> bool {
        (self.at, &self.run_id) == (other.at, &other.run_id)
    }
}

impl App {
    pub fn current(&self) -> Option<&Revision> {
        self.revisions.last()
    }

    pub fn revision(&self, number: u64) -> Option<&Revision> {
        self.revisions.iter().find(|revision| revision.number == number)
    }

    /// The stored state of a revision that this run has added.
    pub fn find(&mut self, own: &Revision) -> Option<&mut Revision> {
        self.revisions.iter_mut().find(|revision| revision.is_same_attempt(own))
    }

    /// Whether no later run has overtaken this revision's.
    pub fn is_at(&self, own: &Revision) -> bool {
        self.current().is_some_and(|current| current.is_same_attempt(own))
    }

    /// Makes it the current revision, and returns its number. A write whose answer was lost may have added it already.
    pub fn add(&mut self, revision: &Revision) -> u64 {
        if let Some(added) = self.find(revision) {
            return added.number;
        }
        // An automatic rollback may go to a revision that never worked. The release that it leaves may have been
        // stable once, so later rollbacks can still choose that.
        let is_stable = |number| self.revision(number).is_some_and(|target| target.verdict == Judged::Stable);
        if revision.rollback.as_ref().is_some_and(|rollback| !rollback.is_automatic || is_stable(rollback.to)) {
            self.note_rolling_back_to(&revision.release);
        }
        let number = self.current().map_or(1, |current| current.number + 1);
        self.revisions.push(Revision { number, ..revision.clone() });
        self.drop_old_revisions();
        number
    }

    /// Marks every revision that has the current one's manifests, since those may have been deployed more than once.
    fn note_rolling_back_to(&mut self, target: &StoredRelease) {
        let Some(left) = self.current().map(|current| current.release.digest.clone()) else { return };
        for revision in &mut self.revisions {
            revision.was_rolled_back_from |= revision.release.digest == left && left != target.digest;
        }
    }

    /// Spares the newest stable revision, and the newest two with different manifests that a rollback could go to. It
    /// needs the second if the manifests of the first are what is deployed.
    fn drop_old_revisions(&mut self) {
        let stable = || self.revisions.iter().rev().filter(|revision| revision.verdict == Judged::Stable);
        let mut targets = stable().filter(|revision| !revision.was_rolled_back_from);
        let first = targets.next();
        let second = first.and_then(|first| targets.find(|other| other.release.digest != first.release.digest));
        let spared = [stable().next(), first, second];
        let spared = spared.map(|revision| revision.map(|revision| revision.number));
        let old = self.revisions.len().saturating_sub(MOST_KEPT);
        for index in (0..old).rev() {
            if !spared.contains(&Some(self.revisions[index].number)) {
                self.drop_revision(index);
            }
        }
    }

    fn drop_revision(&mut self, index: usize) {
        let Revision { release, irreversible, .. } = self.revisions.remove(index);
        // They still stand between the later revisions and any earlier one that is kept.
        let next = &mut self.revisions[index].irreversible;
        next.extend(irreversible);
        next.sort_unstable();
        next.dedup();
        if self.revisions.iter().all(|kept| kept.release.parts != release.parts) {
            self.discarded.extend(release.parts);
        }
    }

    /// What `rollback` is to do, and the revision that holds the release which it brings back. `asked` is `--to`.
    pub fn next_rollback(&self, asked: Option<u64>) -> Result<(Rollback, &Revision), NoTarget> {
        let current = self.current().ok_or(NoTarget::NoneStable)?;
        // An automatic rollback goes to whatever was there, which may never have worked.
        let is_proven = |number| self.revision(number).is_some_and(|revision| revision.verdict == Judged::Stable);
        let is_futile = |last: &Rollback| last.is_automatic && !is_proven(last.to) && !is_proven(current.number);
        let is_repeated = |last: &&Rollback| asked.map_or(!is_futile(last), |number| number == last.to);
        if let Some(last) = current.rollback.as_ref().filter(is_repeated) {
            let bad_configs = if current.verdict == Judged::Stable { Vec::new() } else { last.bad_configs.clone() };
            return Ok((Rollback { is_automatic: false, bad_configs, ..last.clone() }, current));
        }
        let is_worth_it = |revision: &&Revision| {
            revision.verdict == Judged::Stable
                && !revision.was_rolled_back_from
                && revision.release.digest != current.release.digest
        };
        let target = match asked {
            Some(number) => self.revision(number).ok_or(NoTarget::NoSuchRevision(number))?,
            None => self.revisions.iter().rev().find(is_worth_it).ok_or(NoTarget::NoneStable)?,
        };
        // The revision right after the target may have been dropped, and any time after the target's own could be its.
        let since = self.revision(target.number + 1).unwrap_or(target).at;
        Ok((Rollback { to: target.number, since, is_automatic: false, bad_configs: Vec::new() }, target))
    }

    /// The newest irreversible Job that a rollback to this revision would go back past, with its revision's number.
    pub fn irreversible_after(&self, number: u64) -> Option<(u64, &str)> {
        // Someone has allowed it once, and a repeat goes no further.
        let has_gone_past = |revision: &&Revision| {
            revision.rollback.as_ref().is_some_and(|rollback| rollback.to == number && !rollback.is_automatic)
        };
        let later = self.revisions.iter().rev().filter(|revision| revision.number > number);
        later
            .take_while(|revision| !has_gone_past(revision))
            .find_map(|revision| Some((revision.number, &**revision.irreversible.first()?)))
    }

    pub fn newest_stable(&self) -> Option<&Revision> {
        self.revisions.iter().rfind(|revision| revision.verdict == Judged::Stable)
    }
}
