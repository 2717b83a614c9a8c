//! Every object that an app may have in the cluster.
//!
//! There is no lock. An object is listed before it is applied, and struck off only once it has gone or is someone
//! else's, so a run that is killed at any point leaves nothing that a later one does not know of.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::{App, choice::Choice, revision::Revision};
use crate::model::id::Identity;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Listed {
    #[serde(flatten)]
    pub identity: Identity,
    /// Absent while a run may be creating it. Its mark alone then says whether it is the app's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// Whether its last manifest had a keep marker.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keep: bool,
    /// The revision that created it. 0 if it was there before the app had it.
    pub first: u64,
    /// The latest revision that had it.
    pub last: u64,
    /// The latest revision that is known to have changed more than its metadata, unless that was undone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed: Option<u64>,
    /// Whether it was adopted by a revision that has been rolled back, and so is no longer the app's to delete.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub given_back: bool,
    /// The Skaffold modules and profiles of the last deploy that had it, if those are known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub choice: Option<Choice>,
}

/// An object that a run is about to apply.
pub struct Addition {
    pub identity: Identity,
    pub keep: bool,
    pub found: Found,
}

/// What the run has found in an object's place.
#[derive(Clone, Copy, PartialEq)]
pub enum Found {
    Nothing,
    TheApps,
    Anothers,
}

impl Listed {
    pub fn new(identity: Identity, keep: bool) -> Self {
        Self { identity, uid: None, keep, first: 0, last: 0, changed: None, given_back: false, choice: None }
    }
}

impl App {
    /// Lists what revision `number` is about to apply. A rollback has no `choice` of its own.
    pub fn widen(&mut self, additions: &[Addition], number: u64, choice: Option<&Choice>) {
        let mut unlisted: HashMap<_, _> = additions.iter().map(|addition| (&addition.identity, addition)).collect();
        for listed in &mut self.inventory {
            if let Some(addition) = unlisted.remove(&listed.identity) {
                (listed.uid, listed.keep, listed.last) = (None, addition.keep, number);
                listed.given_back = false;
                listed.choice = choice.cloned().or(listed.choice.take());
                if addition.found == Found::Anothers {
                    listed.first = 0;
                }
            }
        }
        let new = additions.iter().filter(|addition| unlisted.contains_key(&addition.identity));
        self.inventory.extend(new.map(|addition| Listed {
            first: if addition.found == Found::Nothing { number } else { 0 },
            last: number,
            choice: choice.cloned(),
            ..Listed::new(addition.identity.clone(), addition.keep)
        }));
    }

    /// Notes the UIDs of what a revision has applied. If a later run has begun, those may be out of date already, and
    /// it only puts back what that one has struck off meanwhile.
    pub fn pin(&mut self, revision: &Revision, applied: &[(Addition, String)]) {
        let is_current = self.is_at(revision);
        let mut unlisted: HashMap<_, _> = applied.iter().map(|(addition, uid)| (&addition.identity, uid)).collect();
        for listed in &mut self.inventory {
            if let Some(uid) = unlisted.remove(&listed.identity).filter(|_| is_current) {
                listed.uid = Some(uid.clone());
            }
        }
        let lost = applied.iter().filter(|(addition, _)| unlisted.contains_key(&addition.identity));
        self.inventory.extend(lost.map(|(addition, _)| Listed {
            last: revision.number,
            ..Listed::new(addition.identity.clone(), addition.keep)
        }));
    }

    pub fn listed_among<'a>(&'a mut self, objects: &'a HashSet<Identity>) -> impl Iterator<Item = &'a mut Listed> {
        self.inventory.iter_mut().filter(|listed| objects.contains(&listed.identity))
    }

    /// Strikes off what has gone or is someone else's. `seen` are the revisions from before those were looked at: an
    /// object that a run has listed since stays listed, as does one that an unfinished run may yet create.
    pub fn narrow(&mut self, struck: &HashSet<Identity>, seen: &[Revision]) {
        let unfinished: Vec<_> =
            seen.iter().filter(|revision| revision.is_applying).map(|revision| revision.number).collect();
        let newest_seen = seen.last().map_or(0, |revision| revision.number);
        self.inventory.retain(|listed| {
            !struck.contains(&listed.identity) || listed.last > newest_seen || unfinished.contains(&listed.last)
        });
    }

    /// Ends the history of an app that has been deleted. Only what has stayed is still listed, for a later `delete`.
    pub fn close(&mut self, struck: &HashSet<Identity>) {
        self.inventory.retain(|listed| !struck.contains(&listed.identity));
        self.inventory.iter_mut().for_each(|listed| (listed.first, listed.last, listed.changed) = (0, 0, None));
        self.discarded.extend(self.revisions.drain(..).flat_map(|revision| revision.release.parts));
        self.discarded.sort_unstable();
        self.discarded.dedup();
    }
}
