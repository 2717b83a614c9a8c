//! What has become of each object that a command may delete. It outlives the command, as the roster does.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use crate::{
    model::{Deletion, DeletionState, Identity, ObjectId},
    plan::removal::{Removal, Stay, Terms},
};

#[derive(Default)]
pub struct Deletions {
    all: IndexMap<ObjectId, (DeletionState, String)>,
    /// What goes along with each object.
    takes: HashMap<ObjectId, Vec<ObjectId>>,
    /// Those that an inventory need no longer list.
    struck: HashSet<Identity>,
}

impl Deletions {
    pub fn note(&mut self, id: &ObjectId, state: DeletionState, reason: impl Into<String>) {
        self.all.insert(id.clone(), (state, reason.into()));
        self.struck.extend((state == DeletionState::Deleted).then(|| id.into()));
    }

    pub fn note_stay(&mut self, id: &ObjectId, stay: &Stay, terms: &Terms) {
        self.struck.extend(stay.leaves_inventory().then(|| id.into()));
        if *stay != Stay::InRun {
            self.note(id, stay.state(terms.purpose), stay.reason(terms));
        }
    }

    /// For one that had gone before the command came to it.
    pub fn note_absent(&mut self, identity: &Identity) {
        if self.struck.insert(identity.clone()) {
            self.all.retain(|id, _| id.name != identity.name || Identity::from(id) != *identity);
        }
    }

    /// Takes in what is about to happen, in the order of deletion.
    pub fn expect(&mut self, removal: &Removal) {
        for &position in removal.groups.iter().flatten() {
            let departure = &removal.departures[position];
            let id = &departure.candidate.id;
            self.note(id, DeletionState::Due, "");
            if !departure.takes.is_empty() {
                self.takes.insert(id.clone(), departure.takes.clone());
            }
        }
        removal.staying().for_each(|(candidate, stay)| self.note_stay(&candidate.id, stay, &removal.terms));
    }

    pub fn struck(&self) -> &HashSet<Identity> {
        &self.struck
    }

    pub fn to_vec(&self) -> Vec<Deletion> {
        self.all
            .iter()
            .map(|(id, (state, reason))| Deletion {
                id: id.clone(),
                state: *state,
                reason: reason.clone(),
                takes: self.takes.get(id).cloned().unwrap_or_default(),
            })
            .collect()
    }
}
