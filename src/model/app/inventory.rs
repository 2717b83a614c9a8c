//! Every object that an app may have in the cluster.
//!
//! There is no lock. An object is listed before it is applied, and struck off only once it has gone or is someone
//! else's, so a run that is killed at any point leaves nothing that a later one does not know of.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::{App, revision::Revision};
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
    /// The Skaffold modules and profiles of the last deploy that had it, in words.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub selection: String,
}

/// An object that a run is about to apply.
pub struct Claim {
    pub identity: Identity,
    pub keep: bool,
    pub exists: bool,
}

impl Listed {
    pub fn new(identity: Identity, keep: bool) -> Self {
        Self { identity, uid: None, keep, first: 0, last: 0, selection: String::new() }
    }
}

impl App {
    /// Lists what revision `number` is about to apply. A rollback has no `selection` of its own.
    pub fn widen(&mut self, claims: &[Claim], number: u64, selection: Option<&str>) {
        let mut unlisted: HashMap<_, _> = claims.iter().map(|claim| (&claim.identity, claim)).collect();
        for listed in &mut self.inventory {
            if let Some(claim) = unlisted.remove(&listed.identity) {
                (listed.uid, listed.keep, listed.last) = (None, claim.keep, number);
                selection.into_iter().for_each(|selection| listed.selection = selection.into());
            }
        }
        let new = claims.iter().filter(|claim| unlisted.contains_key(&claim.identity));
        self.inventory.extend(new.map(|claim| Listed {
            first: if claim.exists { 0 } else { number },
            last: number,
            selection: selection.unwrap_or_default().into(),
            ..Listed::new(claim.identity.clone(), claim.keep)
        }));
    }

    /// Notes the UIDs of what a revision has applied. If a later run has begun, those may be out of date already, and
    /// it only puts back what that one has struck off meanwhile.
    pub fn pin(&mut self, revision: &Revision, applied: &[(Claim, String)]) {
        let is_current = self.is_at(revision);
        let mut unlisted: HashMap<_, _> = applied.iter().map(|(claim, uid)| (&claim.identity, uid)).collect();
        for listed in &mut self.inventory {
            if let Some(uid) = unlisted.remove(&listed.identity).filter(|_| is_current) {
                listed.uid = Some(uid.clone());
            }
        }
        let lost = applied.iter().filter(|(claim, _)| unlisted.contains_key(&claim.identity));
        self.inventory.extend(
            lost.map(|(claim, _)| Listed { last: revision.number, ..Listed::new(claim.identity.clone(), claim.keep) }),
        );
    }

    /// Strikes off what has gone or is someone else's. `seen` are the revisions from before those were looked at: an
    /// object that a run has claimed since stays listed, as does one that an unfinished run may yet create.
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
        self.inventory.iter_mut().for_each(|listed| (listed.first, listed.last) = (0, 0));
        self.discarded.extend(self.revisions.drain(..).flat_map(|revision| revision.release.parts));
        self.discarded.sort_unstable();
        self.discarded.dedup();
    }
}
