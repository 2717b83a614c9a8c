//! Looks at the objects that a rollback can neither restore nor delete: later revisions had them, and did not create them.

use std::collections::{HashMap, HashSet};

use crate::{
    cluster::{Cluster, Error},
    engine::removal::{Deletions, find},
    model::{
        DeletionState, Identity, Unrestored,
        app::{AppId, Listed},
    },
    plan::{
        PlanOptions,
        removal::{Candidate, markers},
        way_back::is_of_lasting_release,
    },
};

#[derive(Default)]
pub struct Older {
    pub objects: Vec<Candidate>,
    /// Those that a later revision has changed.
    pub unrestored: Vec<Unrestored>,
    /// Those that were someone else's.
    pub given_back: HashSet<Identity>,
}

impl Older {
    /// For a rollback to revision `to`. Those that are as they were are noted as kept.
    pub async fn find(
        cluster: &Cluster,
        listed: &[&Listed],
        to: u64,
        options: &PlanOptions,
        deletions: &mut Deletions,
    ) -> Result<Self, Error> {
        let entries: HashMap<_, _> = listed.iter().map(|listed| (&listed.identity, listed)).collect();
        let (mut older, lack) = (Self::default(), format!("revision {to} has no manifest for it"));
        for object in find::listed(cluster, listed, deletions).await? {
            let (id, live) = (object.id.clone(), object.live.unpack());
            if !is_of_lasting_release(&live) || AppId::of(&live) != options.app {
                continue;
            }
            let entry = entries[&Identity::from(&id)];
            let was_adopted = entry.first == 0;
            if was_adopted {
                older.given_back.insert(entry.identity.clone());
            }
            let is_reapplied = markers::later_applier(&live).is_some();
            if let Some(number) = entry.changed.filter(|number| *number > to && !is_reapplied) {
                let reason = format!("revision {number} has changed it, and {lack}; apply the right one with kubectl");
                older.unrestored.push(Unrestored::new(id, reason));
            } else {
                let reason = format!("it was there before a later revision had it, and {lack}");
                deletions.note(&id, DeletionState::Kept, reason);
            }
            older.objects.push(object);
        }
        Ok(older)
    }
}
