//! Tells a clean-up from a mistake, such as deploying one folder or module in place of all.

use std::collections::HashMap;

use super::decide::Removal;
use crate::model::{Concern, Finding, Identity, app::Listed};

const FEW: usize = 5;

impl Removal {
    /// `inventory` is as the run found it, and `selection` names the run's Skaffold modules and profiles.
    pub fn mass_deletion(&self, inventory: &[Listed], selection: &str) -> Option<Finding> {
        // Each deploy leaves another hook of a generated name behind.
        let lasting = self.going().filter(|candidate| candidate.live.unpack()["metadata"]["generateName"].is_null());
        let going: Vec<_> = lasting.map(|candidate| &candidate.id).collect();
        let selections: HashMap<_, _> = inventory.iter().map(|listed| (&listed.identity, &*listed.selection)).collect();
        let of_other_selection = going.iter().find_map(|id| {
            selections.get(&Identity::from(*id)).filter(|earlier| **earlier != selection).map(|earlier| (id, *earlier))
        });

        let message = if going.len() > FEW && going.len() * 2 > inventory.len() {
            format!(
                "--prune would delete {} of the app's {} objects, such as {}",
                going.len(),
                inventory.len(),
                going[0]
            )
        } else {
            let (id, earlier) = of_other_selection?;
            let (earlier, now) = (in_words(earlier), in_words(selection));
            format!("--prune would delete {id}, which was deployed with {earlier}, while this run has {now}")
        };
        let next_step = "check that these are all of the app's manifests; `rollcheck diff` lists what would go";
        Some(Finding::refusal(Concern::MassDeletion, message, next_step))
    }
}

fn in_words(selection: &str) -> &str {
    if selection.is_empty() { "no choice of Skaffold modules or profiles" } else { selection }
}
